//! Recognizes the steps of a tokenizer. llama.cpp has them built in, under names, and a wrong
//! name gives other tokens without an error.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::WAY_OUT;
use crate::error::refuse;

/// Llama 3 and Qwen split words alike, but for the digits that go between these two parts.
const BEFORE_DIGITS: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|";
const AFTER_DIGITS: &str = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";

/// The `model` of `tokenizer.json`, without its tables.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ModelOptions {
    #[serde(rename = "type")]
    kind: String,
    byte_fallback: bool,
    ignore_merges: bool,
    pub continuing_subword_prefix: Option<String>,
    end_of_word_suffix: Option<String>,
}

/// A stage's steps, whether it has none, one or a sequence.
fn steps<'a>(stage: &'a Value, sequence_key: &str) -> Vec<&'a Value> {
    match stage[sequence_key].as_array() {
        Some(steps) => steps.iter().collect(),
        None => [stage].into_iter().filter(|step| !step.is_null()).collect(),
    }
}

/// The value of `tokenizer.ggml.pre`.
pub fn identify(
    normalizer: &Value,
    pre_tokenizer: &Value,
    model: &ModelOptions,
) -> Result<&'static str> {
    let affixes = [&model.continuing_subword_prefix, &model.end_of_word_suffix];
    let has_affix = affixes.into_iter().flatten().any(|affix| !affix.is_empty());
    // The first files name no kind.
    if !matches!(model.kind.as_str(), "BPE" | "") || model.byte_fallback || has_affix {
        refuse!("its tokenizer is SentencePiece or another kind than byte-level BPE; {WAY_OUT}");
    }
    if let Some(step) = steps(normalizer, "normalizers").iter().find(|step| step["type"] != "NFC") {
        refuse!("llama.cpp lacks its tokenizer's {} step; {WAY_OUT}", step["type"]);
    }
    let is_bytes = |step: &Value, splits_like_gpt2: bool| {
        step["type"] == "ByteLevel"
            && step["add_prefix_space"] == false
            && step["use_regex"].as_bool().unwrap_or(true) == splits_like_gpt2
    };
    let is_digits = |step: &Value| step["type"] == "Digits" && step["individual_digits"] == true;
    let is_words = |step: &Value, digits: &str| {
        step["type"] == "Split"
            && step["behavior"] == "Isolated"
            && step["invert"] == false
            && step["pattern"]["Regex"] == [BEFORE_DIGITS, digits, AFTER_DIGITS].concat()
    };
    Ok(match (&steps(pre_tokenizer, "pretokenizers")[..], model.ignore_merges) {
        ([words, bytes], _) if is_words(words, r"\p{N}{1,3}") && is_bytes(bytes, false) => {
            "llama-bpe"
        }
        ([words, bytes], false) if is_words(words, r"\p{N}") && is_bytes(bytes, false) => "qwen2",
        ([digits, bytes], false) if is_digits(digits) && is_bytes(bytes, true) => "smollm",
        ([bytes], false) if is_bytes(bytes, true) => "gpt-2",
        _ => refuse!("its pre_tokenizer is not that of Llama 3, Qwen, SmolLM or GPT-2; {WAY_OUT}"),
    })
}

/// The token that goes before a text, and the one that goes after.
pub type Frame<'a> = (Option<&'a str>, Option<&'a str>);

/// What the post-processor adds to a text, if there is one.
pub fn frame(post_processor: &Value) -> Result<Option<Frame<'_>>> {
    fn token(piece: &Value) -> Option<&str> {
        piece["SpecialToken"]["id"].as_str()
    }
    let is_text = |piece: &Value| piece["Sequence"].is_object();
    let mut steps = steps(post_processor, "processors");
    if steps.is_empty() {
        return Ok(None);
    }
    // This one only trims offsets.
    steps.retain(|step| step["type"] != "ByteLevel");
    let template = match steps[..] {
        [] => return Ok(Some((None, None))),
        [only] => only["single"].as_array().map(Vec::as_slice),
        _ => None,
    };
    Ok(Some(match template {
        Some([_]) => (None, None),
        Some([before, text]) if is_text(text) => (token(before), None),
        Some([_, after]) => (None, token(after)),
        Some([before, text, after]) if is_text(text) => (token(before), token(after)),
        _ => refuse!("its tokenizer's post_processor adds more than a BOS and an EOS; {WAY_OUT}"),
    }))
}
