//! Logits to log-probabilities, or to the next token.

use super::Sampling;

pub const BROKEN: &str = "the model's logits are not finite: its file may be damaged";
/// Terms this far below the highest add less than 1e-7 between them, even in a vocabulary of
/// 262,144 tokens.
const NEGLIGIBLE: f32 = -29.0;

/// The logarithm of the sum of the exponentials, which is not finite if the logits are broken.
pub fn log_normalizer(logits: &[f32]) -> f64 {
    let highest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let gaps = logits.iter().map(|logit| logit - highest);
    let terms = gaps.map(|gap| if gap < NEGLIGIBLE { 0.0 } else { f64::from(gap.exp()) });
    f64::from(highest) + terms.sum::<f64>().ln()
}

/// The first token with the highest logit, unless the logits are broken.
pub fn likeliest(logits: &[f32]) -> Option<usize> {
    let highest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let has_nan = logits.iter().fold(false, |found, logit| found | logit.is_nan());
    logits.iter().position(|&logit| logit == highest).filter(|_| highest.is_finite() && !has_nan)
}

/// The token on which `luck`, from 0 to 1, falls.
pub fn draw(logits: &[f32], highest: f32, how: &Sampling, luck: f64) -> usize {
    let gaps = logits.iter().map(|logit| f64::from(logit - highest) / how.temperature).enumerate();
    let mut weights: Vec<(usize, f64)> = gaps
        .filter(|&(_, gap)| gap >= NEGLIGIBLE.into())
        .map(|(at, gap)| (at, gap.exp()))
        .collect();
    let total = |weights: &[(usize, f64)]| weights.iter().map(|(_, weight)| weight).sum::<f64>();
    let reaching = |weights: &[(usize, f64)], mut left: f64| {
        let reaches = |(_, weight): &(usize, f64)| {
            left -= weight;
            left <= 0.0
        };
        weights.iter().position(reaches).unwrap_or(weights.len() - 1)
    };
    if how.top_p < 1.0 {
        let (all, count) = (total(&weights), weights.len() as f64);
        // Tokens that all together hold less than what is left out need no sorting.
        weights.retain(|&(_, weight)| weight >= all * (1.0 - how.top_p) / count);
        weights.sort_by(|a, b| b.1.total_cmp(&a.1));
        weights.truncate(reaching(&weights, all * how.top_p) + 1);
    }
    weights[reaching(&weights, total(&weights) * luck)].0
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
            assert_eq!(likeliest(&[0.0, broken]), None);
        }
    }

    #[test]
    fn draws_follow_the_tempered_probabilities_of_the_likeliest_tokens() {
        let logits = [0.1f32, 0.6, 0.0, 0.3].map(f32::ln);
        let counts = |temperature, top_p| {
            let (how, mut counts) = (Sampling { temperature, top_p, seed: 0 }, [0; 4]);
            for step in 0..1380 {
                counts[draw(&logits, logits[1], &how, (f64::from(step) + 0.5) / 1380.0)] += 1;
            }
            counts
        };
        assert_eq!(counts(1.0, 1.0), [138, 828, 0, 414]);
        // The squares: 1, 36 and 9 of 46.
        assert_eq!(counts(0.5, 1.0), [30, 1080, 0, 270]);
        assert_eq!(counts(1.0, 0.8), [0, 920, 0, 460]);
        assert_eq!(counts(1.0, 1e-20), [0, 1380, 0, 0]);
    }
}
