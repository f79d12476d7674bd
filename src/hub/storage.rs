//! Writing to a cache that several processes share.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::DecimalBytes;

use super::{Event, step};

/// The path in a variable that is set and not empty.
pub fn path_from_env(name: &str) -> Option<PathBuf> {
    Some(expand_home(std::env::var_os(name).filter(|value| !value.is_empty())?.into()))
}

/// Settings files often hold a tilde that no shell has expanded.
pub fn expand_home(path: PathBuf) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path,
    }
}

/// Creates the folder that `file` belongs in, and returns it.
pub fn create_parent(file: &Path) -> Result<&Path> {
    let parent = file.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    fs::create_dir_all(parent).with_context(|| format!("cannot create {}", parent.display()))?;
    Ok(parent)
}

/// Holds a lock until the file is dropped or the process dies, waiting for it if need be.
pub fn lock(path: &Path, on_event: &dyn Fn(Event)) -> Result<File> {
    create_parent(path)?;
    let context = || format!("cannot lock {}", path.display());
    let file = File::options().append(true).create(true).open(path).with_context(context)?;
    match file.try_lock() {
        Ok(()) => Ok(()),
        Err(TryLockError::WouldBlock) => {
            let label = "Waiting for another process that is using the cache".into();
            step(on_event, label, None, || file.lock())
        }
        Err(TryLockError::Error(error)) => Err(error),
    }
    .with_context(context)?;
    Ok(file)
}

/// Replaces a small file in one step, so that no reader sees a part of it.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let mut builder = tempfile::Builder::new();
    // Unlike the default, this lets the umask decide who else may read a shared cache.
    let mut draft =
        builder.prefix(".").make_in(create_parent(path)?, |draft| File::create_new(draft))?;
    draft.write_all(content)?;
    draft.persist(path).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(())
}

/// Fails before slow work whose output the disk could not hold.
pub fn check_space(folder: &Path, needed: u64) -> Result<()> {
    let free = fs4::available_space(folder)?;
    ensure!(
        needed <= free,
        "{} of disk space is needed in {}, and {} is free",
        DecimalBytes(needed),
        folder.display(),
        DecimalBytes(free)
    );
    Ok(())
}
