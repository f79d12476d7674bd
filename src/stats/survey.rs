//! Estimates the score on a whole benchmark from a stratified sample of it.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::bounded::{self, Drawn};
use super::{Estimate, Intervals, Unit, normal_reach};

/// A benchmark's units in a seeded order, of which every beginning is a stratified sample.
#[derive(Debug, Clone)]
pub struct Survey {
    /// Each subject's units, and its share of the score.
    subjects: Vec<(usize, f64)>,
    order: Vec<(usize, usize)>,
}

impl Survey {
    /// Takes each subject's count of units, at least 1, and its weight in the score: the same
    /// count for a micro average, 1 for a macro average, or the points possible.
    pub fn new(subjects: &[(usize, f64)], seed: u64) -> Self {
        let total: f64 = subjects.iter().map(|(_, weight)| weight).sum();
        let subjects: Vec<_> =
            subjects.iter().map(|&(size, weight)| (size, weight / total)).collect();
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut turns = Vec::new();
        for (subject, &(size, share)) in subjects.iter().enumerate() {
            let mut units: Vec<usize> = (0..size).collect();
            units.shuffle(&mut random);
            // Its turns come evenly, as often as its share says, from a random start.
            let start: f64 = random.random();
            let turn = |(turn, unit)| ((turn as f64 + start) / share, (subject, unit));
            turns.extend(units.into_iter().enumerate().map(turn));
        }
        turns.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        Self { subjects, order: turns.into_iter().map(|(_, place)| place).collect() }
    }

    /// Every unit once, as its subject and its place in that subject.
    pub fn order(&self) -> &[(usize, usize)] {
        &self.order
    }

    /// How many units of the order bring the interval within `precision` to each side, whatever
    /// the score. Fixing this beforehand is what keeps the interval valid.
    pub fn size_for(&self, precision: f64, confidence: f64) -> usize {
        // No values from 0 to 1 have a variance above a quarter.
        let allowed = 4.0 * (precision / normal_reach(confidence)).powi(2);
        let is_too_few = |size: &usize| {
            let mut counts = vec![0; self.subjects.len()];
            self.order[..*size].iter().for_each(|&(subject, _)| counts[subject] += 1);
            let terms = self.weigh(&counts).into_iter().zip(counts).filter(|(_, count)| *count > 0);
            let variance = |((share, unseen), count): ((f64, f64), usize)| {
                share * share * unseen / count as f64
            };
            terms.map(variance).sum::<f64>() > allowed
        };
        let sizes: Vec<usize> = (1..self.order.len()).collect();
        (sizes.partition_point(is_too_few) + 1).min(self.order.len())
    }

    /// The whole benchmark's score, from each subject's values so far, which run from 0 to `most`.
    /// They must be a beginning of the order. Once all are there, the interval is a point.
    pub fn estimate(
        &self,
        seen: &[Vec<Unit>],
        most: f64,
        intervals: &Intervals,
    ) -> Option<Estimate> {
        let weights = self.weigh(&seen.iter().map(Vec::len).collect::<Vec<_>>());
        let scaled = |(units, &(share, _)): (&Vec<Unit>, &(f64, f64))| -> Vec<Unit> {
            let scale = share / Unit::total(units.iter().copied()).weight;
            let scaled = |unit: &Unit| Unit { sum: unit.sum * scale, weight: unit.weight * scale };
            units.iter().map(scaled).collect()
        };
        let scaled: Vec<Vec<Unit>> = seen.iter().zip(&weights).map(scaled).collect();
        let drawn = scaled.iter().zip(weights).map(|(units, (_, unseen))| Drawn { units, unseen });
        let drawn: Vec<Drawn> = drawn.filter(|subject| !subject.units.is_empty()).collect();
        (!drawn.is_empty()).then(|| bounded::estimate(&drawn, (0.0, most), intervals.confidence))
    }

    /// Each subject's share of the estimate, and its finite-population correction.
    fn weigh(&self, counts: &[usize]) -> Vec<(f64, f64)> {
        if counts.contains(&0) {
            // Until every subject has had a turn, the order's own proportions are the weights.
            let all: usize = counts.iter().sum();
            return counts.iter().map(|&count| (count as f64 / all as f64, 1.0)).collect();
        }
        let weigh = |(&(size, share), &count): (&(usize, f64), &usize)| {
            (share, size.saturating_sub(count) as f64 / (size - 1).max(1) as f64)
        };
        self.subjects.iter().zip(counts).map(weigh).collect()
    }
}
