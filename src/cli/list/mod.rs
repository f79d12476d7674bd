//! `list`: what this build knows and sees.

mod benchmarks;
mod devices;
mod models;

use std::process::ExitCode;

use anyhow::Result;

/// Show the named models, the built-in benchmarks, or the devices that this build sees
#[derive(clap::Args)]
pub struct Args {
    what: What,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum What {
    Models,
    Benchmarks,
    Devices,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        match self.what {
            What::Models => models::print(),
            What::Benchmarks => benchmarks::print(),
            What::Devices => devices::print(),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}
