//! `logitmark inspect`: what is in a benchmark's data.

use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::Result;
use logitmark::inspect::inspect;

use super::process::say;
use super::report::Format;
use super::selection::SelectionArgs;
use super::transfer;

/// Show what is in a benchmark's data, and its faults; needs no model
#[derive(clap::Args)]
pub struct Args {
    /// A built-in name, a benchmark TOML file, or a data file or folder
    benchmark: String,
    /// The output's form; json and csv list every faulty item
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    #[command(flatten)]
    selection: SelectionArgs,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let found = inspect(&self.benchmark, &self.selection.selection(), &transfer::display())?;
        for note in &found.notes {
            say(note);
        }
        let text = match self.format {
            Format::Table => found.to_table(),
            Format::Json => serde_json::to_string_pretty(&found)? + "\n",
            Format::Markdown => found.to_markdown(),
            Format::Csv => found.to_csv()?,
        };
        stdout().write_all(text.as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}
