//! Faults in the data that bear on a score. Such items are scored like any other.

use std::collections::HashSet;

use crate::dataset::{Item, first_few};

/// A note for each kind of fault that the items have.
pub fn find(items: &[Item]) -> Vec<String> {
    let mut notes = Vec::new();
    let mut note = |what: &str, faulty: Vec<&Item>| {
        if !faulty.is_empty() {
            let ids = first_few(faulty.iter().map(|item| &item.id));
            notes.push(format!("Items that {what} ({}): {ids}.", faulty.len()));
        }
    };
    let repeats_an_option = |item: &&Item| {
        item.options.iter().enumerate().any(|(at, option)| item.options[..at].contains(option))
    };
    note("have two equal options", items.iter().filter(repeats_an_option).collect());
    let mut seen = HashSet::with_capacity(items.len());
    note(
        "repeat an earlier one",
        items.iter().filter(|item| !seen.insert((&item.question, &item.options))).collect(),
    );
    note(
        "have no key, and are predicted but not marked",
        items.iter().filter(|item| item.answer.is_none()).collect(),
    );
    notes
}
