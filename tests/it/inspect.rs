//! `inspect`, and the detector of options that depend on their order.

use assert_cmd::cargo::cargo_bin_cmd;
use logitmark::benchmark::Selection;
use logitmark::dataset::order_dependent;
use logitmark::inspect::{Finding, Inspection, inspect};
use serde_json::{Value, json};

use crate::support::data::{copy, folder};

const QUIZ: &str = "\
id,question,A,B,C,answer,level,type
q1,Capital of France?,Paris,Rome,Oslo,A,easy,single
q2,Capital of France?,Rome,Paris,Oslo,B,easy,single
q3,Capital of France?,Paris,Rome,Oslo,C,easy,single
q4,What is 2 + 2?,4,5,4,A,hard,single
q5,Fruit?,apple,pear,both A and B,C,hard,single
q6,Colours?,red,blue,,AB,hard,multi
=q7,Sky?,blue,green,,,*hard*,single
";

fn output(format: &str) -> String {
    let dev = "question,A,B,C,answer\nNew?,x,y,z,A\nFruit?,pear,apple,both A and B,C\n";
    let files = folder(&[("quiz.csv", QUIZ), ("quiz_dev.csv", dev)]);
    let mut command = cargo_bin_cmd!("logitmark");
    command.arg("inspect").arg(files.path().join("quiz.csv")).args(["--format", format]);
    String::from_utf8(command.assert().success().get_output().stdout.clone()).unwrap()
}

#[test]
fn a_small_set_s_counts_and_faults_are_exact() {
    let found: Value = serde_json::from_str(&output("json")).unwrap();
    assert_eq!((&found["items"], &found["examples"]), (&json!(7), &json!(2)));
    assert_eq!(found["groups"]["level"]["easy"], json!({"items": 3, "too_small": true}));
    assert_eq!(found["groups"]["question_type"]["multi"]["items"], 1);
    assert_eq!(found["groups"]["demand"]["reasoning"]["items"], 1);
    assert_eq!(found["option_counts"], json!({"2": 2, "3": 5}));
    assert_eq!(found["keys"]["counts"], json!({"A": 3, "B": 2, "C": 2}));
    assert_eq!(found["keys"]["sizes"], json!({"1": 5, "2": 1}));
    let lengths = json!({"min": 4, "median": 14, "p95": 18, "max": 18, "longest": "q3"});
    assert_eq!(found["lengths"]["question"], lengths);
    let warnings = found["warnings"].as_array().unwrap();
    assert_eq!(
        Value::from_iter(
            warnings.iter().map(|it| (it["kind"].as_str().unwrap(), it["items"].clone()))
        ),
        json!({"duplicate_options": ["q4"], "duplicate_key": ["q4"], "duplicate_items": ["q2", "q3"],
               "conflicting_keys": ["q3"], "no_key": ["=q7"], "dev_overlap": ["q5"],
               "order_dependent": ["q5"], "small_groups": []})
    );
    assert_eq!(warnings[5]["same_as"], json!({"q5": "quiz/dev/1"}));
}

#[test]
fn every_format_shows_the_faults_and_keeps_text_as_text() {
    let table = output("table");
    assert!(table.starts_with("quiz: 7 items") && table.contains("another key (1): q3"), "{table}");
    assert!(output("markdown").contains(r"| \*hard\* \* | 1 | 14.3% |"));
    let csv = output("csv");
    assert!(
        csv.contains("item,no_key,'=q7,\n") && csv.contains("item,conflicting_keys,q3,q1\n"),
        "{csv}"
    );
}

#[test]
fn key_balance_is_pearson_s_test() {
    let keys = [("A", 30), ("B", 10), ("C", 10), ("D", 10)].map(|(key, count)| key.repeat(count));
    let rows = keys
        .concat()
        .chars()
        .zip(0..)
        .map(|(key, n)| format!("Q{n}?,w,x,y,z,{key}\n"))
        .collect::<String>();
    let files = folder(&[("q.csv", rows)]);
    let found = inspect(files.path().to_str().unwrap(), &Selection::default(), &|_| {}).unwrap();
    // scipy.stats.chisquare([30, 10, 10, 10])
    assert!((found.keys.balance_p_value.unwrap() - 1.697_424_355_528_263e-4).abs() < 1e-12);
    assert_eq!(found.keys.commonest, Some(("A".into(), 0.5)));
    assert_eq!(Vec::from_iter(found.warnings.iter().map(|warning| warning.kind)), ["uneven_keys"]);
}

#[test]
fn options_that_refer_to_others_are_found() {
    let is_found = |text: &str| order_dependent(&["x", "y", "z", text].map(String::from)) == [3];
    for text in [
        "Both A and B are possible",
        "A和B都是正确的说法",
        "A、B两种情况",
        "All three of the above",
        "All the above-mentioned",
        "上述任何一种",
        "All of the above",
        "none of the above.",
        "None of these",
        "All the above are true",
        "both A and C",
        "Both (a) and (b)",
        "A, B and C",
        "A or B only",
        "Neither A nor B",
        "a & c",
        "Option A",
        "A和B",
        "Ａ、Ｂ、Ｃ都对",
        "AB均正确",
        "以上都不对",
        "以上所有",
        "以上说法均正确",
        "上述三项都是",
        "选项A和C",
    ] {
        assert!(is_found(text), "{text}");
    }
    for text in [
        "above the clouds",
        "none",
        "All of them died young",
        "vitamins A and C",
        "C and D",
        "x and y",
        "AB",
        "A",
        "a dog or a cat",
        "I and II",
        "60岁以上",
        "以上海为中心",
        "all above 5 metres",
    ] {
        assert!(!is_found(text), "{text}");
    }
}

#[test]
#[ignore = "needs the test data"]
fn the_known_faults_of_the_exams_are_found() {
    fn of<'a>(found: &'a Inspection, kind: &str) -> &'a Finding {
        found.warnings.iter().find(|warning| warning.kind == kind).unwrap()
    }
    let ceval = inspect("ceval", &copy("ceval"), &|_| {}).unwrap();
    assert_eq!(
        of(&ceval, "duplicate_key").items,
        ["advanced_mathematics/3", "computer_network/12"]
    );
    assert_eq!(
        of(&ceval, "conflicting_keys").same_as["college_economics/54"],
        "college_economics/5"
    );

    let mmlu = inspect("mmlu", &copy("mmlu"), &|_| {}).unwrap();
    assert!(of(&mmlu, "duplicate_key").items.contains(&"international_law/51".into()));
    assert_eq!(of(&mmlu, "dev_overlap").same_as["clinical_knowledge/56"], "college_medicine/dev/4");
    assert_eq!(mmlu.lengths["question"].longest, "college_medicine/66");

    let cmmlu = inspect("cmmlu", &copy("cmmlu"), &|_| {}).unwrap();
    assert_eq!(Vec::from_iter(cmmlu.keys.counts.into_values()), [2926, 2883, 2877, 2896]);

    let gaokao = inspect("gaokao", &copy("gaokao-bench"), &|_| {}).unwrap();
    assert_eq!(gaokao.groups["question_type"]["sub-questions"].items, 255);
    assert_eq!(of(&gaokao, "duplicate_items").items.len(), 7);
}
