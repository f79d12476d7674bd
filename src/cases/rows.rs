//! Cases as JSON Lines for programs, and as CSV for a spreadsheet.

use std::io::Write;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::json;

use super::{Case, Cases, Prompts};
use crate::benchmark::design::places;
use crate::dataset::{Item, letter};
use crate::marking::Outcome;
use crate::report::csv::text;

const HEADER: &str = "id,subject,cause,question,options,answer,prediction,answer_probability,\
                      prediction_probability,prompts,wrong_prompts,seed,order";
/// Without it, Excel reads the file in the system's legacy encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Excel's limit in UTF-16 units, less room to say so. A longer cell spills over the next rows.
const LONGEST_CELL: usize = 32_700;

/// What Excel would turn into a date, a time or another number: `3/4`, `7-Mar`, `007`, `1e5`.
static MISREAD: LazyLock<Regex> = LazyLock::new(|| {
    let month = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*";
    let shapes = [
        r"\d+(?:\s*[-/:]\s*\d+)+|\d+ \d+/\d+|0\d+|\d*\.\d*0|[\d.]{12,}|[\d.]+e[-+]?\d+|\([\d.,]+\)",
        &format!(r"\d+[-/ ]{month}|{month}[-/ ]?\d+"),
    ];
    Regex::new(&format!(r"(?i)^\s*(?:{})\s*$", shapes.join("|"))).expect("a valid pattern")
});

impl Cases<'_> {
    pub fn write_jsonl(&self, selected: &[&Case], out: &mut impl Write) -> Result<()> {
        let (prompts, scoring) = (Prompts::new(self.run)?, self.run.manifest.benchmark.scoring);
        for case in selected {
            let outcome @ Outcome { item, record, mark } = case.outcome();
            let line = json!({
                "id": item.id,
                "subject": item.subject,
                "groups": item.groups,
                "cause": case.cause,
                "question": item.question,
                "options": item.options,
                "answer": item.answer,
                "prediction": mark.prediction,
                "probabilities": case.probabilities(scoring),
                "letter_mass": mark.letter_mass,
                "predictions": Vec::from_iter(case.outcomes.iter().map(|one| &one.mark.prediction)),
                "seed": record.seed,
                "order": record.order,
                "prompt": prompts.of(outcome)?,
            });
            writeln!(out, "{line}")?;
        }
        Ok(())
    }

    pub fn write_csv(&self, selected: &[&Case], out: &mut impl Write) -> Result<()> {
        let mut rows = csv::WriterBuilder::new();
        rows.terminator(csv::Terminator::CRLF).has_headers(false);
        let mut rows = rows.from_writer(Vec::from(BYTE_ORDER_MARK));
        rows.write_record(HEADER.split(','))?;
        for case in selected {
            let Outcome { item, record, mark } = case.outcome();
            let probabilities = case.probabilities(self.run.manifest.benchmark.scoring);
            let answers = [item.answer.as_deref().unwrap_or_default(), &mark.prediction];
            let probability = |letters: &str| {
                let is_one = !item.multi && !probabilities.is_empty();
                let only = is_one.then(|| places(letters).next())??;
                Some(format!("{:.4}", probabilities[only]))
            };
            rows.serialize((
                (cell(&item.id), cell(&item.subject), case.cause),
                (cell(&item.question), cell(&lettered(item)), answers.map(cell)),
                answers.map(probability),
                (case.outcomes.len(), case.wrong().count(), record.seed, &record.order),
            ))?;
        }
        out.write_all(&rows.into_inner()?)?;
        Ok(())
    }
}

fn lettered(item: &Item) -> String {
    let options = item.options.iter().enumerate().filter(|(_, option)| !option.is_empty());
    let lines: Vec<_> = options.map(|(at, option)| format!("{}. {option}", letter(at))).collect();
    lines.join("\n")
}

/// A user's text, such that a spreadsheet shows it and nothing else.
fn cell(content: &str) -> String {
    let mut units = 0;
    let is_past_limit = |character: char| {
        units += character.len_utf16();
        units > LONGEST_CELL
    };
    match content.find(is_past_limit) {
        Some(end) => text(&content[..end]) + " [cut here; --format jsonl has it all]",
        None if MISREAD.is_match(content) => format!("'{content}"),
        None => text(content),
    }
}
