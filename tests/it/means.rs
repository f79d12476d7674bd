//! The coverage of the intervals for weighted means, series and macro F1, by seeded simulation.

use logitmark::stats::{Estimate, Intervals, Unit};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const TRIALS: usize = 1000;
const INTERVALS: Intervals = Intervals { confidence: 0.95, resamples: 200, seed: 0 };

/// `trial` is given a mean from 0.2 to 0.8, and returns an estimate of it.
fn assert_covers(name: &str, most: f64, trial: impl Fn(&mut ChaCha8Rng, f64) -> Option<Estimate>) {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let is_covered = |number: &usize| {
        let truth = 0.2 + 0.6 * *number as f64 / TRIALS as f64;
        let estimate = trial(&mut random, truth).unwrap();
        (estimate.low..=estimate.high).contains(&truth)
    };
    let share = (0..TRIALS).filter(is_covered).count() as f64 / TRIALS as f64;
    println!("{name}: {:.1}%", 100.0 * share);
    assert!((0.92..=most).contains(&share), "{name}: {share}");
}

#[test]
fn whole_items_of_unequal_weight_are_covered() {
    for (items, most) in [(25, 1.0), (200, 0.985)] {
        assert_covers(&format!("{items} passages"), most, |random, truth| {
            let mut passage = |_| {
                let (parts, ease) =
                    (random.random_range(1..=5), truth + random.random_range(-0.2..0.2));
                let right = (0..parts).filter(|_| random.random_bool(ease)).count();
                Unit { sum: 2.0 * right as f64, weight: 2.0 * f64::from(parts) }
            };
            INTERVALS.weighted_mean(&[(0..items).map(&mut passage).collect()], 1.0)
        });
    }
}

#[test]
fn a_series_whose_neighbours_are_alike_is_covered() {
    assert_covers("series", 0.975, |random, truth| {
        let mut drift = 0.0;
        let mut passage = |_| {
            drift = 0.7 * drift + random.random_range(-0.05..0.05);
            Unit { sum: 256.0 * (truth + drift), weight: 256.0 }
        };
        INTERVALS.series_mean(&(0..1000).map(&mut passage).collect::<Vec<_>>())
    });
}

#[test]
fn macro_f1_is_covered() {
    // Three even classes whose errors go round, so that each one's F1 is the accuracy.
    for (items, most) in [(25, 1.0), (200, 0.975)] {
        assert_covers(&format!("macro F1 of {items}"), most, |random, truth| {
            let mut pair = |_| {
                let key = random.random_range(0..3);
                (key, (key + usize::from(!random.random_bool(truth))) % 3)
            };
            INTERVALS.macro_f1(&(0..items).map(&mut pair).collect::<Vec<_>>())
        });
    }
}
