//! How far the score moves between seeds.

use serde::Serialize;

use super::Report;
use super::sample::Sample;
use super::wording::{count, number, percent, printable};
use crate::benchmark::design::Factor;
use crate::marking::{Metric, Outcome};
use crate::record::Run;
use crate::stats::{self, Intervals};

const MOST_IDS_SHOWN: usize = 3;

/// Of the report's headline figure.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Sweep {
    /// The seeds that are finished, which `scores` follow.
    pub seeds: Vec<u64>,
    /// Unset where no item has a key.
    #[serde(flatten)]
    pub figures: Option<stats::Sweep>,
    /// The items whose answer is not the same in every seed.
    pub flipped_items: Vec<String>,
    /// How many of them are right in some seeds and wrong in others.
    pub sometimes_right: usize,
}

/// The items whose answers change between seeds.
#[derive(Default)]
pub(super) struct Flips {
    items: Vec<String>,
    sometimes_right: usize,
}

impl Flips {
    pub fn add(&mut self, outcomes: &[Outcome]) {
        let first = &outcomes[0].mark;
        let marks = || outcomes.iter().filter(|one| one.record.rotation == 0).map(|one| &one.mark);
        if marks().any(|mark| mark.prediction != first.prediction || mark.right != first.right) {
            self.items.push(outcomes[0].item.id.clone());
            self.sometimes_right += usize::from(marks().any(|mark| mark.right != first.right));
        }
    }
}

impl Sweep {
    pub(super) fn new(
        run: &Run,
        headline: Metric,
        flips: Flips,
        all: &Sample,
        intervals: &Intervals,
    ) -> Option<Self> {
        (run.extent.seeds > 1).then(|| Self {
            seeds: run.manifest.variation.design.all_seeds().take(run.extent.seeds).collect(),
            figures: all.sweep(headline, all.average(headline), intervals),
            flipped_items: flips.items,
            sometimes_right: flips.sometimes_right,
        })
    }

    pub(super) fn table(&self) -> Option<Vec<Vec<String>>> {
        let scores = self.seeds.iter().zip(&self.figures.as_ref()?.scores);
        let rows = scores.map(|(seed, score)| vec![seed.to_string(), percent(*score)]);
        Some(std::iter::once(vec!["Seed".into(), "Score".into()]).chain(rows).collect())
    }
}

/// What the headline adds, such as `, as the mean of 5 seeds`.
pub(crate) fn qualifier(report: &Report) -> String {
    let seeds = report.sweep.as_ref().map(|sweep| count(sweep.seeds.len(), "seed"));
    let over: Vec<String> =
        seeds.into_iter().chain(report.orders.map(|_| "cyclic orders".into())).collect();
    if over.is_empty() { String::new() } else { format!(" over {}", over.join(" and ")) }
}

pub(super) fn facts(report: &Report) -> [(&'static str, Option<String>); 5] {
    let sweep = report.sweep.as_ref();
    let figures = sweep.and_then(|sweep| sweep.figures.as_ref());
    let spread = |figures: &stats::Sweep| {
        let [lowest, highest] = [figures.lowest, figures.highest].map(percent);
        let deviation = 100.0 * figures.standard_deviation;
        format!("from {lowest} to {highest}; standard deviation {deviation:.1} points")
    };
    let shares = |figures: &stats::Sweep| {
        let seeds = (100.0 * figures.variance_shares.seeds).round();
        format!(
            "{}% from the items, {seeds}% from the seeds; the interval covers both",
            100.0 - seeds
        )
    };
    [
        ("Varied", varied(report)),
        ("Seeds", figures.map(spread)),
        ("Variance", figures.map(shares)),
        ("Flips", sweep.map(|sweep| flips(sweep, report.items))),
        ("Unmoved", report.unmoved_items.filter(|&items| items > 0).map(unmoved)),
    ]
}

fn varied(report: &Report) -> Option<String> {
    let name = |factor: &Factor| match factor {
        Factor::Shots => "the choice and order of shots",
        Factor::ShotOrder => "the order of shots",
        Factor::Options => "the order of options",
        Factor::Wording => "the wording",
        Factor::Sampling => "the tokens drawn",
    };
    let names: Vec<_> = report.varied.iter().map(name).collect();
    let seed = if report.seed > 0 { format!(", by seed {}", report.seed) } else { String::new() };
    (!names.is_empty()).then(|| names.join("; ") + &seed)
}

fn flips(sweep: &Sweep, items: usize) -> String {
    let flipped = &sweep.flipped_items;
    if flipped.is_empty() {
        return "every item has one answer in all seeds".into();
    }
    let named = printable(&flipped[..flipped.len().min(MOST_IDS_SHOWN)].join(", "));
    format!(
        "the answer changes in {} of {} ({named}{}), in {} between right and wrong",
        number(flipped.len()),
        count(items, "item"),
        if flipped.len() > MOST_IDS_SHOWN { ", ..." } else { "" },
        number(sweep.sometimes_right)
    )
}

fn unmoved(items: usize) -> String {
    format!(
        "the options of {}, which stand inside the question or refer to one another",
        count(items, "item")
    )
}
