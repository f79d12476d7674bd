//! Names the items.

use std::collections::{HashMap, HashSet};

use crate::dataset::{Item, Split, wholes, wholes_mut};

/// Keeps the data's ids if they are distinct, or are within each subject. Otherwise, and where an
/// item has none, the row counts. `split` tells the items of several splits apart.
pub fn set(items: &mut [Item], split: Option<Split>) -> Option<String> {
    let split = split.map_or(String::new(), |split| format!("{}/", split.name()));
    let has_ids = items.iter().any(|item| !item.id.is_empty());
    let ids = |form: &dyn Fn(&Item) -> Option<String>| -> Vec<String> {
        let mut rows = HashMap::<&str, usize>::new();
        let ids = wholes(items).map(|whole| &whole[0]).map(|item| {
            let row = *rows.entry(&item.subject).and_modify(|row| *row += 1).or_default();
            let own = if item.id.is_empty() { None } else { form(item) };
            own.unwrap_or_else(|| format!("{}/{split}{row}", item.subject))
        });
        ids.collect()
    };
    let distinct =
        |ids: Vec<String>| (ids.iter().collect::<HashSet<_>>().len() == ids.len()).then_some(ids);
    let own = has_ids.then(|| {
        distinct(ids(&|item| Some(format!("{split}{}", item.id))))
            .or_else(|| distinct(ids(&|item| Some(format!("{}/{split}{}", item.subject, item.id)))))
    });
    let note =
        matches!(own, Some(None)).then(|| "Ids repeat, so items are named subject/row.".into());
    let ids = own.flatten().unwrap_or_else(|| ids(&|_| None));
    for (whole, id) in wholes_mut(items).zip(ids) {
        match whole {
            [Item { id: own, part: None, .. }] => *own = id,
            parts => {
                for Item { id: own, part, .. } in parts {
                    let part = part.as_mut().expect("only parts share a whole");
                    (*own, part.of) = (format!("{id}#{}", part.label), id.clone());
                }
            }
        }
    }
    note
}
