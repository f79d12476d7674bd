//! `cases`: a run's misses by cause, and any selection of its items as a file.

use std::io::{BufWriter, Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;
use logitmark::cases::{Cases, Selection, Tally};
use logitmark::record::Run;

use super::process::say;

/// Sort a run's misses by cause, and export any selection of its items
#[derive(clap::Args)]
pub struct Args {
    /// A run directory
    run: PathBuf,
    /// Other runs on the same items, which show flips and suspect keys
    #[arg(value_name = "OTHER")]
    others: Vec<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// The counts by cause and subject
    Table,
    /// The same
    Markdown,
    /// The same
    Json,
    /// Each item, with its probabilities and its prompt
    Jsonl,
    /// Each item, for a spreadsheet
    Csv,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let paths = std::iter::once(&self.run).chain(&self.others);
        let runs: Vec<Run> = paths.map(|path| Run::open(path)).collect::<Result<_>>()?;
        let cases = Cases::of(&Vec::from_iter(&runs))?.swap_remove(0);
        let selected = cases.select(&self.selection)?;
        let (tally, mut out) = (Tally::new(&cases, &selected), BufWriter::new(stdout().lock()));
        match self.format {
            Format::Table => write!(out, "{}", tally.page(&cases, &selected)?.to_table())?,
            Format::Markdown => write!(out, "{}", tally.page(&cases, &selected)?.to_markdown())?,
            Format::Json => writeln!(out, "{}", serde_json::to_string_pretty(&tally)?)?,
            Format::Jsonl => cases.write_jsonl(&selected, &mut out)?,
            Format::Csv => cases.write_csv(&selected, &mut out)?,
        }
        out.flush()?;
        if let Format::Jsonl | Format::Csv = self.format {
            let partial = if tally.complete { "" } else { " scored so far" };
            say(format!("Wrote {} of the {} items{partial}.", tally.selected, tally.items));
            tally.notes.iter().for_each(say);
        }
        Ok(ExitCode::SUCCESS)
    }
}
