//! Content hashes, remembered for as long as a file is untouched.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::cache::Cache;
use crate::error::OrRefuse;
use crate::hub::{Event, step, storage};

/// How much is read at a time. A file no larger is hashed faster than it is looked up.
const CHUNK_BYTES: u64 = 4 << 20;

/// What any write to a file changes, even one that restores the modification time.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
struct Stamp {
    bytes: u64,
    modified: Duration,
    changed: Duration,
    inode: u64,
}

impl Stamp {
    fn of(file: &File) -> Result<Self> {
        let found = file.metadata()?;
        let modified = since_epoch(found.modified()?);
        #[cfg(unix)]
        let (changed, inode) = {
            use std::os::unix::fs::MetadataExt;
            (Duration::new(found.ctime() as u64, found.ctime_nsec() as u32), found.ino())
        };
        #[cfg(not(unix))]
        let (changed, inode) = (modified.max(since_epoch(found.created()?)), 0);
        Ok(Self { bytes: found.len(), modified, changed, inode })
    }

    /// Waits out the file system's clock tick, within which a second write leaves the same stamp.
    fn settle(&self) {
        let counts_seconds = self.changed.subsec_nanos() == 0;
        let tick = Duration::from_millis(if counts_seconds { 2000 } else { 20 });
        let age = since_epoch(SystemTime::now()).saturating_sub(self.changed);
        std::thread::sleep(tick.saturating_sub(age));
    }
}

fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// BLAKE3 of one file, or of the hashes of several. `name` is for the progress display.
pub fn of_files(
    name: &str,
    paths: &[PathBuf],
    cache: &Cache,
    on_event: &dyn Fn(Event),
) -> Result<String> {
    let hashes = paths
        .iter()
        .map(|path| of_file(name, path, cache, on_event))
        .collect::<Result<Vec<_>>>()?;
    Ok(match &hashes[..] {
        [only] => only.clone(),
        _ => blake3::hash(hashes.concat().as_bytes()).to_string(),
    })
}

fn of_file(name: &str, path: &Path, cache: &Cache, on_event: &dyn Fn(Event)) -> Result<String> {
    let file = File::open(path).or_refuse(|| format!("cannot open {}", path.display()))?;
    let stamp = Stamp::of(&file)?;
    let unreadable = || format!("cannot read {}", path.display());
    if stamp.bytes <= CHUNK_BYTES {
        return read_hash(&file, &|_| ()).or_refuse(unreadable);
    }
    let memo = cache.hash_memo(&path.canonicalize()?);
    let remembered =
        fs::read(&memo).ok().and_then(|json| serde_json::from_slice::<(Stamp, String)>(&json).ok());
    if let Some((old, hash)) = remembered
        && old == stamp
    {
        return Ok(hash);
    }
    stamp.settle();
    let label = format!("Hashing {name}");
    let hash = step(on_event, label, Some(stamp.bytes), || read_hash(&file, on_event))
        .or_refuse(unreadable)?;
    ensure!(Stamp::of(&file)? == stamp, "{} is still being written", path.display());
    if let Err(error) = storage::replace(&memo, &serde_json::to_vec(&(stamp, &hash))?) {
        on_event(Event::Notice(format!("the hash will be computed again next time: {error:#}")));
    }
    Ok(hash)
}

/// Reads the file, where mapping it would crash us if another process cut it short.
fn read_hash(file: &File, on_event: &dyn Fn(Event)) -> Result<String> {
    let (mut hasher, mut chunk) = (blake3::Hasher::new(), Vec::new());
    while file.take(CHUNK_BYTES).read_to_end(&mut chunk)? > 0 {
        hasher.update_rayon(&chunk);
        chunk.clear();
        on_event(Event::Advance { done: hasher.count() });
    }
    Ok(hasher.finalize().to_string())
}
