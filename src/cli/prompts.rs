//! `logitmark prompts`: a benchmark's requests as JSON Lines.

use std::io::{BufWriter, Write, stdout};
use std::process::ExitCode;

use anyhow::Result;
use logitmark::benchmark::{self, design};
use logitmark::error::BadInput;
use logitmark::prompt::Variant;
use serde::Serialize;

use super::process::say;
use super::selection::SelectionArgs;
use super::transfer;

/// Print a benchmark's requests as JSON Lines; needs no model
#[derive(clap::Args)]
pub struct Args {
    /// A built-in name, a benchmark TOML file, or a data file or folder
    benchmark: String,
    #[command(flatten)]
    selection: SelectionArgs,
}

#[derive(Serialize)]
struct Line<'a> {
    id: &'a str,
    prompt: String,
    continuations: Vec<String>,
    answer: Option<&'a str>,
    /// What is to end the text, where the model writes one.
    #[serde(skip_serializing_if = "Option::is_none")]
    stop: Option<Vec<String>>,
    /// These two only where seeds or orders are asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    seed: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    order: Option<&'a str>,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let loaded =
            benchmark::load(&self.benchmark, &self.selection.selection(), &transfer::display())?;
        if loaded.text.is_some() {
            let cause =
                "is a text, and only `run` has a model whose tokens can cut it into requests";
            return Err(BadInput(format!("{} {cause}", self.benchmark)).into());
        }
        for note in &loaded.notes {
            say(note);
        }
        let has_variants = loaded.design.is_seeded() || loaded.design.cyclic;
        let scoring = loaded.benchmark.scoring;
        let items = loaded.shard_items();
        let mut out = BufWriter::with_capacity(1 << 16, stdout().lock());
        for variant in Variant::all(&loaded, None)? {
            let mut last_id = None;
            for item in items.stream() {
                let (item, id) = (&*item, scoring.prompt_id(&item));
                if last_id.replace(id.to_owned()).is_some_and(|last| last == id) {
                    continue;
                }
                for rotation in 0..loaded.design.orders(item, scoring) {
                    let order = variant.order(item, rotation);
                    let shown = design::arranged(item, &order);
                    let request = variant.prompter.request(&shown, variant.prompter.shots(item))?;
                    let line = Line {
                        id,
                        stop: scoring
                            .generates()
                            .then(|| variant.prompter.stops(item))
                            .transpose()?,
                        prompt: request.prompt,
                        continuations: request.continuations,
                        answer: shown.answer.as_deref().filter(|_| id == item.id),
                        seed: has_variants.then_some(variant.seed),
                        order: has_variants.then_some(&order),
                    };
                    serde_json::to_writer(&mut out, &line)?;
                    out.write_all(b"\n")?;
                }
            }
        }
        out.flush()?;
        Ok(ExitCode::SUCCESS)
    }
}
