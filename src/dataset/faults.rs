//! Faults in the data that bear on a score. Such items are scored like any other.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::formats::is_blank;
use super::{Item, OptionKind, first_few, wholes};

/// The items that have one kind of fault.
pub struct Fault<'a> {
    pub kind: &'static str,
    /// Completes "Items that".
    pub words: &'static str,
    /// Each one's id, and that of the earlier item that it repeats.
    pub items: Vec<(&'a str, Option<&'a str>)>,
}

impl Display for Fault<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let ids = first_few(self.items.iter().map(|(id, _)| id));
        write!(f, "Items that {} ({}): {ids}.", self.words, self.items.len())
    }
}

/// The kinds of fault that some item has.
pub fn faults(items: &[Item]) -> Vec<Fault<'_>> {
    let listed = |test: &dyn Fn(&Item) -> bool| {
        let faulty =
            items.iter().filter(|item| item.option_kind == OptionKind::Listed && test(item));
        faulty.map(|item| (&item.id[..], None)).collect()
    };
    let is_twice = |item: &Item, text: &str| texts(item).filter(|other| *other == text).count() > 1;
    let (mut repeats, mut conflicts) = (Vec::new(), Vec::new());
    let mut seen = HashMap::<_, &[Item]>::with_capacity(items.len());
    for whole in wholes(items) {
        let first = *seen.entry(fingerprint(&whole[0])).or_insert(whole);
        if std::ptr::eq(first, whole) {
            continue;
        }
        let pair = (whole[0].whole_id(), Some(first[0].whole_id()));
        repeats.push(pair);
        let keys = whole.iter().zip(first).filter_map(|(a, b)| keyed(a).zip(keyed(b)));
        conflicts.extend({ keys }.any(|(a, b)| a != b).then_some(pair));
    }
    let unkeyed = items.iter().filter(|item| !item.is_solved());
    [
        ("empty_option", "have an empty option", listed(&|item| texts(item).any(is_blank))),
        (
            "duplicate_options",
            "have two equal options",
            listed(&|item| texts(item).any(|text| is_twice(item, text))),
        ),
        (
            "duplicate_key",
            "have the right option twice",
            listed(&|item| {
                let mut right = item.key_places().map(|place| item.options[place].trim());
                right.any(|text| is_twice(item, text))
            }),
        ),
        ("duplicate_items", "repeat an earlier one", repeats),
        ("conflicting_keys", "repeat an earlier one with another key", conflicts),
        (
            "no_key",
            "have no key, and are predicted but not marked",
            unkeyed.map(|item| (&item.id[..], None)).collect(),
        ),
    ]
    .into_iter()
    .filter(|(.., items)| !Vec::is_empty(items))
    .map(|(kind, words, items)| Fault { kind, words, items })
    .collect()
}

/// The same for items with the same question and options, in any order.
pub fn fingerprint(item: &Item) -> u64 {
    let mut options: Vec<_> = texts(item).collect();
    options.sort_unstable();
    let mut hasher = DefaultHasher::new();
    (item.question.trim(), options, &item.texts().system, &item.texts().history).hash(&mut hasher);
    hasher.finish()
}

fn texts(item: &Item) -> impl Iterator<Item = &str> {
    item.options.iter().map(|text| text.trim())
}

/// The key in a form that does not depend on the options' order.
fn keyed(item: &Item) -> Option<Vec<&str>> {
    let key = item.answer.as_deref()?;
    if item.option_kind == OptionKind::InQuestion {
        return Some(vec![key]);
    }
    let mut right: Vec<_> = item.key_places().map(|place| item.options[place].trim()).collect();
    right.sort_unstable();
    Some(right)
}
