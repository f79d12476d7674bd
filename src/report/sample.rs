//! Adds up marked items, for a whole run or one of its groups.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::benchmark::Average;
use crate::dataset::Item;
use crate::marking::{self, ItemValue, Metric, Outcome};
use crate::record::Manifest;
use crate::stats::{Estimate, Intervals, Tally, Unit};

/// Outcomes by subject, each in the items' order.
pub(super) struct Sample<'a> {
    manifest: &'a Manifest,
    subjects: BTreeMap<&'a str, Vec<&'a Outcome<'a>>>,
}

impl<'a> Sample<'a> {
    pub fn new(
        manifest: &'a Manifest,
        outcomes: impl IntoIterator<Item = &'a Outcome<'a>>,
    ) -> Self {
        let mut subjects: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for outcome in outcomes {
            subjects.entry(&*outcome.item.subject).or_default().push(outcome);
        }
        Self { manifest, subjects }
    }

    /// Of the subjects that have any.
    fn values(&self, metric: Metric) -> Vec<Vec<ItemValue<'a>>> {
        let values = |outcomes: &Vec<&Outcome<'a>>| -> Vec<_> {
            outcomes.iter().filter_map(|outcome| metric.value(outcome, self.manifest)).collect()
        };
        self.subjects.values().map(values).filter(|values| !values.is_empty()).collect()
    }

    /// The items that the metric applies to.
    pub fn items(&self, metric: Metric) -> usize {
        self.values(metric).iter().map(Vec::len).sum()
    }

    /// For points, those earned and those possible.
    pub fn total(&self, metric: Metric) -> Unit {
        Unit::total(self.values(metric).iter().flatten().map(unit))
    }

    /// Those of the metrics that apply, by name.
    pub fn metrics(
        &self,
        metrics: impl IntoIterator<Item = Metric>,
        intervals: &Intervals,
    ) -> IndexMap<&'static str, Estimate> {
        let named = |metric: Metric| {
            let average = average_of(metric, self.manifest.benchmark.average);
            Some((metric.name(), self.estimate(metric, average, intervals)?))
        };
        metrics.into_iter().filter_map(named).collect()
    }

    pub fn estimate(
        &self,
        metric: Metric,
        average: Average,
        intervals: &Intervals,
    ) -> Option<Estimate> {
        let subjects = self.values(metric);
        let all = || subjects.iter().flatten();
        if Metric::OF_TEXTS.contains(&metric) {
            let mean = intervals.series_mean(&all().map(unit).collect::<Vec<_>>())?;
            return Some(mean.map(|end| metric.of_mean(end)));
        }
        let is_count =
            matches!(metric, Metric::Accuracy | Metric::Normalized(_) | Metric::ExactMatch);
        if is_count && all().all(|value| value.item.part.is_none()) {
            let tally = |values: &Vec<ItemValue>| Tally {
                items: values.len() as u64,
                right: values.iter().map(|value| value.value as u64).sum(),
            };
            let tallies: Vec<Tally> = subjects.iter().map(tally).collect();
            return match average {
                Average::Micro => intervals.micro(&tallies),
                Average::Macro => intervals.macro_average(&tallies),
            };
        }
        let units: Vec<_> = subjects.iter().map(|values| wholes(values, average)).collect();
        intervals.weighted_mean(&units, most(metric, all().map(|value| value.item)))
    }

    pub fn chance(&self) -> Option<f64> {
        let subjects = self.values(Metric::Accuracy);
        let chance = |value: &ItemValue| marking::chance(value.item);
        match self.manifest.benchmark.average {
            Average::Micro => mean(subjects.iter().flatten().map(chance)),
            Average::Macro => {
                mean(subjects.iter().filter_map(|values| mean(values.iter().map(chance))))
            }
        }
    }
}

/// The average that the metric takes, in a benchmark whose accuracy takes the `usual` one.
pub(crate) fn average_of(metric: Metric, usual: Average) -> Average {
    if matches!(metric, Metric::Accuracy | Metric::Normalized(_)) { usual } else { Average::Micro }
}

/// One subject's values, with an item's parts as one unit, weighted for the average.
pub(crate) fn wholes(values: &[ItemValue], average: Average) -> Vec<Unit> {
    let scale = if average == Average::Macro { values.len() as f64 } else { 1.0 };
    let wholes = values.chunk_by(|a, b| a.whole == b.whole);
    let totals = wholes.map(|parts| Unit::total(parts.iter().map(unit)));
    totals.map(|total| Unit { sum: total.sum / scale, weight: total.weight / scale }).collect()
}

/// The highest value that a fraction, or a count of wrong letters, can take on these items.
pub(crate) fn most<'a>(metric: Metric, items: impl Iterator<Item = &'a Item>) -> f64 {
    let letters = items.map(|item| item.options.len() - 1).max().unwrap_or(0);
    if metric.is_fraction() { 1.0 } else { letters as f64 }
}

fn unit(value: &ItemValue) -> Unit {
    Unit { sum: value.value * value.weight, weight: value.weight }
}

pub(crate) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}
