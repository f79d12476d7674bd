//! Scores a benchmark's items into a run directory, carrying on from what is there.

mod checker;
mod import;
mod noise;
mod plan;
mod priors;
mod questions;
mod responses;
mod session;
mod sets;
mod stop;
mod text;
mod writing;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::benchmark::design::{Correction, Factor};
use crate::benchmark::{Loaded, MultiMethod};
use crate::dataset::Items;
use crate::engine::{Description, Scorer};
use crate::error::OrRefuse;
use crate::marking::LEAST_DEV_ITEMS;
use crate::model::Resolved;
use crate::prompt::Variant;
use crate::record::{self, BertLayer, Keys, Manifest, Variation, Weights, Writer};
use checker::Checker;
pub use checker::write_samples;
pub use import::mark;
pub use noise::measure_noise;
use session::{Meter, Sink};
use stop::Rounds;
pub use stop::Stop;

/// One model on one benchmark.
#[derive(Debug, Clone, Copy)]
pub struct Job<'a> {
    pub data: &'a Loaded,
    /// What the scorer was loaded from.
    pub model: &'a Resolved,
    pub adapter: Option<&'a Resolved>,
    /// Whether prompts must go through the model's chat template. A benchmark may ask for it too.
    pub chat: bool,
    pub out: Destination<'a>,
    pub stop: Stop,
}

#[derive(Debug, Clone, Copy)]
pub enum Destination<'a> {
    /// This very directory.
    Directory(&'a Path),
    /// A directory in this folder, named from the model, the benchmark and the settings.
    Under(&'a Path),
}

impl Destination<'_> {
    /// Refuses a place where nothing can be written, and leaves nothing there.
    pub fn check(self) -> Result<()> {
        let (Self::Directory(path) | Self::Under(path)) = self;
        let nearest = path.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
        let unwritable = || format!("cannot write to {}: choose another --out", path.display());
        tempfile::tempfile_in(nearest).map(drop).or_refuse(unwritable)
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// The prompts are settled and the directory is ours. Nothing has been scored yet.
    Started {
        directory: &'a Path,
        /// The items that have a record from before.
        done: usize,
        /// What is left to score.
        pending: Amount,
        /// The items whose prompts lose shots to fit the context.
        shortened: usize,
        /// Whether an item has several prompts, each of which these numbers count.
        repeats: bool,
        /// The limit that may end the run before all that is pending.
        time: Option<Duration>,
    },
    /// So much more is on disk.
    Scored(Amount),
    /// Something for the user to know.
    Note(&'a str),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Amount {
    pub items: usize,
    /// In a unit that is roughly proportional to time.
    pub cost: u64,
}

/// Scores the items that the run lacks, and returns its directory.
///
/// ```no_run
/// use std::path::Path;
///
/// use logitmark::benchmark::{self, Selection};
/// use logitmark::engine::{Engine, Settings};
/// use logitmark::run::{Destination, Job, Stop, run};
/// use logitmark::{model, record::Run, report::Report, stats::Intervals};
///
/// let data = benchmark::load("demo", &Selection::default(), &|_| {})?;
/// let model = model::resolve("smollm2-135m:Q8_0", &|_| {})?;
/// let mut engine = Engine::load(&model.path, &Settings::default())?;
/// let out = Destination::Under(Path::new("runs"));
/// let job = Job { data: &data, model: &model, adapter: None, chat: false, out, stop: Stop::default() };
/// let directory = run(&job, &mut engine, &mut |_| {})?;
/// let report = Report::new(&Run::open(&directory)?, &Intervals::default());
/// println!("{:?}", report.metrics.get("accuracy"));
/// # anyhow::Ok(())
/// ```
pub fn run(job: &Job, scorer: &mut dyn Scorer, on_event: &mut dyn FnMut(Event)) -> Result<PathBuf> {
    let (data, start) = (job.data, Instant::now());
    data.check_design()?;
    job.stop.check(data)?;
    if let Some(text) = &data.text {
        return text::run(job, text, scorer, on_event);
    }
    let Loaded { benchmark, items, shots, design, .. } = data;
    let dev = &Items::from(data.dev.clone());
    let no_template = || format!("{} has no chat template: leave out --chat", job.model.name);
    let chat_template =
        job.chat.then(|| scorer.chat_template().or_refuse(no_template)).transpose()?;
    let prefers_chat = benchmark.templates.values().any(|template| template.chat);
    let chat_template = chat_template.or_else(|| scorer.chat_template().filter(|_| prefers_chat));
    let variants = Variant::all(data, chat_template.as_ref())?;
    let mut plan = plan::plan(data, &variants, scorer)?;
    let is_fitted = benchmark.scoring.multi == Some(MultiMethod::Threshold)
        && benchmark.scoring.threshold.is_none()
        && !benchmark.scoring.cot
        && dev.len() >= LEAST_DEV_ITEMS;
    // Another seed may have drawn the dev items as its shots.
    let official = Variant::official(data, chat_template.as_ref())?;
    let dev_tasks = is_fitted.then(|| plan::extra(dev, &official, scorer)).transpose()?;
    let blanks = design.debias.contains(&Correction::Contextual).then(|| priors::blanks(items));
    let blank_tasks =
        blanks.as_ref().map(|all| plan::extra(all, &variants[0], scorer)).transpose()?;

    let checker = Checker::new(data)?;
    checker.shortcoming().iter().for_each(|note| on_event(Event::Note(note)));

    let manifest = job.manifest(items, plan.hashes.remove(0), scorer.description());
    let variation = Variation {
        design: design.clone(),
        varied: data.varied(),
        seed_hashes: plan.hashes,
        spare_hash: data.spare.hash(),
        priors: Vec::new(),
    };
    let dev_hash = is_fitted.then(|| record::data_hash(dev, shots));
    let (directory, mut writer, done) =
        job.open(Manifest { chat_template, dev_hash, variation, ..manifest }, items)?;
    let stored = &writer.manifest().variation;
    if stored.varied.contains(&Factor::Shots) && stored.design.seeds == design.seeds {
        writer.store_draws(variants.iter().map(|variant| (variant.seed, &variant.shots)))?;
    }
    let dev_tasks = dev_tasks.filter(|_| writer.manifest().fitted.is_none());
    let blank_tasks = blank_tasks.filter(|_| stored.priors.is_empty());

    let in_shard = data.in_shard();
    let repeats = plan.tasks.len() > items.len();
    plan.tasks.retain(|task| in_shard[task.place()]);
    let planned = plan.tasks.len();
    let shortened = plan.tasks.iter().filter(|task| task.is_shortened).count();
    plan.tasks.retain(|task| !done.contains(task.key()));
    let done = planned - plan.tasks.len();
    let mut rounds =
        Rounds::new(plan.tasks, plan.costs.clone(), (data, writer.manifest()), job.stop, start);
    writer.amend(|manifest| manifest.sample = rounds.sample())?;
    let pending = Amount { items: rounds.tasks().count(), cost: plan.costs.total(rounds.tasks()) };
    writer.amend(|manifest| manifest.take_on(data.shard, done + pending.items))?;
    let time = job.stop.time;
    on_event(Event::Started { directory: &directory, done, pending, shortened, repeats, time });
    if pending.items == 0 && blank_tasks.is_none() {
        write_samples(&directory, benchmark)?;
        return Ok(directory);
    }
    let (mut meter, mut sink) = (Meter::new(scorer), Sink::new(writer, on_event));
    if let Some(tasks) = dev_tasks {
        let fitted = questions::fit(&tasks, &mut meter)?;
        sink.writer.amend(|manifest| manifest.fitted = Some(fitted))?;
    }
    if let Some(tasks) = blank_tasks {
        let priors = priors::measure(&tasks, &mut meter)?;
        sink.writer.amend(|manifest| manifest.variation.priors = priors)?;
    }
    while let Some(round) = rounds.next() {
        let costs = &mut plan.costs.clone();
        if benchmark.scoring.generates() {
            writing::score(&round, costs, &checker, &mut meter, &mut sink)?;
        } else {
            questions::score(&round, &[], costs, &mut meter, &mut sink)?;
        }
        sink.writer.amend(|manifest| manifest.sample = rounds.sample())?;
    }
    meter.finish(sink)?;
    write_samples(&directory, benchmark)?;
    Ok(directory)
}

impl Job<'_> {
    fn manifest(&self, items: &Items, prompts_hash: String, engine: &Description) -> Manifest {
        Manifest {
            format: if self.data.benchmark.scoring.generates() { 2 } else { 1 },
            logitmark: env!("CARGO_PKG_VERSION").to_owned(),
            command: self.data.command.clone(),
            model: weights(self.model),
            adapter: self.adapter.map(weights),
            data_hash: record::data_hash(items, &self.data.shots),
            prompts_hash,
            dev_hash: None,
            fitted: None,
            text: None,
            variation: Variation::default(),
            sample: None,
            shards: Default::default(),
            benchmark: self.data.benchmark.clone(),
            chat_template: None,
            bertscore: checker::bert_scorer(self.data)
                .map(|scorer| BertLayer { model: weights(scorer.model()), layer: scorer.layer() }),
            engine: engine.clone(),
            work: Vec::new(),
        }
    }

    /// The run's directory, its writer, and the records that it has already.
    fn open(&self, manifest: Manifest, items: &Items) -> Result<(PathBuf, Writer, Keys)> {
        let directory = match self.out {
            Destination::Directory(directory) => directory.to_owned(),
            Destination::Under(parent) => {
                let mut directory = parent.join(manifest.directory_name());
                // Shards run at the same time, and a directory has one writer.
                directory.extend(self.data.shard.map(|shard| shard.folder_name()));
                directory
            }
        };
        let (writer, done) = Writer::open(&directory, manifest, items, &self.data.shots)?;
        Ok((directory, writer, done))
    }
}

fn weights(resolved: &Resolved) -> Weights {
    Weights { name: resolved.name.clone(), hash: resolved.hash.clone(), bytes: resolved.bytes }
}
