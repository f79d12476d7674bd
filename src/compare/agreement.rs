//! How alike two runs' answers are, item by item.

use serde::Serialize;

use super::sheet::Sheet;
use crate::benchmark::Style;
use crate::dataset::Item;
use crate::marking::{Metric, Outcome};
use crate::report::sample::mean;
use crate::stats::log_sum;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Agreement {
    /// The marked items that both runs have scored.
    #[serde(rename = "marked_items")]
    pub items: usize,
    pub flips: Flips,
    /// The mean KL divergence, in nats, of the second run's distribution over an item's options
    /// from the first's. It is of single-choice items, and unset if the runs' styles differ.
    pub kl: Option<f64>,
}

/// An item with several records flips by the change in its mean, and the sums are rounded. From
/// wrong to wrong is no flip.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Flips {
    pub to_wrong: usize,
    pub to_right: usize,
}

impl Agreement {
    pub(super) fn new<'a>(
        base: &Sheet,
        run: &Sheet,
        items: impl IntoIterator<Item = &'a Item>,
    ) -> Self {
        let [ours, theirs] = [base, run].map(|sheet| sheet.run.manifest.benchmark.scoring.style());
        let has_distributions =
            ours == theirs && !matches!(ours, Style::Perplexity | Style::Generate);
        let (mut marked, mut falls, mut rises, mut divergences) = (0, 0.0_f64, 0.0_f64, Vec::new());
        for item in items {
            let value = |sheet: &Sheet| Some(sheet.value(item, Metric::Accuracy)?.value);
            let Some((before, after)) = value(base).zip(value(run)) else { continue };
            marked += 1;
            falls += (before - after).max(0.0);
            rises += (after - before).max(0.0);
            if has_distributions && !item.multi {
                divergences.push(divergence(base.outcomes(item), run.outcomes(item)));
            }
        }
        let flips = Flips { to_wrong: falls.round() as usize, to_right: rises.round() as usize };
        Self { items: marked, flips, kl: mean(divergences.into_iter()) }
    }
}

fn divergence(base: &[Outcome], run: &[Outcome]) -> f64 {
    let pairs = log_shares(base).into_iter().zip(log_shares(run));
    pairs.map(|(base, run)| base.exp() * (base - run)).sum::<f64>().max(0.0)
}

/// The logarithm of each option's share of the options' probability, averaged over the records.
fn log_shares(outcomes: &[Outcome]) -> Vec<f64> {
    let records = || outcomes.iter().map(|outcome| &outcome.record.logprobs);
    let totals: Vec<f64> = records().map(|logprobs| log_sum(logprobs)).collect();
    let share = |option: usize| {
        let shares = records().zip(&totals).map(|(logprobs, total)| logprobs[option] - total);
        log_sum(&shares.collect::<Vec<_>>()) - (outcomes.len() as f64).ln()
    };
    (0..outcomes[0].record.logprobs.len()).map(share).collect()
}
