//! What the reports of a judge and of people have in common.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::dataset::first_few;
use crate::report::csv;
use crate::report::wording::{count, number, percent};
use crate::stats::{Estimate, Intervals, Unit};

/// A reason to doubt the figures.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Doubt {
    pub kind: String,
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<String>,
}

impl Doubt {
    pub(crate) fn new(kind: &str, message: String) -> Self {
        Self { kind: kind.into(), message, items: Vec::new() }
    }

    /// A doubt about these items, if there are any.
    pub(crate) fn about(kind: &str, what: &str, items: Vec<String>) -> Option<Self> {
        let message = format!("{} ({}): {what}", count(items.len(), "item"), first_few(&items));
        (!items.is_empty()).then(|| Self { kind: kind.into(), message, items })
    }
}

/// One run against another.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Duel {
    pub wins: usize,
    pub ties: usize,
    pub losses: usize,
    /// A tie is half a win.
    pub win_rate: Estimate,
}

impl Duel {
    pub(crate) const HEADER: [&str; 4] = ["Won", "Tied", "Lost", "Win rate"];

    /// From the first run's score in each item, as for [`rate`].
    pub(crate) fn of(scores: &[(&str, f64)], intervals: &Intervals) -> Option<Self> {
        let wins = scores.iter().filter(|(_, score)| *score > 0.5).count();
        let losses = scores.iter().filter(|(_, score)| *score < 0.5).count();
        let win_rate = rate(scores.iter().copied(), intervals)?;
        Some(Self { wins, ties: scores.len() - wins - losses, losses, win_rate })
    }

    pub(crate) fn items(&self) -> usize {
        self.wins + self.ties + self.losses
    }

    pub(crate) fn cells(&self) -> Vec<String> {
        let counts = [self.wins, self.ties, self.losses].map(number);
        counts.into_iter().chain([as_share(&self.win_rate)]).collect()
    }
}

/// Adds up the sums and weights of each whole, as a conversation's turns are not independent.
pub(crate) fn by_whole<'a>(parts: impl Iterator<Item = (&'a str, f64, f64)>) -> Vec<Unit> {
    let parts: Vec<_> = parts.map(|(whole, sum, weight)| (whole, Unit { sum, weight })).collect();
    let wholes = parts.chunk_by(|a, b| a.0 == b.0);
    wholes.map(|parts| Unit::total(parts.iter().map(|(_, unit)| *unit))).collect()
}

/// The mean of values from 0 to 1, each with its whole.
pub(crate) fn rate<'a>(
    values: impl Iterator<Item = (&'a str, f64)>,
    intervals: &Intervals,
) -> Option<Estimate> {
    intervals.bounded_mean(by_whole(values.map(|(whole, value)| (whole, value, 1.0))), (0.0, 1.0))
}

/// Such as `62.0% (55.1 to 68.4)`.
pub(crate) fn as_share(estimate: &Estimate) -> String {
    let [low, high] = [estimate.low, estimate.high].map(|end| 100.0 * end);
    format!("{} ({low:.1} to {high:.1})", percent(estimate.value))
}

/// Such as `7.25 (6.90 to 7.55)`.
pub(crate) fn as_number(Estimate { value, low, high, .. }: &Estimate, decimals: usize) -> String {
    format!("{value:.decimals$} ({low:.decimals$} to {high:.decimals$})")
}

pub(crate) fn row(first: &str, others: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    [first.to_owned()].into_iter().chain(others.into_iter().map(Into::into)).collect()
}

/// A row of a CSV file: what the figure is about, its metric, and how many items it is over.
pub(crate) type Figure<'a, const LABELS: usize> = ([&'a str; LABELS], &'a str, usize, Estimate);

pub(crate) fn to_csv<const LABELS: usize>(
    labels: [&str; LABELS],
    figures: Vec<Figure<LABELS>>,
) -> Result<String> {
    let header = labels.into_iter().chain(["metric", "items", "value", "low", "high", "method"]);
    let mut writer = csv::writer(header)?;
    for (labels, metric, items, estimate) in figures {
        writer.serialize((&labels.map(csv::text)[..], metric, items, estimate))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}
