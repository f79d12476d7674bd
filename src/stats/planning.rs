//! How many items a question takes.

use statrs::distribution::{ContinuousCDF, Normal};

use super::{Estimate, Intervals, normal_reach};

const POWER: f64 = 0.8;

/// The items with which a two-sided test at `alpha` finds a true `gap` four times in five.
/// `variance` is that of one item's difference.
pub fn items_needed(variance: f64, gap: f64, alpha: f64) -> u64 {
    let reach = normal_reach(1.0 - alpha) + Normal::standard().inverse_cdf(POWER);
    (variance * (reach / gap).powi(2)).ceil() as u64
}

impl Intervals {
    /// The variance of one item that an interval over so many implies. Unlike the observed one, it
    /// is not 0 where nothing flipped.
    pub fn implied_variance(&self, estimate: &Estimate, items: usize) -> f64 {
        let error = (estimate.high - estimate.low) / (2.0 * normal_reach(self.confidence));
        error.powi(2) * items as f64
    }
}
