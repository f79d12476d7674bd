//! How likely the model found each option, whichever method asked it.

use super::Case;
use crate::benchmark::{MultiMethod, Scoring};
use crate::dataset::letter;
use crate::marking::{Outcome, length};
use crate::stats::softmax;

impl Case<'_> {
    /// In the dataset's order. They add up to 1, unless each is an option's chance of being among
    /// several right ones.
    pub fn probabilities(&self, scoring: Scoring) -> Vec<f64> {
        let Outcome { item, record, .. } = self.outcome();
        let options = 0..record.logprobs.len();
        match scoring.method(item) {
            _ if options.is_empty() => Vec::new(),
            Some(MultiMethod::YesNo) => record.logprobs.iter().map(|yes| yes.exp()).collect(),
            Some(MultiMethod::Sets) => {
                let shares = softmax(&record.sets.values().copied().collect::<Vec<_>>());
                let with = |option| {
                    let sets = record.sets.keys().zip(&shares);
                    let sets = sets.filter(|(set, _)| set.contains(letter(option)));
                    sets.fold(0.0, |sum, (_, share)| sum + share)
                };
                options.map(with).collect()
            }
            None | Some(MultiMethod::Threshold) => {
                // Brought to their mean length, texts rank as their normalized scores do.
                let length = |option| length(item, record, option, scoring.normalization) as f64;
                let mean = options.clone().map(length).sum::<f64>() / options.len() as f64;
                let scores = options.map(|option| record.logprobs[option] / length(option) * mean);
                softmax(&scores.collect::<Vec<_>>())
            }
        }
    }
}
