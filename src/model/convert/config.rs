//! `config.json`, and the GGUF keys that follow from it.

use anyhow::Result;
use serde_json::Value;

use super::WAY_OUT;
use super::rope::{Rope, positive};
use crate::error::{OrRefuse, refuse};
use crate::gguf::Metadata;

/// llama.cpp aborts on more.
pub const MAX_LAYERS: usize = 512;
pub const MAX_HEADS: usize = 1 << 10;
pub const MAX_WIDTH: usize = 1 << 21;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Llama,
    Qwen2,
    Qwen3,
}

impl Family {
    const ALL: [Self; 3] = [Self::Llama, Self::Qwen2, Self::Qwen3];

    /// From GGUF's `general.architecture`.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|family| family.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Llama => "llama",
            Self::Qwen2 => "qwen2",
            Self::Qwen3 => "qwen3",
        }
    }

    /// From the model's class, which unlike `model_type` tells a language model from a classifier.
    fn of(json: &Value) -> Result<Self> {
        let class = json["architectures"][0].as_str().unwrap_or("not stated");
        class.to_lowercase().strip_suffix("forcausallm").and_then(Self::named).or_refuse(|| {
            format!(
                "its architecture is {class}, and only LlamaForCausalLM, Qwen2ForCausalLM, \
                 Qwen3ForCausalLM, BERT and RoBERTa convert here; {WAY_OUT}"
            )
        })
    }
}

pub fn count(json: &Value, key: &str, default: Option<usize>, most: usize) -> Result<usize> {
    let found = if json[key].is_null() { default } else { json[key].as_u64().map(|n| n as usize) };
    found.filter(|count| (1..=most).contains(count)).or_refuse(|| {
        format!("{key} in config.json is {}, not a whole number from 1 to {most}", json[key])
    })
}

pub struct Config {
    pub family: Family,
    pub layers: usize,
    pub width: usize,
    pub inner_width: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_size: usize,
    pub vocabulary: usize,
    pub is_tied: bool,
    pub attention_bias: bool,
    pub mlp_bias: bool,
    pub rope: Rope,
    context: usize,
    norm_epsilon: f64,
    json: Value,
}

impl Config {
    /// What is absent takes transformers' default.
    pub fn parse(json: Value) -> Result<Self> {
        let family = Family::of(&json)?;
        let count = |key, default, most| count(&json, key, default, most);
        let width = count("hidden_size", None, MAX_WIDTH)?;
        let heads = count("num_attention_heads", None, MAX_HEADS)?;
        let usual_head_size = if family == Family::Qwen3 { 128 } else { width / heads };
        let context = count("max_position_embeddings", None, i32::MAX as usize)?;
        let config = Self {
            family,
            layers: count("num_hidden_layers", None, MAX_LAYERS)?,
            width,
            inner_width: count("intermediate_size", None, MAX_WIDTH)?,
            heads,
            kv_heads: count("num_key_value_heads", Some(heads), heads)?,
            head_size: count("head_dim", Some(usual_head_size), MAX_HEADS)?,
            vocabulary: count("vocab_size", None, MAX_WIDTH)?,
            is_tied: json["tie_word_embeddings"] == true,
            attention_bias: json["attention_bias"] == true,
            mlp_bias: json["mlp_bias"] == true,
            rope: Rope::parse(&json, context)?,
            context,
            norm_epsilon: positive(&json, "rms_norm_eps", Some(1e-6))?,
            json,
        };
        match config.obstacle() {
            Some(obstacle) => refuse!("{obstacle}; {WAY_OUT}"),
            None => Ok(config),
        }
    }

    /// What llama.cpp's graph for this family would get wrong.
    fn obstacle(&self) -> Option<&'static str> {
        let json = &self.json;
        let slides = match json["layer_types"].as_array() {
            Some(kinds) => kinds.iter().any(|kind| kind != "full_attention"),
            None => {
                json["use_sliding_window"] == true
                    && json["max_window_layers"].as_u64().unwrap_or(0) < self.layers as u64
            }
        };
        let is_uneven = self.family == Family::Qwen2 && self.heads * self.head_size != self.width;
        let obstacles = [
            (!json["quantization_config"].is_null(), "it is already quantized: give the original"),
            (
                !json["auto_map"]["AutoModelForCausalLM"].is_null(),
                "it runs code of its own (auto_map)",
            ),
            (
                json["hidden_act"].as_str().is_some_and(|name| name != "silu"),
                "hidden_act is not silu",
            ),
            (slides, "it has sliding-window layers, which llama.cpp ignores in this family"),
            (
                json["is_causal"] == false || json["use_bidirectional_attention"] == true,
                "it is not causal",
            ),
            (
                self.family != Family::Llama && self.rope.is_llama3(),
                "it is a Qwen with llama3 RoPE",
            ),
            (
                self.family == Family::Qwen3 && self.attention_bias,
                "it is a Qwen3 with attention_bias",
            ),
            (
                !self.heads.is_multiple_of(self.kv_heads),
                "num_key_value_heads does not divide its heads",
            ),
            (self.head_size % 2 == 1 || is_uneven, "llama.cpp cannot run its head_dim"),
        ];
        obstacles.into_iter().find_map(|(applies, obstacle)| applies.then_some(obstacle))
    }

    /// The id under `ROLE_token_id`, or the first of a list.
    pub fn token_id(&self, role: &str) -> Option<usize> {
        let value = &self.json[format!("{role}_token_id")];
        value.as_u64().or(value[0].as_u64()).map(|id| id as usize)
    }

    pub fn metadata(&self) -> Metadata {
        let name = self.family.name();
        let mut counts = vec![
            ("block_count", self.layers),
            ("context_length", self.context),
            ("embedding_length", self.width),
            ("feed_forward_length", self.inner_width),
            ("attention.head_count", self.heads),
            ("attention.head_count_kv", self.kv_heads),
            ("attention.key_length", self.head_size),
            ("attention.value_length", self.head_size),
        ];
        if self.family == Family::Llama {
            counts.extend([
                ("vocab_size", self.vocabulary),
                ("rope.dimension_count", self.head_size),
            ]);
        }
        let mut metadata = Metadata::of_model(name, counts);
        metadata.set(format!("{name}.attention.layer_norm_rms_epsilon"), self.norm_epsilon as f32);
        self.rope.describe(name, &mut metadata);
        metadata
    }
}
