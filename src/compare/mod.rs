//! Runs on the same items, side by side. `docs/comparing.md` shows the uses.

mod agreement;
mod csv;
mod gate;
mod ladder;
mod macro_f1;
mod measure;
mod order;
mod page;
mod pair;
mod pool;
mod ranking;
mod settings;
mod sheet;
pub(crate) mod wording;

use anyhow::Result;
use serde::Serialize;

use crate::record::Run;
use crate::stats::{Intervals, holm};
pub use agreement::{Agreement, Flips};
pub use gate::{Failure, Gate, Rule};
pub use ladder::{Entry, Ladder, Rung};
use measure::Measure;
pub use measure::Scope;
pub(crate) use order::Order;
pub(crate) use page::table;
pub use pair::{Comparison, Moved, Open};
pub use pool::{Pool, Pooled};
pub use ranking::Rank;
pub use settings::Setting;
use sheet::Sheet;

/// What to ask of the runs.
#[derive(Debug, Clone, PartialEq)]
pub struct Question {
    /// Keys of a report's `metrics`. Empty for the headline.
    pub metrics: Vec<String>,
    /// Subjects, categories and the like, or `all`. Empty for all items.
    pub groups: Vec<String>,
    pub alpha: f64,
    /// Set for a gate: the worsening that fails it, significant or not.
    pub threshold: Option<f64>,
    pub intervals: Intervals,
}

impl Default for Question {
    fn default() -> Self {
        let (metrics, groups, intervals) = Default::default();
        Self { metrics, groups, alpha: 0.05, threshold: None, intervals }
    }
}

/// A pure function of the runs' records. As JSON it is the `compare` format of `docs/comparing.md`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Comparisons {
    pub benchmark: String,
    /// The base, and then the others.
    pub runs: Vec<Side>,
    pub differences: Vec<Setting>,
    /// Each other run against the base, for each metric and group.
    pub comparisons: Vec<Comparison>,
    /// Of three runs or more, by the first metric and group, from the best down.
    pub ranking: Vec<Rank>,
    pub gate: Option<Gate>,
    pub alpha: f64,
    pub intervals: Intervals,
    pub warnings: Vec<Warning>,
}

/// One of the runs.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Side {
    /// Its directory.
    pub run: String,
    /// What the figures call it: its model or, where runs share one, its directory.
    pub name: String,
    pub complete: bool,
    /// How a sample of its items agrees with itself in another batch shape.
    pub noise_floor: Option<Agreement>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Warning {
    pub kind: &'static str,
    pub message: String,
}

impl Comparisons {
    /// Compares each run with the first, on the items that all have scored.
    pub fn new(runs: &[&Run], question: &Question) -> Result<Self> {
        let sheets = Sheet::all(runs)?;
        let is_unfinished = sheets.iter().any(|sheet| sheet.shortfall().is_some());
        let measures = match Measure::all(&sheets, question) {
            Ok(measures) => measures,
            // A run with nothing to compare yet fails a gate as any unfinished one does.
            Err(_) if question.threshold.is_some() && is_unfinished => Vec::new(),
            Err(error) => return Err(error),
        };
        let mut comparisons = Vec::new();
        for sheet in &sheets[1..] {
            for measure in &measures {
                comparisons.push(Comparison::new(&sheets[0], sheet, measure, question));
            }
        }
        let p_values: Vec<f64> = comparisons.iter().map(|one| one.significance.p_value).collect();
        for (comparison, p_adjusted) in comparisons.iter_mut().zip(holm(&p_values)) {
            comparison.judge(p_adjusted, question);
        }
        let gate = |threshold| Gate::new(&sheets, &comparisons, threshold, question);
        Ok(Self {
            benchmark: runs[0].manifest.benchmark.name.clone(),
            runs: sheets.iter().map(Sheet::side).collect::<Result<_>>()?,
            differences: settings::differences(runs),
            ranking: measures.first().map_or(Vec::new(), |by| ranking::rank(&sheets, by, question)),
            gate: question.threshold.map(gate),
            comparisons,
            alpha: question.alpha,
            intervals: question.intervals,
            warnings: sheet::warnings(&sheets),
        })
    }
}

/// The last run's difference from the first in every subject, by the first metric and group.
pub(crate) fn every_subject(runs: &[&Run], question: &Question) -> Result<Vec<Moved>> {
    let sheets = Sheet::all(runs)?;
    let (measure, last) = (&Measure::all(&sheets, question)?[0], &sheets[sheets.len() - 1]);
    Ok(pair::by_subject(&sheets[0], last, measure, &question.intervals, 1.0))
}
