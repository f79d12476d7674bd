//! Rubin's Bayesian bootstrap, for figures that are functions of totals.
//!
//! Plain resamples of items that all agree never vary. Here a few made-up items of the outcomes
//! that could have occurred get Jeffreys's weight, so the interval always has width.

use std::f64::consts::TAU;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Estimate, Intervals, Method};

/// The sum of the vectors, each times the next weight.
pub(super) fn total(
    width: usize,
    vectors: &[Vec<f64>],
    mut weight: impl FnMut() -> f64,
) -> Vec<f64> {
    let mut totals = vec![0.0; width];
    for vector in vectors {
        let weight = weight();
        totals.iter_mut().zip(vector).for_each(|(total, term)| *total += weight * term);
    }
    totals
}

impl Intervals {
    /// Puts an interval around each of `values`. `figures` works them out from the totals of
    /// `items` and `priors`, which are vectors of one length.
    pub(super) fn reweighted(
        &self,
        values: &[f64],
        items: &[Vec<f64>],
        priors: &[Vec<f64>],
        figures: impl Fn(&[f64]) -> Vec<f64>,
    ) -> Vec<Estimate> {
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        let exponential = |random: &mut ChaCha8Rng| -(1.0 - random.random::<f64>()).ln();
        let (width, mut drawn) = (priors[0].len(), vec![Vec::new(); values.len()]);
        for _ in 0..self.resamples {
            let mut totals = total(width, items, || exponential(&mut random));
            // Gamma with shape 1/2 is half a squared normal, drawn as Box and Muller do.
            let half = || exponential(&mut random) * (TAU * random.random::<f64>()).cos().powi(2);
            totals.iter_mut().zip(total(width, priors, half)).for_each(|(sum, more)| *sum += more);
            drawn.iter_mut().zip(figures(&totals)).for_each(|(all, figure)| all.push(figure));
        }
        let estimate = |(&value, mut drawn): (&f64, Vec<f64>)| {
            let (low, high) = self.percentiles(&mut drawn);
            Estimate {
                value,
                low: low.min(value),
                high: high.max(value),
                method: Method::Bootstrap,
            }
        };
        values.iter().zip(drawn).map(estimate).collect()
    }
}
