//! Cases as JSON Lines for programs, and as CSV for a spreadsheet.

use std::io::Write;

use anyhow::Result;
use serde_json::json;

use super::{Cases, Prompts};
use crate::benchmark::design::places;
use crate::dataset::{Item, letter};
use crate::marking::Outcome;
use crate::report::spreadsheet::{self, cell};

const HEADER: &str = "id,subject,cause,question,options,answer,prediction,answer_probability,\
                      prediction_probability,response,reference,rougeL,prompts,wrong_prompts,\
                      seed,order";

impl Cases<'_> {
    pub fn write_jsonl(&self, selected: &[usize], out: &mut impl Write) -> Result<()> {
        let (prompts, scoring) = (Prompts::new(self.run)?, self.run.manifest.benchmark.scoring);
        self.visit(selected, |_, case| {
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
                "response": case.text(),
                "reference": Some(&item.texts().reference).filter(|text| !text.is_empty()),
                "rougeL": case.rouge_l(),
                "letter_mass": mark.letter_mass,
                "predictions": Vec::from_iter(case.outcomes.iter().map(|one| &one.mark.prediction)),
                "seed": record.seed,
                "order": record.order,
                "prompt": prompts.of(outcome)?,
            });
            Ok(writeln!(out, "{line}")?)
        })
    }

    pub fn write_csv(&self, selected: &[usize], out: &mut impl Write) -> Result<()> {
        let mut rows = spreadsheet::writer(out, HEADER.split(','))?;
        self.visit(selected, |_, case| {
            let Outcome { item, record, mark } = case.outcome();
            let probabilities = case.probabilities(self.run.manifest.benchmark.scoring);
            let answers = [item.answer.as_deref().unwrap_or_default(), &mark.prediction];
            let probability = |letters: &str| {
                let is_one = !item.multi && !probabilities.is_empty();
                let only = is_one.then(|| places(letters).next())??;
                Some(decimal(probabilities[only]))
            };
            rows.serialize((
                (cell(&item.id), cell(&item.subject), case.cause),
                (cell(&item.question), cell(&lettered(item)), answers.map(cell)),
                answers.map(probability),
                [case.text().unwrap_or_default(), &item.texts().reference].map(cell),
                case.rouge_l().map(decimal),
                (case.outcomes.len(), case.wrong().count(), record.seed, &record.order),
            ))?;
            Ok(())
        })?;
        Ok(rows.flush()?)
    }
}

fn decimal(share: f64) -> String {
    format!("{share:.4}")
}

fn lettered(item: &Item) -> String {
    let options = item.options.iter().enumerate().filter(|(_, option)| !option.is_empty());
    let lines: Vec<_> = options.map(|(at, option)| format!("{}. {option}", letter(at))).collect();
    lines.join("\n")
}
