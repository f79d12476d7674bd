//! A tiny Llama checkpoint and a PEFT adapter for it, as transformers and PEFT save them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

use super::tiny::{Arch, Tiny};

pub type Files = BTreeMap<String, Vec<u8>>;

/// Names in llama.cpp and in transformers.
const NAMES: [(&str, &str); 15] = [
    ("token_embd", "model.embed_tokens"),
    ("output_norm", "model.norm"),
    ("blk", "model.layers"),
    ("attn_norm", "input_layernorm"),
    ("ffn_norm", "post_attention_layernorm"),
    ("attn_q", "self_attn.q_proj"),
    ("attn_k", "self_attn.k_proj"),
    ("attn_v", "self_attn.v_proj"),
    ("attn_output", "self_attn.o_proj"),
    ("ffn_gate", "mlp.gate_proj"),
    ("ffn_up", "mlp.up_proj"),
    ("ffn_down", "mlp.down_proj"),
    ("output", "lm_head"),
    ("weight.lora_a", "lora_A.weight"),
    ("weight.lora_b", "lora_B.weight"),
];

/// The same weights as a [`Tiny`] GGUF's, so a right conversion scores exactly as that does.
#[derive(Clone)]
pub struct TinyCheckpoint {
    /// Each JSON file by name.
    pub json: BTreeMap<&'static str, Value>,
    /// Each tensor's shape and numbers.
    pub tensors: BTreeMap<String, (Vec<usize>, Vec<f32>)>,
    pub shards: usize,
    stem: &'static str,
}

impl TinyCheckpoint {
    pub fn of(tiny: &Tiny) -> Self {
        assert_eq!(tiny.arch, Arch::Llama);
        let tokens = tiny.tokens();
        let config = json!({
            "architectures": ["LlamaForCausalLM"],
            "hidden_size": tiny.width,
            "intermediate_size": 2 * tiny.width,
            "num_hidden_layers": tiny.layers,
            "num_attention_heads": tiny.heads,
            "num_key_value_heads": tiny.kv_heads,
            "max_position_embeddings": tiny.context,
            "rms_norm_eps": 1e-5,
            "vocab_size": tokens.len(),
        });
        let ids = || tokens.iter().enumerate().map(|(id, (text, _))| (text, id));
        let is_added = |text| tiny.control_tokens.contains(text) || tiny.user_tokens.contains(text);
        let added = ids().filter(|(text, _)| is_added(*text)).map(|(text, id)| {
            json!({"id": id, "content": text, "special": tiny.control_tokens.contains(text)})
        });
        let merges =
            tiny.merges.iter().map(|(a, b)| [a, b].map(|text| tiny.vocabulary.spell(text)));
        let tokenizer = json!({
            "added_tokens": added.collect::<Vec<_>>(),
            "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
            "model": {"type": "BPE", "vocab": BTreeMap::from_iter(ids()), "merges": merges.collect::<Vec<_>>()},
        });
        let settings = json!({"bos_token": "<s>", "eos_token": {"content": "</s>"}});
        let json = [
            ("config.json", config),
            ("tokenizer.json", tokenizer),
            ("tokenizer_config.json", settings),
        ];
        Self {
            json: json.into(),
            tensors: translate(tiny, "", tiny.shapes()),
            shards: 1,
            stem: "model",
        }
    }

    /// The same adapter as [`Tiny::write_lora`] writes.
    pub fn adapter_of(tiny: &Tiny) -> Self {
        let config = json!({"peft_type": "LORA", "r": 4, "lora_alpha": 4, "modules_to_save": null});
        let tensors = translate(tiny, "base_model.model.", tiny.lora_shapes());
        Self {
            json: [("adapter_config.json", config)].into(),
            tensors,
            shards: 1,
            stem: "adapter_model",
        }
    }

    /// Sets keys in one of the JSON files.
    pub fn with(mut self, file: &'static str, keys: Value) -> Self {
        let object = self.json.get_mut(file).unwrap().as_object_mut().unwrap();
        object.extend(keys.as_object().unwrap().clone());
        self
    }

    pub fn files(&self) -> Files {
        let mut files: Files =
            self.json.iter().map(|(&name, json)| (name.into(), json.to_string().into())).collect();
        let mut index = BTreeMap::new();
        for shard in 0..self.shards {
            let number = if self.shards > 1 { format!("-{shard}") } else { String::new() };
            let file = format!("{}{number}.safetensors", self.stem);
            let views = self.tensors.iter().skip(shard).step_by(self.shards).map(
                |(name, (shape, values))| {
                    index.insert(name, file.clone());
                    (
                        name,
                        TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values))
                            .unwrap(),
                    )
                },
            );
            let content = safetensors::serialize(views, None).unwrap();
            files.insert(file, content);
        }
        if self.shards > 1 {
            let index = json!({"weight_map": index}).to_string();
            files.insert("model.safetensors.index.json".into(), index.into());
        }
        files
    }

    pub fn write(&self, folder: impl AsRef<Path>) {
        fs::create_dir_all(&folder).unwrap();
        for (name, content) in self.files() {
            fs::write(folder.as_ref().join(name), content).unwrap();
        }
    }
}

fn translate(
    tiny: &Tiny,
    prefix: &str,
    shapes: Vec<(String, Vec<usize>)>,
) -> BTreeMap<String, (Vec<usize>, Vec<f32>)> {
    let tensor = |(name, shape): (String, Vec<usize>)| {
        let mut values = tiny.weights(&name, &shape);
        if (name.contains("attn_q.") || name.contains("attn_k.")) && !name.ends_with("lora_a") {
            // In each head, transformers has llama.cpp's even rows first, then the odd ones.
            let heads = values.chunks(shape[1] * tiny.width / tiny.heads);
            let rows = heads
                .flat_map(|head| [0, 1].map(|start| head.chunks(shape[1]).skip(start).step_by(2)));
            values = rows.flatten().flatten().copied().collect();
        }
        let rename = |name: String, (from, to): &(&str, &str)| {
            name.replace(&format!(".{from}."), &format!(".{to}."))
        };
        let name = NAMES.iter().fold(format!(".{name}."), rename);
        (format!("{prefix}{}", name.trim_matches('.')), (shape, values))
    };
    shapes.into_iter().map(tensor).collect()
}
