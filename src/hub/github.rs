//! Downloads a file of a GitHub commit. GitHub sends no hash, so the caller gives one.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use super::http::{self, Host};
use super::layout::{is_commit, stays_inside};
use super::{Event, Hub, step, storage};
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
        let host = Host {
            endpoint: endpoint.trim_end_matches('/'),
            token: None,
            mirror: MIRROR,
            advice: "Only public repositories are downloaded from GitHub",
        };
        if Hub::from_env()?.offline {
            refuse!("{} is not there, and HF_HUB_OFFLINE is set", local.display());
        }
        let url = format!("{}/{}", host.endpoint, http::escape_path(&address));
        let mut bytes = Vec::new();
        step(on_event, format!("Downloading {repo}/{path}"), None, || -> Result<_> {
            let (_, body) = http::open(host, &url, 0)?;
            body.take(MAX_BYTES).read_to_end(&mut bytes)?;
            ensure!(is_sound(&bytes), "what arrived does not match its hash, and was discarded");
            Ok(())
        })
        .with_context(|| format!("cannot download {address} from GitHub"))?;
        storage::replace(&local, &bytes)?;
        Ok(local)
    }
}
