//! `run`: each model on each benchmark, in turn.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Error, Result};
use logitmark::benchmark::{self, Loaded};
use logitmark::compare::{Entry, Ladder, Rung};
use logitmark::error::is_bad_input;
use logitmark::model;
use logitmark::record::Run;
use logitmark::report::{Report, to_csv};
use logitmark::run::{Destination, Job, Stop, measure_noise, run};
use serde::Serialize;

use super::bertscore::BertScoreArgs;
use super::child::{self, Child};
use super::design::EffortArgs;
use super::engine::EngineArgs;
use super::process::{self, say};
use super::report::{Format, OutputArgs};
use super::selection::SelectionArgs;
use super::{progress, transfer, typed};

/// Evaluate and print the report; the same command again resumes
#[derive(clap::Args)]
pub struct Args {
    /// Built-in names, benchmark TOML files, or your own data files or folders
    #[arg(required = true, value_name = "BENCHMARK")]
    benchmarks: Vec<String>,
    /// A GGUF file, a checkpoint folder, a listed name or hf:owner/repo; all but the first take
    /// :QUANT. Repeat it for several models
    #[arg(short, long = "model", required = true, value_name = "MODEL")]
    models: Vec<String>,
    /// The run directory or, for several models or benchmarks, their parent [default: under runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Put prompts through the model's own chat template
    #[arg(long)]
    chat: bool,
    /// Keep prompts plain, where the benchmark would use the chat template
    #[arg(long, conflicts_with = "chat")]
    no_chat: bool,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    bertscore: BertScoreArgs,
    #[command(flatten)]
    effort: EffortArgs,
    #[command(flatten)]
    engine: EngineArgs,
    #[command(flatten)]
    output: OutputArgs,
    /// Set in a child process: the place of the one model that it is to score
    #[arg(long = child::FLAG, hide = true)]
    only_model: Option<usize>,
}

/// A report, in the JSON of a command that has several.
#[derive(Serialize)]
struct Listed<'a> {
    #[serde(flatten)]
    report: &'a Report,
    ladder: &'a Rung,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        if self.only_model.is_some() {
            process::follow_parent();
        }
        // Mistakes show now, and not after a download or hours of scoring.
        let settings = self.engine.check()?;
        self.destination().check()?;
        let mut benchmarks: Vec<Loaded> =
            self.benchmarks.iter().map(|spec| self.load(spec)).collect::<Result<_>>()?;
        self.bertscore.add_to(&mut benchmarks, &settings)?;
        if let Some(model) = self.only_model {
            let spec = self.models.get(model).context("there is no model in that place")?;
            self.score(spec, &benchmarks, &mut child::tell_parent)?;
        } else if self.is_only_run() {
            let mut scored = PathBuf::new();
            self.score(&self.models[0], &benchmarks, &mut |run| run.map(|run| scored = run))?;
            // The run brings its own copy of the items.
            let design = benchmarks[0].design.clone();
            drop(benchmarks);
            self.output.print(&Run::open_as(&scored, Some(&design))?)?;
        } else {
            self.run_several(&benchmarks)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn is_only_run(&self) -> bool {
        self.models.len() * self.benchmarks.len() == 1
    }

    fn destination(&self) -> Destination<'_> {
        match &self.out {
            Some(directory) if self.is_only_run() => Destination::Directory(directory),
            parent => Destination::Under(parent.as_deref().unwrap_or(Path::new("runs"))),
        }
    }

    fn stop(&self) -> Stop {
        self.effort.stop(self.output.intervals().confidence)
    }

    fn load(&self, spec: &str) -> Result<Loaded> {
        let mut selection = self.selection.selection();
        selection.wording.chat = self.no_chat.then_some(false);
        selection.design.debias.extend(&self.effort.debias);
        let mut data = benchmark::load(spec, &selection, &transfer::display())?;
        let model = self.models.get(self.only_model.unwrap_or(0));
        data.command = typed::words(model.map(String::as_str), spec);
        self.stop().check(&data)?;
        data.notes.iter().filter(|_| self.only_model.is_none()).for_each(say);
        Ok(data)
    }

    /// Loads the model, and hands over each benchmark's directory, or its failure, in turn.
    fn score(
        &self,
        spec: &str,
        benchmarks: &[Loaded],
        on_run: &mut dyn FnMut(Result<PathBuf>) -> Result<()>,
    ) -> Result<()> {
        let mut loaded = self.engine.load(spec)?;
        let (model, adapter, out) = (&loaded.model, loaded.adapter.as_ref(), self.destination());
        benchmarks.iter().try_for_each(|data| {
            let (job, engine) = (
                Job { data, model, adapter, chat: self.chat, out, stop: self.stop() },
                &mut loaded.engine,
            );
            on_run(run(&job, engine, &mut progress::display()).and_then(|directory| {
                measure_noise(&job, &directory, engine, &mut |items| {
                    say(format!(
                        "Rescoring {items} items in another batch shape, for the noise floor"
                    ));
                })?;
                Ok(directory)
            }))
        })
    }

    fn run_several(&self, benchmarks: &[Loaded]) -> Result<()> {
        let names: Vec<String> =
            benchmarks.iter().map(|data| data.benchmark.name.clone()).collect();
        let (mut failures, mut entries) = (Failures::default(), Vec::new());
        let (mut printer, intervals) =
            (self.output.printer(Format::Table), self.output.intervals());
        for model in self.fetch_models(&mut failures) {
            let spec = &self.models[model];
            let mut child = Child::start(model)?;
            for (benchmark, name) in names.iter().enumerate() {
                let Some(directory) = child.next_run()? else { break };
                let design = Some(&benchmarks[benchmark].design);
                match directory.and_then(|directory| Run::open_as(&directory, design)) {
                    Ok(run) => {
                        let report = Report::new(&run, &intervals);
                        printer.report(&report)?;
                        entries.push(Entry { model, benchmark, run, report });
                    }
                    Err(error) => failures.add(format!("{spec} on {name}"), error),
                }
            }
            if let Err(error) = child.finish() {
                failures.add(spec.clone(), error);
            }
        }
        let ladder = Ladder::new(&self.models, &names, &entries, intervals);
        let reports = || entries.iter().map(|entry| &entry.report);
        let listed = reports().zip(&ladder.rungs).map(|(report, ladder)| Listed { report, ladder });
        printer.illustrate(|document| document.add_ladder(&ladder))?;
        let printed = ladder.pages().iter().try_for_each(|page| printer.page(page));
        let printed = printed
            .and_then(|()| printer.finish(&listed.collect::<Vec<_>>(), || to_csv(reports())));
        failures.into_result().and(printed)
    }

    /// The places of the models that can be had. A wrong name or a failed download shows before
    /// the user leaves.
    fn fetch_models(&self, failures: &mut Failures) -> Vec<usize> {
        let is_fetched = |&place: &usize| {
            let spec = &self.models[place];
            let fetched = model::resolve(spec, &transfer::display());
            fetched.map_err(|error| failures.add(spec.clone(), error)).is_ok()
        };
        (0..self.models.len()).filter(is_fetched).collect()
    }
}

/// Lets the other runs go on when one fails.
#[derive(Default)]
struct Failures(Vec<(String, Error)>);

impl Failures {
    fn add(&mut self, name: String, error: Error) {
        say(format!("error: {name}: {error:#}"));
        self.0.push((name, error));
    }

    fn into_result(self) -> Result<()> {
        let (names, errors): (Vec<String>, Vec<Error>) = self.0.into_iter().unzip();
        let message = format!("no result for {}: the reasons are above", names.join(", "));
        if errors.is_empty() {
            Ok(())
        } else {
            Err(child::error(message, errors.iter().all(is_bad_input)))
        }
    }
}
