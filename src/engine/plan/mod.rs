//! Token paths in, batches out. Pure: it knows nothing of llama.cpp but its rules.

mod schedule;
#[cfg(test)]
mod tests;
mod trie;

pub use schedule::{Batch, Grower, Limits, Schedule};
pub use trie::{Shape, Trie, TrieBuilder};

pub type Token = i32;

/// How many leading elements two slices share.
pub fn shared_len<T: PartialEq>(a: &[T], b: &[T]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
