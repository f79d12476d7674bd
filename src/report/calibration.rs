//! Whether the model is right as often as it is sure.

use serde::Serialize;

use super::wording::{number, percent};
use crate::benchmark::design::places;
use crate::benchmark::{Normalization, Scoring};
use crate::marking::Outcome;
use crate::stats::softmax;

const BINS: usize = 10;

/// Of the marked single-choice answers, with each one's probabilities scaled to add up to 1.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Calibration {
    /// One for each item, seed and order.
    pub answers: usize,
    /// The expected calibration error: the mean gap between a bin's confidence and its accuracy.
    pub ece: f64,
    /// The mean squared distance from the key, from 0 to 2.
    pub brier: f64,
    pub key_probability: f64,
    /// The bins that have answers.
    pub reliability: Vec<Bin>,
}

/// The answers whose probability is above `from` and up to `to`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Bin {
    pub from: f64,
    pub to: f64,
    pub answers: usize,
    pub confidence: f64,
    pub accuracy: f64,
}

/// What a [`Calibration`] is made from.
#[derive(Default)]
pub(super) struct Confidences {
    brier: f64,
    key_probability: f64,
    /// Of each bin: its answers, their probabilities, and how many are right.
    sums: [(usize, f64, f64); BINS],
}

impl Confidences {
    pub fn add(&mut self, Outcome { item, record, mark }: &Outcome, scoring: Scoring) {
        // A log-probability per character is none of an answer, and a written answer has none.
        if scoring.check.is_some()
            || scoring.normalization.is_some_and(|by| by != Normalization::None)
            || item.multi
        {
            return;
        }
        let Some((key, picked)) = item.key_places().zip(places(&mark.prediction)).next() else {
            return;
        };
        let chances = softmax(&record.logprobs);
        let miss = |(at, chance): (usize, &f64)| (chance - f64::from(at == key)).powi(2);
        self.brier += chances.iter().enumerate().map(miss).sum::<f64>();
        self.key_probability += chances[key];
        let bin = ((chances[picked] * BINS as f64).ceil() as usize).clamp(1, BINS) - 1;
        let bin = &mut self.sums[bin];
        *bin = (bin.0 + 1, bin.1 + chances[picked], bin.2 + f64::from(picked == key));
    }
}

impl Calibration {
    pub(super) fn new(Confidences { brier, key_probability, sums }: Confidences) -> Option<Self> {
        let bin = |(at, (answers, confidence, right)): (usize, (usize, f64, f64))| Bin {
            from: at as f64 / BINS as f64,
            to: (at + 1) as f64 / BINS as f64,
            answers,
            confidence: confidence / answers as f64,
            accuracy: right / answers as f64,
        };
        let filled = sums.into_iter().enumerate().filter(|(_, (answers, ..))| *answers > 0);
        let reliability: Vec<Bin> = filled.map(bin).collect();
        let answers: usize = reliability.iter().map(|bin| bin.answers).sum();
        let gaps = reliability
            .iter()
            .map(|bin| bin.answers as f64 * (bin.confidence - bin.accuracy).abs());
        let [ece, brier, key_probability] =
            [gaps.sum(), brier, key_probability].map(|sum| sum / answers as f64);
        (answers > 0).then_some(Self { answers, ece, brier, key_probability, reliability })
    }

    pub(super) fn fact(&self) -> String {
        let (key, ece) = (percent(self.key_probability), percent(self.ece));
        format!("the key gets {key} on average; ECE {ece}, Brier score {:.3}", self.brier)
    }

    pub(super) fn table(&self) -> Vec<Vec<String>> {
        let row = |bin: &Bin| {
            let name = format!("{:.0}-{:.0}%", 100.0 * bin.from, 100.0 * bin.to);
            vec![name, number(bin.answers), percent(bin.confidence), percent(bin.accuracy)]
        };
        let header = ["Confidence", "Answers", "Mean", "Right"].map(String::from).into();
        std::iter::once(header).chain(self.reliability.iter().map(row)).collect()
    }
}
