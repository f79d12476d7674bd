//! A model grades free-form answers, or says which of two runs' answers is better.

mod answers;
mod endpoint;
pub(crate) mod figures;
mod journal;
mod judgement;
mod local;
mod page;
mod query;
mod reply;
mod rubric;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Error, Result};

use crate::error::refuse;
use crate::run::Amount;
pub use answers::{Answers, Question, Source};
pub use endpoint::{Endpoint, KEY_VARIABLE};
pub use figures::{Doubt, Duel};
use journal::Journal;
pub use judgement::{Dimension, Graded, Judgement};
pub use local::LocalJudge;
pub use query::{Choices, Query};
pub use rubric::Rubric;

/// Within a run's directory, where judges' replies are kept.
pub const FOLDER: &str = "judged";
/// A judge that has never replied is given up on after so many failures.
const MOST_FIRST_FAILURES: usize = 50;

/// Takes a query's place, and the probability of each of its choices or why there is no reply.
pub type OnReply<'a> = &'a mut dyn FnMut(usize, Result<Vec<f64>>) -> Result<()>;

pub trait Judge {
    fn name(&self) -> String;

    /// All that decides a reply, but for the query.
    fn identity(&self) -> String;

    /// Hands over each query's outcome, in no fixed order.
    fn ask(&mut self, queries: &[&Query], on_reply: OnReply) -> Result<()>;
}

#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    Started {
        file: &'a Path,
        /// The queries that have a reply from before.
        done: usize,
        pending: Amount,
    },
    Asked(Amount),
}

/// What a judge made of some answers.
pub struct Replies<'a> {
    answers: &'a Answers,
    rubric: &'a Rubric,
    judge: String,
    file: String,
    /// For each query in turn, its choices' probabilities. Unset where the request failed.
    probabilities: Vec<Option<Vec<f64>>>,
    /// The cause for each item with a failed request, by its id.
    pub failures: BTreeMap<&'a str, Error>,
}

/// Asks the judge what it has not yet said in `folder`, about one run's answers or two runs'.
pub fn judge<'a>(
    answers: &'a Answers,
    rubric: &'a Rubric,
    judge: &mut dyn Judge,
    folder: &Path,
    on_event: &mut dyn FnMut(Event),
) -> Result<Replies<'a>> {
    if answers.runs.len() > 2 {
        refuse!("a judge takes one run, or two to compare");
    }
    let mut journal = Journal::open(folder, judge)?;
    let queries = query::queries(answers, rubric);
    let mut hashes = HashSet::new();
    let distinct = queries.iter().filter(|query| hashes.insert(query.hash()));
    let (done, pending): (Vec<_>, Vec<_>) = distinct.partition(|it| journal.get(it).is_some());
    let amount = |count: usize| Amount { items: count, cost: count as u64 };
    let (file, mut replied) = (journal.path.clone(), done.len());
    on_event(Event::Started { file: &file, done: replied, pending: amount(pending.len()) });

    let (mut failures, mut failed) = (BTreeMap::new(), 0);
    judge.ask(&pending, &mut |place, outcome| {
        let query = pending[place];
        on_event(Event::Asked(amount(1)));
        match outcome {
            Ok(probabilities) => {
                replied += 1;
                journal.add(query, probabilities)?;
            }
            Err(error) => {
                failed += 1;
                if replied == 0 && failed == pending.len().min(MOST_FIRST_FAILURES) {
                    return Err(error.context(format!("cannot judge item {}", query.question.id)));
                }
                failures.entry(&*query.question.id).or_insert(error);
            }
        }
        Ok(())
    })?;
    let probabilities = queries.iter().map(|query| journal.get(query).map(Into::into)).collect();
    let (judge, file) = (judge.name(), file.display().to_string());
    Ok(Replies { answers, rubric, judge, file, probabilities, failures })
}
