//! Makes a run from text that was generated elsewhere.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::checker::{Checker, write_samples};
use super::responses::{self, Answer};
use super::{Destination, Event, Job, Stop};
use crate::benchmark::design::{Design, Factor, MOST_SEEDS};
use crate::benchmark::{Loaded, Style, Subset};
use crate::dataset::{Item, first_few};
use crate::engine::{Description, Kernels};
use crate::error::refuse;
use crate::model::Resolved;
use crate::record::{Key, Manifest, Record, Variation};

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
    let id = |item: &Item| scoring.prompt_id(item).to_owned();
    let known: HashSet<String> = items.iter().map(id).collect();
    let strays: Vec<&String> = found.by_id.keys().filter(|id| !known.contains(*id)).collect();
    let is_whole = data.benchmark.subset == Subset::default();
    if !strays.is_empty() && (is_whole || strays.len() == found.by_id.len()) {
        refuse!(
            "{}: {} has no item {}; its ids are such as {}",
            found.by_id[strays[0]][0].place,
            data.benchmark.name,
            first_few(&strays),
            id(&items[0])
        );
    }
    if !strays.is_empty() {
        on_event(Event::Note(&format!(
            "Responses to items that are not selected: {}.",
            strays.len()
        )));
    }
    found.notes.iter().for_each(|note| on_event(Event::Note(note)));
    let answers: Vec<&[Answer]> = items
        .iter()
        .map(|item| found.by_id.get(&id(item)).map_or(&[][..], Vec::as_slice))
        .collect();
    let seeds = samples(items.iter().zip(answers.iter().copied()))?;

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
        let pending = items.iter().zip(&answers).enumerate().filter_map(|(place, (item, all))| {
            let key = Key { seed: seed as u64, rotation: 0, place };
            let answer = all.get(seed).filter(|_| !done.contains(&key))?;
            let response = Some(Box::new(answer.response.clone()));
            Some((item, Record { seed: key.seed, response, ..Record::blank(item) }))
        });
        let mut pending = pending.peekable();
        while pending.peek().is_some() {
            let mut batch: Vec<_> = pending.by_ref().take(ITEMS_A_BATCH).collect();
            let last = batch[batch.len() - 1].0.whole_id();
            batch.extend(std::iter::from_fn(|| {
                pending.next_if(|(item, _)| item.whole_id() == last)
            }));
            writer.append(&checker.check(batch, writer.manifest())?)?;
        }
    }
    write_samples(&directory, &data.benchmark)?;
    Ok(directory)
}

/// How many responses each item has that has any. They are the run's seeds.
fn samples<'a>(all: impl Iterator<Item = (&'a Item, &'a [Answer])> + Clone) -> Result<usize> {
    let answered = all.filter(|(_, answers)| !answers.is_empty());
    let count = |(_, answers): &(&Item, &[Answer])| answers.len();
    let ends = answered.clone().min_by_key(count).zip(answered.max_by_key(count));
    let Some(((poorest, few), (richest, many))) = ends else { refuse!("there are no responses") };
    if few.len() < many.len() {
        refuse!(
            "{}: item {} has {} responses and item {} has {}; every item needs as many",
            many[few.len()].place,
            richest.id,
            many.len(),
            poorest.id,
            few.len()
        );
    }
    if many.len() > MOST_SEEDS {
        refuse!("an item has more than the limit of {MOST_SEEDS} responses");
    }
    Ok(many.len())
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
