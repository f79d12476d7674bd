//! Paired runs, sweeps and samples, against `scripts/reference_comparisons.py`.

use logitmark::stats::{Estimate, Intervals, Survey, Test, Unit, differences, holm, items_needed};
use proptest::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json};

fn reference(name: &str) -> Value {
    let cases: Value = serde_json::from_str(include_str!("../fixtures/comparisons.json")).unwrap();
    cases[name].clone()
}

fn field<T: DeserializeOwned>(case: &Value, name: &str) -> T {
    from_value(case[name].clone()).unwrap()
}

fn units(values: impl IntoIterator<Item = f64>, weight: f64) -> Vec<Unit> {
    values.into_iter().map(|value| Unit { sum: value * weight, weight }).collect()
}

#[track_caller]
fn assert_matches(ours: Estimate, case: &Value, share_of_width: f64) {
    let [value, low, high]: [f64; 3] = field(case, "estimate");
    let miss = (ours.low - low).abs().max((ours.high - high).abs()) / (high - low);
    assert!((ours.value - value).abs() < 1e-12 && miss < share_of_width, "{ours:?} {case}");
}

#[track_caller]
fn assert_paired(changes: &[Vec<Unit>], case: &Value, method: &str, test: Test) {
    let intervals = Intervals { resamples: 20_000, ..Intervals::default() };
    let ours = intervals.difference(changes, 1.0).unwrap();
    assert_eq!(json!(ours.method), method, "{case}");
    assert_matches(ours, case, if method == "score" { 1e-4 } else { 0.02 });
    let (ours, theirs) = (intervals.significance(changes), field::<f64>(case, "p_value"));
    let tolerance = if test == Test::McNemar { 1e-10 } else { 0.01 };
    assert!(ours.test == test && (ours.p_value - theirs).abs() < tolerance, "{ours:?} {case}");
}

#[test]
fn differences_and_tests_match_scipy_and_statsmodels() {
    for case in reference("paired").as_array().unwrap() {
        let is_macro = case["average"] == "macro";
        let subject = |[fell, stayed, rose]: [usize; 3]| {
            let values = [vec![-1.0; fell], vec![0.0; stayed], vec![1.0; rose]].concat();
            let weight = if is_macro { 1.0 / values.len() as f64 } else { 1.0 };
            units(values, weight)
        };
        let changes: Vec<_> = field::<Vec<_>>(case, "subjects").into_iter().map(subject).collect();
        let test = if is_macro { Test::Permutation } else { Test::McNemar };
        assert_paired(&changes, case, case["method"].as_str().unwrap(), test);
    }
    let case = reference("clustered");
    let clusters =
        field::<Vec<f64>>(&case, "sums").into_iter().zip(field::<Vec<f64>>(&case, "parts"));
    let changes = clusters.map(|(sum, weight)| Unit { sum, weight }).collect();
    assert_paired(&[changes], &case, "bootstrap", Test::Permutation);
}

#[test]
fn holm_matches_statsmodels_and_the_sample_size_matches_millers_example() {
    let [raw, adjusted]: [Vec<f64>; 2] = from_value(reference("holm")).unwrap();
    assert_eq!(holm(&raw), adjusted);
    assert_eq!(items_needed(1.0 / 9.0, 0.03, 0.05), 969);
}

#[test]
fn a_sweep_matches_the_analysis_of_variance_and_seeds_are_no_extra_items() {
    let (case, intervals) = (reference("sweep"), Intervals::default());
    let marks: Vec<Vec<f64>> = field(&case, "marks");
    let seeds: Vec<_> = marks.iter().map(|marks| vec![units(marks.clone(), 1.0)]).collect();
    let sweep = intervals.sweep(&seeds, 1.0).unwrap();
    let means = units((0..60).map(|at| marks.iter().map(|seed| seed[at]).sum::<f64>() / 4.0), 1.0);
    let items_only = intervals.sweep(&[vec![means.clone()], vec![means]], 1.0).unwrap().mean;
    let reach = |mean: Estimate| (mean.high - mean.value).powi(2);
    for (name, ours) in [
        ("standard_deviation", sweep.standard_deviation),
        ("share_of_seeds", sweep.variance_shares.seeds),
        ("seed_reach", (reach(sweep.mean) - reach(items_only)).sqrt()),
    ] {
        assert!((ours - field::<f64>(&case, name)).abs() < 1e-8, "{name}: {ours}");
    }

    let same = vec![vec![units((0..26).map(|at| f64::from(at < 9)), 1.0)]; 10];
    let wilson = json!({"estimate": [9.0 / 26.0, 0.194122303, 0.537794288]});
    assert_matches(intervals.sweep(&same, 1.0).unwrap().mean, &wilson, 1e-6);
    assert_eq!(intervals.sweep(&same[..1], 1.0), None);
}

#[test]
fn a_sample_matches_wilson_with_the_finite_population_correction() {
    for case in reference("samples").as_array().unwrap() {
        let [right, items, population]: [usize; 3] = field(case, "counts");
        let seen = [units((0..items).map(|at| f64::from(at < right)), 1.0)];
        let survey = Survey::new(&[(population, 1.0)], 0);
        assert_matches(survey.estimate(&seen, 1.0, &Intervals::default()).unwrap(), case, 1e-6);
    }
    // Cochran's formula: 2,400.9 / (1 + 2,399.9 / 14,042).
    assert_eq!(Survey::new(&[(14_042, 1.0)], 0).size_for(0.02, 0.95), 2051);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn swapping_the_runs_mirrors_the_difference(
        subjects in prop::collection::vec(prop::collection::vec((0..3_u8, 0..3_u8), 1..12), 1..5),
    ) {
        let run = |pick: fn(&(u8, u8)) -> u8| -> Vec<_> {
            let values = |pairs: &Vec<_>| pairs.iter().map(|pair| f64::from(pick(pair)) / 2.0).collect();
            subjects.iter().map(values).map(|all: Vec<_>| units(all.clone(), 1.0 / all.len() as f64)).collect()
        };
        let (base, run) = (run(|pair| pair.0), run(|pair| pair.1));
        let intervals = Intervals { resamples: 200, ..Intervals::default() };
        let changes = [differences(&base, &run), differences(&run, &base)];
        let [there, back] = changes.each_ref().map(|all| intervals.difference(all, 1.0).unwrap());
        prop_assert!([-1.0, there.low, there.value, there.high, 1.0].is_sorted(), "{there:?}");
        prop_assert!(there.low < there.high && (there.low + back.high).abs() < 1e-9);
        prop_assert_eq!(intervals.significance(&changes[0]), intervals.significance(&changes[1]));
    }

    #[test]
    fn a_survey_meets_its_precision_and_ends_at_the_score(
        sizes in prop::collection::vec(1..80_usize, 1..9),
        is_macro: bool,
        precision in 0.03..0.3,
    ) {
        let subject = |&size: &usize| (size, if is_macro { 1.0 } else { size as f64 });
        let survey = Survey::new(&sizes.iter().map(subject).collect::<Vec<_>>(), 3);
        let estimate = |size: usize| {
            let mut seen = vec![Vec::new(); sizes.len()];
            for &(subject, at) in &survey.order()[..size] {
                seen[subject].push(Unit { sum: (at % 2) as f64, weight: 1.0 });
            }
            survey.estimate(&seen, 1.0, &Intervals::default()).unwrap()
        };
        let early = estimate(survey.size_for(precision, 0.95));
        prop_assert!(early.high - early.low <= 2.0 * precision * 1.05, "{early:?}");
        let whole = |(size, weight): (usize, f64)| Unit { sum: weight * (size / 2) as f64 / size as f64, weight };
        let (score, end) = (Unit::total(sizes.iter().map(subject).map(whole)), estimate(survey.order().len()));
        prop_assert!(end.low == end.high && (end.value - score.mean()).abs() < 1e-12);
    }
}

#[test]
fn seeds_that_disagree_make_a_difference_unsure() {
    // Each seed turns this many of 200 items right or, if negative, wrong.
    let noise = |changes: [i32; 3]| {
        let seed = |change: i32| {
            let sum = |item| if item < change.abs() { f64::from(change.signum()) } else { 0.0 };
            vec![(0..200).map(|item| Unit { sum: sum(item), weight: 1.0 }).collect()]
        };
        logitmark::stats::SeedNoise::of(&changes.map(seed)).unwrap()
    };
    // Student's test on 0.10, 0.05 and -0.35 alone gives 0.686.
    assert!((0.67..0.72).contains(&noise([20, 10, -70]).raise(1e-4, -0.2 / 3.0)));
    assert!(noise([-14, -14, -14]).raise(1e-4, -0.07) < 1.01e-4);
}

#[test]
fn with_many_flips_the_interval_is_the_normal_one() {
    // Of every ten items, two are lost and one is won.
    let unit = |at: usize| Unit { sum: [-1.0, -1.0, 1.0, 0.0][(at % 10).min(3)], weight: 1.0 };
    let subjects = [30_000, 9_990, 10].map(|items| (0..items).map(unit).collect());
    let intervals = Intervals { resamples: 2000, ..Intervals::default() };
    let found = intervals.difference(&subjects, 1.0).unwrap();
    let reach = 1.96 * ((0.3 - 0.1 * 0.1) / 40_000_f64).sqrt();
    for (end, expected) in [(found.low, -0.1 - reach), (found.high, -0.1 + reach)] {
        assert!((end - expected).abs() < 0.1 * reach, "{found:?}");
    }
}
