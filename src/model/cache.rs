//! Our own cache: converted models, each named by the hash of its recipe, and files' hashes.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

use crate::error::{OrRefuse, refuse};
use crate::hub::memo::{Chunks, Memo};
use crate::hub::{Event, storage};

/// Hexadecimal digits in the name of a file of ours.
const KEY_LENGTH: usize = 24;

#[derive(Debug, Clone)]
pub struct Cache {
    pub root: PathBuf,
}

/// What a conversion was first made from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    pub name: String,
    pub source: String,
}

/// The file beside a conversion.
#[derive(Default, Serialize, Deserialize)]
struct Seal {
    #[serde(flatten)]
    label: Label,
    /// Of the conversion as it was made.
    hash: Option<String>,
}

impl Seal {
    fn of(conversion: &Path) -> Self {
        let json = fs::read(conversion.with_extension("json")).unwrap_or_default();
        serde_json::from_slice(&json).unwrap_or_default()
    }

    fn write(&self, conversion: &Path) -> Result<()> {
        storage::replace(&conversion.with_extension("json"), &serde_json::to_vec(self)?)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub label: Label,
    pub path: PathBuf,
    pub bytes: u64,
    pub created: SystemTime,
}

impl Cache {
    /// `LOGITMARK_CACHE`, or `logitmark` in the platform's cache folder.
    pub fn from_env() -> Result<Self> {
        let standard =
            || Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("logitmark"));
        let root = storage::path_from_env("LOGITMARK_CACHE").or_else(standard);
        Ok(Self { root: root.or_refuse(|| "there is no home folder: set LOGITMARK_CACHE".into())? })
    }

    /// The conversions, oldest first.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for path in keyed_files(&self.conversions(), "gguf")? {
            let (label, found) = (Seal::of(&path).label, path.metadata()?);
            entries.push(Entry { label, path, bytes: found.len(), created: found.modified()? });
        }
        entries.sort_by_key(|entry| entry.created);
        Ok(entries)
    }

    /// The size of the conversion that is under way, or that was killed.
    pub fn unfinished_bytes(&self) -> u64 {
        let files = fs::read_dir(self.scratch()).into_iter().flatten().flatten();
        files.filter_map(|file| Some(file.metadata().ok()?.len())).sum()
    }

    /// Removes the conversions with these names, with or without `:QUANT`, or everything if there
    /// are no names. Returns the bytes freed.
    pub fn clear(&self, names: &[String], on_event: &dyn Fn(Event)) -> Result<u64> {
        let _lock = self.lock(on_event)?;
        let mut entries = self.entries()?;
        let is_named = |entry: &Entry, name: &str| {
            let full = entry.label.name.as_str();
            let short = full.rsplit_once(':').map_or(full, |(short, _)| short);
            full.eq_ignore_ascii_case(name) || short.eq_ignore_ascii_case(name)
        };
        if let Some(name) = names.iter().find(|name| !entries.iter().any(|e| is_named(e, name))) {
            refuse!("the cache has no {name}; `logitmark cache` lists what it has");
        }
        entries.retain(|entry| names.is_empty() || names.iter().any(|name| is_named(entry, name)));
        let freed = self.unfinished_bytes() + entries.iter().map(|entry| entry.bytes).sum::<u64>();
        remove(&self.scratch())?;
        for Entry { path, .. } in entries {
            remove(&self.hash_memo(&path)?)?;
            remove(&path)?;
            remove(&path.with_extension("json"))?;
        }
        if names.is_empty() {
            keyed_files(&self.hashes(), "json")?.iter().try_for_each(|memo| remove(memo))?;
        }
        Ok(freed)
    }

    /// The file that a recipe stands for. If it is missing or damaged, one process calls `write`
    /// to make it.
    pub(super) fn get_or_make(
        &self,
        recipe: &str,
        label: &Label,
        on_event: &dyn Fn(Event),
        write: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let path = keyed(&self.conversions(), recipe.as_bytes(), "gguf");
        if self.is_sound(&path, label, on_event)? {
            return Ok(path);
        }
        let _lock = self.lock(on_event)?;
        if !self.is_sound(&path, label, on_event)? {
            if path.exists() {
                let notice = format!("the cached {} is damaged, and is made again", label.name);
                on_event(Event::Notice(notice));
            }
            draft_in(&self.scratch(), &path, |draft| {
                write(draft)?;
                let hash = blake3_of(Chunks { file: &File::open(draft)?, on_event: &|_| () })?;
                Seal { label: label.clone(), hash: Some(hash) }.write(&path)
            })?;
        }
        Ok(path)
    }

    /// Whether the conversion is there, and as it was made.
    fn is_sound(&self, path: &Path, label: &Label, on_event: &dyn Fn(Event)) -> Result<bool> {
        if !path.is_file() {
            return Ok(false);
        }
        let last = Memo(&self.hash_memo(path)?).last();
        let hash = self.hash(&label.name, &[path.into()], on_event)?;
        let sealed = Seal::of(path).hash.unwrap_or_else(|| {
            // Its source may be gone, so one without a seal is held to its earliest known hash.
            let earliest = last.unwrap_or_else(|| hash.clone());
            Seal { label: label.clone(), hash: Some(earliest.clone()) }.write(path).ok();
            earliest
        });
        Ok(hash == sealed)
    }

    /// BLAKE3 of one file, or of the hashes of several. `name` is for the progress display.
    pub(super) fn hash(
        &self,
        name: &str,
        paths: &[PathBuf],
        on_event: &dyn Fn(Event),
    ) -> Result<String> {
        let hash =
            |path: &PathBuf| Memo(&self.hash_memo(path)?).hash(name, path, on_event, blake3_of);
        let hashes = paths.iter().map(hash).collect::<Result<Vec<_>>>()?;
        Ok(match &hashes[..] {
            [only] => only.clone(),
            _ => blake3::hash(hashes.concat().as_bytes()).to_string(),
        })
    }

    /// One conversion runs at a time. So its check of the disk holds, and whatever it finds in
    /// the scratch folder was left by a dead process.
    pub(super) fn lock(&self, on_event: &dyn Fn(Event)) -> Result<File> {
        storage::lock(&self.conversions().join(".lock"), on_event)
            .context("cannot use the cache, which LOGITMARK_CACHE can move")
    }

    /// Where a file's hash is remembered.
    fn hash_memo(&self, file: &Path) -> Result<PathBuf> {
        let file = file.canonicalize().or_refuse(|| format!("cannot open {}", file.display()))?;
        Ok(keyed(&self.hashes(), file.as_os_str().as_encoded_bytes(), "json"))
    }

    fn conversions(&self) -> PathBuf {
        self.root.join("conversions")
    }

    fn scratch(&self) -> PathBuf {
        self.conversions().join(".unfinished")
    }

    fn hashes(&self) -> PathBuf {
        self.root.join("hashes")
    }
}

/// Like a conversion in the cache, for a file of the user's. The caller holds the cache's lock.
pub(super) fn draft_beside(out: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let name = out.file_name().unwrap_or_default().display();
    let folder =
        storage::create_parent(out).or_refuse(|| format!("cannot write {}", out.display()))?;
    draft_in(&folder.join(format!(".{name}.unfinished")), out, write)
}

/// Has `write` make a file in an emptied scratch folder, then moves it to `out` in one step.
fn draft_in(scratch: &Path, out: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    remove(scratch)?;
    let draft = scratch.join("draft.gguf");
    storage::create_parent(&draft)?;
    let outcome = write(&draft).and_then(|()| {
        File::options().append(true).open(&draft)?.sync_all()?;
        fs::rename(&draft, out).with_context(|| format!("cannot write {}", out.display()))
    });
    outcome.and(remove(scratch))
}

fn blake3_of(chunks: Chunks) -> Result<String> {
    let mut hasher = blake3::Hasher::new();
    chunks.for_each(|chunk| _ = hasher.update_rayon(chunk))?;
    Ok(hasher.finalize().to_string())
}

fn keyed(folder: &Path, content: &[u8], extension: &str) -> PathBuf {
    folder.join(&blake3::hash(content).to_hex()[..KEY_LENGTH]).with_extension(extension)
}

/// Only files that we named: the cache may have been pointed at a folder with other things in it.
fn keyed_files(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let entries =
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let is_ours = |path: &PathBuf| {
        let stem = path.file_stem().unwrap_or_default().as_encoded_bytes();
        path.extension().is_some_and(|found| found == extension)
            && stem.len() == KEY_LENGTH
            && stem.iter().all(u8::is_ascii_hexdigit)
    };
    Ok(entries.flatten().map(|entry| entry.path()).filter(is_ours).collect())
}

/// Removes a file or a folder, if it is there.
fn remove(path: &Path) -> Result<()> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome.with_context(|| format!("cannot remove {}", path.display())),
    }
}
