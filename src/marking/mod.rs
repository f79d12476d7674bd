//! What the log-probabilities of an item's letters say.

use crate::dataset::{Item, letter};

#[derive(Debug, Clone, PartialEq)]
pub struct Mark {
    /// The likeliest letter. A tie goes to the first, as in the publishers' code.
    pub prediction: String,
    /// Unset for an item without a key.
    pub right: Option<bool>,
    /// Whether another letter is exactly as likely as the prediction.
    pub tied: bool,
    /// The probability that the next token is any of the letters.
    pub letter_mass: f64,
}

/// Marks an item from a finite log-probability for each of its options.
pub fn mark(item: &Item, logprobs: &[f64]) -> Mark {
    let top = logprobs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let mut likeliest = (0..logprobs.len()).filter(|&option| logprobs[option] == top);
    let prediction: String = likeliest.next().map(letter).into_iter().collect();
    Mark {
        right: item.answer.as_ref().map(|key| *key == prediction),
        prediction,
        tied: likeliest.next().is_some(),
        letter_mass: logprobs.iter().map(|logprob| logprob.exp()).sum(),
    }
}

/// The chance that a blind guess is right.
pub fn chance(item: &Item) -> f64 {
    1.0 / item.options.len() as f64
}
