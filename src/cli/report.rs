//! `report`, and the printing of reports for every command that ends in one.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{ValueEnum, value_parser};
use logitmark::record::Run;
use logitmark::report::{Report, to_csv};
use logitmark::stats::Intervals;

/// Print the report of stored runs
#[derive(clap::Args)]
pub struct Args {
    /// Run directories, finished or not
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let reports: Vec<Report> =
            self.runs.iter().map(|run| self.output.report(run)).collect::<Result<_>>()?;
        let mut printer = self.output.printer(reports.len());
        reports.into_iter().try_for_each(|report| printer.add(report))?;
        printer.finish()?;
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Report")]
pub struct OutputArgs {
    /// The report's form
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    /// The intervals' confidence level
    #[arg(long, value_name = "FRACTION", value_parser = confidence)]
    #[arg(default_value_t = Intervals::default().confidence)]
    confidence: f64,
    /// Bootstrap resamples for each interval
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1000..=1_000_000))]
    #[arg(default_value_t = Intervals::default().resamples as u32)]
    resamples: u32,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Table,
    Json,
    Markdown,
    Csv,
}

fn confidence(text: &str) -> Result<f64, &'static str> {
    let level = text.parse().ok().filter(|level| (0.5..=0.999).contains(level));
    level.ok_or("give a fraction from 0.5 to 0.999, such as 0.95")
}

impl OutputArgs {
    pub fn report(&self, run: &Path) -> Result<Report> {
        let (confidence, resamples) = (self.confidence, self.resamples as usize);
        let intervals = Intervals { confidence, resamples, ..Intervals::default() };
        Ok(Report::new(&Run::open(run)?, &intervals))
    }

    pub fn printer(&self, expected: usize) -> Printer {
        Printer { format: self.format, is_list: expected > 1, reports: Vec::new() }
    }
}

/// Prints text for people as each report comes, and one document for programs at the end.
pub struct Printer {
    format: Format,
    /// Follows from the command, so that a failed run does not change the JSON's shape.
    is_list: bool,
    reports: Vec<Report>,
}

impl Printer {
    pub fn add(&mut self, report: Report) -> Result<()> {
        let gap = if self.reports.is_empty() { "" } else { "\n" };
        match self.format {
            Format::Table => write!(stdout(), "{gap}{}", report.to_table())?,
            Format::Markdown => write!(stdout(), "{gap}{}", report.to_markdown())?,
            // The rows have no place for warnings.
            Format::Csv => {
                report
                    .warnings
                    .iter()
                    .for_each(|text| eprintln!("warning: {}: {text}", report.run));
            }
            Format::Json => {}
        }
        self.reports.push(report);
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        let document = match (self.format, &self.reports[..]) {
            (Format::Table | Format::Markdown, _) => return Ok(()),
            (Format::Csv, reports) => to_csv(reports)?,
            (Format::Json, [report]) if !self.is_list => {
                serde_json::to_string_pretty(report)? + "\n"
            }
            (Format::Json, reports) => serde_json::to_string_pretty(reports)? + "\n",
        };
        Ok(stdout().write_all(document.as_bytes())?)
    }
}
