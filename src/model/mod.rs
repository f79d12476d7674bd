//! Turns what the user calls a model into a GGUF file on disk.

pub mod cache;
pub mod catalog;
mod convert;
mod quant;
mod ready;
mod resolver;
mod source;
mod spec;
mod watch;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::hub::Event;
pub use resolver::Resolver;
pub use watch::Watched;

/// A model or an adapter that llama.cpp can open.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Resolved {
    /// Short, for people: `smollm2-135m:Q8_0`.
    pub name: String,
    /// The GGUF file, or its first shard.
    pub path: PathBuf,
    /// BLAKE3 of the file in hexadecimal; for shards, BLAKE3 of their hashes.
    pub hash: String,
    /// The size of all shards.
    pub bytes: u64,
}

/// [`Resolver::model`], with the folders and the hub that the environment names.
pub fn resolve(spec: &str, on_event: &dyn Fn(Event)) -> Result<Resolved> {
    Resolver::from_env()?.model(spec, on_event)
}

/// [`Resolver::adapter`], with the folders that the environment names.
pub fn resolve_adapter(path: &Path, base: &Resolved, on_event: &dyn Fn(Event)) -> Result<Resolved> {
    Resolver::from_env()?.adapter(path, base, on_event)
}
