//! Real models against transformers' float32 log-probabilities.

use std::path::{Path, PathBuf};

use logitmark::engine::{Engine, Kernels, Request, Scorer, Settings};
use serde::Deserialize;

use crate::support::data::shared;

#[derive(Deserialize)]
struct Reference {
    prompt: String,
    continuations: Vec<String>,
    logprobs: Vec<f64>,
    prompt_tokens: Option<usize>,
}

fn assert_within(tolerance: f64, model: &str, file: &Path) {
    let text = std::fs::read_to_string(file).unwrap();
    let references: Vec<Reference> =
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let path = logitmark::model::resolve(model, &|_| {}).unwrap().path;
    let settings = Settings { device: Some("cpu".into()), ..Settings::default() };
    let mut engine = Engine::load(&path, &settings).unwrap();
    // llama.cpp rounds activations to 8 bits before a quantized product.
    let is_coarse = engine.description().kernels == Kernels::Llama && !model.ends_with("F16");
    let tolerance = if is_coarse { 0.5 } else { tolerance };
    let requests = references.iter().map(|row| Request::new(&row.prompt, &row.continuations));
    for (scored, row) in engine.score_all(requests).unwrap().iter().zip(&references) {
        assert!(row.prompt_tokens.is_none_or(|count| count == scored.prompt_tokens));
        assert_eq!(scored.logprobs.len(), row.logprobs.len());
        for (ours, theirs) in scored.logprobs.iter().zip(&row.logprobs) {
            assert!(
                (ours - theirs).abs() <= tolerance,
                "request {}: {ours} against {theirs}",
                scored.index
            );
        }
    }
}

fn oracle(name: &str) -> PathBuf {
    shared(&format!("oracle/smollm2-{name}.jsonl"))
}

#[test]
#[ignore = "needs LOGITMARK_TEST_DATA, and downloads SmolLM2-135M"]
fn the_small_model_matches_at_f16_and_q8_0() {
    assert_within(0.02, "smollm2-135m:F16", "tests/fixtures/smollm2-135m.jsonl".as_ref());
    assert_within(0.02, "smollm2-135m:F16", &oracle("135m-original"));
    assert_within(0.01, "smollm2-135m:Q8_0", &oracle("135m-q8_0"));
}

#[test]
#[ignore = "needs LOGITMARK_TEST_DATA, and downloads SmolLM2-1.7B-Instruct"]
fn the_large_model_matches_at_q8_0() {
    assert_within(0.03, "smollm2-1.7b-instruct:Q8_0", &oracle("1.7b-instruct-q8_0"));
}
