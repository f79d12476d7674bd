//! People's ratings as figures. As JSON it is the `rate report` format of `docs/judging.md`.

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;

use super::key::Shown;
use super::{Key, Rater};
use crate::dataset::first_few;
use crate::judge::figures::{by_whole, rate};
use crate::judge::{Doubt, Duel, Source};
use crate::stats::{Distance, Estimate, Game, Intervals, Ratings, Unit};

/// Raters who agree on every one of so many ratings have hardly worked alone.
const SUSPICIOUS_RATINGS: usize = 50;
/// A's score, by the place of the verdict.
const SCORES: [f64; 3] = [1.0, 0.0, 0.5];

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Summary {
    pub benchmark: String,
    pub runs: Vec<Source>,
    /// The worst rating and the best. Unset for pairs.
    pub scale: Option<[u8; 2]>,
    /// How many cells a sheet has to fill.
    pub cells: usize,
    /// How many each rater filled, of those who filled any.
    pub raters: IndexMap<String, usize>,
    /// Whether every cell has a rating from someone.
    pub complete: bool,
    pub dimensions: IndexMap<String, Dimension>,
    pub warnings: Vec<Doubt>,
    pub intervals: Intervals,
}

/// Runs are given by their places in the summary's.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Dimension {
    pub means: Vec<Mean>,
    pub pairs: Vec<Pairing>,
    /// One for each run, or none unless every pair of them is rated.
    pub elo: Vec<Estimate>,
    /// The win rate of whichever answer is A. A half is no bias.
    pub first_shown: Option<Estimate>,
    pub agreement: Option<Agreement>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Mean {
    pub run: usize,
    pub items: usize,
    pub mean: Estimate,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Pairing {
    pub run: usize,
    pub against: usize,
    #[serde(flatten)]
    pub duel: Duel,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Agreement {
    /// `Cohen` or `Fleiss`.
    pub statistic: &'static str,
    /// Those with two ratings or more.
    pub rows: usize,
    pub kappa: Estimate,
    /// With quadratic weights. Unset for pairs.
    pub weighted_kappa: Option<Estimate>,
}

/// A row that someone has rated on one dimension.
struct Rated<'a> {
    shown: &'a Shown,
    ratings: Ratings,
    /// The raters' mean: of the rating or, for a pair, of A's score.
    value: f64,
}

impl Summary {
    pub fn new(key: &Key, sheets: &[Rater], intervals: &Intervals) -> Self {
        let (raters, empty): (Vec<_>, Vec<_>) = sheets.iter().partition(|it| it.given() > 0);
        let dimension = |(at, name): (usize, &String)| {
            (name.clone(), Dimension::of(key, &rated(key, &raters, at), intervals))
        };
        let dimensions: Vec<_> = key.dimensions.par_iter().enumerate().map(dimension).collect();
        let lacks = |row: usize, at: usize| raters.iter().all(|it| it.ratings[row][at].is_none());
        let rows = key.rows.values().enumerate();
        let unrated = rows.filter(|(row, _)| (0..key.dimensions.len()).any(|at| lacks(*row, at)));
        let mut unrated: Vec<String> = unrated.map(|(_, shown)| shown.id.clone()).collect();
        unrated.dedup();
        let complete = unrated.is_empty();
        let doubts = [
            Doubt::about("unrated", "left out where nobody gave a rating.", unrated),
            (!empty.is_empty()).then(|| {
                let names = first_few(empty.iter().map(|sheet| &sheet.name));
                Doubt::new("empty_sheets", format!("nothing is filled in on {names}."))
            }),
            copies(&raters),
        ];
        Self {
            benchmark: key.benchmark.clone(),
            runs: key.runs.clone(),
            scale: key.scale,
            cells: key.rows.len() * key.dimensions.len(),
            raters: raters.iter().map(|rater| (rater.name.clone(), rater.given())).collect(),
            complete,
            dimensions: dimensions.into_iter().collect(),
            warnings: key.warnings.iter().cloned().chain(doubts.into_iter().flatten()).collect(),
            intervals: *intervals,
        }
    }
}

fn copies(raters: &[&Rater]) -> Option<Doubt> {
    let mut pairs = pairs(raters.len()).map(|pair| pair.map(|at| raters[at]));
    let [a, b] = pairs.find(|[a, b]| a.ratings == b.ratings && a.given() >= SUSPICIOUS_RATINGS)?;
    let message =
        format!("{} and {} have all the same ratings: one may be a copy.", a.name, b.name);
    Some(Doubt::new("same_ratings", message))
}

fn pairs(count: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..count).flat_map(move |a| (a + 1..count).map(move |b| [a, b]))
}

fn rated<'a>(key: &'a Key, raters: &[&Rater], dimension: usize) -> Vec<Rated<'a>> {
    let value = |place: usize| match key.scale {
        Some([worst, _]) => f64::from(worst) + place as f64,
        None => SCORES[place],
    };
    let rows = key.rows.values().enumerate().filter_map(|(row, shown)| {
        let ratings: Ratings = raters.iter().map(|rater| rater.ratings[row][dimension]).collect();
        let given = ratings.iter().flatten().map(|&place| Unit { sum: value(place), weight: 1.0 });
        let total = Unit::total(given);
        (total.weight > 0.0).then(|| Rated { shown, ratings, value: total.mean() })
    });
    rows.collect()
}

impl Dimension {
    fn of(key: &Key, rows: &[Rated], intervals: &Intervals) -> Self {
        let runs = key.runs.len();
        let items = rows.chunk_by(|a, b| a.shown.id == b.shown.id);
        let games: Vec<(&str, Game)> = items.flat_map(games).collect();
        let pairing = |[run, against]: [usize; 2]| {
            let theirs = games.iter().filter(|(_, game)| game.players == [run, against]);
            let scores: Vec<_> = theirs.map(|(whole, game)| (*whole, game.score)).collect();
            Some(Pairing { run, against, duel: Duel::of(&scores, intervals)? })
        };
        let mut figures = Self {
            pairs: pairs(runs).filter_map(pairing).collect(),
            agreement: Agreement::of(rows, key.scale.is_some(), intervals),
            ..Self::default()
        };
        if runs > 1 && figures.pairs.len() == pairs(runs).count() {
            let wholes = games.chunk_by(|a, b| a.0 == b.0);
            let wholes: Vec<_> = wholes.map(|all| all.iter().map(|it| it.1).collect()).collect();
            figures.elo = intervals.elo(runs, &wholes);
        }
        let Some(scale) = key.scale else {
            figures.first_shown =
                rate(rows.iter().map(|it| (&*it.shown.whole, it.value)), intervals);
            return figures;
        };
        let mean = |run: usize| {
            let its = || rows.iter().filter(|row| row.shown.runs == [run]);
            let units = by_whole(its().map(|row| (&*row.shown.whole, row.value, 1.0)));
            let mean = intervals.bounded_mean(units, scale.map(f64::from).into())?;
            Some(Mean { run, items: its().count(), mean })
        };
        Self { means: (0..runs).filter_map(mean).collect(), ..figures }
    }
}

/// One item's, each with the earlier run first.
fn games<'a>(rows: &[Rated<'a>]) -> Vec<(&'a str, Game)> {
    let game = |[a, b]: [usize; 2], score: f64| {
        let score = if a < b { score } else { 1.0 - score };
        (&*rows[0].shown.whole, Game { players: [a.min(b), a.max(b)], score })
    };
    if rows[0].shown.runs.len() == 2 {
        return rows
            .iter()
            .map(|it| game([it.shown.runs[0], it.shown.runs[1]], it.value))
            .collect();
    }
    // Each rater who rated both answers prefers the higher, so that nobody's harshness decides.
    let compared = pairs(rows.len()).filter_map(|pair| {
        let [a, b] = pair.map(|at| &rows[at]);
        let both = a.ratings.iter().zip(&b.ratings).filter_map(|(a, b)| a.zip(*b));
        let score = |(a, b): (usize, usize)| (f64::from(a > b) + f64::from(a >= b)) / 2.0;
        let total = Unit::total(both.map(|both| Unit { sum: score(both), weight: 1.0 }));
        (total.weight > 0.0).then(|| game([a.shown.runs[0], b.shown.runs[0]], total.mean()))
    });
    compared.collect()
}

impl Agreement {
    fn of(rows: &[Rated], is_ordered: bool, intervals: &Intervals) -> Option<Self> {
        let wholes = rows.chunk_by(|a, b| a.shown.whole == b.shown.whole);
        let wholes: Vec<Vec<Ratings>> =
            wholes.map(|all| all.iter().map(|row| row.ratings.clone()).collect()).collect();
        let weighted = || intervals.kappa(&wholes, Distance::Quadratic);
        Some(Self {
            statistic: if rows.first()?.ratings.len() == 2 { "Cohen" } else { "Fleiss" },
            rows: rows.iter().filter(|row| row.ratings.iter().flatten().count() > 1).count(),
            kappa: intervals.kappa(&wholes, Distance::Nominal)?,
            weighted_kappa: is_ordered.then(weighted).flatten(),
        })
    }
}
