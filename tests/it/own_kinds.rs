//! Users' multi-select questions, sub-questions and texts with labels.

use logitmark::benchmark::{Loaded, Selection};
use logitmark::dataset::{Layout, OptionKind, Task};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::support::data::{assert_refused, folder, load, load_file};

fn with(layout: Layout) -> Selection {
    Selection { layout, ..Selection::default() }
}

/// Each item's key, starred if it is put as multi-select.
fn keys(loaded: anyhow::Result<Loaded>) -> String {
    let items = loaded.unwrap().items;
    let keys = items.iter().map(|item| {
        format!("{}{}", item.answer.as_deref().unwrap_or("-"), if item.multi { "*" } else { "" })
    });
    keys.collect::<Vec<_>>().join(" ")
}

fn csv(rows: &[&str]) -> anyhow::Result<Loaded> {
    let rows: String = rows.iter().map(|row| format!("Q,red,green,blue,grey,{row}\n")).collect();
    load_file("q.csv", format!("question,A,B,C,D,answer,题型\n{rows}"), &Selection::default())
}

fn jsonl(keys: Value) -> anyhow::Result<Loaded> {
    let line = |key| json!({"question": "Q", "options": ["red", "green", "blue"], "answer": key});
    let lines: Vec<_> = keys.as_array().unwrap().iter().map(|key| line(key).to_string()).collect();
    load_file("q.jsonl", lines.join("\n"), &Selection::default())
}

#[test]
fn several_options_are_named_in_any_spelling() {
    for key in [
        "AC",
        "ca",
        "ＡＣ",
        "\"A,C\"",
        "A、C",
        "A，C",
        "A C",
        "A;C",
        "A|C",
        "(A)(C)",
        "A and C",
        "A和C",
        "\"['A', 'C']\"",
        "\"[\"\"C\"\",\"\"A\"\"]\"",
        "\"red, blue\"",
        "blue|red",
        "\"0,2\"",
        "\"[0, 2]\"",
        "\"['red', 'blue']\"",
        "\"[1, 0, 1, 0]\"",
    ] {
        assert_eq!(keys(csv(&[&format!("{key},")])), "AC*", "{key}");
    }
    for key in
        [json!(["C", "A"]), json!([0, 2]), json!(["red", "blue"]), json!([true, false, true])]
    {
        assert_eq!(keys(jsonl(json!([key]))), "AC*");
    }
    let headerless = "Q?,x,y,z,AC\nR?,x,y,z,B\nS?,x,y,z,A\n";
    assert_eq!(keys(load_file("q.csv", headerless, &Selection::default())), "AC* B* A*");
    for key in ["AA", "AE", "A or C", "red|pink"] {
        assert_refused(csv(&["A,", &format!("{key},")]), &["line 3", key]);
    }
    assert_refused(jsonl(json!([[1, 2]])), &["--keys index0", "--keys index1"]);
}

#[test]
fn only_what_the_file_says_tells_single_from_multi_select() {
    assert_eq!(keys(csv(&["A,", "B,"])), "A B");
    assert_eq!(keys(csv(&["A,", "BC,", ","])), "A* BC* -*");
    assert_eq!(keys(csv(&["A,单选题", "B,多选题", "BC,Multi-select"])), "A B* BC*");
    assert_eq!(keys(csv(&["A,algebra", "BC,geometry"])), "A* BC*");
    assert_eq!(keys(csv(&["A,multiple choice", "BC,multiple select"])), "A BC*");
    assert_eq!(
        keys(csv(&["A,single choice", "BC,multiple choice", "D,multiple choice"])),
        "A BC* D*"
    );
    assert_refused(csv(&["A,single", "BC,single"]), &["line 3", "BC", "its type"]);

    assert_eq!(keys(jsonl(json!([["A"], ["B"]]))), "A B");
    assert_eq!(keys(jsonl(json!([["A"], ["B", "C"], []]))), "A* BC* -*");
    assert_eq!(keys(jsonl(json!(["A", ["B"], ["B", "C"]]))), "A B* BC*");
    assert_eq!(keys(jsonl(json!(["A", "AB", ["B", "C"]]))), "A* AB* BC*");

    let text = "question,A,B,answer,several\nQ,x,y,A,multi\nR,x,y,B,single\n";
    let task = |task| with(Layout { task: Some(task), ..Layout::default() });
    assert_eq!(keys(load_file("q.csv", text, &task(Task::Multi))), "A* B*");
    let column = with(Layout { type_column: Some("several".into()), ..Layout::default() });
    assert_eq!(keys(load_file("q.csv", text, &column)), "A* B");
    assert_refused(load_file("q.csv", "Q,x,y,AB", &task(Task::Single)), &["line 1", "--task"]);
}

#[test]
fn items_and_their_shots_are_put_alike() {
    let pair = |test: &str, dev: &str| {
        let file = |name, key| format!("question,A,B,answer\n{name}1,x,y,A\n{name}2,x,y,{key}\n");
        let test = if test.is_empty() { "question,A,B\nQ,x,y".into() } else { file("Q", test) };
        let files = folder(&[("q.csv", test), ("q_dev.csv", file("Shot", dev))]);
        let loaded = load(files.path(), &Selection::default()).unwrap();
        (loaded.items[0].multi, loaded.shots["q"][0].multi)
    };
    assert_eq!([pair("AB", "B"), pair("", "AB")], [(true, true); 2]);
    assert_eq!([pair("B", "B"), pair("", "B")], [(false, false); 2]);
}

#[test]
fn sub_questions_do_not_pass_for_multi_select() {
    let question = "Read.\n1. Sky?\nA. red\nB. blue\n2. Snow?\nA. white\nB. black";
    let text = json!({"question": question, "answer": ["B", "A"]}).to_string();
    assert_refused(load_file("q.json", text, &Selection::default()), &["several sets of options"]);
}

#[test]
fn options_lose_their_own_letters_and_nothing_else() {
    let last = |rows: Value| {
        let rows =
            rows.as_array().unwrap().iter().map(|row| json!({"question": "Q", "options": row}));
        let loaded = load_file("q.json", Value::from_iter(rows).to_string(), &Selection::default());
        loaded.unwrap().items.pop().unwrap().options.join("/")
    };
    let lettered = json!(["(A)x", "(B)y"]);
    assert_eq!(last(json!([["A major", "B major", "C major"]])), "A major/B major/C major");
    assert_eq!(last(json!([["B. Franklin", "A. Lincoln"]])), "B. Franklin/A. Lincoln");
    assert_eq!(last(json!([["(a) only", "(b) and (c)"]])), "(a) only/(b) and (c)");
    assert_eq!(last(json!([["(A)x", "(B)"]])), "x/");
    assert_eq!(last(json!([lettered, ["A 山南", "B?江南", "C: 山北"]])), "山南/江南/山北");
    assert_eq!(last(json!([lettered, ["(A)x", "(C)y", "(C)z"]])), "x/y/z");
    assert_eq!(last(json!([lettered, ["A dog", "Birds"]])), "A dog/Birds");
}

/// The classes, and each text's.
#[track_caller]
fn classes(loaded: anyhow::Result<Loaded>) -> String {
    let loaded = loaded.unwrap();
    assert!(loaded.items.iter().all(|item| item.option_kind == OptionKind::Labels));
    format!("{}: {}", loaded.items[0].options.join("/"), keys(Ok(loaded.clone())))
}

#[test]
fn texts_with_labels_are_a_classification_set() {
    for (name, text) in [
        ("r.csv", "text,label\nFine,good\n\"Poor, slow\",bad\nNice,Ｇood.\nNew,\n"),
        ("r.csv", "Reviews\n\nSentiment;Review\ngood;Fine\nbad;Poor, slow\ngood;Nice\n;New\n"),
        ("r.tsv", "文本\t类别\nFine\tgood\nPoor\tbad\nNice\tgood\nNew\t\n"),
        ("r.csv", "text,label,label_text\nFine,1,good\nPoor,0,bad\nNice,1,good\nNew,,\n"),
        (
            "r.json",
            r#"[{"sentence": "Fine", "label": "good"}, {"sentence": "Plan A. or B. failed", "label": "bad"},
                {"sentence": "Nice", "label": ["good"]}, {"sentence": "New"}]"#,
        ),
    ] {
        assert_eq!(
            classes(load_file(name, text, &Selection::default())),
            "bad/good: B A B -",
            "{text}"
        );
    }
    let headerless = "Fine,good\nPoor,bad\nNice,good\nSlow,bad\n";
    assert_eq!(classes(load_file("r.csv", headerless, &Selection::default())), "bad/good: B A B A");

    let numbered = "text,label\nFine,10\nPoor,2.0\n";
    assert_eq!(classes(load_file("r.csv", numbered, &Selection::default())), "2/10: B A");
    let named = |labels: &str| {
        with(Layout {
            labels: Some(labels.split(',').map(Into::into).collect()),
            ..Layout::default()
        })
    };
    assert_eq!(
        classes(load_file("r.csv", "text,label\nFine,1\nPoor,0\n", &named("no,yes"))),
        "no/yes: B A"
    );
    assert_eq!(classes(load_file("r.csv", "text\nFine\n", &named("yes,no"))), "yes/no: -");
    assert_refused(
        load_file("r.csv", "text,label\nFine,ok\n", &named("yes,no")),
        &["line 2", "ok"],
    );
    assert_refused(load_file("r.csv", numbered, &named("yes,Yes")), &["--labels", "different"]);
}

#[test]
fn files_that_share_a_label_share_their_classes() {
    let files = folder(&[
        ("mood.csv", "text,label\nFine,good\nPoor,bad\n"),
        ("mood_dev.csv", "text,label\nNice,good\nSo so,mixed\n"),
        ("news.csv", "text,label\nGoal,sport\nVote,politics\n"),
    ]);
    let loaded = load(files.path(), &Selection::default()).unwrap();
    assert_eq!(loaded.items[0].options, ["bad", "good", "mixed"]);
    assert_eq!(loaded.shots["mood"][0].options, loaded.items[0].options);
    assert_eq!(loaded.items[2].options, ["politics", "sport"]);
}

#[test]
fn other_files_do_not_pass_for_classification() {
    let many: String = (0..27).map(|n| format!("Text {n},class {n}\n")).collect();
    for (text, part) in [
        ("question,answer\nCapital?,Paris\nColour?,red\n", "found no options"),
        ("question,answer\n1+1?,2\n3-1?,2\n1+2?,3\n4-1?,3\n", "found no options"),
        ("question,eins,zwei,label\nQ,x,y,A\nR,x,y,B\nS,x,y,A\nT,x,y,B\n", "--option-columns"),
        ("question,eins,zwei,label\nQ,x,y,0\nR,x,y,1\nS,x,y,0\nT,x,y,1\n", "--option-columns"),
        ("text,label\nFine,good\n", "--labels"),
        ("text,label\nFine,\"['good', 'new']\"\n", "2 labels"),
        (&format!("text,label\n{many}"), "2 to 26 classes"),
    ] {
        assert_refused(load_file("q.csv", text, &Selection::default()), &["q.csv", "line 2", part]);
    }
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_mixed_file_puts_every_item_alike_and_keeps_its_keys(
        sets in prop::collection::vec(prop::sample::subsequence(vec!["A", "B", "C", "D"], 1..=4), 1..8),
        mark in prop::sample::select(vec!["", ",", "、", " ", ", "]),
    ) {
        let rows: Vec<_> = sets.iter().map(|set| format!("\"{}\",", set.join(mark))).collect();
        let star = if sets.iter().any(|set| set.len() > 1) { "*" } else { "" };
        let expected: Vec<_> = sets.iter().map(|set| set.concat() + star).collect();
        prop_assert_eq!(keys(csv(&Vec::from_iter(rows.iter().map(String::as_str)))), expected.join(" "));
    }
}
