//! `run`: each model on each benchmark, in turn.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Error, Result};
use logitmark::benchmark::{self, Loaded};
use logitmark::error::{BadInput, is_bad_input};
use logitmark::model;
use logitmark::run::{Destination, Job, run};

use super::engine::EngineArgs;
use super::report::OutputArgs;
use super::selection::SelectionArgs;
use super::{progress, transfer};

/// Evaluate and print the report; the same command again resumes
#[derive(clap::Args)]
#[command(after_help = "Examples:
  logitmark run -m smollm2-135m:Q8_0 demo
  logitmark run -m model.gguf ceval --subjects law,logic
  logitmark run -m a.gguf -m b.gguf questions.csv --format json")]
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
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    engine: EngineArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let runs = self.models.len() * self.benchmarks.len();
        let out = match &self.out {
            Some(directory) if runs == 1 => Destination::Directory(directory),
            parent => Destination::Under(parent.as_deref().unwrap_or(Path::new("runs"))),
        };
        // Mistakes show now, and not after a download or hours of scoring.
        out.check()?;
        let benchmarks: Vec<Loaded> =
            self.benchmarks.iter().map(|spec| self.load(spec)).collect::<Result<_>>()?;

        let mut printer = self.output.printer(runs);
        let mut failures = Failures { is_only_run: runs == 1, so_far: Vec::new() };
        for spec in self.fetch_models(&mut failures)? {
            let mut loaded = match self.engine.load(spec) {
                Ok(loaded) => loaded,
                Err(error) => {
                    failures.add(spec.clone(), error)?;
                    continue;
                }
            };
            let (model, adapter) = (&loaded.model, loaded.adapter.as_ref());
            for data in &benchmarks {
                let job = Job { data, model, adapter, chat: self.chat, out };
                let directory = run(&job, &mut loaded.engine, &mut progress::display());
                match directory.and_then(|directory| self.output.report(&directory)) {
                    Ok(report) => printer.add(report)?,
                    Err(error) => {
                        failures.add(format!("{spec} on {}", data.benchmark.name), error)?
                    }
                }
            }
        }
        let printed = printer.finish();
        failures.into_result().and(printed)?;
        Ok(ExitCode::SUCCESS)
    }

    /// The models that can be had. A wrong name or a failed download shows before the user leaves.
    fn fetch_models(&self, failures: &mut Failures) -> Result<Vec<&String>> {
        if let [only] = &self.models[..] {
            return Ok(vec![only]);
        }
        let mut fetched = Vec::new();
        for spec in &self.models {
            match model::resolve(spec, &transfer::display()) {
                Ok(_) => fetched.push(spec),
                Err(error) => failures.add(spec.clone(), error)?,
            }
        }
        Ok(fetched)
    }

    fn load(&self, spec: &str) -> Result<Loaded> {
        let data = benchmark::load(spec, &self.selection.selection(), &transfer::display())?;
        data.notes.iter().for_each(|note| eprintln!("{note}"));
        Ok(data)
    }
}

/// Lets the other runs go on when one fails.
struct Failures {
    is_only_run: bool,
    so_far: Vec<(String, Error)>,
}

impl Failures {
    fn add(&mut self, name: String, error: Error) -> Result<()> {
        if self.is_only_run {
            return Err(error);
        }
        eprintln!("error: {name}: {error:#}");
        self.so_far.push((name, error));
        Ok(())
    }

    fn into_result(self) -> Result<()> {
        let (names, errors): (Vec<String>, Vec<Error>) = self.so_far.into_iter().unzip();
        let message = format!("no result for {}: the reasons are above", names.join(", "));
        if errors.is_empty() {
            Ok(())
        } else if errors.iter().all(is_bad_input) {
            Err(BadInput(message).into())
        } else {
            Err(Error::msg(message))
        }
    }
}
