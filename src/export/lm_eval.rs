//! The `results_*.json` of lm-evaluation-harness 0.4, under its names for tasks and metrics.

use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{Export, check_finished};
use crate::benchmark::{Check, Normalization, Scoring, Style};
use crate::dataset::Item;
use crate::error::{OrRefuse, refuse};
use crate::marking::Metric;
use crate::record::Run;
use crate::report::{Marks, Share};

const SECTIONS: [&str; 8] = [
    "results",
    "groups",
    "group_subtasks",
    "configs",
    "versions",
    "n-shot",
    "higher_is_better",
    "n-samples",
];

/// The runs must be finished, of one model, and on different benchmarks.
pub fn lm_eval_results(runs: &[Run]) -> Result<Export> {
    let first = &runs.first().or_refuse(|| "there is no run to export".into())?.manifest;
    let mut file = Value::from_iter(SECTIONS.map(|section| (section, json!({}))));
    let mut warnings = Vec::new();
    for run in runs {
        check_finished(run)?;
        let (manifest, path) = (&run.manifest, run.path.display());
        if manifest.weights() != first.weights() {
            refuse!("{path} is of another model, and a results file has one: export each apart");
        }
        add(&mut file, run)?;
        if manifest.benchmark.protocol != "lm-eval" {
            warnings.push(format!(
                "{path} has other prompts than the harness's, so its scores may differ from those; some benchmarks have --protocol lm-eval"
            ));
        }
    }
    let (model, chat) = (&first.model, first.chat_template.as_ref());
    let adapter = first.adapter.iter().map(|adapter| format!(",peft={}", adapter.name));
    let seconds =
        runs.iter().flat_map(|run| &run.manifest.work).fold(0.0, |sum, work| sum + work.seconds);
    file["config"] = json!({
        "model": "logitmark",
        "model_args": format!("pretrained={}{}", model.name, String::from_iter(adapter)),
        "model_num_parameters": first.engine.parameters,
        "model_sha": model.hash,
        "device": first.engine.device,
        "limit": first.benchmark.subset.limit,
        "fewshot_seed": first.variation.design.seed,
    });
    file["max_length"] = json!(first.engine.context);
    file["model_source"] = json!("logitmark");
    file["model_name"] = json!(model.name);
    file["model_name_sanitized"] =
        json!(model.name.replace(|c| r#""<>:/|\?*[]"#.contains(c), "__"));
    file["fewshot_as_multiturn"] = json!(chat.is_some());
    file["chat_template"] = json!(chat.map(|template| &template.source));
    file["total_evaluation_time_seconds"] = json!(seconds.to_string());
    Ok(Export { json: file, warnings })
}

/// Each metric's values in one subject.
type Task = IndexMap<&'static str, (Metric, Vec<Share>)>;

/// A task for each subject, and a group over them where there are several.
fn add(file: &mut Value, run: &Run) -> Result<()> {
    let benchmark = &run.manifest.benchmark;
    let mut tasks = BTreeMap::<&str, Task>::new();
    let marks = Marks::of(run, |_, _| {});
    for places in
        Vec::from_iter(marks.places()).chunk_by(|&a, &b| marks.subject(a) == marks.subject(b))
    {
        for (name, metric) in metrics(benchmark.scoring) {
            for share in marks.shares(places.iter().copied(), metric, None) {
                let task = tasks.entry(marks.subject(share.place)).or_default();
                task.entry(name).or_insert((metric, Vec::new())).1.push(share);
            }
        }
    }
    if tasks.is_empty() {
        refuse!("{} has no item with a key, and so no score", run.path.display());
    }
    let root = match (&*benchmark.name, &*benchmark.split) {
        ("ceval", "val") => "ceval-valid".into(),
        ("ceval", split) => format!("ceval-{split}"),
        (name, _) => slug(name),
    };
    let has_all = benchmark.subset.subjects.is_empty();
    let is_whole = has_all && tasks.len() == 1;
    let mut groups = IndexMap::<String, (Vec<String>, Vec<&Task>)>::new();
    for (subject, task) in &tasks {
        let mut name = if is_whole { root.clone() } else { format!("{root}_{}", slug(subject)) };
        let items = put(file, run, &name, &[task])?;
        let original = benchmark.subset.limit.is_none().then_some(items);
        file["n-samples"][&name] = json!({"original": original, "effective": items});
        file["configs"][&name] = json!({
            "task": name,
            "test_split": benchmark.split,
            "num_fewshot": benchmark.shots,
            "metadata": {"logitmark": run.manifest.logitmark, "protocol": benchmark.protocol},
        });
        let first = run.items.read(task[0].1[0].place);
        let category = category(&benchmark.name, &first).map(|name| format!("{root}_{name}"));
        // A group of some of its subjects would pass for the benchmark.
        for parent in category.into_iter().chain([root.clone()]).filter(|_| has_all && !is_whole) {
            let (children, members) = groups.entry(parent.clone()).or_default();
            children.extend(Some(name).filter(|name| !children.contains(name)));
            members.push(task);
            name = parent;
        }
    }
    for (name, (children, members)) in groups {
        let items = put(file, run, &name, &members)?;
        let keys = file["results"][&name].as_object().into_iter().flatten().map(|(key, _)| key);
        let keys = keys.filter(|key| key.contains(',') && !key.contains("_stderr,"));
        file["results"][&name]["sample_count"] = keys.map(|key| (key.clone(), items)).collect();
        file["groups"][&name] = file["results"][&name].clone();
        file["group_subtasks"][&name] = json!(children);
    }
    Ok(())
}

/// Ours under the harness's names. Letters are all as long, so normalizing them changes nothing.
fn metrics(scoring: Scoring) -> Vec<(&'static str, Metric)> {
    let normalized = [Normalization::None, Normalization::Characters].map(Metric::Normalized);
    let mut named = match scoring.style() {
        Style::Cloze => vec![("acc", normalized[0]), ("acc_norm", normalized[1])],
        Style::Letters => vec![("acc", Metric::Accuracy), ("acc_norm", Metric::Accuracy)],
        Style::Generate if scoring.check == Some(Check::Code) => Vec::new(),
        Style::Generate => vec![("exact_match", Metric::Accuracy)],
        Style::Labels | Style::Perplexity => vec![("acc", Metric::Accuracy)],
    };
    let others = Metric::all().filter(|one| !one.is_accuracy() && !Metric::OF_SETS.contains(one));
    named.extend(others.map(|metric| (metric.name(), metric)));
    named
}

/// The harness's name for the way that an answer is taken from a text.
fn filter(scoring: Scoring) -> &'static str {
    match scoring.check {
        Some(Check::Number) => "flexible-extract",
        Some(Check::Code) => "create_test",
        _ => "none",
    }
}

/// Of the benchmarks here, the harness has groups for MMLU's categories alone.
fn category(benchmark: &str, item: &Item) -> Option<String> {
    item.groups
        .get("category")
        .filter(|_| benchmark == "mmlu")?
        .first()
        .map(|name| slug(&name.to_lowercase()))
}

fn slug(name: &str) -> String {
    name.replace([' ', '-'], "_")
}

/// Enters one task, or a group of them, and returns the count of items.
fn put(file: &mut Value, run: &Run, name: &str, tasks: &[&Task]) -> Result<usize> {
    if file["results"].get(name).is_some() {
        refuse!("{} would be a second result named {name}: export it apart", run.path.display());
    }
    let items: usize = tasks.iter().map(|task| task[0].1.len()).sum();
    let alias = name
        .strip_prefix("mmlu_")
        .map_or(name.into(), |own| own.replace("social_sciences", "social sciences"));
    let mut result = json!({"name": name, "alias": alias, "sample_len": items});
    let filter = filter(run.manifest.benchmark.scoring);
    for (key, (metric, _)) in tasks[0] {
        let subjects: Vec<&[Share]> =
            tasks.iter().filter_map(|task| Some(&*task.get(key)?.1)).collect();
        let all = || subjects.iter().copied().flatten();
        let weight: f64 = all().map(|one| one.weight).sum();
        let mean = all().map(|one| one.value * one.weight).sum::<f64>() / weight;
        let error = standard_error(&subjects)
            .filter(|_| all().all(|one| one.weight == 1.0) && metric.is_fraction());
        let scale = if *metric == Metric::Bleu { 100.0 } else { 1.0 };
        result[format!("{key},{filter}")] = json!(scale * metric.of_mean(mean));
        result[format!("{key}_stderr,{filter}")] =
            error.map_or(json!("N/A"), |error| json!(scale * error));
        file["higher_is_better"][name][key] = json!(metric.is_fraction());
    }
    file["results"][name] = result;
    file["versions"][name] = json!("logitmark");
    file["n-shot"][name] = json!(run.manifest.benchmark.shots);
    Ok(items)
}

/// Of the mean of all, from the variance pooled within subjects, as the harness has it.
fn standard_error(subjects: &[&[Share]]) -> Option<f64> {
    let squares = |values: &&[Share]| {
        let mean = values.iter().map(|one| one.value).sum::<f64>() / values.len() as f64;
        values.iter().map(|one| (one.value - mean).powi(2)).sum::<f64>()
    };
    let items: usize = subjects.iter().map(|values| values.len()).sum();
    let variance = subjects.iter().map(squares).sum::<f64>() / (items - subjects.len()) as f64;
    (items > subjects.len()).then(|| (variance / items as f64).sqrt())
}
