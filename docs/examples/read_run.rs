//! Reads a run: `cargo run --release --example read_run -- tests/fixtures/run-format-1`

use std::path::Path;

use anyhow::{Context, Result};
use logitmark::record::Run;
use logitmark::report::Report;
use logitmark::stats::Intervals;

/// The accuracy, then each wrong answer. It needs neither the model nor the data.
pub fn read_run(directory: &Path) -> Result<Vec<String>> {
    let run = Run::open(directory)?;
    let report = Report::new(&run, &Intervals::default());
    let accuracy = report.metrics.get("accuracy").context("no item is marked")?;
    let (value, low, high) = (accuracy.value, accuracy.low, accuracy.high);
    let mut lines = vec![format!("accuracy {value:.3} ({low:.3} to {high:.3})")];
    for (item, record) in run.records() {
        if let Some(key) = item.answer.as_ref().filter(|key| **key != record.prediction) {
            lines.push(format!("{}: {} instead of {key}", item.id, record.prediction));
        }
    }
    Ok(lines)
}

fn main() -> Result<()> {
    let directory = std::env::args().nth(1).context("give a run directory")?;
    println!("{}", read_run(directory.as_ref())?.join("\n"));
    Ok(())
}
