//! What tells a run's records apart.

use std::collections::HashMap;

/// What a run holds at most one record of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub seed: u64,
    pub rotation: usize,
    /// The item's, among the run's items.
    pub place: usize,
}

/// A set that takes about a bit for each key.
#[derive(Debug, Default)]
pub struct Keys(HashMap<Key, u64>);

impl Keys {
    /// Whether it is new.
    pub fn insert(&mut self, key: Key) -> bool {
        let (block, bit) = locate(key);
        let bits = self.0.entry(block).or_default();
        std::mem::replace(bits, *bits | bit) & bit == 0
    }

    pub fn contains(&self, key: Key) -> bool {
        let (block, bit) = locate(key);
        self.0.get(&block).is_some_and(|bits| bits & bit != 0)
    }
}

/// 64 neighbouring places share a word.
fn locate(key: Key) -> (Key, u64) {
    (Key { place: key.place / 64, ..key }, 1 << (key.place % 64))
}

/// Where a record is in its log. A run holds one for each, so it is a [`Key`] in few bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(Rust, packed(4))]
pub(super) struct Slot {
    seed: u64,
    rotation: u32,
    place: u32,
    number: u32,
}

impl Slot {
    pub fn new(Key { seed, rotation, place }: Key, number: usize) -> Self {
        Self { seed, rotation: rotation as u32, place: place as u32, number: number as u32 }
    }

    pub fn key(self) -> Key {
        Key { seed: self.seed, rotation: self.rotation as usize, place: self.place as usize }
    }

    /// Among the log's records.
    pub fn number(self) -> usize {
        self.number as usize
    }

    /// Whether the two are of one seed and order.
    pub fn shares_pass(&self, other: &Self) -> bool {
        (self.seed, self.rotation) == (other.seed, other.rotation)
    }
}
