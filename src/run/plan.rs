//! Settles every prompt before any is scored.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use indexmap::IndexSet;
use rayon::prelude::*;

use crate::benchmark::Loaded;
use crate::benchmark::design::{self, Correction, Factor};
use crate::dataset::{Item, Items};
use crate::engine::{Request, Scorer};
use crate::error::{is_bad_input, refuse};
use crate::prompt::Variant;
use crate::record::{Key, Record};

const MOST_ITEMS_NAMED: usize = 20;
const LETTER_BYTES: usize = " A".len();
/// The bytes of prompt that take as long as a token that the model may write, if it writes half.
const NEW_TOKEN_BYTES: usize = 6;

/// One prompt to score. A run holds one for each, so it has neither its text nor its item's.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    items: &'a Items,
    pub variant: &'a Variant,
    place: u32,
    rotation: u8,
    shots: u32,
    /// Whether it loses shots to fit the context.
    pub is_shortened: bool,
    pub is_part: bool,
    /// Tasks that have the same number here share their instruction and shots.
    prefix: u32,
    /// The bytes of its prompt that its neighbour does not share.
    own_bytes: u32,
}

impl<'a> Task<'a> {
    /// `item` is the one in this place.
    fn new(items: &'a Items, place: usize, item: &Item, variant: &'a Variant) -> Result<Self> {
        variant.prompter.check_style(item)?;
        Ok(Self {
            items,
            variant,
            place: place as u32,
            rotation: 0,
            shots: variant.prompter.shots(item) as u32,
            is_shortened: false,
            is_part: item.part.is_some(),
            prefix: 0,
            own_bytes: 0,
        })
    }

    pub fn place(&self) -> usize {
        self.place as usize
    }

    pub fn shots(&self) -> usize {
        self.shots as usize
    }

    pub fn key(&self) -> Key {
        Key { seed: self.variant.seed, rotation: self.rotation.into(), place: self.place() }
    }

    pub fn item(&self) -> Cow<'a, Item> {
        self.items.read(self.place())
    }

    /// The item to give the prompter.
    pub fn shown(&self) -> Cow<'a, Item> {
        match self.item() {
            Cow::Borrowed(item) => self.variant.shown(item, self.rotation.into()),
            Cow::Owned(item) => match self.variant.shown(&item, self.rotation.into()) {
                Cow::Borrowed(_) => Cow::Owned(item),
                Cow::Owned(arranged) => Cow::Owned(arranged),
            },
        }
    }

    pub fn request(&self) -> Result<Request> {
        self.variant.prompter.request(&self.shown(), self.shots())
    }

    pub fn request_sets(&self, sets: &[String]) -> Result<Request> {
        self.variant.prompter.request_sets(&self.shown(), self.shots(), sets)
    }

    /// For its [`Task::item`], with no result yet.
    pub fn record(&self, item: &Item) -> Record {
        let Key { seed, rotation, .. } = self.key();
        Record {
            seed,
            order: self.variant.order(item, rotation),
            rotation,
            shots: self.shots(),
            shots_dropped: self.variant.prompter.shots(item) - self.shots(),
            ..Record::blank(item)
        }
    }
}

pub(super) struct Plan<'a> {
    pub tasks: Vec<Task<'a>>,
    pub costs: Costs,
    /// Of each seed's requests.
    pub hashes: Vec<String>,
}

/// Weighs tasks by their text. The engine evaluates a shared prefix once, so time follows this and
/// not the count of items.
#[derive(Clone, Default)]
pub(super) struct Costs {
    /// The bytes of each subject's instruction and shots.
    prefixes: HashMap<u32, u32>,
}

impl Costs {
    /// Whichever task of a subject comes first pays for its prefix: the engine has its own order.
    pub fn charge(&mut self, task: &Task) -> u64 {
        let prefix = self.prefixes.remove(&task.prefix).unwrap_or(0);
        (u64::from(prefix) + u64::from(task.own_bytes)).max(1)
    }

    /// Of these tasks, scored together.
    pub fn total<'t, 'a: 't>(&self, tasks: impl IntoIterator<Item = &'t Task<'a>>) -> u64 {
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
    let mut tasks = fit(lay_out(data, variants)?, scorer)?;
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
        let before = tasks[..at].iter_mut().rev();
        let mut before = before.take_while(|other| other.prefix == task.prefix).peekable();
        if before.peek().is_some_and(|other| other.place != task.place) {
            // A subject's second item shows how much of its first prompt was the prefix.
            costs.prefixes.entry(task.prefix).or_insert_with(|| {
                let first = before.last().expect("one was seen");
                let prefix = first.own_bytes.saturating_sub((previous.len() - shared) as u32);
                first.own_bytes -= prefix;
                prefix
            });
        }
        // An option's text is evaluated too, but a letter is only read off.
        let texts =
            request.continuations.iter().map(|text| text.len().saturating_sub(LETTER_BYTES));
        let own_bytes = request.prompt.len() - shared + texts.sum::<usize>() + written;
        tasks[at].own_bytes = own_bytes.try_into().unwrap_or(u32::MAX);
        previous = request.prompt;
    }
    let hash = |variant: &Variant| {
        hashers.remove(&variant.seed).unwrap_or_default().finalize().to_string()
    };
    Ok(Plan { tasks, costs, hashes: variants.iter().map(hash).collect() })
}

/// Makes neighbours of the prompts that begin alike: an item's orders always, and its seeds where
/// they have the same shots. The parts of an item follow each other in every order.
fn lay_out<'a>(data: &'a Loaded, variants: &'a [Variant]) -> Result<Vec<Task<'a>>> {
    let (items, design, scoring) = (&data.items, &data.design, data.benchmark.scoring);
    let later_orders = design.all_orders(items, scoring);
    let mut orders = later_orders.clone();
    if design.debias.contains(&Correction::Pride) {
        for place in design::probes(items.stream().enumerate(), scoring) {
            orders[place] = items.read(place).options.len() as u8;
        }
    }
    let shares_shots = data.varied().is_subset(&[Factor::Options, Factor::Sampling].into());
    let (mut tasks, mut prefixes) = (Vec::with_capacity(items.len()), IndexSet::new());
    for alike in variants.chunks(if shares_shots { variants.len() } else { 1 }) {
        for (places, parts) in items.wholes() {
            let prefix = prefixes.insert_full((alike[0].seed, parts[0].subject.clone())).0 as u32;
            for variant in alike {
                let orders = if variant.seed == design.seed { &orders } else { &later_orders };
                for rotation in 0..orders[places.clone()].iter().copied().max().unwrap_or(0) {
                    let parts = places.clone().zip(&*parts);
                    for (place, item) in parts.filter(|&(place, _)| rotation < orders[place]) {
                        let task = Task::new(items, place, item, variant)?;
                        tasks.push(Task { rotation, prefix, ..task });
                    }
                }
            }
        }
    }
    Ok(tasks)
}

/// A task for each of some items that are scored on top of the benchmark.
pub(super) fn extra<'a>(
    items: &'a Items,
    variant: &'a Variant,
    scorer: &dyn Scorer,
) -> Result<Vec<Task<'a>>> {
    let tasks = items.stream().zip(0..).map(|(item, at)| Task::new(items, at, &item, variant));
    fit(tasks.collect::<Result<_>>()?, scorer)
}

/// Settles the shots that each task keeps. A score without the items that cannot fit would not be
/// the benchmark's, so they stop the run, all named at once.
fn fit<'a>(mut tasks: Vec<Task<'a>>, scorer: &dyn Scorer) -> Result<Vec<Task<'a>>> {
    // A chat template that cannot be used is no item's fault, and is reported once.
    tasks.first().map(Task::request).transpose()?;
    let fit = |task: &mut Task| {
        let prompter = &task.variant.prompter;
        let shots = prompter.fit(&task.shown(), |request| prompter.overflow(request, scorer));
        let keep = |shots| (task.is_shortened, task.shots) = (shots < task.shots(), shots as u32);
        shots.map(keep).err().map(|error| (task.place(), error))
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
            tasks.iter().map(|task| task.place() + 1).max().unwrap_or(0),
            scorer.description().context,
            unfit[..unfit.len() - more].concat(),
            if more > 0 { format!("\n  and {more} more") } else { String::new() }
        );
    }
    Ok(tasks)
}
