//! Decides whether the text around an anchor is the item.

use std::ops::Range;

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::pattern::{PHRASE, Pattern, Piece, TELLING, count};

/// Where a copy has been edited, runs of this length are matched: 12 letters, or 4 characters.
const RUN: usize = PHRASE / 2;
/// Within a run of where it is expected, a shorter one will do.
const NEAR_RUN: usize = RUN / 2;
/// The share of a stem or an option that must be there, and of the part of it that is its own.
const LEAST_SHARE: f64 = 0.8;
const LEAST_OWN_SHARE: f64 = 0.7;
/// The most room that an item gets for letters, field names and markup between its pieces.
const MOST_SLACK: usize = 400;

/// What was found of an item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    Question,
    QuestionAndAnswer,
    QuestionAndOptions,
}

/// How far from an anchor the rest of its item may be. Short options would turn up in a wide
/// window by chance.
pub(super) fn reach(pattern: &Pattern) -> usize {
    let length = pattern.length();
    length + length / 4 + (4 * length).min(MOST_SLACK)
}

/// `offset` is that of the anchor at `at` in the stem, if it is there. Also gives the copy's span.
pub(super) fn judge(
    pattern: &Pattern,
    window: &[u8],
    at: usize,
    offset: Option<usize>,
) -> Option<(Evidence, Range<usize>)> {
    let length = pattern.stem.text.len();
    let start = offset.map(|offset| at.saturating_sub(offset)).or_else(|| {
        let before = memmem::rfind(&window[..at], &pattern.stem.text);
        before.or_else(|| memmem::find(window, &pattern.stem.text))
    });
    let stem = trace(&pattern.stem, window, start.unwrap_or(at.saturating_sub(length)))?;
    let options: Vec<Option<Trace>> =
        pattern.options.iter().map(|option| locate(option, window, &stem.span)).collect();

    let found = || options.iter().flatten();
    let own_in_options: usize = found().map(|option| option.own_bytes).sum();
    let is_telling = stem.own_bytes + own_in_options >= TELLING;
    // Questions made from one template differ in a word or in their numbers, and are not each other.
    let is_unchanged = stem.is_whole && found().all(|option| option.is_whole);
    if !is_telling && !is_unchanged || stem.has_other_number && own_in_options < TELLING {
        return None;
    }
    let spared = if is_telling { options.len() / 4 } else { 0 };
    let answer = pattern.key.and_then(|key| options[key].as_ref()).map_or(0, |key| key.own_bytes);
    let has_options = found().count() + spared >= options.len();
    let evidence = if options.is_empty() {
        stem.has_end.then_some(Evidence::Question)
    } else if has_options {
        // Beside a long question, options such as 1 to 4 may well be there by chance.
        let are_slight = stem.own_bytes >= TELLING && pattern.length() - length < RUN;
        Some(if are_slight { Evidence::Question } else { Evidence::QuestionAndOptions })
    } else if !stem.has_end {
        // A passage that was published before the exam is no leak without its question.
        None
    } else if answer >= RUN && stem.own_bytes >= PHRASE && stem.own_bytes + answer >= TELLING {
        Some(Evidence::QuestionAndAnswer)
    } else {
        // Its parts may all be in other items too, as a passage is, but not put together like this.
        let is_unique =
            stem.is_whole && length >= 2 * TELLING && pattern.stem.shared.contains(&false);
        (stem.own_bytes >= TELLING || is_unique).then_some(Evidence::Question)
    }?;
    let spans = found().map(|option| option.span.clone());
    let spans = spans.filter(|span| has_options || span.len() >= NEAR_RUN).collect();
    Some((evidence, grow(stem.span, spans)))
}

/// A piece's copy.
struct Trace {
    span: Range<usize>,
    own_bytes: usize,
    has_end: bool,
    has_other_number: bool,
    is_whole: bool,
}

/// An option follows its stem as a rule, but a record's fields may come in any order.
fn locate(option: &Piece, window: &[u8], stem: &Range<usize>) -> Option<Trace> {
    let after = memmem::find(&window[stem.end..], &option.text).map(|at| stem.end + at);
    let before = memmem::rfind(&window[..stem.start], &option.text);
    match after.or(before) {
        Some(start) => trace(option, window, start),
        None => {
            let elsewhere = |copy: &Trace| copy.span.end > stem.end || copy.span.start < stem.start;
            trace(option, window, stem.end).filter(|copy| !copy.is_whole && elsewhere(copy))
        }
    }
}

/// Follows the piece through the window from about `start`. After an edit it picks up at the
/// nearest run that matches.
fn trace(piece: &Piece, window: &[u8], start: usize) -> Option<Trace> {
    let text = &piece.text[..];
    let run = RUN.min(text.len());
    let most_missed = ((1.0 - LEAST_SHARE) * text.len() as f64) as usize;
    let (mut covered, mut span) = (vec![false; text.len()], None::<Range<usize>>);
    let (mut at, mut expected, mut missed) = (0, start, 0);
    let (mut is_edited, mut has_other_number) = (false, false);
    while at < text.len() && missed <= most_missed {
        let near = || {
            let (run, first) = (text.get(at..at + NEAR_RUN)?, expected.saturating_sub(RUN));
            let places = window.get(first..)?.windows(NEAR_RUN).take(2 * RUN + 1).zip(first..);
            places
                .filter(|(found, _)| *found == run)
                .map(|(_, at)| at)
                .min_by_key(|at| at.abs_diff(expected))
        };
        let anywhere = || nearest(window, text.get(at..at + run)?, expected);
        let next = span.as_ref().and_then(|_| near()).or_else(anywhere);
        // Past the first stretch, each turn begins where the two differ.
        let is_label = next.is_some() && piece.breaks.binary_search(&at).is_ok();
        if span.is_some() && !is_label {
            let differing = [text.get(at), window.get(expected)];
            has_other_number |= differing.into_iter().flatten().any(u8::is_ascii_digit);
            is_edited = true;
        }
        let Some(from) = next else {
            (at, expected, missed) = (at + 1, expected + 1, missed + 1);
            continue;
        };
        let length = text[at..].iter().zip(&window[from..]).take_while(|(a, b)| a == b).count();
        covered[at..at + length].fill(true);
        (at, expected) = (at + length, from + length);
        let so_far = span.unwrap_or(from..expected);
        span = Some(so_far.start.min(from)..so_far.end.max(expected));
    }
    let own_bytes = covered.iter().zip(&piece.own).filter(|(a, b)| **a && **b).count();
    let end = &covered[text.len().saturating_sub(PHRASE)..];
    let is_there =
        missed <= most_missed && own_bytes as f64 >= LEAST_OWN_SHARE * piece.own_bytes() as f64;
    is_there.then(|| Trace {
        span: span.unwrap_or(start..start),
        own_bytes,
        has_end: 2 * count(end) >= end.len(),
        has_other_number,
        is_whole: missed == 0 && !is_edited,
    })
}

fn nearest(window: &[u8], run: &[u8], to: usize) -> Option<usize> {
    if window.get(to..).is_some_and(|rest| rest.starts_with(run)) {
        return Some(to);
    }
    memmem::find_iter(window, run).min_by_key(|at| at.abs_diff(to))
}

/// Adds the options that adjoin the stem. A short one that lies far off is there by chance.
fn grow(mut span: Range<usize>, mut options: Vec<Range<usize>>) -> Range<usize> {
    let gap =
        |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start).saturating_sub(a.end.min(b.end));
    while let Some(near) = options.iter().position(|option| gap(option, &span) <= 8 * option.len())
    {
        let option = options.swap_remove(near);
        span = span.start.min(option.start)..span.end.max(option.end);
    }
    span
}
