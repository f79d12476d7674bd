//! Scores questions, each by its method.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::plan::{Costs, Task};
use super::session::{self, Meter, Sink};
use super::sets::Search;
use crate::benchmark::{MultiMethod, Scoring, Style};
use crate::dataset::Item;
use crate::engine::Scored;
use crate::marking::{Marker, are_rivals, fit_threshold};
use crate::prompt::sets;
use crate::record::{Fitted, Key, Record};

/// Searches in rounds wait for one another, so an interruption loses at most this many.
const SEARCHES_AT_ONCE: usize = 256;

pub(super) fn fit(dev: &[Task], meter: &mut Meter) -> Result<Fitted> {
    let items: Vec<_> = dev.iter().map(Task::item).collect();
    let mut solved = Vec::new();
    let request = |at: usize| dev[at].request();
    let id = |at: usize| items[at].id.clone();
    meter.score(dev.len(), id, request, |batch| {
        let with_key = |one: Scored| Some((one.logprobs, items[one.index].answer.as_deref()?));
        solved.extend(batch.into_iter().filter_map(with_key));
        Ok(())
    })?;
    Ok(Fitted { threshold: fit_threshold(&solved), items: solved.len() })
}

/// `reasoned` is empty, or has each task's reasoning.
pub(super) fn score(
    tasks: &[Task],
    reasoned: &[Record],
    costs: &mut Costs,
    meter: &mut Meter,
    sink: &mut Sink,
) -> Result<()> {
    let manifest = sink.writer.manifest();
    let (scoring, marker) = (manifest.benchmark.scoring, Marker::new(manifest));
    let mut reader = Reader { tasks, reasoned, scoring, searches: HashMap::new() };
    let mut waiting = Waiting { tasks, records: BTreeMap::new() };
    let has_rounds = scoring.multi == Some(MultiMethod::Sets)
        && tasks
            .iter()
            .map(Task::item)
            .any(|item| scoring.method(&item).is_some() && sets::is_pruned(item.options.len()));
    let share = if has_rounds { SEARCHES_AT_ONCE } else { tasks.len().max(1) };
    for start in (0..tasks.len()).step_by(share) {
        let mut round: Vec<usize> = (start..tasks.len()).take(share).collect();
        let mut asked = Vec::<Vec<String>>::new();
        while !round.is_empty() {
            let id = |at: usize| tasks[round[at]].item().id.clone();
            let request = |at: usize| {
                let task = &tasks[round[at]];
                let request =
                    asked.get(at).map_or_else(|| task.request(), |sets| task.request_sets(sets))?;
                match reasoned.get(round[at]).and_then(|record| record.response.as_ref()) {
                    Some(text) => task.variant.prompter.concluded(request, &task.item(), text),
                    None => Ok(request),
                }
            };
            meter.score(round.len(), id, request, |batch| {
                let (mut records, mut cost) = (Vec::new(), 0);
                for scored in batch {
                    let place = round[scored.index];
                    let item = tasks[place].item();
                    if let Some(record) = reader.read(place, &item, scored) {
                        for (place, record) in waiting.add(place, item, record, &marker) {
                            cost += costs.charge(&tasks[place]);
                            records.push(record);
                        }
                    }
                }
                sink.add(&records, cost)
            })?;
            round.retain(|place| reader.searches.contains_key(place));
            asked = round.iter().map(|place| reader.searches[place].asked.clone()).collect();
        }
    }
    Ok(())
}

/// Turns the engine's results into records.
struct Reader<'a> {
    tasks: &'a [Task<'a>],
    reasoned: &'a [Record],
    scoring: Scoring,
    /// Those that need another round, by their task's place.
    searches: HashMap<usize, Search>,
}

impl Reader<'_> {
    fn read(&mut self, place: usize, item: &Item, scored: Scored) -> Option<Record> {
        let mut record = session::with_scores(self.tasks[place].record(item), scored);
        if let Some(reasoned) = self.reasoned.get(place) {
            // Added tokens that the model wrote itself are no fault of the data.
            (record.response, record.added_tokens) =
                (reasoned.response.clone(), reasoned.added_tokens);
        }
        if self.scoring.style() == Style::Letters {
            record.tokens.clear();
        }
        match self.scoring.method(item) {
            None | Some(MultiMethod::Threshold) => {}
            Some(MultiMethod::YesNo) => {
                record.logprobs =
                    record.logprobs.chunks(2).map(|pair| log_share(pair[0], pair[1])).collect();
            }
            Some(MultiMethod::Sets) => {
                let begun = self.searches.remove(&place);
                let mut search = begun.unwrap_or_else(|| Search::new(item.options.len()));
                search.advance(&record.logprobs);
                if !search.asked.is_empty() {
                    self.searches.insert(place, search);
                    return None;
                }
                (record.logprobs, record.sets) = search.finish();
            }
        }
        Some(record.into_dataset_order())
    }
}

/// The logarithm of the first probability's share of the two.
fn log_share(first: f64, second: f64) -> f64 {
    let lead = first - second;
    lead.min(0.0) - (-lead.abs()).exp().ln_1p()
}

/// Holds back the parts that compete for letters, whose predictions depend on one another.
struct Waiting<'a> {
    tasks: &'a [Task<'a>],
    records: BTreeMap<usize, (Cow<'a, Item>, Record)>,
}

impl<'a> Waiting<'a> {
    /// The records that this one completes, with their places and predictions.
    fn add(
        &mut self,
        place: usize,
        item: Cow<'a, Item>,
        record: Record,
        marker: &Marker,
    ) -> Vec<(usize, Record)> {
        let tasks = self.tasks;
        let is_rival = |other: &&Task| {
            let key = Key { place: other.place(), ..tasks[place].key() };
            other.is_part && other.key() == key && are_rivals(&item, &other.item())
        };
        let before = tasks[..place].iter().rev().take_while(is_rival).count();
        let after = tasks[place + 1..].iter().take_while(is_rival).count();
        let places = place - before..=place + after;
        self.records.insert(place, (item, record));
        if !places.clone().all(|place| self.records.contains_key(&place)) {
            return Vec::new();
        }
        let ready: Vec<_> = self.records.extract_if(places, |_, _| true).collect();
        let outcomes = marker.mark(ready.iter().map(|(_, (item, record))| (&**item, record)));
        let predictions: Vec<_> =
            outcomes.into_iter().map(|outcome| outcome.mark.prediction).collect();
        let predicted =
            |((place, (_, record)), prediction)| (place, Record { prediction, ..record });
        ready.into_iter().zip(predictions).map(predicted).collect()
    }
}
