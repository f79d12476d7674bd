//! `logitmark merge`: shards to one run.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use logitmark::record::{Run, merge};
use logitmark::run::{Destination, write_samples};

use super::report::OutputArgs;

/// Join the shards of a run, and print its report
#[derive(clap::Args)]
pub struct Args {
    /// The directories that `run --shard` wrote, in any order; they are left as they are
    #[arg(required = true, value_name = "RUN")]
    shards: Vec<PathBuf>,
    /// The directory of the whole run
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        Destination::Directory(&self.out).check()?;
        merge(&self.shards, &self.out)?;
        let run = Run::open(&self.out)?;
        write_samples(&self.out, &run.manifest.benchmark)?;
        self.output.print(&run)?;
        Ok(ExitCode::SUCCESS)
    }
}
