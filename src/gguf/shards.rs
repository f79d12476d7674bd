//! A model's files: one, or several that are numbered.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::Header;
use crate::error::refuse;

/// The ending by which llama.cpp finds a model's other shards.
static SHARD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"-[0-9]{5}-of-([0-9]{5})\.gguf$").expect("a valid pattern"));

/// A file's name without `.gguf` and without a shard's number.
pub fn stem(name: &str) -> &str {
    match SHARD.find(name) {
        Some(ending) => &name[..ending.start()],
        None => name.strip_suffix(".gguf").unwrap_or(name),
    }
}

/// The names of all shards, given any one. A whole file is its own only shard.
pub fn shard_names(name: &str) -> Vec<String> {
    match SHARD.captures(name).and_then(|found| found[1].parse::<u16>().ok()) {
        Some(count @ 1..) => (1..=count)
            .map(|shard| format!("{}-{shard:05}-of-{count:05}.gguf", stem(name)))
            .collect(),
        _ => vec![name.into()],
    }
}

/// The paths of all shards, given any one.
pub fn shard_paths(path: &Path) -> Vec<PathBuf> {
    match &shard_names(&path.file_name().unwrap_or_default().to_string_lossy())[..] {
        [_] => vec![path.into()],
        names => names.iter().map(|name| path.with_file_name(name)).collect(),
    }
}

#[derive(Debug, Clone)]
pub struct Shards {
    /// In order. llama.cpp is given the first.
    pub paths: Vec<PathBuf>,
    /// The first one's keys, and the tensors of all.
    pub header: Header,
    pub bytes: u64,
}

impl Shards {
    /// The whole model that a file belongs to.
    pub fn of_model(path: &Path) -> Result<Self> {
        let (name, mut header) = (path.display(), Header::read(path)?);
        if header.metadata.is_adapter() {
            refuse!("{name} is an adapter: give it to --lora, and its base model to -m");
        }
        let Some(count @ 2..) = header.metadata.count("split.count") else {
            return Self::new(vec![path.into()], header);
        };
        let paths = shard_paths(path);
        if paths.len() != count {
            refuse!(
                "{name} is one of {count} shards, whose names must end like \
                 -00001-of-{count:05}.gguf"
            );
        }
        if let Some(missing) = paths.iter().find(|shard| !shard.is_file()) {
            refuse!("the shard {} is missing", missing.display());
        }
        if paths[0] != path {
            header = Header::read(&paths[0])?;
        }
        for shard in &paths[1..] {
            header.tensor_names.extend(Header::read(shard)?.tensor_names);
        }
        Self::new(paths, header)
    }

    /// An adapter is always one file.
    pub fn of_adapter(path: &Path) -> Result<Self> {
        let header = Header::read(path)?;
        if !header.metadata.is_adapter() {
            refuse!("{} is not a LoRA adapter", path.display());
        }
        Self::new(vec![path.into()], header)
    }

    fn new(paths: Vec<PathBuf>, header: Header) -> Result<Self> {
        let bytes = paths.iter().map(|path| Ok(path.metadata()?.len())).sum::<Result<_>>()?;
        Ok(Self { paths, header, bytes })
    }
}
