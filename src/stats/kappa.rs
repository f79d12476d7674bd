//! How far raters agree beyond chance: 1 less their disagreement over what chance would give.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use super::reweighting::total;
use super::{Estimate, Intervals};

/// What each rater gave one answer: a category's place on the scale, or nothing.
pub type Ratings = Vec<Option<usize>>;

/// How much two ratings disagree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Distance {
    /// All misses count alike.
    Nominal,
    /// A miss counts by its square, for ordered categories.
    Quadratic,
}

impl Distance {
    fn between(self, a: usize, b: usize) -> f64 {
        match self {
            Self::Nominal => f64::from(a != b),
            Self::Quadratic => (a.abs_diff(b) as f64).powi(2),
        }
    }

    /// The mean distance of two independent raters, each with its share of every category.
    fn by_chance(self, totals: &[f64]) -> f64 {
        let (first, second) = totals[SHARES..].split_at((totals.len() - SHARES) / 2);
        let from = |(a, share): (usize, &f64)| -> f64 {
            second.iter().enumerate().map(|(b, other)| share * other * self.between(a, b)).sum()
        };
        first.iter().enumerate().map(from).sum::<f64>() / totals[ANSWERS].powi(2)
    }
}

// Places in the totals. The shares are the first rater's, then the second's.
const ANSWERS: usize = 0;
const DISAGREEMENT: usize = 1;
const SHARES: usize = 2;

impl Intervals {
    /// Cohen's kappa for two raters, and Fleiss's for more, over the answers that have two
    /// ratings. An item's answers are resampled together. There is none if all ratings are the same.
    pub fn kappa(&self, items: &[Vec<Ratings>], distance: Distance) -> Option<Estimate> {
        let categories = items.iter().flatten().flatten().flatten().max()? + 1;
        let width = SHARES + 2 * categories;
        let of_item = |answers: &Vec<Ratings>| {
            let mut terms = vec![0.0; width];
            answers.iter().for_each(|ratings| add(&mut terms, ratings, categories, distance));
            (terms[ANSWERS] > 0.0).then_some(terms)
        };
        let items: Vec<Vec<f64>> = items.iter().filter_map(of_item).collect();
        let totals = total(width, items.iter().map(|item| (item, 1.0)));
        let chance = Some(distance.by_chance(&totals)).filter(|&chance| chance > 0.0)?;
        let kappa = |totals: &[f64]| {
            vec![1.0 - totals[DISAGREEMENT] / totals[ANSWERS] / distance.by_chance(totals)]
        };
        // One made-up answer is agreed on, and one is missed as far as chance misses.
        let priors = [0.0, chance / Distance::Nominal.by_chance(&totals)].map(|disagreement| {
            let mut prior: Vec<f64> = totals.iter().map(|sum| sum / totals[ANSWERS]).collect();
            prior[DISAGREEMENT] = disagreement;
            prior
        });
        self.widened(items.len()).reweighted(&kappa(&totals), &items, &priors, kappa).pop()
    }

    /// Reweighting few items understates their spread, and takes it as known. The percentiles of
    /// this level reach as far as Student's t would.
    fn widened(&self, items: usize) -> Self {
        let freedom = items.max(2) as f64 - 1.0;
        let student = StudentsT::new(0.0, 1.0, freedom).expect("the freedom is positive");
        let reach =
            student.inverse_cdf((1.0 + self.confidence) / 2.0) * (1.0 + 2.0 / freedom).sqrt();
        Self { confidence: 2.0 * Normal::standard().cdf(reach) - 1.0, ..*self }
    }
}

/// Adds the mean over an answer's pairs of raters. Cohen tells the two apart, and Fleiss does not.
fn add(terms: &mut [f64], ratings: &Ratings, categories: usize, distance: Distance) {
    let given: Vec<usize> = ratings.iter().flatten().copied().collect();
    let places = (0..given.len()).flat_map(|a| (0..given.len()).map(move |b| (a, b)));
    let pairs = places.filter(|(a, b)| if ratings.len() == 2 { a < b } else { a != b });
    let share = 1.0 / pairs.clone().count() as f64;
    for (a, b) in pairs.map(|(a, b)| (given[a], given[b])) {
        terms[ANSWERS] += share;
        terms[DISAGREEMENT] += share * distance.between(a, b);
        terms[SHARES + a] += share;
        terms[SHARES + categories + b] += share;
    }
}
