//! Kappa, win rates and Elo-scale ratings, against `scripts/reference_ratings.py` and simulations.

use logitmark::stats::{Distance, Estimate, Game, Intervals, Ratings, Unit};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::de::DeserializeOwned;
use serde_json::Value;

fn cases(name: &str) -> Vec<Value> {
    field(&serde_json::from_str(include_str!("../fixtures/ratings.json")).unwrap(), name)
}

fn field<T: DeserializeOwned>(case: &Value, name: &str) -> T {
    serde_json::from_value(case[name].clone()).unwrap()
}

fn intervals(resamples: usize) -> Intervals {
    Intervals { resamples, ..Intervals::default() }
}

fn alone<T>(things: impl IntoIterator<Item = T>) -> Vec<Vec<T>> {
    things.into_iter().map(|thing| vec![thing]).collect()
}

#[test]
fn kappa_matches_scikit_learn_and_statsmodels() {
    for case in cases("kappa") {
        let items = alone(field::<Vec<Ratings>>(&case, "ratings"));
        let nominal = intervals(2000).kappa(&items, Distance::Nominal).unwrap();
        assert!((nominal.value - field::<f64>(&case, "nominal")).abs() < 1e-12);
        if let Some(expected) = field::<Option<f64>>(&case, "quadratic") {
            let found = intervals(1).kappa(&items, Distance::Quadratic).unwrap();
            assert!((found.value - expected).abs() < 1e-12);
        }
        if let Some([low, high]) = field::<Option<[f64; 2]>>(&case, "interval") {
            assert!(
                (nominal.low - low).abs().max((nominal.high - high).abs()) < 0.01,
                "{nominal:?}"
            );
        }
    }
}

#[test]
fn kappa_needs_two_ratings_that_could_differ_and_is_never_sure() {
    let kappa = |rows: Vec<Ratings>| intervals(1000).kappa(&alone(rows), Distance::Nominal);
    assert_eq!(kappa(vec![vec![Some(3), Some(3)]; 9]), None);
    assert_eq!(kappa(vec![vec![Some(1), None], vec![None, Some(2)]]), None);
    let agreed = (0..20).map(|row| vec![Some(row % 2); 2]);
    let perfect = kappa(agreed.chain([vec![Some(0), None]]).collect()).unwrap();
    assert!(perfect.value == 1.0 && perfect.high == 1.0 && perfect.low < 0.85, "{perfect:?}");
}

#[test]
fn elo_matches_a_logistic_regression_and_jeffreys() {
    for case in cases("elo") {
        let games = field::<Vec<(usize, usize, f64)>>(&case, "games").into_iter();
        let games = alone(games.map(|(a, b, score)| Game { players: [a, b], score }));
        let expected: Vec<f64> = field(&case, "ratings");
        for (found, expected) in intervals(10).elo(expected.len(), &games).iter().zip(expected) {
            assert!((found.value - expected).abs() < 0.001, "{found:?} {expected}");
        }
    }
    for case in cases("duels") {
        let scores = [vec![1.0; field(&case, "wins")], vec![0.0; field(&case, "losses")]].concat();
        let games = alone(scores.into_iter().map(|score| Game { players: [0, 1], score }));
        let (found, [low, high]) =
            (intervals(10_000).elo(2, &games)[0], field::<[f64; 2]>(&case, "interval"));
        let slack = 0.04 * (high - low);
        assert!((found.low - low).abs() < slack && (found.high - high).abs() < slack, "{found:?}");
    }
}

/// How often each interval holds the truth, in studies of so many items.
fn coverage(items: usize, studies: usize) -> [(&'static str, f64); 5] {
    let (mut random, intervals) = (ChaCha8Rng::seed_from_u64(7), intervals(1000));
    let mut held = [0; 5];
    for study in 0..studies {
        // A rater sees the truth with this chance and otherwise guesses, so kappa is its square.
        let skill = 0.3 + 0.65 * study as f64 / studies as f64;
        let mut rate = |raters: usize| {
            let row = |_| {
                let truth = random.random_range(0..5);
                let rating = |_| {
                    Some(if random.random_bool(skill) { truth } else { random.random_range(0..5) })
                };
                (0..raters).map(rating).collect::<Ratings>()
            };
            alone((0..items).map(row))
        };
        let (two, three) = (rate(2), rate(3));
        // A fifth of the games are ties.
        let mut game = |_| {
            let won = f64::from(random.random_bool(skill));
            Game { players: [0, 1], score: if random.random_bool(0.2) { 0.5 } else { won } }
        };
        let games: Vec<Game> = (0..items).map(&mut game).collect();
        let scores = games.iter().map(|game| Unit { sum: game.score, weight: 1.0 });
        let share = 0.1 + 0.8 * skill;
        let found: [(Option<Estimate>, f64); 5] = [
            (intervals.kappa(&two, Distance::Nominal), skill * skill),
            (intervals.kappa(&two, Distance::Quadratic), skill * skill),
            (intervals.kappa(&three, Distance::Nominal), skill * skill),
            (intervals.bounded_mean(scores.collect(), (0.0, 1.0)), share),
            (
                Some(intervals.elo(2, &alone(games))[0]),
                1e3 + 200.0 * (share / (1.0 - share)).log10(),
            ),
        ];
        for (held, (found, truth)) in held.iter_mut().zip(found) {
            *held += usize::from(found.is_some_and(|e| e.low <= truth && truth <= e.high));
        }
    }
    let names = ["Cohen", "Cohen, quadratic", "Fleiss", "win rate", "Elo"];
    std::array::from_fn(|at| (names[at], held[at] as f64 / studies as f64))
}

#[test]
#[ignore = "needs some seconds in an optimized build"]
fn rating_intervals_cover_the_truth() {
    for items in [25, 100] {
        for (name, covered) in coverage(items, 1000) {
            println!("{items} items, {name}: {:.1}%", 100.0 * covered);
            assert!((0.93..0.97).contains(&covered));
        }
    }
}
