//! Mean grades and win rates, and Bradley and Terry's strengths on the Elo scale.

use super::bounded::{self, Drawn};
use super::reweighting::total;
use super::{Estimate, Intervals, Unit};

const MEAN_RATING: f64 = 1000.0;
/// The lead at which the odds of winning are 10 to 1.
const TENFOLD: f64 = 400.0;
const MOST_ROUNDS: usize = 10_000;
/// The relative change in strength at which a fit ends.
const SETTLED: f64 = 1e-8;

/// Two players' answers to one item.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Game {
    pub players: [usize; 2],
    /// The first one's: 1 for a win, a half for a tie, or the mean of several verdicts.
    pub score: f64,
}

impl Intervals {
    /// The weighted mean of values that lie within these bounds, if there are any.
    pub fn bounded_mean(&self, units: Vec<Unit>, bounds: (f64, f64)) -> Option<Estimate> {
        let has_weight = units.iter().any(|unit| unit.weight > 0.0);
        has_weight.then(|| bounded::estimate(&Drawn::endless(&[units]), bounds, self.confidence))
    }

    /// The ratings of two or more players, which average 1,000 and do not depend on the order of
    /// the games. An item's games are resampled together. Each pair starts with one tie, which
    /// keeps the rating of an unbeaten player finite.
    pub fn elo(&self, players: usize, items: &[Vec<Game>]) -> Vec<Estimate> {
        let width = players * players;
        let wins = |games: &[Game]| {
            let mut wins = vec![0.0; width];
            for &Game { players: [a, b], score } in games {
                wins[a * players + b] += score;
                wins[b * players + a] += 1.0 - score;
            }
            wins
        };
        let items: Vec<Vec<f64>> = items.iter().map(|games| wins(games)).collect();
        let pairs = (0..width).map(|at| [at / players, at % players]).filter(|[a, b]| a != b);
        let priors: Vec<_> = pairs.map(|players| wins(&[Game { players, score: 1.0 }])).collect();
        let ties = priors.iter().map(|prior| (prior, 0.5));
        let values = fit(players, &total(width, items.iter().map(|item| (item, 1.0)).chain(ties)));
        self.reweighted(&values, &items, &priors, |wins| fit(players, wins))
    }
}

/// The likeliest ratings, by Zermelo's iteration. `wins` has a row for each winner.
fn fit(players: usize, wins: &[f64]) -> Vec<f64> {
    let mut strengths = vec![1.0_f64; players];
    for _ in 0..MOST_ROUNDS {
        let mut change = 0.0_f64;
        for a in 0..players {
            // Newman's form of the step, which takes far fewer rounds than the classic one.
            let (mut won, mut lost) = (0.0, 0.0);
            for b in 0..players {
                let together = strengths[a] + strengths[b];
                won += wins[a * players + b] * strengths[b] / together;
                lost += wins[b * players + a] / together;
            }
            change = change.max((won / lost / strengths[a] - 1.0).abs());
            strengths[a] = won / lost;
        }
        if change < SETTLED {
            break;
        }
    }
    let mean = strengths.iter().map(|strength| strength.log10()).sum::<f64>() / players as f64;
    strengths.iter().map(|strength| MEAN_RATING + TENFOLD * (strength.log10() - mean)).collect()
}
