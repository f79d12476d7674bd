//! The list of built-in benchmarks.

use anyhow::Result;

use super::definition::{BUILTIN, Definition};
use super::loading::load;
use crate::dataset::Split;

/// What a list of benchmarks shows.
#[derive(Debug, Clone)]
pub struct Summary {
    pub name: String,
    pub description: String,
    /// The split that is scored by default.
    pub split: &'static str,
    pub items: usize,
    pub shots: usize,
    pub protocols: Vec<String>,
    pub licence: Option<String>,
}

/// The built-in benchmarks. Downloads nothing.
pub fn builtins() -> Result<Vec<Summary>> {
    let summary = |(name, _): &(&str, &str)| {
        let definition = Definition::find(name)?;
        let split = definition.split.unwrap_or(Split::Test);
        let items = match &definition.published {
            Some(published) => published.items[&split],
            None => load(name, &Default::default(), &|_| {})?.items.len(),
        };
        Ok(Summary {
            protocols: definition.protocol_names(),
            name: definition.name,
            description: definition.description,
            split: split.name(),
            items,
            shots: definition.shots.unwrap_or(0),
            licence: definition.licence,
        })
    };
    BUILTIN.iter().map(summary).collect()
}
