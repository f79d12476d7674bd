//! Settles every prompt before any is scored.

use std::collections::HashMap;

use anyhow::Result;
use rayon::prelude::*;

use crate::dataset::Item;
use crate::engine::Scorer;
use crate::error::{is_bad_input, refuse};
use crate::prompt::Prompter;

const MOST_ITEMS_NAMED: usize = 20;
const LETTER_BYTES: usize = " A".len();

/// One item to score. Its prompt is not kept, as prompts together are far larger than the data.
pub(super) struct Task<'a> {
    pub item: &'a Item,
    pub shots: usize,
    /// The bytes of its prompt that its neighbour does not share.
    own_bytes: usize,
}

pub(super) struct Plan<'a> {
    pub tasks: Vec<Task<'a>>,
    pub costs: Costs<'a>,
    pub prompts_hash: String,
}

/// Weighs tasks by their text. The engine evaluates a shared prefix once, so time follows this and
/// not the count of items.
#[derive(Clone, Default)]
pub(super) struct Costs<'a> {
    /// The bytes of each subject's instruction and shots.
    prefixes: HashMap<&'a str, usize>,
}

impl Costs<'_> {
    /// Whichever task of a subject comes first pays for its prefix: the engine has its own order.
    pub fn charge(&mut self, task: &Task) -> u64 {
        let prefix = self.prefixes.remove(&*task.item.subject).unwrap_or(0);
        (prefix + task.own_bytes).max(1) as u64
    }
}

pub(super) fn plan<'a>(
    items: &'a [Item],
    prompter: &Prompter,
    scorer: &dyn Scorer,
) -> Result<Plan<'a>> {
    let mut tasks: Vec<Task> = Vec::with_capacity(items.len());
    let mut costs = Costs::default();
    let mut hasher = blake3::Hasher::new();
    let mut previous = String::new();
    for (item, shots) in items.iter().zip(fit(items, prompter, scorer)?) {
        let request = prompter.request(item, shots)?;
        let markup: Vec<_> = request.markup.iter().map(|range| (range.start, range.end)).collect();
        hasher.update(&serde_json::to_vec(&(&request.prompt, &request.continuations, markup))?);
        let pairs = previous.bytes().zip(request.prompt.bytes());
        let shared = pairs.take_while(|(a, b)| a == b).count();
        if let Some(before) = tasks.last_mut().filter(|task| task.item.subject == item.subject) {
            // A subject's second prompt shows how much of its first was the prefix.
            costs.prefixes.entry(&item.subject).or_insert_with(|| {
                let prefix = before.own_bytes.saturating_sub(previous.len() - shared);
                before.own_bytes -= prefix;
                prefix
            });
        }
        // An option's text is evaluated too, but a letter is only read off.
        let texts =
            request.continuations.iter().map(|text| text.len().saturating_sub(LETTER_BYTES));
        let own_bytes = request.prompt.len() - shared + texts.sum::<usize>();
        tasks.push(Task { item, shots, own_bytes });
        previous = request.prompt;
    }
    Ok(Plan { tasks, costs, prompts_hash: hasher.finalize().to_string() })
}

/// The shots that each item keeps. A score without the items that cannot fit would not be the
/// benchmark's, so they stop the run, all named at once.
fn fit(items: &[Item], prompter: &Prompter, scorer: &dyn Scorer) -> Result<Vec<usize>> {
    items.iter().try_for_each(|item| prompter.check_style(item))?;
    // A chat template that cannot be used is no item's fault, and is reported once.
    items.first().map(|item| prompter.request(item, prompter.shots(item))).transpose()?;
    let results: Vec<Result<usize>> = items
        .par_iter()
        .map(|item| prompter.fit(item, |request| scorer.overflow(request)))
        .collect();
    let (mut kept, mut unfit) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(shots) => kept.push(shots),
            Err(error) if is_bad_input(&error) => unfit.push(format!("\n  {error:#}")),
            Err(error) => return Err(error),
        }
    }
    if !unfit.is_empty() {
        let more = unfit.len().saturating_sub(MOST_ITEMS_NAMED);
        refuse!(
            "{} of {} items cannot be put to this model, whose context holds {} tokens, so none \
             was scored:{}{}",
            unfit.len(),
            items.len(),
            scorer.description().context,
            unfit[..unfit.len() - more].concat(),
            if more > 0 { format!("\n  and {more} more") } else { String::new() }
        );
    }
    Ok(kept)
}
