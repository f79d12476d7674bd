//! Takes a model's liking for some letters out of its single-choice answers.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::benchmark::design::{self, Correction, places};
use crate::dataset::Item;
use crate::record::{Record, Run};
use crate::stats::softmax;

/// Corrects the `logprobs` of a run's first seed and order.
pub enum Corrector<'a> {
    Pride {
        /// By the count of options.
        priors: HashMap<usize, Vec<f64>>,
        /// The mean over all rotations, by the item's place.
        probes: HashMap<usize, Vec<f64>>,
    },
    /// The priors, by subject and count of options.
    Contextual(HashMap<(&'a str, usize), &'a [f64]>),
}

impl<'a> Corrector<'a> {
    /// Unset unless the run has what the correction takes.
    pub fn new(run: &'a Run, correction: Correction) -> Option<Self> {
        match correction {
            // A written answer has no probabilities.
            _ if run.manifest.benchmark.scoring.check.is_some() => None,
            Correction::Pride => Self::pride(run),
            Correction::Contextual => Self::contextual(run),
        }
    }

    /// Zheng et al. (2024). Over all rotations every letter has every option once, so what sets the
    /// letters' mean log-probabilities apart is the letters alone.
    fn pride(run: &Run) -> Option<Self> {
        let design = &run.manifest.variation.design;
        if !design.cyclic && !design.debias.contains(&Correction::Pride) {
            return None;
        }
        let scored = run.items.stream().enumerate();
        let scored = scored.filter(|&(place, _)| run.records_of(place).next().is_some());
        let (mut priors, mut probes) = (HashMap::<usize, Vec<Vec<f64>>>::new(), HashMap::new());
        for probe in design::probes(scored, run.manifest.benchmark.scoring) {
            let options = run.items.read(probe).options.len();
            let orders =
                Some(Vec::from_iter(run.rotations(probe))).filter(|all| all.len() == options)?;
            let by_letter = |record: &Cow<Record>| {
                places(&record.order).map(|at| record.logprobs[at]).collect()
            };
            priors
                .entry(options)
                .or_default()
                .push(softmax(&mean(orders.iter().map(by_letter).collect())));
            let by_option = mean(orders.iter().map(|record| softmax(&record.logprobs)).collect());
            probes.insert(probe, by_option.into_iter().map(f64::ln).collect());
        }
        let priors = priors.into_iter().map(|(options, each)| (options, mean(each))).collect();
        (!probes.is_empty()).then_some(Self::Pride { priors, probes })
    }

    /// Zhao et al. (2021).
    fn contextual(run: &'a Run) -> Option<Self> {
        let variation = &run.manifest.variation;
        let priors = variation.priors.iter();
        let priors = priors
            .map(|prior| ((&*prior.subject, prior.probabilities.len()), &*prior.probabilities));
        let is_wanted = variation.design.debias.contains(&Correction::Contextual);
        is_wanted.then(|| Self::Contextual(priors.collect()))
    }

    /// The record of the item in this place. Unset if its prior is still to be measured.
    pub fn correct(&self, place: usize, item: &Item, mut record: Record) -> Option<Record> {
        match self {
            _ if item.multi => {}
            Self::Pride { probes, .. } if probes.contains_key(&place) => {
                record.logprobs.clone_from(&probes[&place]);
            }
            Self::Pride { priors, .. } => {
                priors
                    .get(&item.options.len())
                    .into_iter()
                    .for_each(|prior| divide(&mut record, prior));
            }
            Self::Contextual(priors) => {
                divide(&mut record, priors.get(&(&*item.subject, item.options.len()))?);
            }
        }
        Some(record)
    }
}

/// `prior` follows the letters as shown.
fn divide(record: &mut Record, prior: &[f64]) {
    for (option, probability) in places(&record.order).zip(prior) {
        record.logprobs[option] -= probability.max(f64::MIN_POSITIVE).ln();
    }
}

fn mean(rows: Vec<Vec<f64>>) -> Vec<f64> {
    let column = |at: usize| rows.iter().map(|row| row[at]).sum::<f64>() / rows.len() as f64;
    (0..rows[0].len()).map(column).collect()
}
