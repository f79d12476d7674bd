//! `mark`: a benchmark's marking, applied to text that was generated elsewhere.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use logitmark::benchmark::{self, Style};
use logitmark::engine::Settings;
use logitmark::record::Run;
use logitmark::run::{Destination, mark};

use super::bertscore::BertScoreArgs;
use super::process::say;
use super::report::OutputArgs;
use super::selection::SelectionArgs;
use super::{progress, transfer, typed};

/// Make a run from text that was generated elsewhere, and print its report; needs no model
#[derive(clap::Args)]
pub struct Args {
    /// A built-in name, a benchmark TOML file, or a data file or folder
    benchmark: String,
    /// JSON Lines of id and response, or a folder of GAOKAO-Bench's result files
    #[arg(long, value_name = "PATH")]
    responses: PathBuf,
    /// What reports call the model [default: the name in the files, or that of PATH]
    #[arg(long)]
    name: Option<String>,
    /// The run directory [default: under runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    bertscore: BertScoreArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let out = self
            .out
            .as_deref()
            .map_or(Destination::Under(Path::new("runs")), Destination::Directory);
        out.check()?;
        let mut selection = self.selection.selection();
        selection.shots = Some(0);
        selection.scoring.style.get_or_insert(Style::Generate);
        let mut data = benchmark::load(&self.benchmark, &selection, &transfer::display())?;
        data.command = typed::words(None, &self.benchmark);
        data.notes.iter().for_each(say);
        self.bertscore.add_to(std::slice::from_mut(&mut data), &Settings::default())?;
        let directory =
            mark(&data, &self.responses, self.name.as_deref(), out, &mut progress::display())?;
        self.output.print(&Run::open(&directory)?)?;
        Ok(ExitCode::SUCCESS)
    }
}
