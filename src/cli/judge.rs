//! `judge`: a model grades the written answers of a run, or compares two runs'.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::value_parser;
use logitmark::error::is_bad_input;
use logitmark::judge::{
    Answers, Doubt, Endpoint, FOLDER, Judge, Judgement, KEY_VARIABLE, LocalJudge, Rubric, judge,
};
use logitmark::record::Run;
use logitmark::report::Page;
use logitmark::run::Destination;
use serde::Serialize;

use super::engine::EngineArgs;
use super::report::{Format, OutputArgs};
use super::{child, progress};

/// Grade a run's written answers with a model, or compare two runs'; the same command resumes
#[derive(clap::Args)]
pub struct Args {
    /// One run to grade, or two to judge the first against the second
    #[arg(required = true, num_args = 1..=2, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The judge: a model as for `run` or, with --endpoint, its name there
    #[arg(short, long)]
    model: String,
    /// The folder to keep the judge's replies in [default: judged/ in the first run]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    rubric: RubricArgs,
    /// Send the questions and answers to this OpenAI-compatible API. Its key is read from
    /// LOGITMARK_JUDGE_KEY
    #[arg(long, value_name = "URL", help_heading = "Endpoint", conflicts_with = "EngineArgs")]
    endpoint: Option<String>,
    /// Requests in flight at once
    #[arg(long, value_name = "N", help_heading = "Endpoint", requires = "endpoint")]
    #[arg(default_value_t = 4, value_parser = value_parser!(u8).range(1..=64))]
    parallel: u8,
    /// Ask for no probabilities, temperature or length limit, and read the grade that is written
    #[arg(long, help_heading = "Endpoint", requires = "endpoint")]
    text_only: bool,
    #[command(flatten)]
    engine: EngineArgs,
    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Args)]
pub struct RubricArgs {
    /// quality, marks, or a TOML file [default: quality; for a judge, marks if items have points]
    #[arg(long, value_name = "NAME|FILE")]
    pub rubric: Option<String>,
    /// Only these of the rubric's dimensions
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub dimensions: Vec<String>,
}

pub fn answers(runs: &[PathBuf]) -> Result<Answers> {
    Answers::of(&runs.iter().map(|run| Run::open(run)).collect::<Result<Vec<_>>>()?)
}

pub fn print(
    output: &OutputArgs,
    (page, doubts): (Page, &[Doubt]),
    json: &impl Serialize,
    csv: impl FnOnce() -> Result<String>,
) -> Result<()> {
    let mut printer = output.printer(Format::Table);
    doubts.iter().for_each(|doubt| printer.warn(&doubt.message));
    printer.page(&page)?;
    printer.finish(json, csv)
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let answers = answers(&self.runs)?;
        let rubric =
            Rubric::load(self.rubric.rubric.as_deref(), &self.rubric.dimensions, &answers)?;
        let folder = self.out.clone().unwrap_or_else(|| self.runs[0].join(FOLDER));
        Destination::Directory(&folder).check()?;
        let ask = |with: &mut dyn Judge| {
            judge(&answers, &rubric, with, &folder, &mut progress::judging())
        };
        let replies = if let Some(address) = &self.endpoint {
            let key = std::env::var(KEY_VARIABLE).ok();
            let mut endpoint = Endpoint::new(address, &self.model, key.as_deref())?;
            (endpoint.parallel, endpoint.text_only) = (self.parallel.into(), self.text_only);
            ask(&mut endpoint)?
        } else {
            let mut loaded = self.engine.load(&self.model)?;
            ask(&mut LocalJudge::new(&mut loaded.engine, &loaded.model, loaded.adapter.as_ref())?)?
        };
        let found = Judgement::new(&replies, &self.output.intervals());
        print(&self.output, (found.page(), &found.warnings), &found, || found.to_csv())?;
        if replies.failures.is_empty() {
            return Ok(ExitCode::SUCCESS);
        }
        let message = "some requests failed, as the report says; the same command tries them again";
        Err(child::error(message.into(), replies.failures.values().all(is_bad_input)))
    }
}
