//! Scores a benchmark's items into a run directory, carrying on from what is there.

mod plan;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::benchmark::Loaded;
use crate::dataset::Item;
use crate::engine::{RequestIndex, Scored, Scorer};
use crate::error::{OrRefuse, refuse};
use crate::marking::mark;
use crate::model::Resolved;
use crate::prompt::Prompter;
use crate::record::{self, Manifest, Record, Weights, Work, Writer};
use plan::{Costs, Task};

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
    let Loaded { benchmark, items, shots, .. } = job.data;
    let no_template = || format!("{} has no chat template: leave out --chat", job.model.name);
    let chat_template =
        job.chat.then(|| scorer.chat_template().or_refuse(no_template)).transpose()?;
    let prompter = Prompter::new(benchmark, shots, chat_template.clone())?;
    let plan = plan::plan(items, &prompter, scorer)?;
    let manifest = Manifest {
        format: record::FORMAT,
        logitmark: env!("CARGO_PKG_VERSION").to_owned(),
        model: weights(job.model),
        adapter: job.adapter.map(weights),
        data_hash: record::data_hash(items, shots),
        prompts_hash: plan.prompts_hash,
        benchmark: benchmark.clone(),
        chat_template,
        engine: scorer.description().clone(),
        work: Vec::new(),
    };
    let directory = match job.out {
        Destination::Directory(directory) => directory.to_owned(),
        Destination::Under(parent) => parent.join(manifest.directory_name()),
    };
    let (writer, is_done) = Writer::open(&directory, manifest, items, shots)?;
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
    if !tasks.is_empty() {
        score(&tasks, plan.costs, &prompter, scorer, writer, on_event)?;
    }
    Ok(directory)
}

fn weights(resolved: &Resolved) -> Weights {
    Weights { name: resolved.name.clone(), hash: resolved.hash.clone(), bytes: resolved.bytes }
}

fn score(
    tasks: &[Task],
    mut costs: Costs,
    prompter: &Prompter,
    scorer: &mut dyn Scorer,
    mut writer: Writer,
    on_event: &mut dyn FnMut(Event),
) -> Result<()> {
    let start = Instant::now();
    let mut requests = tasks.iter().map(|task| prompter.request(task.item, task.shots));
    let mut records = 0;
    let mut on_batch = |batch: Vec<Scored>| {
        let cost = batch.iter().map(|scored| costs.charge(&tasks[scored.index])).sum();
        let record = |scored: Scored| to_record(&tasks[scored.index], prompter, scored);
        let batch = batch.into_iter().map(record).collect::<Result<Vec<_>>>()?;
        writer.append(&batch)?;
        records += batch.len();
        on_event(Event::Scored(Amount { items: batch.len(), cost }));
        Ok(())
    };
    let usage = scorer.score(&mut requests, &mut on_batch).map_err(|error| {
        match error.downcast_ref::<RequestIndex>() {
            Some(&RequestIndex(index)) => error.context(cannot_score(tasks[index].item)),
            None => error,
        }
    })?;
    ensure!(records == tasks.len(), "the engine answered {records} of {} requests", tasks.len());
    let engine = scorer.description();
    writer.finish(Work {
        records,
        seconds: start.elapsed().as_secs_f64(),
        usage,
        threads: engine.threads,
        build: engine.build.clone(),
    })
}

fn to_record(task: &Task, prompter: &Prompter, scored: Scored) -> Result<Record> {
    let item = task.item;
    // JSON would store such a number as null, and the run could not be read again.
    if !scored.logprobs.iter().all(|logprob| logprob.is_finite()) {
        refuse!("{}: the model's logits are not finite", cannot_score(item));
    }
    Ok(Record {
        id: item.id.clone(),
        subject: item.subject.clone(),
        seed: 0,
        order: Record::dataset_order(item),
        answer: item.answer.clone(),
        prediction: mark(item, &scored.logprobs).prediction,
        logprobs: scored.logprobs,
        shots: task.shots,
        shots_dropped: prompter.shots(item) - task.shots,
        prompt_tokens: scored.prompt_tokens,
        added_tokens: scored.added_tokens,
    })
}

fn cannot_score(item: &Item) -> String {
    format!("cannot score item {}", item.id)
}
