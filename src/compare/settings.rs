//! What differs between runs, besides their results.

use serde::Serialize;
use serde_json::json;

use crate::record::{BertLayer, Manifest, Run, Weights};

const HASH_DIGITS: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Setting {
    pub setting: &'static str,
    /// Each run's, in their order.
    pub values: Vec<String>,
}

type Reader = fn(&Manifest) -> String;

const SETTINGS: [(&str, Reader); 14] = [
    ("model", |run| weights(&run.model)),
    ("adapter", |run| run.adapter.as_ref().map_or("none".into(), weights)),
    ("protocol", |run| run.benchmark.protocol.clone()),
    ("shots", |run| run.benchmark.shots.to_string()),
    ("form", |run| if run.chat_template.is_some() { "chat" } else { "plain" }.into()),
    ("seeds", seeds),
    ("orders", |run| if run.variation.design.cyclic { "cyclic" } else { "one" }.into()),
    ("prompts", prompts),
    ("scoring", scoring),
    ("bertscore", bertscore),
    ("average", |run| format!("{:?}", run.benchmark.average).to_lowercase()),
    ("kernels", |run| format!("{:?}", run.engine.kernels).to_lowercase()),
    ("device", |run| run.engine.device.clone()),
    ("release", |run| run.logitmark.clone()),
];

pub(super) fn differences(runs: &[&Run]) -> Vec<Setting> {
    let read = |(setting, read): (&'static str, Reader)| Setting {
        setting,
        values: runs.iter().map(|run| read(&run.manifest)).collect(),
    };
    let differs = |found: &Setting| found.values.iter().any(|value| *value != found.values[0]);
    SETTINGS.into_iter().map(read).filter(differs).collect()
}

/// The names of what makes the two runs different exams.
pub(super) fn of_the_exam(base: &Run, run: &Run) -> Vec<&'static str> {
    let names = differences(&[base, run]).into_iter().map(|found| found.setting);
    names.filter(|name| ["prompts", "scoring", "seeds", "orders"].contains(name)).collect()
}

fn seeds(run: &Manifest) -> String {
    let (first, last) = run.variation.design.all_seeds().into_inner();
    if first == last { first.to_string() } else { format!("{first} to {last}") }
}

/// Of every seed.
fn prompts(run: &Manifest) -> String {
    match run.variation.seed_hashes.concat() {
        later if later.is_empty() => short(&run.prompts_hash),
        later => short(&blake3::hash((later + &run.prompts_hash).as_bytes()).to_hex()),
    }
}

fn weights(weights: &Weights) -> String {
    format!("{} ({})", weights.name, short(&weights.hash))
}

fn bertscore(run: &Manifest) -> String {
    let named = |bert: &BertLayer| format!("{}, layer {}", weights(&bert.model), bert.layer);
    run.bertscore.as_ref().map_or("none".into(), named)
}

fn short(hash: &str) -> String {
    hash.chars().take(HASH_DIGITS).collect()
}

fn scoring(run: &Manifest) -> String {
    let scoring = json!(run.benchmark.scoring);
    let set = scoring.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let set = set.map(|(name, value)| format!("{name} {}", value.to_string().trim_matches('"')));
    set.collect::<Vec<_>>().join(", ")
}
