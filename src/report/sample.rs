//! Adds up marked items, for a whole run or one of its groups.

use std::ops::Range;

use indexmap::IndexMap;

use super::marks::{Marks, Share};
use crate::benchmark::Average;
use crate::dataset::Items;
use crate::marking::Metric;
use crate::record::{Frame, Run};
use crate::stats::{Estimate, Intervals, Sweep, Tally, Unit};

/// Some of a run's scored items.
pub(super) struct Sample<'a> {
    marks: &'a Marks<'a>,
    /// By subject, and then in the items' order.
    places: Vec<usize>,
    /// All the items of a run that stopped early, if these are its sample and stand for them.
    whole: Option<(&'a Items, Frame)>,
}

impl<'a> Sample<'a> {
    pub fn new(marks: &'a Marks, places: impl IntoIterator<Item = usize>) -> Self {
        let mut places = Vec::from_iter(places);
        places.sort_unstable_by_key(|&place| (marks.subject(place), place));
        Self { marks, places, whole: None }
    }

    /// All the items that the run has so far.
    pub fn of_whole(marks: &'a Marks, run: &'a Run) -> Self {
        let whole = run.extent.sampled.then(|| (&run.items, Frame::new(&run.items, &run.manifest)));
        Self { whole, ..Self::new(marks, marks.places()) }
    }

    fn shares(&self, metric: Metric, seed: Option<usize>) -> Vec<Share> {
        self.marks.shares(self.places.iter().copied(), metric, seed)
    }

    pub fn average(&self, metric: Metric) -> Average {
        average_of(metric, self.marks.manifest.benchmark.average)
    }

    /// The items that the metric applies to.
    pub fn items(&self, metric: Metric) -> usize {
        self.shares(metric, None).len()
    }

    /// For points, those earned and those possible.
    pub fn total(&self, metric: Metric) -> Unit {
        Unit::total(self.shares(metric, None).iter().map(Share::unit))
    }

    /// Those of the metrics that apply, by name.
    pub fn metrics(
        &self,
        metrics: impl IntoIterator<Item = Metric>,
        intervals: &Intervals,
    ) -> IndexMap<&'static str, Estimate> {
        let named = |metric: Metric| {
            Some((metric.name(), self.estimate(metric, self.average(metric), intervals)?))
        };
        metrics.into_iter().filter_map(named).collect()
    }

    pub fn estimate(
        &self,
        metric: Metric,
        average: Average,
        intervals: &Intervals,
    ) -> Option<Estimate> {
        let (marks, shares) = (self.marks, self.shares(metric, None));
        let (all, units) = (|| shares.iter(), || marks.units(&shares, average));
        if Metric::OF_TEXTS.contains(&metric) {
            let mean = intervals.series_mean(&all().map(Share::unit).collect::<Vec<_>>())?;
            return Some(mean.map(|end| metric.of_mean(end)));
        }
        if shares.is_empty() {
            return None;
        }
        let most = marks.most(all().map(|share| share.place), metric);
        if let Some((items, frame)) = &self.whole {
            let subjects = marks.by_subject(&shares).count();
            let is_of_all = metric.is_accuracy() || metric == Metric::Points;
            if is_of_all && marks.seeds == 1 && subjects == frame.subjects.len() {
                let weight = |wholes: &[Range<usize>]| {
                    let items = wholes.iter().flat_map(|places| items.stream_in(places.clone()));
                    let marked = items.filter(|item| item.is_solved());
                    match (metric, average) {
                        (Metric::Points, _) => marked.filter_map(|item| item.points).sum(),
                        (_, Average::Micro) => marked.count() as f64,
                        (_, Average::Macro) => 1.0,
                    }
                };
                return frame.weighted(weight).estimate(&units(), most, intervals);
            }
            // Without weights, the sample stands only for the average that it was drawn for.
            if is_of_all && average != frame.average && frame.subjects.len() > 1 {
                return None;
            }
        }
        // A cosine may be negative, and the intervals below are for values from 0 up.
        if metric == Metric::BertScore && all().any(|one| one.value < 0.0) {
            return intervals.bounded_mean(units().concat(), (-1.0, 1.0));
        }
        if marks.seeds > 1 && metric.is_by_seed() {
            return Some(self.sweep(metric, average, intervals)?.mean);
        }
        let is_count = match metric {
            Metric::FirstOrder | Metric::Circular => true,
            _ if self.marks.manifest.variation.design.cyclic => false,
            _ => metric.is_accuracy() || [Metric::ExactMatch, Metric::PassAt(1)].contains(&metric),
        };
        if is_count && all().all(|share| !marks.row(share.place).is_part) {
            let tally = |values: &[Share]| Tally {
                items: values.len() as u64,
                right: values.iter().map(|value| value.value as u64).sum(),
            };
            let tallies: Vec<Tally> = marks.by_subject(&shares).map(tally).collect();
            return match average {
                Average::Micro => intervals.micro(&tallies),
                Average::Macro => intervals.macro_average(&tallies),
            };
        }
        // The items' shares in BLEU have no bounds.
        Some(intervals.weighted_mean(&units(), most)?.map(|end| end.clamp(0.0, most)))
    }

    /// For several seeds.
    pub fn sweep(&self, metric: Metric, average: Average, intervals: &Intervals) -> Option<Sweep> {
        let units = |seed| self.marks.units(&self.shares(metric, Some(seed)), average);
        let most = self.marks.most(self.places.iter().copied(), metric);
        intervals.sweep(&Vec::from_iter((0..self.marks.seeds).map(units)), most)
    }

    pub fn chance(&self) -> Option<f64> {
        let shares = self.shares(Metric::Accuracy, None);
        let of = |shares: &[Share]| mean(shares.iter().map(|share| self.marks.chance(share.place)));
        match self.marks.manifest.benchmark.average {
            Average::Micro => of(&shares),
            Average::Macro => mean(self.marks.by_subject(&shares).filter_map(of)),
        }
    }
}

/// The average that the metric takes, in a benchmark whose accuracy takes the `usual` one.
pub(crate) fn average_of(metric: Metric, usual: Average) -> Average {
    if metric.is_accuracy() { usual } else { Average::Micro }
}

pub(crate) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}
