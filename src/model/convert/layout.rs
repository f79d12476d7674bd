//! Which tensors a model has, and what each is called on either side.

use std::collections::HashSet;

use anyhow::Result;

use super::config::{Config, Family};
use super::weights::{Slot, Weights};
use super::{Architecture, WAY_OUT, tokenizer};
use crate::error::refuse;
use crate::gguf::Metadata;
use crate::hub::Event;
use crate::model::source::Source;

const HEAD: &str = "lm_head.weight";

/// A layer's matrices, by their names in transformers and in llama.cpp.
pub const PROJECTIONS: [(&str, &str); 7] = [
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

/// How many heads a projection's rows must be interleaved in. transformers rotates the two halves
/// of a head against each other; llama.cpp does too for Qwen, but for Llama it rotates neighbours.
pub fn interleaved_heads(
    family: Family,
    target: &str,
    heads: usize,
    kv_heads: usize,
) -> Option<usize> {
    match (family, target) {
        (Family::Llama, "attn_q") => Some(heads),
        (Family::Llama, "attn_k") => Some(kv_heads),
        _ => None,
    }
}

impl Architecture for Config {
    fn describe(&self, source: &Source, on_event: &dyn Fn(Event)) -> Result<Metadata> {
        let mut metadata = self.metadata();
        tokenizer::describe(source, self, &mut metadata, on_event)?;
        Ok(metadata)
    }

    fn slots(&self, is_stored: &dyn Fn(&str) -> bool) -> Vec<Slot> {
        slots(self, is_stored(HEAD))
    }

    /// Old checkpoints store RoPE's frequencies, which follow from the configuration.
    fn can_spare(&self, name: &str) -> bool {
        name.ends_with("rotary_emb.inv_freq")
    }

    fn rope_factors(&self) -> Option<Vec<f32>> {
        self.rope.frequency_factors(self.head_size)
    }
}

/// The tensors that the configuration calls for. A tied model may store its head all the same.
fn slots(config: &Config, stores_head: bool) -> Vec<Slot> {
    let Config { family, width, inner_width, heads, kv_heads, head_size, vocabulary, .. } = *config;
    let mut slots =
        vec![Slot::new("model.embed_tokens.weight", "token_embd.weight", &[vocabulary, width])];
    let (queries, keys) = (heads * head_size, kv_heads * head_size);
    let (qkv_bias, output_bias, mlp_bias) = match family {
        Family::Llama => (config.attention_bias, config.attention_bias, config.mlp_bias),
        Family::Qwen2 => (true, false, false),
        Family::Qwen3 => (false, false, false),
    };
    let sizes = [
        (queries, width, qkv_bias),
        (keys, width, qkv_bias),
        (keys, width, qkv_bias),
        (width, queries, output_bias),
        (inner_width, width, mlp_bias),
        (inner_width, width, mlp_bias),
        (width, inner_width, mlp_bias),
    ];
    for layer in 0..config.layers {
        let mut add = |source: &str, target: &str, kind: &str, shape: &[usize]| {
            let slot = Slot::new(
                format!("model.layers.{layer}.{source}.{kind}"),
                format!("blk.{layer}.{target}.{kind}"),
                shape,
            );
            let interleaved_heads = interleaved_heads(family, target, heads, kv_heads);
            slots.push(Slot { interleaved_heads, ..slot });
        };
        add("input_layernorm", "attn_norm", "weight", &[width]);
        add("post_attention_layernorm", "ffn_norm", "weight", &[width]);
        if family == Family::Qwen3 {
            add("self_attn.q_norm", "attn_q_norm", "weight", &[head_size]);
            add("self_attn.k_norm", "attn_k_norm", "weight", &[head_size]);
        }
        for ((source, target), (outputs, inputs, has_bias)) in PROJECTIONS.into_iter().zip(sizes) {
            add(source, target, "weight", &[outputs, inputs]);
            if has_bias {
                add(source, target, "bias", &[outputs]);
            }
        }
    }
    slots.push(Slot::new("model.norm.weight", "output_norm.weight", &[width]));
    if stores_head || !config.is_tied {
        slots.push(Slot::new(HEAD, "output.weight", &[vocabulary, width]));
    }
    slots
}

/// The slots, provided that the weights fill them exactly and have nothing to spare.
pub fn match_weights(architecture: &dyn Architecture, weights: &Weights) -> Result<Vec<Slot>> {
    let slots = architecture.slots(&|name| weights.shape(name).is_some());
    for Slot { source, shape, skipped_rows, .. } in &slots {
        let shape = [&[shape[0] + skipped_rows], &shape[1..]].concat();
        match weights.shape(source) {
            None => refuse!("the tensor {source} is missing"),
            Some(found) if found != shape => {
                refuse!(
                    "the tensor {source} has the shape {found:?}, but config.json implies {shape:?}"
                )
            }
            Some(_) => {}
        }
    }
    let used: HashSet<_> = slots.iter().map(|slot| slot.source.as_str()).collect();
    let is_spare = |name: &&str| !used.contains(name) && !architecture.can_spare(name);
    if let Some(name) = weights.names().find(is_spare) {
        refuse!(
            "the tensor {name} has no place in the model that config.json describes; {WAY_OUT}"
        );
    }
    Ok(slots)
}
