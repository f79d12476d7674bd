//! `key.json`: whose answers each row of the sheets shows. Raters must not see it.

use std::fs;
use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::error::{OrRefuse, refuse};
use crate::judge::{Doubt, Source};

pub(super) const FILE: &str = "key.json";
pub(super) const FORMAT: u32 = 1;
/// What a rater may write for a pair.
pub(super) const VERDICTS: [&str; 3] = ["A", "B", "tie"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Key {
    pub(super) format: u32,
    pub benchmark: String,
    pub runs: Vec<Source>,
    pub dimensions: Vec<String>,
    /// The worst rating and the best. Unset for pairs.
    pub scale: Option<[u8; 2]>,
    pub warnings: Vec<Doubt>,
    /// Under their codes, item by item.
    pub rows: IndexMap<String, Shown>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Shown {
    /// As in a [`Question`](crate::judge::Question).
    pub whole: String,
    pub id: String,
    /// The place of the one run, or those of A's and B's.
    pub runs: Vec<usize>,
}

impl Key {
    /// `path` is the key, or the folder that holds it.
    pub fn open(path: &Path) -> Result<Self> {
        let path = if path.is_dir() { path.join(FILE) } else { path.to_owned() };
        let unreadable = || format!("cannot read {} as the key to rating sheets", path.display());
        let bytes = fs::read(&path).or_refuse(unreadable)?;
        let mut key: Self = serde_json::from_slice(&bytes).or_refuse(unreadable)?;
        if key.format > FORMAT {
            refuse!("{} is from a later release: update logitmark", path.display());
        }
        let is_sound = |Shown { runs, .. }: &Shown| {
            runs.iter().all(|&run| run < key.runs.len())
                && match runs[..] {
                    [_] => key.scale.is_some_and(|[worst, best]| worst < best),
                    [a, b] => key.scale.is_none() && a != b,
                    _ => false,
                }
        };
        if key.dimensions.is_empty() || !key.rows.values().all(is_sound) {
            refuse!("{}: it has been changed", unreadable());
        }
        // Tools that rewrite JSON may reorder it.
        key.rows.sort_by(|_, a, _, b| a.cmp(b));
        Ok(key)
    }

    /// What a cell may hold, such as `1-5`.
    pub(super) fn choices(&self) -> String {
        self.scale.map_or(VERDICTS.join("/"), |[worst, best]| format!("{worst}-{best}"))
    }
}
