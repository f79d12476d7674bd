//! The score without the items that a model may have been trained on.

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::Serialize;

use super::sample::Sample;
use super::wording::{count, figure, range_of};
use super::{Marks, Report};
use crate::contamination::Contamination;
use crate::marking::Metric;
use crate::record::Run;
use crate::stats::Estimate;

/// The scored items in two parts.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Leakage {
    pub clean: Portion,
    pub leaked: Portion,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Portion {
    pub items: usize,
    /// Empty when none of them is marked.
    pub metrics: IndexMap<&'static str, Estimate>,
}

impl Report {
    /// Adds the figures of the items that were not found in a corpus, and of those that were.
    pub fn with_leaks(self, run: &Run, found: &Contamination) -> Result<Self> {
        let leaked = found.leaked(&run.items).with_context(|| self.run.clone())?;
        let marks = Marks::of(run, |_, _| {});
        let [clean, leaked] = [false, true].map(|is_leaked| {
            let ours = || marks.places().filter(|&place| leaked[place] == is_leaked);
            let metrics = Sample::new(&marks, ours()).metrics(Metric::all(), &self.intervals);
            Portion { items: ours().count(), metrics }
        });
        Ok(Self { contamination: Some(Leakage { clean, leaked }), ..self })
    }
}

impl Leakage {
    pub(super) fn portions(&self) -> [(&'static str, &Portion); 2] {
        [("clean", &self.clean), ("leaked", &self.leaked)]
    }
}

pub(super) fn facts(report: &Report) -> Vec<(&'static str, Option<String>)> {
    let Some(Leakage { clean, leaked }) = &report.contamination else { return Vec::new() };
    let fact = |portion: &Portion, place: &str| {
        let found = Metric::named(report.headline).zip(portion.metrics.get(report.headline));
        let score = found.map(|(metric, found)| {
            format!("{} ({}) on the ", figure(metric, found.value), range_of(metric, found))
        });
        Some(format!("{}{} {place}", score.unwrap_or_default(), count(portion.items, "item")))
    };
    vec![("Clean", fact(clean, "not in the corpus")), ("Leaked", fact(leaked, "in the corpus"))]
}
