//! One file, from the hub to the cache: once across processes, resumable and verified.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::layout::{self, Folder};
use super::memo::{Chunks, Memo};
use super::{Event, Hub, Repo, http, step, storage};
use crate::error::refuse;

const BUFFER_BYTES: usize = 1 << 20;
/// Connections that may break without bringing the file any further, before we give up.
const MAX_STALLS: usize = 3;

pub fn fetch(
    hub: &Hub,
    repo: &Repo,
    folder: &Folder,
    path: &str,
    on_event: &dyn Fn(Event),
) -> Result<PathBuf> {
    let remote = http::describe(hub.host(), &http::file_url(hub, repo, &repo.revision, path))?;
    let commit = remote.commit.as_ref().unwrap_or(&repo.revision);
    folder.save_commit(&repo.revision, commit)?;
    let _lock = storage::lock(&folder.lock(&remote.hash), on_event)?;
    let blob = folder.blob(&remote.hash);
    if !blob.is_file() {
        let partial = blob.with_extension("incomplete");
        let url = http::file_url(hub, repo, commit, path);
        step(on_event, format!("Downloading {}/{path}", repo.id), Some(remote.size), || {
            complete(hub, &url, remote.size, &partial, on_event)?;
            let arrived = Chunks { file: &File::open(&partial)?, on_event: &|_| () };
            if hash_like(&remote.hash, arrived)? != remote.hash {
                fs::remove_file(&partial)?;
                bail!("what arrived does not match its hash, and was discarded; try again");
            }
            Ok(fs::rename(&partial, &blob)?)
        })?;
    }
    folder.link(commit, path, &remote.hash)
}

/// Appends to `partial` until it holds `size` bytes.
fn complete(
    hub: &Hub,
    url: &str,
    size: u64,
    partial: &Path,
    on_event: &dyn Fn(Event),
) -> Result<()> {
    let folder = storage::create_parent(partial)?;
    let cannot_write = || format!("cannot write {}", partial.display());
    let opened = File::options().write(true).create(true).truncate(false).open(partial);
    let mut file = opened.with_context(cannot_write)?;
    let mut done = file.metadata()?.len();
    storage::check_space(folder, size.saturating_sub(done))?;
    let mut buffer = vec![0; BUFFER_BYTES];
    let (mut furthest, mut stalls) = (done, 0);
    while done < size {
        let (start, body) = http::open(hub.host(), url, done)?;
        let mut body = body.take(size - start);
        done = file.seek(SeekFrom::Start(start))?;
        let cause = loop {
            on_event(Event::Advance { done });
            match body.read(&mut buffer) {
                Ok(0) => break anyhow!("the connection closed"),
                Err(error) => break error.into(),
                Ok(count) => {
                    file.write_all(&buffer[..count]).with_context(cannot_write)?;
                    done += count as u64;
                }
            }
        };
        stalls = if done > furthest { 0 } else { stalls + 1 };
        furthest = furthest.max(done);
        if stalls == MAX_STALLS {
            let advice = "the same command carries on from there";
            return Err(cause.context(format!("stopped at byte {furthest} of {size}; {advice}")));
        }
    }
    file.sync_all().with_context(cannot_write)
}

/// Refuses a cached file that no longer has the hash under which it was stored.
pub fn verify(folder: &Folder, file: &Path, on_event: &dyn Fn(Event)) -> Result<()> {
    let Some(hash) = layout::linked_hash(file) else { return Ok(()) };
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let compute = |chunks: Chunks| hash_like(&hash, chunks);
    if Memo(&folder.memo(&hash)).hash(&name, file, on_event, compute)? != hash {
        // The cache is not ours alone, and the change may be a person's own.
        refuse!(
            "the cached {name} is damaged or was edited: it no longer has the hub's hash. Delete \
             {}, and it is downloaded again",
            folder.blob(&hash).display()
        );
    }
    Ok(())
}

/// The file's hash of the same kind as `other`: git's SHA-1, or SHA-256.
fn hash_like(other: &str, chunks: Chunks) -> Result<String> {
    fn digest(mut hasher: impl Digest, chunks: Chunks) -> Result<String> {
        chunks.for_each(|chunk| hasher.update(chunk))?;
        Ok(hex::encode(hasher.finalize()))
    }
    let size = chunks.file.metadata()?.len();
    match other.len() {
        40 => digest(Sha1::new_with_prefix(format!("blob {size}\0")), chunks),
        _ => digest(Sha256::new(), chunks),
    }
}
