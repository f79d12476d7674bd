//! A run's items one by one, each miss with its likely cause. `docs/diagnosis.md` has the rules.

mod cause;
mod consensus;
mod letters;
mod prompts;
mod rows;
mod selection;
mod shares;
mod tally;

use std::collections::HashMap;

use anyhow::Result;

use crate::compare::check_same_data;
use crate::dataset::Item;
use crate::marking::{self, Outcome};
use crate::record::Run;
pub use cause::Cause;
use consensus::Consensus;
use letters::Favourites;
pub(crate) use prompts::Prompts;
pub use selection::{Selection, Show};
pub use tally::Tally;

/// The scored items of one run.
pub struct Cases<'a> {
    pub run: &'a Run,
    /// In the items' order.
    pub all: Vec<Case<'a>>,
    /// Whether the compared models err so alike that their agreement was left out of the causes.
    pub are_relatives: bool,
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
        runs.iter().skip(1).try_for_each(|run| check_same_data(runs[0], run))?;
        let unsorted = |run: &&'a Run| {
            let case = |outcomes| Case { outcomes, cause: None, is_flipped: false };
            let all = marking::repeats(run).into_iter().map(case).collect();
            Self { run, all, are_relatives: false }
        };
        let mut sheets: Vec<Self> = runs.iter().map(unsorted).collect();
        let consensus = Consensus::new(&sheets);
        let mut shares = HashMap::<&str, Vec<f64>>::new();
        for case in sheets.iter().flat_map(|sheet| &sheet.all) {
            shares.entry(&case.item().id).or_default().extend(case.share_right());
        }
        for sheet in &mut sheets {
            let (scoring, favourites) =
                (sheet.run.manifest.benchmark.scoring, Favourites::new(sheet));
            sheet.are_relatives = consensus.are_relatives;
            for case in &mut sheet.all {
                case.cause = Cause::of(case, scoring, &favourites, &consensus);
                let shares = &shares[&*case.item().id];
                case.is_flipped = shares.iter().any(|share| *share != shares[0]);
            }
        }
        Ok(sheets)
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
