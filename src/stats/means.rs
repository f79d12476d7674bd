//! Intervals for figures that are no count of right items: weighted means, and macro F1.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::bootstrap::ITEMS_PER_STANDARD_ERROR;
use super::{Estimate, Intervals, Method, normal_reach};

/// Larger strata are resampled with this many draws, scaled to the spread that all would give.
const MOST_DRAWS: usize = 128;
const LEAST_UNITS: usize = 40;
/// The stretches that a series is cut into. The fewer, the less alike are neighbouring ones.
const BLOCKS: usize = 20;

/// What is resampled as one: an item with all its parts.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Unit {
    /// Of value times weight.
    pub sum: f64,
    pub weight: f64,
}

impl Unit {
    pub fn total(units: impl IntoIterator<Item = Self>) -> Self {
        let add = |a: Self, b: Self| Self { sum: a.sum + b.sum, weight: a.weight + b.weight };
        units.into_iter().fold(Self::default(), add)
    }

    pub fn mean(self) -> f64 {
        self.sum / self.weight
    }
}

/// Joins a series' neighbours into stretches that are long enough to be independent.
pub fn blocks(series: &[Unit]) -> Vec<Unit> {
    let count = series.len().min(BLOCKS);
    let edge = |block: usize| block * series.len() / count;
    (0..count).map(|at| Unit::total(series[edge(at)..edge(at + 1)].iter().copied())).collect()
}

impl Intervals {
    /// The weighted mean of values from 0 to `most`, with units resampled within their strata.
    pub fn weighted_mean(&self, strata: &[Vec<Unit>], most: f64) -> Option<Estimate> {
        let units = || strata.iter().flatten().copied();
        let total = Some(Unit::total(units())).filter(|total| total.weight > 0.0)?;
        let value = total.mean();
        let pull = |unit: &Unit| unit.sum - value * unit.weight;
        let mut pulls = Vec::new();
        for stratum in strata {
            let mean = stratum.iter().map(pull).sum::<f64>() / stratum.len() as f64;
            pulls.extend(stratum.iter().map(|unit| (pull(unit) - mean).powi(2)));
        }
        let strongest = pulls.iter().copied().fold(f64::EPSILON, f64::max);
        let is_sound = pulls.len() >= LEAST_UNITS
            && strata.iter().all(|stratum| stratum.len() > 1)
            && pulls.iter().sum::<f64>() >= ITEMS_PER_STANDARD_ERROR.powi(2) * strongest;
        if is_sound {
            let terms = |unit: &Unit| [(0, unit.sum), (1, unit.weight)];
            return Some(
                self.resample(strata, MOST_DRAWS, 2, terms, |totals| totals[0] / totals[1]),
            );
        }
        // No values in a range vary more than those at its two ends, so this errs on the wide side.
        let count = total.weight.powi(2) / units().map(|unit| unit.weight.powi(2)).sum::<f64>();
        let (low, high) = self.wilson(value / most, count);
        let (low, high) = ((most * low).min(value), (most * high).max(value));
        Some(Estimate { value, low, high, method: Method::Wilson })
    }

    /// The weighted mean of two or more units whose neighbours are alike, such as a text's passages.
    pub fn series_mean(&self, series: &[Unit]) -> Option<Estimate> {
        let blocks = blocks(series);
        let count = blocks.len();
        let student = StudentsT::new(0.0, 1.0, count as f64 - 1.0).ok()?;
        let total = Unit::total(blocks.iter().copied());
        let value = total.mean();
        let squares: f64 =
            blocks.iter().map(|block| (block.sum - value * block.weight).powi(2)).sum();
        let error = (squares * count as f64 / (count - 1) as f64).sqrt() / total.weight;
        let reach = error * student.inverse_cdf((1.0 + self.confidence) / 2.0);
        Some(Estimate {
            value,
            low: (value - reach).max(0.0),
            high: value + reach,
            method: Method::Student,
        })
    }

    /// The mean F1 of the classes that occur among these pairs of a key and a prediction.
    pub fn macro_f1(&self, pairs: &[(usize, usize)]) -> Option<Estimate> {
        let classes = pairs.iter().map(|&(key, predicted)| key.max(predicted)).max()? + 1;
        // A class's F1 is twice its hits, over its keys and predictions together.
        let terms = |&(key, predicted): &(usize, usize)| {
            [
                (2 * key, 2.0 * f64::from(key == predicted)),
                (2 * key + 1, 1.0),
                (2 * predicted + 1, 1.0),
            ]
        };
        let mean_f1 = |totals: &[f64]| {
            let present = totals.chunks(2).filter(|class| class[1] > 0.0);
            present.clone().map(|class| class[0] / class[1]).sum::<f64>() / present.count() as f64
        };
        let estimate = self.resample(&[pairs], MOST_DRAWS, 2 * classes, terms, mean_f1);
        // With few errors or few hits the resamples hardly vary, and prove nothing by it.
        let hits = pairs.iter().filter(|(key, predicted)| key == predicted).count();
        if hits.min(pairs.len() - hits) >= LEAST_UNITS / 2 {
            return Some(estimate);
        }
        let (low, high) = self.wilson(estimate.value, pairs.len() as f64);
        let (low, high) = (low.min(estimate.low), high.max(estimate.high));
        Some(Estimate { low, high, method: Method::Wilson, ..estimate })
    }

    /// The bootstrap of a function of `width` totals, to which each unit adds its terms.
    pub(super) fn resample<U, const TERMS: usize>(
        &self,
        strata: &[impl AsRef<[U]>],
        most_draws: usize,
        width: usize,
        terms: impl Fn(&U) -> [(usize, f64); TERMS],
        figure: impl Fn(&[f64]) -> f64,
    ) -> Estimate {
        let add = |totals: &mut [f64], unit: &U, times: f64| {
            terms(unit).into_iter().for_each(|(at, term)| totals[at] += times * term);
        };
        // Rao and Wu's rescaling: a resample is part observed totals and part drawn ones.
        let (mut observed, mut kept, mut plans) = (vec![0.0; width], vec![0.0; width], Vec::new());
        for units in strata.iter().map(AsRef::as_ref) {
            let others = units.len().saturating_sub(1).max(1);
            let draws = others.min(most_draws);
            let drawn_share = (draws as f64 / others as f64).sqrt();
            for unit in units {
                add(&mut observed, unit, 1.0);
                add(&mut kept, unit, 1.0 - drawn_share);
            }
            plans.push((units, draws, drawn_share * units.len() as f64 / draws as f64));
        }
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        let mut draw = |_| {
            let mut totals = kept.clone();
            for &(units, draws, times) in &plans {
                for _ in 0..draws {
                    add(&mut totals, &units[random.random_range(0..units.len())], times);
                }
            }
            figure(&totals)
        };
        let mut figures: Vec<f64> = (0..self.resamples).map(&mut draw).collect();
        let (value, (low, high)) = (figure(&observed), self.percentiles(&mut figures));
        Estimate { value, low: low.min(value), high: high.max(value), method: Method::Bootstrap }
    }

    /// For a count that need not be whole.
    fn wilson(&self, share: f64, count: f64) -> (f64, f64) {
        let pull = normal_reach(self.confidence).powi(2) / count;
        let reach = (pull * share * (1.0 - share) + pull * pull / 4.0).sqrt();
        let end = |reach: f64| ((share + pull / 2.0 + reach) / (1.0 + pull)).clamp(0.0, 1.0);
        (end(-reach), end(reach))
    }
}
