//! One interval over items and seeds, which are crossed: every seed meets every item.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};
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

impl Intervals {
    /// Takes each seed's values from 0 to `most`, by subject, with the same units in the same
    /// order. It needs two seeds and a unit.
    pub fn sweep(&self, seeds: &[Vec<Vec<Unit>>], most: f64) -> Option<Sweep> {
        let count = seeds.len() as f64;
        let student = StudentsT::new(0.0, 1.0, count - 1.0).ok()?;
        let total = |seed: &Vec<Vec<Unit>>| Unit::total(seed.iter().flatten().copied());
        let weight = Some(total(&seeds[0]).weight).filter(|&weight| weight > 0.0)?;
        let scores: Vec<f64> = seeds.iter().map(|seed| total(seed).mean()).collect();
        let mut means = seeds[0].clone();
        for (subject, units) in means.iter_mut().enumerate() {
            for (at, unit) in units.iter_mut().enumerate() {
                unit.sum = seeds.iter().map(|seed| seed[subject][at].sum).sum::<f64>() / count;
            }
        }
        let over_items = bounded::estimate(&Drawn::endless(&means), (0.0, most), self.confidence);
        let value = over_items.value;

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

        let (items_alone, seeds_alone) =
            ((of_items - of_both).max(0.0), (of_seeds - of_both).max(0.0));
        let seed_reach = student.inverse_cdf((1.0 + self.confidence) / 2.0) * seeds_alone.sqrt();
        let low = (value - seed_reach.hypot(value - over_items.low)).max(0.0);
        let high = (value + seed_reach.hypot(over_items.high - value)).min(most);
        let from_seeds = seeds_alone + of_both;
        let share = if from_seeds > 1e-24 { from_seeds / (from_seeds + items_alone) } else { 0.0 };
        let shares = Shares { items: 1.0 - share, seeds: share };
        Some(Sweep::new(Estimate { low, high, ..over_items }, scores, shares))
    }
}
