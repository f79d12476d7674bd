//! Hashes of large files, remembered for as long as a file is untouched.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Event, step, storage};
use crate::error::OrRefuse;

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

/// The file that remembers one other file's hash.
pub struct Memo<'a>(pub &'a Path);

impl Memo<'_> {
    /// What `compute` makes of the file's chunks. `name` is for the progress display.
    pub fn hash(
        &self,
        name: &str,
        path: &Path,
        on_event: &dyn Fn(Event),
        compute: impl FnOnce(Chunks) -> Result<String>,
    ) -> Result<String> {
        let file = File::open(path).or_refuse(|| format!("cannot open {}", path.display()))?;
        let stamp = Stamp::of(&file)?;
        let unreadable = || format!("cannot read {}", path.display());
        if stamp.bytes <= CHUNK_BYTES {
            return compute(Chunks { file: &file, on_event: &|_| () }).or_refuse(unreadable);
        }
        if let Some((old, hash)) = self.read()
            && old == stamp
        {
            return Ok(hash);
        }
        stamp.settle();
        let work = || compute(Chunks { file: &file, on_event });
        let hash = step(on_event, format!("Hashing {name}"), Some(stamp.bytes), work)
            .or_refuse(unreadable)?;
        ensure!(Stamp::of(&file)? == stamp, "{} is still being written", path.display());
        if let Err(error) = storage::replace(self.0, &serde_json::to_vec(&(stamp, &hash))?) {
            let notice = format!("the hash will be computed again next time: {error:#}");
            on_event(Event::Notice(notice));
        }
        Ok(hash)
    }

    /// The hash that the file had when it was last read.
    pub fn last(&self) -> Option<String> {
        self.read().map(|(_, hash)| hash)
    }

    fn read(&self) -> Option<(Stamp, String)> {
        serde_json::from_slice(&fs::read(self.0).ok()?).ok()
    }
}

/// A file to be read, where mapping it would crash us if another process cut it short.
pub struct Chunks<'a> {
    pub file: &'a File,
    pub on_event: &'a dyn Fn(Event),
}

impl Chunks<'_> {
    pub fn for_each(self, mut take: impl FnMut(&[u8])) -> Result<()> {
        let (mut chunk, mut done) = (Vec::new(), 0);
        while let count @ 1.. = self.file.take(CHUNK_BYTES).read_to_end(&mut chunk)? {
            take(&chunk);
            chunk.clear();
            done += count as u64;
            (self.on_event)(Event::Advance { done });
        }
        Ok(())
    }
}
