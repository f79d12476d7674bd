//! What a report says of generated text.

use serde::Serialize;

use super::Report;
use super::wording::{count, number};
use crate::benchmark::{Check, Scoring};
use crate::engine::Ending;
use crate::marking::{Miss, Outcome};

/// Of the texts that the model wrote: answers, or reasoning. Each seed and order has its own.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Written {
    pub texts: usize,
    /// Those that reached the length limit, with an answer or without.
    pub cut_off: usize,
    /// In all of them. 0 for text that was generated elsewhere.
    pub tokens: usize,
}

/// The written answers that are not right, by cause. Each sub-question counts.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Misses {
    pub unparsed: usize,
    pub out_of_range: usize,
    pub cut_off: usize,
    pub wrong: usize,
}

impl Written {
    pub(super) fn add(&mut self, outcome: &Outcome) {
        if let Some(text) = &outcome.record.response {
            self.texts += 1;
            self.cut_off += usize::from(text.ending == Ending::CutOff);
            self.tokens += text.tokens;
        }
    }
}

impl Misses {
    pub(super) fn add(&mut self, outcome: &Outcome) {
        match outcome.mark.miss {
            Some(Miss::Unparsed) => self.unparsed += 1,
            Some(Miss::OutOfRange) => self.out_of_range += 1,
            Some(Miss::CutOff) => self.cut_off += 1,
            Some(Miss::Wrong) => self.wrong += 1,
            None => {}
        }
    }
}

pub(super) fn method(scoring: Scoring) -> Option<String> {
    let marking = match scoring.check {
        None if scoring.cot => "reasoning, and then the answers' probabilities",
        None => return None,
        Some(Check::Letters) => "the letters that each written answer names",
        Some(Check::Gaokao) => "written answers, read by GAOKAO-Bench's own rules",
        Some(Check::Number) => "the final number of each written answer",
        Some(Check::Math) => "the result of each written answer, in any equivalent form",
        Some(Check::Code) => "the tests of each piece of code",
        Some(Check::Overlap) => "the words that each written answer shares with its reference",
        Some(Check::Judge) => "written answers, for a judge to mark",
    };
    Some(marking.into())
}

pub(super) fn facts(report: &Report) -> [(&'static str, Option<String>); 2] {
    let scoring = report.scoring;
    let written = report.written.as_ref().zip(scoring.new_tokens).map(|(written, limit)| {
        let top_p = scoring.top_p.map(|share| format!(" and top-p {share}")).unwrap_or_default();
        let how = scoring.temperature.map(|heat| format!("at temperature {heat}{top_p}"));
        format!(
            "{}, {}, of {} tokens on average; {} reached the limit of {}",
            count(written.texts, "text"),
            how.unwrap_or("greedy".into()),
            number(written.tokens / written.texts.max(1)),
            number(written.cut_off),
            number(limit)
        )
    });
    let misses = report.misses.as_ref().filter(|_| report.marked_items > 0).map(|misses| {
        let [wrong, unparsed, out_of_range, cut_off] =
            [misses.wrong, misses.unparsed, misses.out_of_range, misses.cut_off].map(number);
        format!(
            "{wrong} wrong, {unparsed} unparsed, {out_of_range} out of range, {cut_off} cut off"
        )
    });
    [("Written", written), ("Misses", misses)]
}
