//! `logitmark list models`

use std::io::{Write, stdout};

use anyhow::Result;
use comfy_table::{Table, presets};
use logitmark::model::catalog::{self, Catalog};

pub fn print() -> Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(["Name", "Kind", "Default", "Tested", "Source", "Note"]);
    for (name, entry) in &Catalog::load(catalog::user_file().as_deref())?.0 {
        let quant = entry.quant.as_deref().unwrap_or("as is");
        let tested = if entry.tested { "yes" } else { "no" };
        let repo =
            entry.source.split_once('@').filter(|_| entry.source.starts_with(catalog::HUB_PREFIX));
        let source = repo.map_or(entry.source.as_str(), |(repo, _revision)| repo);
        table.add_row([name, &entry.kind, quant, tested, source, &entry.note]);
    }
    Ok(writeln!(stdout(), "{}", table.trim_fmt())?)
}
