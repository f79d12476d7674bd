use std::fs;
use std::path::Path;
use std::sync::Arc;

use logitmark::benchmark::{Average, Loaded};
use logitmark::record::{Run, data_hash};
use logitmark::report::{Report, Warning, to_csv};
use logitmark::stats::Intervals;
use serde_json::json;
use tempfile::tempdir;

use crate::generating::kinds;
use crate::support::fake::{Fake, assert_figures, exam, item};

fn open(directory: &Path) -> Report {
    Report::new(&Run::open(directory).unwrap(), &Intervals::default())
}

fn report_of(mut fake: Fake, data: &Loaded) -> Report {
    let out = tempdir().unwrap();
    assert_eq!(fake.run(data, out.path()).is_err(), fake.fail_at.is_some());
    open(out.path())
}

/// Six subjects of unequal size, the first two of them in one category.
fn six_subjects() -> Loaded {
    let mut data = exam(&[
        ("art", 10, 10),
        ("biology", 90, 45),
        ("chemistry", 20, 4),
        ("drama", 20, 12),
        ("economics", 20, 14),
        ("french", 40, 32),
    ]);
    for (place, item) in data.items.iter_mut().enumerate() {
        let category = if place < 100 { "first" } else { "second" };
        item.groups = Arc::new([("category".into(), vec![category.into()])].into());
    }
    data
}

#[test]
fn figures_follow_the_benchmarks_average() {
    let mut data = six_subjects();
    let (micro, macro_average) = (117.0 / 200.0, 3.8 / 6.0);
    for (average, headline, first) in
        [(Average::Micro, micro, 0.55), (Average::Macro, macro_average, 0.75)]
    {
        data.benchmark.average = average;
        let report = report_of(Fake::new(), &data);
        assert_figures(
            &report,
            &[
                ("/metrics/accuracy/value", headline),
                ("/metrics/accuracy_micro/value", micro),
                ("/metrics/accuracy_macro/value", macro_average),
                ("/groups/category/first/accuracy/value", first),
                ("/groups/category/first/items", 100.0),
                ("/groups/subject/drama/accuracy/value", 0.6),
                ("/chance", 0.25),
                ("/letter_mass", 0.9),
                ("/items", 200.0),
            ],
        );
        let report = serde_json::to_value(report).unwrap();
        let weakest = json!(["chemistry", "biology", "drama", "economics", "french"]);
        assert_eq!(report["weakest_subjects"], weakest);
        assert_eq!((&report["complete"], &report["warnings"]), (&json!(true), &json!([])));
    }
}

#[test]
fn chance_follows_each_items_options() {
    let mut data = exam(&[("two", 2, 2), ("four", 6, 6)]);
    data.items[..2].iter_mut().for_each(|item| item.options.truncate(2));
    assert_eq!(report_of(Fake::new(), &data).chance, Some(2.5 / 8.0));
    data.benchmark.average = Average::Macro;
    assert_eq!(report_of(Fake::new(), &data).chance, Some(0.375));
}

#[test]
fn the_order_of_records_changes_nothing() {
    let out = tempdir().unwrap();
    Fake::new().run(&six_subjects(), out.path()).unwrap();
    let (before, path) = (open(out.path()), out.path().join("records.jsonl"));
    let log = fs::read_to_string(&path).unwrap();
    fs::write(&path, log.lines().rev().collect::<Vec<_>>().join("\n")).unwrap();
    assert_eq!(open(out.path()), before);
}

#[test]
fn a_partial_run_says_so_in_every_form() {
    for (fail_at, items) in [(0, 0), (31, 30)] {
        let report = report_of(Fake { fail_at: Some(fail_at), ..Fake::new() }, &six_subjects());
        assert_eq!(report.to_table().contains("no item is scored yet"), items == 0);
        assert_eq!((report.complete, report.items, report.planned_items), (false, items, 200));
        assert_eq!(kinds(&report), ["partial"]);
        for page in [report.to_table(), report.to_markdown()] {
            assert!(page.lines().next().unwrap().contains("PARTIAL"), "{page}");
        }
        assert!(to_csv(&[report]).unwrap().lines().skip(1).all(|row| row.contains(",false,")));
    }
}

#[test]
fn items_without_a_key_are_predicted_and_left_unmarked() {
    let mut data = exam(&[("law", 20, 12)]);
    data.items[12..].iter_mut().for_each(|item| item.answer = None);
    let report = report_of(Fake::new(), &data);
    assert_eq!(
        (report.items, report.marked_items, report.metrics["accuracy"].value),
        (20, 12, 1.0)
    );
    assert_eq!(report.warnings, [Warning::Unmarked { items: 8 }]);

    data.items.iter_mut().for_each(|item| item.answer = None);
    let report = report_of(Fake::new(), &data);
    assert!(report.metrics.is_empty() && report.groups.is_empty());
    assert!(report.to_table().starts_with("exam: 20 items predicted, none marked"));
}

#[test]
fn equal_logits_never_pass_for_a_score() {
    let fake = Fake { probabilities: (1e-4, 1e-4), ..Fake::new() };
    let report = report_of(fake, &exam(&[("law", 40, 40)]));
    assert_eq!(report.metrics["accuracy"].value, 0.25);
    assert_eq!(
        kinds(&report),
        ["not_above_chance", "low_letter_mass", "one_letter", "tied_logits"]
    );
    assert_eq!(report.warnings[3].items().len(), 40);
}

#[test]
fn one_letter_is_no_fault_when_it_is_the_key() {
    let mut data = exam(&[("law", 80, 80)]);
    data.items.retain(|item| item.answer.as_deref() == Some("A"));
    assert_eq!(report_of(Fake::new(), &data).warnings, []);
}

#[test]
fn repeated_options_are_marked_by_letter_and_identical_rows_stay_apart() {
    let mut data = exam(&[("sums", 3, 3)]);
    for (item, said) in data.items.iter_mut().zip(["A", "C", "C"]) {
        item.question = format!("2 + 2, say {said}");
        item.options = ["4", "5", "4", "6"].map(String::from).into();
        item.answer = Some("C".into());
    }
    let report = report_of(Fake::new(), &data);
    assert_eq!((report.items, report.metrics["accuracy"].value), (3, 2.0 / 3.0));
    let items = ["sums/0", "sums/1", "sums/2"].map(String::from).into();
    assert!(report.warnings.contains(&Warning::DuplicateOptions { items }));
}

#[test]
fn dropped_shots_and_added_tokens_are_counted_and_named() {
    let mut data = exam(&[("law", 12, 12)]);
    data.benchmark.shots = 2;
    data.shots.insert("law".into(), vec![item("law", 100, true), item("law", 101, true)]);
    data.items[3].question += &"x".repeat(170);
    data.items[5].question += "<think>";
    let mut fake = Fake::new();
    fake.description.context = 300;
    let dropped = Warning::ShotsDropped { items: vec!["law/3".into()], shots: 2 };
    let added = Warning::AddedTokens { items: vec!["law/5".into()] };
    assert_eq!(report_of(fake, &data).warnings, [dropped, added]);
}

#[test]
fn the_table_leads_with_the_answer_and_aligns_chinese_in_80_columns() {
    let mut data = six_subjects();
    let titles = ["艺术学", &"毛泽东思想和中国特色社会主义理论体系概论".repeat(2)];
    for (subject, title) in data.benchmark.subjects.values_mut().zip(titles) {
        subject.title = title.into();
    }
    data.items[0].options[1] = "w".into();
    let table = report_of(Fake::new(), &data).to_table();
    assert!(table.starts_with("exam: 58.5% right (95% interval "), "{table}");
    let width = |text: &str| text.chars().map(|c| if c.is_ascii() { 1 } else { 2 }).sum::<usize>();
    assert!(table.lines().all(|line| line.starts_with("Run ") || width(line) <= 80), "{table}");
    let rows = table
        .lines()
        .skip_while(|line| !line.starts_with("Weakest"))
        .filter(|line| line.contains(" to "));
    let columns: Vec<usize> = rows.map(|row| width(row.split_once('%').unwrap().0)).collect();
    assert_eq!(columns, [columns[0]; 8], "{table}");
}

#[test]
fn users_text_stays_text() {
    let data = exam(&[("=SUM(1,2)", 1, 1), ("a|b\n<i>_c_ [d](e)\u{1b}[2J", 1, 1)]);
    let report = report_of(Fake::new(), &data);
    assert!(report.to_table().contains(r"a|b\n<i>_c_ [d](e)\u{1b}[2J"));
    assert!(report.to_markdown().contains(r"| a\|b\\n\<i\>\_c_ \[d\](e)\\u{1b}\[2J | 1 |"));
    let csv = to_csv(&[report]).unwrap();
    let rows: Vec<_> =
        csv::Reader::from_reader(csv.as_bytes()).records().map(Result::unwrap).collect();
    assert_eq!([&rows[3][5], &rows[4][5]], ["'=SUM(1,2)", &data.items[1].subject]);
}

/// The stored run is never regenerated: every release must open it, and find it again to resume it.
#[test]
fn a_run_of_format_1_opens() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/run-format-1");
    let (run, report) = (Run::open(&path).unwrap(), open(&path));
    assert_eq!((report.items, report.marked_items, report.complete), (6, 5, true));
    assert_eq!(report.metrics["accuracy"].value, 0.2);
    assert_eq!(report.groups["subject"]["常识"].accuracy.value, 0.5);
    assert_eq!((report.groups["level"]["easy"].items, report.work.evaluated_tokens), (4, 335));
    assert_eq!(run.shots["sums"][0].question, "What is 1 + 1?");
    assert_eq!(data_hash(&run.items, &run.shots), run.manifest.data_hash);
    assert_eq!(run.manifest.directory_name(), "smollm2-135m-Q8_0_quiz_a55bbbc7ab");
}
