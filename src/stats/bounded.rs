//! The score interval for a weighted mean of values within known bounds.
//!
//! The likeliest distribution with a given mean may put weight on a bound that no value reached,
//! so the interval has width even where all the values agree. For values of 0 and 1 it is Wilson's,
//! and for differences of -1, 0 and 1 it is Tango's.

use std::collections::BTreeMap;

use super::score::{bisect, invert};
use super::{Estimate, Method, Unit, normal_reach};

/// The units drawn from one subject.
#[derive(Clone, Copy)]
pub(super) struct Drawn<'a> {
    pub units: &'a [Unit],
    /// The finite-population correction: 1 for an endless supply, and 0 if none is left.
    pub unseen: f64,
}

impl<'a> Drawn<'a> {
    pub fn endless(subjects: &'a [Vec<Unit>]) -> Vec<Self> {
        subjects.iter().map(|units| Self { units, unseen: 1.0 }).collect()
    }
}

/// Subjects whose units weigh about the same: a small subject alone tells too little of its spread.
struct Pool {
    weight: f64,
    mean: f64,
    /// Each distinct value, ascending, and its share of the units.
    values: Vec<(f64, f64)>,
    /// The units from an endless supply that would be as precise.
    count: f64,
}

/// The subjects must have weight.
pub(super) fn estimate(subjects: &[Drawn], (least, most): (f64, f64), confidence: f64) -> Estimate {
    let total = Unit::total(subjects.iter().flat_map(|subject| subject.units).copied());
    let value = total.mean();
    // Per unit of weight, so that the pools do not depend on its scale.
    let pull = |subject: &Drawn| {
        let weight = Unit::total(subject.units.iter().copied()).weight / total.weight;
        weight / subject.units.len() as f64 * subject.unseen.sqrt()
    };
    let strongest = subjects.iter().map(pull).fold(0.0, f64::max);
    let mut alike: BTreeMap<i32, Vec<Drawn>> = BTreeMap::new();
    for subject in subjects.iter().filter(|subject| pull(subject) > 0.0) {
        alike.entry((strongest / pull(subject)).log2().round() as i32).or_default().push(*subject);
    }
    let reach = |sign: f64, bound: f64| {
        let pools: Vec<Pool> =
            alike.values().map(|alike| pool(alike, sign, total.weight)).collect();
        reach_down(&pools, sign * bound, normal_reach(confidence).powi(2))
    };
    let (low, high) = (value - reach(1.0, least), value + reach(-1.0, most));
    let (low, high) = (low.max(least).min(value), high.min(most).max(value));
    Estimate { value, low, high, method: Method::Score }
}

fn pool(subjects: &[Drawn], sign: f64, all_weight: f64) -> Pool {
    let units = || subjects.iter().flat_map(|subject| subject.units);
    let (total, count) = (Unit::total(units().copied()), units().count() as f64);
    let mean = total.mean();
    // Linearized, so that units of unequal weight can count alike.
    let linear =
        |unit: &Unit| sign * (mean + (unit.sum - mean * unit.weight) * count / total.weight);
    let mut values: Vec<f64> = units().map(linear).collect();
    values.sort_unstable_by(f64::total_cmp);
    let share = |same: &[f64]| (same[0], same.len() as f64 / count);
    let squares =
        |subject: &Drawn| subject.units.iter().map(|unit| unit.weight.powi(2)).sum::<f64>();
    let unseen = subjects.iter().map(|subject| subject.unseen * squares(subject)).sum::<f64>()
        / subjects.iter().map(squares).sum::<f64>();
    Pool {
        weight: total.weight / all_weight,
        mean: sign * mean,
        values: values.chunk_by(|a, b| a == b).map(share).collect(),
        count: count / unseen,
    }
}

/// How far below the observed mean the interval reaches.
fn reach_down(pools: &[Pool], least: f64, critical: f64) -> f64 {
    let room: f64 = pools.iter().map(|pool| pool.weight * (pool.mean - least)).sum();
    if room < 1e-9 {
        return 0.0;
    }
    let shift = |multiplier: f64| {
        pools.iter().map(|pool| pool.weight * (pool.likeliest(multiplier, least) - pool.mean)).sum()
    };
    -invert(0.0, critical, shift)
}

impl Pool {
    /// The mean at which the tilted shares add up to 1, or leave the rest to the bound.
    fn likeliest(&self, multiplier: f64, least: f64) -> f64 {
        let (tilt, least) = (multiplier * self.weight / self.count, least.min(self.values[0].0));
        let is_too_high = |mean: f64| {
            let tilted = |&(value, share): &(f64, f64)| share / (1.0 + tilt * (value - mean));
            self.values.iter().map(tilted).sum::<f64>() > 1.0
        };
        bisect(least, self.mean.min(least + 1.0 / tilt), is_too_high)
    }
}
