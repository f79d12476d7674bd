//! Probabilities that are held as logarithms.

/// The logarithm of the sum of the probabilities.
pub fn log_sum(logs: &[f64]) -> f64 {
    let (top, total) = top_and_total(logs);
    top + total.ln()
}

/// The probabilities that these log-probabilities have among themselves.
pub fn softmax(logs: &[f64]) -> Vec<f64> {
    let (top, total) = top_and_total(logs);
    logs.iter().map(|log| (log - top).exp() / total).collect()
}

/// The highest, and the sum as a multiple of that one, which cannot round to zero.
fn top_and_total(logs: &[f64]) -> (f64, f64) {
    let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    (top, logs.iter().map(|log| (log - top).exp()).sum())
}
