//! Tells an answer that goes with a letter from one that goes with an option.

use std::collections::BTreeMap;

use super::{Case, Cases};
use crate::marking::Outcome;
use crate::report::{Letter, Position};

/// The standard errors by which a favourite letter's picks outnumber its keys.
const BEYOND_LUCK: f64 = 3.0;

/// The letters that are picked at least twice as often as they are the key, so that most such picks
/// are for the letter's sake. A subject may have its own, as it has its own shots.
pub(super) struct Favourites<'a> {
    /// Unset where no letters are scored.
    of_run: Option<Vec<char>>,
    of_subjects: BTreeMap<&'a str, Vec<char>>,
}

impl<'a> Favourites<'a> {
    pub fn new(cases: &Cases<'a>) -> Self {
        let style = cases.run.manifest.benchmark.scoring.style();
        let find = |cases: &[Case]| {
            let letters = Position::new(cases.iter().map(|case| &case.outcomes[0]), style)?.letters;
            Some(
                letters
                    .into_iter()
                    .filter(|(_, letter)| is_favourite(letter))
                    .map(|(name, _)| name)
                    .collect(),
            )
        };
        let subjects = cases.all.chunk_by(|a, b| a.item().subject == b.item().subject);
        let of_subject = |cases: &[Case<'a>]| Some((&*cases[0].item().subject, find(cases)?));
        Self { of_run: find(&cases.all), of_subjects: subjects.filter_map(of_subject).collect() }
    }

    /// An item that was put in several orders is its own evidence.
    pub fn explain(&self, case: &Case) -> bool {
        let Some(of_run) = self.of_run.as_ref().filter(|_| !case.item().multi) else {
            return false;
        };
        let (all, miss) = (&case.outcomes, case.outcome());
        if all.iter().all(|other| other.record.order == miss.record.order) {
            let of_subject = self.of_subjects.get(&*miss.item.subject).into_iter().flatten();
            return of_run.iter().chain(of_subject).any(|letter| Some(*letter) == shown(miss));
        }
        let by_letter = commonest(all.iter().map(shown));
        2 * by_letter > all.len()
            && by_letter > commonest(all.iter().map(|one| &one.mark.prediction))
    }
}

/// As in McNemar's test, only the answers that are the letter or its key, but not both, can tell.
fn is_favourite(letter: &Letter) -> bool {
    let (picks, keys) = (letter.picks as f64, letter.keys as f64);
    let telling = picks + keys - 2.0 * keys * letter.recall.unwrap_or(0.0);
    picks >= 2.0 * keys && picks - keys > BEYOND_LUCK * telling.sqrt()
}

fn shown(outcome: &Outcome) -> Option<char> {
    outcome.record.shown(&outcome.mark.prediction).next()
}

/// How often the commonest of them occurs.
fn commonest(answers: impl Iterator<Item = impl Ord>) -> usize {
    let mut counts = BTreeMap::new();
    answers.for_each(|answer| *counts.entry(answer).or_default() += 1);
    counts.into_values().max().unwrap_or(0)
}
