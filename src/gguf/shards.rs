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
        let mut paths = vec![path.to_owned()];
        if let Some(count @ 2..) = header.metadata.count("split.count") {
            let names = shard_names(&path.file_name().unwrap_or_default().to_string_lossy());
            if names.len() != count {
                refuse!(
                    "{name} is one of {count} shards, whose names must end like \
                     -00001-of-{count:05}.gguf"
                );
            }
            paths = names.iter().map(|name| path.with_file_name(name)).collect();
            if let Some(missing) = paths.iter().find(|shard| !shard.is_file()) {
                refuse!("the shard {} is missing", missing.display());
            }
            header = Header::read(&paths[0])?;
            for shard in &paths[1..] {
                header.tensor_names.extend(Header::read(shard)?.tensor_names);
            }
        }
        let bytes = paths.iter().map(|path| Ok(path.metadata()?.len())).sum::<Result<_>>()?;
        Ok(Self { paths, header, bytes })
    }
}
