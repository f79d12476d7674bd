//! The built-in benchmarks: their prompts, their local copies and their downloads.

use std::collections::{BTreeMap, BTreeSet};

use assert_cmd::cargo::cargo_bin_cmd;
use logitmark::benchmark::{Average, Loaded, Scoring, Selection, Style};
use serde_json::Value;

use crate::support::data::{assert_refused, copy, folder, load, parquet, requests, shared, zip};
use crate::support::hub::FakeHub;

/// How many subjects each group of the dimension has.
fn group_sizes(loaded: &Loaded, dimension: &str) -> Vec<(String, usize)> {
    let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
    for item in &loaded.items {
        for group in item.groups.get(dimension).into_iter().flatten() {
            groups.entry(group.clone()).or_default().insert(&item.subject);
        }
    }
    groups.into_iter().map(|(group, subjects)| (group, subjects.len())).collect()
}

#[test]
#[ignore = "needs the test data"]
fn official_prompts_equal_the_oracle_s() {
    let oracle = std::fs::read_to_string(shared("oracle/smollm2-135m-original.jsonl")).unwrap();
    let mut checked = 0;
    for line in oracle.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let Some(name) = line["benchmark"].as_str() else { continue };
        let (subject, row) = line["id"].as_str().unwrap().split_once('/').unwrap();
        let shots = line["shots"].as_u64().map(|shots| shots as usize);
        let loaded =
            load(name, &Selection { subjects: vec![subject.into()], shots, ..copy(name) }).unwrap();
        let row: usize = row.parse().unwrap();
        let request = &requests(&loaded)[row];
        assert_eq!(line["id"], loaded.items[row].id);
        assert_eq!(line["prompt"], request.prompt);
        assert_eq!(line["continuations"], Value::from(request.continuations.clone()));
        assert_eq!(line["answer"].as_str(), loaded.items[row].answer.as_deref());
        checked += 1;
    }
    assert_eq!(checked, 30);
}

#[test]
#[ignore = "needs the test data"]
fn each_exam_has_its_published_items_and_groups() {
    for (name, path, items, categories) in [
        ("ceval", "ceval", 1346, &[11, 11, 20, 10][..]),
        ("cmmlu", "cmmlu", 11_582, &[15, 13, 15, 17, 22]),
        ("mmlu", "mmlu", 14_042, &[13, 14, 18, 12]),
        ("arc-easy", "arc", 2376, &[]),
        ("arc-challenge", "arc", 1172, &[]),
    ] {
        let loaded = load(name, &copy(path)).unwrap();
        assert_eq!(
            loaded.items.iter().filter(|item| item.answer.is_some()).count(),
            items,
            "{name}"
        );
        let sizes: Vec<_> =
            group_sizes(&loaded, "category").into_iter().map(|group| group.1).collect();
        assert_eq!(sizes, categories, "{name}");
    }
    let all =
        load("ceval", &Selection { split: Some("all".into()), ..copy("ceval/ceval-exam.zip") })
            .unwrap();
    assert_eq!(all.items.iter().map(|item| &item.id).collect::<BTreeSet<_>>().len(), 1346 + 12_342);
    assert_eq!(group_sizes(&all, "hard"), [("hard".into(), 8)]);
    assert_eq!(
        group_sizes(&all, "level").iter().map(|group| group.1).collect::<Vec<_>>(),
        [25, 8, 7, 12]
    );
}

#[test]
#[ignore = "needs the test data"]
fn the_hub_s_parquet_gives_the_prompts_of_the_csv() {
    let subject = "high_school_mathematics";
    let path = format!("{subject}/validation-00000-of-00001.parquet");
    let hub =
        FakeHub::serve([(&path, std::fs::read(shared("data/mmlu-parquet").join(&path)).unwrap())]);
    let cache = tempfile::tempdir().unwrap();
    let args = ["mmlu", "--subjects", subject, "--split", "val", "--shots", "0"];
    let downloaded = prompts(&hub, &cache, &args).0;
    assert_eq!(downloaded.len(), 29);
    for data in ["mmlu", "mmlu-parquet", &format!("mmlu-parquet/{path}")] {
        let data = shared("data").join(data);
        let local =
            prompts(&hub, &cache, &[&args[..], &["--data", data.to_str().unwrap()]].concat());
        assert_eq!(local.0, downloaded);
    }
}

/// The lines and the messages of the `prompts` command.
fn prompts(hub: &FakeHub, cache: &tempfile::TempDir, args: &[&str]) -> (Vec<Value>, String) {
    let mut command = cargo_bin_cmd!("logitmark");
    command.env_clear().env("HF_ENDPOINT", &hub.endpoint).env("HF_HOME", cache.path());
    let output = command.arg("prompts").args(args).assert().success().get_output().clone();
    let lines =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap);
    (lines.collect(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn data_downloads_once_at_its_pinned_revision() {
    let table = |question| {
        parquet(&[
            &["id", "question", "A", "B", "C", "D", "answer"],
            &["9", question, "甲", "乙", "丙", "丁", "C"],
        ])
    };
    let csv = |question| format!(",Question,A,B,C,D,Answer\n0,{question},甲,乙,丙,丁,C\n");
    let hub = FakeHub::serve([
        ("law/dev-00000-of-00001.parquet", table("例")),
        ("law/test-00000-of-00001.parquet", table("问 ")),
        ("cmmlu_v1_0_1.zip", zip(&[("dev/arts.csv", csv("例")), ("test/arts.csv", csv("问 "))])),
    ]);
    let cache = tempfile::tempdir().unwrap();
    let ceval = ["ceval", "--subjects", "law", "--split", "test", "--shots", "1"];
    let (lines, messages) = prompts(&hub, &cache, &ceval);
    let options = "\nA. 甲\nB. 乙\nC. 丙\nD. 丁\n";
    let expected = format!(
        "以下是中国关于法学考试的单项选择题，请选出其中的正确答案。\n\n例{options}答案：C\n\n问 {options}答案："
    );
    assert_eq!(
        lines,
        [
            serde_json::json!({"id": "law/0", "prompt": expected, "continuations": ["A", "B", "C", "D"], "answer": "C"})
        ]
    );
    assert!(messages.contains("CC BY-NC-SA 4.0"), "{messages}");
    assert!(
        hub.state()
            .seen
            .iter()
            .all(|seen| seen.url.starts_with("/datasets/ceval/ceval-exam/resolve/617524a"))
    );

    hub.state().seen.clear();
    assert_eq!(prompts(&hub, &cache, &ceval).0, lines);
    assert!(hub.state().seen.is_empty());

    let (lines, _) = prompts(
        &hub,
        &cache,
        &["cmmlu", "--subjects", "arts", "--shots", "1", "--protocol", "lm-eval"],
    );
    let expected = format!(
        "以下是关于艺术学的单项选择题，请直接给出正确答案的选项。\n\n例{options}答案： C\n\n问{options}答案："
    );
    assert_eq!(
        (&lines[0]["prompt"], &lines[0]["continuations"][0]),
        (&expected.into(), &" A".into())
    );
}

#[test]
fn a_protocol_sets_the_average_and_the_categories() {
    let data =
        folder(&[("test/anatomy_test.csv", "Q,w,x,y,z,A"), ("val/law_val.csv", "Q,w,x,y,z,A")]);
    let with = |name, subject: &str, protocol: &str| {
        let (data, protocol) = (Some(data.path().into()), Some(protocol.into()));
        let selection = Selection {
            data,
            protocol,
            subjects: vec![subject.into()],
            shots: Some(0),
            ..Selection::default()
        };
        let loaded = load(name, &selection).unwrap();
        (loaded.benchmark.average, loaded.items[0].groups["category"].join("+"))
    };
    assert_eq!(with("mmlu", "anatomy", "official"), (Average::Micro, "Other".into()));
    assert_eq!(with("mmlu", "anatomy", "lm-eval"), (Average::Micro, "STEM".into()));
    assert_eq!(with("ceval", "law", "official").0, Average::Macro);
    assert_eq!(with("ceval", "law", "lm-eval").0, Average::Micro);
}

#[test]
fn cloze_prompts_are_those_of_the_published_scores() {
    let arc = r#"{"question": "Sky?", "choices": {"text": ["red", "blue"], "label": ["A", "B"]}, "answerKey": "B"}"#;
    let data = folder(&[
        ("test/world_religions_test.csv", "Sky?,red,blue,B"),
        ("ARC-Easy-test.jsonl", arc),
    ]);
    for (name, subject, start) in [
        ("mmlu", "world_religions", "The following are questions about world religions.\n"),
        ("arc-easy", "ARC-Easy", ""),
    ] {
        let selection = Selection {
            data: Some(data.path().into()),
            subjects: vec![subject.into()],
            shots: Some(0),
            scoring: Scoring { style: Some(Style::Cloze), ..Scoring::default() },
            ..Selection::default()
        };
        let request = requests(&load(name, &selection).unwrap()).remove(0);
        assert_eq!(request.prompt, format!("{start}Question: Sky?\nAnswer:"));
        assert_eq!(request.continuations, [" red", " blue"]);
    }
}

#[test]
fn a_selection_that_cannot_be_met_is_refused() {
    let data = folder(&[("val/law_val.csv", "id,question,A,B,C,D,answer\n0,Q,w,x,y,z,A")]);
    let law = || Selection {
        data: Some(data.path().into()),
        subjects: vec!["law".into()],
        ..Selection::default()
    };
    for (selection, parts) in [
        (Selection { subjects: vec![], ..law() }, ["no val files for accountant", "--subjects"]),
        (Selection { subjects: vec!["lawn".into()], ..law() }, ["lawn", "logic"]),
        (Selection { split: Some("tests".into()), ..law() }, ["tests", "val"]),
        (Selection { split: Some("dev".into()), ..law() }, ["holds the shots", "--shots 0"]),
        (Selection { protocol: Some("helm".into()), ..law() }, ["helm", "official, lm-eval"]),
        (Selection { data: Some("nowhere".into()), ..law() }, ["cannot read", "nowhere"]),
        (law(), ["no dev files for law", "--shots 0"]),
    ] {
        assert_refused(load("ceval", &selection), &parts);
    }
    assert_refused(load("cevall", &Selection::default()), &["cevall", "ceval, cmmlu"]);
}

#[test]
fn the_demo_is_balanced_and_clean() {
    let demo = load("demo", &Selection::default()).unwrap();
    assert_eq!((demo.benchmark.templates.len(), &demo.notes[..]), (2, &[][..]));
    for subject in demo.items.chunk_by(|a, b| a.subject == b.subject) {
        for key in ["A", "B", "C", "D"] {
            let keys = subject.iter().flat_map(|item| &item.answer).cloned().collect::<String>();
            assert_eq!(4 * keys.matches(key).count(), keys.len());
        }
    }
    assert!(demo.items.iter().all(|item| item.multi == (item.subject == "select")));
    let listed = logitmark::benchmark::builtins().unwrap();
    assert_eq!((&listed[0].name[..], listed[0].items), ("demo", demo.items.len()));
}
