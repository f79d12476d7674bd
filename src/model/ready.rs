//! Ready GGUF files: choosing among them, and their shards.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::gguf::{self, Metadata};
use super::source::Source;
use crate::error::refuse;
use crate::hub::Event;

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
fn shard_names(name: &str) -> Vec<String> {
    match SHARD.captures(name).and_then(|found| found[1].parse::<u16>().ok()) {
        Some(count @ 1..) => (1..=count)
            .map(|shard| format!("{}-{shard:05}-of-{count:05}.gguf", stem(name)))
            .collect(),
        _ => vec![name.into()],
    }
}

/// The shards of the model that a file belongs to, and the first one's metadata.
pub fn open(path: &Path) -> Result<(Vec<PathBuf>, Metadata)> {
    let metadata = gguf::read_metadata(path)?;
    let Some(count @ 2..) = metadata.count("split.count") else {
        return Ok((vec![path.into()], metadata));
    };
    let names = shard_names(&path.file_name().unwrap_or_default().to_string_lossy());
    if names.len() != count {
        let path = path.display();
        refuse!(
            "{path} is one of {count} shards, whose names must end like -00001-of-{count:05}.gguf"
        );
    }
    let shards: Vec<_> = names.iter().map(|name| path.with_file_name(name)).collect();
    if let Some(missing) = shards.iter().find(|shard| !shard.is_file()) {
        refuse!("the shard {} is missing", missing.display());
    }
    let metadata = gguf::read_metadata(&shards[0])?;
    Ok((shards, metadata))
}

/// The local path of a GGUF's first shard, with the others beside it.
pub fn fetch(source: &Source, name: &str, on_event: &dyn Fn(Event)) -> Result<PathBuf> {
    let names = shard_names(name);
    let mut paths =
        names.iter().map(|name| source.file(name, on_event)).collect::<Result<Vec<_>>>()?;
    Ok(paths.swap_remove(0))
}

/// One file for each model. Vision projectors and importance matrices are GGUFs too.
fn models(source: &Source) -> Vec<&str> {
    let is_model = |name: &&str| {
        let file = name.rsplit('/').next().unwrap_or(name).to_lowercase();
        file.ends_with(".gguf") && !file.contains("mmproj") && !file.ends_with("imatrix.gguf")
    };
    let mut names: Vec<_> = source.names().filter(is_model).collect();
    names.sort_unstable();
    names.dedup_by_key(|name| stem(name));
    names
}

/// Whether there are GGUFs and no checkpoint. One beside a checkpoint may have older weights.
pub fn is_only_choice(source: &Source) -> bool {
    let has_weights = source
        .names()
        .any(|name| name.ends_with(".safetensors") || name.starts_with("pytorch_model"));
    !(models(source).is_empty() || has_weights && source.has("config.json"))
}

/// The one model that has `quant` in its name.
pub fn choose<'a>(source: &'a Source, quant: Option<&str>) -> Result<&'a str> {
    let all = models(source);
    let is_wanted = |name: &&str| quant.is_none_or(|quant| names_quant(name, quant));
    let wanted: Vec<_> = all.iter().copied().filter(is_wanted).collect();
    let quant = quant.unwrap_or_default();
    match wanted[..] {
        [name] => Ok(name),
        [] => refuse!("{source} has no {quant} file, only {}", all.join(", ")),
        _ => refuse!(
            "{source} has several GGUF files; choose one with :QUANT or /FILE: {}",
            wanted.join(", ")
        ),
    }
}

/// Matches whole words, so that `Q4_K` is not `Q4_K_M` and `F16` is not `BF16`.
fn names_quant(name: &str, quant: &str) -> bool {
    let normal = |text: &str| text.to_uppercase().replace("FP16", "F16").replace("FP32", "F32");
    let (name, quant) = (normal(stem(name)), normal(quant));
    name.match_indices(&quant).any(|(start, _)| {
        !name[..start].ends_with(char::is_alphanumeric)
            && !name[start + quant.len()..].starts_with(|c: char| c.is_alphanumeric() || c == '_')
    })
}
