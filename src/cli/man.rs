//! `logitmark man`

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use logitmark::error::OrRefuse;

use super::process::say;

/// Write the manual pages: one for the program, and one for each command
#[derive(clap::Args)]
pub struct Args {
    /// The folder to write them to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Args {
    pub fn execute(self, program: clap::Command) -> Result<ExitCode> {
        let folder = self.out.display();
        fs::create_dir_all(&self.out)
            .and_then(|()| clap_mangen::generate_to(program, &self.out))
            .or_refuse(|| format!("cannot write to {folder}"))?;
        say(format!("Wrote logitmark.1 and a page for each command to {folder}"));
        Ok(ExitCode::SUCCESS)
    }
}
