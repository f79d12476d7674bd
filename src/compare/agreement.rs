//! How alike two runs' answers are, item by item.

use serde::Serialize;

use super::sheet::Sheet;
use crate::benchmark::Style;
use crate::marking::Metric;
use crate::stats::{Unit, log_sum};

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
    /// `items` has each one's own places in the base and in the run.
    pub(super) fn new(
        sheets @ [base, run]: [&Sheet; 2],
        items: impl Iterator<Item = [usize; 2]>,
    ) -> Self {
        let [ours, theirs] = sheets.map(|sheet| sheet.run.manifest.benchmark.scoring.style());
        let has_distributions =
            ours == theirs && !matches!(ours, Style::Perplexity | Style::Generate);
        let (mut marked, mut falls, mut rises, mut kl) = (0, 0.0_f64, 0.0_f64, Unit::default());
        for [ours, theirs] in items {
            let value = |sheet: &Sheet, own| sheet.marks.value(own, Metric::Accuracy);
            let Some((before, after)) = value(base, ours).zip(value(run, theirs)) else { continue };
            marked += 1;
            falls += (before - after).max(0.0);
            rises += (after - before).max(0.0);
            if has_distributions && !base.marks.row(ours).multi {
                let sum = divergence(log_shares(base, ours), log_shares(run, theirs));
                kl = Unit::total([kl, Unit { sum, weight: 1.0 }]);
            }
        }
        let flips = Flips { to_wrong: falls.round() as usize, to_right: rises.round() as usize };
        Self { items: marked, flips, kl: (kl.weight > 0.0).then(|| kl.mean()) }
    }
}

fn divergence(base: Vec<f64>, run: Vec<f64>) -> f64 {
    let pairs = base.into_iter().zip(run);
    pairs.map(|(base, run)| base.exp() * (base - run)).sum::<f64>().max(0.0)
}

/// The logarithm of each option's share of the options' probability, averaged over the records.
fn log_shares(sheet: &Sheet, own: usize) -> Vec<f64> {
    let all: Vec<_> = sheet.run.records_of(own).collect();
    let records = || all.iter().map(|record| &record.logprobs);
    let totals: Vec<f64> = records().map(|logprobs| log_sum(logprobs)).collect();
    let share = |option: usize| {
        let shares = records().zip(&totals).map(|(logprobs, total)| logprobs[option] - total);
        log_sum(&shares.collect::<Vec<_>>()) - (all.len() as f64).ln()
    };
    (0..all[0].logprobs.len()).map(share).collect()
}
