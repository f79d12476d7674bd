//! Finds the classes of a classification set among its labels.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use anyhow::Result;
use unicode_normalization::UnicodeNormalization;

use super::header::{names_class, names_text};
use super::options::NO_OPTIONS;
use super::{Items, Layout, MAX_OPTIONS, Split, first_few, hash_of, letter};
use crate::error::refuse;

/// What a table's names say for reading its keys as labels. Questions whose options were not found,
/// and those with free-form answers, must not pass for texts with labels.
pub struct ClassColumn {
    /// The table's first row.
    place: String,
    is_asked: bool,
    is_named_class: bool,
    is_named_text: bool,
    /// Each class as first written, under its folded form.
    names: BTreeMap<String, String>,
    /// How many different texts there are at least.
    texts: usize,
}

impl ClassColumn {
    pub fn new(
        place: String,
        text: &str,
        label: Option<String>,
        layout: &Layout,
        items: &Items,
    ) -> Self {
        let mut names = BTreeMap::new();
        for item in items.stream() {
            if let Some(label) = &item.answer {
                names.entry(fold(label)).or_insert_with(|| whole(label).to_owned());
            }
        }
        let texts = items.stream().take(1000).map(|item| hash_of(&item.question));
        Self {
            names,
            texts: texts.collect::<HashSet<_>>().len(),
            place,
            is_asked: layout.task.is_some(),
            is_named_class: label.is_some_and(|name| names_class(&name)),
            is_named_text: names_text(text),
        }
    }

    fn check(&self) -> Result<()> {
        let Self { place, is_asked, is_named_class, is_named_text, .. } = self;
        let (count, names) = (self.names.len(), || self.names.values());
        let are_keys = names().all(|name| name.len() == 1 && name != &name.to_lowercase())
            || are_numbers(names()) && !(*is_named_text && *is_named_class);
        let repeat = count <= MAX_OPTIONS && 2 * count <= self.texts;
        if !is_asked && (are_keys || !(*is_named_class || repeat)) {
            refuse!("{place}: {NO_OPTIONS}, or --task classify if the keys are classes");
        }
        if !(2..=MAX_OPTIONS).contains(&count) {
            refuse!(
                "{place}: a set needs 2 to {MAX_OPTIONS} classes, and the labels show {count} ({}); \
                 --labels lists them",
                first_few(names())
            );
        }
        Ok(())
    }
}

/// Tables that share a label have the same classes, so that a small dev file needs not show them all.
#[derive(Default)]
pub struct Classes(Vec<Set>);

struct Set {
    tables: Vec<(Split, Range<usize>)>,
    /// That of the first table, with the names and texts of all.
    column: ClassColumn,
}

impl Classes {
    /// The table's items have these places in their split.
    pub fn add(&mut self, file: &str, mut column: ClassColumn, split: Split, places: Range<usize>) {
        column.place = format!("{file}: {}", column.place);
        let mut tables = vec![(split, places)];
        while let Some(at) = (self.0.iter())
            .position(|old| old.column.names.keys().any(|name| column.names.contains_key(name)))
        {
            let mut old = self.0.remove(at);
            column.names.append(&mut old.column.names);
            tables.append(&mut old.tables);
            let (names, texts) = (column.names, column.texts + old.column.texts);
            column = ClassColumn { names, texts, ..old.column };
        }
        self.0.push(Set { tables, column });
    }

    /// Gives each item its classes as options, and a letter as key. Returns notes for the user.
    pub fn assign(self, splits: &mut BTreeMap<Split, Items>) -> Result<Vec<String>> {
        let (unlabelled, mut sets): (Vec<_>, Vec<_>) =
            self.0.into_iter().partition(|set| set.column.names.is_empty());
        for set in unlabelled {
            match &mut sets[..] {
                [only] => only.tables.extend(set.tables),
                _ => refuse!("{}: {NO_OPTIONS}, or --labels to classify", set.column.place),
            }
        }
        let (mut notes, mut classes, mut tables) = (Vec::new(), Vec::new(), BTreeMap::new());
        for Set { tables: own, column } in sets {
            column.check()?;
            let mut sorted: Vec<_> = column.names.into_iter().collect();
            sorted.sort_by_key(|(folded, _)| folded.parse::<i64>().ok());
            let (folded, names): (Vec<_>, Vec<_>) = sorted.into_iter().unzip();
            let advice = if are_numbers(&names) { "; --labels gives them names" } else { "" };
            notes.push(format!("Classes ({}): {}{advice}.", names.len(), first_few(&names)));
            for (split, places) in own {
                let sets = tables.entry(split).or_insert_with(|| vec![None; splits[&split].len()]);
                sets[places].fill(Some(classes.len() as u32));
            }
            classes.push((folded, names));
        }
        for (split, sets) in tables {
            let mut sets = sets.into_iter();
            splits.get_mut(&split).expect("it has items").edit(|item| {
                let Some(set) = sets.next().flatten() else { return };
                let (folded, names) = &classes[set as usize];
                item.options.clone_from(names);
                let label = item.answer.as_deref().map(fold);
                let class = folded.iter().position(|class| Some(class) == label.as_ref());
                item.answer = class.map(|class| letter(class).into());
            });
        }
        Ok(notes)
    }
}

fn are_numbers<'a>(names: impl IntoIterator<Item = &'a String>) -> bool {
    names.into_iter().all(|name| name.parse::<f64>().is_ok())
}

/// A column of numbers with gaps comes out of pandas as `1.0`.
fn whole(label: &str) -> &str {
    label.strip_suffix(".0").filter(|number| number.parse::<i64>().is_ok()).unwrap_or(label)
}

/// Without what differs when people type the same label: case, width, spacing and a closing stop.
fn fold(label: &str) -> String {
    let label: String = whole(label).nfkc().flat_map(char::to_lowercase).collect();
    label.trim_end_matches(['.', '。']).split_whitespace().collect::<Vec<_>>().join(" ")
}
