use logitmark::stats::{Estimate, Intervals, Method, Tally};
use proptest::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Deserialize;

fn estimate(intervals: &Intervals, average: &str, subjects: &[Tally]) -> Estimate {
    let estimate = if average == "micro" { Intervals::micro } else { Intervals::macro_average };
    estimate(intervals, subjects).unwrap()
}

/// One case written by `scripts/reference_intervals.py`.
#[derive(Debug, Deserialize)]
struct Reference {
    method: String,
    average: String,
    confidence: f64,
    value: f64,
    low: f64,
    high: f64,
    subjects: Vec<(u64, u64)>,
}

#[test]
fn intervals_match_scipy_and_statsmodels() {
    let cases: Vec<Reference> =
        serde_json::from_str(include_str!("../fixtures/intervals.json")).unwrap();
    assert!(!cases.is_empty());
    for case in cases {
        let subjects: Vec<Tally> =
            case.subjects.iter().map(|&(items, right)| Tally { items, right }).collect();
        let intervals = Intervals { confidence: case.confidence, resamples: 50_000, seed: 0 };
        let ours = estimate(&intervals, &case.average, &subjects);
        let (method, tolerance) = match case.method.as_str() {
            "wilson" => (Method::Wilson, 1e-6),
            _ => (Method::Bootstrap, 0.015 * (case.high - case.low)),
        };
        assert_eq!(ours.method, method, "{case:?}");
        assert!((ours.value - case.value).abs() < 1e-8, "{ours:?} {case:?}");
        assert!((ours.low - case.low).abs() < tolerance, "{ours:?} {case:?}");
        assert!((ours.high - case.high).abs() < tolerance, "{ours:?} {case:?}");
    }
}

/// The percentage of simulated exams whose interval holds the true average, and the percentage
/// whose interval was a bootstrap.
fn coverage(sizes: &[u64], average: &str, accuracies: &[f64]) -> (f64, f64) {
    const EXAMS: u64 = 2000;
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let weight = |items: u64| if average == "micro" { items as f64 } else { 1.0 };
    let total_weight: f64 = sizes.iter().copied().map(weight).sum();
    let (mut covered, mut bootstrapped) = (0, 0);
    for (seed, &centre) in (0..EXAMS).zip(accuracies.iter().cycle()) {
        let spread = 0.2_f64.min(centre).min(1.0 - centre);
        let mut truth = 0.0;
        let sit = |&items: &u64| {
            let accuracy = centre + spread * random.random_range(-1.0..1.0);
            truth += weight(items) * accuracy / total_weight;
            Tally {
                items,
                right: (0..items).map(|_| u64::from(random.random_bool(accuracy))).sum(),
            }
        };
        let subjects: Vec<Tally> = sizes.iter().map(sit).collect();
        let intervals = Intervals { resamples: 1000, seed, ..Intervals::default() };
        let found = estimate(&intervals, average, &subjects);
        covered += u64::from((found.low..=found.high).contains(&truth));
        bootstrapped += u64::from(found.method == Method::Bootstrap);
    }
    (100.0 * covered as f64 / EXAMS as f64, 100.0 * bootstrapped as f64 / EXAMS as f64)
}

/// With `--nocapture`, prints the table in `docs/statistics.md`.
#[test]
fn intervals_cover_the_truth() {
    let usual = [0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9];
    let extreme = [0.002, 0.01, 0.03, 0.97, 0.99, 0.998];
    let exam: Vec<u64> = (12..38).chain(14..39).chain([59]).collect();
    let designs: [(&str, &[u64], &str, &[f64]); 12] = [
        ("1 subject of 25", &[25], "micro", &usual),
        ("1 subject of 80", &[80], "micro", &usual),
        ("1 subject of 200", &[200], "micro", &usual),
        ("200 subjects of 1", &[1; 200], "macro", &usual),
        ("52 subjects of 2", &[2; 52], "macro", &usual),
        ("52 subjects of 4", &[4; 52], "macro", &usual),
        ("8 subjects of 16 to 24", &[16, 18, 19, 19, 19, 19, 24, 24], "macro", &usual),
        ("Subjects of 2, 9, 40 and 500", &[2, 9, 40, 500], "macro", &usual),
        ("52 subjects, 1,346 items", &exam, "micro", &usual),
        ("52 subjects, 1,346 items", &exam, "macro", &usual),
        ("1 subject of 200, near 0 or 100%", &[200], "micro", &extreme),
        ("52 subjects, 1,346 items, near 0 or 100%", &exam, "macro", &extreme),
    ];
    assert_eq!(exam.iter().sum::<u64>(), 1346);
    for (design, sizes, average, accuracies) in designs {
        let (covered, bootstrapped) = coverage(sizes, average, accuracies);
        println!("| {design} | {average} | {covered:.1}% | {bootstrapped:.0}% |");
        assert!((93.0..=97.5).contains(&covered), "{design}, {average}: {covered}");
    }
}

#[test]
fn no_items_give_no_estimate() {
    assert_eq!(Intervals::default().micro(&[]), None);
    assert_eq!(Intervals::default().macro_average(&[Tally::default()]), None);
}

fn tally() -> impl Strategy<Value = Tally> {
    let share = prop_oneof![Just(0.0), Just(1.0), 0.0..1.0];
    (prop_oneof![1..4_u64, 1..400_u64], share)
        .prop_map(|(items, share)| Tally { items, right: (items as f64 * share) as u64 })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_interval_has_width_holds_its_value_and_ignores_order(
        mut subjects in prop::collection::vec(tally(), 1..8),
        average in prop::sample::select(vec!["micro", "macro"]),
    ) {
        let intervals = Intervals { resamples: 200, ..Intervals::default() };
        let found = estimate(&intervals, average, &subjects);
        prop_assert!([0.0, found.low, found.value, found.high, 1.0].is_sorted(), "{found:?}");
        prop_assert!(found.low < found.high);
        subjects.reverse();
        prop_assert_eq!(found, estimate(&intervals, average, &subjects));
    }
}
