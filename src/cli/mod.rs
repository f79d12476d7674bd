//! Arguments, progress and exit codes: one file a command, and the only code that prints.

mod cache;
mod convert;
mod prompts;
mod selection;
mod transfer;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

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
    Prompts(prompts::Args),
    Convert(convert::Args),
    Cache(cache::Args),
}

impl Cli {
    pub fn execute(self) -> Result<ExitCode> {
        match self.command {
            Command::Prompts(args) => args.execute(),
            Command::Convert(args) => args.execute(),
            Command::Cache(args) => args.execute(),
        }
    }
}
