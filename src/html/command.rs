//! What it takes to repeat a run.

use clap::ValueEnum;
use indicatif::DecimalBytes;

use super::{Card, Part};
use crate::engine::Kernels;
use crate::record::{Manifest, Run, Weights};
use crate::report::wording::printable;

type Flag = (&'static str, Option<String>);

pub(super) fn card(run: &Run) -> Card {
    let manifest = &run.manifest;
    let weights = |one: &Weights| format!("{}, BLAKE3 {}", DecimalBytes(one.bytes), one.hash);
    let engine = &manifest.engine;
    let kernels = format!("{:?}", engine.kernels).to_lowercase();
    let is_own = !manifest.benchmark.scoring.is_imported();
    let facts = [
        (if is_own { "Model" } else { "Responses" }, Some(weights(&manifest.model))),
        ("Adapter", manifest.adapter.as_ref().map(weights)),
        ("Data", Some(manifest.data_hash.clone())),
        ("Prompts", is_own.then(|| manifest.prompts_hash.clone())),
        (
            "Engine",
            is_own.then(|| format!("{kernels} kernels on {}; {}", engine.device, engine.build)),
        ),
        ("Release", Some(manifest.logitmark.clone())),
    ];
    let facts = facts.into_iter().filter_map(|(name, fact)| Some((name, printable(&fact?))));
    let mut note = String::from(match manifest.command.is_empty() {
        true => {
            "This run did not store its command, so this one is made from its settings. Put in \
                 the paths of your own files, and any flags for reading them or wording the prompts."
        }
        false => "Paths are as they were typed.",
    });
    if run.extent.sampled {
        note += " The run stopped early on a sample, and this command scores every item.";
    }
    note += " A new run is the same if its hashes are these.";
    let parts = vec![Part::Command(line(manifest)), Part::Facts(facts.collect())];
    Card { title: "Reproduce".into(), note, is_wide: false, parts }
}

/// For a POSIX shell.
fn line(manifest: &Manifest) -> String {
    let mut words = match manifest.command.is_empty() {
        true => from_settings(manifest),
        false => manifest.command.clone(),
    };
    if !manifest.benchmark.scoring.is_imported() {
        words.extend(spelled(work(manifest)));
    }
    // No argument can hold a NUL, the one thing that cannot be quoted.
    let quoted = words.iter().map(|word| word.replace('\0', "")).collect::<Vec<_>>();
    let quoted = shlex::try_join(quoted.iter().map(String::as_str)).expect("there is no NUL");
    format!("logitmark {quoted}")
}

/// The most that any command asked of the run.
fn work(manifest: &Manifest) -> [Flag; 7] {
    let design = &manifest.variation.design;
    let needs_seed = design.seed > 0 || design.vary.is_some() || design.pool.is_some();
    [
        ("seeds", (design.seeds > 1).then(|| design.seeds.to_string())),
        ("seed", (design.seeds == 1 && needs_seed).then(|| design.seed.to_string())),
        ("vary", names(design.vary.iter().flatten())),
        ("pool", design.pool.clone()),
        ("orders", design.cyclic.then(|| "cyclic".into())),
        ("debias", names(&design.debias)),
        (
            "shard",
            manifest
                .shards
                .keys()
                .next()
                .filter(|_| manifest.shards.len() == 1)
                .map(ToString::to_string),
        ),
    ]
}

fn from_settings(manifest: &Manifest) -> Vec<String> {
    let (benchmark, is_exam) = (&manifest.benchmark, manifest.text.is_none());
    let (scoring, subset) = (benchmark.scoring, &benchmark.subset);
    let (command, source) =
        if scoring.is_imported() { ("mark", "responses") } else { ("run", "model") };
    let flags = [
        (source, Some(manifest.model.name.clone())),
        ("lora", manifest.adapter.as_ref().map(|adapter| adapter.name.clone())),
        ("split", is_exam.then(|| benchmark.split.clone())),
        ("shots", is_exam.then(|| benchmark.shots.to_string())),
        ("protocol", Some(benchmark.protocol.clone())),
        ("subjects", Some(subset.subjects.join(",")).filter(|names| !names.is_empty())),
        ("limit", subset.limit.map(|limit| limit.to_string())),
        ("style", names(&scoring.style)),
        ("normalize", names(&scoring.normalization)),
        ("multi", names(&scoring.multi)),
        ("multi-threshold", scoring.threshold.map(|share| share.to_string())),
        ("window", scoring.window.map(|tokens| tokens.to_string())),
        ("check", names(&scoring.check)),
        ("new-tokens", scoring.new_tokens.map(|tokens| tokens.to_string())),
        ("temperature", scoring.temperature.map(|heat| heat.to_string())),
        ("top-p", scoring.top_p.map(|share| share.to_string())),
        ("kernels", (manifest.engine.kernels == Kernels::Llama).then(|| "llama".into())),
    ];
    let switches =
        [manifest.chat_template.as_ref().map(|_| "--chat"), scoring.cot.then_some("--cot")];
    let words = [command, &benchmark.name].into_iter().chain(switches.into_iter().flatten());
    words.map(String::from).chain(spelled(flags)).collect()
}

fn spelled(flags: impl IntoIterator<Item = Flag>) -> impl Iterator<Item = String> {
    flags.into_iter().filter_map(|(name, value)| Some([format!("--{name}"), value?])).flatten()
}

/// As the command line spells them, unless there are none.
fn names<'a, T: ValueEnum + 'a>(values: impl IntoIterator<Item = &'a T>) -> Option<String> {
    let names = values.into_iter().filter_map(T::to_possible_value);
    names.map(|value| value.get_name().to_owned()).reduce(|all, name| format!("{all},{name}"))
}
