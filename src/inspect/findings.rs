//! What in the data bears on a score.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::{Dimensions, FEWEST_ITEMS, Keys, kinds};
use crate::dataset::{Fault, Items, OptionKind, faults, fingerprint, order_dependent};

/// Below this, keys are said to be uneven.
const BALANCE_LEVEL: f64 = 0.01;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub kind: &'static str,
    /// For a person; it names the first few items.
    pub message: String,
    /// Every item that it concerns.
    pub items: Vec<String>,
    /// For those that repeat another item or an example, that one.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub same_as: BTreeMap<String, String>,
}

impl Finding {
    pub(super) fn general(kind: &'static str, message: String) -> Self {
        Self { kind, message, items: Vec::new(), same_as: BTreeMap::new() }
    }

    pub(super) fn of(fault: Fault) -> Self {
        let pairs = fault.items.iter().filter_map(|(id, other)| Some((id.clone(), other.clone()?)));
        Self {
            kind: fault.kind,
            message: fault.to_string(),
            items: fault.items.iter().map(|(id, _)| id.clone()).collect(),
            same_as: pairs.collect(),
        }
    }
}

/// `examples` has each one's name under its fingerprint.
pub fn find(
    items: &Items,
    examples: &HashMap<u64, String>,
    groups: &Dimensions,
    keys: &Keys,
) -> Vec<Finding> {
    let overlap = items.wholes().take_while(|_| !examples.is_empty()).filter_map(|(_, whole)| {
        Some((whole[0].whole_id().into(), Some(examples.get(&fingerprint(&whole[0]))?.clone())))
    });
    let ordered = items.stream().filter(|item| {
        item.option_kind == OptionKind::Listed && !order_dependent(&item.options).is_empty()
    });
    let more = [
        Fault { kind: "dev_overlap", words: "are also solved examples", items: overlap.collect() },
        Fault {
            kind: "order_dependent",
            words: "have an option that depends on the order, such as \"all of the above\"",
            items: ordered.map(|item| (item.id.clone(), None)).collect(),
        },
    ];
    let faults = faults(items).into_iter().chain(more).filter(|fault| !fault.items.is_empty());
    faults.map(Finding::of).chain(uneven(keys)).chain(small(groups)).collect()
}

fn uneven(keys: &Keys) -> Option<Finding> {
    keys.balance_p_value.filter(|p| *p < BALANCE_LEVEL)?;
    let message = format!(
        "The keys are spread unevenly over the letters (p < {BALANCE_LEVEL}), so a liking for a \
         letter changes a model's score."
    );
    Some(Finding::general("uneven_keys", message))
}

/// Of the groups that a report shows.
fn small(groups: &Dimensions) -> Option<Finding> {
    let reported =
        groups.iter().filter(|(name, _)| ![kinds::FORM, kinds::DEMAND].contains(&&name[..]));
    let counts = reported.filter_map(|(dimension, groups)| {
        let small = groups.values().filter(|group| group.too_small).count();
        (small > 0).then(|| format!("{small} of {} by {dimension}", groups.len()))
    });
    let counts = counts.reduce(|all, one| format!("{all}, {one}"))?;
    let message = format!("Groups too small to judge, with under {FEWEST_ITEMS} items: {counts}.");
    Some(Finding::general("small_groups", message))
}
