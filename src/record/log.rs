//! `records.jsonl`: a line for each result, in the order of scoring.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::benchmark::{MultiMethod, Scoring, Style};
use crate::dataset::{Item, letter};
use crate::error::OrRefuse;

pub(super) const FILE: &str = "records.jsonl";

/// The result for one item. Letters and `logprobs` follow the dataset's order of options.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: String,
    pub subject: String,
    /// 0 is the benchmark's own prompt.
    pub seed: u64,
    /// The dataset's letters, in the order that the prompt showed their options.
    pub order: String,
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
}

impl Record {
    /// The `order` of a prompt that shows the options as the dataset has them.
    pub fn dataset_order(item: &Item) -> String {
        (0..item.options.len()).map(letter).collect()
    }
}

#[derive(Default)]
pub(super) struct Log {
    /// Each record with its item's place, in that order.
    pub records: Vec<(usize, Record)>,
    /// The file's length without a torn last line.
    pub sound_bytes: u64,
    /// Whether the last record was cut just before its line ended.
    pub lacks_newline: bool,
}

pub(super) fn read(directory: &Path, items: &[Item], scoring: Scoring) -> Result<Log> {
    let path = directory.join(FILE);
    let mut log = Log::default();
    if !path.exists() {
        return Ok(log);
    }
    let unreadable = || format!("cannot read {}", path.display());
    let mut file = BufReader::new(File::open(&path).or_refuse(unreadable)?);
    let places: HashMap<&str, usize> = items.iter().map(|item| &*item.id).zip(0..).collect();
    let mut records = BTreeMap::new();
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
            let id = record.id.clone();
            let place = *places.get(&*id).with_context(|| format!("the run has no item {id}"))?;
            ensure!(fits(&record, &items[place], scoring), "it does not match item {id}");
            ensure!(records.insert(place, record).is_none(), "item {id} is there twice");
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
    log.records = records.into_iter().collect();
    Ok(log)
}

fn fits(record: &Record, item: &Item, scoring: Scoring) -> bool {
    let texts = if scoring.style() == Style::Letters { 0 } else { item.options.len() };
    record.seed == 0
        && record.order == Record::dataset_order(item)
        && record.answer == item.answer
        && record.logprobs.len() == item.options.len()
        && record.tokens.len() == texts
        && record.sets.is_empty() != (scoring.method(item) == Some(MultiMethod::Sets))
}
