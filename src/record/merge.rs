//! Joins the shards of a run.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::key::Slot;
use super::writer::replace;
use super::{Keys, Manifest, Variation, Writer, draws, extent, items, log, manifest};
use crate::benchmark::Shard;
use crate::dataset::first_few;
use crate::error::{OrRefuse, refuse};
use crate::shelf::Filler;

/// More missing shards than this are counted, and not named.
const MOST_NAMED: usize = 100;
const RECORDS_A_WRITE: usize = 1024;

struct Part<'a> {
    path: &'a Path,
    manifest: Manifest,
}

/// Writes the run that the shards make together, and leaves them as they are. Nothing is written
/// unless they are all of it. Like a run, a merge carries on when it is repeated.
pub fn merge(shards: &[PathBuf], out: &Path) -> Result<()> {
    let mut parts: Vec<Part> =
        shards.iter().map(|path| Part::read(path, out)).collect::<Result<_>>()?;
    parts.sort_by_key(|part| part.manifest.shards.keys().next().copied());
    let first = parts.first().or_refuse(|| "there are no shards to merge".into())?;
    parts.iter().try_for_each(|part| part.check_against(first))?;
    let (items, shots) = items::read(first.path, &first.manifest.data_hash)?;
    let whole = whole_manifest(&parts)?;

    // One list for all shards: each may be short enough to be held, and their sum not.
    let (mut stored, mut starts) = (Filler::default(), Vec::new());
    let (mut slots, mut keys, mut unfinished) = (Vec::<Slot>::new(), Keys::default(), Vec::new());
    for Part { path, manifest } in &parts {
        let log = log::read(path, &items, manifest.benchmark.scoring)?;
        let (found, planned) = (log.slots.len(), manifest.shards.values().sum::<usize>());
        if found < planned {
            let (names, path) = (manifest.shard_names(), path.display());
            unfinished.push(format!("{names} has {found} of {planned} records in {path}"));
        }
        if let Some(key) = log.slots.iter().map(|slot| slot.key()).find(|&key| !keys.insert(key)) {
            let at = slots.iter().position(|slot| slot.key() == key).expect("a shard had it");
            let other = starts.partition_point(|&start| start <= at) - 1;
            let (other, id) = (parts[other].path.display(), &items.read(key.place).id);
            refuse!("{other} and {} overlap: both have item {id}", path.display());
        }
        let start = stored.len();
        starts.push(start);
        slots.extend(log.slots.iter().map(|slot| Slot::new(slot.key(), start + slot.number())));
        log.records.into_iter().for_each(|record| stored.push(record));
    }
    check_all_there(&parts, unfinished)?;
    let stored = stored.finish();
    slots.sort_unstable();
    let (extent, _) = extent::settle(&whole, &items, &mut slots.clone());
    if !(extent.complete || extent.sampled && extent.seeds == whole.variation.design.seeds) {
        refuse!("the shards do not add up to the run: give each the same command again");
    }

    let (mut writer, done) = Writer::open(out, whole.clone(), &items, &shots)?;
    let drawn = first.path.join(draws::FILE);
    if drawn.exists() && writer.manifest().variation.design.seeds == extent.seeds {
        replace(&out.join(draws::FILE), |file| io::copy(&mut File::open(drawn)?, file).map(drop))?;
    }
    slots.retain(|slot| !done.contains(slot.key()));
    for share in slots.chunks(RECORDS_A_WRITE) {
        let read = |slot: &Slot| stored.read(slot.number()).into_owned();
        writer.append(&Vec::from_iter(share.iter().map(read)))?;
    }
    writer.sync()?;
    writer.amend(|manifest| {
        manifest.shards.clear();
        manifest.fitted = manifest.fitted.or(whole.fitted);
        manifest.sample = whole.sample.map(|size| size.max(manifest.sample.unwrap_or(0)));
        if manifest.variation.priors.is_empty() {
            manifest.variation.priors = whole.variation.priors;
        }
        manifest.work.retain(|work| !whole.work.contains(work));
        manifest.work.extend(whole.work);
    })
}

impl<'a> Part<'a> {
    fn read(path: &'a Path, out: &Path) -> Result<Self> {
        let manifest = manifest::read(path)?.filter(|manifest| !manifest.shards.is_empty());
        let manifest = manifest.or_refuse(|| {
            format!("{} is not the directory of a run with --shard", path.display())
        })?;
        if out.canonicalize().ok() == Some(path.canonicalize()?) {
            refuse!("{} is one of the shards: choose another --out", out.display());
        }
        Ok(Self { path, manifest })
    }

    fn check_against(&self, first: &Self) -> Result<()> {
        let (ours, theirs) = (&self.manifest, &first.manifest);
        let mut differences = ours.differences(theirs);
        if differences.is_empty() {
            let has_other_design = ours.variation.design != theirs.variation.design;
            differences.extend(has_other_design.then_some("seeds, orders or corrections"));
            differences
                .extend((ours.benchmark != theirs.benchmark).then_some("benchmark settings"));
        }
        let (path, other) = (self.path.display(), first.path.display());
        if !differences.is_empty() {
            refuse!(
                "{path} is of another run than {other}: they differ in {}",
                differences.join(", ")
            );
        }
        let count = |manifest: &Manifest| manifest.shards.keys().next().map(|shard| shard.count());
        if count(ours) != count(theirs) {
            let (ours, theirs) = (ours.shard_names(), theirs.shard_names());
            refuse!("{path} is shard {ours} and {other} is {theirs}: shards of two splits overlap");
        }
        Ok(())
    }
}

/// Each shard that had work fitted the threshold and measured the priors, on the same prompts.
fn whole_manifest(parts: &[Part]) -> Result<Manifest> {
    let manifests = || parts.iter().map(|part| &part.manifest);
    let fitted = manifests().find_map(|manifest| manifest.fitted);
    if let Some(part) = parts.iter().find(|part| part.manifest.fitted.or(fitted) != fitted) {
        refuse!(
            "{} fitted another threshold than the shards before it, as kernels that round \
             differently may: give every shard the same --multi-threshold",
            part.path.display()
        );
    }
    let first = parts[0].manifest.clone();
    let priors = manifests().map(|manifest| &manifest.variation.priors).find(|all| !all.is_empty());
    Ok(Manifest {
        shards: BTreeMap::new(),
        fitted,
        sample: manifests().filter_map(|manifest| manifest.sample).min(),
        variation: Variation { priors: priors.cloned().unwrap_or_default(), ..first.variation },
        work: manifests().flat_map(|manifest| manifest.work.clone()).collect(),
        ..first
    })
}

fn check_all_there(parts: &[Part], unfinished: Vec<String>) -> Result<()> {
    let given: BTreeSet<Shard> =
        parts.iter().flat_map(|part| part.manifest.shards.keys().copied()).collect();
    let all = given.first().into_iter().flat_map(|shard| shard.all());
    let missing: Vec<String> =
        all.filter(|shard| !given.contains(shard)).map(String::from).collect();
    let names = if missing.len() <= MOST_NAMED { missing.join(", ") } else { first_few(&missing) };
    let faults = [("missing", names), ("unfinished", unfinished.join("; "))].into_iter();
    let faults = faults.filter(|(_, names)| !names.is_empty());
    let faults: String = faults.map(|(fault, names)| format!("\n  {fault}: {names}")).collect();
    if !faults.is_empty() {
        refuse!("these shards are still to be run, so nothing was merged:{faults}");
    }
    Ok(())
}

impl Manifest {
    /// Such as `0/4`, or `0/4, 1/4` for a directory that was given both.
    pub fn shard_names(&self) -> String {
        Vec::from_iter(self.shards.keys().map(Shard::to_string)).join(", ")
    }

    /// Notes what a command has come to score: a shard of so many records, or the whole run.
    pub(crate) fn take_on(&mut self, shard: Option<Shard>, records: usize) {
        self.shards.retain(|other, _| shard.is_some_and(|shard| shard.count() == other.count()));
        self.shards.extend(shard.map(|shard| (shard, records)));
    }
}
