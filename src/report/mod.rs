//! A run's figures and warnings, and their forms for people and for programs.

mod calibration;
pub(crate) mod classes;
pub(crate) mod csv;
pub(crate) mod figures;
pub(crate) mod groups;
mod leaks;
mod markdown;
mod marks;
mod page;
mod position;
pub(crate) mod sample;
pub(crate) mod spreadsheet;
mod sweep;
mod table;
mod totals;
pub(crate) mod warning;
pub(crate) mod wording;
mod written;

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::Serialize;

pub use self::csv::to_csv;
use crate::benchmark::design::Factor;
use crate::benchmark::{Average, Check, MultiMethod, Scoring, Subset};
use crate::engine::Kernels;
use crate::marking::{Marker, Metric};
use crate::record::{BertLayer, Fitted, Run, TextSize, Work};
use crate::stats::{Estimate, Intervals};
pub use calibration::{Bin, Calibration};
pub use classes::Class;
pub use groups::{Group, Points};
pub use leaks::{Leakage, Portion};
pub(crate) use marks::{Marks, Share};
pub use page::Page;
pub(crate) use page::name;
pub(crate) use position::Picks;
pub use position::{Corrected, Letter, Position};
use sample::Sample;
pub use sweep::Sweep;
pub(crate) use sweep::qualifier;
use totals::Totals;
pub use warning::Warning;
pub use written::{Misses, Written};

/// The dimension of `groups` that every run has.
pub(crate) const SUBJECT: &str = "subject";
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
    /// The only seed, or a sweep's first.
    pub seed: u64,
    /// What the seeds change.
    pub varied: BTreeSet<Factor>,
    /// `cyclic`, where each item is put in every rotation of its options.
    pub orders: Option<&'static str>,
    /// Where options are reordered, the items whose options cannot be.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unmoved_items: Option<usize>,
    /// With the threshold in force, wherever it came from.
    pub scoring: Scoring,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fitted: Option<Fitted>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bertscore: Option<BertLayer>,
    /// Set where only a part of the benchmark was selected.
    pub subset: Option<Subset>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<Text>,
    /// Unset for text that was generated elsewhere.
    pub kernels: Option<Kernels>,
    pub device: String,
    /// The items scored so far. Each sub-question is one.
    pub items: usize,
    /// The same, with an item counted once for each of its seeds and orders.
    pub records: usize,
    /// The items, with the sub-questions of a passage counted as one.
    pub whole_items: usize,
    pub planned_items: usize,
    /// The scored items that have a key. Accuracies are of these.
    pub marked_items: usize,
    /// Those of them that are multi-select.
    pub multi_select_items: usize,
    pub complete: bool,
    /// Whether the items are a stratified sample, from which `metrics` estimates the whole.
    pub sampled: bool,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written: Option<Written>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub misses: Option<Misses>,
    /// The accuracy expected of blind guessing.
    pub chance: Option<f64>,
    /// The mean probability that the next token is one of the letters.
    pub letter_mass: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sweep: Option<Sweep>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<Position>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub corrections: IndexMap<&'static str, Corrected>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calibration: Option<Calibration>,
    /// Set by [`Report::with_leaks`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contamination: Option<Leakage>,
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
    /// Counts an item once for each of its prompts, and not at all if its command was cut short.
    pub items: usize,
    pub seconds: f64,
    pub evaluated_tokens: usize,
    pub requested_tokens: usize,
}

impl Report {
    pub fn new(run: &Run, intervals: &Intervals) -> Self {
        let (manifest, benchmark) = (&run.manifest, &run.manifest.benchmark);
        let (variation, scoring) = (&manifest.variation, benchmark.scoring);
        let (totals, marks) = Totals::of(run);
        let (all, headline) = (Sample::of_whole(&marks, run), Metric::headline(run));
        let (classes, macro_f1) = classes::classes(totals.labels, intervals);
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
        let groups = groups::groups(totals.members, &marks, intervals);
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
            seed: variation.design.seed,
            varied: variation.varied.clone(),
            orders: variation.design.cyclic.then_some("cyclic"),
            unmoved_items: totals.unmoved_items,
            scoring: Scoring { threshold, ..benchmark.scoring },
            fitted: manifest.fitted,
            bertscore: manifest.bertscore.clone(),
            subset: Some(benchmark.subset.clone()).filter(|subset| *subset != Subset::default()),
            text: manifest.text.map(text),
            kernels: (!scoring.is_imported()).then_some(manifest.engine.kernels),
            device: manifest.engine.device.clone(),
            items: marks.items,
            records: totals.records,
            whole_items: marks.wholes,
            planned_items: run.items.len(),
            marked_items: all.items(Metric::Accuracy),
            multi_select_items: all.items(Metric::Jaccard),
            complete: run.extent.complete,
            sampled: run.extent.sampled,
            average: benchmark.average,
            headline: headline.name(),
            metrics,
            points: Points::of(&all),
            classes,
            written: scoring.generates().then_some(totals.written),
            misses: scoring.check.filter(|check| *check != Check::Judge).map(|_| totals.misses),
            chance: all.chance().filter(|&chance| chance > 0.0),
            letter_mass: (totals.letter_mass.weight > 0.0).then(|| totals.letter_mass.mean()),
            sweep: Sweep::new(run, headline, totals.flips, &all, intervals),
            position: Position::new(totals.picks),
            corrections: position::corrections(run, intervals),
            calibration: Calibration::new(totals.confidences),
            contamination: None,
            intervals: *intervals,
            weakest_subjects: subjects.take(WEAKEST_SUBJECTS).cloned().collect(),
            groups,
            work: effort(&manifest.work),
            warnings: Vec::new(),
        };
        report.warnings = warning::find(&report, run, totals.signs);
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
