//! Runs in the formats that other people's tools read.

mod ceval;
mod lm_eval;

use anyhow::Result;

use crate::error::refuse;
use crate::record::Run;
pub use ceval::ceval_submission;
pub use lm_eval::lm_eval_results;

#[derive(Debug, Clone, PartialEq)]
pub struct Export {
    pub json: serde_json::Value,
    /// What the format has no place to say.
    pub warnings: Vec<String>,
}

/// Neither format can mark a result as partial.
fn check_finished(run: &Run) -> Result<()> {
    if !run.extent.complete {
        refuse!(
            "{} is unfinished, which this format cannot say: give its command again, without \
             --precision or --time-limit",
            run.path.display()
        );
    }
    Ok(())
}
