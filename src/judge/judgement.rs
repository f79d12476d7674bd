//! A judge's replies as figures. As JSON it is the `judge` format of `docs/judging.md`.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;

use super::figures::{by_whole, rate};
use super::query::{STANDARD_POINTS, scale};
use super::{Doubt, Duel, Question, Replies, Rubric, Source};
use crate::report::Points;
use crate::report::wording::percent;
use crate::stats::{Estimate, Intervals, Unit};

const LEAST_MASS: f64 = 0.5;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Judgement {
    pub judge: String,
    /// Where its replies are kept.
    pub file: String,
    pub rubric: String,
    /// The worst grade and the best. Unset for marks, and for two runs.
    pub scale: Option<[u8; 2]>,
    pub benchmark: String,
    pub runs: Vec<Source>,
    /// Whether the runs are finished, and every answer is graded on every dimension.
    pub complete: bool,
    /// The dimension that `groups` gives.
    pub headline: String,
    pub dimensions: IndexMap<String, Dimension>,
    pub groups: BTreeMap<String, BTreeMap<String, Dimension>>,
    /// The mean probability that a reply put on the choices.
    pub choice_mass: f64,
    pub warnings: Vec<Doubt>,
    pub intervals: Intervals,
    pub answers: Vec<Graded>,
}

/// One item's expected grades or marks or, for two runs, the first one's 1, 0.5 or 0.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Graded {
    pub id: String,
    pub grades: IndexMap<String, Option<f64>>,
}

/// The figures of one dimension, over the items that are graded on it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Dimension {
    Grades {
        items: usize,
        grade: Estimate,
    },
    Marks {
        items: usize,
        /// The share of those possible.
        points: Estimate,
        #[serde(flatten)]
        sums: Points,
    },
    Pairs {
        items: usize,
        #[serde(flatten)]
        duel: Duel,
        /// The win rate of whichever answer is shown first. A half is no bias.
        first_shown: Estimate,
        /// The share of items with the same verdict in both orders.
        consistency: Estimate,
    },
}

/// One item on one dimension: for each order, the probabilities of the choices, adding up to 1.
struct Reading<'a> {
    question: &'a Question,
    orders: Vec<Vec<f64>>,
}

impl Reading<'_> {
    fn possible(&self) -> f64 {
        self.question.points.unwrap_or(STANDARD_POINTS.into())
    }

    fn value(&self, rubric: &Rubric) -> f64 {
        if let [ab, ba] = &self.orders[..] {
            return score(&[ab[0] + ba[1], ab[1] + ba[0], ab[2] + ba[2]]);
        }
        let [worst, best] = scale(rubric, self.question);
        let grades = (worst..=best).map(f64::from).zip(&self.orders[0]);
        let expected = grades.map(|(grade, share)| grade * share).sum::<f64>();
        let expected = expected.clamp(worst.into(), best.into());
        if rubric.marks { expected / f64::from(best) * self.possible() } else { expected }
    }
}

/// The first answer's, from the weights of its win, its loss and a tie.
fn score(weights: &[f64]) -> f64 {
    let leads = |own: usize| weights[own] > weights[1 - own].max(weights[2]);
    0.5 + (f64::from(leads(0)) - f64::from(leads(1))) / 2.0
}

impl Dimension {
    fn of(readings: &[&Reading], rubric: &Rubric, intervals: &Intervals) -> Option<Self> {
        let (items, first) = (readings.len(), readings.first()?);
        let wholes = || readings.iter().map(|reading| &*reading.question.whole);
        if first.orders.len() == 2 {
            let scores: Vec<_> = wholes().zip(readings.iter().map(|it| it.value(rubric))).collect();
            let first_shown =
                readings.iter().map(|it| it.orders.iter().map(|it| score(it) / 2.0).sum());
            let agree = first_shown.clone().map(|share: f64| f64::from(share == 0.5));
            return Some(Self::Pairs {
                items,
                duel: Duel::of(&scores, intervals)?,
                first_shown: rate(wholes().zip(first_shown), intervals)?,
                consistency: rate(wholes().zip(agree), intervals)?,
            });
        }
        let weight = |reading: &Reading| if rubric.marks { reading.possible() } else { 1.0 };
        let parts = wholes().zip(readings).map(|(whole, it)| (whole, it.value(rubric), weight(it)));
        let units = by_whole(parts);
        if rubric.marks {
            let Unit { sum: earned, weight: possible } = Unit::total(units.iter().copied());
            let points = intervals.bounded_mean(units, (0.0, 1.0))?;
            return Some(Self::Marks { items, points, sums: Points { earned, possible } });
        }
        let bounds = scale(rubric, first.question).map(f64::from);
        Some(Self::Grades { items, grade: intervals.bounded_mean(units, bounds.into())? })
    }
}

impl Replies<'_> {
    /// Each item's replies: order by order, then dimension by dimension.
    fn by_item(&self) -> impl Iterator<Item = (&Question, &[Option<Vec<f64>>])> {
        let each = self.answers.runs.len() * self.rubric.dimensions.len();
        self.answers.questions.iter().zip(self.probabilities.chunks(each))
    }

    /// For each item, unless a request failed or its reply held no choice.
    fn readings(&self, dimension: usize) -> Vec<Option<Reading<'_>>> {
        let normalized = |reply: &Option<Vec<f64>>| {
            let reply = reply.as_ref().filter(|reply| mass(reply) > 0.0)?;
            let mass = mass(reply);
            Some(reply.iter().map(|share| share / mass).collect())
        };
        let readings = self.by_item().map(|(question, replies)| {
            let orders = replies.iter().skip(dimension).step_by(self.rubric.dimensions.len());
            Some(Reading { question, orders: orders.map(normalized).collect::<Option<_>>()? })
        });
        readings.collect()
    }

    fn doubts(&self, choice_mass: f64) -> Vec<Doubt> {
        let ids = |applies: &dyn Fn(Option<f64>) -> bool| {
            let has = |replies: &[Option<Vec<f64>>]| {
                replies.iter().any(|reply| applies(reply.as_deref().map(mass)))
            };
            self.by_item().filter(|(_, all)| has(all)).map(|(it, _)| it.id.clone()).collect()
        };
        let cause = self.failures.values().next().map(|error| format!("{error:#}"));
        let failed = format!("left out where a request failed: {}.", cause.unwrap_or_default());
        let unparsed = "left out where the judge's reply did not open with one of the choices. \
                        For a judge that thinks first, pass --text-only.";
        let unsure = format!(
            "the judge put less than half of its probability on the choices ({} over all items), \
             so it may not be following the task.",
            percent(choice_mass)
        );
        let is_low = |mass: Option<f64>| mass.is_some_and(|mass| mass > 0.0 && mass < LEAST_MASS);
        let doubts = [
            Doubt::about("failed_requests", &failed, ids(&|mass| mass.is_none())),
            Doubt::about("unparsed", unparsed, ids(&|mass| mass == Some(0.0))),
            Doubt::about("low_choice_mass", &unsure, ids(&is_low)),
        ];
        self.answers.doubts.iter().cloned().chain(doubts.into_iter().flatten()).collect()
    }
}

fn mass(reply: &[f64]) -> f64 {
    reply.iter().sum()
}

impl Judgement {
    pub fn new(replies: &Replies, intervals: &Intervals) -> Self {
        let Replies { answers, rubric, .. } = *replies;
        let names = || rubric.dimensions.keys().cloned();
        let readings: Vec<_> = (0..names().len()).map(|at| replies.readings(at)).collect();
        let figures = |(name, readings): (String, &Vec<Option<Reading>>)| {
            let readings: Vec<&Reading> = readings.iter().flatten().collect();
            Some((name, Dimension::of(&readings, rubric, intervals)?))
        };
        let graded = |(place, question): (usize, &Question)| {
            let values = readings.iter().map(|all| all[place].as_ref().map(|it| it.value(rubric)));
            Graded { id: question.id.clone(), grades: names().zip(values).collect() }
        };
        let masses: Vec<f64> = replies.probabilities.iter().flatten().map(|it| mass(it)).collect();
        let choice_mass = masses.iter().sum::<f64>() / masses.len().max(1) as f64;
        let has_scale = !rubric.marks && answers.runs.len() == 1;
        let mut judgement = Self {
            judge: replies.judge.clone(),
            file: replies.file.clone(),
            rubric: rubric.name.clone(),
            scale: answers.questions.first().filter(|_| has_scale).map(|it| scale(rubric, it)),
            benchmark: answers.benchmark.clone(),
            runs: answers.runs.clone(),
            complete: answers.complete && readings.iter().flatten().all(Option::is_some),
            headline: rubric.dimensions.keys()[rubric.headline()].clone(),
            dimensions: names().zip(&readings).filter_map(figures).collect(),
            groups: groups(&readings[rubric.headline()], rubric, intervals),
            choice_mass,
            warnings: replies.doubts(choice_mass),
            intervals: *intervals,
            answers: answers.questions.iter().enumerate().map(graded).collect(),
        };
        judgement.warnings.extend(judgement.position_bias());
        judgement
    }

    fn position_bias(&self) -> Option<Doubt> {
        let Dimension::Pairs { first_shown, .. } = self.dimensions.get(&self.headline)? else {
            return None;
        };
        let message = format!(
            "the answer shown first wins {} of the time. Judging in both orders keeps that from \
             favouring either run, but such a judge may see little else.",
            percent(first_shown.value)
        );
        (first_shown.low > 0.5 || first_shown.high < 0.5)
            .then(|| Doubt::new("position_bias", message))
    }
}

fn groups(
    readings: &[Option<Reading>],
    rubric: &Rubric,
    intervals: &Intervals,
) -> BTreeMap<String, BTreeMap<String, Dimension>> {
    let mut members: BTreeMap<&(String, String), Vec<&Reading>> = BTreeMap::new();
    for reading in readings.iter().flatten() {
        for group in &reading.question.groups {
            members.entry(group).or_default().push(reading);
        }
    }
    let mut groups: BTreeMap<String, BTreeMap<String, Dimension>> = BTreeMap::new();
    for ((kind, name), members) in members {
        let figures = Dimension::of(&members, rubric, intervals);
        groups.entry(kind.clone()).or_default().extend(figures.map(|it| (name.clone(), it)));
    }
    groups
}
