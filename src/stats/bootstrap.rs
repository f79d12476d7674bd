//! The stratified bootstrap: n - 1 draws from each subject of n items.
//!
//! Drawing n would shrink each subject's variance by (n - 1) / n, and that bias does not average
//! out over many small subjects.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use statrs::distribution::{Binomial, Discrete};

use super::{Intervals, Stratum, Tally};

/// The standard error must be this many times the most that one item can move the average. For one
/// subject, that asks for n p (1 - p) of about 16.
pub(super) const ITEMS_PER_STANDARD_ERROR: f64 = 4.0;

/// Whether the resamples would spread as new samples do. They do not where items are few, nearly
/// all right or all wrong, or where a small subject carries much of the weight.
pub(super) fn is_sound(strata: &[Stratum]) -> bool {
    let variance = |stratum: &Stratum| {
        let accuracy = stratum.tally.accuracy();
        stratum.weight().powi(2) * accuracy * (1.0 - accuracy) / (stratum.tally.items - 1) as f64
    };
    if strata.iter().any(|stratum| stratum.tally.items < 2) {
        return false;
    }
    let standard_error = strata.iter().map(variance).sum::<f64>().sqrt();
    strata.iter().all(|stratum| standard_error * stratum.divisor as f64 >= ITEMS_PER_STANDARD_ERROR)
}

pub(super) fn interval(strata: &[Stratum], settings: &Intervals) -> (f64, f64) {
    let mut random = ChaCha8Rng::seed_from_u64(settings.seed);
    let mut averages = vec![0.0; settings.resamples];
    for stratum in strata {
        let cumulative = right_in_resample(stratum.tally);
        let per_right = stratum.weight() / (stratum.tally.items - 1) as f64;
        for average in &mut averages {
            let draw: f64 = random.random();
            *average += per_right * cumulative.partition_point(|&chance| chance <= draw) as f64;
        }
    }
    let (low, high) = settings.percentiles(&mut averages);
    (low, high.min(1.0))
}

/// The chance of at most 0, 1, .. n - 2 right items in a resample. The count is binomial, so one
/// look-up here stands for n - 1 draws.
fn right_in_resample(tally: Tally) -> Vec<f64> {
    let draws = tally.items - 1;
    let count = Binomial::new(tally.accuracy(), draws).expect("an accuracy is a probability");
    let accumulate = |sum: &mut f64, right| {
        *sum += count.pmf(right);
        Some(*sum)
    };
    (0..draws).scan(0.0, accumulate).collect()
}

impl Intervals {
    /// The ends of the interval, from the figures of the resamples.
    pub(super) fn percentiles(&self, figures: &mut [f64]) -> (f64, f64) {
        figures.sort_unstable_by(f64::total_cmp);
        let last = figures.len() - 1;
        let tail = ((1.0 - self.confidence) / 2.0 * last as f64).round() as usize;
        (figures[tail], figures[last - tail])
    }
}
