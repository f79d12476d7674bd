//! A process for each model of a command, so that a crash inside llama.cpp costs only that model's
//! results, and so that its memory is its own.

use std::env;
use std::io::{BufRead, BufReader, Lines, Write, stdout};
use std::path::PathBuf;
use std::process::{self, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Error, Result};
use logitmark::error::{BadInput, is_bad_input};
use serde::{Deserialize, Serialize};

use super::process::{BAD_INPUT, FAILURE, INTERRUPTED, interrupt};

pub const FLAG: &str = "only-model";
/// Tells our lines from anything that a GPU's driver prints.
const MARK: &str = "logitmark run: ";

/// A child prints one for each benchmark, in their order.
#[derive(Serialize, Deserialize)]
enum Line {
    Scored(std::ffi::OsString),
    Failed { message: String, is_bad_input: bool },
}

pub fn tell_parent(directory: Result<PathBuf>) -> Result<()> {
    let line = match directory {
        Ok(directory) => Line::Scored(directory.into()),
        Err(error) => {
            Line::Failed { message: format!("{error:#}"), is_bad_input: is_bad_input(&error) }
        }
    };
    Ok(writeln!(stdout(), "{MARK}{}", serde_json::to_string(&line)?)?)
}

pub struct Child {
    process: process::Child,
    lines: Lines<BufReader<ChildStdout>>,
    /// The child stops when this closes, however we end.
    _lifeline: Option<ChildStdin>,
}

impl Child {
    /// Gives this very command again, for the model in that place alone.
    pub fn start(model: usize) -> Result<Self> {
        let mut arguments: Vec<_> = env::args_os().skip(1).collect();
        let subcommand =
            arguments.iter().position(|word| word == "run").context("no run command")?;
        arguments.insert(subcommand + 1, format!("--{FLAG}={model}").into());
        let mut command = Command::new(env::current_exe()?);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().context("cannot start a process for the model")?;
        let lines = BufReader::new(process.stdout.take().context("no pipe")?).lines();
        Ok(Self { _lifeline: process.stdin.take(), process, lines })
    }

    /// The next benchmark's directory or failure, unless the child has ended.
    pub fn next_run(&mut self) -> Result<Option<Result<PathBuf>>> {
        for line in &mut self.lines {
            if let Some((_, json)) = line?.split_once(MARK) {
                return Ok(Some(match serde_json::from_str(json)? {
                    Line::Scored(directory) => Ok(directory.into()),
                    Line::Failed { message, is_bad_input } => Err(error(message, is_bad_input)),
                }));
            }
        }
        Ok(None)
    }

    pub fn finish(mut self) -> Result<()> {
        let status = self.process.wait()?;
        match status.code() {
            Some(0) => Ok(()),
            Some(INTERRUPTED) => interrupt(),
            Some(code) if [BAD_INPUT, FAILURE].map(i32::from).contains(&code) => {
                Err(error("stopped by the error above".into(), code == i32::from(BAD_INPUT)))
            }
            _ => Err(error(
                format!("its process ended with {status}; memory may have run out"),
                false,
            )),
        }
    }
}

pub fn error(message: String, is_bad_input: bool) -> Error {
    if is_bad_input { BadInput(message).into() } else { Error::msg(message) }
}
