//! Random choices that are the same on every platform and in every release.
//!
//! They rest on BLAKE3's specified output and on the code below. A library's shuffle may change.

pub(crate) struct Dice(blake3::OutputReader);

impl Dice {
    /// Each purpose and name has a stream of its own, so no choice depends on which others are made.
    pub fn new(seed: u64, purpose: &str, name: &str) -> Self {
        let key = format!("{seed} {purpose} {name}");
        Self(blake3::Hasher::new().update(key.as_bytes()).finalize_xof())
    }

    pub fn roll(&mut self) -> u64 {
        let mut bytes = [0; 8];
        self.0.fill(&mut bytes);
        u64::from_le_bytes(bytes)
    }

    fn below(&mut self, bound: usize) -> usize {
        (self.roll() % bound as u64) as usize
    }

    /// Moves `count` of the things to the front, in a random order, as Fisher and Yates do.
    pub fn deal<T>(&mut self, things: &mut [T], count: usize) {
        for at in 0..count {
            things.swap(at, at + self.below(things.len() - at));
        }
    }
}
