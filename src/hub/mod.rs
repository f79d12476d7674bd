//! Downloads from a Hugging Face hub, into the cache that its other clients use too.

mod download;
pub mod github;
mod http;
mod layout;
pub(crate) mod memo;
pub(crate) mod storage;

use std::env;
use std::fmt::{self, Display};
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::error::OrRefuse;
pub(crate) use http::AGENT;
use layout::{Folder, is_commit};

/// Progress of slow work on files: a download, a conversion or hashing. Steps do not nest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// A step starts. `total` is in bytes, where known.
    Start {
        label: String,
        total: Option<u64>,
    },
    /// The step has done this many bytes in all.
    Advance {
        done: u64,
    },
    /// The step is over, whether or not it succeeded.
    End,
    Notice(String),
}

/// Runs `work` between a step's start and its end.
pub(crate) fn step<T>(
    on_event: &dyn Fn(Event),
    label: String,
    total: Option<u64>,
    work: impl FnOnce() -> T,
) -> T {
    on_event(Event::Start { label, total });
    let outcome = work();
    on_event(Event::End);
    outcome
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Model,
    Dataset,
}

/// A repository at one revision.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repo {
    pub kind: Kind,
    /// `owner/name`.
    pub id: String,
    /// A branch, a tag or a full commit hash. Only a commit can be used without asking the hub.
    pub revision: String,
}

impl Repo {
    /// The local path of one file, from the hub that the environment names.
    pub fn fetch(&self, path: &str, on_event: &dyn Fn(Event)) -> Result<PathBuf> {
        Hub::from_env()?.fetch(self, path, on_event)
    }
}

impl Display for Repo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let length = if is_commit(&self.revision) { 7 } else { self.revision.len() };
        write!(f, "{}@{}", self.id, &self.revision[..length])
    }
}

/// A repository pinned to a commit, and the paths of its files.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listing {
    pub repo: Repo,
    pub files: Vec<String>,
}

/// Where downloads come from and where they go.
#[derive(Clone)]
pub struct Hub {
    /// The base address, without a closing slash.
    pub endpoint: String,
    pub cache: PathBuf,
    /// Sent to the endpoint alone, never to a host that it redirects to.
    pub token: Option<String>,
    pub offline: bool,
}

impl Hub {
    /// Follows the variables that the `huggingface_hub` library documents.
    pub fn from_env() -> Result<Self> {
        let text = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let is_on = |name| {
            text(name).is_some_and(|on| ["1", "on", "yes", "true"].contains(&&*on.to_lowercase()))
        };
        let home = storage::path_from_env("HF_HOME")
            .or_else(|| Some(storage::path_from_env("XDG_CACHE_HOME")?.join("huggingface")))
            .or_else(|| Some(env::home_dir()?.join(".cache/huggingface")))
            .or_refuse(|| "there is no home folder to download to: set HF_HOME".into())?;
        let token_file = storage::path_from_env("HF_TOKEN_PATH").unwrap_or(home.join("token"));
        let token = text("HF_TOKEN").or_else(|| fs::read_to_string(token_file).ok());
        let token = token.filter(|_| !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"));
        let endpoint = text("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        Ok(Self {
            endpoint: endpoint.trim_end_matches('/').into(),
            cache: storage::path_from_env("HF_HUB_CACHE").unwrap_or(home.join("hub")),
            token: token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty()),
            offline: is_on("HF_HUB_OFFLINE"),
        })
    }

    /// The local path of one file, downloaded unless it is cached, and true to its hash.
    pub fn fetch(&self, repo: &Repo, path: &str, on_event: &dyn Fn(Event)) -> Result<PathBuf> {
        let folder = Folder::of(&self.cache, repo)?;
        let cached = match folder.commit(&repo.revision) {
            Some(commit) => Some(folder.file(&commit, path)?).filter(|file| file.is_file()),
            None => None,
        };
        let what = format!("{path} of {repo}");
        let online = || download::fetch(self, repo, &folder, path, on_event);
        let file = match cached {
            Some(file) if is_commit(&repo.revision) => file,
            cached => self.ask(&what, cached, on_event, online)?,
        };
        download::verify(&folder, &file, on_event).map(|()| file)
    }

    /// The commit that the revision stands for, and its files. A commit is asked about only once.
    pub fn list(&self, repo: &Repo, on_event: &dyn Fn(Event)) -> Result<Listing> {
        #[derive(Deserialize)]
        struct Info {
            sha: String,
            siblings: Vec<Sibling>,
        }
        #[derive(Deserialize)]
        struct Sibling {
            rfilename: String,
        }
        let folder = Folder::of(&self.cache, repo)?;
        let listing = |revision, files| Listing { repo: Repo { revision, ..repo.clone() }, files };
        if is_commit(&repo.revision)
            && let Some(files) = folder.listing(&repo.revision)
        {
            return Ok(listing(repo.revision.clone(), files));
        }
        let cached = folder.commit(&repo.revision).and_then(|commit| {
            let files = folder.listing(&commit).or_else(|| folder.downloaded(&commit))?;
            Some(listing(commit, files))
        });
        self.ask(&repo.to_string(), cached, on_event, || {
            let info: Info = http::json(self.host(), &http::info_url(self, repo))?;
            let files: Vec<_> = info.siblings.into_iter().map(|file| file.rfilename).collect();
            folder.save_commit(&repo.revision, &info.sha)?;
            folder.save_listing(&info.sha, &files)?;
            Ok(listing(info.sha, files))
        })
    }

    /// Asks the hub, and settles for what is cached when offline or when the hub does not answer.
    fn ask<T>(
        &self,
        what: &str,
        cached: Option<T>,
        on_event: &dyn Fn(Event),
        online: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if self.offline {
            let cache = self.cache.display();
            return cached
                .or_refuse(|| format!("{what} is not in {cache}, and HF_HUB_OFFLINE is set"));
        }
        match (online(), cached) {
            (Err(error), Some(cached)) if error.is::<http::Unreachable>() => {
                on_event(Event::Notice(format!("using the cached {what}: {error:#}")));
                Ok(cached)
            }
            (answer, _) => answer.with_context(|| format!("cannot download {what}")),
        }
    }
}
