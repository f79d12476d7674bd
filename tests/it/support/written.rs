//! Runs of written answers, made without a model.

use std::path::Path;

use logitmark::benchmark::{Shots, Style};
use logitmark::dataset::{Item, Texts};
use logitmark::record::{FORMAT, Record, Run, Writer, data_hash};
use serde_json::json;

use super::fake::{Fake, exam};

pub fn question(row: usize) -> Item {
    let texts = Texts { reference: format!("It is number {row}."), ..Texts::default() };
    Item {
        id: format!("q{row}"),
        subject: ["even", "odd"][row % 2].into(),
        question: format!("Which question is {row}?"),
        texts: Some(texts.into()),
        ..Item::default()
    }
}

/// Stores a run, whose model is named after its directory, with answers to the first items.
pub fn store(path: &Path, items: &[Item], answers: &[impl AsRef<str>]) -> Run {
    let mut manifest = Fake::new().finish(&exam(&[("even", 1, 1), ("odd", 1, 1)])).0.manifest;
    manifest.format = FORMAT;
    manifest.model.name = format!("model-{}", path.file_name().unwrap().display());
    manifest.benchmark.scoring.style = Some(Style::Generate);
    let items = &items.to_vec().into();
    manifest.data_hash = data_hash(items, &Shots::new());
    let record = |(item, answer): (&Item, &str)| -> Record {
        let record = json!({
            "id": item.id, "subject": item.subject, "seed": 0, "order": "", "answer": null,
            "prediction": "", "logprobs": [], "shots": 0, "shots_dropped": 0, "prompt_tokens": 0,
            "added_tokens": 0, "response": {"text": answer, "ending": "finished", "tokens": 0},
        });
        serde_json::from_value(record).unwrap()
    };
    let records: Vec<_> = items.iter().zip(answers.iter().map(AsRef::as_ref)).map(record).collect();
    Writer::open(path, manifest, items, &Shots::new()).unwrap().0.append(&records).unwrap();
    Run::open(path).unwrap()
}

/// The same, with a [`question`] for each answer.
pub fn answered(path: &Path, answers: &[impl AsRef<str>]) -> Run {
    store(path, &(0..answers.len()).map(question).collect::<Vec<_>>(), answers)
}

/// Checks numbers of a JSON document, each given by its pointer.
#[track_caller]
pub fn assert_near(found: &serde_json::Value, figures: &[(&str, f64)]) {
    for (path, expected) in figures {
        let value = found.pointer(path).and_then(|value| value.as_f64());
        assert!(value.is_some_and(|it| (it - expected).abs() < 1e-9), "{path}: {value:?}");
    }
}

pub fn warnings(found: &serde_json::Value) -> Vec<&str> {
    let warnings = found["warnings"].as_array().unwrap();
    warnings.iter().map(|warning| warning["kind"].as_str().unwrap()).collect()
}
