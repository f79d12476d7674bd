//! The score interval for a weighted sum of proportions. For one proportion it is Wilson's.
//!
//! A bound is the average at which Pearson's statistic, taken at the likeliest accuracies that
//! have that average, reaches its critical value. Those accuracies follow from one Lagrange
//! multiplier, and the statistic rises with its size, so bisection finds it.

use super::{Stratum, Tally, normal_reach, weighted_mean};

/// Halvings of a bracket, which leave a trillionth of it.
const BISECTIONS: usize = 40;

pub(super) fn interval(pools: &[Stratum], confidence: f64) -> (f64, f64) {
    let critical = normal_reach(confidence).powi(2);
    let wrong = |pool: &Stratum| Stratum {
        tally: Tally { right: pool.tally.items - pool.tally.right, ..pool.tally },
        ..*pool
    };
    let mirrored: Vec<Stratum> = pools.iter().map(wrong).collect();
    (lower_bound(pools, critical), 1.0 - lower_bound(&mirrored, critical))
}

fn lower_bound(pools: &[Stratum], critical: f64) -> f64 {
    let observed = weighted_mean(pools, |pool| pool.tally.accuracy());
    if observed == 0.0 {
        return 0.0;
    }
    invert(observed, critical, |multiplier| {
        weighted_mean(pools, |pool| likeliest(pool, multiplier))
    })
}

/// The lowest average that the test lets stand, given the likeliest one for each multiplier.
pub(super) fn invert(observed: f64, critical: f64, average: impl Fn(f64) -> f64) -> f64 {
    // The sum over pools of (observed - expected)^2 / variance reduces to this.
    let is_rejected = |multiplier: f64| multiplier * (observed - average(multiplier)) > critical;
    let (mut inside, mut outside) = (0.0, 1.0);
    while !is_rejected(outside) {
        (inside, outside) = (outside, 2.0 * outside);
    }
    average(bisect(inside, outside, is_rejected))
}

/// The last point from `inside` towards `outside` that is not beyond.
pub(super) fn bisect(mut inside: f64, mut outside: f64, is_beyond: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..BISECTIONS {
        let middle = (inside + outside) / 2.0;
        *(if is_beyond(middle) { &mut outside } else { &mut inside }) = middle;
    }
    inside
}

/// The root in [0, 1] of `right - items p = multiplier weight p (1 - p)`.
fn likeliest(pool: &Stratum, multiplier: f64) -> f64 {
    let (items, right) = (pool.tally.items as f64, pool.tally.right as f64);
    let pull = multiplier * pool.weight();
    // Written as a sum of terms that are never negative, so that nothing cancels.
    let discriminant = (pull - items).powi(2) + 4.0 * pull * (items - right);
    2.0 * right / (pull + items + discriminant.sqrt())
}
