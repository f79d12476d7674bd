//! Tells an answer that goes with a letter from one that goes with an option.

use std::collections::BTreeMap;

use super::{Case, Row};
use crate::benchmark::Style;
use crate::marking::Outcome;
use crate::report::{Letter, Picks, Position};

/// The standard errors by which a favourite letter's picks outnumber its keys.
const BEYOND_LUCK: f64 = 3.0;

/// What an item shows of a liking for a letter.
#[derive(Clone, Copy)]
pub(super) enum Pull {
    Nothing,
    /// The letter of its answer, where it was put in one order.
    To(char),
    /// An item that was put in several orders is its own evidence.
    Evident,
}

impl Pull {
    pub fn of(case: &Case) -> Self {
        let (all, miss) = (&case.outcomes, case.outcome());
        if case.item().multi || case.item().is_free_form() {
            return Self::Nothing;
        }
        if all.iter().all(|other| other.record.order == miss.record.order) {
            return shown(miss).map_or(Self::Nothing, Self::To);
        }
        let by_letter = commonest(all.iter().map(shown));
        let by_option = commonest(all.iter().map(|one| &one.mark.prediction));
        if 2 * by_letter > all.len() && by_letter > by_option {
            Self::Evident
        } else {
            Self::Nothing
        }
    }
}

/// What [`Favourites`] are found from.
#[derive(Default)]
pub(super) struct Census {
    of_run: Picks,
    of_subjects: BTreeMap<u32, Picks>,
}

impl Census {
    pub fn add(&mut self, subject: u32, case: &Case, style: Style) {
        self.of_run.add(&case.outcomes[0], style);
        self.of_subjects.entry(subject).or_default().add(&case.outcomes[0], style);
    }

    pub fn favourites(self) -> Favourites {
        let find = |picks: Picks| {
            let letters = Position::new(picks)?.letters.into_iter();
            Some(letters.filter(|(_, letter)| is_favourite(letter)).map(|(name, _)| name).collect())
        };
        let subjects = self.of_subjects.into_iter();
        let of_subjects = subjects.filter_map(|(subject, picks)| Some((subject, find(picks)?)));
        Favourites { of_run: find(self.of_run), of_subjects: of_subjects.collect() }
    }
}

/// The letters that are picked at least twice as often as they are the key, so that most such picks
/// are for the letter's sake. A subject may have its own, as it has its own shots.
pub(super) struct Favourites {
    /// Unset where no letters are scored.
    of_run: Option<Vec<char>>,
    of_subjects: BTreeMap<u32, Vec<char>>,
}

impl Favourites {
    pub fn explain(&self, row: &Row) -> bool {
        let Some(of_run) = &self.of_run else { return false };
        let of_subject = self.of_subjects.get(&row.subject).into_iter().flatten();
        match row.pull {
            Pull::Nothing => false,
            Pull::To(letter) => of_run.iter().chain(of_subject).any(|&other| other == letter),
            Pull::Evident => true,
        }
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
