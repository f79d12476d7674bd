//! The prompts that each item is put in: one for each seed and option order.

mod dice;
mod draw;
mod options;
mod wording;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use anyhow::Result;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::{Benchmark, Loaded, Scoring, Shots, Style};
use crate::dataset::{Item, Items};
use crate::error::refuse;
pub(crate) use dice::Dice;
pub use draw::Spare;
pub use options::{arranged, movable, order, places, probes};

pub const MOST_SEEDS: usize = 1000;

/// The default is the benchmark's own prompt alone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Design {
    /// The first seed. 0 is the benchmark's own prompt.
    pub seed: u64,
    /// How many there are, from 1 to [`MOST_SEEDS`].
    pub seeds: usize,
    /// What a seed may change. Unset, the shots and the options.
    pub vary: Option<BTreeSet<Factor>>,
    /// Another split that shots may be drawn from.
    pub pool: Option<String>,
    /// Whether each item is put in every rotation of its options.
    pub cyclic: bool,
    pub debias: BTreeSet<Correction>,
}

/// Something that a seed changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Factor {
    /// Which examples are the shots, where there are more, and their order
    Shots,
    /// The order of the shots alone
    ShotOrder,
    /// The order of each item's options
    Options,
    /// How options are lettered, and the cue for the answer
    Wording,
    /// The draws of --temperature, which every seed changes
    Sampling,
}

/// A way to take a model's liking for some letters out of its answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Correction {
    /// Measure it on 5% of the items, in every rotation of their options
    Pride,
    /// Measure it on three questions without content for each subject
    Contextual,
}

impl Default for Design {
    fn default() -> Self {
        Self { seed: 0, seeds: 1, vary: None, pool: None, cyclic: false, debias: BTreeSet::new() }
    }
}

impl Design {
    pub fn all_seeds(&self) -> RangeInclusive<u64> {
        self.seed..=self.seed.saturating_add(self.seeds.saturating_sub(1) as u64)
    }

    /// Whether any seed is other than the benchmark's own.
    pub fn is_seeded(&self) -> bool {
        *self.all_seeds().end() > 0
    }

    /// The orders that the item is put in for each seed.
    pub fn orders(&self, item: &Item, scoring: Scoring) -> usize {
        if self.cyclic { movable(item, scoring).max(1) } else { 1 }
    }

    /// The same for each of the items.
    pub(crate) fn all_orders(&self, items: &Items, scoring: Scoring) -> Vec<u8> {
        match self.cyclic {
            true => items.stream().map(|item| self.orders(&item, scoring) as u8).collect(),
            false => vec![1; items.len()],
        }
    }

    /// What a seed may change, with the default filled in.
    pub fn factors(&self) -> BTreeSet<Factor> {
        self.vary.clone().unwrap_or([Factor::Shots, Factor::Options].into())
    }
}

impl Benchmark {
    /// The wording and the shots of one seed, given what [`Loaded::varied`] says.
    pub fn seeded(
        &self,
        own: &Shots,
        spare: &Spare,
        seed: u64,
        varied: &BTreeSet<Factor>,
    ) -> (Self, Shots) {
        let varies = |factor| seed > 0 && varied.contains(&factor);
        let benchmark = if varies(Factor::Wording) { self.worded(seed) } else { self.clone() };
        let shots = if varies(Factor::Shots) {
            spare.draw(own, seed)
        } else if varies(Factor::ShotOrder) {
            Spare::default().draw(own, seed)
        } else {
            own.clone()
        };
        (benchmark, shots)
    }

    fn worded(&self, seed: u64) -> Self {
        let mut benchmark = self.clone();
        for (&language, template) in &mut benchmark.templates {
            wording::reword(template, self.scoring.style(), language, seed);
        }
        benchmark
    }
}

impl Loaded {
    /// What the design's seeds really change in these prompts.
    pub fn varied(&self) -> BTreeSet<Factor> {
        let scoring = self.benchmark.scoring;
        let can_reorder = self.shots.values().any(|shots| {
            shots.iter().skip(1).any(|shot| shot.multi == shots[0].multi) || shots.len() > 2
        });
        let effect = |factor| match factor {
            Factor::Shots if self.spare.can_redraw(&self.shots) => Some(Factor::Shots),
            Factor::Shots | Factor::ShotOrder => can_reorder.then_some(Factor::ShotOrder),
            Factor::Options => {
                self.items.stream().any(|item| movable(&item, scoring) > 1).then_some(factor)
            }
            Factor::Wording => (self.benchmark.worded(1) != self.benchmark).then_some(factor),
            Factor::Sampling => scoring.temperature.map(|_| factor),
        };
        let factors = self.design.factors().into_iter().chain([Factor::Sampling]);
        let factors = factors.filter(|_| self.design.is_seeded());
        factors.filter_map(effect).collect()
    }

    /// Refuses a design that would measure nothing here.
    pub fn check_design(&self) -> Result<()> {
        let (design, name, scoring) = (&self.design, &self.benchmark.name, self.benchmark.scoring);
        if !(1..=MOST_SEEDS).contains(&design.seeds) {
            refuse!("a sweep takes from 1 to {MOST_SEEDS} seeds");
        }
        if self.text.is_some() && *design != Design::default() {
            refuse!("{name} is a text, which has no shots or options to vary, reorder or debias");
        }
        if design.is_seeded() && self.varied().is_empty() {
            let reason = |factor| match factor {
                Factor::Shots | Factor::ShotOrder if self.shots.is_empty() => "there are no shots",
                Factor::Shots | Factor::ShotOrder => "one shot has no other order",
                Factor::Options => self.why_options_stay(),
                Factor::Wording => "the template has no lettered options or cue to reword",
                Factor::Sampling => "there is no --temperature",
            };
            let sampling = scoring.generates().then_some(Factor::Sampling);
            let factors = design.factors().into_iter().chain(sampling);
            let reasons: BTreeSet<_> = factors.map(reason).collect();
            refuse!(
                "nothing can vary between seeds on {name}, so all would give one score: {}. Give \
                 more --shots, or let --vary name other things, such as wording",
                Vec::from_iter(reasons).join(", and ")
            );
        }
        if design.cyclic && self.items.stream().all(|item| movable(&item, scoring) < 2) {
            refuse!("--orders cyclic has nothing to rotate in {name}: {}", self.why_options_stay());
        }
        if !design.debias.is_empty() {
            if scoring.style() != Style::Letters || self.items.stream().all(|item| item.multi) {
                refuse!("--debias corrects single-choice answers by letter, and {name} has none");
            }
            if scoring.cot && design.debias.contains(&Correction::Contextual) {
                refuse!(
                    "--debias contextual does not go with --cot: a blank question has no reasoning"
                );
            }
            if design.debias.contains(&Correction::Pride)
                && probes(self.items.stream().enumerate(), scoring).is_empty()
            {
                refuse!(
                    "--debias pride has nothing to rotate in {name}: {}",
                    self.why_options_stay()
                );
            }
        }
        Ok(())
    }

    fn why_options_stay(&self) -> &'static str {
        if self.benchmark.scoring.lists_letters() {
            "the options stand inside the questions or refer to one another"
        } else {
            "only --style letters lists options in an order"
        }
    }
}
