//! Reports as rows for a spreadsheet or a data frame.

use anyhow::Result;

use super::Report;
use crate::stats::Estimate;

const HEADER: [&str; 12] = [
    "run",
    "model",
    "benchmark",
    "complete",
    "dimension",
    "group",
    "metric",
    "items",
    "value",
    "low",
    "high",
    "method",
];

/// One header, then a row for each figure of each report.
pub fn to_csv(reports: &[Report]) -> Result<String> {
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    writer.write_record(HEADER)?;
    for report in reports {
        let run = [&report.run, &report.model, &report.benchmark].map(|name| text(name));
        let mut row = |group: [&str; 2], metric: &str, items: usize, estimate: &Estimate| {
            writer.serialize((&run, report.complete, group.map(text), metric, items, estimate))
        };
        for (metric, estimate) in &report.metrics {
            row(["all", "all"], metric, report.marked_items, estimate)?;
        }
        for (dimension, groups) in &report.groups {
            for (name, group) in groups {
                row([dimension, name], "accuracy", group.items, &group.accuracy)?;
            }
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// Keeps a spreadsheet from running the user's text as a formula.
fn text(cell: &str) -> String {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{cell}", if is_formula { "'" } else { "" })
}
