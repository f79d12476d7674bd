//! One interval over items and seeds, which are crossed: every seed meets every item.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use statrs::statistics::Statistics;

use super::bounded::{self, Drawn};
use super::{Estimate, Intervals, Unit};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Sweep {
    /// The mean over seeds. Its interval covers other items and other seeds.
    pub mean: Estimate,
    /// Each seed's.
    pub scores: Vec<f64>,
    pub standard_deviation: f64,
    pub lowest: f64,
    pub highest: f64,
    pub variance_shares: Shares,
}

/// Where the mean's variance comes from. They add up to 1.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Shares {
    /// What only more items would shrink.
    pub items: f64,
    /// What more seeds would shrink: a seed's effect on all items, and on each one by itself.
    pub seeds: f64,
}

impl Sweep {
    fn new(mean: Estimate, scores: Vec<f64>, variance_shares: Shares) -> Self {
        let (lowest, highest) = (Statistics::min(&scores), Statistics::max(&scores));
        let standard_deviation = scores.iter().std_dev();
        Self { mean, scores, standard_deviation, lowest, highest, variance_shares }
    }

    /// The same on another scale, which must rise with this one.
    pub fn map(self, scale: impl Fn(f64) -> f64) -> Self {
        let scores = self.scores.into_iter().map(&scale).collect();
        Self::new(self.mean.map(scale), scores, self.variance_shares)
    }
}

/// The variance of a mean over seeds that comes of a seed's moving all items together. Resampling
/// items cannot see it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SeedNoise {
    variance: f64,
    freedom: f64,
}

impl SeedNoise {
    /// Takes each seed's values, or differences, as [`Intervals::sweep`] does.
    pub fn of(seeds: &[Vec<Vec<Unit>>]) -> Option<Self> {
        Analysis::new(seeds).map(|analysis| analysis.noise)
    }

    /// Of the difference between two means over seeds that are not paired.
    pub fn plus(self, other: Self) -> Self {
        Self { variance: self.variance + other.variance, freedom: self.freedom.min(other.freedom) }
    }

    fn reach(self, confidence: f64) -> f64 {
        let student = StudentsT::new(0.0, 1.0, self.freedom).expect("there are two seeds");
        student.inverse_cdf((1.0 + confidence) / 2.0) * self.variance.sqrt()
    }

    /// Makes an interval over items cover other seeds too.
    pub fn widen(self, over_items: Estimate, confidence: f64) -> Estimate {
        let (Estimate { value, low, high, .. }, reach) = (over_items, self.reach(confidence));
        let (low, high) = (value - reach.hypot(value - low), value + reach.hypot(high - value));
        Estimate { low, high, ..over_items }
    }

    /// Turns a two-sided p-value over items into the level at which the widened interval reaches 0.
    pub fn raise(self, p_value: f64, difference: f64) -> f64 {
        if self.variance == 0.0 || p_value >= 1.0 {
            return p_value;
        }
        const LEAST: f64 = 1e-9;
        let z = |p: f64| -Normal::standard().inverse_cdf(p / 2.0);
        let of_items = difference.abs() / z(p_value.max(f64::MIN_POSITIVE));
        let (mut low, mut high) = (p_value.max(LEAST), 1.0_f64);
        for _ in 0..30 {
            let middle = (low * high).sqrt();
            let reach = self.reach(1.0 - middle).hypot(z(middle) * of_items);
            if reach >= difference.abs() { low = middle } else { high = middle }
        }
        high
    }
}

/// A two-way analysis of the variance of the mean.
struct Analysis {
    scores: Vec<f64>,
    /// Each unit's, over the seeds.
    means: Vec<Vec<Unit>>,
    items_alone: f64,
    /// From a seed's effect on each item by itself.
    of_both: f64,
    noise: SeedNoise,
}

impl Analysis {
    fn new(seeds: &[Vec<Vec<Unit>>]) -> Option<Self> {
        let count = Some(seeds.len() as f64).filter(|&count| count > 1.0)?;
        let total = |seed: &Vec<Vec<Unit>>| Unit::total(seed.iter().flatten().copied());
        let weight = Some(total(&seeds[0]).weight).filter(|&weight| weight > 0.0)?;
        let scores: Vec<f64> = seeds.iter().map(|seed| total(seed).mean()).collect();
        let mut means = seeds[0].clone();
        for (subject, units) in means.iter_mut().enumerate() {
            for (at, unit) in units.iter_mut().enumerate() {
                unit.sum = seeds.iter().map(|seed| seed[subject][at].sum).sum::<f64>() / count;
            }
        }
        let value = total(&means).mean();

        // Each of these three is a variance of the mean. The first two both hold the third.
        let units = means.iter().flatten().count() as f64;
        let variance = |squares: f64| squares / weight.powi(2) * units / (units - 1.0).max(1.0);
        let square = |unit: &Unit| (unit.sum - value * unit.weight).powi(2);
        let of_items = variance(means.iter().flatten().map(square).sum());
        let of_seeds = scores.iter().variance() / count;
        let residuals = seeds.iter().zip(&scores).flat_map(|(seed, score)| {
            let pairs = seed.iter().flatten().zip(means.iter().flatten());
            pairs.map(move |(unit, mean)| unit.sum - mean.sum - (score - value) * unit.weight)
        });
        let of_both = variance(residuals.map(|left| left * left).sum()) / (count * (count - 1.0));

        let noise = SeedNoise { variance: (of_seeds - of_both).max(0.0), freedom: count - 1.0 };
        Some(Self { scores, means, items_alone: (of_items - of_both).max(0.0), of_both, noise })
    }
}

impl Intervals {
    /// Takes each seed's values from 0 to `most`, by subject, with the same units in the same
    /// order. It needs two seeds and a unit.
    pub fn sweep(&self, seeds: &[Vec<Vec<Unit>>], most: f64) -> Option<Sweep> {
        let Analysis { scores, means, items_alone, of_both, noise } = Analysis::new(seeds)?;
        let over_items = bounded::estimate(&Drawn::endless(&means), (0.0, most), self.confidence);
        let wide = noise.widen(over_items, self.confidence);
        let mean = Estimate { low: wide.low.max(0.0), high: wide.high.min(most), ..wide };
        let from_seeds = noise.variance + of_both;
        let share = if from_seeds > 1e-24 { from_seeds / (from_seeds + items_alone) } else { 0.0 };
        Some(Sweep::new(mean, scores, Shares { items: 1.0 - share, seeds: share }))
    }
}
