//! Rubin's Bayesian bootstrap, for figures that are functions of totals.
//!
//! Plain resamples of items that all agree never vary. Here a few made-up items of the outcomes
//! that could have occurred get Jeffreys's weight, so the interval always has width.

use std::iter::repeat;

use indexmap::IndexMap;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, Gamma};

use super::{Estimate, Intervals, Method};

/// The sum of the vectors, each times its weight.
pub(super) fn total<'a>(
    width: usize,
    weighted: impl IntoIterator<Item = (&'a Vec<f64>, f64)>,
) -> Vec<f64> {
    let mut totals = vec![0.0; width];
    for (vector, weight) in weighted {
        totals.iter_mut().zip(vector).for_each(|(total, term)| *total += weight * term);
    }
    totals
}

/// The distinct vectors, each with the distribution of its weight. Weights of shape 1 add up to one
/// whose shape is their number, so a study costs no more than its distinct items do.
fn weighted<'a>(items: &'a [Vec<f64>], priors: &'a [Vec<f64>]) -> Vec<(&'a Vec<f64>, Gamma<f64>)> {
    let mut shapes = IndexMap::new();
    let priors = priors.iter().zip(repeat(0.5));
    for (vector, shape) in items.iter().zip(repeat(1.0)).chain(priors) {
        // Equal terms that were added up in another order differ in their last bits.
        let key: Vec<u32> = vector.iter().map(|&term| (term as f32).to_bits()).collect();
        shapes.entry(key).or_insert((vector, 0.0)).1 += shape;
    }
    let gamma = |shape| Gamma::new(shape, 1.0).expect("the shape is positive");
    shapes.into_values().map(|(vector, shape)| (vector, gamma(shape))).collect()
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
        let vectors = weighted(items, priors);
        let (width, mut drawn) = (priors[0].len(), vec![Vec::new(); values.len()]);
        for _ in 0..self.resamples {
            let draws =
                vectors.iter().map(|(vector, weight)| (*vector, weight.sample(&mut random)));
            let totals = total(width, draws);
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
