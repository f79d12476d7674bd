//! A run's items one by one, each miss with its likely cause. `docs/diagnosis.md` has the rules.

mod cause;
mod consensus;
mod letters;
mod prompts;
mod rows;
mod selection;
mod shares;
mod tally;

use anyhow::Result;
use indexmap::IndexSet;

use crate::compare::Order;
use crate::dataset::{Item, hash_of};
use crate::marking::{self, Outcome};
use crate::record::{Run, Whole};
pub use cause::Cause;
use letters::{Census, Pull};
pub(crate) use prompts::Prompts;
pub use selection::{Selection, Show};
pub use tally::Tally;

/// The scored items of one run, which are known by their places in it.
pub struct Cases<'a> {
    pub run: &'a Run,
    /// Whether the compared models err so alike that their agreement was left out of the causes.
    pub are_relatives: bool,
    /// Where the first run's items are in this one.
    pub(crate) order: Order,
    rows: Vec<Option<Row>>,
    subjects: IndexSet<String>,
}

/// What is held of a [`Case`].
#[derive(Clone, Copy)]
struct Row {
    subject: u32,
    cause: Option<Cause>,
    pull: Pull,
    /// The hash of a miss's answer, if it has one and the same in all its prompts.
    steady_miss: Option<u64>,
    share_right: Option<f64>,
    has_repeats: bool,
    is_unstable: bool,
    is_flipped: bool,
}

pub struct Case<'a> {
    /// One for each seed and order.
    pub outcomes: Vec<Outcome<'a>>,
    /// Set for a miss: an item that is wrong in any of its prompts.
    pub cause: Option<Cause>,
    /// Whether another of the runs has it right more often, or less.
    pub is_flipped: bool,
}

impl<'a> Cases<'a> {
    /// Those of each run, in the light of the others, which must be on the same items.
    pub fn of(runs: &[&'a Run]) -> Result<Vec<Self>> {
        let sheets = runs.iter().map(|run| Ok(Self::alone(run, Order::of(runs[0], run)?)));
        let mut sheets = sheets.collect::<Result<Vec<_>>>()?;
        consensus::blame_keys(&mut sheets);
        for place in 0..runs.first().map_or(0, |first| first.items.len()) {
            let mut shares = sheets.iter().filter_map(|sheet| sheet.paired(place)?.share_right);
            if shares.next().is_some_and(|first| shares.any(|share| share != first)) {
                rows_of(&mut sheets, place).for_each(|row| row.is_flipped = true);
            }
        }
        Ok(sheets)
    }

    fn alone(run: &'a Run, order: Order) -> Self {
        let scoring = run.manifest.benchmark.scoring;
        let (mut rows, mut subjects) = (vec![None; run.items.len()], IndexSet::new());
        let mut census = Census::default();
        for whole in run.wholes() {
            for (place, outcomes) in marking::repeats_in(run, &whole) {
                let case = Case { outcomes, cause: None, is_flipped: false };
                let subject = subjects.insert_full(case.item().subject.clone()).0 as u32;
                let (cause, is_unstable) = (Cause::of(&case, scoring), case.is_unstable());
                let answer = &case.outcome().mark.prediction;
                let is_steady_miss = cause.is_some() && !is_unstable && !answer.is_empty();
                census.add(subject, &case, scoring.style());
                rows[place] = Some(Row {
                    subject,
                    cause,
                    pull: Pull::of(&case),
                    steady_miss: is_steady_miss.then(|| hash_of(answer)),
                    share_right: case.share_right(),
                    has_repeats: case.outcomes.len() > 1,
                    is_unstable,
                    is_flipped: false,
                });
            }
        }
        let favourites = census.favourites();
        let explained = rows.iter_mut().flatten().filter(|row| favourites.explain(row));
        explained.for_each(|row| row.blame(Cause::FollowsLetter));
        Self { run, are_relatives: false, order, rows, subjects }
    }

    /// Of the scored items, in order.
    pub fn places(&self) -> Vec<usize> {
        (0..self.rows.len()).filter(|&place| self.rows[place].is_some()).collect()
    }

    /// Hands over the case in each of these places, which ascend, without holding them all.
    pub fn visit(
        &self,
        places: &[usize],
        mut on_case: impl FnMut(usize, &Case) -> Result<()>,
    ) -> Result<()> {
        let is_wanted = |place: usize| places.binary_search(&place).is_ok();
        let wholes =
            self.run.items.wholes().take_while(|(own, _)| Some(&own.start) <= places.last());
        for (own, items) in wholes.filter(|(own, _)| own.clone().any(is_wanted)) {
            let whole = self.run.whole(own.start, items);
            let mut cases = self.in_whole(&whole).filter(|(place, _)| is_wanted(*place));
            cases.try_for_each(|(place, case)| on_case(place, &case))?;
        }
        Ok(())
    }

    pub(crate) fn in_whole<'w>(&self, whole: &'w Whole) -> impl Iterator<Item = (usize, Case<'w>)> {
        marking::repeats_in(self.run, whole).map(|(place, outcomes)| {
            let Row { cause, is_flipped, .. } = *self.row(place);
            (place, Case { outcomes, cause, is_flipped })
        })
    }

    fn row(&self, place: usize) -> &Row {
        self.rows[place].as_ref().expect("the item is scored")
    }

    /// Of the item that has this place in the first run.
    fn paired(&self, place: usize) -> Option<&Row> {
        self.rows[self.order.own(place)].as_ref()
    }
}

/// Each run's, of the item that has this place in the first.
fn rows_of<'s>(sheets: &'s mut [Cases], place: usize) -> impl Iterator<Item = &'s mut Row> {
    sheets.iter_mut().filter_map(move |sheet| sheet.rows[sheet.order.own(place)].as_mut())
}

impl Row {
    /// Gives a miss this cause, unless it has an earlier one.
    fn blame(&mut self, cause: Cause) {
        self.cause = self.cause.map(|own| own.min(cause));
    }
}

impl<'a> Case<'a> {
    pub fn item(&self) -> &'a Item {
        self.outcomes[0].item
    }

    /// What stands for the item: its first wrong outcome, or else its first.
    pub fn outcome(&self) -> &Outcome<'a> {
        self.wrong().next().unwrap_or(&self.outcomes[0])
    }

    pub fn wrong(&self) -> impl Iterator<Item = &Outcome<'a>> {
        self.outcomes.iter().filter(|outcome| outcome.mark.right == Some(false))
    }

    /// Whether the answer changes with the seed or the order.
    pub fn is_unstable(&self) -> bool {
        let first = &self.outcomes[0].mark;
        let mut marks = self.outcomes.iter().map(|other| &other.mark);
        marks.any(|mark| (&mark.prediction, mark.right) != (&first.prediction, first.right))
    }

    /// What the model wrote: its answer, or its reasoning.
    pub fn text(&self) -> Option<&'a str> {
        self.outcome().record.response.as_ref().map(|response| &*response.text)
    }

    pub fn rouge_l(&self) -> Option<f64> {
        self.outcome().mark.overlap.as_ref().map(|overlap| overlap.rouge.rouge_l)
    }

    /// Of its prompts. Unset for an item that is not marked right or wrong.
    pub fn share_right(&self) -> Option<f64> {
        let share = 1.0 - self.wrong().count() as f64 / self.outcomes.len() as f64;
        self.outcomes[0].mark.right.map(|_| share)
    }
}
