//! Puts items together from rows, and says how it read them.

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::rc::Rc;

use anyhow::{Context, Result};
use indexmap::IndexMap;

use super::columns::{Columns, plain};
use super::formats::{Cell, Row, Table, is_blank, visit_tables};
use super::groups::{Collector, Memberships};
use super::options::{Options, tidy};
use super::{DataFile, Item, KeyForm, Layout, MAX_ITEMS, Split, first_few, keys, letter};
use crate::error::{OrRefuse, refuse};

pub struct Contents {
    /// In the files' order. An item's id is the data's own, or empty. What names no split is `test`.
    pub splits: BTreeMap<Split, Vec<Item>>,
    /// For the user: how the files were read.
    pub notes: Vec<String>,
}

/// Reads every row of every file, or names the first that it cannot.
pub fn read(files: &[DataFile], layout: &Layout) -> Result<Contents> {
    let mut reader = Reader {
        layout,
        drafts: Vec::new(),
        groups: Collector::default(),
        unseen: layout.named_columns().map(|name| plain(name)).collect(),
        readings: IndexMap::new(),
    };
    for file in files {
        let before = reader.drafts.len();
        visit_tables(file, layout, &mut |table| match table.title.clone() {
            Some(title) => reader.read_table(file, table).context(title),
            None => reader.read_table(file, table),
        })
        .or_refuse(|| file.name.clone())?;
        if reader.drafts.len() == before {
            refuse!("{} holds no questions", file.name);
        }
    }
    if let Some(name) = layout.named_columns().find(|name| reader.unseen.contains(&plain(name))) {
        refuse!(
            "{}: there is no column named {name:?}",
            first_few(files.iter().map(|file| &file.name))
        );
    }
    Ok(reader.finish())
}

struct Reader<'a> {
    layout: &'a Layout,
    drafts: Vec<Draft>,
    groups: Collector,
    /// Columns that the user named and no row has had.
    unseen: HashSet<String>,
    /// The files that were read in each way.
    readings: IndexMap<String, Vec<String>>,
}

struct Draft {
    split: Split,
    item: Item,
    memberships: Memberships,
}

/// A key as written. It is read when the whole column is known.
struct Key {
    draft: usize,
    row: usize,
    /// Of its column, among those that may hold keys.
    rank: usize,
    text: String,
}

impl Reader<'_> {
    fn read_table(&mut self, file: &DataFile, table: Table) -> Result<()> {
        let Table { title, unit, mut remarks, rows } = table;
        let named_split = title.as_deref().and_then(Split::parse);
        let split = named_split.or(file.split).unwrap_or(Split::Test);
        let subject =
            title.filter(|_| named_split.is_none()).unwrap_or_else(|| file.subject.clone());
        let mut known: Option<(Rc<Vec<String>>, Columns)> = None;
        let (mut keys, mut key_columns) = (Vec::new(), BTreeMap::new());
        for row in rows {
            let mut row = row?;
            let number = row.number;
            let place = || format!("{unit} {number}");
            if row.cells.iter().all(Cell::is_blank) {
                continue;
            }
            if self.drafts.len() == MAX_ITEMS {
                refuse!("there are more than the limit of {MAX_ITEMS} items");
            }
            let is_first = known.is_none();
            known.take_if(|(names, _)| *names != row.names);
            let (_, columns) = match &mut known {
                Some(known) => known,
                unknown => {
                    let columns = Columns::find(&row.names, self.layout).with_context(place)?;
                    self.unseen
                        .retain(|unseen| !row.names.iter().any(|name| plain(name) == *unseen));
                    unknown.insert((row.names.clone(), columns))
                }
            };
            if is_first {
                remarks.extend(describe(&row.names, columns));
            }
            let (mut item, labels) = self.item(&mut row, columns).with_context(place)?;
            if item.subject.is_empty() {
                item.subject.clone_from(&subject);
            }
            if let Some(&(rank, column)) =
                columns.keys.iter().find(|key| !row.cells[key.1].is_blank())
            {
                key_columns.entry(rank).or_insert_with(|| row.names[column].clone());
                let text = self.key(take(&mut row, column), &labels).with_context(place)?;
                keys.push(Key { draft: self.drafts.len(), row: number, rank, text });
            }
            let mut memberships = Memberships::new();
            for (column, dimension) in &columns.groups {
                let chose = self.layout.group_columns.is_some();
                self.groups.add(dimension, take(&mut row, *column), chose, &mut memberships)?;
            }
            self.drafts.push(Draft { split, item, memberships });
        }
        // The likeliest column that is not empty holds the keys of the whole table.
        remarks.push(match key_columns.pop_first() {
            Some((rank, name)) => {
                keys.retain(|key| key.rank == rank);
                format!("keys in {name:?} as {}", self.set_answers(&keys, unit)?)
            }
            None => "no keys (--answer-column names their column)".into(),
        });
        self.readings.entry(remarks.join(", ")).or_default().push(file.name.clone());
        Ok(())
    }

    /// The row's item, without key or groups, and its options' labels.
    fn item(&self, row: &mut Row, columns: &Columns) -> Result<(Item, Vec<String>)> {
        let mut text = |column: Option<usize>| -> Result<String> {
            let Some(column) = column else { return Ok(String::new()) };
            let mut text =
                take(row, column).into_text().with_context(|| row.names[column].clone())?;
            if !self.layout.exact {
                tidy(&mut text);
            }
            Ok(text)
        };
        let (id, subject) = (text(columns.id)?, text(columns.subject)?);
        let (passage, mut question) = (text(columns.passage)?, text(Some(columns.question))?);
        let cells = columns.options.iter().map(|column| take(row, *column)).collect();
        let Options { texts, labels } = Options::read(cells, &mut question, self.layout.exact)?;
        if !passage.is_empty() {
            question = format!("{passage}\n{question}");
        }
        if is_blank(&question) {
            refuse!("the question is empty");
        }
        Ok((Item { id, subject, question, options: texts, ..Item::default() }, labels))
    }

    /// A key that is one of the data's own labels becomes that option's letter.
    fn key(&self, cell: Cell, labels: &[String]) -> Result<String> {
        let mut text = cell.into_texts().context("the key")?.join(",");
        tidy(&mut text);
        let by_label = matches!(self.layout.keys, None | Some(KeyForm::Letter));
        let place = labels
            .iter()
            .take(super::MAX_OPTIONS)
            .position(|label| label.trim().eq_ignore_ascii_case(&text));
        Ok(place.filter(|_| by_label).map_or(text, |place| letter(place).into()))
    }

    /// Returns how the keys were written.
    fn set_answers(&mut self, keys: &[Key], unit: &str) -> Result<&'static str> {
        let keyed: Vec<keys::Keyed> = keys
            .iter()
            .map(|key| (&key.text[..], &self.drafts[key.draft].item.options[..]))
            .collect();
        let (form, letters) = match keys::read(&keyed, self.layout.keys, self.layout.exact) {
            Ok(read) => read,
            Err(fault) => refuse!("{unit} {}: {}", keys[fault.at].row, fault.cause),
        };
        for (key, letter) in keys.iter().zip(letters) {
            self.drafts[key.draft].item.answer = Some(letter.into());
        }
        Ok(form)
    }

    fn finish(mut self) -> Contents {
        let mut splits = BTreeMap::<_, Vec<_>>::new();
        for Draft { split, mut item, memberships } in self.drafts {
            item.groups = self.groups.groups(memberships);
            splits.entry(split).or_default().push(item);
        }
        let mut notes = Vec::new();
        for (reading, mut files) in self.readings {
            files.dedup();
            let more =
                if files.len() > 1 { format!(" and {} more", files.len() - 1) } else { "".into() };
            notes.push(format!("Read {}{more}: {reading}.", files[0]));
        }
        for (kept, words) in [(true, "Report groups"), (false, "Columns not used")] {
            let dimensions = self.groups.dimensions(kept);
            if !dimensions.is_empty() {
                notes.push(format!("{words}: {}.", first_few(dimensions)));
            }
        }
        Contents { splits, notes }
    }
}

fn take(row: &mut Row, column: usize) -> Cell {
    mem::replace(&mut row.cells[column], Cell::EMPTY)
}

fn describe(names: &[String], columns: &Columns) -> Vec<String> {
    let options = match columns.options[..] {
        [] => "options inside the question".into(),
        [one] => format!("options in {:?}", names[one]),
        [first, .., last] => format!("options in {:?} to {:?}", names[first], names[last]),
    };
    let roles = [
        ("ids", columns.id),
        ("subjects", columns.subject),
        ("passages", columns.passage),
        ("questions", Some(columns.question)),
    ];
    let roles = roles
        .into_iter()
        .filter_map(|(role, column)| Some(format!("{role} in {:?}", names[column?])));
    roles.chain([options]).collect()
}
