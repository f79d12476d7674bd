//! `export`, against the publisher's example and the harness's own results.

use std::fs;

use serde_json::{Value, json};

use crate::compare::{model, quiz};
use crate::support::data::{copy, load, shared};
use crate::support::fake::Fake;
use crate::support::folder::Folder;

fn exported(folder: &Folder, arguments: &str) -> Value {
    serde_json::from_str(&folder.expect(0, &format!("export {arguments}")).0).unwrap()
}

#[test]
#[ignore = "needs the test data"]
fn a_submission_has_the_publishers_subjects_and_ids() {
    let folder = Folder::new(1);
    let selection = logitmark::benchmark::Selection {
        split: Some("test".into()),
        shots: Some(0),
        ..copy("ceval")
    };
    let mut fake = Fake::scripted(|_, text| if text == "C" { -0.1 } else { -3.0 });
    fake.description.context = usize::MAX;
    fake.run(&load("ceval", &selection).unwrap(), &folder.path("a")).unwrap();
    let submission = exported(&folder, "ceval a");
    let example = fs::read(shared("data/ceval/submission_example.json")).unwrap();
    let example: serde_json::Map<String, Value> = serde_json::from_slice(&example).unwrap();
    assert_eq!(submission.as_object().unwrap().len(), example.len());
    for subject in example.keys() {
        let rows = csv::Reader::from_path(shared(&format!("data/ceval/test/{subject}_test.csv")));
        let ids = rows.unwrap().into_records().map(|row| (row.unwrap()[0].to_owned(), "C"));
        assert_eq!(submission[subject], Value::from_iter(ids), "{subject}");
    }
}

#[test]
fn only_a_finished_run_on_the_test_split_is_submitted() {
    let (folder, mut data) = (Folder::new(1), quiz(&[("law", 3), ("art", 4)]));
    model("a", |at| at == 1).run(&data, &folder.path("exam")).unwrap();
    assert!(folder.expect(2, "export ceval exam").1.contains("run ceval --split test"));
    data.benchmark.name = "ceval".into();
    let mut fake = Fake { fail_at: Some(5), ..model("a", |at| at == 1) };
    fake.run(&data, &folder.path("a")).unwrap_err();
    for form in ["ceval", "lm-eval"] {
        assert!(folder.expect(2, &format!("export {form} a")).1.contains("unfinished"));
    }
    fake.fail_at = None;
    fake.run(&data, &folder.path("a")).unwrap();
    assert_eq!(exported(&folder, "ceval a")["law"], json!({"0": "A", "1": "C", "2": "C"}));
}

/// The fixture is what the harness wrote for the same answers: see `scripts/reference_lm_eval.py`.
#[test]
fn results_have_the_harnesss_names_and_figures() {
    let subjects = [("anatomy", "STEM"), ("astronomy", "STEM"), ("sociology", "Social Sciences")];
    let (folder, mut data) =
        (Folder::new(1), quiz(&[("anatomy", 10), ("astronomy", 7), ("sociology", 12)]));
    data.benchmark.name = "mmlu".into();
    for item in &mut data.items {
        let (_, category) = subjects.iter().find(|(name, _)| *name == item.subject).unwrap();
        item.groups = std::sync::Arc::new([("category".into(), vec![category.to_string()])].into());
    }
    model("a", |at| at % 3 == 0).run(&data, &folder.path("a")).unwrap();
    let theirs: Value = serde_json::from_str(include_str!("../fixtures/lm_eval.json")).unwrap();
    assert_within(&theirs, &exported(&folder, "lm-eval a"), "");

    data.benchmark.subset.subjects = subjects.map(|(name, _)| name.to_owned()).into();
    model("a", |_| false).run(&data, &folder.path("some")).unwrap();
    let tasks = exported(&folder, "lm-eval some")["results"].take();
    assert!(tasks["mmlu"].is_null() && tasks["mmlu_anatomy"]["acc,none"] == 1.0);

    model("b", |_| false).run(&quiz(&[("law", 2)]), &folder.path("b")).unwrap();
    assert_eq!(exported(&folder, "lm-eval b")["results"]["exam"]["acc,none"], 1.0);
    crate::cases::mark_sums(&folder, "sums", "--check number");
    assert_eq!(
        exported(&folder, "lm-eval sums")["results"]["sums"]["exact_match,flexible-extract"],
        0.25
    );
    assert!(folder.expect(2, "export lm-eval a b").1.contains("another model"));
    assert!(folder.expect(2, "export lm-eval a a").1.contains("second result"));
}

/// Ours may have more keys.
fn assert_within(theirs: &Value, ours: &Value, path: &str) {
    match (theirs, ours.as_f64()) {
        (Value::Object(all), _) => all
            .iter()
            .for_each(|(key, one)| assert_within(one, &ours[key], &format!("{path}/{key}"))),
        (Value::Number(one), Some(ours)) => {
            assert!((one.as_f64().unwrap() - ours).abs() < 1e-12, "{path}: {ours}")
        }
        _ => assert_eq!(theirs, ours, "{path}"),
    }
}
