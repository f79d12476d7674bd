//! Subjects, splits, shots and groups of a user's own set, and benchmark files.

use logitmark::benchmark::{Average, Loaded, Selection};

use crate::support::data::{assert_refused, folder, load, load_file, requests, zip};

fn csv(questions: &[&str]) -> String {
    let rows: String = questions.iter().map(|question| format!("{question},x,y,B\n")).collect();
    format!("question,A,B,answer\n{rows}")
}

fn ids(loaded: &Loaded) -> Vec<&str> {
    loaded.items.iter().map(|item| item.id.as_str()).collect()
}

#[test]
fn a_folder_or_archive_has_a_subject_for_each_file_in_its_own_language() {
    let files = [
        ("set/art.csv", csv(&["Who painted it?", "When?"])),
        ("set/art_dev.csv", csv(&["Shot?"])),
        ("set/历史.csv", csv(&["哪一年？"])),
        ("set/~$art.xlsx", "a lock file".into()),
    ];
    let loaded = load(folder(&files).path(), &Selection::default()).unwrap();
    assert_eq!(ids(&loaded), ["art/0", "art/1", "历史/0"]);
    let prompts = requests(&loaded);
    assert_eq!(
        prompts[1].prompt,
        "The following are multiple choice questions (with answers).\n\n\
         Shot?\nA. x\nB. y\nAnswer: B\n\nWhen?\nA. x\nB. y\nAnswer:"
    );
    assert_eq!(
        prompts[2].prompt,
        "以下是单项选择题，请选出其中的正确答案。\n\n哪一年？\nA. x\nB. y\n答案："
    );
    assert_eq!((&prompts[1].continuations[0][..], &prompts[2].continuations[0][..]), (" A", "A"));
    assert_eq!(
        requests(&load_file("set.zip", zip(&files), &Selection::default()).unwrap()),
        prompts
    );
}

#[test]
fn an_item_is_never_its_own_shot_whatever_is_selected() {
    let files =
        folder(&[("quiz.csv", csv(&["One?", "Two?"])), ("quiz_dev.csv", csv(&["Two?", "Three?"]))]);
    let path = files.path().join("quiz.csv");
    let loaded = load(&path, &Selection { limit: Some(1), ..Selection::default() }).unwrap();
    assert_eq!(
        loaded.shots["quiz"].iter().map(|shot| &shot.question).collect::<Vec<_>>(),
        ["Three?"]
    );
    assert_refused(
        load(&path, &Selection { shots: Some(2), ..Selection::default() }),
        &["2 shots", "has 1"],
    );
    assert_eq!(
        load(files.path().join("quiz_dev.csv"), &Selection::default()).unwrap().benchmark.shots,
        0
    );
}

#[test]
fn a_dev_file_of_any_name_serves_every_subject() {
    let quiz = "subject,question,A,B,answer\nart,Q1,x,y,A\nlaw,Q2,x,y,A\nart,Q3,x,y,A\n";
    let files = folder(&[("quiz.csv", quiz.into()), ("solved.csv", csv(&["Shot?"]))]);
    let selection =
        Selection { dev: Some(files.path().join("solved.csv")), ..Selection::default() };
    let loaded = load(files.path().join("quiz.csv"), &selection).unwrap();
    assert_eq!(ids(&loaded), ["art/0", "art/1", "law/0"]);
    assert!(requests(&loaded).iter().all(|request| request.prompt.contains("Shot?")));
}

#[test]
fn splits_come_from_folders_or_from_lists() {
    let files = folder(&[
        ("val/a.csv", csv(&["V?"])),
        ("test/a.csv", csv(&["T?"])),
        ("names.json", "{}".into()),
    ]);
    let split = |name: &str| Selection { split: Some(name.into()), ..Selection::default() };
    assert_eq!(load(files.path(), &Selection::default()).unwrap().items[0].question, "T?");
    assert_eq!(ids(&load(files.path(), &split("all")).unwrap()), ["a/val/0", "a/test/0"]);
    assert_refused(load(files.path(), &split("train")), &["no train split"]);

    let item = |question| serde_json::json!([{"question": question, "options": ["x", "y"], "answer": "A"}]);
    let lists = serde_json::json!({"dev": item("D?"), "validation": item("V?")}).to_string();
    let loaded = load_file("q.json", lists, &split("val")).unwrap();
    assert_eq!((&loaded.items[0].question[..], &loaded.shots["q"][0].question[..]), ("V?", "D?"));
}

#[test]
fn ids_are_the_data_s_own_where_those_are_distinct() {
    let with = |rows: [&str; 2]| {
        let text = format!("id,subject,question,A,B\n{},Q1,x,y\n{},Q2,x,y", rows[0], rows[1]);
        ids(&load_file("q.csv", text, &Selection::default()).unwrap()).join(" ")
    };
    assert_eq!(with(["007,art", "8,law"]), "007 8");
    assert_eq!(with(["1,art", "1,law"]), "art/1 law/1");
    assert_eq!(with(["7,art", "7,art"]), "art/0 art/1");
}

#[test]
fn other_columns_are_groups_unless_they_are_free_text() {
    let rows: String = (0..200)
        .map(|n| format!("Q{n},x,y,A,{},{},url{n},why\n", n % 2 == 1, 2020 + n % 3))
        .collect();
    let text = format!("question,A,B,answer,Hard,年份,source,explanation\n{rows}");
    let items = load_file("q.csv", text, &Selection::default()).unwrap().items;
    let groups = |at: usize| serde_json::to_string(&items[at].groups).unwrap();
    assert_eq!(groups(0), r#"{"年份":["2020"]}"#);
    assert_eq!(groups(1), r#"{"hard":["hard"],"年份":["2021"]}"#);
}

const DEFINITION: &str = r#"
data = "data/rows.txt"
average = "macro"

[read]
keys = "index1"

[prompt]
system = "Be exact."
instruction = "About {subject}:"
template = "Q: {question}\n{options}\nA: "
option = "({letter}) {text}"

[subjects]
rows = "colours"

[groups.level]
easy = ["rows"]
"#;

#[test]
fn a_benchmark_file_sets_the_reading_the_prompt_and_the_groups() {
    let with = |definition: &str| {
        let files =
            folder(&[("mine.toml", definition), ("data/rows.txt", "Sky?,red,blue,green,2")]);
        load(files.path().join("mine.toml"), &Selection::default())
    };
    let loaded = with(DEFINITION).unwrap();
    assert_eq!((&loaded.benchmark.name[..], loaded.benchmark.average), ("mine", Average::Macro));
    assert_eq!(loaded.items[0].answer.as_deref(), Some("B"));
    assert_eq!(loaded.items[0].groups["level"], ["easy"]);
    assert_eq!(
        requests(&loaded)[0].prompt,
        "Be exact.\n\nAbout colours:\n\nQ: Sky?\n(A) red\n(B) blue\n(C) green\nA:"
    );

    assert_refused(
        with(&DEFINITION.replace("average", "avrage")),
        &["mine.toml", "line 3", "avrage"],
    );
    assert_refused(with(&DEFINITION.replace("[\"rows\"]", "[\"rose\"]")), &["rose"]);
    assert_refused(with(&DEFINITION.replace("rows.txt", "none.txt")), &["none.txt"]);
}
