//! The run directory, whose format `docs/formats.md` describes.
//!
//! The process may be killed at any moment. So `run.json` and `items.jsonl` are only ever replaced
//! whole, and `records.jsonl` is only appended to, which can tear no line but its last.

mod items;
mod log;
mod manifest;
mod writer;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::benchmark::Shots;
use crate::dataset::Item;
use crate::error::refuse;
pub use items::data_hash;
pub use log::Record;
pub use manifest::{FORMAT, Fitted, Manifest, TextSize, Weights, Work};
pub use writer::Writer;

/// Within a run's directory, a run of a few of its items in another batch shape.
pub const NOISE_FOLDER: &str = "noise";

/// A stored run, finished or not. Reading one takes no lock, so it may still be growing.
#[derive(Debug, Clone)]
pub struct Run {
    pub path: PathBuf,
    pub manifest: Manifest,
    /// Every item that the run is to score.
    pub items: Vec<Item>,
    pub shots: Shots,
    /// Each record with its item's place in `items`, in that order.
    records: Vec<(usize, Record)>,
}

impl Run {
    pub fn open(path: &Path) -> Result<Self> {
        let Some(manifest) = manifest::read(path)? else {
            refuse!("{} is not a run directory: it has no {}", path.display(), manifest::FILE)
        };
        let (items, shots) = items::read(path, &manifest.data_hash)?;
        let records = log::read(path, &items, manifest.benchmark.scoring)?.records;
        Ok(Self { path: path.to_owned(), manifest, items, shots, records })
    }

    /// The run in [`NOISE_FOLDER`], if there is one.
    pub fn noise_sample(&self) -> Result<Option<Self>> {
        let path = self.path.join(NOISE_FOLDER);
        path.join(log::FILE).exists().then(|| Self::open(&path)).transpose()
    }

    /// The records so far, in the items' order whatever their order in the file.
    pub fn records(&self) -> impl ExactSizeIterator<Item = (&Item, &Record)> {
        self.records.iter().map(|(place, record)| (&self.items[*place], record))
    }
}
