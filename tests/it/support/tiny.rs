//! Tiny GGUF models with seeded random weights, whose logits depend on context and position.

use std::path::{Path, PathBuf};

use logitmark::gguf::{Metadata, Precision, TensorInfo, Value, Writer};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub use super::tiny_vocabulary::Vocabulary;

const EXPERTS: usize = 4;
const CONVOLUTION: usize = 4;
const STATE: usize = 16;
const RANK: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arch {
    Llama,
    /// Llama with four experts, two of them active.
    Moe,
    /// Gemma 3. Even layers see the last 8 tokens, odd layers all.
    SlidingWindow,
    /// Mamba.
    Recurrent,
    /// LFM2. Even layers are convolutions, odd layers attention.
    Hybrid,
    /// BERT, which predicts no next token.
    Embedding,
}

#[derive(Debug, Clone)]
pub struct Tiny {
    pub arch: Arch,
    pub seed: u64,
    pub context: usize,
    pub layers: usize,
    pub width: usize,
    pub heads: usize,
    pub kv_heads: usize,
    /// Of the large matrices.
    pub precision: Precision,
    pub add_bos: bool,
    pub vocabulary: Vocabulary,
    /// Pairs of plain texts that join into a token, the first with the highest priority.
    pub merges: Vec<(String, String)>,
    /// Ordinary tokens that no merge names, such as a Chinese character for SentencePiece.
    pub extra_tokens: Vec<String>,
    /// From id 1 on. The first is BOS and the second EOS.
    pub control_tokens: Vec<String>,
    pub user_tokens: Vec<String>,
    pub chat_template: Option<String>,
    /// Makes every logit NaN.
    pub nan_weights: bool,
    /// Keys to add or overwrite.
    pub metadata: Vec<(String, Value)>,
}

/// A tensor's name and shape.
type Shape = (String, Vec<usize>);

impl Tiny {
    pub fn new(arch: Arch) -> Self {
        Self {
            arch,
            seed: 0,
            context: 2048,
            layers: 2,
            width: 64,
            heads: 4,
            kv_heads: 2,
            precision: Precision::F32,
            add_bos: false,
            vocabulary: Vocabulary::Bpe,
            merges: ('A'..='D').map(|letter| (" ".into(), letter.into())).collect(),
            extra_tokens: Vec::new(),
            control_tokens: ["<s>", "</s>", "<|im_start|>", "<|im_end|>"].map(String::from).into(),
            user_tokens: vec!["<think>".into()],
            chat_template: None,
            nan_weights: false,
            metadata: Vec::new(),
        }
    }

    pub fn write(&self, path: impl AsRef<Path>) {
        self.save(path.as_ref(), &self.describe(), &self.shapes());
    }

    /// Writes the same model as shards, and returns the first one's path.
    pub fn write_split(&self, folder: impl AsRef<Path>, parts: usize) -> PathBuf {
        let path = |part| folder.as_ref().join(format!("tiny-{:05}-of-{parts:05}.gguf", part + 1));
        let shapes = self.shapes();
        for part in 0..parts {
            let mut metadata = if part == 0 { self.describe() } else { Metadata::default() };
            metadata.set("split.no", part as u16);
            metadata.set("split.count", parts as u16);
            metadata.set("split.tensors.count", shapes.len() as i32);
            let share = part * shapes.len() / parts..(part + 1) * shapes.len() / parts;
            self.save(&path(part), &metadata, &shapes[share]);
        }
        path(0)
    }

    /// Writes a LoRA adapter for this model's query, value and down projections.
    pub fn write_lora(&self, path: impl AsRef<Path>) {
        let metadata = Metadata::of_adapter(self.name(), RANK as f32);
        self.save(path.as_ref(), &metadata, &self.lora_shapes());
    }

    pub(super) fn lora_shapes(&self) -> Vec<Shape> {
        let targets = ["attn_q.weight", "attn_v.weight", "ffn_down.weight", "ssm_out.weight"];
        let mut shapes = Vec::new();
        for (name, shape) in self.shapes() {
            if targets.iter().any(|target| name.ends_with(target)) {
                shapes.push((format!("{name}.lora_a"), vec![RANK, shape[1]]));
                shapes.push((format!("{name}.lora_b"), vec![shape[0], RANK]));
            }
        }
        shapes
    }

    fn name(&self) -> &'static str {
        match self.arch {
            Arch::Llama | Arch::Moe => "llama",
            Arch::SlidingWindow => "gemma3",
            Arch::Recurrent => "mamba",
            Arch::Hybrid => "lfm2",
            Arch::Embedding => "bert",
        }
    }

    fn describe(&self) -> Metadata {
        let mut metadata = Metadata::default();
        metadata.set("general.architecture", self.name());
        let mut set =
            |key: &str, value: Value| metadata.set(format!("{}.{key}", self.name()), value);
        let count = |count: usize| Value::U32(count as u32);
        set("context_length", count(self.context));
        set("embedding_length", count(self.width));
        set("block_count", count(self.layers));
        set("attention.layer_norm_rms_epsilon", 1e-5f32.into());
        if self.arch != Arch::Recurrent {
            set("feed_forward_length", count(2 * self.width));
            set("attention.head_count", count(self.heads));
            set("attention.head_count_kv", count(self.kv_heads));
        }
        match self.arch {
            Arch::Llama => {}
            Arch::Moe => {
                set("expert_count", count(EXPERTS));
                set("expert_used_count", count(2));
            }
            Arch::SlidingWindow => {
                set("attention.sliding_window", count(8));
                set("attention.sliding_window_pattern", count(2));
            }
            Arch::Recurrent => {
                set("ssm.conv_kernel", count(CONVOLUTION));
                set("ssm.inner_size", count(2 * self.width));
                set("ssm.state_size", count(STATE));
                set("ssm.time_step_rank", count(RANK));
            }
            Arch::Hybrid => {
                let kv_heads = (0..self.layers).map(|layer| count(layer % 2 * self.kv_heads));
                set("attention.head_count_kv", Value::Array(kv_heads.collect()));
                set("shortconv.l_cache", count(CONVOLUTION));
            }
            Arch::Embedding => {
                set("attention.layer_norm_epsilon", 1e-5f32.into());
                set("attention.causal", false.into());
                set("pooling_type", count(1));
                metadata.set("tokenizer.ggml.token_type_count", 2u32);
            }
        }
        self.describe_vocabulary(&mut metadata);
        metadata.0.extend(self.metadata.clone());
        metadata
    }

    pub(super) fn shapes(&self) -> Vec<Shape> {
        let (width, table) = (self.width, vec![self.tokens().len(), self.width]);
        let mut outer = vec![("token_embd.weight", table.clone())];
        outer.extend(match self.arch {
            Arch::Embedding => vec![
                ("position_embd.weight", vec![self.context, width]),
                ("token_embd_norm.weight", vec![width]),
                ("token_embd_norm.bias", vec![width]),
            ],
            Arch::Hybrid => vec![("token_embd_norm.weight", vec![width]), ("output.weight", table)],
            _ => vec![("output_norm.weight", vec![width]), ("output.weight", table)],
        });
        let layers = (0..self.layers).flat_map(|layer| {
            let shapes = self.layer_shapes(layer).into_iter();
            shapes.map(move |(name, shape)| (format!("blk.{layer}.{name}"), shape))
        });
        outer.into_iter().map(|(name, shape)| (name.into(), shape)).chain(layers).collect()
    }

    fn layer_shapes(&self, layer: usize) -> Vec<(&'static str, Vec<usize>)> {
        let (width, inner, head) = (self.width, 2 * self.width, self.width / self.heads);
        let vectors = |names: &[&'static str], length| -> Vec<_> {
            names.iter().map(|&name| (name, vec![length])).collect()
        };
        let norms = vectors(&["attn_norm.weight", "ffn_norm.weight"], width);
        let head_norms = vectors(&["attn_q_norm.weight", "attn_k_norm.weight"], head);
        let attention = vec![
            ("attn_q.weight", vec![width, width]),
            ("attn_k.weight", vec![self.kv_heads * head, width]),
            ("attn_v.weight", vec![self.kv_heads * head, width]),
            ("attn_output.weight", vec![width, width]),
        ];
        let dense = vec![
            ("ffn_up.weight", vec![inner, width]),
            ("ffn_down.weight", vec![width, inner]),
            ("ffn_gate.weight", vec![inner, width]),
        ];
        match self.arch {
            Arch::Llama => [norms, attention, dense].concat(),
            Arch::Moe => {
                let experts = vec![
                    ("ffn_gate_inp.weight", vec![EXPERTS, width]),
                    ("ffn_up_exps.weight", vec![EXPERTS, inner, width]),
                    ("ffn_down_exps.weight", vec![EXPERTS, width, inner]),
                    ("ffn_gate_exps.weight", vec![EXPERTS, inner, width]),
                ];
                [norms, attention, experts].concat()
            }
            Arch::SlidingWindow => {
                let after = vectors(&["post_attention_norm.weight", "post_ffw_norm.weight"], width);
                [norms, head_norms, after, attention, dense].concat()
            }
            Arch::Recurrent => vec![
                ("attn_norm.weight", vec![width]),
                ("ssm_in.weight", vec![2 * inner, width]),
                ("ssm_conv1d.weight", vec![inner, CONVOLUTION]),
                ("ssm_conv1d.bias", vec![inner]),
                ("ssm_x.weight", vec![RANK + 2 * STATE, inner]),
                ("ssm_dt.weight", vec![inner, RANK]),
                ("ssm_dt.bias", vec![inner]),
                ("ssm_a", vec![inner, STATE]),
                ("ssm_d", vec![inner]),
                ("ssm_out.weight", vec![width, inner]),
            ],
            Arch::Hybrid if layer % 2 == 1 => [norms, head_norms, attention, dense].concat(),
            Arch::Hybrid => {
                let convolution = vec![
                    ("shortconv.conv.weight", vec![width, CONVOLUTION]),
                    ("shortconv.in_proj.weight", vec![3 * width, width]),
                    ("shortconv.out_proj.weight", vec![width, width]),
                ];
                [norms, convolution, dense].concat()
            }
            Arch::Embedding => {
                let first = vectors(&["attn_output_norm.weight", "attn_output_norm.bias"], width);
                let last = vectors(&["layer_output_norm.weight", "layer_output_norm.bias"], width);
                [first, last, attention, dense[..2].into()].concat()
            }
        }
    }

    fn save(&self, path: &Path, metadata: &Metadata, shapes: &[Shape]) {
        let info = |(name, shape): &Shape| {
            let is_large =
                shape.len() > 1 && shape.iter().rev().take(2).all(|&length| length > STATE);
            let precision = if is_large { self.precision } else { Precision::F32 };
            TensorInfo { name: name.clone(), shape: shape.clone(), precision }
        };
        let tensors: Vec<_> = shapes.iter().map(info).collect();
        let mut writer = Writer::create(path, metadata, &tensors).unwrap();
        shapes.iter().for_each(|(name, shape)| writer.append(&self.weights(name, shape)).unwrap());
        writer.finish().unwrap();
    }

    pub(super) fn weights(&self, name: &str, shape: &[usize]) -> Vec<f32> {
        let elements = shape.iter().product();
        // Keeps the variance of activations near 1, so that attention is neither flat nor one-hot.
        let bound = (3.0 / *shape.last().unwrap() as f32).sqrt();
        let range = match name {
            "output.weight" if self.nan_weights => return vec![f32::NAN; elements],
            // Negative and small: the state decays, but slowly.
            _ if name.ends_with("ssm_a") => -0.3..-0.01,
            _ if name.ends_with("norm.weight") => 0.8..1.2,
            _ => -bound..bound,
        };
        let seed = blake3::hash(format!("{} {name}", self.seed).as_bytes());
        let mut random = ChaCha8Rng::from_seed(seed.into());
        (0..elements).map(|_| random.random_range(range.clone())).collect()
    }
}
