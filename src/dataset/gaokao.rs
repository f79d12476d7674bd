//! GAOKAO-Bench's rows: one text that holds a passage, its sub-questions and their options, and a
//! key for each sub-question.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::formats::is_blank;
use super::{Item, Layout, OptionKind, Part, inline};
use crate::error::{OrRefuse, refuse};

const OPTIONS: usize = 4;
/// Of a passage whose five gaps are filled from one list of sentences.
const SHARED_OPTIONS: usize = 7;
/// Each has a copy of the text. The exam's longest item has 20.
const MAX_PARTS: usize = 100;

pub fn points(score: &str) -> Result<f64> {
    let number = score.trim().parse().ok().filter(|points: &f64| (0.001..1e6).contains(points));
    number.or_refuse(|| format!("the score {score:?} is not a number of points"))
}

/// An item for each key. `score` is what each of them earns.
pub fn items(
    mut item: Item,
    keys: Vec<String>,
    score: &str,
    layout: &Layout,
    serial: usize,
) -> Result<Vec<Item>> {
    item.points = Some(points(score)?);
    if is_blank(&item.question) {
        refuse!("the question is empty");
    }
    item.options = vec![String::new(); OPTIONS];
    item.option_kind = OptionKind::InQuestion;
    if keys.len() <= 1 {
        // The publisher's own prompt shows the question as it stands.
        if !layout.written
            && let Ok(Some((stem, options))) = inline::split(&item.question)
            && options.len() == OPTIONS
            && !is_blank(stem)
        {
            (item.question, item.options) = (stem.into(), options);
            item.option_kind = OptionKind::Listed;
        }
        item.answer = keys.into_iter().next();
        return Ok(vec![item]);
    }
    if keys.len() > MAX_PARTS {
        refuse!("it has more than the limit of {MAX_PARTS} sub-questions");
    }
    let distinct = (OPTIONS..SHARED_OPTIONS).all(|index| inline::opens_line(&item.question, index));
    if distinct {
        item.options.resize(SHARED_OPTIONS, String::new());
    }
    let first = first_number(&item.question, keys.len()).or_refuse(|| {
        format!("there are {} keys, and not as many numbered sub-questions", keys.len())
    })?;
    let part = |(key, number): (String, usize)| Item {
        answer: Some(key).filter(|key| !key.is_empty()),
        part: Some(Box::new(Part { of: serial.to_string(), label: number.to_string(), distinct })),
        ..item.clone()
    };
    Ok(keys.into_iter().zip(first..).map(part).collect())
}

/// The start of the run of `count` numbers that the text shows best. The scans lost some marks, so
/// one number may be missing.
fn first_number(text: &str, count: usize) -> Option<usize> {
    // Before a stop or bracket, in a gap, or at the start of a line.
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^\s*([0-9]+)|([0-9]+)(?:\s*[.．、)）_]|\s\s|\s*$)")
            .expect("a valid pattern")
    });
    let numbers: Vec<usize> = NUMBER
        .captures_iter(text)
        .filter_map(|found| found.get(1).or(found.get(2))?.as_str().parse().ok())
        .collect();
    let shown = |first: usize| {
        let (mut found, mut next) = (0, 0);
        for number in first..first + count {
            if let Some(at) = numbers[next..].iter().position(|shown| *shown == number) {
                (found, next) = (found + 1, next + at + 1);
            }
        }
        // Sub-questions follow their passage, so of two runs the later one wins.
        (found, next, first)
    };
    let best = (1..100).filter(|first| numbers.contains(first)).map(shown).max();
    best.filter(|(found, ..)| *found >= (count - 1).max(2)).map(|(.., first)| first)
}
