//! A byte-level BPE tokenizer and its chat template, as GGUF keys.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::WAY_OUT;
use super::config::Config;
use super::splitting;
use crate::error::{OrRefuse, refuse};
use crate::gguf::Metadata;
use crate::hub::Event;
use crate::model::source::Source;

pub const TOKENIZER: &str = "tokenizer.json";
pub const SETTINGS: &str = "tokenizer_config.json";
const TEMPLATE: &str = "chat_template.jinja";
const OLD_TEMPLATE: &str = "chat_template.json";
/// Every file that [`describe`] may read.
pub const FILES: [&str; 4] = [TOKENIZER, SETTINGS, TEMPLATE, OLD_TEMPLATE];

pub const NORMAL: i32 = 1;
pub const CONTROL: i32 = 3;
const USER_DEFINED: i32 = 4;
const UNUSED: i32 = 5;

/// The parts of `tokenizer.json` that say what kind of tokenizer it is.
#[derive(Deserialize)]
pub struct Pipeline {
    #[serde(default)]
    pub normalizer: Value,
    #[serde(default)]
    pub pre_tokenizer: Value,
    #[serde(default)]
    post_processor: Value,
    pub model: splitting::ModelOptions,
}

impl Pipeline {
    pub fn read(source: &Source, on_event: &dyn Fn(Event)) -> Result<Self> {
        if !source.has(TOKENIZER) {
            refuse!(
                "it has no {TOKENIZER}: copy the base model's tokenizer files into the folder, or save \
                 them there with AutoTokenizer's save_pretrained"
            );
        }
        source.json(TOKENIZER, on_event)
    }
}

/// The bulk of `tokenizer.json`, whose form depends on the kind.
#[derive(Deserialize)]
pub struct Tables {
    #[serde(default)]
    pub added_tokens: Vec<AddedToken>,
    pub model: Bpe,
}

#[derive(Deserialize)]
pub struct Bpe {
    pub vocab: HashMap<String, usize>,
    /// WordPiece has none.
    pub merges: Option<Vec<Merge>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Merge {
    Joined(String),
    Pair(String, String),
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct AddedToken {
    id: usize,
    content: String,
    pub special: bool,
    pub lstrip: bool,
    rstrip: bool,
    single_word: bool,
}

/// `tokenizer_config.json`.
#[derive(Default, Deserialize)]
struct Settings {
    #[serde(flatten)]
    values: Value,
    #[serde(default)]
    added_tokens_decoder: BTreeMap<usize, AddedToken>,
}

pub fn describe(
    source: &Source,
    config: &Config,
    metadata: &mut Metadata,
    on_event: &dyn Fn(Event),
) -> Result<()> {
    let pipeline = Pipeline::read(source, on_event)?;
    let pre = splitting::identify(&pipeline.normalizer, &pipeline.pre_tokenizer, &pipeline.model)?;
    let Tables { mut added_tokens, model } = source.json(TOKENIZER, on_event)?;
    let settings =
        if source.has(SETTINGS) { source.json(SETTINGS, on_event)? } else { Settings::default() };
    // Some added tokens are in the settings alone, such as <think> in Qwen3's base models.
    let more =
        settings.added_tokens_decoder.into_iter().map(|(id, token)| AddedToken { id, ..token });
    added_tokens.extend(more);
    let (tokens, types) = list_tokens(model.vocab, added_tokens, config.vocabulary)?;

    metadata.set("tokenizer.ggml.model", "gpt2");
    metadata.set("tokenizer.ggml.pre", pre);
    describe_roles(&tokens, &pipeline.post_processor, &settings.values, config, metadata)?;
    metadata.set("tokenizer.ggml.tokens", tokens);
    metadata.set("tokenizer.ggml.token_type", types);
    metadata.set("tokenizer.ggml.merges", joined(model.merges)?);
    if let Some(template) = chat_template(source, &settings.values, on_event)? {
        metadata.set("tokenizer.chat_template", template);
    }
    Ok(())
}

pub fn joined(merges: Option<Vec<Merge>>) -> Result<Vec<String>> {
    let merges = merges.or_refuse(|| format!("its {TOKENIZER} has no merges"))?;
    let merges = merges.into_iter().map(|merge| match merge {
        Merge::Joined(merge) => merge,
        Merge::Pair(left, right) => format!("{left} {right}"),
    });
    Ok(merges.collect())
}

/// The text and the type of each row of the embedding.
pub fn list_tokens(
    vocab: HashMap<String, usize>,
    added: Vec<AddedToken>,
    rows: usize,
) -> Result<(Vec<String>, Vec<i32>)> {
    if let Some(token) = added.iter().find(|t| t.lstrip || t.rstrip || t.single_word) {
        refuse!(
            "llama.cpp cannot follow the spacing rules of the token {:?}; {WAY_OUT}",
            token.content
        );
    }
    let added = added.into_iter().map(|AddedToken { id, content, special, .. }| {
        // Publishers often leave a marker unflagged.
        let is_marker = [("<|", "|>"), ("<｜", "｜>")]
            .iter()
            .any(|(open, close)| content.starts_with(open) && content.ends_with(close));
        (id, content, if special || is_marker { CONTROL } else { USER_DEFINED })
    });
    let mut tokens: Vec<_> = (0..rows).map(|id| (format!("[PAD{id}]"), UNUSED)).collect();
    for (id, text, kind) in vocab.into_iter().map(|(text, id)| (id, text, NORMAL)).chain(added) {
        let row = tokens.get_mut(id).or_refuse(|| {
            format!(
                "the token {text:?} has the id {id}, but the model has {rows} embeddings: resize \
                 them, or use the tokenizer that it was trained with"
            )
        })?;
        *row = (text, kind);
    }
    let (tokens, types): (Vec<_>, _) = tokens.into_iter().unzip();
    check_distinct(&tokens)?;
    Ok((tokens, types))
}

/// llama.cpp aborts on a repeated token.
pub fn check_distinct(tokens: &[String]) -> Result<()> {
    let mut ids = HashMap::with_capacity(tokens.len());
    for (id, text) in tokens.iter().enumerate() {
        if let Some(earlier) = ids.insert(text, id) {
            refuse!("the token {text:?} has two ids, {earlier} and {id}");
        }
    }
    Ok(())
}

/// Which tokens begin, end and pad a text, and whether the first two are added to it.
fn describe_roles(
    tokens: &[String],
    post_processor: &Value,
    settings: &Value,
    config: &Config,
    metadata: &mut Metadata,
) -> Result<()> {
    let id_of = |text: &str| tokens.iter().position(|token| token == text);
    let named = |role: &str| {
        let entry = &settings[format!("{role}_token")];
        let by_text = entry.as_str().or(entry["content"].as_str()).and_then(id_of);
        by_text.or(config.token_id(role)).filter(|&id| id < tokens.len())
    };
    // A post-processor is what really adds tokens, whatever the settings say.
    let frame = splitting::frame(post_processor)?;
    let (add_bos, add_eos) = match frame {
        Some((before, after)) => (before.is_some(), after.is_some()),
        None => (settings["add_bos_token"] == true, settings["add_eos_token"] == true),
    };
    let bos = match frame {
        Some((Some(text), _)) => id_of(text),
        // Unless told otherwise, llama.cpp takes token 11 for BOS and EOS.
        _ => named("bos").or(named("eos").filter(|_| !add_bos)),
    };
    let unknown = |role| format!("neither {SETTINGS} nor config.json names a valid {role} token");
    let roles = [
        ("eos", Some(named("eos").or_refuse(|| unknown("EOS"))?)),
        ("bos", Some(bos.or_refuse(|| unknown("BOS"))?)),
        ("unknown", named("unk")),
        ("padding", named("pad")),
    ];
    for (role, id) in roles.into_iter().filter_map(|(role, id)| Some((role, id?))) {
        metadata.set(format!("tokenizer.ggml.{role}_token_id"), id as u32);
    }
    metadata.set("tokenizer.ggml.add_bos_token", add_bos);
    metadata.set("tokenizer.ggml.add_eos_token", add_eos);
    Ok(())
}

fn chat_template(
    source: &Source,
    settings: &Value,
    on_event: &dyn Fn(Event),
) -> Result<Option<String>> {
    if source.has(TEMPLATE) {
        // Python, which the template was written for, reads every line ending as \n.
        return Ok(Some(source.text(TEMPLATE, on_event)?.replace("\r\n", "\n")));
    }
    let holder =
        if source.has(OLD_TEMPLATE) { &source.json(OLD_TEMPLATE, on_event)? } else { settings };
    let template = match &holder["chat_template"] {
        Value::Array(named) => {
            named.iter().find(|one| one["name"] == "default").map(|one| &one["template"])
        }
        only => Some(only),
    };
    Ok(template.and_then(Value::as_str).map(String::from))
}
