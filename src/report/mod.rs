//! A run's figures and warnings, and their forms for people and for programs.

mod csv;
mod markdown;
mod page;
mod sample;
mod table;
mod warning;
mod wording;

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;

pub use self::csv::to_csv;
use crate::benchmark::Average;
use crate::engine::Kernels;
use crate::record::{Run, Work};
use crate::stats::{Estimate, Intervals};
use sample::{Outcome, Sample, mean};
pub use warning::Warning;

/// The dimension of `groups` that every run has.
const SUBJECT: &str = "subject";
const WEAKEST_SUBJECTS: usize = 5;

/// A pure function of a run's records. As JSON it is the `report` format of `docs/formats.md`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Report {
    /// The run's directory.
    pub run: String,
    pub model: String,
    pub adapter: Option<String>,
    pub benchmark: String,
    pub split: String,
    pub protocol: String,
    pub shots: usize,
    pub chat: bool,
    pub kernels: Kernels,
    pub device: String,
    /// The items scored so far.
    pub items: usize,
    pub planned_items: usize,
    /// The scored items that have a key. Accuracies are of these.
    pub marked_items: usize,
    pub complete: bool,
    /// The average that `accuracy` and `chance` are, overall and in each group.
    pub average: Average,
    /// Empty when no item is marked.
    pub metrics: IndexMap<&'static str, Estimate>,
    /// The accuracy expected of blind guessing.
    pub chance: Option<f64>,
    /// The mean probability that the next token is one of the letters.
    pub letter_mass: Option<f64>,
    pub intervals: Intervals,
    pub weakest_subjects: Vec<String>,
    /// For each dimension, its groups from the weakest up.
    pub groups: BTreeMap<String, IndexMap<String, Group>>,
    pub work: Effort,
    pub warnings: Vec<Warning>,
}

/// The marked items of a subject, a category or the like.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Group {
    /// The name that prompts give a subject, where that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub items: usize,
    pub accuracy: Estimate,
    pub chance: f64,
}

/// The sum of the run's [`Work`].
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Effort {
    /// Fewer than the report's items if a command was cut short.
    pub items: usize,
    pub seconds: f64,
    pub evaluated_tokens: usize,
    pub requested_tokens: usize,
}

impl Report {
    pub fn new(run: &Run, intervals: &Intervals) -> Self {
        let (manifest, benchmark) = (&run.manifest, &run.manifest.benchmark);
        let outcomes: Vec<Outcome> = run.records().map(Outcome::new).collect();
        let mut all = Sample::default();
        outcomes.iter().for_each(|outcome| all.add(outcome));
        let averages = [
            ("accuracy", benchmark.average),
            ("accuracy_micro", Average::Micro),
            ("accuracy_macro", Average::Macro),
        ];
        let metric = |(name, average)| Some((name, all.accuracy(average, intervals)?));
        let groups = groups(run, &outcomes, intervals);
        let subjects = groups.get(SUBJECT).into_iter().flat_map(IndexMap::keys);
        let mut report = Self {
            run: run.path.display().to_string(),
            model: manifest.model.name.clone(),
            adapter: manifest.adapter.as_ref().map(|adapter| adapter.name.clone()),
            benchmark: benchmark.name.clone(),
            split: benchmark.split.clone(),
            protocol: benchmark.protocol.clone(),
            shots: benchmark.shots,
            chat: manifest.chat_template.is_some(),
            kernels: manifest.engine.kernels,
            device: manifest.engine.device.clone(),
            items: outcomes.len(),
            planned_items: run.items.len(),
            marked_items: all.items(),
            complete: outcomes.len() == run.items.len(),
            average: benchmark.average,
            metrics: averages.into_iter().filter_map(metric).collect(),
            chance: all.chance(benchmark.average),
            letter_mass: mean(outcomes.iter().map(|outcome| outcome.mark.letter_mass)),
            intervals: *intervals,
            weakest_subjects: subjects.take(WEAKEST_SUBJECTS).cloned().collect(),
            groups,
            work: effort(&manifest.work),
            warnings: Vec::new(),
        };
        report.warnings = warning::find(&report, &outcomes);
        report
    }

    /// Text for a terminal of 80 columns.
    pub fn to_table(&self) -> String {
        table::render(&page::Page::new(self))
    }

    pub fn to_markdown(&self) -> String {
        markdown::render(&page::Page::new(self))
    }
}

fn groups(
    run: &Run,
    outcomes: &[Outcome],
    intervals: &Intervals,
) -> BTreeMap<String, IndexMap<String, Group>> {
    let benchmark = &run.manifest.benchmark;
    let mut samples: BTreeMap<(&str, &str), Sample> = BTreeMap::new();
    for outcome in outcomes {
        samples.entry((SUBJECT, &outcome.item.subject)).or_default().add(outcome);
        for (dimension, names) in outcome.item.groups.iter().filter(|(name, _)| *name != SUBJECT) {
            names
                .iter()
                .for_each(|name| samples.entry((dimension, name)).or_default().add(outcome));
        }
    }
    let mut groups: BTreeMap<String, IndexMap<String, Group>> = BTreeMap::new();
    for ((dimension, name), sample) in samples {
        let figures =
            sample.accuracy(benchmark.average, intervals).zip(sample.chance(benchmark.average));
        let Some((accuracy, chance)) = figures else { continue };
        let subject = benchmark.subjects.get(name).filter(|_| dimension == SUBJECT);
        let title = subject.map(|subject| subject.title.clone());
        let title = title.filter(|title| title.replace('_', " ") != name.replace('_', " "));
        let group = Group { title, items: sample.items(), accuracy, chance };
        groups.entry(dimension.to_owned()).or_default().insert(name.to_owned(), group);
    }
    for dimension in groups.values_mut() {
        // Of two equal scores, the one with more evidence of weakness goes first.
        dimension.sort_by(|_, Group { accuracy: a, .. }, _, Group { accuracy: b, .. }| {
            a.value.total_cmp(&b.value).then(a.high.total_cmp(&b.high))
        });
    }
    groups
}

fn effort(work: &[Work]) -> Effort {
    Effort {
        items: work.iter().map(|work| work.records).sum(),
        seconds: work.iter().fold(0.0, |sum, work| sum + work.seconds),
        evaluated_tokens: work.iter().map(|work| work.usage.evaluated_tokens).sum(),
        requested_tokens: work.iter().map(|work| work.usage.requested_tokens).sum(),
    }
}
