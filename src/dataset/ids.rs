//! Finds items by their ids, without holding the ids.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Item, Items};

pub struct Ids<'a, F = fn(&Item) -> &str> {
    items: &'a Items,
    id_of: F,
    /// The hash of each item's id, and its place, in order.
    hashes: Vec<(u32, u32)>,
}

impl<'a> Ids<'a> {
    pub fn new(items: &'a Items) -> Self {
        Self::by(items, |item| &item.id)
    }
}

impl<'a, F: Fn(&Item) -> &str> Ids<'a, F> {
    pub fn by(items: &'a Items, id_of: F) -> Self {
        let hashes = items.stream().map(|item| hash_of(id_of(&item)) as u32);
        let mut hashes: Vec<_> = hashes.zip(0..).collect();
        hashes.sort_unstable();
        Self { items, id_of, hashes }
    }

    /// The items with this id, and their places, in order.
    pub fn find(&self, id: &str) -> impl Iterator<Item = (usize, Cow<'a, Item>)> {
        let wanted = hash_of(id) as u32;
        let from = &self.hashes[self.hashes.partition_point(|&(hash, _)| hash < wanted)..];
        let alike = from.iter().take_while(move |(hash, _)| *hash == wanted);
        let items = alike.map(|&(_, place)| (place as usize, self.items.read(place as usize)));
        items.filter(move |(_, item)| (self.id_of)(item) == id)
    }
}

/// Not for storing: it may change with Rust's releases.
pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
