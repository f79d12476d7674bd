//! A run's figures and warnings, and their forms for people and for programs.

pub(crate) mod classes;
pub(crate) mod csv;
mod figures;
pub(crate) mod groups;
mod markdown;
mod page;
pub(crate) mod sample;
mod table;
mod warning;
pub(crate) mod wording;

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;

pub use self::csv::to_csv;
use crate::benchmark::{Average, MultiMethod, Scoring, Subset};
use crate::engine::Kernels;
use crate::marking::{self, Marker, Metric, whole_id};
use crate::record::{Fitted, Run, TextSize, Work};
use crate::stats::{Estimate, Intervals};
pub use classes::Class;
pub use groups::{Group, Points};
pub use page::Page;
use sample::{Sample, mean};
pub use warning::Warning;

/// The dimension of `groups` that every run has.
const SUBJECT: &str = "subject";
pub(crate) const MACRO_F1: &str = "macro_f1";
/// Accuracy under each average, whichever the benchmark's own is.
pub(crate) const AVERAGED: [(&str, Average); 2] =
    [("accuracy_micro", Average::Micro), ("accuracy_macro", Average::Macro)];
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
    /// With the threshold in force, wherever it came from.
    pub scoring: Scoring,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fitted: Option<Fitted>,
    /// Set where only a part of the benchmark was selected.
    pub subset: Option<Subset>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<Text>,
    pub kernels: Kernels,
    pub device: String,
    /// The items scored so far. Each sub-question is one.
    pub items: usize,
    /// The same, with the sub-questions of a passage counted as one.
    pub whole_items: usize,
    pub planned_items: usize,
    /// The scored items that have a key. Accuracies are of these.
    pub marked_items: usize,
    /// Those of them that are multi-select.
    pub multi_select_items: usize,
    pub complete: bool,
    /// The average that `accuracy` and `chance` are, overall and in each group.
    pub average: Average,
    /// The key of `metrics` that the report leads with.
    pub headline: &'static str,
    /// Empty when no item is marked.
    pub metrics: IndexMap<&'static str, Estimate>,
    #[serde(flatten)]
    pub points: Option<Points>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub classes: IndexMap<String, Class>,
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

/// The text of a perplexity run.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Text {
    #[serde(flatten)]
    pub size: TextSize,
    pub scored_tokens: usize,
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
        let outcomes = marking::outcomes(run);
        let all = Sample::new(manifest, &outcomes);
        let (classes, macro_f1) = classes::classes(&outcomes, intervals);
        let mut metrics = all.metrics([Metric::Accuracy], intervals);
        for (name, average) in AVERAGED {
            metrics.extend(
                all.estimate(Metric::Accuracy, average, intervals).map(|found| (name, found)),
            );
        }
        metrics.extend(
            all.metrics(Metric::all().filter(|metric| *metric != Metric::Accuracy), intervals),
        );
        metrics.extend(macro_f1.map(|found| (MACRO_F1, found)));
        let has_threshold = benchmark.scoring.multi == Some(MultiMethod::Threshold);
        let threshold = has_threshold.then(|| Marker::new(manifest).threshold);
        let text =
            |size| Text { size, scored_tokens: all.total(Metric::Perplexity).weight as usize };
        let groups = groups::groups(run, &outcomes, intervals);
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
            scoring: Scoring { threshold, ..benchmark.scoring },
            fitted: manifest.fitted,
            subset: Some(benchmark.subset.clone()).filter(|subset| *subset != Subset::default()),
            text: manifest.text.map(text),
            kernels: manifest.engine.kernels,
            device: manifest.engine.device.clone(),
            items: outcomes.len(),
            whole_items: outcomes.chunk_by(|a, b| whole_id(a.item) == whole_id(b.item)).count(),
            planned_items: run.items.len(),
            marked_items: all.items(Metric::Accuracy),
            multi_select_items: all.items(Metric::ExactMatch),
            complete: outcomes.len() == run.items.len(),
            average: benchmark.average,
            headline: Metric::headline(run).name(),
            metrics,
            points: Points::of(&all),
            classes,
            chance: all.chance(),
            letter_mass: mean(outcomes.iter().filter_map(|outcome| outcome.mark.letter_mass)),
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
        Page::new(self).to_table()
    }

    pub fn to_markdown(&self) -> String {
        Page::new(self).to_markdown()
    }
}

fn effort(work: &[Work]) -> Effort {
    Effort {
        items: work.iter().map(|work| work.records).sum(),
        seconds: work.iter().fold(0.0, |sum, work| sum + work.seconds),
        evaluated_tokens: work.iter().map(|work| work.usage.evaluated_tokens).sum(),
        requested_tokens: work.iter().map(|work| work.usage.requested_tokens).sum(),
    }
}
