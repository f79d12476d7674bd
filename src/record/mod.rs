//! The run directory, whose format `docs/formats.md` describes.
//!
//! The process may be killed at any moment. So `run.json` and `items.jsonl` are only ever replaced
//! whole, and `records.jsonl` is only appended to, which can tear no line but its last.

mod draws;
mod extent;
mod frame;
mod items;
mod key;
mod log;
mod manifest;
mod merge;
mod response;
mod variation;
mod writer;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::benchmark::Shots;
use crate::benchmark::design::Design;
use crate::dataset::{Item, Items};
use crate::error::refuse;
use crate::shelf::Shelf;
pub use extent::Extent;
pub use frame::Frame;
pub use items::data_hash;
use key::Slot;
pub use key::{Key, Keys};
use log::Log;
pub use log::Record;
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
///
/// A large one stays in its files, from which [`Run::wholes`] and reports read it piece by piece.
/// The methods that lend out records bring all of it into memory.
#[derive(Debug, Clone)]
pub struct Run {
    pub path: PathBuf,
    pub manifest: Manifest,
    /// Every item that the run is to score.
    pub items: Items,
    pub shots: Shots,
    pub extent: Extent,
    records: Shelf<Record>,
    /// Of the records that count, in the order of their keys.
    slots: Vec<Slot>,
    /// The further rotations that PriDe measures its prior on.
    probes: Vec<Slot>,
}

/// An item that stands alone or all the parts of one, and their records that count.
pub struct Whole<'a> {
    /// The place of its first item.
    pub start: usize,
    pub items: Cow<'a, [Item]>,
    /// For each seed and order that has any, each with its item's place in `items`.
    pub passes: Vec<Vec<(usize, Cow<'a, Record>)>>,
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
        let Log { records, mut slots, .. } = log::read(path, &items, manifest.benchmark.scoring)?;
        let (extent, probes) = extent::settle(&manifest, &items, &mut slots);
        Ok(Self { path: path.to_owned(), manifest, items, shots, extent, records, slots, probes })
    }

    /// In the items' order, and also those that have no record yet.
    pub fn wholes(&self) -> impl Iterator<Item = Whole<'_>> {
        self.items.wholes().map(|(places, items)| self.whole(places.start, items))
    }

    /// `items` are all the parts of one, from this place on.
    pub(crate) fn whole<'a>(&'a self, start: usize, items: Cow<'a, [Item]>) -> Whole<'a> {
        let read = |slot: &Slot| (slot.key().place - start, self.records.read(slot.number()));
        let passes = self.slots_by_pass().filter_map(|pass| {
            let from = &pass[pass.partition_point(|slot| slot.key().place < start)..];
            let own = from.iter().take_while(|slot| slot.key().place < start + items.len());
            Some(Vec::from_iter(own.map(read))).filter(|records| !records.is_empty())
        });
        Whole { start, passes: passes.collect(), items }
    }

    fn slots_by_pass(&self) -> impl Iterator<Item = &[Slot]> {
        let mut rest = &self.slots[..];
        std::iter::from_fn(move || {
            let first = rest.first()?;
            rest.split_off(..rest.partition_point(|slot| slot.shares_pass(first)))
        })
    }

    /// The records of the item in this place that count, seed by seed.
    pub fn records_of(&self, place: usize) -> impl Iterator<Item = Cow<'_, Record>> {
        let seeds = self.manifest.variation.design.all_seeds().take(self.extent.seeds);
        seeds.flat_map(move |seed| {
            (0..).map_while(move |rotation| self.find(&self.slots, Key { seed, rotation, place }))
        })
    }

    /// Its records of the first seed in every order that there is, PriDe's among them.
    pub fn rotations(&self, place: usize) -> impl Iterator<Item = Cow<'_, Record>> {
        let seed = self.manifest.variation.design.seed;
        (0..).map_while(move |rotation| {
            let key = Key { seed, rotation, place };
            self.find(&self.slots, key).or_else(|| self.find(&self.probes, key))
        })
    }

    fn find(&self, slots: &[Slot], key: Key) -> Option<Cow<'_, Record>> {
        let at = slots.binary_search_by_key(&key, |slot| slot.key()).ok()?;
        Some(self.records.read(slots[at].number()))
    }

    /// One record for each item so far, that of the first seed and order. They come in the items'
    /// order, whatever their order in the file.
    pub fn records(&self) -> impl ExactSizeIterator<Item = (&Item, &Record)> {
        let first = self.slots_by_pass().next().unwrap_or_default();
        first.iter().map(|slot| (&self.items[slot.key().place], &self.records[slot.number()]))
    }

    /// The records of each seed and order in turn, with their items' places.
    pub fn passes(&self) -> impl Iterator<Item = impl Iterator<Item = (usize, &Record)> + Clone> {
        let passes = self.slots_by_pass();
        passes.map(|pass| pass.iter().map(|slot| (slot.key().place, &self.records[slot.number()])))
    }
}
