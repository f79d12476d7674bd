//! The run directory, whose format `docs/formats.md` describes.
//!
//! The process may be killed at any moment. So `run.json` and `items.jsonl` are only ever replaced
//! whole, and `records.jsonl` is only appended to, which can tear no line but its last.

mod draws;
mod extent;
mod frame;
mod items;
mod log;
mod manifest;
mod merge;
mod response;
mod variation;
mod writer;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::benchmark::Shots;
use crate::benchmark::design::Design;
use crate::dataset::Item;
use crate::error::refuse;
pub use extent::Extent;
use extent::Records;
pub use frame::Frame;
pub use items::data_hash;
pub use log::{Key, Record};
pub use manifest::{BertLayer, FORMAT, Fitted, Manifest, TextSize, Weights, Work};
pub use merge::merge;
pub use response::{Likelihood, Response};
pub use variation::{Prior, Variation};
pub use writer::Writer;
pub(crate) use {manifest::slug, writer::Lock};

/// Within a run's directory, a run of a few of its items in another batch shape.
pub const NOISE_FOLDER: &str = "noise";
/// Within the directory of a run of code, its answers as HumanEval's own scorer reads them.
pub const SAMPLES_FILE: &str = "samples.jsonl";

/// A stored run, finished or not. Reading one takes no lock, so it may still be growing.
#[derive(Debug, Clone)]
pub struct Run {
    pub path: PathBuf,
    pub manifest: Manifest,
    /// Every item that the run is to score.
    pub items: Vec<Item>,
    pub shots: Shots,
    pub extent: Extent,
    /// Those that count, in the order of their keys.
    records: Records,
    /// The further rotations that PriDe measures its prior on.
    probes: Records,
}

impl Run {
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_as(path, None)
    }

    /// The run in [`NOISE_FOLDER`], if there is one.
    pub fn noise_sample(&self) -> Result<Option<Self>> {
        let path = self.path.join(NOISE_FOLDER);
        let design = Some(&self.manifest.variation.design);
        path.join(log::FILE).exists().then(|| Self::open_as(&path, design)).transpose()
    }

    /// With the design of a command that has just run here, leaves out what only others asked for.
    pub fn open_as(path: &Path, design: Option<&Design>) -> Result<Self> {
        let Some(mut manifest) = manifest::read(path)? else {
            refuse!("{} is not a run directory: it has no {}", path.display(), manifest::FILE)
        };
        design.into_iter().for_each(|design| manifest.variation.narrow(design));
        let (items, shots) = items::read(path, &manifest.data_hash)?;
        let mut records = log::read(path, &items, manifest.benchmark.scoring)?.records;
        let (extent, probes) = extent::settle(&manifest, &items, &mut records);
        Ok(Self { path: path.to_owned(), manifest, items, shots, extent, records, probes })
    }

    /// One record for each item so far, that of the first seed and order. They come in the items'
    /// order, whatever their order in the file.
    pub fn records(&self) -> impl ExactSizeIterator<Item = (&Item, &Record)> {
        let first = (self.manifest.variation.design.seed, 0);
        let count = self.records.partition_point(|(key, _)| (key.seed, key.rotation) == first);
        self.records[..count].iter().map(|(key, record)| (&self.items[key.place], record))
    }

    /// The records of each seed and order in turn, with their items' places.
    pub fn passes(&self) -> impl Iterator<Item = impl Iterator<Item = (usize, &Record)> + Clone> {
        let passes =
            self.records.chunk_by(|(a, _), (b, _)| (a.seed, a.rotation) == (b.seed, b.rotation));
        passes.map(|pass| pass.iter().map(|(key, record)| (key.place, record)))
    }

    /// The first seed's records in every order that there is, PriDe's among them.
    pub fn rotations(&self) -> impl Iterator<Item = &Record> {
        let all = self.records.iter().chain(&self.probes).map(|(_, record)| record);
        all.filter(|record| record.seed == self.manifest.variation.design.seed)
    }
}
