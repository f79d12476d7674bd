//! Reports as rows for a spreadsheet or a data frame.

use anyhow::Result;

use super::Report;
use crate::marking::Metric;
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
pub fn to_csv<'a>(reports: impl IntoIterator<Item = &'a Report>) -> Result<String> {
    let mut writer = writer(HEADER)?;
    for report in reports {
        let run = [&report.run, &report.model, &report.benchmark].map(|name| text(name));
        let mut row = |group: [&str; 2], metric: &str, items: usize, estimate: &Estimate| {
            writer.serialize((&run, report.complete, group.map(text), metric, items, estimate))
        };
        for (name, estimate) in &report.metrics {
            let items = match Metric::named(name) {
                Some(metric) if Metric::OF_SETS.contains(&metric) => report.multi_select_items,
                Some(metric) if Metric::OF_TEXTS.contains(&metric) => report.items,
                _ => report.marked_items,
            };
            row(["all", "all"], name, items, estimate)?;
        }
        for (dimension, groups) in &report.groups {
            for (name, group) in groups {
                for (metric, estimate) in
                    [(&"accuracy", &group.accuracy)].into_iter().chain(&group.metrics)
                {
                    row([dimension, name], metric, group.items, estimate)?;
                }
            }
        }
        for (name, class) in &report.classes {
            for (metric, estimate) in [("precision", class.precision), ("recall", class.recall)] {
                if let Some(estimate) = estimate {
                    row(["class", name], metric, class.items as usize, &estimate)?;
                }
            }
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// Takes rows as tuples, after this header.
pub(crate) fn writer<'a>(
    header: impl IntoIterator<Item = &'a str>,
) -> Result<csv::Writer<Vec<u8>>> {
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    writer.write_record(header)?;
    Ok(writer)
}

/// Keeps a spreadsheet from running the user's text as a formula.
pub(crate) fn text(cell: &str) -> String {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{cell}", if is_formula { "'" } else { "" })
}
