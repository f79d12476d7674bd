//! `logitmark list benchmarks`.

use std::io::{Write, stdout};

use anyhow::Result;
use comfy_table::{ContentArrangement, Table, presets};
use logitmark::benchmark;

pub fn print() -> Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    table.set_header(["name", "split", "items", "shots", "protocols", "licence", "description"]);
    for summary in benchmark::builtins()? {
        table.add_row([
            summary.name,
            summary.split.into(),
            summary.items.to_string(),
            summary.shots.to_string(),
            summary.protocols.join(", "),
            summary.licence.unwrap_or_else(|| env!("CARGO_PKG_LICENSE").into()),
            summary.description,
        ]);
    }
    Ok(writeln!(stdout(), "{}", table.trim_fmt())?)
}
