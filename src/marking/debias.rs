//! Takes a model's liking for some letters out of its single-choice answers.

use std::collections::HashMap;

use crate::benchmark::design::{self, Correction, places};
use crate::dataset::Item;
use crate::record::{Record, Run};
use crate::stats::softmax;

/// The records of [`Run::records`] with corrected `logprobs`, if the run has what that takes.
pub fn corrected(run: &Run, correction: Correction) -> Option<Vec<Record>> {
    match correction {
        // A written answer has no probabilities.
        _ if run.manifest.benchmark.scoring.check.is_some() => None,
        Correction::Pride => pride(run),
        Correction::Contextual => contextual(run),
    }
}

/// Zheng et al. (2024). Over all rotations every letter has every option once, so what sets the
/// letters' mean log-probabilities apart is the letters alone.
fn pride(run: &Run) -> Option<Vec<Record>> {
    let design = &run.manifest.variation.design;
    if !design.cyclic && !design.debias.contains(&Correction::Pride) {
        return None;
    }
    let (items, mut records): (Vec<&Item>, Vec<Record>) =
        run.records().map(|(item, record)| (item, record.clone())).unzip();
    let probes = design::probes(items.iter().copied().enumerate(), run.manifest.benchmark.scoring);
    let mut rotations = HashMap::<&str, Vec<&Record>>::new();
    run.rotations().for_each(|record| rotations.entry(&record.id).or_default().push(record));

    let mut priors = HashMap::<usize, Vec<Vec<f64>>>::new();
    for &probe in &probes {
        let options = items[probe].options.len();
        let orders = rotations.get(&*items[probe].id).filter(|orders| orders.len() == options)?;
        let by_letter =
            |record: &&Record| places(&record.order).map(|at| record.logprobs[at]).collect();
        priors
            .entry(options)
            .or_default()
            .push(softmax(&mean(orders.iter().map(by_letter).collect())));
        let by_option = mean(orders.iter().map(|record| softmax(&record.logprobs)).collect());
        records[probe].logprobs = by_option.into_iter().map(f64::ln).collect();
    }
    let priors: HashMap<_, _> =
        priors.into_iter().map(|(options, each)| (options, mean(each))).collect();
    for (at, record) in records.iter_mut().enumerate() {
        if !items[at].multi && probes.binary_search(&at).is_err() {
            priors.get(&record.logprobs.len()).into_iter().for_each(|prior| divide(record, prior));
        }
    }
    (!priors.is_empty()).then_some(records)
}

/// Zhao et al. (2021).
fn contextual(run: &Run) -> Option<Vec<Record>> {
    let variation = &run.manifest.variation;
    let priors =
        variation.priors.iter().map(|prior| ((&*prior.subject, prior.probabilities.len()), prior));
    let priors: HashMap<_, _> = priors.collect();
    let correct = |(item, record): (&Item, &Record)| {
        let mut record = record.clone();
        if !item.multi {
            divide(&mut record, &priors.get(&(&*item.subject, item.options.len()))?.probabilities);
        }
        Some(record)
    };
    let is_wanted = variation.design.debias.contains(&Correction::Contextual);
    is_wanted.then(|| run.records().map(correct).collect())?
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
