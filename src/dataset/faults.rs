//! Faults in the data that bear on a score. Such items are scored like any other.

use std::collections::HashMap;
use std::fmt::{self, Display};

use super::formats::is_blank;
use super::{Item, Items, OptionKind, first_few, hash_of};

/// The items that have one kind of fault.
pub struct Fault {
    pub kind: &'static str,
    /// Completes "Items that".
    pub words: &'static str,
    /// Each one's id, and that of the earlier item that it repeats.
    pub items: Vec<(String, Option<String>)>,
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let ids = first_few(self.items.iter().map(|(id, _)| id));
        write!(f, "Items that {} ({}): {ids}.", self.words, self.items.len())
    }
}

/// The kinds of fault that some item has.
pub fn faults(items: &Items) -> Vec<Fault> {
    let [mut empty, mut equal, mut doubled, mut repeats, mut conflicts, mut unkeyed] =
        std::array::from_fn(|_| Vec::new());
    let mut seen = HashMap::with_capacity(items.len());
    for (places, whole) in items.wholes() {
        for item in whole.iter() {
            let is_listed = item.option_kind == OptionKind::Listed;
            let is_twice = |text: &str| texts(item).filter(|other| *other == text).count() > 1;
            let mut right = item.key_places().map(|place| item.options[place].trim());
            for (list, applies) in [
                (&mut empty, is_listed && texts(item).any(is_blank)),
                (&mut equal, is_listed && texts(item).any(is_twice)),
                (&mut doubled, is_listed && right.any(is_twice)),
                (&mut unkeyed, !item.is_solved()),
            ] {
                list.extend(applies.then(|| (item.id.clone(), None)));
            }
        }
        let start = *seen.entry(fingerprint(&whole[0])).or_insert(places.start);
        let Some((_, first)) = items.wholes_in(start..places.start).next() else { continue };
        let pair = (whole[0].whole_id().to_owned(), Some(first[0].whole_id().to_owned()));
        let mut keys = whole.iter().zip(&*first).filter_map(|(a, b)| keyed(a).zip(keyed(b)));
        conflicts.extend(keys.any(|(a, b)| a != b).then(|| pair.clone()));
        repeats.push(pair);
    }
    [
        ("empty_option", "have an empty option", empty),
        ("duplicate_options", "have two equal options", equal),
        ("duplicate_key", "have the right option twice", doubled),
        ("duplicate_items", "repeat an earlier one", repeats),
        ("conflicting_keys", "repeat an earlier one with another key", conflicts),
        ("no_key", "have no key, and are predicted but not marked", unkeyed),
    ]
    .into_iter()
    .filter(|(.., items)| !items.is_empty())
    .map(|(kind, words, items)| Fault { kind, words, items })
    .collect()
}

/// The same for items with the same question and options, in any order.
pub fn fingerprint(item: &Item) -> u64 {
    let mut options: Vec<_> = texts(item).collect();
    options.sort_unstable();
    hash_of((item.question.trim(), options, &item.texts().system, &item.texts().history))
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
