//! One run against the base, in one metric and group.

use rayon::prelude::*;
use serde::Serialize;

use super::measure::{Measure, Scope};
use super::sheet::Sheet;
use super::{Agreement, Question};
use crate::stats::{Estimate, Intervals, SeedNoise, Significance, Unit, holm, items_needed};

/// The smallest gap that is worth more items: a point, or 1% of a figure that is no fraction.
const LEAST_GAP: f64 = 0.01;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Comparison {
    /// The runs' names.
    pub base: String,
    pub run: String,
    #[serde(flatten)]
    pub scope: Scope,
    pub base_value: f64,
    pub value: f64,
    /// The run less the base.
    pub difference: Estimate,
    #[serde(flatten)]
    pub significance: Significance,
    /// Corrected for the command's other comparisons.
    pub p_adjusted: f64,
    pub significant: bool,
    /// The most that the interval lets the run be worse by.
    pub no_worse_than: f64,
    /// Set where the difference is not significant, and more items could show one.
    pub open: Option<Open>,
    #[serde(flatten)]
    pub agreement: Agreement,
    /// The subjects that differ significantly, corrected for their number, the worst first.
    pub subjects: Vec<Moved>,
}

/// What would settle an open question.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Open {
    pub gap: f64,
    pub items_needed: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Moved {
    pub subject: String,
    pub items: usize,
    pub difference: Estimate,
    pub p_adjusted: f64,
}

impl Comparison {
    /// It is not significant until [`Self::judge`] says so.
    pub(super) fn new<'a>(
        base: &Sheet<'a>,
        run: &Sheet<'a>,
        measure: &Measure<'a>,
        question: &Question,
    ) -> Self {
        let paired = Paired::new(base, run, measure);
        let difference = paired.difference(&question.intervals);
        let significance = paired.significance(&question.intervals);
        let scope = measure.scope.clone();
        let own_places = measure.items.iter().map(|&item| [base.own(item), run.own(item)]);
        Self {
            base: base.name.clone(),
            run: run.name.clone(),
            base_value: measure.score(base),
            value: measure.score(run),
            difference,
            significance,
            p_adjusted: significance.p_value,
            significant: false,
            no_worse_than: scope.loss(difference.low).max(scope.loss(difference.high)).max(0.0),
            open: None,
            agreement: Agreement::new([base, run], own_places),
            subjects: by_subject(base, run, measure, &question.intervals, question.alpha),
            scope,
        }
    }

    pub(super) fn judge(&mut self, p_adjusted: f64, question: &Question) {
        (self.p_adjusted, self.significant) = (p_adjusted, p_adjusted <= question.alpha);
        let gap = self.difference.value.abs().max(LEAST_GAP * self.unit());
        let items_needed = self.items_needed(gap, question.alpha, &question.intervals);
        self.open = items_needed
            .filter(|_| !self.significant)
            .map(|items_needed| Open { gap, items_needed });
    }

    /// How much worse the run is; negative if it is better.
    pub fn loss(&self) -> f64 {
        self.scope.loss(self.difference.value)
    }

    /// What a threshold is a share of: the whole for a fraction, and otherwise the base's figure.
    pub(super) fn unit(&self) -> f64 {
        if self.scope.kind.is_fraction() { 1.0 } else { self.base_value }
    }

    /// The items that it takes to find such a gap, if those are more than there are.
    pub(super) fn items_needed(&self, gap: f64, alpha: f64, intervals: &Intervals) -> Option<u64> {
        let variance = intervals.implied_variance(&self.difference, self.scope.items);
        let needed = (gap > 0.0).then(|| items_needed(variance, gap, alpha));
        needed.filter(|&needed| needed > self.scope.items as u64)
    }
}

impl Scope {
    pub(crate) fn loss(&self, difference: f64) -> f64 {
        if self.kind.is_fraction() { -difference } else { difference }
    }
}

/// Two runs in one measure, with what both the interval and the test are made from.
struct Paired<'p, 'a> {
    base: &'p Sheet<'a>,
    run: &'p Sheet<'a>,
    measure: &'p Measure<'a>,
    changes: Vec<Vec<Unit>>,
    seed_noise: Option<SeedNoise>,
}

impl<'p, 'a> Paired<'p, 'a> {
    fn new(base: &'p Sheet<'a>, run: &'p Sheet<'a>, measure: &'p Measure<'a>) -> Self {
        let (changes, seed_noise) = (measure.changes(base, run), measure.seed_noise(base, run));
        Self { base, run, measure, changes, seed_noise }
    }

    fn difference(&self, intervals: &Intervals) -> Estimate {
        let Self { base, run, measure, ref changes, seed_noise } = *self;
        let enough = "a measure has the items for an interval";
        if !measure.is_series() {
            let span = measure.span(&[base, run]);
            let over_items = intervals.difference(changes, span).expect(enough);
            let Some(noise) = seed_noise else { return over_items };
            return noise.widen(over_items, intervals.confidence).map(|end| end.clamp(-span, span));
        }
        // Perplexity is the exponential of the mean, so its difference is taken from the base's.
        let (kind, from) = (measure.scope.kind, Unit::total(measure.units(base).concat()).mean());
        let change = intervals.series_difference(&changes.concat()).expect(enough);
        change.map(|end| kind.of_mean(from + end) - kind.of_mean(from))
    }

    fn significance(&self, intervals: &Intervals) -> Significance {
        let mut found = intervals.significance(&self.changes);
        if let Some(noise) = self.seed_noise {
            found.p_value = noise.raise(found.p_value, Unit::total(self.changes.concat()).mean());
        }
        found
    }
}

/// The subjects whose corrected p-value is at most `alpha`, the worst first.
pub(super) fn by_subject<'a>(
    base: &Sheet<'a>,
    run: &Sheet<'a>,
    measure: &Measure<'a>,
    intervals: &Intervals,
    alpha: f64,
) -> Vec<Moved> {
    let subjects: Vec<_> = measure.subjects().collect();
    if subjects.len() < 2 {
        return Vec::new();
    }
    let pairs: Vec<_> =
        subjects.iter().map(|(_, subject)| Paired::new(base, run, subject)).collect();
    let p_values = pairs.par_iter().map(|paired| paired.significance(intervals).p_value);
    let adjusted = holm(&p_values.collect::<Vec<_>>());
    let found = subjects.par_iter().zip(&pairs).zip(adjusted).filter(|(_, p)| *p <= alpha);
    let found = found.map(|(((name, subject), paired), p_adjusted)| Moved {
        subject: name.to_string(),
        items: subject.scope.items,
        difference: paired.difference(intervals),
        p_adjusted,
    });
    let mut moved: Vec<Moved> = found.collect();
    let loss = |moved: &Moved| measure.scope.loss(moved.difference.value);
    moved.sort_by(|a, b| loss(b).total_cmp(&loss(a)));
    moved
}
