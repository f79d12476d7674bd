//! `rate`: blind sheets for people, and the report of what they wrote.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::value_parser;
use logitmark::dataset::Layout;
use logitmark::judge::Rubric;
use logitmark::rate::{self, Key, Plan, SHEETS, Summary};

use super::judge::{self, RubricArgs};
use super::process::say;
use super::report::OutputArgs;

/// Write blind sheets for people to rate answers on, and report their ratings
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    step: Step,
}

#[derive(clap::Subcommand)]
enum Step {
    Sheets(SheetsArgs),
    Report(ReportArgs),
}

/// Write a shuffled sheet for each rater, and the key
#[derive(clap::Args)]
struct SheetsArgs {
    /// Runs with written answers to the same questions
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The folder for key.json and sheets/
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How many sheets to write. Each has all the rows, in another order
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u8).range(1..=100))]
    raters: u8,
    /// Show two answers a row, and ask for A, B or tie on the leading dimension or --dimensions
    #[arg(long)]
    pairs: bool,
    /// Draw so many items at random [default: all]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    sample: Option<u32>,
    /// Decides the sample and the shuffle
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    rubric: RubricArgs,
}

/// Read filled sheets, and print means, win rates, Elo-scale ratings and the raters' agreement
#[derive(clap::Args)]
struct ReportArgs {
    /// The folder that `rate sheets` wrote, or its key.json
    #[arg(value_name = "DIR")]
    key: PathBuf,
    /// Files, folders or zip archives, with a file or sheet for each rater [default: DIR/sheets]
    #[arg(value_name = "SHEET")]
    sheets: Vec<PathBuf>,
    /// The character between the cells of a text file, or `tab`
    #[arg(long, value_name = "CHARACTER")]
    separator: Option<String>,
    /// The encoding of a text file, such as gbk or windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        match self.step {
            Step::Sheets(args) => args.execute()?,
            Step::Report(args) => args.execute()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl SheetsArgs {
    fn execute(self) -> Result<()> {
        let (answers, RubricArgs { rubric, dimensions }) =
            (judge::answers(&self.runs)?, self.rubric);
        let mut rubric =
            Rubric::load(rubric.as_deref().or(Some("quality")), &dimensions, &answers)?;
        if self.pairs && dimensions.is_empty() {
            rubric.dimensions.swap_indices(0, rubric.headline());
            rubric.dimensions.truncate(1);
        }
        let (raters, sample) = (self.raters.into(), self.sample.map(|sample| sample as usize));
        let plan = Plan { raters, pairs: self.pairs, sample, seed: self.seed };
        let (key, path) = rate::write(&answers, &rubric, plan, &self.out)?;
        key.warnings.iter().for_each(|doubt| say(format!("warning: {}", doubt.message)));
        let (folder, rows) = (self.out.join(SHEETS), key.rows.len());
        say(format!("Give raters the files in {} (rows on a sheet: {rows})", folder.display()));
        say(format!("Keep {} from them: it says whose each answer is", path.display()));
        Ok(())
    }
}

impl ReportArgs {
    fn execute(mut self) -> Result<()> {
        let key = Key::open(&self.key)?;
        if self.sheets.is_empty() {
            let beside = self.key.parent().filter(|_| !self.key.is_dir());
            self.sheets.push(Path::join(beside.unwrap_or(&self.key), SHEETS));
        }
        let layout =
            Layout { separator: self.separator, encoding: self.encoding, ..Layout::default() };
        let sheets = rate::read(&key, &self.sheets, &layout)?;
        let found = Summary::new(&key, &sheets, &self.output.intervals());
        judge::print(&self.output, (found.page(), &found.warnings), &found, || found.to_csv())
    }
}
