//! `--shard` and `merge`.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use logitmark::benchmark::design::{Correction, Design};
use logitmark::benchmark::{self, Loaded, MultiMethod, Scoring, Selection};
use logitmark::dataset::{Item, OptionKind, Part};
use logitmark::record::{Run, merge};
use logitmark::report::Report;
use logitmark::run::Stop;
use logitmark::stats::Intervals;
use serde_json::Value;
use tempfile::TempDir;

use crate::engine::has_our_kernels;
use crate::support::data::{assert_refused, load_file};
use crate::support::fake::{Fake, exam, item};
use crate::support::folder::Folder;
use crate::support::tiny::{Arch, Tiny};
use crate::support::tiny_checkpoint::TinyCheckpoint;
use crate::support::workshop::Workshop;

/// Its answers move with every byte of the prompt.
fn fickle() -> Fake {
    let hash = |text: String| BuildHasherDefault::<DefaultHasher>::new().hash_one(text);
    let mut fake = Fake::scripted(move |request, text| {
        -2.0 * text.len() as f64 - (hash(request.prompt.clone() + text) % 3000) as f64 / 1000.0
    });
    fake.writer =
        Box::new(move |generation| format!("It is {}", hash(format!("{generation:?}")) % 3));
    fake
}

fn demo(design: Design) -> Loaded {
    benchmark::load("demo", &Selection { design, ..Selection::default() }, &|_| {}).unwrap()
}

fn shard(data: &Loaded, name: &str) -> Loaded {
    Loaded { shard: Some(name.parse().unwrap()), ..data.clone() }
}

fn run_shards(data: &Loaded, stop: Stop, count: usize, folder: &Path) -> Vec<PathBuf> {
    let run = |index| {
        let path = folder.join(format!("{index}-of-{count}"));
        Fake { stop, ..fickle() }.run(&shard(data, &format!("{index}/{count}")), &path).unwrap();
        path
    };
    (0..count).rev().map(run).collect()
}

fn report(path: &Path) -> Value {
    let intervals = Intervals { resamples: 200, ..Intervals::default() };
    serde_json::to_value(Report::new(&Run::open(path).unwrap(), &intervals)).unwrap()
}

/// All that a run holds but its place and its effort.
fn content(path: &Path) -> (Value, Vec<String>, Option<Vec<u8>>) {
    let mut report = report(path);
    report["run"].take();
    report["work"] = report["work"]["items"].take();
    let log = fs::read_to_string(path.join("records.jsonl")).unwrap();
    let mut records: Vec<String> = log.lines().map(Into::into).collect();
    records.sort();
    (report, records, fs::read(path.join("draws.jsonl")).ok())
}

/// Returns the report.
#[track_caller]
fn assert_merges_exactly(data: &Loaded, stop: Stop, count: usize) -> Value {
    let folder = TempDir::new().unwrap();
    let [single, merged] = ["single", "merged"].map(|name| folder.path().join(name));
    Fake { stop, ..fickle() }.run(data, &single).unwrap();
    let shards = run_shards(data, stop, count, folder.path());
    for _ in 0..2 {
        merge(&shards, &merged).unwrap();
        assert_eq!(content(&merged), content(&single));
    }
    let mut idle = Fake { stop, ..fickle() };
    idle.run(data, &merged).unwrap();
    assert_eq!(idle.prompts, [""; 0]);
    report(&merged)
}

#[test]
fn sweeps_orders_and_corrections_merge_exactly() {
    let debias = [Correction::Pride, Correction::Contextual].into();
    let corrected = demo(Design { seeds: 2, debias, ..Design::default() });
    let found = assert_merges_exactly(&corrected, Stop::default(), 5);
    assert!(
        found["corrections"]["pride"].is_object() && found["corrections"]["contextual"].is_object()
    );
    let cyclic = demo(Design { seeds: 2, cyclic: true, ..Design::default() });
    assert!(assert_merges_exactly(&cyclic, Stop::default(), 3)["sweep"].is_object());
    assert_merges_exactly(&demo(Design::default()), Stop::default(), 1);
}

#[test]
fn a_fitted_threshold_outlives_empty_shards() {
    let multi = |row| Item { multi: true, answer: Some("AC".into()), ..item("law", row, true) };
    let mut data = Loaded { items: (0..3).map(multi).collect(), ..exam(&[("law", 0, 0)]) };
    data.dev = (10..25).map(multi).collect();
    data.benchmark.scoring.multi = Some(MultiMethod::Threshold);
    assert_eq!(assert_merges_exactly(&data, Stop::default(), 5)["fitted"]["items"], 15);
}

#[test]
fn parts_that_compete_for_letters_stay_together() {
    let part = |at: usize| Item {
        id: format!("law/{}/{}", at / 3, at % 3),
        options: vec![String::new(); 4],
        option_kind: OptionKind::InQuestion,
        part: Some(Box::new(Part {
            of: format!("law/{}", at / 3),
            label: at.to_string(),
            distinct: true,
        })),
        points: Some(2.0),
        ..item("law", at / 3, true)
    };
    let data = Loaded { items: (0..21).map(part).collect(), ..exam(&[("law", 0, 0)]) };
    assert_eq!(assert_merges_exactly(&data, Stop::default(), 4)["whole_items"], 7);
}

#[test]
fn sampled_answers_and_reasoning_merge_exactly() {
    let scoring = Scoring { temperature: Some(0.8), ..Scoring::default() };
    let design = Design { seeds: 2, ..Design::default() };
    let selection = Selection { scoring, design, ..Selection::default() };
    let row = |row| format!("{{\"instruction\": \"Count to {row}\", \"output\": \"It is 1\"}}\n");
    let written = load_file("set.jsonl", String::from_iter((0..20).map(row)), &selection).unwrap();
    assert!(assert_merges_exactly(&written, Stop::default(), 3)["metrics"]["rouge1"].is_object());
    let selection =
        Selection { scoring: Scoring { cot: true, ..scoring }, shots: Some(0), ..selection };
    let reasoned = benchmark::load("demo", &selection, &|_| {}).unwrap();
    assert_eq!(assert_merges_exactly(&reasoned, Stop::default(), 3)["scoring"]["cot"], true);
}

#[test]
fn a_sample_merges_exactly_unless_time_sets_its_size() {
    let data = exam(&[("law", 90, 0), ("art", 40, 0)]);
    let stop = Stop { precision: Some((0.15, 0.95)), time: None };
    assert_eq!(assert_merges_exactly(&data, stop, 3)["sampled"], true);
    let timed = Stop { time: Some(std::time::Duration::from_secs(9)), ..Stop::default() };
    assert_refused(timed.check(&shard(&data, "0/2")), &["--time-limit", "--precision"]);
}

#[test]
fn shards_keep_their_items_when_a_sweep_grows() {
    let folder = TempDir::new().unwrap();
    let [single, merged] = ["single", "merged"].map(|name| folder.path().join(name));
    for seeds in [1, 3] {
        let data = demo(Design { seeds, ..Design::default() });
        merge(&run_shards(&data, Stop::default(), 3, folder.path()), &merged).unwrap();
        fickle().run(&data, &single).unwrap();
        assert_eq!(content(&merged), content(&single));
    }
}

#[test]
fn what_is_not_one_whole_run_is_refused() {
    let (folder, data) = (TempDir::new().unwrap(), demo(Design::default()));
    let path = |name: &str| folder.path().join(name);
    run_shards(&data, Stop::default(), 4, folder.path());
    run_shards(&data, Stop::default(), 2, folder.path());
    fickle().run(&data, &path("whole")).unwrap();
    fickle()
        .run(&shard(&demo(Design { seeds: 2, ..Design::default() }), "1/2"), &path("seeds"))
        .unwrap();
    let mut other = fickle();
    other.model.hash = "1".into();
    other.run(&shard(&data, "1/2"), &path("model")).unwrap();
    Fake { fail_at: Some(4), ..fickle() }.run(&shard(&data, "1/2"), &path("broken")).unwrap_err();
    for (shards, words) in [
        ("0-of-4 2-of-4", "missing: 1/4, 3/4"),
        ("0-of-2 1-of-2 1-of-2", "overlap: both have item"),
        ("0-of-2 2-of-4 3-of-4", "two splits"),
        ("0-of-2 model", "differ in model"),
        ("0-of-2 seeds", "differ in seeds"),
        ("0-of-2 broken", "unfinished: 1/2 has 3 of"),
        ("0-of-2 whole", "not the directory of a run with --shard"),
        ("0-of-2 absent", "absent"),
    ] {
        assert_refused(merge(&Vec::from_iter(shards.split(' ').map(path)), &path("out")), &[words]);
        assert!(!path("out").exists());
    }
    let both = ["0-of-2", "broken"].map(path);
    fickle().run(&shard(&data, "1/2"), &path("broken")).unwrap();
    assert_refused(merge(&both, &path("broken")), &["one of the shards"]);
    assert_refused(merge(&both, &path("model")), &["differs from this one in its model"]);
    merge(&both, &path("out")).unwrap();
    assert_eq!(content(&path("out")).1, content(&path("whole")).1);
}

#[test]
fn a_shard_only_selects_work() {
    let (folder, data) = (TempDir::new().unwrap(), demo(Design::default()));
    let (mut fake, path) = (fickle(), folder.path());
    fake.run(&shard(&data, "1/3"), path).unwrap();
    let partial = report(path);
    assert!(partial["warnings"][0]["message"].as_str().unwrap().contains("shard 1/3"));
    assert_eq!(
        (&partial["complete"], &partial["warnings"][0]["kind"]),
        (&false.into(), &"partial".into())
    );
    fake.run(&shard(&data, "0/3"), path).unwrap();
    fake.run(&data, path).unwrap();
    assert_eq!((fake.prompts.len(), &report(path)["complete"]), (data.items.len(), &true.into()));
}

#[test]
fn the_engine_s_shards_equal_its_single_run() {
    let folder = Folder::new(9);
    let text: String = (0..12).map(|row| format!("Line {row} of a text.\n")).collect();
    fs::write(folder.path("text.txt"), text).unwrap();
    for benchmark in [
        "quiz.csv --shots 0",
        "text.txt --window 32",
        "quiz.csv --shots 0 --cot --new-tokens 6 --temperature 1",
    ] {
        // Only by name do they write the same text in any batch.
        let kernels = if has_our_kernels() { " --kernels logitmark --device cpu" } else { "" };
        let run = format!("run -m a.gguf {benchmark}{kernels}");
        let directory = |flags: &str| {
            folder.json(0, &format!("{run} {flags}"))["run"].as_str().unwrap().to_owned()
        };
        let shards = [0, 1, 2].map(|index| directory(&format!("--shard {index}/3")));
        let whole = shards[0].strip_suffix("/shard-0-of-3").unwrap();
        let merged = folder.json(0, &format!("merge {whole}/shard-* --out {whole}"));
        assert!(folder.expect(0, &run).1.contains("Already scored"));
        if merged["kernels"] == "logitmark" {
            let single = directory(&format!("--out single-{}", benchmark.len()));
            assert_eq!(content(&folder.path(whole)), content(&folder.path(&single)));
        }
    }
    let prompts = folder.expect(0, "prompts quiz.csv --shots 0 --shard 1/3").0;
    let id = |line| serde_json::from_str::<Value>(line).unwrap()["id"].clone();
    assert_eq!(Vec::from_iter(prompts.lines().map(id)), ["quiz/3", "quiz/4", "quiz/5"]);
    assert_eq!(folder.json(0, "inspect quiz.csv --shots 0 --shard 1/3")["items"], 3);
    assert_eq!(folder.json(0, "run -m a.gguf quiz.csv --shots 0 --shard 19/20")["items"], 0);
    for wrong in ["3/3", "1", "0/0", "a/b", "0/999999999"] {
        assert!(folder.expect(2, &format!("prompts demo --shard {wrong}")).1.contains("I from 0"));
    }
}

#[test]
fn processes_that_share_a_cache_download_and_convert_once() {
    let shop = Workshop::new();
    let files = TinyCheckpoint::of(&Tiny::new(Arch::Llama)).files();
    let weights = files["model.safetensors"].len();
    shop.server.state().files = files;
    let logs = std::thread::scope(|scope| {
        let start = |index| {
            let mut command = shop.command(&format!(
                "run -m hf:some/model:Q8_0 demo --shots 0 --limit 1 --threads 1 --shard {index}/4"
            ));
            scope.spawn(move || command.assert().success().get_output().stderr.clone())
        };
        [0, 1, 2, 3].map(start).map(|process| String::from_utf8(process.join().unwrap()).unwrap())
    });
    let state = shop.server.state();
    let downloads = state.seen.iter().filter(|seen| seen.url.ends_with(".safetensors"));
    assert_eq!(downloads.map(|seen| seen.sent).sum::<usize>(), weights);
    assert_eq!(logs.concat().matches("Quantizing").count(), 1, "{logs:?}");
    assert_eq!(shop.resolver.cache.entries().unwrap().len(), 1);
}

/// In place of Slurm, a script runs each job as it is submitted.
#[test]
fn the_slurm_merge_fails_if_a_model_has_no_shard_at_all() {
    const SBATCH: &str = r#"#!/bin/sh
        while [ "${1#--}" != "$1" ]; do shift; done
        if [ "$2" = --score ]; then
            for task in 0 1; do SLURM_ARRAY_TASK_ID=$task SLURM_CPUS_ON_NODE=1 "$@" >&2; done
        elif [ $# -gt 0 ]; then
            "$@" >merge.log 2>&1
            echo "status $?" >>merge.log
        fi
        echo 1"#;
    let folder = Folder::new(4);
    fs::write(folder.path("sbatch"), SBATCH).unwrap();
    let merge_log = |arguments: &str| {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/slurm-run");
        let line =
            format!(r#"chmod +x sbatch; PATH="$PWD:$PATH" "$0" 2 {arguments} quiz.csv --shots 0"#);
        assert_cmd::Command::new("sh")
            .args(["-c", &line, script])
            .current_dir(folder.path(""))
            .env("LOGITMARK", env!("CARGO_BIN_EXE_logitmark"))
            .env("LOGITMARK_CACHE", folder.path("cache"))
            .assert()
            .success();
        fs::read_to_string(folder.path("merge.log")).unwrap()
    };
    let log = merge_log("one -- -m a.gguf");
    assert!(log.starts_with("quiz: ") && log.ends_with("status 0\n"), "{log}");
    let log = merge_log("two -- -m a.gguf -m ./absent.gguf");
    assert!(
        log.contains("Task 1 failed") && log.contains("quiz: ") && log.ends_with("status 3\n"),
        "{log}"
    );
}
