//! The item browser's data.
//!
//! Each text is stored once and named by its place. A prompt is a list of such places: its
//! subject's shots, its item's question and options, and what stands between them.

use std::collections::HashMap;
use std::ops::Not;

use anyhow::Result;
use clap::ValueEnum;
use indexmap::IndexSet;
use serde::Serialize;

use crate::benchmark::design::places;
use crate::cases::{Case, Cases, Cause, Prompts};
use crate::marking::Outcome;
use crate::report::groups::{memberships, title};

#[derive(Serialize)]
struct Data<'a> {
    runs: &'a [&'a str],
    /// Each one's dimension, name and title.
    groups: Vec<(&'a str, &'a str, Option<&'a String>)>,
    causes: Vec<(Cause, &'static str)>,
    texts: IndexSet<String>,
    items: Vec<Item<'a>>,
}

#[derive(Serialize)]
struct Item<'a> {
    id: &'a str,
    /// A sub-question's number in the text.
    #[serde(skip_serializing_if = "Option::is_none")]
    part: Option<&'a str>,
    groups: Vec<usize>,
    question: usize,
    options: Vec<usize>,
    key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reference: Option<usize>,
    /// One for each run, unset where it has not scored the item.
    answers: Vec<Option<Answer<'a>>>,
}

#[derive(Serialize)]
struct Answer<'a> {
    pick: &'a str,
    /// Of its prompts, the share that are right.
    right: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<Cause>,
    /// The options' probabilities, in thousandths.
    shares: Vec<u16>,
    /// What the model wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<usize>,
    /// Its ROUGE-L, in thousandths.
    #[serde(skip_serializing_if = "Option::is_none")]
    rouge: Option<u16>,
    /// Where there are several prompts, the answer in each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    picks: Vec<&'a str>,
    #[serde(skip_serializing_if = "Not::not")]
    unstable: bool,
    /// The prompt's seed and order, where they are not the benchmark's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    variant: Option<(String, &'a str)>,
    /// Left out where it is the same as in the run before.
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt: Option<Vec<usize>>,
}

#[derive(Default)]
struct Texts(IndexSet<String>);

/// Safe inside a script element. Unset for a text, which has no items to read.
pub(super) fn json(sheets: &[Cases], names: &[&str]) -> Result<Option<String>> {
    let first = sheets[0].run;
    if first.manifest.text.is_some() {
        return Ok(None);
    }
    let benchmark = &first.manifest.benchmark;
    let (mut texts, mut groups, mut items) = (Texts::default(), IndexSet::new(), Vec::new());
    let mut runs = Vec::new();
    for sheet in sheets {
        let by_id: HashMap<_, _> = sheet.all.iter().map(|case| (&case.item().id, case)).collect();
        runs.push((sheet, by_id, Prompts::new(sheet.run)?));
    }
    for item in
        first.items.iter().filter(|item| runs.iter().any(|run| run.1.contains_key(&item.id)))
    {
        let (mut answers, mut before) = (Vec::new(), None);
        for (sheet, by_id, prompts) in &runs {
            let Some(case) = by_id.get(&item.id) else {
                answers.push(None);
                continue;
            };
            let prompt = prompts.of(case.outcome())?.unwrap_or_default();
            let prompt = Some(texts.pieces(&prompt, case.outcome()));
            let is_new = std::mem::replace(&mut before, prompt.clone()) != prompt;
            answers.push(Some(Answer {
                prompt: prompt.filter(|_| is_new),
                ..answer(case, sheet, &mut texts)
            }));
        }
        let reference = &item.texts().reference;
        items.push(Item {
            id: &item.id,
            part: item.part.as_ref().map(|part| &*part.label),
            groups: memberships(item, benchmark).map(|group| groups.insert_full(group).0).collect(),
            question: texts.place(item.question.trim()),
            options: item.options.iter().map(|option| texts.place(option)).collect(),
            key: item.answer.as_deref(),
            reference: (!reference.is_empty()).then(|| texts.place(reference)),
            answers,
        });
    }
    let titled = |group @ (dimension, name)| (dimension, name, title(benchmark, group));
    let causes = Cause::value_variants().iter().map(|&cause| (cause, cause.label()));
    let groups = groups.into_iter().map(titled).collect();
    let data = Data { runs: names, groups, causes: causes.collect(), texts: texts.0, items };
    Ok(Some(serde_json::to_string(&data)?.replace('<', r"\u003c")))
}

/// Without its prompt.
fn answer<'a>(case: &'a Case, sheet: &Cases, texts: &mut Texts) -> Answer<'a> {
    let Outcome { record, mark, .. } = case.outcome();
    let probabilities = case.probabilities(sheet.run.manifest.benchmark.scoring);
    let all = case.outcomes.iter().filter(|_| case.outcomes.len() > 1);
    let is_official = record.seed == 0 && record.rotation == 0;
    Answer {
        pick: &mark.prediction,
        right: case.share_right().map(|share| share as f32),
        cause: case.cause,
        shares: probabilities.into_iter().map(thousandths).collect(),
        text: case.text().map(|text| texts.place(text)),
        rouge: case.rouge_l().map(thousandths),
        picks: all.map(verdict).collect(),
        unstable: case.is_unstable(),
        variant: (!is_official).then(|| (record.seed.to_string(), &*record.order)),
        prompt: None,
    }
}

fn thousandths(share: f64) -> u16 {
    (1000.0 * share).round() as u16
}

/// What was read from the answer or, where nothing is, how it was marked.
fn verdict<'a>(Outcome { mark, .. }: &'a Outcome) -> &'a str {
    match (&*mark.prediction, mark.right) {
        ("", Some(true)) => "right",
        ("", Some(false)) => "wrong",
        ("", None) => "unmarked",
        (prediction, _) => prediction,
    }
}

impl Texts {
    fn place(&mut self, text: &str) -> usize {
        self.0.get_index_of(text).unwrap_or_else(|| self.0.insert_full(text.into()).0)
    }

    /// Cuts the prompt around the item's own texts. Wherever those are found, the pieces join to it.
    fn pieces(&mut self, prompt: &str, Outcome { item, record, .. }: &Outcome) -> Vec<usize> {
        let options = places(&record.order).map(|option| &*item.options[option]);
        let own: Vec<&str> = [item.question.trim()].into_iter().chain(options).collect();
        // The question comes first, as a short option may well occur within the shots.
        let start = prompt.rfind(own[0]).unwrap_or(0);
        let (mut pieces, mut rest) = (vec![&prompt[..start]], &prompt[start..]);
        for text in own {
            if let Some((before, after)) = rest.split_once(text) {
                pieces.extend([before, text]);
                rest = after;
            }
        }
        pieces.push(rest);
        pieces
            .into_iter()
            .filter(|piece| !piece.is_empty())
            .map(|piece| self.place(piece))
            .collect()
    }
}
