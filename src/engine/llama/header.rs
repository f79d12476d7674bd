//! What must be known of a GGUF file before llama.cpp loads it.

use std::path::Path;

use anyhow::Result;

use crate::error::{OrRefuse, refuse};
use crate::gguf::{Shards, Value};

/// The sizes of a language model, with the largest where they vary by layer.
#[derive(Debug, Clone, Copy)]
pub struct Header {
    pub layers: usize,
    /// Of all its files, if it is split.
    pub file_bytes: u64,
    /// What one token takes in the cache, over all layers: an estimate that errs high.
    pub cell_bytes: u64,
    pub experts_per_used: usize,
    /// A model with LongRoPE has one rotation for prompts up to this length and another beyond.
    pub short_rope_limit: Option<usize>,
    /// Qwen's tokenizers normalize text to NFC, a step that llama.cpp leaves out.
    pub composes_text: bool,
}

impl Header {
    /// Refuses what cannot predict a next token: llama.cpp would abort on it or return zeros.
    pub fn read(path: &Path) -> Result<Self> {
        let (name, shards) = (path.display(), Shards::of_model(path)?);
        let gguf = &shards.header.metadata;
        let architecture = gguf.text("general.architecture").unwrap_or_default();
        if gguf.0.get(&format!("{architecture}.attention.causal")) == Some(&Value::Bool(false))
            || gguf.count(&format!("{architecture}.pooling_type")).is_some_and(|kind| kind > 0)
        {
            refuse!("{name} is an embedding model ({architecture}), which predicts no next token");
        }
        Self::of(path, &shards)
    }

    pub fn of(path: &Path, shards: &Shards) -> Result<Self> {
        let (name, gguf) = (path.display(), &shards.header.metadata);
        let architecture = gguf
            .text("general.architecture")
            .or_refuse(|| format!("{name} names no architecture"))?;
        let number = |key: &str| gguf.count(&format!("{architecture}.{key}"));
        if matches!(gguf.text("tokenizer.ggml.model"), None | Some("none" | "no_vocab")) {
            refuse!("{name} has no tokenizer, so it is not a language model that can read text");
        }
        let layers = number("block_count")
            .filter(|&layers| layers > 0)
            .or_refuse(|| format!("{name} has no layers"))?;

        let long_rope =
            shards.header.tensor_names.iter().any(|name| name == "rope_factors_long.weight");
        let heads = number("attention.head_count").unwrap_or(0);
        let head_size = number("attention.key_length")
            .or(number("embedding_length").and_then(|width| width.checked_div(heads)));
        let cache_heads = number("attention.head_count_kv").unwrap_or(heads);
        let cell_bytes = [layers, cache_heads, head_size.unwrap_or(0)]
            .iter()
            .fold(4u64, |bytes, &n| bytes.saturating_mul(n as u64));
        let experts = number("expert_count").zip(number("expert_used_count"));
        let original_context =
            number("rope.scaling.original_context_length").or(number("context_length"));
        Ok(Self {
            layers,
            file_bytes: shards.bytes,
            cell_bytes,
            experts_per_used: experts
                .and_then(|(all, used)| all.checked_div(used))
                .unwrap_or(1)
                .max(1),
            short_rope_limit: original_context.filter(|_| long_rope),
            composes_text: matches!(
                gguf.text("tokenizer.ggml.pre"),
                Some("qwen2" | "qwen35" | "deepseek-r1-qwen")
            ),
        })
    }
}
