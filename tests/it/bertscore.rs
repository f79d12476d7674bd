//! BERT's conversion, and BERTScore on it.

use std::collections::BTreeMap;

use logitmark::checks::bertscore::{BertScore, BertScorer};
use logitmark::engine::{Engine, Settings};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::generating::lines;
use crate::support::data::assert_refused;
use crate::support::tiny::{Arch, Tiny};
use crate::support::tiny_checkpoint::TinyCheckpoint;
use crate::support::workshop::Workshop;

const TOKENS: [&str; 10] =
    ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "b", "c", "##s", "天"];
const WIDTH: usize = 32;

/// Two layers of arbitrary weights, and room for six tokens of text.
fn tiny_bert() -> TinyCheckpoint {
    let mut shapes = vec![];
    for (table, rows) in [("word", TOKENS.len()), ("position", 8), ("token_type", 2)] {
        shapes.push((format!("embeddings.{table}_embeddings.weight"), vec![rows, WIDTH]));
    }
    let parts = "attention.self.query attention.self.key attention.self.value \
        attention.output.dense attention.output.LayerNorm intermediate.dense output.dense \
        output.LayerNorm";
    let layer = |layer| parts.split(' ').map(move |part| format!("encoder.layer.{layer}.{part}"));
    for name in
        (0..2).flat_map(layer).chain(["embeddings.LayerNorm", "pooler.dense"].map(Into::into))
    {
        let dimensions = if name.ends_with("Norm") { 1 } else { 2 };
        shapes.push((format!("{name}.weight"), vec![WIDTH; dimensions]));
        shapes.push((format!("{name}.bias"), vec![WIDTH]));
    }
    let mut numbers = (0..).map(|step: u32| (f64::from(step).powi(2).sin() / 4.0) as f32);
    let tensors = shapes.into_iter().map(|(name, shape)| {
        // Small gains would make every token's vector alike.
        let mean = f32::from(name.ends_with("Norm.weight"));
        let values = numbers.by_ref().take(shape.iter().product()).map(|x| mean + x).collect();
        (format!("bert.{name}"), (shape, values))
    });
    let config = json!({
        "model_type": "bert", "hidden_size": WIDTH, "intermediate_size": WIDTH,
        "num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 8,
        "vocab_size": TOKENS.len(),
    });
    let vocab: BTreeMap<_, _> = TOKENS.into_iter().zip(0..).collect();
    let tokenizer = json!({
        "normalizer": {"type": "BertNormalizer", "handle_chinese_chars": true, "lowercase": false},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {"continuing_subword_prefix": "##", "vocab": vocab},
    });
    let mut checkpoint = TinyCheckpoint::of(&Tiny::new(Arch::Llama));
    checkpoint.json = [("config.json", config), ("tokenizer.json", tokenizer)].into();
    checkpoint.tensors = tensors.collect();
    checkpoint
}

fn scorer(shop: &Workshop, layer: Option<usize>) -> anyhow::Result<BertScorer> {
    tiny_bert().write(shop.path("bert"));
    let settings = Settings { threads: Some(1), ..Settings::default() };
    BertScorer::load(shop.resolve("./bert"), layer, &settings)
}

#[test]
fn every_token_of_a_long_text_counts_and_neighbours_do_not() {
    let scorer = scorer(&Workshop::new(), None).unwrap();
    let [long, other] = ["c", "天"].map(|end| format!("{} {end}", "a bs ".repeat(300)));
    let pairs = [(&*long, &*long), (&long, &other), ("a", "A"), (" ", "a"), ("a", "")];
    let scores = scorer.score(&pairs).unwrap();
    assert!((scores[0].f1 - 1.0).abs() < 1e-6, "{scores:?}");
    assert!(scores[1].f1 < 1.0 - 1e-5 && scores[2].f1 < 0.999, "{scores:?}");
    assert_eq!(scores[3..], [BertScore::default(); 2]);

    let crowd = scorer.score(&[("a c", "bs天"); 100]).unwrap();
    let alone = scorer.score(&[("bs天", "a c")]).unwrap()[0];
    assert!(crowd.iter().all(|score| (score.precision - alone.recall).abs() < 1e-4));
}

#[test]
fn what_would_give_wrong_scores_is_refused() {
    let shop = Workshop::new();
    assert_refused(scorer(&shop, Some(0)), &["no layer 0"]);
    assert_refused(scorer(&shop, Some(3)), &["no layer 3", "1 to 2"]);
    let settings = Settings::default();
    assert_refused(Engine::load(&shop.resolve("./bert").path, &settings), &["no next token"]);
    TinyCheckpoint::of(&Tiny::new(Arch::Llama)).write(shop.path("llama"));
    assert_refused(BertScorer::load(shop.resolve("./llama"), None, &settings), &["not a BERT"]);

    for (file, keys, cause) in [
        ("config.json", json!({"position_embedding_type": "relative_key"}), "not absolute"),
        ("config.json", json!({"hidden_act": "relu"}), "hidden_act"),
        ("config.json", json!({"num_hidden_layers": 1}), "has no place"),
        ("tokenizer.json", json!({"normalizer": null}), "WordPiece"),
    ] {
        tiny_bert().with(file, keys).write(shop.path("odd"));
        shop.refuses("./odd", cause);
    }
}

#[test]
fn runs_hold_it_and_compare_only_by_one_model_and_layer() {
    let shop = Workshop::new();
    let expected = scorer(&shop, Some(1)).unwrap().score(&[("a b", "a c"), ("天", "bs")]).unwrap();
    TinyCheckpoint::of(&Tiny::new(Arch::Llama)).write(shop.path("llama"));
    let items = [("1", "a c"), ("2", "bs")].map(
        |(id, output)| json!({"id": id, "instruction": format!("Say {id}"), "output": output}),
    );
    let given = [("1", "<think>c</think>a b"), ("2", "天")]
        .map(|(id, response)| json!({"id": id, "response": response}));
    std::fs::write(shop.path("own.jsonl"), lines(items)).unwrap();
    std::fs::write(shop.path("given.jsonl"), lines(given)).unwrap();
    let figure = |arguments: &str| {
        let done = shop.command(&format!("{arguments} --format json")).assert().success();
        let report: Value = serde_json::from_slice(&done.get_output().stdout).unwrap();
        report["metrics"]["bertscore"]["value"].as_f64()
    };

    let mark = "mark own.jsonl --responses given.jsonl";
    let found = figure(&format!("{mark} --bertscore ./bert --bertscore-layer 1 --out first"));
    assert!((found.unwrap() - (expected[0].f1 + expected[1].f1) / 2.0).abs() < 1e-4);
    assert_eq!(figure(&format!("{mark} --out plain")), None);
    assert!(
        figure("run own.jsonl -m ./llama --new-tokens 4 --bertscore ./bert --out own").is_some()
    );
    figure("mark own.jsonl --responses own/records.jsonl --bertscore ./bert --out again");
    shop.command("compare own again --metric bertscore").assert().success();
    for (arguments, cause) in [
        ("compare first again --metric bertscore", "different models or layers"),
        (&format!("{mark} --bertscore ./bert --out first"), "BERTScore"),
        ("run demo -m ./llama --bertscore ./bert", "free-form"),
    ] {
        let done = shop.command(arguments).assert().code(2);
        assert!(String::from_utf8_lossy(&done.get_output().stderr).contains(cause), "{done}");
    }
}

/// From `scripts/reference_bertscore.py`.
#[derive(Deserialize)]
struct Reference {
    pairs: Vec<(String, String)>,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    model: String,
    layer: Option<usize>,
    scores: Vec<[f64; 3]>,
}

#[test]
#[ignore = "needs to download all-MiniLM-L6-v2"]
fn matches_bert_score_in_english_and_chinese() {
    let Reference { pairs, cases } =
        serde_json::from_str(include_str!("../fixtures/bertscore.json")).unwrap();
    let pairs: Vec<_> = pairs.iter().map(|(a, b)| (a.as_str(), b.as_str())).collect();
    for Case { model, layer, scores } in cases {
        let file = logitmark::model::resolve(&format!("hf:{model}:F16"), &|_| {}).unwrap();
        let scorer = BertScorer::load(file, layer, &Settings::default()).unwrap();
        let ours = scorer.score(&pairs).unwrap();
        let ours = ours.iter().flat_map(|score| [score.precision, score.recall, score.f1]);
        let gaps = ours.zip(scores.as_flattened()).map(|(ours, theirs)| (ours - theirs).abs());
        let gap = gaps.fold(0.0, f64::max);
        println!("{model}, layer {}: within {gap:.5}", scorer.layer());
        assert!(gap < 1e-3);
    }
}
