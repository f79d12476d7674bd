//! `score`: requests in, log-probabilities out, both as JSON Lines.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Instant;

use anyhow::Result;
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::{ProgressBar, ProgressStyle};
use logitmark::engine::{Request, RequestIndex, Scorer};
use logitmark::error::{BadInput, OrRefuse};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::engine::EngineArgs;
use super::process::say;

const LONGEST_LINE: u64 = 16 << 20;
const EXAMPLE: &str = r#"{"prompt": "2 + 2 =", "continuations": [" 4", " 5"]}"#;

/// Print the log-probability of each continuation of each request
#[derive(clap::Args)]
pub struct Args {
    /// A GGUF file, a checkpoint folder, a name from `list models`, or hf:owner/repo
    #[arg(short, long)]
    model: String,
    /// JSON Lines with "prompt", "continuations" and, if you like, "id"; - for standard input
    requests: PathBuf,
    #[command(flatten)]
    engine: EngineArgs,
}

#[derive(Deserialize)]
struct Question {
    id: Option<Box<RawValue>>,
    prompt: String,
    continuations: Vec<String>,
}

#[derive(Serialize)]
struct Answer {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Box<RawValue>>,
    logprobs: Vec<f64>,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let (name, input): (_, Box<dyn Read + Send>) = if self.requests.as_os_str() == "-" {
            ("standard input".to_owned(), Box::new(std::io::stdin()))
        } else {
            let name = self.requests.display().to_string();
            let file = File::open(&self.requests).or_refuse(|| format!("cannot read {name}"))?;
            (name, Box::new(file))
        };
        // The wrong file shows now, and not after a download.
        let mut questions = questions(&name, input);
        let first = questions.next().transpose()?;
        let mut engine = self.engine.load(&self.model)?.engine;

        // The engine reads ahead on another thread, and finishes requests in its own order.
        let (sender, origins) = mpsc::channel();
        let mut requests = first.map(Ok).into_iter().chain(questions).map(|question| {
            let (line, Question { id, prompt, continuations }) = question?;
            sender.send((line, id))?;
            Ok(Request::new(prompt, continuations))
        });
        let (mut waiting, mut written, mut added_tokens) = (BTreeMap::new(), 0, 0);
        let mut out = BufWriter::new(std::io::stdout().lock());
        let style = ProgressStyle::with_template("{human_pos} requests scored in {elapsed}")?;
        let progress = ProgressBar::no_length().with_style(style);
        let started = Instant::now();
        let usage = engine.score(&mut requests, &mut |batch| {
            progress.inc(batch.len() as u64);
            added_tokens += batch.iter().map(|scored| scored.added_tokens).sum::<usize>();
            waiting.extend(batch.into_iter().map(|scored| (scored.index, scored.logprobs)));
            progress.suspend(|| {
                while let Some(logprobs) = waiting.remove(&written) {
                    serde_json::to_writer(&mut out, &Answer { id: origins.recv()?.1, logprobs })?;
                    writeln!(out)?;
                    written += 1;
                }
                Ok(out.flush()?)
            })
        });
        progress.finish_and_clear();
        let usage = usage.map_err(|error| {
            let origin = error
                .downcast_ref()
                .and_then(|RequestIndex(index)| origins.try_iter().nth(index - written));
            match origin {
                Some((line, _)) => error.context(format!("{name}, line {line}")),
                None => error,
            }
        })?;
        if added_tokens > 0 {
            say(format!(
                "note: text such as <think> was read as one of the model's added tokens {added_tokens} times"
            ));
        }
        say(format!(
            "{written} requests: {} of their {} tokens evaluated in {:.1} s",
            usage.evaluated_tokens,
            usage.requested_tokens,
            started.elapsed().as_secs_f64()
        ));
        Ok(ExitCode::SUCCESS)
    }
}

/// The lines that are not blank, each with its number.
fn questions(name: &str, input: impl Read) -> impl Iterator<Item = Result<(usize, Question)>> {
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
    let mut text = BufReader::new(text);
    let mut number = 0;
    let mut next = move || {
        let mut line = String::new();
        while line.trim().is_empty() {
            line.clear();
            number += 1;
            let read = text.by_ref().take(LONGEST_LINE + 1).read_line(&mut line);
            match read.or_refuse(|| format!("{name}, line {number}"))? as u64 {
                0 => return Ok(None),
                1..=LONGEST_LINE => {}
                _ => {
                    return Err(
                        BadInput(format!("{name}, line {number}: longer than 16 MiB")).into()
                    );
                }
            }
        }
        // Files that were joined each bring their own byte order mark.
        let json = line.trim_start_matches('\u{feff}').trim_end();
        let question = serde_json::from_str(json).map_err(|error| {
            BadInput(format!(
                "{name}, line {number}: {}; each line is one request, like {EXAMPLE}",
                error.to_string().replace("line 1 column", "column")
            ))
        })?;
        Ok(Some((number, question)))
    };
    // A terminal can be read past Ctrl-D, and would wait for another.
    std::iter::from_fn(move || next().transpose()).fuse()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_read_after_the_end_of_the_input() {
        // A file that grows stands for the terminal.
        let mut file = tempfile::NamedTempFile::new().unwrap();
        writeln!(file, "{EXAMPLE}").unwrap();
        let mut questions = questions("terminal", file.reopen().unwrap());
        assert_eq!(questions.by_ref().count(), 1);
        writeln!(file, "{EXAMPLE}").unwrap();
        assert!(questions.next().is_none());
    }
}
