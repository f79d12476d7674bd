//! Finds the classes of a classification set among its labels.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use anyhow::Result;
use unicode_normalization::UnicodeNormalization;

use super::header::{names_class, names_text};
use super::options::NO_OPTIONS;
use super::{Item, Layout, MAX_OPTIONS, Split, first_few, letter};
use crate::error::refuse;

/// What a table's names say for reading its keys as labels. Questions whose options were not found,
/// and those with free-form answers, must not pass for texts with labels.
pub struct ClassColumn {
    /// The table's first row.
    place: String,
    is_asked: bool,
    is_named_class: bool,
    is_named_text: bool,
}

impl ClassColumn {
    pub fn new(place: String, text: &str, label: Option<String>, layout: &Layout) -> Self {
        Self {
            place,
            is_asked: layout.task.is_some(),
            is_named_class: label.is_some_and(|name| names_class(&name)),
            is_named_text: names_text(text),
        }
    }
}

/// Tables that share a label have the same classes, so that a small dev file needs not show them all.
#[derive(Default)]
pub struct Classes(Vec<Set>);

struct Set {
    /// Each class as first written, under its folded form.
    names: BTreeMap<String, String>,
    tables: Vec<(Split, Range<usize>)>,
    /// How many different texts there are at least.
    texts: usize,
    /// Of the first table.
    column: ClassColumn,
}

impl Classes {
    /// `items` stand from `start` on in their split.
    pub fn add(
        &mut self,
        file: &str,
        mut column: ClassColumn,
        split: Split,
        start: usize,
        items: &[Item],
    ) {
        column.place = format!("{file}: {}", column.place);
        let mut names = BTreeMap::new();
        for label in items.iter().filter_map(|item| item.answer.as_deref()) {
            names.entry(fold(label)).or_insert_with(|| whole(label).to_owned());
        }
        let texts =
            items.iter().take(1000).map(|item| &item.question).collect::<HashSet<_>>().len();
        let tables = vec![(split, start..start + items.len())];
        let mut set = Set { names, tables, texts, column };
        while let Some(at) =
            self.0.iter().position(|old| old.names.keys().any(|name| set.names.contains_key(name)))
        {
            let mut old = self.0.remove(at);
            set.names.append(&mut old.names);
            set.tables.append(&mut old.tables);
            (set.texts, set.column) = (set.texts + old.texts, old.column);
        }
        self.0.push(set);
    }

    /// Gives each item its classes as options, and a letter as key. Returns notes for the user.
    pub fn assign(self, splits: &mut BTreeMap<Split, Vec<Item>>) -> Result<Vec<String>> {
        let (unlabelled, mut sets): (Vec<_>, Vec<_>) =
            self.0.into_iter().partition(|set| set.names.is_empty());
        for set in unlabelled {
            match &mut sets[..] {
                [only] => only.tables.extend(set.tables),
                _ => refuse!("{}: {NO_OPTIONS}, or --labels to classify", set.column.place),
            }
        }
        let mut notes = Vec::new();
        for set in sets {
            set.check()?;
            let mut classes: Vec<_> = set.names.into_iter().collect();
            classes.sort_by_key(|(folded, _)| folded.parse::<i64>().ok());
            let (folded, names): (Vec<_>, Vec<_>) = classes.into_iter().unzip();
            for (split, range) in set.tables {
                for item in &mut splits.get_mut(&split).expect("it has items")[range] {
                    item.options.clone_from(&names);
                    let label = item.answer.as_deref().map(fold);
                    let class = folded.iter().position(|class| Some(class) == label.as_ref());
                    item.answer = class.map(|class| letter(class).into());
                }
            }
            let advice = if are_numbers(&names) { "; --labels gives them names" } else { "" };
            notes.push(format!("Classes ({}): {}{advice}.", names.len(), first_few(&names)));
        }
        Ok(notes)
    }
}

impl Set {
    fn check(&self) -> Result<()> {
        let ClassColumn { place, is_asked, is_named_class, is_named_text } = &self.column;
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
