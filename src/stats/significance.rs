//! Whether a paired difference is more than luck.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Serialize;
use statrs::distribution::{Binomial, DiscreteCDF};

use super::{Intervals, Unit};

/// Sums this close, as a share of the largest difference, differ only by rounding.
const ROUNDING: f64 = 1e-9;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Significance {
    /// Two-sided.
    pub p_value: f64,
    pub test: Test,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Test {
    /// Exact, where every change weighs the same.
    McNemar,
    /// The two runs' results are swapped at random, unit by unit.
    Permutation,
}

impl Intervals {
    /// The chance of a total this far from 0, were each difference as likely to have either sign.
    pub fn significance(&self, differences: &[Vec<Unit>]) -> Significance {
        let units = || differences.iter().flatten();
        let changes = || units().filter(|unit| unit.sum.abs() > ROUNDING * unit.weight);
        let mut sizes: Vec<f64> = changes().map(|unit| unit.sum.abs()).collect();
        sizes.sort_unstable_by(f64::total_cmp);
        let slack = ROUNDING * sizes.last().unwrap_or(&0.0);
        let alike: Vec<&[f64]> = sizes.chunk_by(|a, b| b - a <= slack).collect();
        if alike.len() <= 1 {
            let falls = changes().filter(|unit| unit.sum < 0.0).count();
            let coin = Binomial::new(0.5, sizes.len() as u64).expect("a half is a probability");
            let p_value = (2.0 * coin.cdf(falls.min(sizes.len() - falls) as u64)).min(1.0);
            return Significance { p_value, test: Test::McNemar };
        }
        let observed = changes().map(|unit| unit.sum).sum::<f64>().abs() - slack;
        let squares: f64 = sizes.iter().map(|size| size * size).sum();
        // Hoeffding's bound, for chances too small for the resamples to measure.
        let mut p_value = 2.0 * (-observed.powi(2) / (2.0 * squares)).exp();
        if p_value * self.resamples as f64 >= 1.0 {
            let mut random = ChaCha8Rng::seed_from_u64(self.seed);
            let is_as_far = |_: &usize| {
                let totals = alike.iter().map(|same| same[0] * signs(same.len(), &mut random));
                totals.sum::<f64>().abs() >= observed
            };
            let as_far = (0..self.resamples).filter(is_as_far).count();
            p_value = (as_far + 1) as f64 / (self.resamples + 1) as f64;
        }
        Significance { p_value, test: Test::Permutation }
    }
}

/// The sum of so many random signs, drawn 32 at a time.
fn signs(count: usize, random: &mut ChaCha8Rng) -> f64 {
    let heads = |from: usize| (random.next_u32() >> (from + 32).saturating_sub(count)).count_ones();
    2.0 * f64::from((0..count).step_by(32).map(heads).sum::<u32>()) - count as f64
}

/// Holm's correction: the chance that any true null falls below alpha is at most alpha.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let (mut adjusted, mut highest) = (vec![0.0; p_values.len()], 0.0_f64);
    for (rank, place) in order.into_iter().enumerate() {
        highest = highest.max(p_values[place] * (p_values.len() - rank) as f64);
        adjusted[place] = highest.min(1.0);
    }
    adjusted
}
