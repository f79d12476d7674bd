//! The figures of a classification set.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::dataset::{Item, OptionKind, letter};
use crate::marking::Outcome;
use crate::stats::{Estimate, Intervals, Tally};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Class {
    /// Those whose key it is.
    pub items: u64,
    /// Unset if the class was never predicted.
    pub precision: Option<Estimate>,
    /// Unset if it is no item's key.
    pub recall: Option<Estimate>,
    pub f1: Option<f64>,
    /// Its row of the confusion matrix: how many of its items were given each class.
    pub predicted: IndexMap<String, u64>,
}

/// The keys and predictions of the marked items that have labels.
#[derive(Default)]
pub(crate) struct Labels {
    pub names: IndexSet<String>,
    /// As places in `names`.
    pub pairs: Vec<(usize, usize)>,
}

impl Labels {
    pub fn add(&mut self, Outcome { item, mark, .. }: &Outcome) {
        let key = item.answer.as_ref().and_then(|key| label(item, key));
        if let Some((key, predicted)) = key.zip(label(item, &mark.prediction)) {
            self.names.extend(item.options.iter().cloned());
            self.pairs.extend(self.names.get_index_of(key).zip(self.names.get_index_of(predicted)));
        }
    }
}

/// The classes, and their macro F1.
pub(super) fn classes(
    Labels { names, pairs }: Labels,
    intervals: &Intervals,
) -> (IndexMap<String, Class>, Option<Estimate>) {
    let mut counts = vec![vec![0; names.len()]; names.len()];
    pairs.iter().for_each(|&(key, predicted)| counts[key][predicted] += 1);
    let class = |(at, row): (usize, &Vec<u64>)| {
        let (right, items) = (row[at], row.iter().sum());
        let picks: u64 = counts.iter().map(|row| row[at]).sum();
        let class = Class {
            items,
            precision: intervals.micro(&[Tally { items: picks, right }]),
            recall: intervals.micro(&[Tally { items, right }]),
            f1: (items + picks > 0).then(|| 2.0 * right as f64 / (items + picks) as f64),
            predicted: names.iter().map(ToString::to_string).zip(row.iter().copied()).collect(),
        };
        (names[at].clone(), class)
    };
    (counts.iter().enumerate().map(class).collect(), intervals.macro_f1(&pairs))
}

/// The class that the letter stands for, if the item has classes.
pub(crate) fn label<'a>(item: &'a Item, answer: &str) -> Option<&'a String> {
    let option = (0..item.options.len()).find(|&option| answer.chars().eq([letter(option)]))?;
    (item.option_kind == OptionKind::Labels).then(|| &item.options[option])
}
