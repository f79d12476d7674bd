//! Macro F1 is no mean over items. Each item's influence on it stands in for a value.

use std::collections::BTreeMap;

use super::sheet::Sheet;
use crate::report::Share;
use crate::stats::Unit;

/// Replaces the values with ones whose mean is macro F1, and which vary as it does.
pub(super) fn linearize(values: &mut [Share], sheet: &Sheet) {
    // A class's F1 is its hits over its mentions, as a key or as a prediction.
    let mut tallies: BTreeMap<&String, Unit> = BTreeMap::new();
    for value in values.iter() {
        let pairs = sheet.classes(value.place);
        for pair in &pairs {
            for class in pair {
                let tally = tallies.entry(class).or_default();
                tally.sum += f64::from(pair[0] == pair[1]) / pairs.len() as f64;
                tally.weight += 1.0 / pairs.len() as f64;
            }
        }
    }
    let macro_f1 = tallies.values().map(|tally| tally.mean()).sum::<f64>() / tallies.len() as f64;
    let scale = values.len() as f64 / tallies.len() as f64;
    for value in values {
        let pairs = sheet.classes(value.place);
        let pulls = pairs.iter().flat_map(|pair| {
            let hit = f64::from(pair[0] == pair[1]);
            pair.map(|class| (hit - tallies[class].mean()) / tallies[class].weight)
        });
        value.value = macro_f1 + scale * pulls.sum::<f64>() / pairs.len() as f64;
    }
}

/// One changed answer shifts every item's influence a little. Only the items whose answers changed
/// are evidence, so they take all of that on.
pub(super) fn charge_to_changed(
    changes: &mut [Vec<Unit>],
    items: &[usize],
    base: &Sheet,
    run: &Sheet,
) {
    let (mut changed, mut rest) = (Vec::new(), 0.0);
    for (unit, &item) in changes.iter_mut().flatten().zip(items) {
        if base.classes(item) == run.classes(item) {
            rest += std::mem::take(&mut unit.sum);
        } else {
            changed.push(unit);
        }
    }
    let share = rest / changed.len() as f64;
    changed.into_iter().for_each(|unit| unit.sum += share);
}
