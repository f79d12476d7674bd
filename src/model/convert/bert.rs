//! BERT and RoBERTa, which read a whole text and serve BERTScore. llama.cpp runs both as `bert`.

use anyhow::Result;
use serde_json::Value;

use super::config::{MAX_HEADS, MAX_LAYERS, MAX_WIDTH, count};
use super::rope::positive;
use super::weights::Slot;
use super::{Architecture, WAY_OUT, bert_tokenizer};
use crate::error::refuse;
use crate::gguf::Metadata;
use crate::hub::Event;
use crate::model::source::Source;

/// Looked up by row, and added to floats: llama.cpp wants them in F32.
pub const FLOAT_TABLES: [&str; 2] = ["position_embd.weight", "token_types.weight"];

pub struct Bert {
    is_roberta: bool,
    layers: usize,
    width: usize,
    inner_width: usize,
    heads: usize,
    vocabulary: usize,
    token_types: usize,
    /// RoBERTa numbers its positions from after the padding token's id.
    first_position: usize,
    context: usize,
    norm_epsilon: f64,
}

impl Bert {
    pub fn describes(json: &Value) -> bool {
        matches!(json["model_type"].as_str(), Some("bert" | "roberta"))
    }

    pub fn parse(json: &Value) -> Result<Self> {
        let is_roberta = json["model_type"] == "roberta";
        let first_position =
            if is_roberta { count(json, "pad_token_id", Some(1), MAX_WIDTH)? + 1 } else { 0 };
        let positions = count(json, "max_position_embeddings", Some(512), MAX_WIDTH)?;
        let bert = Self {
            is_roberta,
            layers: count(json, "num_hidden_layers", None, MAX_LAYERS)?,
            width: count(json, "hidden_size", None, MAX_WIDTH)?,
            inner_width: count(json, "intermediate_size", None, MAX_WIDTH)?,
            heads: count(json, "num_attention_heads", None, MAX_HEADS)?,
            vocabulary: count(json, "vocab_size", None, MAX_WIDTH)?,
            token_types: count(json, "type_vocab_size", Some(2), MAX_HEADS)?,
            first_position,
            context: positions.saturating_sub(first_position),
            norm_epsilon: positive(json, "layer_norm_eps", Some(1e-12))?,
        };
        let is_not = |key: &str, usual: &str| json[key].as_str().is_some_and(|it| it != usual);
        let obstacles = [
            (is_not("hidden_act", "gelu"), "hidden_act is not gelu"),
            (is_not("position_embedding_type", "absolute"), "its positions are not absolute"),
            (json["is_decoder"] == true, "it is a decoder"),
            (!json["auto_map"].is_null(), "it runs code of its own (auto_map)"),
            (!bert.width.is_multiple_of(bert.heads), "its heads do not divide hidden_size"),
            (bert.context == 0, "max_position_embeddings leaves no room for text"),
        ];
        match obstacles.into_iter().find(|(applies, _)| *applies) {
            Some((_, obstacle)) => refuse!("{obstacle}; {WAY_OUT}"),
            None => Ok(bert),
        }
    }

    /// What the encoder's tensors start with in a checkpoint that has a head too.
    fn prefix(&self) -> &'static str {
        if self.is_roberta { "roberta." } else { "bert." }
    }
}

impl Architecture for Bert {
    fn describe(&self, source: &Source, on_event: &dyn Fn(Event)) -> Result<Metadata> {
        let mut metadata = Metadata::of_model(
            "bert",
            [
                ("block_count", self.layers),
                ("context_length", self.context),
                ("embedding_length", self.width),
                ("feed_forward_length", self.inner_width),
                ("attention.head_count", self.heads),
            ],
        );
        metadata.set("bert.attention.layer_norm_epsilon", self.norm_epsilon as f32);
        metadata.set("bert.attention.causal", false);
        metadata.set("tokenizer.ggml.token_type_count", self.token_types as u32);
        bert_tokenizer::describe(source, self.vocabulary, &mut metadata, on_event)?;
        Ok(metadata)
    }

    fn slots(&self, is_stored: &dyn Fn(&str) -> bool) -> Vec<Slot> {
        let Self { width, inner_width, first_position, .. } = *self;
        let words = "embeddings.word_embeddings";
        let prefix = if is_stored(&format!("{words}.weight")) { "" } else { self.prefix() };
        let slot = |source: &str, target: &str, kind: &str, shape: &[usize]| {
            // The first checkpoints name a norm's tensors as TensorFlow does.
            let old = format!("{prefix}{source}.{}", if kind == "bias" { "beta" } else { "gamma" });
            let source = if is_stored(&old) { old } else { format!("{prefix}{source}.{kind}") };
            Slot::new(source, format!("{target}.{kind}"), shape)
        };
        let table = |source: &str, target, rows| slot(source, target, "weight", &[rows, width]);
        let positions = table("embeddings.position_embeddings", "position_embd", self.context);
        let mut slots = vec![
            table(words, "token_embd", self.vocabulary),
            table("embeddings.token_type_embeddings", "token_types", self.token_types),
            Slot { skipped_rows: first_position, ..positions },
        ];
        let mut add = |source: &str, target: &str, shape: &[usize]| {
            slots.push(slot(source, target, "weight", shape));
            slots.push(slot(source, target, "bias", &shape[..1]));
        };
        add("embeddings.LayerNorm", "token_embd_norm", &[width]);
        let parts: [(_, _, &[usize]); 8] = [
            ("attention.self.query", "attn_q", &[width, width]),
            ("attention.self.key", "attn_k", &[width, width]),
            ("attention.self.value", "attn_v", &[width, width]),
            ("attention.output.dense", "attn_output", &[width, width]),
            ("attention.output.LayerNorm", "attn_output_norm", &[width]),
            ("intermediate.dense", "ffn_up", &[inner_width, width]),
            ("output.dense", "ffn_down", &[width, inner_width]),
            ("output.LayerNorm", "layer_output_norm", &[width]),
        ];
        for layer in 0..self.layers {
            for (source, target, shape) in parts {
                let source = format!("encoder.layer.{layer}.{source}");
                add(&source, &format!("blk.{layer}.{target}"), shape);
            }
        }
        slots
    }

    /// Heads are left behind: only the tokens' vectors are wanted.
    fn can_spare(&self, name: &str) -> bool {
        let name = name.trim_start_matches(self.prefix());
        !(name.starts_with("embeddings.") || name.starts_with("encoder."))
    }
}
