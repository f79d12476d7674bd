//! The flags that add BERTScore to a run of free-form answers.

use std::sync::Arc;

use anyhow::Result;
use logitmark::benchmark::{Check, Loaded};
use logitmark::checks::bertscore::BertScorer;
use logitmark::engine::Settings;
use logitmark::error::BadInput;
use logitmark::model;

use super::scoring::GENERATING;
use super::transfer;

#[derive(clap::Args)]
#[command(next_help_heading = GENERATING)]
pub struct BertScoreArgs {
    /// Add BERTScore to BLEU and ROUGE, by a BERT or RoBERTa such as bert-base-multilingual-cased
    #[arg(long, value_name = "MODEL")]
    bertscore: Option<String>,
    /// Its layer, from 1 [default: bert-score's for that model, or the last]
    #[arg(long, value_name = "N", requires = "bertscore")]
    bertscore_layer: Option<usize>,
}

impl BertScoreArgs {
    /// Loads the model, if one is named, for all the benchmarks.
    pub fn add_to(&self, benchmarks: &mut [Loaded], settings: &Settings) -> Result<()> {
        let Some(spec) = &self.bertscore else { return Ok(()) };
        if benchmarks.iter().all(|data| data.benchmark.scoring.check != Some(Check::Overlap)) {
            let cause =
                "--bertscore needs free-form answers with references, under --check overlap";
            return Err(BadInput(cause.into()).into());
        }
        let model = model::resolve(spec, &transfer::display())?;
        let scorer = Arc::new(BertScorer::load(model, self.bertscore_layer, settings)?);
        benchmarks.iter_mut().for_each(|data| data.bertscore = Some(scorer.clone()));
        Ok(())
    }
}
