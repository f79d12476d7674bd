//! Why an item was missed.

use std::cmp::Ordering;

use clap::ValueEnum;
use serde::Serialize;

use super::Case;
use crate::benchmark::Scoring;
use crate::benchmark::design::places;
use crate::engine::Ending;
use crate::marking::{Miss, Outcome};
use crate::report::warning::{LEAST_LETTER_MASS, repeats_an_option};

/// The probability from which a wrong pick is confident.
const SURE: f64 = 0.8;
/// The most by which a wrong pick leads the key in a near tie.
const NEAR: f64 = 0.1;
/// The ROUGE-L below which a text has little of its reference.
const LITTLE_OVERLAP: f64 = 0.3;

/// A miss has the first that applies: a missing answer, then faults of the item and the prompt, and
/// then the model's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Cause {
    CutOff,
    Unparsed,
    OutOfRange,
    DuplicateOptions,
    ModelsAgree,
    LostShots,
    OutsideLetters,
    TooFew,
    TooMany,
    FollowsLetter,
    ConfidentlyWrong,
    NearTie,
    FailedTests,
    LowOverlap,
    PartialOverlap,
    Wrong,
}

impl Cause {
    /// The first of those that an item shows by itself.
    pub(super) fn of(case: &Case, scoring: Scoring) -> Option<Self> {
        let outcome @ Outcome { item, record, mark } = case.wrong().next()?;
        let response = record.response.as_deref();
        let is_cut_off = match mark.miss {
            Some(miss) => miss == Miss::CutOff,
            None => response.is_some_and(|reasoning| reasoning.ending == Ending::CutOff),
        };
        let letters = item.answer.as_deref().filter(|_| !item.is_free_form());
        let sizes = letters.map(|key| mark.prediction.len().cmp(&key.len()));
        let rivals =
            letters.and_then(|key| rivals(&case.probabilities(scoring), &mark.prediction, key));
        let rules = [
            (Self::CutOff, is_cut_off),
            (Self::Unparsed, mark.miss == Some(Miss::Unparsed)),
            (Self::OutOfRange, mark.miss == Some(Miss::OutOfRange)),
            (Self::DuplicateOptions, repeats_an_option(outcome)),
            (Self::LostShots, record.shots_dropped > 0),
            (Self::OutsideLetters, mark.letter_mass.is_some_and(|mass| mass < LEAST_LETTER_MASS)),
            (Self::TooFew, sizes == Some(Ordering::Less)),
            (Self::TooMany, sizes == Some(Ordering::Greater)),
            (Self::ConfidentlyWrong, rivals.is_some_and(|(wrong, _)| wrong >= SURE)),
            (Self::NearTie, rivals.is_some_and(|(wrong, missed)| (wrong - missed).abs() < NEAR)),
            (Self::FailedTests, response.is_some_and(|code| code.passed == Some(false))),
            (Self::LowOverlap, case.rouge_l().is_some_and(|share| share < LITTLE_OVERLAP)),
            (Self::PartialOverlap, case.rouge_l().is_some()),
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
            Self::CutOff => ["cut off", "The text reached the length limit. Raise --new-tokens."],
            Self::Unparsed => {
                ["unparsed", "No answer was found in the text. Show the form with --shots."]
            }
            Self::OutOfRange => ["out of range", "The text names a letter that is no option's."],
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
            Self::TooFew => [
                "picked too few",
                "The key has more options. Try more --shots, or another --multi.",
            ],
            Self::TooMany => [
                "picked too many",
                "The key has fewer options. Try more --shots, or another --multi.",
            ],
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
            Self::FailedTests => {
                ["failed the tests", "The code raised an error, or ran past a limit."]
            }
            Self::LowOverlap => {
                ["far from the reference", "Its ROUGE-L is under 30%. Read these first."]
            }
            Self::PartialOverlap => [
                "partly like the reference",
                "It may be right in other words, which a judge can tell.",
            ],
            Self::Wrong => ["simply wrong", "No other cause applies."],
        }
    }
}

/// The probabilities of the least likely wrong pick, and of the likeliest right option left out.
fn rivals(probabilities: &[f64], picked: &str, key: &str) -> Option<(f64, f64)> {
    let among = |these: &str, but: &str| -> Vec<f64> {
        let these = these.replace(|letter| but.contains(letter), "");
        places(&these).filter_map(|option| probabilities.get(option).copied()).collect()
    };
    let wrong = among(picked, key).into_iter().reduce(f64::min);
    wrong.zip(among(key, picked).into_iter().reduce(f64::max))
}
