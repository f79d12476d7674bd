//! Names the items.

use std::collections::HashMap;
use std::iter::{from_fn, once};

use crate::dataset::{Item, Items, Split, hash_of};

/// What goes before the data's own id.
#[derive(Clone, Copy)]
enum Form {
    Plain,
    UnderSubject,
}

/// Hands over each item with its id. Where they `may_keep` the data's ids, they do if those are
/// distinct, or are within each subject. Otherwise, and where an item has none, the row counts.
/// `split` tells the items of several splits apart. Returns a note for the user.
pub fn set(
    items: Items,
    may_keep: bool,
    split: Option<Split>,
    mut on_item: impl FnMut(Item),
) -> Option<String> {
    let split = &split.map_or(String::new(), |split| format!("{}/", split.name()));
    // Names each whole item in turn, by its first part.
    let namer = |form: Option<Form>| {
        let mut rows = HashMap::<String, usize>::new();
        move |Item { id, subject, .. }: &Item| {
            let row = *rows.entry(subject.clone()).and_modify(|row| *row += 1).or_default();
            match form.filter(|_| !id.is_empty()) {
                Some(Form::Plain) => format!("{split}{id}"),
                Some(Form::UnderSubject) => format!("{subject}/{split}{id}"),
                None => format!("{subject}/{split}{row}"),
            }
        }
    };
    let is_distinct = |form: &Form| {
        let mut name = namer(Some(*form));
        let mut hashes = Vec::from_iter(items.wholes().map(|(_, whole)| hash_of(name(&whole[0]))));
        hashes.sort_unstable();
        hashes.is_sorted_by(|a, b| a < b)
    };
    let has_ids = may_keep && items.stream().any(|item| !item.id.is_empty());
    let own = has_ids.then(|| [Form::Plain, Form::UnderSubject].into_iter().find(is_distinct));
    let (mut name, mut items) = (namer(own.flatten()), items.into_iter().peekable());
    while let Some(first) = items.next() {
        let others = Vec::from_iter(from_fn(|| items.next_if(|next| first.shares_whole(next))));
        let id = name(&first);
        for mut item in once(first).chain(others) {
            match &mut item.part {
                Some(part) => (item.id, part.of) = (format!("{id}#{}", part.label), id.clone()),
                None => item.id.clone_from(&id),
            }
            on_item(item);
        }
    }
    matches!(own, Some(None)).then(|| "Ids repeat, so items are named subject/row.".into())
}
