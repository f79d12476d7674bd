//! `run` and `report` as a user types them, on a tiny model.

use std::collections::HashSet;
use std::fs;

use serde_json::Value;

use crate::support::folder::{Folder, texts};
use crate::support::tiny::{Arch, Tiny};

fn assert_finished(folder: &Folder, run: &str, items: usize) {
    let log = fs::read_to_string(folder.path(run).join("records.jsonl")).unwrap();
    let id = |line| serde_json::from_str::<Value>(line).unwrap()["id"].to_string();
    assert_eq!(log.lines().map(id).collect::<HashSet<_>>().len(), items);
    assert_eq!(log.lines().count(), items);
}

#[test]
fn run_prints_the_report_that_report_prints_again() {
    let folder = Folder::new(12);
    let (table, _) = folder.expect(0, "run -m a.gguf quiz.csv");
    let report = folder.json(0, "run -m a.gguf quiz.csv");
    let run = report["run"].as_str().unwrap();
    assert!(run.starts_with("runs/a"), "{run}");
    assert_finished(&folder, run, 12);
    assert_eq!(folder.expect(0, &format!("report {run}")).0, table);
    let tokens = |name: &str| report["work"][format!("{name}_tokens")].as_u64().unwrap();
    assert!(0 < tokens("evaluated") && tokens("evaluated") < tokens("requested"));

    assert_eq!(
        folder.json(0, &format!("report {run} {run}")),
        Value::from([report.clone(), report.clone()])
    );
    let (csv, warnings) = folder.expect(0, &format!("report {run} {run} --format csv"));
    assert_eq!((csv.matches(",all,all,").count(), csv.matches("run,model").count()), (6, 1));
    assert!(warnings.contains("letters hold only"), "{warnings}");
}

#[test]
fn a_model_overwritten_in_place_never_joins_the_old_run() {
    let folder = Folder::new(4);
    folder.expect(0, "run -m a.gguf quiz.csv --out mine");
    Tiny { seed: 1, ..Tiny::new(Arch::Llama) }.write(folder.path("a.gguf"));
    assert!(folder.expect(2, "run -m a.gguf quiz.csv --out mine").1.contains("in its model"));
}

#[test]
fn one_failure_does_not_lose_the_other_runs() {
    let folder = Folder::new(4);
    Tiny { nan_weights: true, ..Tiny::new(Arch::Llama) }.write(folder.path("nan.gguf"));
    fs::write(folder.path("bad.gguf"), "not a model").unwrap();
    let reports =
        folder.json(2, "run -m bad.gguf -m nan.gguf -m a.gguf quiz.csv demo --limit 2 --out all");
    let reports = reports.as_array().unwrap();
    assert_eq!(
        reports.iter().map(|report| &report["benchmark"]).collect::<Vec<_>>(),
        ["quiz", "demo"]
    );
    assert!(reports.iter().all(|report| report["run"].as_str().unwrap().starts_with("all/a")));
}

#[test]
fn mistakes_are_refused_before_anything_is_scored() {
    let folder = Folder::new(4);
    for (arguments, cause) in [
        ("run -m a.gguf quiz.csv missing.csv", "missing.csv"),
        ("run -m a.gguf quiz.csv --out quiz.csv/run", "another --out"),
        ("run -m a.gguf quiz.csv --confidence 95", "such as 0.95"),
        ("run -m a.gguf quiz.csv --context 16", "4 of 4 items"),
        ("report .", "not a run directory"),
    ] {
        let (out, err) = folder.expect(2, arguments);
        assert!(out.is_empty() && err.contains(cause), "{err}");
        assert!(!folder.path("runs").exists());
    }
}

/// A limit on file size fails a write part-way, as a full disk does.
#[test]
fn a_run_that_ran_out_of_space_carries_on() {
    let folder = Folder::new(40);
    let arguments = "run -m a.gguf quiz.csv --out run";
    for (blocks, file) in [(1, "run.json"), (6, "items.jsonl"), (14, "records.jsonl")] {
        let setup = format!("ulimit -f {blocks}");
        let (_, err) = texts(3, folder.command(&setup, arguments).output().unwrap());
        assert!(err.contains(&format!("cannot write run/{file}")), "{err}");
    }
    assert_eq!(folder.json(0, "report run")["complete"], false);
    assert!(folder.expect(0, arguments).1.contains("Resuming"));
    assert_finished(&folder, "run", 40);
}
