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
                Some(metric)
                    if Metric::OF_SETS.contains(&metric) && report.multi_select_items > 0 =>
                {
                    report.multi_select_items
                }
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
        for (name, corrected) in &report.corrections {
            row(["correction", name], "accuracy", report.marked_items, &corrected.accuracy)?;
        }
        for (name, portion) in report.contamination.iter().flat_map(super::Leakage::portions) {
            for (metric, estimate) in &portion.metrics {
                row(["contamination", name], metric, portion.items, estimate)?;
            }
        }
        for (dimension, group, metric, items, value) in plain_figures(report) {
            writer.serialize((
                &run,
                report.complete,
                dimension,
                group,
                metric,
                items,
                value,
                [""; 3],
            ))?;
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// Those that have no interval, each with its dimension, group, metric and count.
fn plain_figures(report: &Report) -> Vec<(&str, String, &str, usize, f64)> {
    let (mut rows, items) = (Vec::new(), report.marked_items);
    let mut overall = |dimension, count, figures: &[(&'static str, f64)]| {
        rows.extend(
            figures.iter().map(|&(name, value)| (dimension, "all".into(), name, count, value)),
        );
    };
    let sweep = report.sweep.as_ref().and_then(|sweep| Some((sweep, sweep.figures.as_ref()?)));
    if let Some((sweep, figures)) = sweep {
        let named = [
            ("standard_deviation", figures.standard_deviation),
            ("lowest", figures.lowest),
            ("highest", figures.highest),
            ("variance_share_items", figures.variance_shares.items),
            ("variance_share_seeds", figures.variance_shares.seeds),
            ("flipped_items", sweep.flipped_items.len() as f64),
        ];
        overall("sweep", items, &named);
    }
    if let Some(written) = &report.written {
        overall("written", written.texts, &[("cut_off", written.cut_off as f64)]);
    }
    if let Some(misses) = &report.misses {
        let named = [
            ("unparsed", misses.unparsed),
            ("out_of_range", misses.out_of_range),
            ("cut_off", misses.cut_off),
            ("wrong", misses.wrong),
        ];
        overall("misses", report.records, &named.map(|(name, count)| (name, count as f64)));
    }
    if let Some(position) = &report.position {
        overall("position", items, &[("recall_deviation", position.recall_deviation)]);
    }
    if let Some(found) = &report.calibration {
        let named = [
            ("ece", found.ece),
            ("brier", found.brier),
            ("key_probability", found.key_probability),
        ];
        overall("calibration", found.answers, &named);
        for bin in &found.reliability {
            let row = |(name, value)| {
                ("confidence", format!("{} to {}", bin.from, bin.to), name, bin.answers, value)
            };
            rows.extend([("confidence", bin.confidence), ("accuracy", bin.accuracy)].map(row));
        }
    }
    for (seed, &score) in
        sweep.iter().flat_map(|(sweep, figures)| sweep.seeds.iter().zip(&figures.scores))
    {
        rows.push(("seed", seed.to_string(), report.headline, items, score));
    }
    for (name, letter) in report.position.iter().flat_map(|position| &position.letters) {
        rows.extend(
            letter.recall.map(|recall| ("letter", name.to_string(), "recall", letter.keys, recall)),
        );
    }
    rows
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
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    format!("{}{cell}", if is_formula { "'" } else { "" })
}
