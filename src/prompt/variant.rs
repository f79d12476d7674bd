//! The prompts of each seed.

use std::borrow::Cow;

use anyhow::Result;

use super::Prompter;
use crate::benchmark::design::{self, Factor};
use crate::benchmark::{Loaded, Shots};
use crate::dataset::Item;
use crate::engine::ChatTemplate;

/// Writes the prompts of one seed.
pub struct Variant {
    pub seed: u64,
    pub shots: Shots,
    pub prompter: Prompter,
    shuffles: bool,
}

impl Variant {
    /// One for each seed of the data's design.
    pub fn all(data: &Loaded, chat: Option<&ChatTemplate>) -> Result<Vec<Self>> {
        let varied = data.varied();
        let variant = |seed| {
            let (benchmark, shots) = data.benchmark.seeded(&data.shots, &data.spare, seed, &varied);
            let prompter = Prompter::new(&benchmark, &shots, chat.cloned())?;
            Ok(Self { seed, shots, prompter, shuffles: varied.contains(&Factor::Options) })
        };
        data.design.all_seeds().map(variant).collect()
    }

    /// The benchmark's own prompts, whatever the design.
    pub fn official(data: &Loaded, chat: Option<&ChatTemplate>) -> Result<Self> {
        let prompter = Prompter::new(&data.benchmark, &data.shots, chat.cloned())?;
        Ok(Self { seed: 0, shots: data.shots.clone(), prompter, shuffles: false })
    }

    /// The dataset's letters, in the order that this seed and rotation show their options.
    pub fn order(&self, item: &Item, rotation: usize) -> String {
        let seed = if self.shuffles { self.seed } else { 0 };
        design::order(item, self.prompter.scoring, seed, rotation)
    }

    /// The item to give the prompter.
    pub fn shown<'a>(&self, item: &'a Item, rotation: usize) -> Cow<'a, Item> {
        design::arranged(item, &self.order(item, rotation))
    }
}
