//! Logits to log-probabilities.

/// The logarithm of the sum of the exponentials, which is not finite if the logits are broken.
pub fn log_normalizer(logits: &[f32]) -> f64 {
    // Terms this far below the highest add less than 1e-7 between them, even in a vocabulary of
    // 262,144 tokens.
    const NEGLIGIBLE: f32 = -29.0;
    let highest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let gaps = logits.iter().map(|logit| logit - highest);
    let terms = gaps.map(|gap| if gap < NEGLIGIBLE { 0.0 } else { f64::from(gap.exp()) });
    f64::from(highest) + terms.sum::<f64>().ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_logits_do_not_overflow_and_broken_ones_show() {
        let expected = 1000.0 + (1.0 + (-1.0f64).exp()).ln();
        assert!((log_normalizer(&[999.0, f32::NEG_INFINITY, 1000.0]) - expected).abs() < 1e-7);
        for broken in [f32::NAN, f32::INFINITY] {
            assert!(!log_normalizer(&[0.0, broken]).is_finite());
        }
    }
}
