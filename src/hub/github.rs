//! Downloads a file of a GitHub commit. GitHub sends no hash, so the caller gives one.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use sha2::{Digest, Sha256};

use super::layout::{is_commit, stays_inside};
use super::{Event, Hub, http, step, storage};
use crate::error::refuse;

const MIRROR: &str = "LOGITMARK_GITHUB";
/// GitHub holds no larger file.
const MAX_BYTES: u64 = 100 << 20;

pub struct File<'a> {
    /// `owner/name`.
    pub repo: &'a str,
    pub commit: &'a str,
    pub path: &'a str,
    pub sha256: &'a str,
}

impl File<'_> {
    /// The local path below `cache`, downloaded and checked unless it is there.
    pub fn fetch(&self, cache: &Path, on_event: &dyn Fn(Event)) -> Result<PathBuf> {
        let Self { repo, commit, path, sha256 } = self;
        let address = format!("{repo}/{commit}/{path}");
        if !is_commit(commit) || !stays_inside(&address) {
            refuse!("{address} is not a repository, a full commit hash and a path inside it");
        }
        let local = cache.join("github").join(&address);
        let is_sound =
            |bytes: &[u8]| hex::encode(Sha256::digest(bytes)).eq_ignore_ascii_case(sha256);
        if std::fs::read(&local).is_ok_and(|bytes| is_sound(&bytes)) {
            return Ok(local);
        }
        let mirror = std::env::var(MIRROR).ok().filter(|mirror| !mirror.is_empty());
        let endpoint = mirror.as_deref().unwrap_or("https://raw.githubusercontent.com");
        // The Hugging Face token is not for this host.
        let host = Hub {
            endpoint: endpoint.trim_end_matches('/').into(),
            token: None,
            ..Hub::from_env()?
        };
        if host.offline {
            refuse!("{} is not there, and HF_HUB_OFFLINE is set", local.display());
        }
        let url = format!("{}/{}", host.endpoint, http::escape_path(&address));
        let mut bytes = Vec::new();
        step(on_event, format!("Downloading {repo}/{path}"), None, || -> Result<_> {
            // The advice that comes with the cause is about the Hugging Face hub.
            let (_, body) = http::open(&host, &url, 0).map_err(|error| {
                let cause = error.root_cause().to_string();
                anyhow!("{}", cause.split(". ").next().unwrap_or_default())
            })?;
            body.take(MAX_BYTES).read_to_end(&mut bytes)?;
            ensure!(is_sound(&bytes), "what arrived does not match its hash, and was discarded");
            Ok(())
        })
        .with_context(|| format!("cannot download {url} ({MIRROR} selects a mirror)"))?;
        storage::replace(&local, &bytes)?;
        Ok(local)
    }
}
