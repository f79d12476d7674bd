//! Marks written answers.

use serde::Serialize;

use super::{Mark, Outcome, extract, gaokao};
use crate::benchmark::design::places;
use crate::benchmark::{Check, Scoring};
use crate::checks::math::equivalent;
use crate::checks::overlap::{BleuCounts, BleuTokenizer, Rouge, exact_match};
use crate::dataset::Item;
use crate::engine::Ending;
use crate::record::{Record, Response};

/// Why a written answer is not right.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Miss {
    /// The text ended, and no answer was found in it.
    Unparsed,
    /// It names a letter that is no option's.
    OutOfRange,
    /// It reached the length limit without an answer.
    CutOff,
    Wrong,
}

/// What a written answer shares with its reference.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Overlap {
    pub bleu: BleuCounts,
    pub rouge: Rouge,
}

/// The parts of an item must follow each other, as one text may answer them all.
pub(super) fn mark<'a>(
    records: impl Iterator<Item = (&'a Item, &'a Record)>,
    check: Check,
    scoring: Scoring,
) -> Vec<Outcome<'a>> {
    let unmarked = |(item, record)| Outcome { item, record, mark: Mark::default() };
    let mut outcomes: Vec<Outcome> = records.map(unmarked).collect();
    let share = |a: &Outcome, b: &Outcome| {
        a.item.whole_id() == b.item.whole_id() && a.record.seed == b.record.seed
    };
    let tokenizer = scoring.bleu_tokenizer.unwrap_or(BleuTokenizer::Spaced);
    outcomes.chunk_by_mut(share).for_each(|parts| mark_parts(parts, check, tokenizer));
    outcomes
}

fn mark_parts(parts: &mut [Outcome], check: Check, tokenizer: BleuTokenizer) {
    let whole = parts[0].record.response.as_ref().filter(|_| check == Check::Gaokao);
    let published =
        whole.and_then(|text| gaokao::answers(text.answer(), parts[0].item, parts.len()));
    for (at, Outcome { item, record, mark }) in parts.iter_mut().enumerate() {
        let Some(response) = &record.response else { continue };
        let (text, is_cut_off) = (response.answer(), response.ending == Ending::CutOff);
        let found = match check {
            Check::Gaokao => published.as_ref().map(|answers| answers[at].clone()),
            Check::Letters => extract::letters(text, item.options.len(), item.multi, is_cut_off),
            Check::Number => extract::number(text, is_cut_off),
            Check::Math => extract::expression(text, is_cut_off),
            Check::Code | Check::Overlap | Check::Judge => {
                *mark = of_whole_text(item, response, check, tokenizer);
                continue;
            }
        };
        *mark = match found {
            None => missed(item, if is_cut_off { Miss::CutOff } else { Miss::Unparsed }),
            Some(letters) if check.reads_letters() => of_letters(item, record, &letters),
            Some(result) => {
                decided(item.answer.as_ref().map(|key| equivalent(&result, key)), result)
            }
        };
    }
}

fn missed(item: &Item, miss: Miss) -> Mark {
    Mark { right: item.is_solved().then_some(false), miss: Some(miss), ..Mark::default() }
}

fn decided(right: Option<bool>, prediction: String) -> Mark {
    Mark {
        prediction,
        right,
        miss: (right == Some(false)).then_some(Miss::Wrong),
        ..Mark::default()
    }
}

fn of_letters(item: &Item, record: &Record, shown: &str) -> Mark {
    if !extract::are_options(shown, item.options.len()) {
        return missed(item, Miss::OutOfRange);
    }
    let mut own: Vec<u8> = places(shown).map(|at| record.order.as_bytes()[at]).collect();
    own.sort_unstable();
    own.dedup();
    let prediction: String = own.into_iter().map(char::from).collect();
    // GAOKAO-Bench gives only part of the points for the key's letters out of order, or repeated.
    let is_tidy = shown.as_bytes().is_sorted_by(|a, b| a < b);
    decided(item.answer.as_ref().map(|key| is_tidy && *key == prediction), prediction)
}

fn of_whole_text(item: &Item, response: &Response, check: Check, tokenizer: BleuTokenizer) -> Mark {
    let (text, reference) = (response.answer().trim(), &item.texts().reference);
    let mut mark = match check {
        Check::Code => decided(response.passed, String::new()),
        Check::Overlap if !reference.is_empty() => {
            let (bleu, rouge) =
                (BleuCounts::new(text, reference, tokenizer), Rouge::new(text, reference));
            let overlap = Some(Box::new(Overlap { bleu, rouge }));
            Mark { overlap, ..decided(Some(exact_match(text, reference)), String::new()) }
        }
        _ => Mark::default(),
    };
    if mark.miss.is_some() && response.ending == Ending::CutOff {
        mark.miss = Some(Miss::CutOff);
    } else if mark.miss.is_some() && text.is_empty() {
        mark.miss = Some(Miss::Unparsed);
    }
    mark
}

/// The code that follows the item's question: the text itself, or its block of code.
pub fn completion(response: &Response) -> String {
    let text = response.answer();
    let lined = format!("\n{text}");
    let mut pieces = lined.split("\n```");
    let before = pieces.next().unwrap_or_default();
    let is_indented = ["  ", "\t"].iter().any(|by| before.trim_start_matches('\n').starts_with(by));
    // Some chat models begin their prose with spaces.
    let defines = |block: &str| block.starts_with("py") && block.contains("def ");
    // A function's body, perhaps with the end of a block that the model took itself to be in.
    if is_indented && !pieces.clone().next().is_some_and(defines) {
        return before[1..].into();
    }
    let blocks: Vec<&str> =
        pieces.step_by(2).filter_map(|block| Some(block.split_once('\n')?.1)).collect();
    let code = blocks.iter().find(|block| block.contains("def ")).or(blocks.first());
    code.map_or(text.into(), |code| format!("\n{code}\n"))
}

impl Mark {
    pub(crate) fn bleu(&self) -> BleuCounts {
        self.overlap.as_ref().map(|overlap| overlap.bleu).unwrap_or_default()
    }
}

/// Values whose mean is the corpus's BLEU, and which vary as it does: the jackknife's. Each item has
/// its counts in each seed.
pub fn bleu_shares(items: &[impl AsRef<[BleuCounts]>]) -> Vec<f64> {
    let seeds = items.iter().map(|counts| counts.as_ref().len()).min().unwrap_or(0);
    let (count, mut values) = (items.len() as f64, vec![0.0; items.len()]);
    for seed in 0..seeds {
        let each = || items.iter().map(|counts| counts.as_ref()[seed]);
        let all: BleuCounts = each().sum();
        let without = |own: BleuCounts| BleuCounts {
            matched: std::array::from_fn(|order| all.matched[order] - own.matched[order]),
            written: std::array::from_fn(|order| all.written[order] - own.written[order]),
            reference_tokens: all.reference_tokens - own.reference_tokens,
        };
        let rests: Vec<f64> = each().map(|own| without(own).bleu()).collect();
        let usual = rests.iter().sum::<f64>() / count;
        for (value, rest) in values.iter_mut().zip(rests) {
            *value += (all.bleu() + (count - 1.0) * (usual - rest)) / seeds as f64;
        }
    }
    values
}
