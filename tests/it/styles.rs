//! Exam points, option texts and class labels.

use std::collections::HashMap;

use logitmark::benchmark::{Loaded, MultiMethod, Normalization, Scoring, Selection, Style};
use logitmark::dataset::{Item, OptionKind, Part, letter};
use logitmark::prompt::Prompter;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::data::{assert_refused, copy, load, requests};
use crate::support::fake::{Fake, assert_figures, exam, item};

/// A passage whose parts have these keys, and two points each.
fn passage(row: usize, said: &str, keys: &str, distinct: bool) -> Vec<Item> {
    let part = |(at, key): (usize, char)| Item {
        id: format!("law/{row}/{at}"),
        question: format!("A passage; say {said}"),
        options: vec![String::new(); 7],
        option_kind: OptionKind::InQuestion,
        answer: Some(key.into()),
        part: Some(Box::new(Part {
            of: format!("law/{row}"),
            label: (at + 1).to_string(),
            distinct,
        })),
        points: Some(2.0),
        ..item("law", row, true)
    };
    keys.chars().enumerate().map(part).collect()
}

fn of_items(items: Vec<Item>) -> Loaded {
    Loaded { items: items.into(), ..exam(&[("law", 0, 0)]) }
}

#[test]
fn parts_share_their_passage_and_are_named_after_it() {
    let prompts = requests(&of_items(passage(0, "A", "AB", false)));
    assert!(prompts[0].prompt.ends_with("\n\nA passage; say A\nQuestion 1. Answer:"));
    assert_eq!(prompts[0].prompt.replace('1', "2"), prompts[1].prompt);
}

#[test]
fn parts_that_use_each_letter_once_get_the_best_assignment() {
    let mut random = ChaCha8Rng::seed_from_u64(7);
    for _ in 0..10 {
        let rows: [[f64; 7]; 5] = [(); 5].map(|_| [(); 7].map(|_| random.random_range(-5.0..0.0)));
        let orders =
            (0..7usize.pow(5)).map(|code| [1, 7, 49, 343, 2401].map(|unit| code / unit % 7));
        let sum =
            |order: &[usize; 5]| order.iter().zip(rows).map(|(&at, row)| row[at]).sum::<f64>();
        let distinct = orders.filter(|order| (0..5).all(|at| !order[..at].contains(&order[at])));
        let best = distinct.max_by(|a, b| sum(a).total_cmp(&sum(b))).unwrap();
        let best: String = best.map(letter).iter().collect();
        let fake = Fake::scripted(move |request, text| {
            let part = request.prompt.bytes().rfind(u8::is_ascii_digit).unwrap() - b'1';
            rows[usize::from(part)][usize::from(text.as_bytes()[1] - b'A')]
        });
        let (run, report) = fake.finish(&of_items(passage(0, "", &best, true)));
        assert_eq!(run.records().map(|(_, record)| &*record.prediction).collect::<String>(), best);
        assert_figures(
            &report,
            &[("/points_earned", 10.0), ("/items", 5.0), ("/whole_items", 1.0)],
        );
    }
}

#[test]
fn some_of_the_key_and_nothing_else_earns_partial_points() {
    let physics = |(row, key): (usize, &str)| Item {
        question: "say A".into(),
        answer: Some(key.into()),
        multi: true,
        points: Some(6.0),
        partial_points: Some(3.0),
        ..item("law", row, true)
    };
    let mut data =
        of_items(["AC", "ACD", "A", "BD"].into_iter().enumerate().map(physics).collect());
    data.benchmark.scoring.multi = Some(MultiMethod::Threshold);
    let (_, report) =
        Fake::scripted(|_, text| if " A C".contains(text) { -1.0 } else { -9.0 }).finish(&data);
    assert_figures(
        &report,
        &[
            ("/points_earned", 9.0),
            ("/points_possible", 24.0),
            ("/metrics/points/value", 0.375),
            ("/metrics/accuracy/value", 0.25),
            ("/groups/subject/law/points/value", 0.375),
        ],
    );
    let table = report.to_table();
    assert!(
        table.starts_with("exam: 9 of 24 points, 37.5%") && table.contains("adaptation"),
        "{table}"
    );
}

#[test]
fn parts_that_stand_or_fall_together_are_no_more_evidence_than_one() {
    let widths = ["A", "AAAAAAAA"].map(|keys| {
        let items = (0..100).flat_map(|row| passage(row, ["A", "B"][row % 2], keys, false));
        let (_, report) = Fake::new().finish(&of_items(items.collect()));
        ["points", "accuracy"].map(|name| report.metrics[name].high - report.metrics[name].low)
    });
    assert!(widths.as_flattened().iter().all(|width| (width - 0.196).abs() < 0.015), "{widths:?}");
}

#[test]
#[ignore = "needs LOGITMARK_TEST_DATA"]
fn gaokao_is_marked_as_its_publisher_marks_it() {
    let mut data = load("gaokao", &copy("gaokao-bench")).unwrap();
    data.benchmark.scoring.multi = Some(MultiMethod::Threshold);
    let report = |pick: fn(&str) -> &str| {
        let keys = data.items.iter().map(|item| pick(item.answer.as_ref().unwrap()).to_owned());
        let picks: HashMap<_, _> =
            requests(&data).into_iter().map(|r| r.prompt).zip(keys).collect();
        let mut fake =
            Fake::scripted(
                move |request, text| {
                    if picks[&request.prompt].contains(text) { -1.0 } else { -9.0 }
                },
            );
        fake.description.context = 1 << 16;
        fake.finish(&data).1
    };
    let all = [("/points_earned", 9702.0), ("/points_possible", 9702.0)];
    let counts = [("/items", 2944.0), ("/whole_items", 1781.0)];
    assert_figures(&report(|key| key), &[all, counts].concat());
    // By the publisher's rules, one right letter for each item earns 82.0%, and always B 39.1%.
    let physics = "/groups/category/Physics/points_earned";
    assert_figures(&report(|key| &key[..1]), &[(physics, 315.0)]);
    assert_figures(&report(|_| "B"), &[(physics, 150.0)]);
}

fn in_style(style: Style, shots: usize) -> Loaded {
    let scoring = Scoring { style: Some(style), ..Scoring::default() };
    let subjects = vec!["science".into()];
    load("demo", &Selection { scoring, subjects, shots: Some(shots), ..Selection::default() })
        .unwrap()
}

#[test]
fn cloze_shows_no_options_and_scores_their_texts() {
    let data = in_style(Style::Cloze, 1);
    let (shot, item, request) = (&data.shots["science"][0], &data.items[0], &requests(&data)[0]);
    let key = &shot.options[usize::from(shot.answer.as_ref().unwrap().as_bytes()[0] - b'A')];
    let prompt = format!(
        "Question: {}\nAnswer: {key}\n\nQuestion: {}\nAnswer:",
        shot.question, item.question
    );
    assert_eq!(
        (&request.prompt, &request.continuations[1]),
        (&prompt, &format!(" {}", item.options[1]))
    );

    let prompter = Prompter::new(&data.benchmark, &data.shots, None).unwrap();
    let multi = Item { multi: true, ..item.clone() };
    assert_refused(prompter.request(&multi, 0), &["science/0", "multi-select", "--style letters"]);
}

#[test]
fn each_normalization_picks_its_own_option() {
    let mut data = in_style(Style::Cloze, 0);
    data.items.truncate(1);
    // The fake's tokens are a continuation's bytes, with its space.
    data.items[0].options = ["a", "bbbbbbbbbb", "一二三", "dd"].map(String::from).into();
    let script = |_: &_, text: &str| match text.len() {
        2 => -2.0,
        11 => -9.0,
        10 => -7.9,
        _ => -2.1,
    };
    for (by, key, name) in [
        (Normalization::None, "A", "accuracy_unnormalized"),
        (Normalization::Characters, "B", "accuracy_per_character"),
        (Normalization::Bytes, "C", "accuracy_per_byte"),
        (Normalization::Tokens, "D", "accuracy_per_token"),
    ] {
        (data.benchmark.scoring.normalization, data.items[0].answer) = (Some(by), Some(key.into()));
        let (_, report) = Fake::scripted(script).finish(&data);
        let right = report.metrics.iter().filter(|(_, estimate)| estimate.value == 1.0);
        let names: Vec<_> = right.map(|(name, _)| *name).collect();
        assert_eq!(names, ["accuracy", "accuracy_micro", "accuracy_macro", name]);
    }
}

#[test]
fn classes_get_the_figures_of_scikit_learn() {
    let mut data = in_style(Style::Labels, 0);
    let labels = ["ham", "spam", "spam|ish", "unused"].map(String::from);
    let text = |(row, (key, said)): (usize, (u8, u8))| Item {
        question: format!("say {}", labels[usize::from(said - b'A')]),
        options: labels.to_vec(),
        option_kind: OptionKind::Labels,
        answer: Some(char::from(key).into()),
        ..item("science", row, true)
    };
    data.items = "AAAAABBBCC".bytes().zip("AAABCBBAAB".bytes()).enumerate().map(text).collect();
    let request = &requests(&data)[0];
    assert!(
        request.prompt.ends_with("labels: ham, spam, spam|ish, unused.\n\nText: say ham\nLabel:")
    );
    assert_eq!(request.continuations[1], " spam\n");

    let obey = |request: &logitmark::engine::Request, text: &str| {
        if request.prompt.contains(&format!("say{text}")) { -0.5 } else { -3.0 }
    };
    let (_, report) = Fake::scripted(obey).finish(&data);
    // From f1_score(average="macro"), precision_recall_fscore_support and confusion_matrix.
    assert_figures(
        &report,
        &[
            ("/metrics/macro_f1/value", 0.390_476_190_476_190_5),
            ("/classes/spam/precision/value", 0.5),
            ("/classes/spam/recall/value", 2.0 / 3.0),
            ("/classes/spam|ish/f1", 0.0),
            ("/classes/ham/predicted/spam|ish", 1.0),
        ],
    );
    assert!(report.to_markdown().contains("| 3 spam\\|ish | 1 | 1 | 0 | 0 |"));
}

#[test]
fn the_report_says_what_part_was_selected() {
    let table = |limit, subjects: &[&str]| {
        let subjects = subjects.iter().map(|name| name.to_string()).collect();
        let data = load("demo", &Selection { limit, subjects, ..Selection::default() }).unwrap();
        Fake::scripted(|_, text| -(text.len() as f64)).finish(&data).1.to_table()
    };
    assert!(table(Some(1000), &[]).starts_with("demo: "));
    let narrowed = table(Some(2), &["science"]);
    assert!(
        narrowed.starts_with("demo (subset): ")
            && narrowed.contains("only science; the first 2 items")
    );
}
