//! Adds up marked items, for a whole run or one of its groups.

use std::collections::BTreeMap;
use std::ops::Range;

use indexmap::IndexMap;

use crate::benchmark::Average;
use crate::dataset::Item;
use crate::marking::{self, ItemValue, Metric, Outcome};
use crate::record::{Frame, Manifest, Run};
use crate::stats::{Estimate, Intervals, Sweep, Tally, Unit};

/// Each item's outcomes in all its seeds and orders, by subject and in the items' order.
pub(super) struct Sample<'a> {
    manifest: &'a Manifest,
    subjects: BTreeMap<&'a str, Vec<&'a [Outcome<'a>]>>,
    /// The run that stopped early, if these are its sample and stand for all its items.
    whole: Option<&'a Run>,
}

impl<'a> Sample<'a> {
    pub fn new(manifest: &'a Manifest, items: impl IntoIterator<Item = &'a [Outcome<'a>]>) -> Self {
        let mut subjects: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for outcomes in items {
            subjects.entry(&*outcomes[0].item.subject).or_default().push(outcomes);
        }
        Self { manifest, subjects, whole: None }
    }

    /// Says that these are all the items that the run has so far.
    pub fn of_whole(self, run: &'a Run) -> Self {
        Self { whole: run.extent.sampled.then_some(run), ..self }
    }

    /// Of the subjects that have any.
    fn values(&self, metric: Metric) -> Vec<Vec<ItemValue<'a>>> {
        self.values_in(metric, |outcomes| outcomes)
    }

    fn values_in(
        &self,
        metric: Metric,
        part: impl Fn(&'a [Outcome<'a>]) -> &'a [Outcome<'a>],
    ) -> Vec<Vec<ItemValue<'a>>> {
        let items = self.subjects.values().flatten().map(|outcomes| part(outcomes));
        let values = metric.shares(items, self.manifest);
        values.chunk_by(|a, b| a.item.subject == b.item.subject).map(Vec::from).collect()
    }

    fn seeds(&self) -> usize {
        let first = self.subjects.values().flatten().next();
        first.map_or(0, |outcomes| outcomes.iter().filter(|one| one.record.rotation == 0).count())
    }

    pub fn average(&self, metric: Metric) -> Average {
        average_of(metric, self.manifest.benchmark.average)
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
        let subjects = self.values(metric);
        let all = || subjects.iter().flatten();
        if Metric::OF_TEXTS.contains(&metric) {
            let mean = intervals.series_mean(&all().map(unit).collect::<Vec<_>>())?;
            return Some(mean.map(|end| metric.of_mean(end)));
        }
        if subjects.is_empty() {
            return None;
        }
        let most = most(metric, all().map(|value| value.item));
        if let Some(run) = self.whole {
            let frame = Frame::new(&run.items, self.manifest);
            let is_of_all = metric.is_accuracy() || metric == Metric::Points;
            if is_of_all && self.seeds() == 1 && subjects.len() == frame.subjects.len() {
                let weight = |wholes: &[Range<usize>]| {
                    let items = wholes.iter().flat_map(|places| &run.items[places.clone()]);
                    let marked = items.filter(|item| item.is_solved());
                    match (metric, average) {
                        (Metric::Points, _) => marked.filter_map(|item| item.points).sum(),
                        (_, Average::Micro) => marked.count() as f64,
                        (_, Average::Macro) => 1.0,
                    }
                };
                return frame.weighted(weight).estimate(
                    &units(&subjects, average),
                    most,
                    intervals,
                );
            }
            // Without weights, the sample stands only for the average that it was drawn for.
            if is_of_all && average != frame.average && frame.subjects.len() > 1 {
                return None;
            }
        }
        // A cosine may be negative, and the intervals below are for values from 0 up.
        if metric == Metric::BertScore && all().any(|one| one.value < 0.0) {
            return intervals.bounded_mean(units(&subjects, average).concat(), (-1.0, 1.0));
        }
        if self.seeds() > 1 && metric.is_by_seed() {
            return Some(self.sweep(metric, average, intervals)?.mean);
        }
        let is_count = match metric {
            Metric::FirstOrder | Metric::Circular => true,
            _ if self.manifest.variation.design.cyclic => false,
            _ => metric.is_accuracy() || [Metric::ExactMatch, Metric::PassAt(1)].contains(&metric),
        };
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
        // The items' shares in BLEU have no bounds.
        Some(
            intervals
                .weighted_mean(&units(&subjects, average), most)?
                .map(|end| end.clamp(0.0, most)),
        )
    }

    /// Unset unless there are several seeds.
    pub fn sweep(&self, metric: Metric, average: Average, intervals: &Intervals) -> Option<Sweep> {
        let count = self.seeds();
        let values = |seed: usize| self.values_in(metric, |all| marking::of_seed(all, seed, count));
        let seeds: Vec<_> = (0..count).map(|seed| units(&values(seed), average)).collect();
        intervals
            .sweep(&seeds, most(metric, self.subjects.values().flatten().map(|all| all[0].item)))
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

fn units(subjects: &[Vec<ItemValue>], average: Average) -> Vec<Vec<Unit>> {
    subjects.iter().map(|values| wholes(values, average)).collect()
}

/// The average that the metric takes, in a benchmark whose accuracy takes the `usual` one.
pub(crate) fn average_of(metric: Metric, usual: Average) -> Average {
    if metric.is_accuracy() { usual } else { Average::Micro }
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
    let letters = items.map(|item| item.options.len().saturating_sub(1)).max().unwrap_or(0);
    if metric.is_fraction() { 1.0 } else { letters as f64 }
}

fn unit(value: &ItemValue) -> Unit {
    Unit { sum: value.value * value.weight, weight: value.weight }
}

pub(crate) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / f64::from(count))
}
