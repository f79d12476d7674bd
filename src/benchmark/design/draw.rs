//! Draws a seed's shots.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::dice::Dice;
use crate::benchmark::Shots;
use crate::benchmark::shots::Pools;
use crate::dataset::{Item, Items, fingerprint};

/// The solved examples that the benchmark's own prompts do not show.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Spare {
    /// For every subject.
    pub shared: Vec<Item>,
    pub by_subject: BTreeMap<String, Vec<Item>>,
}

impl Spare {
    /// What follows the first `shots` of each pool, and `more`, without any that is a scored item.
    pub(in crate::benchmark) fn new(
        pools: &Pools,
        shots: usize,
        more: Vec<Item>,
        scored: &Items,
    ) -> Self {
        let mut spare = Self::default();
        let rest = |pool: &[Item]| pool.get(shots..).unwrap_or_default().to_vec();
        match pools {
            Pools::Shared(pool) => spare.shared = rest(pool),
            Pools::PerSubject(pools) => {
                spare.by_subject.extend(pools.iter().map(|(name, pool)| (name.clone(), rest(pool))))
            }
        }
        for example in more.into_iter().filter(|item| item.is_solved() && item.part.is_none()) {
            spare.by_subject.entry(example.subject.clone()).or_default().push(example);
        }
        if !spare.is_empty() {
            let scored: HashSet<_> = scored.stream().map(|item| fingerprint(&item)).collect();
            for pool in spare.by_subject.values_mut().chain([&mut spare.shared]) {
                pool.retain(|example| !scored.contains(&fingerprint(example)));
            }
        }
        spare
    }

    fn is_empty(&self) -> bool {
        self.shared.is_empty() && self.by_subject.values().all(Vec::is_empty)
    }

    /// Unset if there are none.
    pub fn hash(&self) -> Option<String> {
        let mut hasher = blake3::Hasher::new();
        serde_json::to_writer(std::io::BufWriter::new(&mut hasher), self).ok()?;
        (!self.is_empty()).then(|| hasher.finalize().to_string())
    }

    fn of(&self, subject: &str) -> impl Iterator<Item = &Item> {
        self.shared.iter().chain(self.by_subject.get(subject).into_iter().flatten())
    }

    pub(super) fn can_redraw(&self, own: &Shots) -> bool {
        own.iter().any(|(subject, shots)| {
            self.of(subject).any(|example| shots.iter().any(|shot| shot.multi == example.multi))
        })
    }

    /// For each subject, as many single-choice and multi-select shots as it has of its own.
    pub(super) fn draw(&self, own: &Shots, seed: u64) -> Shots {
        let draw = |(subject, shots): (&String, &Vec<Item>)| {
            // Subjects that share their shots, and so a prefix, share them in every seed.
            let mut dice =
                Dice::new(seed, "shots", shots.first().map_or("", |shot| &shot.question));
            let mut drawn = Vec::new();
            for multi in [false, true] {
                let is_alike = |example: &&Item| example.multi == multi;
                let mut pool: Vec<_> =
                    shots.iter().chain(self.of(subject)).filter(is_alike).collect();
                let count = shots.iter().filter(is_alike).count();
                dice.deal(&mut pool, count);
                drawn.extend(pool.into_iter().take(count).cloned());
            }
            (subject.clone(), drawn)
        };
        own.iter().map(draw).collect()
    }
}
