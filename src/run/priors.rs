//! Measures the letters' probabilities on questions without content, for contextual calibration.

use std::collections::HashSet;

use anyhow::Result;

use super::plan::Task;
use super::session::Meter;
use crate::dataset::{Item, Items};
use crate::record::Prior;

/// Those of Zhao et al. (2021). Each stands for the question and for every option.
const NO_CONTENT: [&str; 3] = ["N/A", "", "[MASK]"];

/// Three for each subject and count of options that the single-choice items have.
pub(super) fn blanks(items: &Items) -> Items {
    let mut seen = HashSet::new();
    let kinds = items
        .stream()
        .filter(|item| !item.multi && seen.insert((item.subject.clone(), item.options.len())));
    let blank = |item: &Item, text: &str| Item {
        id: format!("{}/blank", item.subject),
        subject: item.subject.clone(),
        question: text.into(),
        options: vec![text.into(); item.options.len()],
        option_kind: item.option_kind,
        ..Item::default()
    };
    kinds.flat_map(|item| NO_CONTENT.map(|text| blank(&item, text))).collect()
}

pub(super) fn measure(tasks: &[Task], meter: &mut Meter) -> Result<Vec<Prior>> {
    let items: Vec<Item> = tasks.iter().map(|task| task.item().into_owned()).collect();
    let mut results = vec![Vec::new(); tasks.len()];
    meter.score(
        tasks.len(),
        |at| items[at].id.clone(),
        |at| tasks[at].request(),
        |batch| {
            batch.into_iter().for_each(|scored| results[scored.index] = scored.logprobs);
            Ok(())
        },
    )?;
    let prior = |(results, items): (&[Vec<f64>], &[Item])| {
        let sum = |letter| {
            results.iter().map(|logprobs: &Vec<f64>| f64::exp(logprobs[letter])).sum::<f64>()
        };
        let sums: Vec<f64> =
            (0..items[0].options.len()).map(|letter| sum(letter).max(f64::MIN_POSITIVE)).collect();
        let total: f64 = sums.iter().sum();
        let probabilities = sums.iter().map(|sum| sum / total).collect();
        Prior { subject: items[0].subject.clone(), probabilities }
    };
    Ok(results.chunks(NO_CONTENT.len()).zip(items.chunks(NO_CONTENT.len())).map(prior).collect())
}
