//! Why an item was missed.

use clap::ValueEnum;
use serde::Serialize;

use super::{Case, Consensus, Favourites};
use crate::benchmark::Scoring;
use crate::benchmark::design::places;
use crate::marking::Outcome;
use crate::report::warning::{LEAST_LETTER_MASS, repeats_an_option};

/// The probability from which a wrong pick is confident.
const SURE: f64 = 0.8;
/// The most by which a wrong pick leads the key in a near tie.
const NEAR: f64 = 0.1;

/// A miss has the first that applies: faults of the item and the prompt come before the model's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Cause {
    DuplicateOptions,
    ModelsAgree,
    LostShots,
    OutsideLetters,
    TooFew,
    TooMany,
    FollowsLetter,
    ConfidentlyWrong,
    NearTie,
    Wrong,
}

impl Cause {
    pub(super) fn of(
        case: &Case,
        scoring: Scoring,
        favourites: &Favourites,
        consensus: &Consensus,
    ) -> Option<Self> {
        let outcome @ Outcome { item, record, mark } = case.wrong().next()?;
        if record.logprobs.is_empty() {
            return Some(Self::Wrong);
        }
        let (key, picked) = (item.answer.as_deref()?, &*mark.prediction);
        let probabilities = case.probabilities(scoring);
        let among = |these: &str, but: &str| -> Vec<f64> {
            let these = these.replace(|letter| but.contains(letter), "");
            places(&these).map(|option| probabilities[option]).collect()
        };
        let least_wrong = among(picked, key).into_iter().fold(1.0, f64::min);
        let best_missed = among(key, picked).into_iter().fold(0.0, f64::max);
        let rules = [
            (Self::DuplicateOptions, repeats_an_option(outcome)),
            (Self::ModelsAgree, consensus.doubts(item)),
            (Self::LostShots, record.shots_dropped > 0),
            (Self::OutsideLetters, mark.letter_mass.is_some_and(|mass| mass < LEAST_LETTER_MASS)),
            (Self::TooFew, picked.len() < key.len()),
            (Self::TooMany, picked.len() > key.len()),
            (Self::FollowsLetter, favourites.explain(case)),
            (Self::ConfidentlyWrong, least_wrong >= SURE),
            (Self::NearTie, (least_wrong - best_missed).abs() < NEAR),
        ];
        Some(
            rules.into_iter().find(|(_, applies)| *applies).map_or(Self::Wrong, |(cause, _)| cause),
        )
    }

    pub fn label(self) -> &'static str {
        self.words()[0]
    }

    /// What it means, and what to do.
    pub fn advice(self) -> &'static str {
        self.words()[1]
    }

    fn words(self) -> [&'static str; 2] {
        match self {
            Self::DuplicateOptions => {
                ["suspect: duplicate options", "Two options have one text. Mend the item."]
            }
            Self::ModelsAgree => [
                "suspect: models agree",
                "Every compared model gives the same other answer. Check the key.",
            ],
            Self::LostShots => {
                ["lost shots", "The prompt was shortened to fit. Use a longer --context."]
            }
            Self::OutsideLetters => [
                "outside the letters",
                "The model would rather write something else. Try more --shots, or another form.",
            ],
            Self::TooFew => ["picked too few", "The key has more options. Try another --multi."],
            Self::TooMany => ["picked too many", "The key has fewer options. Try another --multi."],
            Self::FollowsLetter => [
                "follows the letter",
                "The answer goes with a letter, not an option. Try --debias or --style cloze.",
            ],
            Self::ConfidentlyWrong => [
                "confidently wrong",
                "A wrong option got 80% or more. Read these for false beliefs and wrong keys.",
            ],
            Self::NearTie => {
                ["near tie", "The key was within 10 points. Any small change flips these."]
            }
            Self::Wrong => ["simply wrong", "No other cause applies."],
        }
    }
}
