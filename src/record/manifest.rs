//! `run.json`: what was run, on what.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Variation;
use crate::benchmark::{Benchmark, Check, Shard};
use crate::engine::{ChatTemplate, Description, Usage};
use crate::error::{OrRefuse, refuse};

pub(super) const FILE: &str = "run.json";
/// Among a run's [`differences`](Manifest::differences), the one that no setting mends.
pub(super) const ARITHMETIC: &str = "release of the engine";

/// The newest version of the run directory's format. It rises when an older release would misread
/// a run, and a run is written in the oldest that can hold it.
pub const FORMAT: u32 = 2;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// The release that began the run.
    pub logitmark: String,
    /// The arguments that named the model, the data and the prompts. No hash covers them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    pub model: Weights,
    pub adapter: Option<Weights>,
    /// Of the items and shots.
    pub data_hash: String,
    /// Of the first seed's requests as scored, so it covers every setting that changes a prompt.
    pub prompts_hash: String,
    /// Of the dev items, where a threshold is fitted on them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dev_hash: Option<String>,
    /// Set before the first record is written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fitted: Option<Fitted>,
    /// Set for perplexity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<TextSize>,
    #[serde(default)]
    pub variation: Variation,
    /// Set where the run stopped early: how many whole items of its [`Frame`](super::Frame) it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample: Option<usize>,
    /// The shards that were run here, each with the records that it takes. Empty for a whole run.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub shards: BTreeMap<Shard, usize>,
    pub benchmark: Benchmark,
    /// Unset for plain prompts.
    pub chat_template: Option<ChatTemplate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bertscore: Option<BertLayer>,
    /// The engine that began the run.
    pub engine: Description,
    pub work: Vec<Work>,
}

/// The threshold for multi-select items, and how many dev items it was fitted on.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Fitted {
    pub threshold: f64,
    pub items: usize,
}

/// Of a whole text, in UTF-8 and in the model's vocabulary.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TextSize {
    pub bytes: usize,
    pub tokens: usize,
}

/// A model or an adapter.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Weights {
    pub name: String,
    /// Of the content.
    pub hash: String,
    pub bytes: u64,
}

/// The model and the layer that gave a run's BERTScores.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BertLayer {
    pub model: Weights,
    pub layer: usize,
}

impl BertLayer {
    /// Scores compare only where this is the same.
    pub fn identity(&self) -> (&str, usize) {
        (&self.model.hash, self.layer)
    }
}

/// What one command scored. A command that was cut short leaves records, but none of these.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub records: usize,
    pub seconds: f64,
    #[serde(flatten)]
    pub usage: Usage,
    /// The process's most resident memory at the end of any batch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peak_memory_bytes: Option<u64>,
    pub threads: usize,
    pub build: String,
}

impl Manifest {
    /// Everything that decides a record, by name. Runs that agree on all of it are one run.
    fn identity(&self) -> Vec<(&'static str, serde_json::Value)> {
        use serde_json::json;
        let scoring = self.benchmark.scoring;
        let mut identity = vec![
            ("model", json!(self.model.hash)),
            ("adapter", json!(self.adapter.as_ref().map(|adapter| &adapter.hash))),
            ("items or shots", json!(self.data_hash)),
            ("prompts", json!(self.prompts_hash)),
            (
                "marking",
                json!([
                    json!(scoring.normalization),
                    json!(scoring.threshold),
                    json!(self.dev_hash)
                ]),
            ),
            ("kernels", json!(self.engine.kernels)),
            (ARITHMETIC, json!(self.engine.arithmetic)),
            ("device", json!(self.engine.device)),
        ];
        // Only where it applies, so that the names of older runs stay.
        if scoring.generates() {
            let stops: Vec<_> = self.benchmark.templates.values().map(|one| &one.stop).collect();
            identity.push(("generation", json!([json!(scoring), json!(stops)])));
        }
        if scoring.check == Some(Check::Overlap) {
            identity.push(("BERTScore", json!(self.bertscore.as_ref().map(BertLayer::identity))));
        }
        identity
    }

    /// The hashes of the model and of its adapter.
    pub fn weights(&self) -> (&str, Option<&str>) {
        (&self.model.hash, self.adapter.as_ref().map(|adapter| &*adapter.hash))
    }

    /// The names of what keeps the two from being one run.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let pairs = self.identity().into_iter().zip(other.identity());
        let names = pairs.filter(|(ours, theirs)| ours != theirs).map(|((name, _), _)| name);
        let has_other_seeds = self.prompts_hash == other.prompts_hash
            && self.variation.has_other_seeds(&other.variation);
        names.chain(has_other_seeds.then_some("later seeds' prompts")).collect()
    }

    /// A name for the run's directory that other settings do not share.
    pub fn directory_name(&self) -> String {
        let identity = self.identity().into_iter().map(|(_, value)| value);
        let identity = serde_json::Value::from_iter(identity.chain(self.variation.identity()));
        let hash = blake3::hash(identity.to_string().as_bytes()).to_hex();
        format!("{}_{}_{}", slug(&self.model.name), slug(&self.benchmark.name), &hash[..10])
    }
}

/// A short form of the name that needs no quoting in a path or a shell.
pub(crate) fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric() && !"._".contains(c));
    let words: Vec<&str> = words.map(|w| w.trim_matches('.')).filter(|w| !w.is_empty()).collect();
    let slug = words.join("-");
    slug[..slug.floor_char_boundary(64)].to_owned()
}

pub(super) fn read(directory: &Path) -> Result<Option<Manifest>> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let path = directory.join(FILE);
    if !path.exists() {
        return Ok(None);
    }
    let unreadable = || format!("cannot read {} as a run's description", path.display());
    let text = fs::read(&path).or_refuse(unreadable)?;
    let Version { format } = serde_json::from_slice(&text).or_refuse(unreadable)?;
    if format > FORMAT {
        refuse!(
            "{} has format {format}, and this release reads up to {FORMAT}: update logitmark",
            path.display()
        );
    }
    let manifest: Manifest = serde_json::from_slice(&text).or_refuse(unreadable)?;
    let variation = &manifest.variation;
    if variation.design.seeds != variation.seed_hashes.len() + 1 {
        refuse!("{}: its seeds and their hashes do not match", unreadable());
    }
    Ok(Some(manifest))
}
