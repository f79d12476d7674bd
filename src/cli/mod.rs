//! Arguments, progress and exit codes: one file a command, and the only code that prints.

mod bertscore;
mod cache;
mod cases;
mod child;
mod compare;
mod completions;
mod convert;
mod crash;
mod design;
mod engine;
mod examples;
mod export;
mod inspect;
mod judge;
mod list;
mod man;
mod mark;
mod merge;
pub mod process;
mod progress;
mod prompts;
mod rate;
mod report;
mod run;
mod score;
mod scoring;
mod selection;
mod stopwatch;
mod transfer;
mod typed;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// Evaluate GGUF language models from their next-token probabilities
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Show llama.cpp's log
    #[arg(short, long, global = true)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Args>),
    Report(report::Args),
    Compare(compare::Args),
    Merge(merge::Args),
    Cases(cases::Args),
    Export(export::Args),
    Mark(Box<mark::Args>),
    Prompts(prompts::Args),
    Inspect(inspect::Args),
    Judge(judge::Args),
    Rate(rate::Args),
    Score(score::Args),
    Convert(convert::Args),
    Cache(cache::Args),
    List(list::Args),
    Completions(completions::Args),
    Man(man::Args),
}

fn command() -> clap::Command {
    examples::attach(Cli::command())
}

impl Cli {
    /// Exits after bad usage, or after showing the help.
    pub fn from_env() -> Self {
        Self::from_arg_matches(&command().get_matches()).unwrap_or_else(|error| error.exit())
    }

    pub fn execute(self) -> Result<ExitCode> {
        process::prepare(self.verbose)?;
        match self.command {
            Command::Run(args) => args.execute(),
            Command::Report(args) => args.execute(),
            Command::Compare(args) => args.execute(),
            Command::Merge(args) => args.execute(),
            Command::Cases(args) => args.execute(),
            Command::Export(args) => args.execute(),
            Command::Mark(args) => args.execute(),
            Command::Prompts(args) => args.execute(),
            Command::Inspect(args) => args.execute(),
            Command::Judge(args) => args.execute(),
            Command::Rate(args) => args.execute(),
            Command::Score(args) => args.execute(),
            Command::List(args) => args.execute(),
            Command::Convert(args) => args.execute(),
            Command::Cache(args) => args.execute(),
            Command::Completions(args) => args.execute(command()),
            Command::Man(args) => args.execute(command()),
        }
    }
}
