//! `report`, and the printing of reports for every command that ends in one.

use std::fmt::Display;
use std::io::{BufWriter, Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{ValueEnum, value_parser};
use logitmark::contamination::Contamination;
use logitmark::html::Document;
use logitmark::record::Run;
use logitmark::report::{Page, Report, to_csv};
use logitmark::stats::Intervals;
use serde::Serialize;

use super::process::say;

/// Print the report of stored runs
#[derive(clap::Args)]
pub struct Args {
    /// Run directories, finished or not
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// Add the score without the leaks in this output of `inspect --corpus PATH --format json`
    #[arg(long, value_name = "FILE")]
    leaks: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let leaks = self.leaks.as_deref().map(Contamination::read).transpose()?;
        let (mut printer, mut reports) = (self.output.printer(Format::Table), Vec::new());
        for path in &self.runs {
            let run = Run::open(path)?;
            let report = Report::new(&run, &self.output.intervals());
            let report = leaks.iter().try_fold(report, |all, leaks| all.with_leaks(&run, leaks))?;
            printer.illustrate(|document| document.add_run(&run, &report))?;
            reports.push(report);
        }
        reports.iter().try_for_each(|report| printer.report(report))?;
        match &reports[..] {
            [only] => printer.finish(only, || to_csv(&reports))?,
            all => printer.finish(&all, || to_csv(all))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Report")]
pub struct OutputArgs {
    /// The report's form [default: table]
    #[arg(long, value_enum)]
    format: Option<Format>,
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
    /// One page that needs no other file, with plots and every item
    Html,
}

fn confidence(text: &str) -> Result<f64, &'static str> {
    let level = text.parse().ok().filter(|level| (0.5..=0.999).contains(level));
    level.ok_or("give a fraction from 0.5 to 0.999, such as 0.95")
}

impl OutputArgs {
    pub fn intervals(&self) -> Intervals {
        let (confidence, resamples) = (self.confidence, self.resamples as usize);
        Intervals { confidence, resamples, ..Intervals::default() }
    }

    pub fn printer(&self, default: Format) -> Printer {
        let format = self.format.unwrap_or(default);
        Printer { format, has_printed: false, plain: Document::default(), illustrated: None }
    }

    /// Prints the report of a command's only run.
    pub fn print(&self, run: &Run) -> Result<()> {
        let (report, mut printer) =
            (Report::new(run, &self.intervals()), self.printer(Format::Table));
        printer.illustrate(|document| document.add_run(run, &report))?;
        printer.report(&report)?;
        printer.finish(&report, || to_csv([&report]))
    }
}

/// Prints text for people as it comes, and one document for programs at the end.
pub struct Printer {
    format: Format,
    has_printed: bool,
    /// For HTML, the pages so far, and what takes their place where a command has more to show.
    plain: Document,
    illustrated: Option<Document>,
}

impl Printer {
    /// Does nothing unless the format is HTML.
    pub fn illustrate(&mut self, add: impl FnOnce(&mut Document) -> Result<()>) -> Result<()> {
        match self.format {
            Format::Html => add(self.illustrated.get_or_insert_default()),
            _ => Ok(()),
        }
    }

    pub fn page(&mut self, page: &Page) -> Result<()> {
        let text = match self.format {
            Format::Table => page.to_table(),
            Format::Markdown => page.to_markdown(),
            Format::Html => {
                self.plain.add_page(page);
                return Ok(());
            }
            Format::Csv | Format::Json => return Ok(()),
        };
        let gap = if std::mem::replace(&mut self.has_printed, true) { "\n" } else { "" };
        Ok(write!(stdout(), "{gap}{text}")?)
    }

    /// The rows of a CSV file have no place for warnings.
    pub fn warn(&self, warning: impl Display) {
        if let Format::Csv = self.format {
            say(format!("warning: {warning}"));
        }
    }

    pub fn report(&mut self, report: &Report) -> Result<()> {
        report.warnings.iter().for_each(|text| self.warn(format!("{}: {text}", report.run)));
        self.page(&Page::new(report))
    }

    pub fn finish(self, json: &impl Serialize, csv: impl FnOnce() -> Result<String>) -> Result<()> {
        let document = match self.format {
            Format::Table | Format::Markdown => return Ok(()),
            Format::Csv => csv()?,
            Format::Html => {
                let mut out = BufWriter::with_capacity(1 << 16, stdout().lock());
                let document = self.illustrated.unwrap_or(self.plain);
                document.note().into_iter().for_each(say);
                document.write(&mut out)?;
                return Ok(out.flush()?);
            }
            Format::Json => serde_json::to_string_pretty(json)? + "\n",
        };
        Ok(stdout().write_all(document.as_bytes())?)
    }
}
