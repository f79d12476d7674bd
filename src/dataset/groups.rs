//! Report groups from the columns that have no other use.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};

use super::formats::Cell;
use super::{Groups, MAX_COLUMNS};
use crate::error::refuse;

/// A column with more values than this, or longer ones, is taken for free text.
const MAX_GROUPS: usize = 100;
const MAX_NAME_CHARS: usize = 80;

/// An item's groups, as the numbers of a dimension and of a name in it.
pub type Memberships = Vec<(u32, u32)>;

/// Numbers group names as they come, so that a million items do not each hold copies.
#[derive(Default)]
pub struct Collector {
    /// `None` for a column that proved to be no grouping.
    dimensions: IndexMap<String, Option<IndexSet<String>>>,
    combinations: IndexSet<Memberships>,
    shared: HashMap<Memberships, Arc<Groups>>,
}

impl Collector {
    /// A column that the user `chose` is kept however many values it has.
    pub fn add(
        &mut self,
        dimension: &str,
        cell: Cell,
        chose: bool,
        to: &mut Memberships,
    ) -> Result<()> {
        let number = self.dimensions.get_index_of(dimension).unwrap_or_else(|| {
            self.dimensions.insert_full(dimension.into(), Some(IndexSet::new())).0
        });
        if number >= MAX_COLUMNS {
            refuse!("there are more than the limit of {MAX_COLUMNS} columns");
        }
        let slot = &mut self.dimensions[number];
        let (Some(names), Ok(texts)) = (&mut *slot, cell.into_texts()) else {
            *slot = None;
            return Ok(());
        };
        for text in &texts {
            let Some(name) = group_name(dimension, text.trim()) else { continue };
            let index =
                names.get_index_of(name).unwrap_or_else(|| names.insert_full(name.into()).0);
            to.push((number as u32, index as u32));
            if !chose && (index >= MAX_GROUPS || name.chars().count() > MAX_NAME_CHARS) {
                *slot = None;
                break;
            }
        }
        Ok(())
    }

    /// A number that stands for all of an item's groups.
    pub fn combine(&mut self, memberships: Memberships) -> u32 {
        self.combinations.insert_full(memberships).0 as u32
    }

    /// Call it once every row has been added.
    pub fn groups(&mut self, combination: u32) -> Arc<Groups> {
        let mut memberships = self.combinations[combination as usize].clone();
        memberships.retain(|(dimension, _)| self.dimensions[*dimension as usize].is_some());
        memberships.sort_unstable();
        memberships.dedup();
        let shared = self.shared.entry(memberships).or_insert_with_key(|memberships| {
            let mut groups = Groups::new();
            for (dimension, name) in memberships {
                if let Some((dimension, Some(names))) =
                    self.dimensions.get_index(*dimension as usize)
                {
                    groups
                        .entry(dimension.clone())
                        .or_default()
                        .push(names[*name as usize].clone());
                }
            }
            Arc::new(groups)
        });
        shared.clone()
    }

    /// The columns that became groups, or those that did not.
    pub fn dimensions(&self, kept: bool) -> Vec<&String> {
        let is_kept =
            |names: &Option<IndexSet<_>>| names.as_ref().is_some_and(|names| !names.is_empty());
        self.dimensions
            .iter()
            .filter(|(_, names)| is_kept(names) == kept)
            .map(|(name, _)| name)
            .collect()
    }
}

/// `hard` is a flag: its one group holds the items that have it set.
fn group_name<'a>(dimension: &str, text: &'a str) -> Option<&'a str> {
    let is_one_of = |words: &str| words.split(' ').any(|word| word.eq_ignore_ascii_case(text));
    match dimension {
        _ if text.is_empty() => None,
        "hard" if is_one_of("1 1.0 true yes y x 是") => Some("hard"),
        "hard" if is_one_of("0 0.0 false no n 否") => None,
        _ => Some(text),
    }
}
