//! How the keys fall, and what a model could score without reading the questions.

use std::collections::BTreeMap;

use serde::Serialize;
use statrs::distribution::{ChiSquared, ContinuousCDF};

use crate::dataset::{Item, Items, MAX_OPTIONS, OptionKind, letter};

/// The chi-squared test does not hold for a letter that is expected less often.
const LEAST_EXPECTED: f64 = 5.0;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Keys {
    /// The questions that have one.
    pub keyed: usize,
    /// How many keys name each letter, or each class.
    pub counts: BTreeMap<String, usize>,
    /// How many keys name one option, two, and so on.
    pub sizes: BTreeMap<usize, usize>,
    /// The most frequent whole key, and the fraction that always answering it gets right.
    pub commonest: Option<(String, f64)>,
    /// Of the single-choice questions with one longest option, the fraction in which that is right.
    pub longest_option_right: Option<f64>,
    /// Pearson's test of the single-choice keys against an even spread over each item's options.
    pub balance_p_value: Option<f64>,
}

impl Keys {
    pub(super) fn of(items: &Items) -> Self {
        let (mut keys, mut single) = (Self::default(), SingleChoices::default());
        let mut whole_keys = BTreeMap::<String, usize>::new();
        for item in items.stream().filter(|item| item.answer.is_some() && !item.is_free_form()) {
            keys.keyed += 1;
            let name = |place: usize| match item.option_kind {
                OptionKind::Labels => item.options[place].clone(),
                _ => letter(place).into(),
            };
            item.key_places().for_each(|at| *keys.counts.entry(name(at)).or_default() += 1);
            *keys.sizes.entry(item.key_places().count()).or_default() += 1;
            *whole_keys.entry(item.key_places().map(name).collect()).or_default() += 1;
            if !item.multi && item.option_kind != OptionKind::Labels {
                single.add(&item);
            }
        }
        let commonest = whole_keys.into_iter().rev().max_by_key(|(_, count)| *count);
        keys.commonest = commonest.map(|(key, count)| (key, count as f64 / keys.keyed as f64));
        let SingleChoices { longest_right, with_longest, letters } = single;
        keys.longest_option_right =
            (with_longest > 0).then(|| longest_right as f64 / with_longest as f64);
        keys.balance_p_value = balance(letters);
        keys
    }
}

#[derive(Default)]
struct SingleChoices {
    /// The items that have one longest option, and those of them in which it is the key.
    with_longest: usize,
    longest_right: usize,
    /// How often each is the key, and how often chance would have it so.
    letters: [(f64, f64); MAX_OPTIONS],
}

impl SingleChoices {
    fn add(&mut self, item: &Item) {
        let lengths: Vec<_> = item.options.iter().map(|text| text.chars().count()).collect();
        let is_longest = |place: &usize| lengths.get(*place) == lengths.iter().max();
        let count = lengths.len();
        if (0..count).filter(is_longest).count() == 1 {
            self.longest_right += item.key_places().filter(is_longest).count();
            self.with_longest += 1;
        }
        item.key_places().for_each(|place| self.letters[place].0 += 1.0);
        self.letters[..count].iter_mut().for_each(|(_, expected)| *expected += 1.0 / count as f64);
    }
}

fn balance(cells: [(f64, f64); MAX_OPTIONS]) -> Option<f64> {
    // Late letters, which few items have, are counted with the one before.
    let mut cells = cells.to_vec();
    while let [.., (seen, expected), last] = &mut cells[..]
        && last.1 < LEAST_EXPECTED
    {
        (*seen, *expected) = (*seen + last.0, *expected + last.1);
        cells.pop();
    }
    let statistic = cells.iter().map(|(seen, expected)| (seen - expected).powi(2) / expected).sum();
    Some(ChiSquared::new(cells.len() as f64 - 1.0).ok()?.sf(statistic))
}
