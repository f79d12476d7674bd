//! The free-form answers of one run or several, side by side.

use std::collections::HashMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Doubt;
use crate::benchmark::Language;
use crate::dataset::Item;
use crate::engine::Ending;
use crate::error::refuse;
use crate::prompt::paragraphs;
use crate::record::{Response, Run};
use crate::report::groups::memberships;

#[derive(Debug, Clone, Default)]
pub struct Answers {
    pub benchmark: String,
    /// That of most questions.
    pub language: Language,
    pub runs: Vec<Source>,
    /// Those that every run has answered.
    pub questions: Vec<Question>,
    /// Whether those are all that the runs were to answer.
    pub complete: bool,
    pub doubts: Vec<Doubt>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// The run's directory.
    pub run: String,
    pub model: String,
}

#[derive(Debug, Clone, Default)]
pub struct Question {
    pub id: String,
    /// The id of the conversation that it is a turn of, or else its own.
    pub whole: String,
    /// The dimension and the name of each group that it is in.
    pub groups: Vec<(String, String)>,
    /// With the conversation before it.
    pub text: String,
    pub reference: Option<String>,
    pub points: Option<f64>,
    /// One for each run, without a thinking model's reasoning.
    pub answers: Vec<String>,
}

impl Answers {
    /// Takes each run's first seed.
    pub fn of(runs: &[Run]) -> Result<Self> {
        let written: Vec<_> = runs.iter().map(written).collect::<Result<_>>()?;
        let Some(first) = runs.first() else { refuse!("there is no run") };
        let benchmark = &first.manifest.benchmark;
        let (mut questions, mut cut_off, mut chinese) = (Vec::new(), Vec::new(), 0);
        for item in &first.items {
            let found = written.iter().map(|written| written.get(&*item.id).copied());
            let Some(found) = found.collect::<Option<Vec<_>>>() else { continue };
            let text = conversation(item);
            if let Some(at) = found.iter().position(|(other, _)| conversation(other) != text) {
                let [one, other] = [first, &runs[at]].map(|run| run.path.display());
                refuse!("item {} is one question in {one}, and another in {other}", item.id);
            }
            if found.iter().any(|(_, response)| response.ending == Ending::CutOff) {
                cut_off.push(item.id.clone());
            }
            let subject = benchmark.subjects.get(&item.subject);
            chinese += usize::from(subject.is_some_and(|it| it.language == Language::Zh));
            questions.push(Question {
                id: item.id.clone(),
                whole: item.whole_id().into(),
                groups: memberships(item, benchmark).map(|(a, b)| (a.into(), b.into())).collect(),
                text,
                reference: reference(item),
                points: item.points,
                answers: found.iter().map(|(_, response)| response.answer().into()).collect(),
            });
        }
        if questions.is_empty() {
            refuse!("the runs have answered no question in common");
        }
        let is_shared = |item: &Item| written.iter().all(|all| all.contains_key(&*item.id));
        let unanswered = ids(runs, |item| item.is_free_form() && !is_shared(item));
        let complete = unanswered.is_empty();
        let with_options = ids(runs, |item| !item.is_free_form());
        let has_seeds = runs.iter().any(|run| run.passes().count() > 1);
        let doubts = [
            Doubt::about("partial", "left out, as a run has no answer.", unanswered),
            Doubt::about("multiple_choice", "left out, as `report` marks those.", with_options),
            Doubt::about("cut_off", "an answer hit the length limit, and is taken as is.", cut_off),
            has_seeds
                .then(|| Doubt::new("seeds", "only the first seed's answers are used.".into())),
        ];
        Ok(Self {
            benchmark: benchmark.name.clone(),
            language: if 2 * chinese > questions.len() { Language::Zh } else { Language::En },
            runs: runs.iter().map(source).collect(),
            questions,
            complete,
            doubts: doubts.into_iter().flatten().collect(),
        })
    }
}

fn written(run: &Run) -> Result<HashMap<&str, (&Item, &Response)>> {
    let free_form = run.records().filter(|(item, _)| item.is_free_form());
    let written =
        free_form.filter_map(|(item, it)| Some((&*item.id, (item, it.response.as_deref()?))));
    let written: HashMap<_, _> = written.collect();
    if written.is_empty() {
        refuse!("{} holds no written answers to free-form questions", run.path.display());
    }
    Ok(written)
}

fn ids(runs: &[Run], applies: impl Fn(&Item) -> bool) -> Vec<String> {
    let items = runs.iter().flat_map(|run| &run.items).filter(|item| applies(item));
    let ids: indexmap::IndexSet<&String> = items.map(|item| &item.id).collect();
    ids.into_iter().cloned().collect()
}

fn source(run: &Run) -> Source {
    let adapter = run.manifest.adapter.as_ref().map(|adapter| format!(" with {}", adapter.name));
    let model = run.manifest.model.name.clone() + &adapter.unwrap_or_default();
    Source { run: run.path.display().to_string(), model }
}

fn conversation(item: &Item) -> String {
    let texts = item.texts();
    // An exam's system message only gives the form of an answer, which earns no marks.
    let has_system = !texts.system.is_empty() && item.points.is_none();
    if !has_system && texts.history.is_empty() {
        return item.question.clone();
    }
    let system = has_system.then_some(("System", &texts.system));
    let history =
        texts.history.iter().flat_map(|it| [("User", &it.user), ("Assistant", &it.assistant)]);
    let turns = system.into_iter().chain(history).chain([("User", &item.question)]);
    paragraphs(turns.map(|(role, text)| format!("{role}: {}", text.trim())))
}

/// The good answer or else the key, and the reasoning behind it.
fn reference(item: &Item) -> Option<String> {
    let texts = item.texts();
    let key = item.answer.as_deref().filter(|_| texts.reference.is_empty()).unwrap_or_default();
    let parts = [key, &texts.reference, &texts.explanation].map(str::trim);
    Some(paragraphs(parts)).filter(|reference| !reference.is_empty())
}
