//! Reads files into splits of items, and says how it read them.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result};
use indexmap::IndexMap;

use super::classes::Classes;
use super::columns::plain;
use super::formats::{Table, visit_tables};
use super::groups::Collector;
use super::table::{self, Drafts};
use super::{DataFile, Item, Items, Layout, Split, first_few};
use crate::error::{OrRefuse, refuse};
use crate::shelf::Filler;

pub struct Contents {
    /// In the files' order. An item's id is the data's own, or empty. What names no split is `test`.
    pub splits: BTreeMap<Split, Items>,
    /// For the user: how the files were read.
    pub notes: Vec<String>,
}

/// Reads every row of every file, or names the first that it cannot.
pub fn read(files: &[DataFile], layout: &Layout) -> Result<Contents> {
    layout.check()?;
    let mut reader = Reader {
        layout,
        splits: BTreeMap::new(),
        groups: Collector::default(),
        classes: Classes::default(),
        unseen: layout.named_columns().map(|name| plain(name)).collect(),
        readings: IndexMap::new(),
    };
    for file in files {
        let before = reader.count();
        visit_tables(file, layout, &mut |table| match table.title.clone() {
            Some(title) => reader.read_table(file, table).context(title),
            None => reader.read_table(file, table),
        })
        .or_refuse(|| file.name.clone())?;
        if reader.count() == before {
            refuse!("{} holds no questions", file.name);
        }
    }
    if let Some(name) = layout.named_columns().find(|name| reader.unseen.contains(&plain(name))) {
        refuse!(
            "{}: there is no column named {name:?}",
            first_few(files.iter().map(|file| &file.name))
        );
    }
    reader.finish()
}

struct Reader<'a> {
    layout: &'a Layout,
    /// Each split's items, and beside them their combinations of groups.
    splits: BTreeMap<Split, (Filler<Item>, Vec<u32>)>,
    groups: Collector,
    classes: Classes,
    /// Columns that the user named and no row has had.
    unseen: HashSet<String>,
    /// The files that were read in each way.
    readings: IndexMap<String, Vec<String>>,
}

impl Reader<'_> {
    fn count(&self) -> usize {
        self.splits.values().map(|(items, _)| items.len()).sum()
    }

    fn read_table(&mut self, file: &DataFile, table: Table) -> Result<()> {
        let named_split = table.title.as_deref().and_then(Split::parse);
        let split = named_split.or(file.split).unwrap_or(Split::Test);
        let subject = table.title.clone().filter(|_| named_split.is_none());
        let earlier = self.count();
        let (items, combinations) = self.splits.entry(split).or_default();
        let start = items.len();
        let drafts = Drafts {
            items,
            combinations,
            groups: &mut self.groups,
            unseen: &mut self.unseen,
            subject: subject.as_ref().unwrap_or(&file.subject),
            earlier,
        };
        let reading = table::read(table, self.layout, drafts)?;
        if let Some(column) = reading.classes {
            self.classes.add(&file.name, column, split, start..items.len());
        }
        self.readings.entry(reading.remarks.join(", ")).or_default().push(file.name.clone());
        Ok(())
    }

    fn finish(mut self) -> Result<Contents> {
        let mut splits = BTreeMap::new();
        let has_groups = !self.groups.dimensions(true).is_empty();
        for (split, (items, combinations)) in self.splits {
            let (mut items, mut combinations) = (items.finish(), combinations.into_iter());
            if has_groups {
                items.edit(|item| {
                    item.groups = self.groups.groups(combinations.next().expect("each has one"));
                });
            }
            splits.extend((!items.is_empty()).then_some((split, items)));
        }
        let mut notes = Vec::new();
        for (reading, mut files) in self.readings {
            files.dedup();
            let more =
                if files.len() > 1 { format!(" and {} more", files.len() - 1) } else { "".into() };
            notes.push(format!("Read {}{more}: {reading}.", files[0]));
        }
        notes.extend(self.classes.assign(&mut splits)?);
        for (kept, words) in [(true, "Report groups"), (false, "Columns not used")] {
            let dimensions = self.groups.dimensions(kept);
            if !dimensions.is_empty() {
                notes.push(format!("{words}: {}.", first_few(dimensions)));
            }
        }
        Ok(Contents { splits, notes })
    }
}
