//! The item browser's data.
//!
//! Each text is stored once and named by its place. A prompt is a list of such places: its
//! subject's shots, its item's question and options, and what stands between them.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::ops::Not;

use anyhow::Result;
use clap::ValueEnum;
use indexmap::IndexSet;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::benchmark::design::places;
use crate::cases::{Case, Cases, Cause, Prompts};
use crate::dataset;
use crate::marking::Outcome;
use crate::record::Whole;
use crate::report::groups::{memberships, title};
use crate::shelf::{Filler, Shelf};

#[derive(Serialize)]
pub(super) struct Browser {
    runs: Vec<String>,
    /// Each one's dimension, name and title.
    groups: Vec<(String, String, Option<String>)>,
    causes: Vec<(Cause, &'static str)>,
    texts: Shelf<String>,
    /// Each is an [`Item`].
    items: Shelf<Box<RawValue>>,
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
struct Texts {
    all: Filler<String>,
    /// By their hashes.
    places: HashMap<[u8; 16], u32>,
}

impl Browser {
    /// Unset for a text, which has no items to read.
    pub fn of(sheets: &[Cases], names: &[&str]) -> Result<Option<Self>> {
        let first = sheets[0].run;
        if first.manifest.text.is_some() {
            return Ok(None);
        }
        let benchmark = &first.manifest.benchmark;
        let prompts = sheets.iter().map(|sheet| Prompts::new(sheet.run));
        let prompts = prompts.collect::<Result<Vec<_>>>()?;
        let (mut texts, mut groups, mut items) =
            (Texts::default(), IndexSet::new(), Filler::default());
        for (places, parts) in first.items.wholes() {
            let wholes = Vec::from_iter(sheets.iter().map(|sheet| {
                let start = places.clone().map(|place| sheet.order.own(place)).min().unwrap_or(0);
                let own = sheet.run.items.stream_in(start..start + places.len());
                sheet.run.whole(start, own.map(Cow::into_owned).collect())
            }));
            let cases = Vec::from_iter(sheets.iter().zip(&wholes).map(cases_by_place));
            for (place, item) in places.zip(&*parts) {
                let (mut answers, mut before) = (Vec::new(), None);
                for ((sheet, cases), prompts) in sheets.iter().zip(&cases).zip(&prompts) {
                    let Some(case) = cases.get(&sheet.order.own(place)) else {
                        answers.push(None);
                        continue;
                    };
                    let prompt = prompts.of(case.outcome())?.unwrap_or_default();
                    let prompt = Some(texts.pieces(&prompt, case.outcome()));
                    let is_new = std::mem::replace(&mut before, prompt.clone()) != prompt;
                    let prompt = prompt.filter(|_| is_new);
                    answers.push(Some(Answer { prompt, ..answer(case, sheet, &mut texts) }));
                }
                if answers.iter().any(Option::is_some) {
                    let number = |(dimension, name): (&str, &str)| {
                        groups.insert_full((dimension.to_owned(), name.to_owned())).0
                    };
                    let groups = memberships(item, benchmark).map(number).collect();
                    items.push(to_raw_value(&Item::new(item, groups, answers, &mut texts))?);
                }
            }
        }
        let titled = |(dimension, name): (String, String)| {
            let title = title(benchmark, (&dimension, &name)).cloned();
            (dimension, name, title)
        };
        Ok(Some(Self {
            runs: names.iter().map(|&name| name.into()).collect(),
            groups: groups.into_iter().map(titled).collect(),
            causes: Cause::value_variants().iter().map(|&cause| (cause, cause.label())).collect(),
            texts: texts.all.finish(),
            items: items.finish(),
        }))
    }

    pub fn note(&self) -> Option<String> {
        self.texts.note().or(self.items.note())
    }

    /// As JSON that is safe inside a script element.
    pub fn write(&self, out: &mut impl Write) -> Result<()> {
        Ok(serde_json::to_writer(WithoutTags(out), self)?)
    }
}

fn cases_by_place<'w>((sheet, whole): (&Cases, &'w Whole)) -> BTreeMap<usize, Case<'w>> {
    sheet.in_whole(whole).collect()
}

/// Escapes each `<` of the JSON that passes through.
struct WithoutTags<W>(W);

impl<W: Write> Write for WithoutTags<W> {
    fn write(&mut self, json: &[u8]) -> io::Result<usize> {
        match memchr::memchr(b'<', json) {
            Some(0) => self.0.write_all(br"\u003c").map(|()| 1),
            tag => self.0.write(&json[..tag.unwrap_or(json.len())]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl<'a> Item<'a> {
    fn new(
        item: &'a dataset::Item,
        groups: Vec<usize>,
        answers: Vec<Option<Answer<'a>>>,
        texts: &mut Texts,
    ) -> Self {
        let reference = &item.texts().reference;
        Self {
            id: &item.id,
            part: item.part.as_ref().map(|part| &*part.label),
            groups,
            question: texts.place(item.question.trim()),
            options: item.options.iter().map(|option| texts.place(option)).collect(),
            key: item.answer.as_deref(),
            reference: (!reference.is_empty()).then(|| texts.place(reference)),
            answers,
        }
    }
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
        let hash = *blake3::hash(text.as_bytes()).as_bytes().first_chunk().expect("it has 32");
        let place = self.places.entry(hash).or_insert_with(|| {
            self.all.push(text.into());
            self.all.len() as u32 - 1
        });
        *place as usize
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
