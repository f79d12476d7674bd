//! Numbers in, estimates out. `docs/statistics.md` gives the methods and their measured coverage.

mod bootstrap;
mod bounded;
mod kappa;
mod logs;
mod means;
mod paired;
mod planning;
mod ratings;
mod reweighting;
mod score;
mod significance;
mod survey;
mod sweep;

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal};

pub use kappa::{Distance, Ratings};
pub use logs::{log_sum, softmax};
pub use means::{Unit, blocks};
pub use paired::differences;
pub use planning::items_needed;
pub use ratings::Game;
pub use significance::{Significance, Test, holm};
pub use survey::Survey;
pub use sweep::{SeedNoise, Shares, Sweep};

/// A fraction and its confidence interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
    pub method: Method,
}

impl Estimate {
    /// The same on another scale, which must rise with this one.
    pub fn map(self, scale: impl Fn(f64) -> f64) -> Self {
        Self { value: scale(self.value), low: scale(self.low), high: scale(self.high), ..self }
    }
}

/// How an interval was found.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// Percentiles of resamples drawn within subjects.
    Bootstrap,
    /// Wilson's score interval, extended to items of unequal weight.
    Wilson,
    /// Tango's score interval for a difference, extended to any values within known bounds.
    Score,
    /// Student's t over stretches of a series.
    Student,
}

/// The marked items of one subject.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tally {
    pub items: u64,
    pub right: u64,
}

impl Tally {
    fn accuracy(self) -> f64 {
        self.right as f64 / self.items as f64
    }
}

/// How intervals are made. The same settings and tallies always give the same interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Intervals {
    /// Strictly between 0 and 1.
    pub confidence: f64,
    /// At least 1.
    pub resamples: usize,
    pub seed: u64,
}

impl Default for Intervals {
    fn default() -> Self {
        Self { confidence: 0.95, resamples: 10_000, seed: 0 }
    }
}

impl Intervals {
    /// The share of all items that are right, if there are any items.
    ///
    /// ```
    /// use logitmark::stats::{Intervals, Tally};
    ///
    /// let perfect = Intervals::default().micro(&[Tally { items: 20, right: 20 }]).unwrap();
    /// assert_eq!((perfect.value, perfect.high), (1.0, 1.0));
    /// assert!(perfect.low < 0.85);
    /// ```
    pub fn micro(&self, subjects: &[Tally]) -> Option<Estimate> {
        let items: u64 = subjects.iter().map(|subject| subject.items).sum();
        self.estimate(subjects, |_| items)
    }

    /// The mean accuracy of the subjects that have items, if any does.
    pub fn macro_average(&self, subjects: &[Tally]) -> Option<Estimate> {
        let count = subjects.iter().filter(|subject| subject.items > 0).count() as u64;
        self.estimate(subjects, |subject| count * subject.items)
    }

    fn estimate(&self, subjects: &[Tally], divisor: impl Fn(Tally) -> u64) -> Option<Estimate> {
        let mut strata: Vec<Stratum> = subjects
            .iter()
            .filter(|tally| tally.items > 0)
            .map(|&tally| Stratum { divisor: divisor(tally), tally })
            .collect();
        if strata.is_empty() {
            return None;
        }
        // Neither the random draws nor the rounding may depend on the caller's order.
        strata.sort_unstable();
        let pools = pool(&strata);
        let (method, (low, high)) = if bootstrap::is_sound(&strata) {
            (Method::Bootstrap, bootstrap::interval(&strata, self))
        } else {
            (Method::Wilson, score::interval(&pools, self.confidence))
        };
        let value = weighted_mean(&pools, |pool| pool.tally.accuracy());
        Some(Estimate { value, low: low.min(value), high: high.max(value), method })
    }
}

/// How many standard errors a normal interval reaches to each side.
fn normal_reach(confidence: f64) -> f64 {
    Normal::standard().inverse_cdf((1.0 + confidence) / 2.0)
}

/// Items of which each right one adds `1 / divisor` to an average.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Stratum {
    divisor: u64,
    tally: Tally,
}

impl Stratum {
    fn weight(&self) -> f64 {
        self.tally.items as f64 / self.divisor as f64
    }
}

/// Joins the sorted strata whose items weigh the same.
fn pool(strata: &[Stratum]) -> Vec<Stratum> {
    let join = |same: &[Stratum]| {
        let items = same.iter().map(|stratum| stratum.tally.items).sum();
        let right = same.iter().map(|stratum| stratum.tally.right).sum();
        Stratum { divisor: same[0].divisor, tally: Tally { items, right } }
    };
    strata.chunk_by(|a, b| a.divisor == b.divisor).map(join).collect()
}

/// Divides by the weights' sum, which rounding keeps from being 1, so that all right is exactly 1.
fn weighted_mean(strata: &[Stratum], mut accuracy: impl FnMut(&Stratum) -> f64) -> f64 {
    let sum: f64 = strata.iter().map(|stratum| stratum.weight() * accuracy(stratum)).sum();
    sum / strata.iter().map(Stratum::weight).sum::<f64>()
}
