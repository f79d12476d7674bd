//! Settles every prompt before any is scored.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use rayon::prelude::*;

use crate::benchmark::Loaded;
use crate::benchmark::design::{self, Correction, Factor};
use crate::dataset::{Item, wholes};
use crate::engine::{Request, Scorer};
use crate::error::{is_bad_input, refuse};
use crate::prompt::Variant;
use crate::record::{Key, Record};

const MOST_ITEMS_NAMED: usize = 20;
const LETTER_BYTES: usize = " A".len();
/// The bytes of prompt that take as long as a token that the model may write, if it writes half.
const NEW_TOKEN_BYTES: usize = 6;

/// One prompt to score. Its text is not kept, as prompts together are far larger than the data.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub item: &'a Item,
    pub place: usize,
    pub variant: &'a Variant,
    pub rotation: usize,
    pub shots: usize,
    /// Tasks of one subject that have the same number here share their instruction and shots.
    prefix: usize,
    /// The bytes of its prompt that its neighbour does not share.
    own_bytes: usize,
}

impl<'a> Task<'a> {
    fn new(item: &'a Item, place: usize, variant: &'a Variant) -> Self {
        let shots = variant.prompter.shots(item);
        Self { item, place, variant, rotation: 0, shots, prefix: 0, own_bytes: 0 }
    }

    pub fn key(&self) -> Key {
        Key { seed: self.variant.seed, rotation: self.rotation, place: self.place }
    }

    pub fn request(&self) -> Result<Request> {
        self.variant.prompter.request(&self.variant.shown(self.item, self.rotation), self.shots)
    }

    pub fn request_sets(&self, sets: &[String]) -> Result<Request> {
        let shown = self.variant.shown(self.item, self.rotation);
        self.variant.prompter.request_sets(&shown, self.shots, sets)
    }

    /// With no result yet.
    pub fn record(&self) -> Record {
        Record {
            seed: self.variant.seed,
            order: self.variant.order(self.item, self.rotation),
            rotation: self.rotation,
            shots: self.shots,
            shots_dropped: self.shots_dropped(),
            ..Record::blank(self.item)
        }
    }

    pub fn shots_dropped(&self) -> usize {
        self.variant.prompter.shots(self.item) - self.shots
    }
}

pub(super) struct Plan<'a> {
    pub tasks: Vec<Task<'a>>,
    pub costs: Costs<'a>,
    /// Of each seed's requests.
    pub hashes: Vec<String>,
}

/// Weighs tasks by their text. The engine evaluates a shared prefix once, so time follows this and
/// not the count of items.
#[derive(Clone, Default)]
pub(super) struct Costs<'a> {
    /// The bytes of each subject's instruction and shots.
    prefixes: HashMap<(&'a str, usize), usize>,
}

impl<'a> Costs<'a> {
    /// Whichever task of a subject comes first pays for its prefix: the engine has its own order.
    pub fn charge(&mut self, task: &Task<'a>) -> u64 {
        let prefix = self.prefixes.remove(&(&*task.item.subject, task.prefix)).unwrap_or(0);
        (prefix + task.own_bytes).max(1) as u64
    }

    /// Of these tasks, scored together.
    pub fn total<'t>(&self, tasks: impl IntoIterator<Item = &'t Task<'a>>) -> u64
    where
        'a: 't,
    {
        let mut costs = self.clone();
        tasks.into_iter().map(|task| costs.charge(task)).sum()
    }
}

/// Every prompt of the data's design, given the variant of each of its seeds.
pub(super) fn plan<'a>(
    data: &'a Loaded,
    variants: &'a [Variant],
    scorer: &dyn Scorer,
) -> Result<Plan<'a>> {
    let mut tasks = fit(lay_out(data, variants), scorer)?;
    let mut costs = Costs::default();
    let mut hashers = BTreeMap::<u64, blake3::Hasher>::new();
    let mut previous = String::new();
    let written = data.benchmark.scoring.new_tokens.unwrap_or(0).saturating_mul(NEW_TOKEN_BYTES);
    for at in 0..tasks.len() {
        let (task, request) = (tasks[at], tasks[at].request()?);
        // PriDe's rotations change no other record, so they can be added to a run.
        if task.rotation == 0 || data.design.cyclic {
            let markup: Vec<_> =
                request.markup.iter().map(|range| (range.start, range.end)).collect();
            let text = serde_json::to_vec(&(&request.prompt, &request.continuations, markup))?;
            hashers.entry(task.variant.seed).or_default().update(&text);
        }
        let pairs = previous.bytes().zip(request.prompt.bytes());
        let shared = pairs.take_while(|(a, b)| a == b).count();
        let prefix = (&*task.item.subject, task.prefix);
        let before = tasks[..at].iter_mut().rev();
        let mut before =
            before.take_while(|other| (&*other.item.subject, other.prefix) == prefix).peekable();
        if before.peek().is_some_and(|other| other.place != task.place) {
            // A subject's second item shows how much of its first prompt was the prefix.
            costs.prefixes.entry(prefix).or_insert_with(|| {
                let first = before.last().expect("one was seen");
                let prefix = first.own_bytes.saturating_sub(previous.len() - shared);
                first.own_bytes -= prefix;
                prefix
            });
        }
        // An option's text is evaluated too, but a letter is only read off.
        let texts =
            request.continuations.iter().map(|text| text.len().saturating_sub(LETTER_BYTES));
        tasks[at].own_bytes = request.prompt.len() - shared + texts.sum::<usize>() + written;
        previous = request.prompt;
    }
    let hash = |variant: &Variant| {
        hashers.remove(&variant.seed).unwrap_or_default().finalize().to_string()
    };
    Ok(Plan { tasks, costs, hashes: variants.iter().map(hash).collect() })
}

/// Makes neighbours of the prompts that begin alike: an item's orders always, and its seeds where
/// they have the same shots. The parts of an item follow each other in every order.
fn lay_out<'a>(data: &'a Loaded, variants: &'a [Variant]) -> Vec<Task<'a>> {
    let (design, scoring) = (&data.design, data.benchmark.scoring);
    let mut orders: Vec<usize> =
        data.items.iter().map(|item| design.orders(item, scoring)).collect();
    let later_orders = orders.clone();
    if design.debias.contains(&Correction::Pride) {
        for place in design::probes(data.items.iter().enumerate(), scoring) {
            orders[place] = data.items[place].options.len();
        }
    }
    let shares_shots = data.varied().is_subset(&[Factor::Options, Factor::Sampling].into());
    let mut tasks = Vec::new();
    for (prefix, alike) in
        variants.chunks(if shares_shots { variants.len() } else { 1 }).enumerate()
    {
        let mut start = 0;
        for parts in wholes(&data.items) {
            let places = start..start + parts.len();
            start = places.end;
            for variant in alike {
                let orders = if variant.seed == design.seed { &orders } else { &later_orders };
                for rotation in 0..orders[places.clone()].iter().copied().max().unwrap_or(0) {
                    let task = |place| Task {
                        rotation,
                        prefix,
                        ..Task::new(&data.items[place], place, variant)
                    };
                    tasks
                        .extend(places.clone().filter(|&place| rotation < orders[place]).map(task));
                }
            }
        }
    }
    tasks
}

/// A task for each of some items that are scored on top of the benchmark.
pub(super) fn extra<'a>(
    items: &'a [Item],
    variant: &'a Variant,
    scorer: &dyn Scorer,
) -> Result<Vec<Task<'a>>> {
    fit(
        items.iter().zip(0..).map(|(item, place)| Task::new(item, place, variant)).collect(),
        scorer,
    )
}

/// Settles the shots that each task keeps. A score without the items that cannot fit would not be
/// the benchmark's, so they stop the run, all named at once.
fn fit<'a>(mut tasks: Vec<Task<'a>>, scorer: &dyn Scorer) -> Result<Vec<Task<'a>>> {
    tasks.iter().try_for_each(|task| task.variant.prompter.check_style(task.item))?;
    // A chat template that cannot be used is no item's fault, and is reported once.
    tasks.first().map(Task::request).transpose()?;
    let fit = |task: &mut Task| {
        let shown = task.variant.shown(task.item, task.rotation);
        let prompter = &task.variant.prompter;
        let shots = prompter.fit(&shown, |request| prompter.overflow(request, scorer));
        shots.map(|shots| task.shots = shots).err().map(|error| (task.place, error))
    };
    let failures: BTreeMap<usize, anyhow::Error> = tasks.par_iter_mut().filter_map(fit).collect();
    let mut unfit = Vec::new();
    for error in failures.into_values() {
        if !is_bad_input(&error) {
            return Err(error);
        }
        unfit.push(format!("\n  {error:#}"));
    }
    if !unfit.is_empty() {
        let more = unfit.len().saturating_sub(MOST_ITEMS_NAMED);
        refuse!(
            "{} of {} items cannot be put to this model, whose context holds {} tokens, so none \
             was scored:{}{}",
            unfit.len(),
            tasks.iter().map(|task| task.place + 1).max().unwrap_or(0),
            scorer.description().context,
            unfit[..unfit.len() - more].concat(),
            if more > 0 { format!("\n  and {more} more") } else { String::new() }
        );
    }
    Ok(tasks)
}
