//! `logitmark completions`

use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::Result;
use clap_complete::Shell;

/// Print the script with which a shell completes commands and flags
#[derive(clap::Args)]
pub struct Args {
    /// The shell that is to read it
    shell: Shell,
}

impl Args {
    pub fn execute(self, mut program: clap::Command) -> Result<ExitCode> {
        // Written to a closed pipe, the generator would panic.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut program, env!("CARGO_BIN_NAME"), &mut script);
        stdout().write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}
