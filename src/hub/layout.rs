//! A repository's folder in the cache: `blobs/HASH`, links to them in `snapshots/COMMIT/`, and
//! `refs/BRANCH`.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Kind, Repo, storage};
use crate::error::refuse;

pub fn is_commit(revision: &str) -> bool {
    revision.len() == 40 && is_hash(revision)
}

/// Whether it is a SHA-1 or a SHA-256, in hexadecimal.
pub fn is_hash(text: &str) -> bool {
    [40, 64].contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The hash of the blob that a snapshot's file stands for, unless the file is a plain copy.
pub fn linked_hash(file: &Path) -> Option<String> {
    let blob = fs::read_link(file).ok()?;
    blob.file_name()?.to_str().filter(|name| is_hash(name)).map(str::to_owned)
}

/// Whether a name, which a server may have chosen, stays inside the folder that it is joined to.
pub fn stays_inside(path: &str) -> bool {
    path.split('/').all(|part| !["", ".", ".."].contains(&part) && !part.contains(['\\', ':']))
}

pub struct Folder {
    root: PathBuf,
    locks: PathBuf,
}

impl Folder {
    pub fn of(cache: &Path, repo: &Repo) -> Result<Self> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
        let Repo { kind, id, revision } = repo;
        if !stays_inside(id) || !id.chars().all(is_plain) || id.matches('/').count() > 1 {
            refuse!("{id:?} is not a repository name of the form owner/name");
        }
        if !stays_inside(revision) {
            refuse!("{revision:?} is not a branch, tag or commit");
        }
        let name = format!("{}--{}", kind.plural(), id.replace('/', "--"));
        Ok(Self { root: cache.join(&name), locks: cache.join(".locks").join(name) })
    }

    pub fn blob(&self, hash: &str) -> PathBuf {
        self.root.join("blobs").join(hash)
    }

    pub fn lock(&self, hash: &str) -> PathBuf {
        self.locks.join(format!("{hash}.lock"))
    }

    pub fn file(&self, commit: &str, path: &str) -> Result<PathBuf> {
        if !stays_inside(path) {
            refuse!("{path:?} is not a path inside a repository");
        }
        Ok(self.snapshot(commit).join(path))
    }

    fn snapshot(&self, commit: &str) -> PathBuf {
        self.root.join("snapshots").join(commit)
    }

    /// Makes a snapshot's file stand for a blob. The caller holds the blob's lock.
    pub fn link(&self, commit: &str, path: &str, hash: &str) -> Result<PathBuf> {
        let file = self.file(commit, path)?;
        storage::create_parent(&file)?;
        #[cfg(unix)]
        let linked = {
            let to_root = "../".repeat(path.split('/').count() + 1);
            std::os::unix::fs::symlink(format!("{to_root}blobs/{hash}"), &file)
        };
        #[cfg(not(unix))]
        let linked = fs::hard_link(self.blob(hash), &file);
        match linked {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                Err(error).with_context(|| format!("cannot create {}", file.display()))
            }
            _ => Ok(file),
        }
    }

    /// The commit that a revision stood for when it was last seen.
    pub fn commit(&self, revision: &str) -> Option<String> {
        if is_commit(revision) {
            return Some(revision.into());
        }
        let commit = fs::read_to_string(self.root.join("refs").join(revision)).ok()?;
        Some(commit.trim().to_owned()).filter(|commit| is_commit(commit))
    }

    pub fn save_commit(&self, revision: &str, commit: &str) -> Result<()> {
        ensure!(is_commit(commit), "the server named no commit");
        ensure!(!is_commit(revision) || revision == commit, "the server gave commit {commit}");
        if self.commit(revision).as_deref() == Some(commit) {
            return Ok(());
        }
        storage::replace(&self.root.join("refs").join(revision), commit.as_bytes())
    }

    /// Our one addition to the layout is this folder.
    fn own_file(&self, name: &str) -> PathBuf {
        self.root.join(".logitmark").join(format!("{name}.json"))
    }

    /// Where a blob's hash is remembered.
    pub fn memo(&self, hash: &str) -> PathBuf {
        self.own_file(&format!("blob-{hash}"))
    }

    /// Without it, a file that a commit lacks could not be told from one not downloaded yet.
    pub fn listing(&self, commit: &str) -> Option<Vec<String>> {
        serde_json::from_slice(&fs::read(self.own_file(commit)).ok()?).ok()
    }

    pub fn save_listing(&self, commit: &str, files: &[String]) -> Result<()> {
        storage::replace(&self.own_file(commit), &serde_json::to_vec(files)?)
    }

    /// The files of a commit that any client has downloaded.
    pub fn downloaded(&self, commit: &str) -> Option<Vec<String>> {
        let (mut files, mut folders) = (Vec::new(), vec![String::new()]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(self.snapshot(commit).join(&folder)).ok()?.flatten() {
                let path = format!("{folder}{}", entry.file_name().to_string_lossy());
                if entry.file_type().ok()?.is_dir() {
                    folders.push(path + "/");
                } else {
                    files.push(path);
                }
            }
        }
        files.sort();
        Some(files)
    }
}

impl Kind {
    pub(super) fn plural(self) -> &'static str {
        match self {
            Self::Model => "models",
            Self::Dataset => "datasets",
        }
    }
}
