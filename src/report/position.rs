//! The model's liking for some letters, and the scores corrected for it.

use std::collections::BTreeMap;
use std::slice;

use indexmap::IndexMap;
use serde::Serialize;
use statrs::statistics::Statistics;

use super::Report;
use super::marks::Marks;
use super::sample::Sample;
use super::wording::{interval_name, number, percent, range};
use crate::benchmark::Style;
use crate::benchmark::design::Correction;
use crate::marking::{Corrector, Marker, Metric, Outcome};
use crate::record::{Run, Whole};
use crate::stats::{Estimate, Intervals};

/// Of the marked single-choice answers, by the letters that their prompts showed.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Position {
    pub letters: BTreeMap<char, Letter>,
    /// The standard deviation of the letters' recall, known as RStd.
    pub recall_deviation: f64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Letter {
    /// The prompts that showed the key under it.
    pub keys: usize,
    /// The answers that were it.
    pub picks: usize,
    /// The share of `keys` that were answered right.
    pub recall: Option<f64>,
}

/// The first seed and order, raw or under a correction.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Corrected {
    pub accuracy: Estimate,
    pub recall_deviation: f64,
}

/// What a [`Position`] is made from: each letter's counts, and how many of its keys were right.
#[derive(Default)]
pub(crate) struct Picks(BTreeMap<char, (Letter, usize)>);

impl Picks {
    pub fn add(&mut self, Outcome { item, record, mark }: &Outcome, style: Style) {
        let key = item.answer.as_ref().filter(|_| style == Style::Letters && !item.multi);
        let Some(key) = key else { return };
        for shown in record.shown(&mark.prediction) {
            self.0.entry(shown).or_default().0.picks += 1;
        }
        for shown in record.shown(key) {
            let (letter, right) = self.0.entry(shown).or_default();
            letter.keys += 1;
            *right += usize::from(mark.right == Some(true));
        }
    }
}

impl Position {
    pub(crate) fn new(Picks(counts): Picks) -> Option<Self> {
        let with_recall = |(name, (letter, right)): (char, (Letter, usize))| {
            let recall = (letter.keys > 0).then(|| right as f64 / letter.keys as f64);
            (name, Letter { recall, ..letter })
        };
        let letters: BTreeMap<char, Letter> = counts.into_iter().map(with_recall).collect();
        let recall_deviation =
            letters.values().filter_map(|letter| letter.recall).population_std_dev();
        (!letters.is_empty()).then_some(Self { letters, recall_deviation })
    }

    fn table(&self) -> Vec<Vec<String>> {
        let row = |(name, letter): (&char, &Letter)| {
            let recall = letter.recall.map_or("-".into(), percent);
            vec![name.to_string(), number(letter.keys), number(letter.picks), recall]
        };
        let header = ["Letter", "Keys", "Picks", "Recall"].map(String::from).into();
        std::iter::once(header).chain(self.letters.iter().map(row)).collect()
    }
}

/// Empty unless the run has what a correction takes.
pub(super) fn corrections(run: &Run, intervals: &Intervals) -> IndexMap<&'static str, Corrected> {
    let correct = |(name, correction)| {
        Some((name, figures(run, Some(&Corrector::new(run, correction)?), intervals)?))
    };
    let methods = [("pride", Correction::Pride), ("contextual", Correction::Contextual)];
    let corrected: Vec<_> = methods.into_iter().filter_map(correct).collect();
    let raw = corrected.first().and_then(|_| Some(("raw", figures(run, None, intervals)?)));
    raw.into_iter().chain(corrected).collect()
}

fn figures(run: &Run, corrector: Option<&Corrector>, intervals: &Intervals) -> Option<Corrected> {
    let (manifest, marker) = (&run.manifest, Marker::new(&run.manifest));
    let (mut marks, mut picks) = (Marks::new(manifest, 1), Picks::default());
    for Whole { start, items, passes } in run.wholes() {
        let mut records = Vec::new();
        for (at, record) in passes.into_iter().take(1).flatten() {
            records.push(match corrector {
                Some(it) => (at, it.correct(start + at, &items[at], record.into_owned())?),
                None => (at, record.into_owned()),
            });
        }
        let outcomes = marker.mark(records.iter().map(|(at, record)| (&items[*at], record)));
        for ((at, _), outcome) in records.iter().zip(&outcomes) {
            marks.add(start + at, slice::from_ref(outcome));
            picks.add(outcome, Style::Letters);
        }
    }
    let average = manifest.benchmark.average;
    let accuracy = Sample::of_whole(&marks, run).estimate(Metric::Accuracy, average, intervals)?;
    Some(Corrected { accuracy, recall_deviation: Position::new(picks)?.recall_deviation })
}

/// Shown where the run asked about position.
pub(super) fn tables(report: &Report) -> Vec<Vec<Vec<String>>> {
    let mut tables = Vec::new();
    if report.orders.is_some() || !report.corrections.is_empty() {
        tables.extend(report.position.as_ref().map(Position::table));
    }
    let row = |(&name, found): (&&str, &Corrected)| {
        let name = match name {
            "pride" => "PriDe",
            "contextual" => "contextual calibration",
            _ => "none",
        };
        let spread = format!("{:.1}", 100.0 * found.recall_deviation);
        vec![name.into(), percent(found.accuracy.value), range(&found.accuracy), spread]
    };
    if !report.corrections.is_empty() {
        let heading = match (&report.sweep, report.orders) {
            (Some(_), _) => "Correction, first seed",
            (None, Some(_)) => "Correction, first order",
            (None, None) => "Correction",
        };
        let header = vec![
            heading.into(),
            "Accuracy".into(),
            interval_name(&report.intervals),
            "Recall SD".into(),
        ];
        tables.push(std::iter::once(header).chain(report.corrections.iter().map(row)).collect());
    }
    tables
}
