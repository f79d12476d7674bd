//! The three multi-select methods: their prompts, their predictions and their metrics.

use std::collections::BTreeMap;

use logitmark::benchmark::{Language, Loaded, MultiMethod, Style, Template};
use logitmark::dataset::{Item, letter};
use logitmark::engine::Request;
use logitmark::marking::{self, Metric};
use logitmark::record::Run;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tempfile::tempdir;

use crate::support::data::requests;
use crate::support::fake::{Fake, assert_figures, exam, item};

const METHODS: [MultiMethod; 3] = [MultiMethod::Threshold, MultiMethod::Sets, MultiMethod::YesNo];

fn question(row: usize, said: &str, key: &str) -> Item {
    let question = format!("For {row}, say {said}.");
    Item { question, answer: Some(key.into()), multi: true, ..item("law", row, true) }
}

/// An item for each pair of what the model says and the key.
fn quiz(method: MultiMethod, pairs: &[(&str, &str)]) -> Loaded {
    let mut data = exam(&[("law", 0, 0)]);
    data.benchmark.scoring.multi = Some(method);
    data.items =
        pairs.iter().enumerate().map(|(row, (said, key))| question(row, said, key)).collect();
    data
}

/// Gives the letters that follow the last `say `, by any method; other letters get `doubt`.
fn obedient(doubt: f64) -> Fake {
    Fake::scripted(move |request: &Request, continuation: &str| {
        let said = request.prompt.rsplit_once("say ").unwrap().1.split('.').next().unwrap();
        let letters = continuation.replace(' ', "");
        let chance = match continuation.strip_prefix("Is \"") {
            Some(check) if said.contains(&check[..1]) == check.ends_with("Yes") => 0.01,
            Some(_) => 0.001,
            None if said.starts_with(&letters) => 0.5 * 0.9f64.powi(letters.len() as i32),
            None if letters.len() == 1 && said.contains(&letters) => 0.25,
            None => doubt.powi(letters.len() as i32),
        };
        chance.ln()
    })
}

#[test]
fn every_method_gives_the_same_metrics_for_the_same_answers() {
    let pairs = [("AC", "AC"), ("B", "B"), ("ABD", "AB"), ("C", "BCD"), ("AD", "B")];
    for method in METHODS {
        let mut data = quiz(method, &pairs);
        data.items.push(Item { multi: false, ..question(5, "D", "D") });
        let (run, report) = obedient(0.01).finish(&data);
        let predictions: Vec<_> = run.records().map(|(_, record)| &*record.prediction).collect();
        assert_eq!(predictions, ["AC", "B", "ABD", "C", "AD", "D"], "{method:?}");
        assert_figures(
            &report,
            &[
                ("/metrics/accuracy/value", 0.5),
                ("/metrics/exact_match/value", 0.4),
                ("/metrics/jaccard/value", 3.0 / 5.0),
                ("/metrics/precision/value", (3.0 + 2.0 / 3.0) / 5.0),
                ("/metrics/recall/value", (3.0 + 1.0 / 3.0) / 5.0),
                ("/metrics/false_picks/value", 3.0 / 5.0),
                ("/metrics/count_error/value", 4.0 / 5.0),
                ("/chance", (5.0 / 15.0 + 0.25) / 6.0),
                ("/groups/answers/single choice/items", 1.0),
                ("/groups/answers/multi-select, one right/jaccard/value", 0.5),
                ("/groups/answers/multi-select, several right/accuracy/value", 1.0 / 3.0),
            ],
        );
        assert!(report.to_table().contains("false picks"));
        let values = marking::values(&run, Metric::named("count_error").unwrap());
        assert_eq!(
            values.iter().map(|value| value.value).collect::<Vec<_>>(),
            [0.0, 0.0, 1.0, 2.0, 1.0]
        );
    }
}

#[test]
fn no_request_depends_on_the_key() {
    for method in METHODS {
        let [one, three] = ["A", "BCD"].map(|key| requests(&quiz(method, &[("A", key)])));
        assert_eq!(one, three);
    }
}

#[test]
fn each_kind_of_item_has_its_own_instruction_and_shots() {
    for (method, language, solution, continuation) in [
        (MultiMethod::Sets, Language::En, "Answer: A C D\n", " B C D"),
        (MultiMethod::Threshold, Language::En, "Answer: C D A\n", " D"),
        (
            MultiMethod::YesNo,
            Language::En,
            "\"A. w\" correct? Yes\nIs \"B. x\" correct? No\nIs \"C. y\" correct? Yes",
            "Is \"D. z\" correct? No",
        ),
        (MultiMethod::Sets, Language::Zh, "答案：A C D\n", "A B C D"),
        (MultiMethod::YesNo, Language::Zh, "“C. y”是否正确？是\n", "“D. z”是否正确？否"),
    ] {
        let mut data = quiz(method, &[("A", "A")]);
        data.benchmark.subjects.values_mut().for_each(|subject| subject.language = language);
        data.benchmark.templates =
            [(language, Template::standard(Style::Letters, language))].into();
        data.items.push(item("law", 1, true));
        let shots = vec![question(100, "", "B"), item("law", 101, true), question(102, "", "ACD")];
        data.shots.insert("law".into(), shots);
        let [multi, single] = requests(&data).try_into().unwrap();
        assert!(
            multi.prompt.contains(solution) && !multi.prompt.contains("101"),
            "{}",
            multi.prompt
        );
        assert!(multi.continuations.contains(&continuation.into()), "{:?}", multi.continuations);
        assert!(single.prompt.contains("101") && !single.prompt.contains("102"));
        assert_ne!(multi.prompt.lines().next(), single.prompt.lines().next());
        assert_eq!(single.continuations.len(), 4);
    }
}

#[test]
fn a_model_that_says_no_to_all_still_picks_one() {
    let fake = Fake::scripted(|_, text| match text {
        _ if text.ends_with("No") => -1.0,
        _ if text.contains("C. ") => -2.0,
        _ => -3.0,
    });
    let (_, report) = fake.finish(&quiz(MultiMethod::YesNo, &[("", "C")]));
    assert_eq!(report.metrics["accuracy"].value, 1.0);
}

#[test]
fn the_threshold_is_fitted_once_and_on_dev_items_alone() {
    // Wrong letters have 0.44 of the top probability, and later right ones 0.56.
    let (out, mut data) = (tempdir().unwrap(), quiz(MultiMethod::Threshold, &[("AC", "AC"); 12]));
    let (_, fixed) = obedient(0.2).finish(&data);
    assert_eq!((fixed.scoring.threshold, fixed.metrics["accuracy"].value), (Some(0.3), 0.0));

    data.dev = (100..110).map(|row| question(row, "BD", "BD")).collect();
    Fake { fail_at: Some(11), ..obedient(0.2) }.run(&data, out.path()).unwrap_err();
    let mut resumed = obedient(0.2);
    resumed.run(&data, out.path()).unwrap();
    assert_eq!(resumed.prompts.len(), 3);
    let run = Run::open(out.path()).unwrap();
    assert!(run.records().all(|(_, record)| record.prediction == "AC"));
    assert_eq!(run.manifest.fitted.map(|fit| (fit.threshold, fit.items)), Some((0.45, 10)));

    data.items.iter_mut().for_each(|item| item.answer = Some("ABCD".into()));
    assert_eq!(obedient(0.2).finish(&data).1.scoring.threshold, Some(0.45));
    data.benchmark.scoring.threshold = Some(0.9);
    let (given, _) = obedient(0.2).finish(&data);
    assert!(given.manifest.fitted.is_none() && given.records().all(|(_, r)| r.prediction == "A"));
}

#[test]
fn the_pruned_search_finds_the_likeliest_of_all_sets() {
    let mut random = ChaCha8Rng::seed_from_u64(4);
    for case in 0..40 {
        let options = [2, 4, 6, 7, 10][case % 5];
        // Options are right independently, and the model writes the right ones in order.
        let chances: Vec<f64> = (0..options).map(|_| random.random_range(0.02..0.98)).collect();
        let set = |bits: u32| (0..options).filter(|at| bits >> at & 1 == 1).map(letter).collect();
        let chance = |bits: u32| {
            let each = chances
                .iter()
                .enumerate()
                .map(|(at, p)| if bits >> at & 1 == 1 { *p } else { 1.0 - p });
            each.product::<f64>()
        };
        let all: BTreeMap<String, f64> =
            (1..1 << options).map(|bits| (set(bits), chance(bits))).collect();
        let (best, top) = all.iter().max_by(|a, b| a.1.total_cmp(b.1)).unwrap();
        let (mut data, truth) = (quiz(MultiMethod::Sets, &[("", best)]), all.clone());
        data.items[0].options = (0..options).map(|at| at.to_string()).collect();
        let mut fake = Fake::scripted(move |_, text| {
            let start = text.replace(' ', "");
            let sets = truth.range(start.clone()..).take_while(|(set, _)| set.starts_with(&start));
            sets.map(|(_, chance)| chance).sum::<f64>().ln()
        });
        let out = tempdir().unwrap();
        fake.run(&data, out.path()).unwrap();
        let run = Run::open(out.path()).unwrap();
        let (_, record) = run.records().next().unwrap();
        assert_eq!((&record.prediction, record.logprobs.len()), (best, options), "case {case}");
        assert!((record.sets[best] - top.ln()).abs() < 1e-9);
        assert!(fake.continuations <= all.len().min(400), "{}", fake.continuations);
    }
}
