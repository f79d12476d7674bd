//! `logitmark inspect`: what is in a benchmark's data.

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use logitmark::contamination::Corpus;
use logitmark::inspect::inspect_against;

use super::process::say;
use super::report::Format;
use super::selection::SelectionArgs;
use super::transfer;

/// Show what is in a benchmark's data, its faults, and its leaks into training data
#[derive(clap::Args)]
pub struct Args {
    /// A built-in name, a benchmark TOML file, or a data file or folder
    benchmark: String,
    /// The output's form; json and csv list every faulty item
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    /// Look for the items in this file or folder of text or JSON Lines, plain, gzip or zstd
    #[arg(long, value_name = "PATH", help_heading = "Contamination")]
    corpus: Vec<PathBuf>,
    /// Write a copy of the corpus without the leaks, to a path where nothing is yet
    #[arg(long, value_name = "PATH", requires = "corpus", help_heading = "Contamination")]
    clean: Option<PathBuf>,
    #[command(flatten)]
    selection: SelectionArgs,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let corpus = Corpus { paths: self.corpus, clean: self.clean };
        let found = inspect_against(
            &self.benchmark,
            &self.selection.selection(),
            &corpus,
            &transfer::display(),
        )?;
        for note in &found.notes {
            say(note);
        }
        let text = match self.format {
            Format::Table => found.to_table(),
            Format::Json => serde_json::to_string_pretty(&found)? + "\n",
            Format::Markdown => found.to_markdown(),
            Format::Html => found.page().to_html()?,
            Format::Csv => found.to_csv()?,
        };
        stdout().write_all(text.as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}
