//! `export`: runs in other people's formats.

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use logitmark::export::{ceval_submission, lm_eval_results};
use logitmark::record::Run;

use super::process::say;

/// Print a C-Eval submission, or results in lm-evaluation-harness's JSON
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    form: Form,
}

#[derive(Subcommand)]
enum Form {
    /// The file that C-Eval's website takes, from a run on its test split
    Ceval { run: PathBuf },
    /// The results file of lm-evaluation-harness, from one model's runs
    LmEval {
        #[arg(required = true, value_name = "RUN")]
        runs: Vec<PathBuf>,
    },
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let export = match self.form {
            Form::Ceval { run } => ceval_submission(&Run::open(&run)?)?,
            Form::LmEval { runs } => {
                let runs: Vec<Run> =
                    runs.iter().map(|run| Run::open(run)).collect::<Result<_>>()?;
                lm_eval_results(&runs)?
            }
        };
        export.warnings.iter().for_each(|warning| say(format!("warning: {warning}")));
        writeln!(stdout(), "{}", serde_json::to_string_pretty(&export.json)?)?;
        Ok(ExitCode::SUCCESS)
    }
}
