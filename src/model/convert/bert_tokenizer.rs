//! BERT's WordPiece and RoBERTa's byte-level BPE, as GGUF keys.

use anyhow::Result;
use serde_json::Value;

use super::tokenizer::{self, CONTROL, NORMAL, Pipeline, SETTINGS, TOKENIZER, Tables};
use super::{WAY_OUT, splitting};
use crate::error::{OrRefuse, refuse};
use crate::gguf::Metadata;
use crate::hub::Event;
use crate::model::source::Source;

pub fn describe(
    source: &Source,
    rows: usize,
    metadata: &mut Metadata,
    on_event: &dyn Fn(Event),
) -> Result<()> {
    let pipeline = Pipeline::read(source, on_event)?;
    let is_word_piece = pipeline.pre_tokenizer["type"] == "BertPreTokenizer";
    let roles = if is_word_piece {
        let settings =
            if source.has(SETTINGS) { source.json(SETTINGS, on_event)? } else { Value::Null };
        describe_word_piece(&pipeline, &settings, metadata)?;
        ["[CLS]", "[SEP]", "[UNK]", "[PAD]", "[MASK]"]
    } else {
        let Pipeline { normalizer, pre_tokenizer, model, .. } = &pipeline;
        metadata.set("tokenizer.ggml.model", "gpt2");
        metadata.set("tokenizer.ggml.pre", splitting::identify(normalizer, pre_tokenizer, model)?);
        ["<s>", "</s>", "<unk>", "<pad>", "<mask>"]
    };

    let Tables { mut added_tokens, model } = source.json(TOKENIZER, on_event)?;
    // A mask swallows the space before it, but no text is ever read as one.
    added_tokens.iter_mut().for_each(|token| token.lstrip &= !token.special);
    let (mut tokens, mut types) = tokenizer::list_tokens(model.vocab, added_tokens, rows)?;
    let [first, last, unknown, padding, mask] = roles;
    let keys = ["bos", "eos", "seperator", "unknown", "padding", "mask"];
    for (key, text) in keys.into_iter().zip([first, last, last, unknown, padding, mask]) {
        let id = tokens.iter().position(|token| token == text);
        let id = id.or_refuse(|| format!("its tokenizer has no {text} token; {WAY_OUT}"))?;
        metadata.set(format!("tokenizer.ggml.{key}_token_id"), id as u32);
        types[id] = CONTROL;
    }
    for role in ["bos", "eos"] {
        metadata.set(format!("tokenizer.ggml.add_{role}_token"), true);
    }
    if is_word_piece {
        // llama.cpp marks the pieces that start a word, where WordPiece marks the others.
        for (token, _) in tokens.iter_mut().zip(&types).filter(|(_, kind)| **kind == NORMAL) {
            *token = token.strip_prefix("##").map_or_else(|| format!("▁{token}"), String::from);
        }
        tokenizer::check_distinct(&tokens)?;
    } else {
        metadata.set("tokenizer.ggml.merges", tokenizer::joined(model.merges)?);
    }
    metadata.set("tokenizer.ggml.tokens", tokens);
    metadata.set("tokenizer.ggml.token_type", types);
    Ok(())
}

fn describe_word_piece(
    pipeline: &Pipeline,
    settings: &Value,
    metadata: &mut Metadata,
) -> Result<()> {
    let normalizer = &pipeline.normalizer;
    let is_usual = normalizer["type"] == "BertNormalizer"
        && normalizer["handle_chinese_chars"] == true
        && settings["tokenize_chinese_chars"] != false
        && pipeline.model.continuing_subword_prefix.as_deref() == Some("##");
    if !is_usual {
        refuse!("its tokenizer is not BERT's usual WordPiece, the only one that llama.cpp has");
    }
    // Where the two files disagree, transformers follows the settings.
    let flag = |setting: &str, key: &str| settings[setting].as_bool().or(normalizer[key].as_bool());
    let lowercase = flag("do_lower_case", "lowercase").unwrap_or(true);
    metadata.set("tokenizer.ggml.model", "bert");
    metadata.set("tokenizer.ggml.normalizer.lowercase", lowercase);
    let strip_accents = flag("strip_accents", "strip_accents").unwrap_or(lowercase);
    metadata.set("tokenizer.ggml.normalizer.strip_accents", strip_accents);
    Ok(())
}
