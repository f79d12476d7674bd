//! All that a report takes from a run's items and records, in one pass that holds none of them.

use super::calibration::Confidences;
use super::classes::Labels;
use super::groups::Members;
use super::position::Picks;
use super::sweep::Flips;
use super::warning::Signs;
use super::{Marks, Misses, Written};
use crate::benchmark::design::{Factor, movable};
use crate::marking::Outcome;
use crate::record::{Manifest, Run};
use crate::stats::Unit;

#[derive(Default)]
pub(super) struct Totals {
    pub records: usize,
    /// Set where options are reordered.
    pub unmoved_items: Option<usize>,
    pub letter_mass: Unit,
    pub members: Members,
    pub labels: Labels,
    pub written: Written,
    pub misses: Misses,
    pub flips: Flips,
    pub picks: Picks,
    pub confidences: Confidences,
    pub signs: Signs,
    last_prompt_id: Option<String>,
}

impl Totals {
    pub fn of(run: &Run) -> (Self, Marks<'_>) {
        let variation = &run.manifest.variation;
        let reorders = variation.design.cyclic || variation.varied.contains(&Factor::Options);
        let mut totals = Self { unmoved_items: reorders.then_some(0), ..Self::default() };
        let marks = Marks::of(run, |place, outcomes| totals.add(place, outcomes, &run.manifest));
        (totals, marks)
    }

    fn add(&mut self, place: usize, outcomes: &[Outcome], manifest: &Manifest) {
        let (item, scoring) = (outcomes[0].item, manifest.benchmark.scoring);
        self.records += outcomes.len();
        if let Some(count) = &mut self.unmoved_items {
            *count += usize::from(movable(item, scoring) < 2);
        }
        self.members.add(place, item, &manifest.benchmark);
        self.labels.add(&outcomes[0]);
        self.flips.add(outcomes);
        self.signs.add(outcomes, scoring);
        // One text may answer all the parts of an item.
        let id = scoring.prompt_id(item);
        if self.last_prompt_id.replace(id.into()).is_none_or(|last| last != id) {
            outcomes.iter().for_each(|outcome| self.written.add(outcome));
        }
        for outcome in outcomes {
            if let Some(sum) = outcome.mark.letter_mass {
                self.letter_mass = Unit::total([self.letter_mass, Unit { sum, weight: 1.0 }]);
            }
            self.misses.add(outcome);
            self.picks.add(outcome, scoring.style());
            self.confidences.add(outcome, scoring);
        }
    }
}
