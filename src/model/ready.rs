//! Chooses among ready GGUF files, and fetches them.

use std::path::PathBuf;

use anyhow::Result;

use super::source::Source;
use crate::error::refuse;
use crate::gguf::{shard_names, stem};
use crate::hub::Event;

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
