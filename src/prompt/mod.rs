//! An item, its shots and a chat template in; a request out.

use anyhow::Result;

use crate::benchmark::{Benchmark, Shots};
use crate::dataset::{Item, letter};
use crate::engine::{ChatTemplate, Request};
use crate::error::refuse;

/// Writes the prompts of one benchmark.
pub struct Prompter {
    shots: Shots,
}

impl Prompter {
    pub fn new(_benchmark: &Benchmark, shots: &Shots, _chat: Option<ChatTemplate>) -> Result<Self> {
        Ok(Self { shots: shots.clone() })
    }

    /// How many shots the item's uncut prompt has.
    pub fn shots(&self, item: &Item) -> usize {
        self.shots.get(&item.subject).map_or(0, Vec::len)
    }

    /// The item's request, with a continuation for each option.
    pub fn request(&self, item: &Item, _shots_kept: usize) -> Result<Request> {
        Ok(Request::new(&item.question, (0..item.options.len()).map(letter)))
    }

    /// The most shots with which the item fits the context, given [`Scorer::overflow`].
    ///
    /// [`Scorer::overflow`]: crate::engine::Scorer::overflow
    pub fn fit(
        &self,
        item: &Item,
        overflow: impl Fn(&Request) -> Result<Option<usize>>,
    ) -> Result<usize> {
        let mut kept = self.shots(item);
        while let Some(tokens) = overflow(&self.request(item, kept)?)? {
            if kept == 0 {
                refuse!(
                    "item {} needs {tokens} tokens with no shots, more than the context holds",
                    item.id
                );
            }
            kept -= 1;
        }
        Ok(kept)
    }
}
