//! Whether a new run may take the base's place.

use std::fmt::{self, Display};

use serde::Serialize;

use super::sheet::Sheet;
use super::wording::{amount, p_value, rounded_up, subject};
use super::{Comparison, Question, settings};
use crate::report::wording::{count, figure, printable};
use crate::stats::holm;

/// A loss of exactly the threshold passes, however it was rounded.
const ROUNDING: f64 = 1e-9;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Gate {
    pub passed: bool,
    pub threshold: f64,
    pub failures: Vec<Failure>,
    /// Says where a set is too small to tell a loss of the threshold's size from luck.
    pub cautions: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Failure {
    pub rule: Rule,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    Unfinished,
    DifferentPrompts,
    Significance,
    Threshold,
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.message))
    }
}

impl Gate {
    pub(super) fn new(
        sheets: &[Sheet],
        comparisons: &[Comparison],
        threshold: f64,
        question: &Question,
    ) -> Self {
        let (mut failures, mut cautions) = (unfit(sheets), Vec::new());
        // The null distribution is symmetric, so one tail holds half of the two-sided chance.
        let one_sided =
            |one: &Comparison| if one.loss() > 0.0 { one.significance.p_value / 2.0 } else { 1.0 };
        let adjusted = holm(&comparisons.iter().map(one_sided).collect::<Vec<_>>());
        for (one, p) in comparisons.iter().zip(adjusted) {
            let (kind, limit) = (one.scope.kind, threshold * one.unit());
            let [from, to] = [one.base_value, one.value].map(|value| figure(kind, value));
            let (what, items) = (subject(&one.scope), count(one.scope.items, "item"));
            let worse = format!(
                "{what} of {} worsened by {}, from {from} to {to}",
                one.run,
                amount(kind, one.loss())
            );
            let chance = format!("one-sided {}, alpha {}", p_value(p), question.alpha);
            let is_significant = p <= question.alpha;
            if is_significant {
                let message = format!("{worse}, which is significant ({chance})");
                failures.push(Failure { rule: Rule::Significance, message });
            }
            if one.loss() > limit + ROUNDING {
                let mut message =
                    format!("{worse}, more than the threshold of {}", amount(kind, limit));
                if !is_significant {
                    message += &format!(
                        "; a set of {items} is too small to tell this from luck ({chance})"
                    );
                }
                failures.push(Failure { rule: Rule::Threshold, message });
            }
            let needed = one.items_needed(limit, 2.0 * question.alpha, &question.intervals);
            cautions.extend(needed.filter(|_| !is_significant).map(|needed| {
                let (limit, needed) = (amount(kind, limit), count(rounded_up(needed), "item"));
                format!(
                    "For {what} of {}, a set of {items} is too small to tell a loss of {limit} \
                     from luck reliably: that takes about {needed}.",
                    one.run
                )
            }));
        }
        Self { passed: failures.is_empty(), threshold, failures, cautions }
    }
}

/// Why the runs cannot pass, whatever their scores.
pub(super) fn unfit(sheets: &[Sheet]) -> Vec<Failure> {
    let unfinished = sheets.iter().filter_map(Sheet::shortfall);
    let mut failures: Vec<Failure> =
        unfinished.map(|message| Failure { rule: Rule::Unfinished, message }).collect();
    for sheet in &sheets[1..] {
        let differing = settings::of_the_exam(sheets[0].run, sheet.run).join(" and ");
        if !differing.is_empty() {
            let message =
                format!("{} and {} have different {differing}", sheets[0].name, sheet.name);
            failures.push(Failure { rule: Rule::DifferentPrompts, message });
        }
    }
    failures
}
