//! Answer sets as sorted letters. Each is a path in a tree, whose steps add a later letter.

use crate::dataset::letter;

/// Up to here, scoring every set takes fewer tokens than reading a question twice.
const MOST_OPTIONS_UNPRUNED: usize = 6;
/// The letters by which a round of the search lengthens a set.
pub const LETTERS_A_ROUND: usize = 2;

/// Whether the sets of so many options are searched in rounds.
pub fn is_pruned(options: usize) -> bool {
    options > MOST_OPTIONS_UNPRUNED
}

/// The sets of an item's first request. The single letters come first.
pub fn opening(options: usize) -> Vec<String> {
    longer("", options, if is_pruned(options) { LETTERS_A_ROUND } else { options })
}

/// The sets that add up to `more` later letters to `set`, the shortest first.
pub fn longer(set: &str, options: usize, more: usize) -> Vec<String> {
    let (mut all, mut level) = (Vec::new(), vec![set.to_owned()]);
    for _ in 0..more {
        let step = |set: &String| {
            let later = (0..options).map(letter).filter(|next| set.chars().all(|had| had < *next));
            later.map(|next| format!("{set}{next}")).collect::<Vec<_>>()
        };
        level = level.iter().flat_map(step).collect();
        all.extend_from_slice(&level);
    }
    all
}
