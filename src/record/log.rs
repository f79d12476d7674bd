//! `records.jsonl`: a line for each result, in the order of scoring.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Response;
use super::key::{Key, Keys, Slot};
use crate::benchmark::design::places;
use crate::benchmark::{MultiMethod, Scoring, Style};
use crate::dataset::{Ids, Item, Items, letter};
use crate::error::OrRefuse;
use crate::shelf::{Catalog, Shelf};

pub(super) const FILE: &str = "records.jsonl";

/// The result for one item in one prompt. Letters and `logprobs` follow the dataset's order of options.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: String,
    pub subject: String,
    /// 0 is the benchmark's own prompt.
    pub seed: u64,
    /// The dataset's letters, in the order that the prompt showed their options.
    pub order: String,
    /// By how many places that is rotated from the seed's own order.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub rotation: usize,
    pub answer: Option<String>,
    pub prediction: String,
    /// Of each option's letter or text or, in the yes/no method, of its yes as against its no.
    pub logprobs: Vec<f64>,
    /// Where texts are scored, the tokens of each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tokens: Vec<usize>,
    /// In the sets method, the log-probabilities of the likeliest whole answers.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sets: BTreeMap<String, f64>,
    /// The shots that the prompt had.
    pub shots: usize,
    /// The shots left out so that the prompt would fit the context.
    pub shots_dropped: usize,
    pub prompt_tokens: usize,
    /// Added tokens, such as `<think>`, that the tokenizer matched in the data.
    pub added_tokens: usize,
    /// Set where the model wrote its answer or its reasoning.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub response: Option<Box<Response>>,
}

impl Record {
    /// For the benchmark's own prompt with no shots, and with no result yet.
    pub fn blank(item: &Item) -> Self {
        Self {
            id: item.id.clone(),
            subject: item.subject.clone(),
            order: Self::dataset_order(item),
            answer: item.answer.clone(),
            ..Self::default()
        }
    }

    /// The `order` of a prompt that shows the options as the dataset has them.
    pub fn dataset_order(item: &Item) -> String {
        (0..item.options.len()).map(letter).collect()
    }

    /// The letters under which the prompt showed these letters of the dataset.
    pub fn shown(&self, letters: &str) -> impl Iterator<Item = char> {
        self.order
            .char_indices()
            .filter(|(_, own)| letters.contains(*own))
            .map(|(at, _)| letter(at))
    }

    /// Takes results that follow the options as shown, and puts them in the dataset's order.
    pub fn into_dataset_order(mut self) -> Self {
        let as_shown = self.logprobs.clone();
        places(&self.order).zip(as_shown).for_each(|(at, logprob)| self.logprobs[at] = logprob);
        let own = |(set, logprob): (String, f64)| {
            let mut letters: Vec<u8> = places(&set).map(|at| self.order.as_bytes()[at]).collect();
            letters.sort_unstable();
            (letters.into_iter().map(char::from).collect(), logprob)
        };
        self.sets = self.sets.into_iter().map(own).collect();
        self
    }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

#[derive(Default)]
pub(super) struct Log {
    /// In the file's order.
    pub records: Shelf<Record>,
    /// In the order of their keys.
    pub slots: Vec<Slot>,
    pub keys: Keys,
    /// The file's length without a torn last line.
    pub sound_bytes: u64,
    /// Whether the last record was cut just before its line ended.
    pub lacks_newline: bool,
}

pub(super) fn read(directory: &Path, items: &Items, scoring: Scoring) -> Result<Log> {
    let path = directory.join(FILE);
    let mut log = Log::default();
    if !path.exists() {
        return Ok(log);
    }
    let unreadable = || format!("cannot read {}", path.display());
    let mut file = BufReader::new(File::open(&path).or_refuse(unreadable)?);
    let (ids, mut records) = (Ids::new(items), Catalog::new());
    let mut line = Vec::new();
    for number in 1.. {
        line.clear();
        file.read_until(b'\n', &mut line).or_refuse(unreadable)?;
        let is_ended = line.ends_with(b"\n");
        let is_last = !is_ended || file.fill_buf().or_refuse(unreadable)?.is_empty();
        let parsed = serde_json::from_slice::<Record>(&line);
        if is_last && parsed.is_err() {
            break;
        }
        let add = || {
            let record = parsed.context("it is not a record")?;
            let id = &record.id;
            let (place, item) =
                ids.find(id).next().with_context(|| format!("the run has no item {id}"))?;
            ensure!(fits(&record, &item, scoring), "it does not match item {id}");
            let key = Key { seed: record.seed, rotation: record.rotation, place };
            ensure!(log.keys.insert(key), "item {id} is there twice");
            log.slots.push(Slot::new(key, log.slots.len()));
            records.add(record, &line, log.sound_bytes);
            Ok(())
        };
        if !line.trim_ascii().is_empty() {
            add().or_refuse(|| {
                format!("line {number} of {} is damaged (delete it, and run again)", path.display())
            })?;
        }
        log.sound_bytes += line.len() as u64;
        log.lacks_newline = !is_ended;
        if is_last {
            break;
        }
    }
    log.slots.sort_unstable();
    Ok(Log { records: records.finish(file.into_inner()), ..log })
}

fn fits(record: &Record, item: &Item, scoring: Scoring) -> bool {
    let options = item.options.len();
    let scored = if scoring.style() == Style::Generate { 0 } else { options };
    let texts = if scoring.style() == Style::Letters { 0 } else { scored };
    record.order.len() == options
        && (0..options).all(|option| record.order.contains(letter(option)))
        && record.rotation < options.max(1)
        && record.answer == item.answer
        && record.logprobs.len() == scored
        && record.response.is_some() == scoring.generates()
        && record.tokens.len() == texts
        && record.sets.is_empty() != (scoring.method(item) == Some(MultiMethod::Sets))
}
