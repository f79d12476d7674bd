//! Makes the checks of written answers that a report cannot repeat.

use std::borrow::Cow;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::benchmark::{Benchmark, Check, Loaded};
use crate::checks::bertscore::BertScorer;
use crate::checks::sandbox::{Limits, Outcome, Sandbox, Unavailable};
use crate::dataset::Item;
use crate::marking::{Marker, completion};
use crate::record::{Manifest, Record, Run, SAMPLES_FILE};

pub(super) struct Checker {
    /// Set where answers are code.
    sandbox: Option<Result<Sandbox, Unavailable>>,
    bert: Option<Arc<BertScorer>>,
}

/// The one that was asked for, if it applies.
pub(super) fn bert_scorer(data: &Loaded) -> Option<Arc<BertScorer>> {
    data.bertscore.clone().filter(|_| data.benchmark.scoring.check == Some(Check::Overlap))
}

impl Checker {
    pub fn new(data: &Loaded) -> Result<Self> {
        let is_code = data.benchmark.scoring.check == Some(Check::Code);
        let sandbox = is_code.then(|| Sandbox::find(Limits::default()));
        Ok(Self { sandbox, bert: bert_scorer(data) })
    }

    /// For the user, if code cannot be run.
    pub fn shortcoming(&self) -> Option<String> {
        let cause = self.sandbox.as_ref()?.as_ref().err()?;
        Some(format!("No code is run, as {cause}. The answers go to the run's {SAMPLES_FILE}."))
    }

    /// The records, with their results and predictions. The parts of an item follow each other.
    pub fn check(
        &self,
        mut answers: Vec<(Cow<Item>, Record)>,
        manifest: &Manifest,
    ) -> Result<Vec<Record>> {
        let responses = answers
            .iter_mut()
            .filter_map(|(item, record)| Some((&**item, record.response.as_mut()?)));
        let mut responses: Vec<_> = responses.collect();
        if let Some(Ok(sandbox)) = &self.sandbox {
            let programs = responses.iter().map(|(item, response)| {
                format!("{}{}\n{}", item.question, completion(response), item.texts().tests)
            });
            let outcomes = sandbox.run_all(&programs.collect::<Vec<_>>())?;
            for ((_, response), outcome) in responses.iter_mut().zip(outcomes) {
                response.passed = Some(outcome == Outcome::Passed);
            }
        }
        if let Some(bert) = &self.bert {
            responses.retain(|(item, _)| !item.texts().reference.is_empty());
            let pairs =
                responses.iter().map(|(item, text)| (text.answer(), &*item.texts().reference));
            let scores = bert.score(&pairs.collect::<Vec<_>>())?;
            for ((_, response), score) in responses.iter_mut().zip(scores) {
                response.bertscore = Some(score.f1);
            }
        }
        let outcomes =
            Marker::new(manifest).mark(answers.iter().map(|(item, record)| (&**item, record)));
        let predictions: Vec<_> = outcomes.into_iter().map(|one| one.mark.prediction).collect();
        let predicted = |((_, record), prediction)| Record { prediction, ..record };
        Ok(answers.into_iter().zip(predictions).map(predicted).collect())
    }
}

/// If the run's answers are code, writes the file that HumanEval's own scorer reads.
pub fn write_samples(directory: &Path, benchmark: &Benchmark) -> Result<()> {
    if benchmark.scoring.check != Some(Check::Code) {
        return Ok(());
    }
    let run = Run::open(directory)?;
    let line = |(_, record): (usize, &Record)| {
        let completion = completion(record.response.as_ref()?);
        Some(format!("{}\n", serde_json::json!({"task_id": record.id, "completion": completion})))
    };
    let path = directory.join(SAMPLES_FILE);
    let lines: String = run.passes().flatten().filter_map(line).collect();
    fs::write(&path, lines).with_context(|| format!("cannot write {}", path.display()))
}
