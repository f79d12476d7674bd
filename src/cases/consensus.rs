//! The items on which every compared model gives the same wrong answer.

use std::collections::{HashMap, HashSet};

use super::Cases;
use crate::dataset::Item;

/// Fewer misses cannot show how alike the models are.
const LEAST_MISSES: usize = 10;

#[derive(Default)]
pub(super) struct Consensus {
    ids: HashSet<String>,
    /// Whether they share most of their mistakes, as one model's quantizations do. Their agreeing
    /// then says nothing of an item.
    pub are_relatives: bool,
}

impl Consensus {
    pub fn new(sheets: &[Cases]) -> Self {
        let weights = sheets.iter().map(|sheet| sheet.run.manifest.weights());
        if weights.collect::<HashSet<_>>().len() < 2 {
            return Self::default();
        }
        let misses = || {
            sheets.iter().flat_map(|sheet| &sheet.all).filter(|case| case.wrong().next().is_some())
        };
        let mut votes = HashMap::<(&String, &String), usize>::new();
        for case in misses().filter(|case| !case.is_unstable()) {
            *votes.entry((&case.item().id, &case.outcome().mark.prediction)).or_default() += 1;
        }
        votes.retain(|(_, answer), count| *count == sheets.len() && !answer.is_empty());
        let mean_misses = misses().count() / sheets.len();
        if mean_misses >= LEAST_MISSES && 2 * votes.len() > mean_misses {
            return Self { are_relatives: true, ..Self::default() };
        }
        Self { ids: votes.into_keys().map(|(id, _)| id.clone()).collect(), are_relatives: false }
    }

    pub fn doubts(&self, item: &Item) -> bool {
        self.ids.contains(&item.id)
    }
}
