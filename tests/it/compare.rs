//! Comparisons of runs whose answers are scripted.

use std::sync::Arc;

use logitmark::benchmark::{Average, Loaded, Style};
use logitmark::compare::{Comparisons, Pool, Question, Rule};
use logitmark::dataset::{OptionKind, Part, letter};
use logitmark::record::Run;
use logitmark::report::Report;
use logitmark::stats::{Intervals, Test};
use serde_json::json;

use crate::support::data::assert_refused;
use crate::support::fake::{Fake, exam};

/// Subjects of so many items. A question gives its place among all, and its key.
pub fn quiz(subjects: &[(&str, usize)]) -> Loaded {
    let mut data =
        exam(&subjects.iter().map(|&(name, items)| (name, items, 0)).collect::<Vec<_>>());
    for (place, item) in data.items.iter_mut().enumerate() {
        item.question = format!("#{place}#{}#", item.answer.as_ref().unwrap());
    }
    data
}

/// A model that gives 0.7 to the key or, at the places where it is wrong, to the next option.
pub fn model(name: &str, is_wrong: impl Fn(usize) -> bool + Sync + 'static) -> Fake {
    let mut fake = Fake::scripted(move |request, text| {
        let fields: Vec<&str> = request.prompt.split('#').collect();
        let key = usize::from(fields[2].as_bytes()[0] - b'A');
        let picked = (key + usize::from(is_wrong(fields[1].parse().unwrap()))) % 4;
        if text == request.continuations[picked] { 0.7_f64.ln() } else { 0.1_f64.ln() }
    });
    (fake.model.name, fake.model.hash) = (name.into(), name.into());
    fake
}

fn sit(data: &Loaded, name: &str, is_wrong: impl Fn(usize) -> bool + Sync + 'static) -> Run {
    model(name, is_wrong).finish(data).0
}

fn question() -> Question {
    Question {
        intervals: Intervals { resamples: 1000, ..Intervals::default() },
        ..Question::default()
    }
}

fn compare(runs: &[&Run]) -> Comparisons {
    Comparisons::new(runs, &question()).unwrap()
}

fn gate(runs: &[&Run], question: Question) -> (Vec<Rule>, String) {
    let compared = Comparisons::new(runs, &Question { threshold: Some(0.05), ..question }).unwrap();
    let gate = compared.gate.as_ref().unwrap();
    assert_eq!(gate.passed, gate.failures.is_empty());
    (gate.failures.iter().map(|failure| failure.rule).collect(), compared.page().to_markdown())
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-9, "{found} is not {expected}");
}

#[track_caller]
#[test]
fn an_open_question_gives_its_bound_and_the_items_that_would_settle_it() {
    let data = quiz(&[("law", 200)]);
    let compared =
        compare(&[&sit(&data, "old", |at| at < 2), &sit(&data, "new", |at| (2..11).contains(&at))]);
    let one = &compared.comparisons[0];
    assert_eq!(json!(one)["flips"], json!({"to_wrong": 9, "to_right": 2}));
    assert_close(one.difference.value, -0.035);
    assert_close(one.significance.p_value, 2.0 * (1.0 + 11.0 + 55.0) / 2048.0);
    assert_close(one.agreement.kl.unwrap(), 11.0 / 200.0 * 0.6 * 7.0_f64.ln());
    assert!(!one.significant && one.no_worse_than == -one.difference.low);
    assert!((300..500).contains(&one.open.unwrap().items_needed), "{one:?}");
    let page = compared.page().to_markdown();
    assert!(
        page.starts_with("## exam: new may be up to 7.") && page.contains("would settle"),
        "{page}"
    );
    assert_eq!(compared.to_csv().unwrap().lines().count(), 2);
}

#[test]
fn a_macro_average_has_its_own_test_and_only_real_moves_are_named() {
    let mut data = quiz(&[("art", 12), ("law", 400), ("math", 20)]);
    data.benchmark.average = Average::Macro;
    let base = sit(&data, "old", |at| (12..24).contains(&at));
    let run = sit(&data, "new", |at| at < 10 || at == 30 || at == 31 || at >= 430);
    let asked =
        Question { metrics: vec!["accuracy".into(), "accuracy_micro".into()], ..question() };
    let compared = Comparisons::new(&[&base, &run], &asked).unwrap();
    let [headline, micro] = &compared.comparisons[..] else { panic!() };
    assert_close(headline.difference.value, (-10.0 / 12.0 + 10.0 / 400.0 - 0.1) / 3.0);
    assert_eq!((headline.significance.test, headline.significant), (Test::Permutation, true));
    assert_eq!((micro.significance.test, micro.significant), (Test::McNemar, false));
    let moved: Vec<_> = headline.subjects.iter().map(|moved| &*moved.subject).collect();
    assert_eq!(moved, ["art", "law"]);
    assert_close(headline.subjects[0].p_adjusted, 3.0 * 2.0 / 1024.0);
}

#[test]
fn the_parts_of_a_passage_are_one_piece_of_evidence() {
    let mut data = quiz(&[("law", 100)]);
    for (at, item) in data.items.iter_mut().enumerate() {
        item.part = Some(Box::new(Part {
            of: format!("{}", at / 5),
            label: at.to_string(),
            distinct: false,
        }));
        item.points = Some(if at < 50 { 3.0 } else { 1.0 });
    }
    let compared = compare(&[&sit(&data, "old", |_| false), &sit(&data, "new", |at| at < 10)]);
    let one = &compared.comparisons[0];
    assert_eq!(one.scope.metric, "points");
    assert_close(one.significance.p_value, 0.5);
    assert_close(one.difference.value, -0.15);
}

#[test]
fn every_metric_of_a_report_compares_at_the_reports_value() {
    let (mut labels, mut cloze, mut sets) =
        (quiz(&[("law", 60)]), quiz(&[("a", 9), ("b", 51)]), quiz(&[("law", 60)]));
    for (at, item) in labels.items.iter_mut().enumerate() {
        (item.option_kind, item.answer) =
            (OptionKind::Labels, Some(letter(at * at % 7 % 4).into()));
    }
    (labels.benchmark.scoring.style, cloze.benchmark.scoring.style) =
        (Some(Style::Labels), Some(Style::Cloze));
    sets.items.iter_mut().for_each(|item| item.multi = true);
    sets.benchmark.scoring.multi = Some(logitmark::benchmark::MultiMethod::Threshold);
    let mut seen = Vec::new();
    for data in [labels, cloze, sets] {
        let [(base, before), (run, after)]: [(Run, Report); 2] =
            [model("old", |at| at % 5 == 0), model("new", |at| at % 3 == 0)]
                .map(|fake| fake.finish(&data));
        let metrics = before.metrics.keys().map(ToString::to_string).collect();
        for one in Comparisons::new(&[&base, &run], &Question { metrics, ..question() })
            .unwrap()
            .comparisons
        {
            let [before, after] =
                [&before, &after].map(|report| report.metrics[one.scope.metric].value);
            assert_close(one.base_value, before);
            assert_close(one.difference.value, after - before);
            let is_cost = ["false_picks", "count_error"].contains(&one.scope.metric);
            assert_close(one.loss(), if is_cost { after - before } else { before - after });
            seen.push(one.scope.metric);
        }
    }
    assert!(
        ["macro_f1", "accuracy_per_byte", "false_picks"].iter().all(|name| seen.contains(name))
    );
}

#[test]
fn one_changed_label_is_no_evidence_about_macro_f1() {
    let mut data = quiz(&[("law", 40)]);
    data.items.iter_mut().for_each(|item| item.option_kind = OptionKind::Labels);
    data.benchmark.scoring.style = Some(Style::Labels);
    let runs = [&sit(&data, "old", |at| at < 7), &sit(&data, "new", |at| at < 8)];
    let compared =
        Comparisons::new(&runs, &Question { metrics: vec!["macro_f1".into()], ..question() });
    assert_close(compared.unwrap().comparisons[0].significance.p_value, 1.0);
}

#[test]
fn different_data_is_refused_and_different_prompts_are_stated() {
    let (data, mut other) = (quiz(&[("law", 8)]), quiz(&[("law", 8)]));
    let base = sit(&data, "same", |_| false);
    let against =
        |other: &Loaded| Comparisons::new(&[&base, &sit(other, "same", |_| false)], &question());
    assert_refused(against(&quiz(&[("law", 9)])), &["8 and 9 items"]);
    assert_refused(against(&quiz(&[("art", 8)])), &["only the second has item art/0"]);
    other.items.reverse();
    let reordered = against(&other).unwrap();
    assert_eq!(
        reordered.differences.iter().map(|found| found.setting).collect::<Vec<_>>(),
        ["prompts"]
    );
    assert_ne!(reordered.runs[0].name, reordered.runs[1].name);
    assert_eq!(
        gate(&[&base, &sit(&other, "new", |_| false)], question()).0,
        [Rule::DifferentPrompts]
    );
    other.items[0].answer = Some("A".into());
    assert_refused(against(&other), &["item law/7 has another"]);
}

#[test]
fn a_ranking_shows_which_gaps_may_be_luck() {
    let data = quiz(&[("law", 100)]);
    let runs = [("weak", 40), ("best", 10), ("close", 12)]
        .map(|(name, wrong)| sit(&data, name, move |at| at < wrong));
    let compared = compare(&runs.each_ref());
    let ranks: Vec<_> =
        compared.ranking.iter().map(|rank| (&*rank.run, &*rank.not_distinct_from)).collect();
    assert_eq!(ranks, [("best", &[2][..]), ("close", &[1]), ("weak", &[])]);
    assert!(compared.page().to_markdown().contains("but not significantly ahead of close"));
}

#[test]
fn the_gate_names_the_rule_that_fired() {
    let rules = |items: usize, before: usize, after: usize| {
        let data = quiz(&[("law", items)]);
        gate(
            &[&sit(&data, "old", move |at| at < before), &sit(&data, "new", move |at| at < after)],
            question(),
        )
    };
    let (fired, page) = rules(400, 0, 5);
    assert!(fired == [Rule::Significance] && page.contains("one-sided p = 0.031"), "{page}");
    let (fired, page) = rules(20, 0, 2);
    assert!(
        fired == [Rule::Threshold] && page.contains("too small to tell this from luck"),
        "{page}"
    );
    let (fired, page) = rules(20, 3, 4);
    assert!(fired.is_empty() && page.contains("too small to tell a loss of 5.0 points"), "{page}");
    assert_eq!(rules(40, 0, 9).0, [Rule::Significance, Rule::Threshold]);
    let (fired, page) = rules(400, 30, 0);
    assert!(fired.is_empty() && !page.contains("too small"), "{page}");
}

#[test]
fn the_gate_takes_a_group_and_never_passes_an_unfinished_run() {
    let mut data = quiz(&[("law", 20), ("art", 180)]);
    let hard = Arc::new([("level".to_owned(), vec!["hard".to_owned()])].into());
    data.items[..20].iter_mut().for_each(|item| item.groups = Arc::clone(&hard));
    let (base, run) = (sit(&data, "old", |at| at >= 192), sit(&data, "new", |at| at < 8));
    let of = |group: &str| Question { groups: vec![group.into()], ..question() };
    assert_eq!(gate(&[&base, &run], question()).0, []);
    let (fired, page) = gate(&[&base, &run], of("Hard"));
    assert!(
        fired.len() == 2 && page.contains("accuracy in hard of new worsened by 40.0"),
        "{page}"
    );
    assert_refused(Comparisons::new(&[&base, &run], &of("easy")), &["level=hard, subject=art"]);

    for scored in [0, 30] {
        let (out, mut fake) = (tempfile::tempdir().unwrap(), model("new", |_| false));
        fake.fail_at = Some(scored);
        fake.run(&data, out.path()).unwrap_err();
        let (fired, page) = gate(&[&base, &Run::open(out.path()).unwrap()], question());
        assert!(fired == [Rule::Unfinished] && page.contains("PARTIAL"), "{page}");
    }
}

#[test]
fn training_seeds_pool_into_a_mean_and_a_standard_deviation() {
    let data = quiz(&[("law", 100)]);
    let runs = [("a", 20), ("b", 30), ("c", 40)]
        .map(|(name, wrong)| sit(&data, name, move |at| at < wrong));
    let pool = Pool::new(&runs.each_ref(), &question()).unwrap();
    let sweep = &pool.pooled[0].sweep;
    assert_close(sweep.mean.value, 0.7);
    assert_close(sweep.standard_deviation, 0.1);
    assert!(sweep.mean.low < 0.5, "{sweep:?}");
    assert!(
        pool.page()
            .to_markdown()
            .contains("a mean of 70.0% and a standard deviation of 10.0 points")
    );
    assert_eq!(pool.to_csv().unwrap().lines().count(), 2);
    assert_refused(Pool::new(&[&runs[0], &runs[0]], &question()), &["same weights"]);
}
