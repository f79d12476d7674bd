//! The interval for the difference between two runs on the same items.

use super::bootstrap::ITEMS_PER_STANDARD_ERROR;
use super::bounded::{self, Drawn};
use super::{Estimate, Intervals, Unit};

/// A resample may be smaller than the data, and so faster, as long as it holds this many.
const ENOUGH_FLIPS: f64 = 1000.0;

/// Each unit of `run` less the same unit of `base`, subject by subject.
pub fn differences(base: &[Vec<Unit>], run: &[Vec<Unit>]) -> Vec<Vec<Unit>> {
    let less = |(base, run): (&Unit, &Unit)| Unit { sum: run.sum - base.sum, ..*base };
    base.iter().zip(run).map(|(base, run)| base.iter().zip(run).map(less).collect()).collect()
}

impl Intervals {
    /// The weighted mean of the [`differences`] between values from 0 to `most`, if there are any.
    ///
    /// ```
    /// use logitmark::stats::{Intervals, Unit};
    ///
    /// let no_flips = vec![Unit { sum: 0.0, weight: 1.0 }; 200];
    /// let difference = Intervals::default().difference(&[no_flips], 1.0).unwrap();
    /// assert!(difference.low < -0.018 && difference.high > 0.018);
    /// ```
    pub fn difference(&self, subjects: &[Vec<Unit>], most: f64) -> Option<Estimate> {
        let heaviest = subjects.iter().flatten().map(|unit| unit.weight).reduce(f64::max)?;
        let squares = |units: &Vec<Unit>| {
            let mean = Unit::total(units.iter().copied()).mean();
            units.iter().map(|unit| (unit.sum - mean * unit.weight).powi(2)).sum::<f64>()
        };
        // Resamples show only the flips that happened, which mislead when they are few.
        let spread = subjects.iter().map(squares).sum::<f64>().sqrt();
        let is_sound = spread >= ITEMS_PER_STANDARD_ERROR * heaviest * most
            && subjects.iter().all(|units| units.len() > 1);
        Some(if is_sound {
            let terms = |unit: &Unit| [(0, unit.sum), (1, unit.weight)];
            let flips = (spread / (heaviest * most)).powi(2);
            let largest = subjects.iter().map(Vec::len).max().unwrap_or(0);
            let most_draws = (largest as f64 * ENOUGH_FLIPS / flips).ceil() as usize;
            self.resample(subjects, most_draws, 2, terms, |totals| totals[0] / totals[1])
        } else {
            bounded::estimate(&Drawn::endless(subjects), (-most, most), self.confidence)
        })
    }

    /// The same for a series with no bounds, such as a text's passages. It needs two of them.
    pub fn series_difference(&self, series: &[Unit]) -> Option<Estimate> {
        let mean = self.series_mean(series)?;
        Some(Estimate { low: 2.0 * mean.value - mean.high, ..mean })
    }
}
