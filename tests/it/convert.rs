//! Checkpoints and adapters to GGUF. `scripts/check_convert.py` compares with other converters.

use std::fs;

use logitmark::engine::{Engine, Scorer, Settings};
use logitmark::gguf::{self, Value as Key};
use serde_json::{Value, json};

use crate::support::data::assert_refused;
use crate::support::tiny::{Arch, Tiny};
use crate::support::tiny_checkpoint::TinyCheckpoint;
use crate::support::workshop::{Workshop, fingerprint};

const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const SETTINGS: &str = "tokenizer_config.json";
const NORM: &str = "model.norm.weight";

fn checkpoint() -> TinyCheckpoint {
    TinyCheckpoint::of(&Tiny::new(Arch::Llama))
}

fn gap(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

#[test]
fn a_checkpoint_scores_like_the_same_weights_written_as_gguf() {
    for (seed, heads, kv_heads, shards) in [(1, 4, 2, 1), (2, 2, 2, 3), (3, 8, 1, 7)] {
        let (shop, tiny) =
            (Workshop::new(), Tiny { seed, heads, kv_heads, ..Tiny::new(Arch::Llama) });
        tiny.write(shop.path("direct.gguf"));
        let mut checkpoint = TinyCheckpoint::of(&tiny);
        checkpoint.shards = shards;
        checkpoint.write(shop.path("tuned"));
        let expected = fingerprint(&shop.path("direct.gguf"), None);
        assert_eq!(fingerprint(&shop.resolve("./tuned").path, None), expected);
    }
}

#[test]
fn each_precision_is_smaller_and_stays_close() {
    let shop = Workshop::new();
    checkpoint().write(shop.path("tuned"));
    let own = shop.resolve("./tuned");
    let expected = fingerprint(&own.path, None);
    for (quant, share, tolerance) in
        [("f16", 0.55, 0.02), ("BF16", 0.55, 0.1), ("Q8_0", 0.3, 0.2), ("Q4_K_M", 0.25, 1.5)]
    {
        let model = shop.resolve(&format!("./tuned:{quant}"));
        assert_eq!(model.name, format!("tuned:{}", quant.to_uppercase()));
        assert!((model.bytes as f64) < share * own.bytes as f64, "{quant}: {}", model.bytes);
        let gap = gap(&fingerprint(&model.path, None), &expected);
        assert!(0.0 < gap && gap < tolerance, "{quant}: {gap}");
    }
}

#[test]
fn every_quantization_on_offer_can_be_made() {
    let shop = Workshop::new();
    // The K and I quantizations apply only to rows of a multiple of 256.
    let wide = Tiny { width: 256, layers: 1, kv_heads: 1, ..Tiny::new(Arch::Llama) };
    TinyCheckpoint::of(&wide).write(shop.path("tuned"));
    let refusal = shop.watch("./tuned:Q9").0.unwrap_err().to_string();
    for quant in refusal.split_once("choose from ").unwrap().1.split(", ") {
        let model = shop.resolve(&format!("./tuned:{quant}"));
        let described =
            Engine::load(&model.path, &Settings::default()).unwrap().description().model.clone();
        // llama.cpp spells Q4_K_M as "Q4_K - Medium", and IQ3_M as a mix of IQ3_S.
        let spelled = described.replace(" - ", "_").replace("IQ3_S mix", "IQ3_M");
        assert!(spelled.contains(&format!(" {quant}")), "{quant}: {described}");
    }
}

#[test]
fn settings_are_found_wherever_transformers_puts_them() {
    let shop = Workshop::new();
    let key = |checkpoint: TinyCheckpoint, key: &str| {
        checkpoint.write(shop.path("tuned"));
        gguf::Header::read(&shop.resolve("./tuned").path).unwrap().metadata.0.get(key).cloned()
    };
    let old = json!({"rope_theta": 5e5, "rope_scaling": {"type": "linear", "factor": 2}});
    let new = json!({"rope_parameters": {"rope_theta": 5e5, "rope_type": "linear", "factor": 2}});
    for config in [old, new] {
        let scaled = checkpoint().with(CONFIG, config);
        assert_eq!(key(scaled.clone(), "llama.rope.freq_base"), Some(Key::F32(5e5)));
        assert_eq!(key(scaled, "llama.rope.scaling.factor"), Some(Key::F32(2.0)));
    }

    let add_bos = "tokenizer.ggml.add_bos_token";
    let single = json!([{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]);
    let framed = json!({"post_processor": {"type": "TemplateProcessing", "single": single}});
    assert_eq!(key(checkpoint(), add_bos), Some(false.into()));
    assert_eq!(key(checkpoint().with(TOKENIZER, framed), add_bos), Some(true.into()));
    assert_eq!(
        key(checkpoint().with(SETTINGS, json!({"add_bos_token": true})), add_bos),
        Some(true.into())
    );

    let named =
        json!([{"name": "tools", "template": "no"}, {"name": "default", "template": "old"}]);
    let chatty = checkpoint().with(SETTINGS, json!({"chat_template": named}));
    assert_eq!(key(chatty.clone(), "tokenizer.chat_template"), Some("old".into()));
    fs::write(shop.path("tuned/chat_template.jinja"), "new\r\n").unwrap();
    assert_eq!(key(chatty, "tokenizer.chat_template"), Some("new\n".into()));
}

#[test]
fn what_would_convert_wrongly_is_refused() {
    let added = |id: usize, text: &str| json!({"added_tokens_decoder": {id.to_string(): {"content": text}}});
    let cases = [
        (CONFIG, json!({"architectures": ["GPT2LMHeadModel"]}), "convert_hf_to_gguf.py"),
        (CONFIG, json!({"architectures": ["LlamaForSequenceClassification"]}), "architecture"),
        (CONFIG, json!({"architectures": ["Qwen2ForCausalLM"]}), "q_proj.bias is missing"),
        (CONFIG, json!({"quantization_config": {"bits": 4}}), "already quantized"),
        (CONFIG, json!({"hidden_act": "gelu"}), "hidden_act"),
        (CONFIG, json!({"use_sliding_window": true}), "sliding-window"),
        (CONFIG, json!({"partial_rotary_factor": 0.5}), "part of a head"),
        (CONFIG, json!({"rope_scaling": {"type": "dynamic", "factor": 2}}), "dynamic"),
        (
            CONFIG,
            json!({"rope_scaling": {"type": "yarn", "factor": 2, "beta_fast": 8}}),
            "beta_fast",
        ),
        (
            CONFIG,
            json!({"num_hidden_layers": 1}),
            "model.layers.1.input_layernorm.weight has no place",
        ),
        (CONFIG, json!({"num_hidden_layers": 1_000_000_000}), "from 1 to 512"),
        (CONFIG, json!({"num_attention_heads": 0}), "num_attention_heads"),
        (CONFIG, json!({"intermediate_size": 96}), "config.json implies [96, 64]"),
        (TOKENIZER, json!({"model": {"type": "Unigram", "vocab": [["a", 0.0]]}}), "SentencePiece"),
        (TOKENIZER, json!({"normalizer": {"type": "Lowercase"}}), "Lowercase"),
        (TOKENIZER, json!({"pre_tokenizer": {"type": "Whitespace"}}), "pre_tokenizer"),
        (TOKENIZER, json!({"post_processor": {"type": "RobertaProcessing"}}), "post_processor"),
        (SETTINGS, added(9999, "<new>"), "resize"),
        (SETTINGS, added(0, "<think>"), "two ids"),
        (SETTINGS, json!({"eos_token": null}), "EOS"),
    ];
    let shop = Workshop::new();
    for (file, keys, words) in cases {
        checkpoint().with(file, keys).write(shop.path("tuned"));
        shop.refuses("./tuned", words);
    }
    assert_eq!(
        (shop.resolver.cache.entries().unwrap(), shop.resolver.cache.unfinished_bytes()),
        (vec![], 0)
    );
}

#[test]
fn damaged_weights_are_refused() {
    let (shop, head) = (Workshop::new(), "lm_head.weight");
    for (tensor, value, words) in
        [(NORM, f32::NAN, "model.norm.weight holds NaN"), (head, -1e5, "choose BF16")]
    {
        let mut broken = checkpoint();
        broken.tensors.get_mut(tensor).unwrap().1[5] = value;
        broken.write(shop.path("tuned"));
        shop.refuses("./tuned:F16", words);
    }
    let mut headless = checkpoint();
    headless.tensors.remove(head);
    headless.write(shop.path("tuned"));
    shop.refuses("./tuned", "lm_head.weight is missing");
    headless.with(CONFIG, json!({"tie_word_embeddings": true})).write(shop.path("tuned"));
    fingerprint(&shop.resolve("./tuned").path, None);

    let file = shop.path("tuned/model.safetensors");
    let whole = fs::read(&file).unwrap();
    for content in
        [&whole[..0], &whole[..100], &whole[..whole.len() - 1], b"version https://git-lfs"]
    {
        fs::write(&file, content).unwrap();
        shop.refuses("./tuned", "not a complete safetensors file");
    }
    fs::rename(file, shop.path("tuned/pytorch_model.bin")).unwrap();
    shop.refuses("./tuned", "save it as safetensors");
}

#[test]
fn a_peft_folder_scores_like_the_same_adapter_written_as_gguf() {
    let (shop, tiny) = (Workshop::new(), Tiny::new(Arch::Llama));
    tiny.write(shop.path("base.gguf"));
    tiny.write_lora(shop.path("lora.gguf"));
    let base = shop.resolve("./base.gguf");
    let adapter = |name| shop.resolver.adapter(&shop.path(name), &base, &|_| ());
    let scores = |name| fingerprint(&base.path, Some(&adapter(name).unwrap().path));
    let configure = |keys: Value| {
        TinyCheckpoint::adapter_of(&tiny).with("adapter_config.json", keys).write(shop.path("peft"))
    };
    let expected = scores("lora.gguf");
    assert!(gap(&expected, &fingerprint(&base.path, None)) > 0.1);
    // The rank is 4, so each of these is a scale of 1.
    for keys in [
        json!({}),
        json!({"lora_alpha": 2, "use_rslora": true}),
        json!({"lora_alpha": 16, "alpha_pattern": {"proj": 1, "[qv]_proj": 4, "mlp.down_proj": 4}}),
    ] {
        configure(keys);
        assert_eq!(scores("peft"), expected);
    }
    configure(json!({"lora_alpha": 8}));
    assert!(gap(&scores("peft"), &expected) > 0.1);

    for (key, value) in [
        ("use_dora", json!(true)),
        ("modules_to_save", json!(["lm_head"])),
        ("bias", json!("all")),
        ("peft_type", json!("IA3")),
        ("init_lora_weights", json!("pissa")),
        ("lora_alpha", json!(0)),
    ] {
        configure(json!({key: value}));
        assert_refused(adapter("peft"), &[key]);
    }
    let mut with_norm = TinyCheckpoint::adapter_of(&tiny);
    with_norm.tensors.insert(NORM.into(), checkpoint().tensors[NORM].clone());
    with_norm.write(shop.path("peft"));
    assert_refused(adapter("peft"), &["merge_and_unload"]);
    assert_refused(adapter("base.gguf"), &["not a LoRA adapter"]);
    assert_refused(adapter("absent"), &["cannot open"]);
    shop.refuses("./peft", "--lora");
    shop.refuses("./lora.gguf", "--lora");
}

#[test]
fn the_command_writes_one_file_and_replaces_only_a_gguf() {
    let shop = Workshop::new();
    checkpoint().write(shop.path("tuned"));
    for quant in ["F16", "q8_0"] {
        shop.command(&format!("convert tuned --quant {quant} --out new/m.gguf")).assert().success();
        assert_eq!(
            shop.resolve("./new/m.gguf").hash,
            shop.resolve(&format!("./tuned:{quant}")).hash
        );
    }
    assert_eq!(fs::read_dir(shop.path("new")).unwrap().count(), 1);

    for out in ["tuned/model.safetensors", "tuned"] {
        shop.command(&format!("convert tuned --out {out}")).assert().code(2);
    }
    assert_eq!(
        fs::read(shop.path("tuned/model.safetensors")).unwrap(),
        checkpoint().files()["model.safetensors"]
    );

    let before = shop.resolve("./new/m.gguf");
    checkpoint().with(CONFIG, json!({"intermediate_size": 96})).write(shop.path("tuned"));
    shop.command("convert tuned --out new/m.gguf").assert().code(2);
    assert_eq!(shop.resolve("./new/m.gguf"), before);
}

#[test]
fn an_adapter_and_a_model_never_replace_each_other() {
    let (shop, tiny) = (Workshop::new(), Tiny::new(Arch::Llama));
    checkpoint().write(shop.path("a"));
    tiny.write(shop.path("base.gguf"));
    TinyCheckpoint::adapter_of(&tiny).write(shop.path("peft"));
    for _ in 0..2 {
        shop.command("convert peft --base base.gguf --out lora.gguf").assert().success();
    }
    let contents = || ["base.gguf", "lora.gguf"].map(|name| fs::read(shop.path(name)).unwrap());
    let before = contents();
    shop.command("convert peft --base base.gguf --out base.gguf").assert().code(2);
    shop.command("convert a --out lora.gguf").assert().code(2);
    assert!(contents() == before);
}
