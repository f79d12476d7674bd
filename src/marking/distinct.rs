//! Answers for sub-questions that may use each option once.

use std::collections::BTreeMap;

/// Enough for an exact result with up to 14 options.
const MOST_STATES: usize = 4096;

/// An option for each row of log-probabilities, no two alike, with the highest sum. Empty if the
/// rows outnumber the options.
pub(super) fn assign(rows: &[&[f64]]) -> Vec<usize> {
    // For each set of options taken so far, as bits, only its best order can be part of the result.
    let mut states = vec![(0u32, (0.0, Vec::new()))];
    for row in rows {
        let mut next: BTreeMap<u32, (f64, Vec<usize>)> = BTreeMap::new();
        for (taken, (sum, order)) in &states {
            for option in (0..row.len()).filter(|option| taken >> option & 1 == 0) {
                let (taken, sum) = (taken | 1 << option, sum + row[option]);
                if next.get(&taken).is_none_or(|(best, _)| sum > *best) {
                    next.insert(taken, (sum, [order, &[option][..]].concat()));
                }
            }
        }
        states = next.into_iter().collect();
        states.sort_by(|(_, (a, _)), (_, (b, _))| b.total_cmp(a));
        states.truncate(MOST_STATES);
    }
    states.into_iter().next().map(|(_, (_, order))| order).unwrap_or_default()
}
