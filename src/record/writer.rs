//! Begins or resumes a run directory, and appends to it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Keys, Manifest, Record, Work, items, log, manifest};
use crate::benchmark::Shots;
use crate::dataset::Items;
use crate::error::refuse;

/// The one writer of a run directory.
pub struct Writer {
    directory: PathBuf,
    manifest: Manifest,
    log: File,
    _lock: Lock,
}

/// The system releases it when the process ends, however that happens.
pub(crate) struct Lock(pub File);

impl Drop for Lock {
    /// Closing is not enough: a child that another thread is starting shares the open file.
    fn drop(&mut self) {
        self.0.unlock().ok();
    }
}

impl Writer {
    /// Opens the directory for the run that `manifest` describes, and says which records it
    /// has already. A directory that holds another run is refused, and left as it was.
    pub fn open(
        directory: &Path,
        manifest: Manifest,
        items: &Items,
        shots: &Shots,
    ) -> Result<(Self, Keys)> {
        let lock = lock(directory)?;
        let stored = manifest::read(directory)?;
        let manifest = match stored.clone() {
            Some(stored) => resumed(directory, stored, manifest)?,
            None => manifest,
        };
        let found = log::read(directory, items, manifest.benchmark.scoring)?;
        if stored.as_ref() != Some(&manifest) {
            write_manifest(directory, &manifest)?;
        }
        if items::open_intact(directory, &manifest.data_hash).is_none() {
            replace(&directory.join(items::FILE), |file| items::write(file, items, shots))?;
        }
        let path = directory.join(log::FILE);
        let log = open_log(&path, &found).with_context(|| cannot_write(&path))?;
        Ok((Self { directory: directory.to_owned(), manifest, log, _lock: lock }, found.keys))
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    pub fn amend(&mut self, change: impl FnOnce(&mut Manifest)) -> Result<()> {
        let before = self.manifest.clone();
        change(&mut self.manifest);
        if self.manifest == before {
            Ok(())
        } else {
            write_manifest(&self.directory, &self.manifest)
        }
    }

    /// Keeps the shots that seeds drew, as `items.jsonl` has only the benchmark's own.
    pub fn store_draws<'a>(&self, draws: impl Iterator<Item = (u64, &'a Shots)>) -> Result<()> {
        let line =
            |(seed, shots)| format!("{}\n", serde_json::json!({"seed": seed, "shots": shots}));
        let write =
            |file: &mut File| draws.map(line).try_for_each(|line| file.write_all(line.as_bytes()));
        replace(&self.directory.join(super::draws::FILE), write)
    }

    /// Hands the records to the system before it returns, so that they outlive the process.
    pub fn append(&mut self, records: &[Record]) -> Result<()> {
        let mut lines = Vec::new();
        for record in records {
            serde_json::to_writer(&mut lines, record)?;
            lines.push(b'\n');
        }
        self.log.write_all(&lines).with_context(|| cannot_write(&self.directory.join(log::FILE)))
    }

    pub(super) fn sync(&self) -> Result<()> {
        self.log.sync_data().with_context(|| cannot_write(&self.directory.join(log::FILE)))
    }

    pub fn finish(mut self, work: Work) -> Result<()> {
        self.sync()?;
        self.manifest.work.push(work);
        write_manifest(&self.directory, &self.manifest)
    }
}

fn lock(directory: &Path) -> Result<Lock> {
    // A run writes its manifest first, so these files without one are somebody else's.
    for name in [items::FILE, log::FILE] {
        if directory.join(name).exists() && !directory.join(manifest::FILE).exists() {
            refuse!(
                "{} holds {name} but no {}, so it is not a run: choose another --out",
                directory.display(),
                manifest::FILE
            );
        }
    }
    let path = directory.join("run.lock");
    let file = fs::create_dir_all(directory)
        .and_then(|()| File::options().create(true).append(true).open(&path))
        .with_context(|| cannot_write(directory))?;
    match file.try_lock() {
        Ok(()) => Ok(Lock(file)),
        Err(TryLockError::WouldBlock) => {
            refuse!("another process is writing the run in {}", directory.display())
        }
        Err(TryLockError::Error(error)) => {
            Err(error).with_context(|| format!("cannot lock {}", path.display()))
        }
    }
}

fn resumed(directory: &Path, stored: Manifest, wanted: Manifest) -> Result<Manifest> {
    let differences = stored.differences(&wanted);
    if !differences.is_empty() {
        let advice = if differences == [manifest::ARITHMETIC] {
            format!(
                "logitmark {} began it, and its log-probabilities differ slightly from this \
                 release's. `report` and `compare` still read it. Finish it with that release, or \
                 choose another --out to score anew",
                stored.logitmark
            )
        } else {
            "choose another --out, or delete that directory".into()
        };
        refuse!(
            "{} holds a run of {} on {} that differs from this one in its {}: {advice}",
            directory.display(),
            stored.model.name,
            stored.benchmark.name,
            differences.join(", ")
        );
    }
    // The prompts are the same, so only what reports use, such as the average, can have changed.
    let variation = stored.variation.extended(wanted.variation);
    Ok(Manifest { benchmark: wanted.benchmark, variation, ..stored })
}

fn open_log(path: &Path, found: &log::Log) -> io::Result<File> {
    use io::Seek;
    let mut file = File::options().create(true).write(true).truncate(false).open(path)?;
    file.set_len(found.sound_bytes)?;
    file.seek(io::SeekFrom::End(0))?;
    if found.lacks_newline {
        file.write_all(b"\n")?;
    }
    Ok(file)
}

fn write_manifest(directory: &Path, manifest: &Manifest) -> Result<()> {
    let text = serde_json::to_string_pretty(manifest)? + "\n";
    replace(&directory.join(manifest::FILE), |file| file.write_all(text.as_bytes()))
}

/// Leaves the old content or the new, never a part. The lock makes a fixed temporary name safe,
/// and with one the next attempt clears up after a kill.
pub(super) fn replace(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let partial = path.with_added_extension("partial");
    let attempt = || {
        let mut file = File::create(&partial)?;
        write(&mut file)?;
        file.sync_data()?;
        fs::rename(&partial, path)
    };
    attempt().with_context(|| cannot_write(path))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {} (once that is mended, the same command carries on)", path.display())
}
