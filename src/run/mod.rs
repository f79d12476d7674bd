//! Scores a benchmark's items into a run directory, carrying on from what is there.

mod noise;
mod plan;
mod questions;
mod session;
mod sets;
mod text;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::benchmark::{Loaded, MultiMethod};
use crate::dataset::Item;
use crate::engine::Scorer;
use crate::error::OrRefuse;
use crate::marking::LEAST_DEV_ITEMS;
use crate::model::Resolved;
use crate::prompt::Prompter;
use crate::record::{self, Manifest, Weights, Writer};
pub use noise::measure_noise;
use plan::Task;
use session::{Meter, Sink};

/// One model on one benchmark.
#[derive(Debug, Clone, Copy)]
pub struct Job<'a> {
    pub data: &'a Loaded,
    /// What the scorer was loaded from.
    pub model: &'a Resolved,
    pub adapter: Option<&'a Resolved>,
    /// Whether prompts go through the model's chat template.
    pub chat: bool,
    pub out: Destination<'a>,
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
    },
    /// So much more is on disk.
    Scored(Amount),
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
/// use logitmark::run::{Destination, Job, run};
/// use logitmark::{model, record::Run, report::Report, stats::Intervals};
///
/// let data = benchmark::load("demo", &Selection::default(), &|_| {})?;
/// let model = model::resolve("smollm2-135m:Q8_0", &|_| {})?;
/// let mut engine = Engine::load(&model.path, &Settings::default())?;
/// let out = Destination::Under(Path::new("runs"));
/// let job = Job { data: &data, model: &model, adapter: None, chat: false, out };
/// let directory = run(&job, &mut engine, &mut |_| {})?;
/// let report = Report::new(&Run::open(&directory)?, &Intervals::default());
/// println!("{:?}", report.metrics.get("accuracy"));
/// # anyhow::Ok(())
/// ```
pub fn run(job: &Job, scorer: &mut dyn Scorer, on_event: &mut dyn FnMut(Event)) -> Result<PathBuf> {
    if let Some(text) = &job.data.text {
        return text::run(job, text, scorer, on_event);
    }
    let Loaded { benchmark, items, shots, dev, .. } = job.data;
    let no_template = || format!("{} has no chat template: leave out --chat", job.model.name);
    let chat_template =
        job.chat.then(|| scorer.chat_template().or_refuse(no_template)).transpose()?;
    let prompter = Prompter::new(benchmark, shots, chat_template.clone())?;
    let plan = plan::plan(items, &prompter, scorer)?;
    let is_fitted = benchmark.scoring.multi == Some(MultiMethod::Threshold)
        && benchmark.scoring.threshold.is_none()
        && dev.len() >= LEAST_DEV_ITEMS;
    let dev_plan = is_fitted.then(|| plan::plan(dev, &prompter, scorer)).transpose()?;
    let dev_hash = is_fitted.then(|| record::data_hash(dev, shots));
    let manifest = job.manifest(items, plan.prompts_hash, scorer);
    let (directory, writer, is_done) =
        job.open(Manifest { chat_template, dev_hash, ..manifest }, items)?;
    let shortened = plan.tasks.iter().filter(|task| task.shots < prompter.shots(task.item)).count();
    let tasks: Vec<Task> = plan
        .tasks
        .into_iter()
        .zip(is_done)
        .filter(|(_, done)| !done)
        .map(|(task, _)| task)
        .collect();
    let mut forecast = plan.costs.clone();
    let cost = tasks.iter().map(|task| forecast.charge(task)).sum();
    let pending = Amount { items: tasks.len(), cost };
    let done = items.len() - tasks.len();
    on_event(Event::Started { directory: &directory, done, pending, shortened });
    if tasks.is_empty() {
        return Ok(directory);
    }
    let (mut meter, mut sink) = (Meter::new(scorer), Sink::new(writer, on_event));
    if let Some(dev) = dev_plan.filter(|_| sink.writer.manifest().fitted.is_none()) {
        sink.writer.set_fitted(questions::fit(&dev.tasks, &prompter, &mut meter)?)?;
    }
    questions::score(&tasks, plan.costs, &prompter, &mut meter, &mut sink)?;
    meter.finish(sink)?;
    Ok(directory)
}

impl Job<'_> {
    fn manifest(&self, items: &[Item], prompts_hash: String, scorer: &dyn Scorer) -> Manifest {
        Manifest {
            format: record::FORMAT,
            logitmark: env!("CARGO_PKG_VERSION").to_owned(),
            model: weights(self.model),
            adapter: self.adapter.map(weights),
            data_hash: record::data_hash(items, &self.data.shots),
            prompts_hash,
            dev_hash: None,
            fitted: None,
            text: None,
            benchmark: self.data.benchmark.clone(),
            chat_template: None,
            engine: scorer.description().clone(),
            work: Vec::new(),
        }
    }

    /// The run's directory, its writer, and whether each item has a record already.
    fn open(&self, manifest: Manifest, items: &[Item]) -> Result<(PathBuf, Writer, Vec<bool>)> {
        let directory = match self.out {
            Destination::Directory(directory) => directory.to_owned(),
            Destination::Under(parent) => parent.join(manifest.directory_name()),
        };
        let (writer, is_done) = Writer::open(&directory, manifest, items, &self.data.shots)?;
        Ok((directory, writer, is_done))
    }
}

fn weights(resolved: &Resolved) -> Weights {
    Weights { name: resolved.name.clone(), hash: resolved.hash.clone(), bytes: resolved.bytes }
}
