//! What a record's log-probabilities or its text say: a prediction, and what it earns.

mod debias;
mod distinct;
pub mod extract;
mod gaokao;
mod metric;
mod threshold;
mod written;

use crate::benchmark::design::places;
use crate::benchmark::{MultiMethod, Normalization, Scoring, Style};
use crate::dataset::{Item, letter};
use crate::record::{Manifest, Record, Run, Whole};
pub use debias::Corrector;
pub use metric::{ItemValue, Metric, values};
pub use threshold::{FIXED_THRESHOLD, LEAST_DEV_ITEMS, fit_threshold};
pub(crate) use written::bleu_shares;
pub use written::{Miss, Overlap, completion};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Mark {
    /// Sorted letters. A tie goes to the first shown, as in the publishers' code. Of a written
    /// answer, the letters or the result that were read from it, if any.
    pub prediction: String,
    /// Whether the prediction is the whole key. Unset for an item without one.
    pub right: Option<bool>,
    /// Whether another answer is exactly as likely as the prediction.
    pub tied: bool,
    /// The probability that the next token is any of the letters, where letters are scored.
    pub letter_mass: Option<f64>,
    /// Set for a written answer that is not right.
    pub miss: Option<Miss>,
    pub overlap: Option<Box<Overlap>>,
}

/// A scored item.
#[derive(Debug, Clone)]
pub struct Outcome<'a> {
    pub item: &'a Item,
    pub record: &'a Record,
    pub mark: Mark,
}

/// Marks [`Run::records`] afresh: their log-probabilities are the truth, not their predictions.
pub fn outcomes(run: &Run) -> Vec<Outcome<'_>> {
    Marker::new(&run.manifest).mark(run.records())
}

/// For each item so far, its outcomes in every seed and order that counts, seed by seed.
pub fn repeats(run: &Run) -> Vec<Vec<Outcome<'_>>> {
    let mut by_item =
        Marker::new(&run.manifest).by_item(&run.items, run.passes(), run.extent.seeds);
    by_item.retain(|outcomes| !outcomes.is_empty());
    by_item
}

/// Hands over each item's place and its [`repeats`] in turn, without holding the run in memory.
pub fn visit(run: &Run, mut on_item: impl FnMut(usize, &[Outcome])) {
    for whole in run.wholes() {
        repeats_in(run, &whole).for_each(|(place, outcomes)| on_item(place, &outcomes));
    }
}

/// The place and the [`repeats`] of each of its scored items.
pub(crate) fn repeats_in<'a>(
    run: &Run,
    whole: &'a Whole,
) -> impl Iterator<Item = (usize, Vec<Outcome<'a>>)> + use<'a> {
    let passes = whole.passes.iter().map(|pass| pass.iter().map(|(at, record)| (*at, &**record)));
    let by_item = Marker::new(&run.manifest).by_item(&whole.items, passes, run.extent.seeds);
    (whole.start..).zip(by_item).filter(|(_, outcomes)| !outcomes.is_empty())
}

/// One seed's share of an item's [`repeats`], of so many seeds.
pub(crate) fn of_seed<'o, 'a>(
    all: &'o [Outcome<'a>],
    seed: usize,
    seeds: usize,
) -> &'o [Outcome<'a>] {
    &all[seed * all.len() / seeds..(seed + 1) * all.len() / seeds]
}

/// The rules by which one run's records are marked.
#[derive(Debug, Clone, Copy)]
pub struct Marker {
    scoring: Scoring,
    /// What picks a letter in the threshold method: the one given, fitted or fixed.
    pub threshold: f64,
}

impl Marker {
    pub fn new(manifest: &Manifest) -> Self {
        let scoring = manifest.benchmark.scoring;
        let fitted = manifest.fitted.map(|fitted| fitted.threshold);
        Self { scoring, threshold: scoring.threshold.or(fitted).unwrap_or(FIXED_THRESHOLD) }
    }

    /// The parts of an item must follow each other, as they may compete for letters.
    pub fn mark<'a>(
        &self,
        records: impl Iterator<Item = (&'a Item, &'a Record)>,
    ) -> Vec<Outcome<'a>> {
        if let Some(check) = self.scoring.check {
            return written::mark(records, check, self.scoring);
        }
        let outcome = |(item, record)| Outcome { item, record, mark: self.mark_one(item, record) };
        let mut outcomes: Vec<Outcome> = records.map(outcome).collect();
        for rivals in outcomes.chunk_by_mut(|a, b| are_rivals(a.item, b.item)) {
            if rivals.len() > 1 {
                let rows: Vec<&[f64]> = rivals.iter().map(|part| &*part.record.logprobs).collect();
                for (part, option) in rivals.iter_mut().zip(distinct::assign(&rows)) {
                    part.mark.prediction = letter(option).into();
                    part.mark.right = is_right(part.item, &part.mark.prediction);
                }
            }
        }
        outcomes
    }

    /// The outcomes of each of the items, given the records of each seed and order with their places.
    fn by_item<'a>(
        &self,
        items: &'a [Item],
        passes: impl Iterator<Item = impl Iterator<Item = (usize, &'a Record)> + Clone>,
        seeds: usize,
    ) -> Vec<Vec<Outcome<'a>>> {
        let mut by_item: Vec<_> = items.iter().map(|_| Vec::with_capacity(seeds)).collect();
        for pass in passes {
            let outcomes = self.mark(pass.clone().map(|(place, record)| (&items[place], record)));
            pass.zip(outcomes).for_each(|((place, _), outcome)| by_item[place].push(outcome));
        }
        by_item
    }

    fn mark_one(&self, item: &Item, record: &Record) -> Mark {
        let (logprobs, method) = (&record.logprobs, self.scoring.method(item));
        let (prediction, tied) = match method {
            _ if self.scoring.style() == Style::Perplexity => (String::new(), false),
            None => likeliest_option(item, record, self.scoring.normalization),
            Some(MultiMethod::Threshold) => {
                (threshold::pick(logprobs, self.threshold), likeliest_option(item, record, None).1)
            }
            Some(MultiMethod::Sets) => {
                likeliest(record.sets.iter().map(|(set, logprob)| (set.clone(), *logprob)))
            }
            Some(MultiMethod::YesNo) => match letters(logprobs, |yes| yes.exp() > 0.5) {
                // Every item has a right option.
                none if none.is_empty() => likeliest_option(item, record, None),
                picked => (picked, false),
            },
        };
        let reads_letters =
            self.scoring.style() == Style::Letters && method != Some(MultiMethod::YesNo);
        Mark {
            right: is_right(item, &prediction),
            prediction,
            tied,
            letter_mass: reads_letters.then(|| logprobs.iter().map(|logprob| logprob.exp()).sum()),
            ..Mark::default()
        }
    }
}

/// Whether the two are parts of one item that may not have the same answer.
pub fn are_rivals(a: &Item, b: &Item) -> bool {
    a.part.as_ref().is_some_and(|part| part.distinct) && a.whole_id() == b.whole_id()
}

/// The chance that a blind guess among so many options is right.
pub fn chance(options: usize, multi: bool) -> f64 {
    match options as f64 {
        0.0 => 0.0,
        options if multi => 1.0 / (options.exp2() - 1.0),
        options => 1.0 / options,
    }
}

fn is_right(item: &Item, prediction: &str) -> Option<bool> {
    item.answer.as_ref().map(|key| key == prediction)
}

fn letters(logprobs: &[f64], is_picked: impl Fn(f64) -> bool) -> String {
    (0..logprobs.len()).filter(|&option| is_picked(logprobs[option])).map(letter).collect()
}

/// What the option's log-probability is divided by.
pub fn length(item: &Item, record: &Record, option: usize, by: Option<Normalization>) -> usize {
    match by {
        None | Some(Normalization::None) => 1,
        Some(Normalization::Characters) => item.options[option].chars().count(),
        Some(Normalization::Bytes) => item.options[option].len(),
        Some(Normalization::Tokens) => record.tokens[option],
    }
}

fn likeliest_option(item: &Item, record: &Record, by: Option<Normalization>) -> (String, bool) {
    let length = |option| length(item, record, option, by);
    let scores = places(&record.order).map(|option| (option, record.logprobs[option]));
    let (option, tied) =
        likeliest(scores.map(|(option, sum)| (option, sum / length(option) as f64)));
    (letter(option).into(), tied)
}

/// The first answer with the highest score, and whether another has it too.
fn likeliest<T: Default>(scores: impl Iterator<Item = (T, f64)>) -> (T, bool) {
    let (mut best, mut top, mut tied) = (T::default(), f64::NEG_INFINITY, false);
    for (answer, score) in scores {
        tied |= score == top;
        if score > top {
            (best, top, tied) = (answer, score, false);
        }
    }
    (best, tied)
}
