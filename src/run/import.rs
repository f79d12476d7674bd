//! Makes a run from text that was generated elsewhere.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::Result;
use indexmap::IndexMap;

use super::checker::{Checker, write_samples};
use super::responses::{self, Answer};
use super::{Destination, Event, Job, Stop};
use crate::benchmark::design::{Design, Factor, MOST_SEEDS};
use crate::benchmark::{Loaded, Scoring, Style, Subset};
use crate::dataset::{Ids, Items, first_few};
use crate::engine::{Description, Kernels};
use crate::error::refuse;
use crate::model::Resolved;
use crate::record::{Key, Manifest, Record, Variation};
use crate::shelf::Shelf;

/// In place of a hash of prompts, and of a device.
const UNKNOWN: &str = "unknown";
/// Checked at once, and then stored.
const ITEMS_A_BATCH: usize = 64;

/// Marks the responses in a file or folder, and returns the directory of the run that holds them.
/// `data` is loaded in the style [`Style::Generate`]. `name` stands for the model in reports.
pub fn mark(
    data: &Loaded,
    path: &Path,
    name: Option<&str>,
    out: Destination,
    on_event: &mut dyn FnMut(Event),
) -> Result<PathBuf> {
    let mut data = data.clone();
    let scoring = &mut data.benchmark.scoring;
    if scoring.style() != Style::Generate
        || scoring.cot
        || data.design != Design::default()
        || data.shard.is_some()
    {
        refuse!(
            "the responses are written already, so no --style, --cot, seeds, orders or shards apply"
        );
    }
    (scoring.new_tokens, scoring.temperature, scoring.top_p) = (None, None, None);
    let (scoring, items) = (*scoring, &data.items);
    let subjects: Vec<&str> = data.benchmark.subjects.keys().map(String::as_str).collect();
    let found = responses::read(path, &subjects)?;
    let (answers, strays) = Answers::new(&found.answers, items, scoring);
    let is_whole = data.benchmark.subset == Subset::default();
    if let Some((_, &first)) = strays.first().filter(|_| is_whole || answers.numbers.is_empty()) {
        refuse!(
            "{}: {} has no item {}; its ids are such as {}",
            found.answers.read(first).place,
            data.benchmark.name,
            first_few(strays.keys()),
            scoring.prompt_id(&items.read(0))
        );
    }
    if !strays.is_empty() {
        on_event(Event::Note(&format!(
            "Responses to items that are not selected: {}.",
            strays.len()
        )));
    }
    found.notes.iter().for_each(|note| on_event(Event::Note(note)));
    let seeds = answers.samples(items)?;

    let checker = Checker::new(&data)?;
    let mut hash = found.hash.clone();
    if let Some(note) = checker.shortcoming() {
        on_event(Event::Note(&note));
        // Once there is a sandbox, the same command must not take this run for its own.
        hash = blake3::hash(format!("{hash} not run").as_bytes()).to_string();
    }
    let stem = std::path::absolute(path)?.file_stem().unwrap_or_default().display().to_string();
    let name = name.or(found.model.as_deref()).map_or(stem, String::from);
    let model = &Resolved { name, path: path.into(), hash, bytes: found.bytes };
    let job = Job { data: &data, model, adapter: None, chat: false, out, stop: Stop::default() };
    let variation = Variation {
        design: Design { seeds, ..Design::default() },
        varied: (seeds > 1).then_some(Factor::Sampling).into_iter().collect(),
        seed_hashes: vec![UNKNOWN.into(); seeds - 1],
        ..Variation::default()
    };
    let manifest = Manifest { variation, ..job.manifest(items, UNKNOWN.into(), &no_engine()) };
    let (directory, mut writer, done) = job.open(manifest, items)?;
    for seed in 0..seeds {
        let mut batch = Vec::new();
        for (places, parts) in items.wholes() {
            for (place, item) in places.clone().zip(parts.into_owned()) {
                let key = Key { seed: seed as u64, rotation: 0, place };
                if seed < answers.count(place) && !done.contains(key) {
                    let response = Some(Box::new(answers.read(place, seed).response));
                    let record = Record { seed: key.seed, response, ..Record::blank(&item) };
                    batch.push((Cow::Owned(item), record));
                }
            }
            if batch.len() >= ITEMS_A_BATCH || places.end == items.len() && !batch.is_empty() {
                writer.append(&checker.check(std::mem::take(&mut batch), writer.manifest())?)?;
            }
        }
    }
    write_samples(&directory, &data.benchmark)?;
    Ok(directory)
}

/// Each item's responses.
struct Answers<'a> {
    all: &'a Shelf<Answer>,
    /// An item's place and the number of a response to it, in order.
    numbers: Vec<(u32, u32)>,
}

impl<'a> Answers<'a> {
    /// Also gives the ids that are no item's, each with the number of its first response.
    fn new(
        all: &'a Shelf<Answer>,
        items: &Items,
        scoring: Scoring,
    ) -> (Self, IndexMap<String, usize>) {
        let ids = Ids::by(items, |item| scoring.prompt_id(item));
        let (mut numbers, mut strays) = (Vec::new(), IndexMap::new());
        for (number, answer) in all.stream().enumerate() {
            let before = numbers.len();
            numbers.extend(ids.find(&answer.id).map(|(place, _)| (place as u32, number as u32)));
            if numbers.len() == before {
                strays.entry(answer.id.clone()).or_insert(number);
            }
        }
        numbers.sort_unstable();
        (Self { all, numbers }, strays)
    }

    fn start(&self, place: usize) -> usize {
        self.numbers.partition_point(|&(other, _)| (other as usize) < place)
    }

    fn count(&self, place: usize) -> usize {
        self.start(place + 1) - self.start(place)
    }

    fn read(&self, place: usize, nth: usize) -> Answer {
        self.all.read(self.numbers[self.start(place) + nth].1 as usize).into_owned()
    }

    /// How many responses each item has that has any. They are the run's seeds.
    fn samples(&self, items: &Items) -> Result<usize> {
        let answered =
            self.numbers.chunk_by(|a, b| a.0 == b.0).map(|own| (own[0].0 as usize, own.len()));
        let ends = answered.clone().min_by_key(|own| own.1).zip(answered.max_by_key(|own| own.1));
        let Some(((poorest, few), (richest, many))) = ends else {
            refuse!("there are no responses")
        };
        if few < many {
            refuse!(
                "{}: item {} has {many} responses and item {} has {few}; every item needs as many",
                self.read(richest, few).place,
                items.read(richest).id,
                items.read(poorest).id
            );
        }
        if many > MOST_SEEDS {
            refuse!("an item has more than the limit of {MOST_SEEDS} responses");
        }
        Ok(many)
    }
}

fn no_engine() -> Description {
    Description {
        model: UNKNOWN.into(),
        parameters: 0,
        context: 0,
        kernels: Kernels::Logitmark,
        arithmetic: 0,
        device: UNKNOWN.into(),
        threads: 0,
        build: UNKNOWN.into(),
    }
}
