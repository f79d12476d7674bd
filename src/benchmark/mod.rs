//! Benchmark definitions, and loading the items that a selection asks for.

mod corpus;
mod definition;
pub mod design;
mod dev;
mod ids;
mod loading;
mod published;
mod scoring;
pub(crate) mod shard;
mod shots;
mod sources;
mod subjects;
mod summary;
mod template;
mod writing;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::checks::bertscore::BertScorer;
use crate::dataset::{Item, Items, Layout};
use crate::error::is_bad_input;
use crate::hub::Event;
pub use corpus::LLAMA_PROTOCOL;
use design::{Design, Spare};
pub(crate) use loading::load_with_examples;
pub use scoring::{Check, MultiMethod, Normalization, Scoring, Style};
pub use shard::Shard;
use subjects::BySubject;
pub use summary::{Summary, builtins};
pub use template::{DropShots, Language, Template, Wording};

/// A benchmark with every choice made. With its items and shots, it decides each prompt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Benchmark {
    pub name: String,
    pub split: String,
    pub protocol: String,
    /// The most shots that a prompt has.
    pub shots: usize,
    /// The headline figure.
    pub average: Average,
    #[serde(default)]
    pub scoring: Scoring,
    #[serde(default)]
    pub subset: Subset,
    pub templates: BTreeMap<Language, Template>,
    pub subjects: BTreeMap<String, Subject>,
}

/// How the selection narrowed the benchmark. The default is all of it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subset {
    /// Set where it left items out.
    pub limit: Option<usize>,
    pub subjects: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Average {
    /// Every item counts alike.
    #[default]
    Micro,
    /// Every subject counts alike.
    Macro,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    /// The name that prompts use.
    pub title: String,
    pub language: Language,
}

/// Which items and prompts to take. What is left unset is the benchmark's default.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// A local copy of the data, instead of the download.
    pub data: Option<PathBuf>,
    pub split: Option<String>,
    /// Empty for all.
    pub subjects: Vec<String>,
    /// The first so many items of each subject.
    pub limit: Option<usize>,
    pub shots: Option<usize>,
    pub protocol: Option<String>,
    /// A file or folder of solved examples to take the shots from.
    pub dev: Option<PathBuf>,
    pub language: Option<Language>,
    pub wording: Wording,
    pub scoring: Scoring,
    pub layout: Layout,
    pub design: Design,
    pub shard: Option<Shard>,
}

/// Each subject's shots, in the order that prompts show them.
pub type Shots = BTreeMap<String, Vec<Item>>;

#[derive(Debug, Clone)]
pub struct Loaded {
    pub benchmark: Benchmark,
    /// Subject by subject, so that prompts with a shared prefix are neighbours.
    pub items: Items,
    pub shots: Shots,
    pub design: Design,
    /// It only selects work, so `items` has the other shards' too.
    pub shard: Option<Shard>,
    /// What seeds may draw as shots, besides those.
    pub spare: Spare,
    /// Solved multi-select examples that are no shots, to fit a threshold on.
    pub dev: Vec<Item>,
    /// For perplexity, in place of items: it takes a model's tokens to cut the text into them.
    pub text: Option<String>,
    /// For the user: how the files were read, faults in the data, and the licence.
    pub notes: Vec<String>,
    /// The command line that asked for it, if any did, for a run to store.
    pub command: Vec<String>,
    /// Set it to add BERTScore where answers are checked by their overlap.
    pub bertscore: Option<Arc<BertScorer>>,
}

/// Loads a built-in benchmark by name, a benchmark TOML file, a data file or folder, or a text.
///
/// ```
/// use logitmark::benchmark::{self, Selection};
///
/// let selection = Selection { limit: Some(2), ..Selection::default() };
/// let demo = benchmark::load("demo", &selection, &|_| {})?;
/// assert_eq!(demo.items[1].id, "science/1");
/// # anyhow::Ok(())
/// ```
pub fn load(spec: &str, selection: &Selection, on_event: &dyn Fn(Event)) -> Result<Loaded> {
    let loaded = load_items_or_text(spec, selection, on_event)?;
    loaded.check_design()?;
    Ok(loaded)
}

fn load_items_or_text(
    spec: &str,
    selection: &Selection,
    on_event: &dyn Fn(Event),
) -> Result<Loaded> {
    let style = selection.scoring.style;
    if style == Some(Style::Perplexity) {
        return corpus::load(spec, selection);
    }
    // Spreadsheets save tables as .txt too, so the name alone does not make a file a text.
    match loading::load(spec, selection, on_event) {
        Err(error) if is_bad_input(&error) && style.is_none() && corpus::is_text_file(spec) => {
            let mut loaded = corpus::load(spec, selection)?;
            loaded.notes.push("If it holds questions, --style letters says what is amiss.".into());
            Ok(loaded)
        }
        loaded => loaded,
    }
}
