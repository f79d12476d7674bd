//! Picks the letters whose probability is at least some share of the likeliest one's.

use super::letters;

/// For a benchmark with too few dev items to fit one.
pub const FIXED_THRESHOLD: f64 = 0.3;
pub const LEAST_DEV_ITEMS: usize = 10;

pub(super) fn pick(logprobs: &[f64], threshold: f64) -> String {
    let top = logprobs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    letters(logprobs, |logprob| logprob >= top + threshold.ln())
}

/// The hundredth with the most exact matches on these letters' log-probabilities and keys. Of
/// equals, the nearest to the fixed one.
pub fn fit_threshold(dev: &[(Vec<f64>, &str)]) -> f64 {
    let rank = |threshold: f64| {
        let matches = dev.iter().filter(|(logprobs, key)| pick(logprobs, threshold) == *key);
        matches.count() as f64 - (threshold - FIXED_THRESHOLD).abs()
    };
    let candidates = (1..=100).map(|hundredths| f64::from(hundredths) / 100.0);
    candidates.max_by(|a, b| rank(*a).total_cmp(&rank(*b))).unwrap_or(FIXED_THRESHOLD)
}
