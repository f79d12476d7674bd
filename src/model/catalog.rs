//! The named models: the built-in `models.toml`, extended by the user's own.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use etcetera::BaseStrategy;
use indexmap::IndexMap;
use serde::Deserialize;

use crate::error::{OrRefuse, refuse};
use crate::hub::storage;

/// Marks a source as a repository.
pub const HUB_PREFIX: &str = "hf:";

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// `hf:owner/repo[/file][@revision]`, or the path of a GGUF file or a folder.
    pub source: String,
    /// The quantization that the bare name stands for.
    pub quant: Option<String>,
    /// `base`, `instruct` or `encoder`.
    #[serde(default)]
    pub kind: String,
    /// Whether this very checkpoint has been converted and run.
    #[serde(default)]
    pub tested: bool,
    #[serde(default)]
    pub note: String,
}

/// Entries by name, in the order of their files.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Catalog(pub IndexMap<String, Entry>);

impl Catalog {
    /// An entry of the user's replaces a built-in one of the same name.
    pub fn load(user_file: Option<&Path>) -> Result<Self> {
        let mut catalog: Self = toml::from_str(include_str!("../../models.toml"))?;
        let Some(file) = user_file else { return Ok(catalog) };
        let unreadable = || format!("cannot read the models file {}", file.display());
        let text = fs::read_to_string(file).or_refuse(unreadable)?;
        for (name, mut entry) in toml::from_str::<Self>(&text).or_refuse(unreadable)?.0 {
            if name.contains([':', '/']) {
                refuse!("{}: the name {name:?} may hold no : or /", file.display());
            }
            if !entry.source.starts_with(HUB_PREFIX) {
                let path = storage::expand_home(entry.source.into());
                entry.source = file.with_file_name("").join(path).to_string_lossy().into();
            }
            catalog.0.retain(|known, _| !known.eq_ignore_ascii_case(&name));
            catalog.0.insert(name, entry);
        }
        Ok(catalog)
    }

    /// The entry with this name in any letter case, and its own spelling.
    pub fn find(&self, name: &str) -> Option<(&str, &Entry)> {
        let (known, entry) = self.0.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
        Some((known, entry))
    }
}

/// `LOGITMARK_MODELS`, or `logitmark/models.toml` in the platform's settings folder if it exists.
pub fn user_file() -> Option<PathBuf> {
    storage::path_from_env("LOGITMARK_MODELS").or_else(|| {
        let settings = etcetera::choose_base_strategy().ok()?.config_dir();
        Some(settings.join("logitmark/models.toml")).filter(|file| file.exists())
    })
}
