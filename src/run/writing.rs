//! Has the model write its answers, or its reasoning before their letters are scored.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;

use super::checker::Checker;
use super::plan::{Costs, Task};
use super::questions;
use super::session::{Meter, Sink};
use crate::benchmark::{Check, Scoring, Style};
use crate::engine::{Generated, Generation, Sampling};
use crate::record::{Key, Likelihood, Record, Response};

/// Where scoring comes before or after the writing, the two take turns on so many prompts. An
/// interruption loses no more.
const PROMPTS_A_TURN: usize = 128;

pub(super) fn score(
    tasks: &[Task],
    costs: &mut Costs,
    checker: &Checker,
    meter: &mut Meter,
    sink: &mut Sink,
) -> Result<()> {
    let scoring = sink.writer.manifest().benchmark.scoring;
    let is_reasoning = scoring.style() != Style::Generate;
    let takes_turns = is_reasoning || scoring.check == Some(Check::Overlap);
    for turn in turns(tasks, if takes_turns { PROMPTS_A_TURN } else { usize::MAX }) {
        if is_reasoning {
            let mut drafts = vec![Record::default(); turn.len()];
            write(turn, scoring, meter, |batch| {
                batch.into_iter().for_each(|(at, record)| drafts[at] = record);
                Ok(())
            })?;
            questions::score(turn, &drafts, costs, meter, sink)?;
            continue;
        }
        let likelihoods = references(turn, scoring, meter)?;
        write(turn, scoring, meter, |batch| {
            let (mut answers, mut cost) = (Vec::new(), 0);
            for (at, mut record) in batch {
                record
                    .response
                    .iter_mut()
                    .for_each(|text| text.reference = likelihoods.get(&at).copied());
                cost += costs.charge(&turn[at]);
                answers.push((turn[at].item(), record));
            }
            sink.add(&checker.check(answers, sink.writer.manifest())?, cost)
        })?;
    }
    Ok(())
}

fn are_fellow_parts(a: &Task, b: &Task) -> bool {
    a.is_part
        && a.key() == Key { place: a.place(), ..b.key() }
        && a.item().whole_id() == b.item().whole_id()
}

/// Shares of `size` tasks, and more where an item's parts would be split.
fn turns<'t, 'a>(mut tasks: &'t [Task<'a>], size: usize) -> impl Iterator<Item = &'t [Task<'a>]> {
    std::iter::from_fn(move || {
        let is_edge = |&at: &usize| !are_fellow_parts(&tasks[at - 1], &tasks[at]);
        let end = (size..tasks.len()).find(is_edge).unwrap_or(tasks.len());
        tasks.split_off(..end).filter(|turn| !turn.is_empty())
    })
}

/// How likely the model finds each task's reference, where that is asked.
fn references(
    tasks: &[Task],
    scoring: Scoring,
    meter: &mut Meter,
) -> Result<HashMap<usize, Likelihood>> {
    let mut found = HashMap::new();
    let is_asked = |&at: &usize| scoring.scores_reference(&tasks[at].item());
    let places: Vec<usize> = (0..tasks.len()).filter(is_asked).collect();
    if !places.is_empty() {
        let id = |at: usize| tasks[places[at]].item().id.clone();
        let request = |at: usize| tasks[places[at]].request();
        meter.score(places.len(), id, request, |batch| {
            for scored in batch {
                let (logprob, tokens) = (scored.logprobs[0], scored.continuation_tokens[0]);
                found.insert(places[scored.index], Likelihood { logprob, tokens });
            }
            Ok(())
        })?;
    }
    Ok(found)
}

/// Hands over a record for each task, with the task's place, as soon as its text has ended.
fn write(
    tasks: &[Task],
    scoring: Scoring,
    meter: &mut Meter,
    mut on_batch: impl FnMut(Vec<(usize, Record)>) -> Result<()>,
) -> Result<()> {
    let share = |a: &Task, b: &Task| {
        are_fellow_parts(a, b) && scoring.prompt_id(&a.item()) == scoring.prompt_id(&b.item())
    };
    let mut prompts: Vec<Range<usize>> = Vec::new();
    for sharing in tasks.chunk_by(share) {
        let start = prompts.last().map_or(0, |last| last.end);
        prompts.push(start..start + sharing.len());
    }
    let id = |at: usize| tasks[prompts[at].start].item().id.clone();
    let generation = |at: usize| generation(&tasks[prompts[at].start], scoring);
    meter.generate(prompts.len(), id, generation, |batch| {
        let mut records = Vec::new();
        for Generated { index, text, ending, prompt_tokens, new_tokens, added_tokens } in batch {
            // The text is to show that it begins inside the reasoning.
            let prompt = tasks[prompts[index].start].request()?.prompt;
            let text = Response::opened_thought(&prompt).to_owned() + &text;
            let response = Some(Box::new(Response::new(text, ending, new_tokens)));
            let record = |at: usize| Record {
                prompt_tokens,
                added_tokens,
                response: response.clone(),
                ..tasks[at].record(&tasks[at].item())
            };
            records.extend(prompts[index].clone().map(|at| (at, record(at))));
        }
        on_batch(records)
    })
}

/// Each prompt has draws of its own, which no selection of items changes.
fn generation(task: &Task, scoring: Scoring) -> Result<Generation> {
    let (item, Key { seed, rotation, .. }) = (task.shown(), task.key());
    let name = scoring.prompt_id(&item);
    let sampling = scoring.temperature.map(|temperature| {
        let hash = blake3::hash(format!("{seed} {rotation} {name}").as_bytes());
        let seed = u64::from_le_bytes(std::array::from_fn(|at| hash.as_bytes()[at]));
        Sampling { temperature, top_p: scoring.top_p.unwrap_or(1.0), seed }
    });
    let plain = task.variant.prompter.generation(&item, task.shots())?;
    Ok(Generation { sampling, ..plain })
}
