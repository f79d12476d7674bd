//! Cyclic orders, the corrections for position, and calibration.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use logitmark::benchmark::design::{self, Correction, Design};
use logitmark::benchmark::{self, Loaded, Selection, Style};
use logitmark::dataset::OptionKind;
use logitmark::engine::{Engine, Request, Settings};
use logitmark::prompt::Variant;
use logitmark::record::Run;
use logitmark::report::{Report, to_csv};
use logitmark::stats::Intervals;
use serde::Deserialize;
use tempfile::tempdir;

use crate::support::data::assert_refused;
use crate::support::fake::{Fake, assert_figures, exam};
use crate::support::folder::Folder;
use crate::sweeps::{always_a, attempt, reader};

/// From `scripts/reference_bias.py`.
#[derive(Deserialize)]
struct Case {
    shown: Vec<[[f64; 4]; 4]>,
    blanks: [[f64; 4]; 3],
    probes: Vec<usize>,
    figures: BTreeMap<String, f64>,
}

impl Case {
    fn read() -> Arc<Self> {
        serde_json::from_str(include_str!("../fixtures/bias.json")).unwrap()
    }

    fn model(self: &Arc<Self>) -> Fake {
        let case = self.clone();
        Fake::scripted(move |request: &Request, continuation: &str| {
            let letter = usize::from(continuation.as_bytes()[1] - b'A');
            let first = request.prompt.split_once("\nA. ").unwrap().1.lines().next().unwrap();
            if let Some(blank) = ["N/A", "", "[MASK]"].iter().position(|text| *text == first) {
                return case.blanks[blank][letter];
            }
            let row = request.prompt.split_once("For ").unwrap().1.split(',').next().unwrap();
            case.shown[row.parse::<usize>().unwrap()]["wxyz".find(first).unwrap()][letter]
        })
    }

    fn assert(&self, report: &Report, prefix: &str) {
        let chosen = self.figures.iter().filter(|(path, _)| path.starts_with(prefix));
        assert_figures(report, &chosen.map(|(path, value)| (&**path, *value)).collect::<Vec<_>>());
    }
}

fn cyclic(data: Loaded) -> Loaded {
    Loaded { design: Design { cyclic: true, ..Design::default() }, ..data }
}

#[test]
fn figures_match_numpy_and_scikit_learn() {
    let (case, mut data) = (Case::read(), cyclic(exam(&[("law", 60, 60)])));
    assert_eq!(design::probes(data.items.iter().enumerate(), Default::default()), case.probes);
    data.design.debias = [Correction::Contextual].into();
    let report = case.model().finish(&data).1;
    case.assert(&report, "/");
    for text in [report.to_table(), report.to_markdown()] {
        for words in ["right in every order", "Recall", "PriDe", "contextual", "ECE", "90-100%"] {
            assert!(text.contains(words), "{words}: {text}");
        }
    }
    let csv = to_csv(&[report]).unwrap();
    for row in [
        "all,accuracy_circular,60,",
        "correction,pride,accuracy,60,",
        "letter,D,recall,60,",
        "calibration,all,ece,240,",
    ] {
        assert!(csv.contains(row), "{row}: {csv}");
    }
}

#[test]
fn corrections_are_added_to_a_finished_run_at_their_own_cost() {
    let (case, mut data, out) = (Case::read(), exam(&[("law", 60, 60)]), tempdir().unwrap());
    let report = || Report::new(&Run::open(out.path()).unwrap(), &Intervals::default());
    case.model().run(&data, out.path()).unwrap();
    let raw = report();
    assert!(raw.corrections.is_empty());

    data.design.debias = [Correction::Pride, Correction::Contextual].into();
    Fake { fail_at: Some(4), ..case.model() }.run(&data, out.path()).unwrap_err();
    assert!(!report().complete && !report().corrections.contains_key("pride"));
    let mut model = case.model();
    model.run(&data, out.path()).unwrap();
    assert_eq!(model.prompts.len(), 3 * 3 - 3);
    case.assert(&report(), "/corrections");
    assert_eq!((report().metrics, report().complete), (raw.metrics, true));
}

#[test]
fn a_model_that_only_likes_a_letter_is_never_right_in_every_order() {
    let mut data = cyclic(exam(&[("law", 8, 8)]));
    data.items.iter_mut().for_each(|item| item.answer = Some("A".into()));
    for model in [always_a(), Fake::scripted(|_, _| -2.0)] {
        let figures = [
            ("/metrics/accuracy_first_order/value", 1.0),
            ("/metrics/accuracy/value", 0.25),
            ("/metrics/accuracy_circular/value", 0.0),
            ("/position/letters/A/picks", 32.0),
            ("/position/letters/B/recall", 0.0),
        ];
        assert_figures(&model.finish(&data).1, &figures);
    }
}

#[test]
fn an_item_counts_once_however_many_orders_it_has() {
    let mut data = cyclic(exam(&[("law", 3, 3)]));
    data.items[0].options[3] = "both A and B".into();
    data.items[1].options[3] = "none of the above".into();
    let (run, report) = always_a().finish(&data);
    assert_eq!(run.passes().flatten().count(), 1 + 3 + 4);
    let mean = (1.0 + 1.0 / 3.0 + 0.25) / 3.0;
    assert_figures(&report, &[("/metrics/accuracy/value", mean), ("/unmoved_items", 1.0)]);

    let (out, data) = (tempdir().unwrap(), cyclic(exam(&[("law", 3, 3)])));
    Fake { fail_at: Some(7), ..reader() }.run(&data, out.path()).unwrap_err();
    let partial = Report::new(&Run::open(out.path()).unwrap(), &Intervals::default());
    assert_eq!((partial.items, partial.complete), (1, false));
}

#[test]
fn what_has_no_order_or_no_letters_is_refused() {
    let mut data = cyclic(exam(&[("law", 3, 3)]));
    data.benchmark.scoring.style = Some(Style::Cloze);
    assert_refused(attempt(&data), &["--style letters"]);
    data.design = Design { debias: [Correction::Pride].into(), ..Design::default() };
    assert_refused(attempt(&data), &["single-choice answers by letter"]);
    data.benchmark.scoring.style = None;
    data.items.iter_mut().for_each(|item| item.option_kind = OptionKind::InQuestion);
    assert_refused(attempt(&data), &["inside the questions"]);
    assert_refused(attempt(&cyclic(data.clone())), &["inside the questions"]);
    data.items.iter_mut().for_each(|item| item.multi = true);
    assert_refused(attempt(&data), &["single-choice answers by letter"]);
}

#[test]
fn four_orders_evaluate_each_distinct_prefix_once() {
    let folder = Folder::new(12);
    let report = folder.json(0, "run -m a.gguf quiz.csv --orders cyclic");
    let path = folder.path("quiz.csv");
    let data = benchmark::load(path.to_str().unwrap(), &Selection::default(), &|_| {}).unwrap();
    let variant = Variant::official(&data, None).unwrap();
    let request =
        |at: usize| variant.prompter.request(&variant.shown(&data.items[at / 4], at % 4), 0);
    let requests: Vec<Request> = (0..48).map(|at| request(at).unwrap()).collect();
    let engine = Engine::load(&folder.path("a.gguf"), &Settings::default()).unwrap();
    let mut trie = HashSet::new();
    for tokens in engine.tokenize(&requests).unwrap() {
        for tail in &tokens.tails {
            let path = [&tokens.prefix[..], &tail[..tail.len() - 1]].concat();
            trie.extend((1..=path.len()).map(|length| path[..length].to_vec()));
        }
    }
    assert_eq!(report["work"]["evaluated_tokens"], trie.len());
    assert_eq!(report["work"]["items"], 48);
}
