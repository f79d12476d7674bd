//! `logitmark cache`

use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::Result;
use comfy_table::{Table, presets};
use indicatif::{DecimalBytes, HumanDuration};
use logitmark::hub::Hub;
use logitmark::model::cache::{Cache, Entry};

use super::process::say;
use super::transfer;

/// List or clear the converted models
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each conversion and its size (the default)
    List,
    /// Remove conversions. Downloads, which other programs share, stay
    Clear {
        /// As listed; without :QUANT, every quantization [default: everything]
        names: Vec<String>,
    },
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let cache = Cache::from_env()?;
        match self.action.unwrap_or(Action::List) {
            Action::List => list(&cache)?,
            Action::Clear { names } => {
                say(format!("Freed {}", DecimalBytes(cache.clear(&names, &transfer::display())?)));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn list(cache: &Cache) -> Result<()> {
    let (entries, mut out) = (cache.entries()?, stdout().lock());
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(["Name", "Size", "Age", "Source", "File"]);
    for Entry { label, path, bytes, created } in &entries {
        table.add_row([
            label.name.clone(),
            DecimalBytes(*bytes).to_string(),
            HumanDuration(created.elapsed().unwrap_or_default()).to_string(),
            label.source.clone(),
            path.strip_prefix(&cache.root)?.display().to_string(),
        ]);
    }
    if !entries.is_empty() {
        writeln!(out, "{}\n", table.trim_fmt())?;
    }
    let total = DecimalBytes(entries.iter().map(|entry| entry.bytes).sum());
    writeln!(out, "Conversions: {total} in {}", cache.root.display())?;
    if let bytes @ 1.. = cache.unfinished_bytes() {
        writeln!(
            out,
            "Unfinished:  {}, until the next conversion or clearing",
            DecimalBytes(bytes)
        )?;
    }
    Ok(writeln!(out, "Downloads:   {}", Hub::from_env()?.cache.display())?)
}
