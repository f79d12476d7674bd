//! Adds up marked items, for a whole run or one of its groups.

use std::collections::BTreeMap;

use crate::benchmark::Average;
use crate::dataset::Item;
use crate::marking::{self, Mark};
use crate::record::Record;
use crate::stats::{Estimate, Intervals, Tally};

/// A scored item.
pub(super) struct Outcome<'a> {
    pub item: &'a Item,
    pub record: &'a Record,
    pub mark: Mark,
}

impl<'a> Outcome<'a> {
    /// Marks the record afresh: its log-probabilities are the truth, not its stored prediction.
    pub fn new((item, record): (&'a Item, &'a Record)) -> Self {
        Self { item, record, mark: marking::mark(item, &record.logprobs) }
    }
}

/// Marked items by subject: their tally, and how many of them guessing would get right.
#[derive(Default)]
pub(super) struct Sample<'a>(BTreeMap<&'a str, (Tally, f64)>);

impl<'a> Sample<'a> {
    pub fn add(&mut self, outcome: &Outcome<'a>) {
        let Some(right) = outcome.mark.right else { return };
        let (tally, guessed) = self.0.entry(&outcome.item.subject).or_default();
        tally.items += 1;
        tally.right += u64::from(right);
        *guessed += marking::chance(outcome.item);
    }

    pub fn items(&self) -> usize {
        self.0.values().map(|(tally, _)| tally.items as usize).sum()
    }

    pub fn accuracy(&self, average: Average, intervals: &Intervals) -> Option<Estimate> {
        let subjects: Vec<Tally> = self.0.values().map(|(tally, _)| *tally).collect();
        match average {
            Average::Micro => intervals.micro(&subjects),
            Average::Macro => intervals.macro_average(&subjects),
        }
    }

    pub fn chance(&self, average: Average) -> Option<f64> {
        let subjects = self.0.values();
        match average {
            _ if self.0.is_empty() => None,
            Average::Micro => {
                Some(subjects.map(|(_, guessed)| guessed).sum::<f64>() / self.items() as f64)
            }
            Average::Macro => mean(subjects.map(|(tally, guessed)| guessed / tally.items as f64)),
        }
    }
}

pub(super) fn mean(values: impl ExactSizeIterator<Item = f64>) -> Option<f64> {
    let count = values.len();
    (count > 0).then(|| values.sum::<f64>() / count as f64)
}
