//! Runs that differ only by chance, such as by their training seeds, as one score.

use std::collections::HashSet;

use anyhow::Result;
use serde::Serialize;

use super::measure::{Measure, Scope};
use super::sheet::Sheet;
use super::{Question, Setting, Side, gate, settings};
use crate::error::refuse;
use crate::record::Run;
use crate::stats::{Intervals, Sweep};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Pool {
    pub benchmark: String,
    pub runs: Vec<Side>,
    pub differences: Vec<Setting>,
    /// For each metric and group.
    pub pooled: Vec<Pooled>,
    pub intervals: Intervals,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Pooled {
    #[serde(flatten)]
    pub scope: Scope,
    /// With a run for each seed.
    #[serde(flatten)]
    pub sweep: Sweep,
}

impl Pool {
    /// Refuses runs that are unfinished, that had different prompts, or that are one run twice.
    pub fn new(runs: &[&Run], question: &Question) -> Result<Self> {
        let sheets = Sheet::all(runs)?;
        if let Some(failure) = gate::unfit(&sheets).first() {
            refuse!("cannot pool the runs: {failure}");
        }
        let mut seen = HashSet::new();
        for Run { manifest, path, .. } in runs {
            if !seen.insert(manifest.weights()) {
                refuse!(
                    "cannot pool {}: an earlier run has the same weights, so it is no other seed",
                    path.display()
                );
            }
        }
        let pooled = |measure: Measure| {
            let units: Vec<_> = sheets.iter().map(|sheet| measure.units(sheet)).collect();
            let span = measure.span(&sheets.iter().collect::<Vec<_>>());
            let sweep = question.intervals.sweep(&units, span).expect("there are runs and items");
            Pooled {
                sweep: sweep.map(|mean| measure.scope.kind.of_mean(mean)),
                scope: measure.scope,
            }
        };
        Ok(Self {
            benchmark: runs[0].manifest.benchmark.name.clone(),
            runs: sheets.iter().map(Sheet::side).collect::<Result<_>>()?,
            differences: settings::differences(runs),
            pooled: Measure::all(&sheets, question)?.into_iter().map(pooled).collect(),
            intervals: question.intervals,
        })
    }
}
