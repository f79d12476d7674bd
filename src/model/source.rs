//! A model's files, in a folder or in a repository.

use std::fmt::{self, Display};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::cache::Cache;
use crate::error::{OrRefuse, refuse};
use crate::hub::{Event, Hub, Repo};

/// The largest tokenizers are about 35 MB.
const MAX_TEXT_BYTES: u64 = 256_000_000;

pub struct Source {
    origin: Origin,
    names: Vec<String>,
}

enum Origin {
    Folder(PathBuf),
    /// The revision is a commit.
    Repo(Hub, Repo),
}

impl Source {
    pub fn folder(path: &Path) -> Result<Self> {
        let entries = fs::read_dir(path).or_refuse(|| format!("cannot open {}", path.display()))?;
        let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let origin = Origin::Folder(std::path::absolute(path)?);
        Ok(Self { origin, names: names.collect::<Result<_>>()? })
    }

    pub fn repo(hub: &Hub, repo: &Repo, on_event: &dyn Fn(Event)) -> Result<Self> {
        let listing = hub.list(repo, on_event)?;
        Ok(Self { origin: Origin::Repo(hub.clone(), listing.repo), names: listing.files })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.names().any(|known| known == name)
    }

    /// A file's local path, after downloading it if need be.
    pub fn file(&self, name: &str, on_event: &dyn Fn(Event)) -> Result<PathBuf> {
        if !self.has(name) {
            refuse!("{self} has no {name}");
        }
        match &self.origin {
            Origin::Folder(folder) => Ok(folder.join(name)),
            Origin::Repo(hub, repo) => hub.fetch(repo, name, on_event),
        }
    }

    pub fn text(&self, name: &str, on_event: &dyn Fn(Event)) -> Result<String> {
        let path = self.file(name, on_event)?;
        if path.metadata().is_ok_and(|found| found.len() > MAX_TEXT_BYTES) {
            refuse!("{name} of {self} is larger than {} MB", MAX_TEXT_BYTES / 1_000_000);
        }
        let text =
            fs::read_to_string(path).or_refuse(|| format!("cannot read {name} of {self}"))?;
        Ok(text.trim_start_matches('\u{feff}').into())
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str, on_event: &dyn Fn(Event)) -> Result<T> {
        serde_json::from_str(&self.text(name, on_event)?)
            .or_refuse(|| format!("cannot read {name} of {self}"))
    }

    /// A text that changes whenever the content of these files does. A commit stands for its
    /// content, so a conversion stays usable after its download is deleted.
    pub fn identity(
        &self,
        names: &[String],
        cache: &Cache,
        on_event: &dyn Fn(Event),
    ) -> Result<String> {
        let content = match &self.origin {
            Origin::Repo(_, repo) => format!("{}@{}", repo.id, repo.revision),
            Origin::Folder(_) => {
                let paths = names.iter().map(|name| self.file(name, on_event));
                cache.hash(&self.to_string(), &paths.collect::<Result<Vec<_>>>()?, on_event)?
            }
        };
        Ok(format!("{names:?} {content}"))
    }
}

impl Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.origin {
            Origin::Folder(folder) => folder.display().fmt(f),
            Origin::Repo(_, repo) => write!(f, "hf:{repo}"),
        }
    }
}
