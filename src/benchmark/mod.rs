//! Benchmark definitions, and loading the items that a selection asks for.

mod definition;
mod faults;
mod loading;
mod shots;
mod sources;
mod summary;
mod template;

use std::collections::BTreeMap;
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::dataset::{Item, Layout};
pub use loading::load;
pub use summary::{Summary, builtins};
pub use template::{DropShots, Language, Template, Wording};

/// A benchmark with every choice made. With its items and shots, it decides each prompt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Benchmark {
    pub name: String,
    pub split: String,
    pub protocol: String,
    /// The most shots that a prompt has.
    pub shots: usize,
    /// The headline figure.
    pub average: Average,
    pub templates: BTreeMap<Language, Template>,
    pub subjects: BTreeMap<String, Subject>,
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
    pub layout: Layout,
}

/// Each subject's shots, in the order that prompts show them.
pub type Shots = BTreeMap<String, Vec<Item>>;

/// Items under their subjects, both in the data's order.
type BySubject = IndexMap<String, Vec<Item>>;

#[derive(Debug, Clone)]
pub struct Loaded {
    pub benchmark: Benchmark,
    /// Subject by subject, so that prompts with a shared prefix are neighbours.
    pub items: Vec<Item>,
    pub shots: Shots,
    /// For the user: how the files were read, faults in the data, and the licence.
    pub notes: Vec<String>,
}
