//! Keeps a context within memory. Linux grants more than there is, and kills the process without a
//! word once it is used, so a context's needs are worked out before it is made.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use indicatif::HumanCount;
use regex::Regex;

use super::{Context, Model, log};
use crate::engine::Kernels;
use crate::engine::plan::Limits;
use crate::memory::Memory;

/// A smaller batch saves little memory, and costs much time.
const SMALLEST_BATCH: usize = 64;
/// The context that is measured. llama.cpp allocates no fewer cells.
const SAMPLE: Limits =
    Limits { batch_tokens: SMALLEST_BATCH, rows: 1, sequences: 1, cells: 256, shared_tokens: true };

/// The bytes that a context on the CPU takes for each of its parts.
#[derive(Debug, Clone, Copy, Default)]
pub struct Footprint {
    cell: f64,
    /// A recurrent model's state.
    sequence: f64,
    batch_token: f64,
    row: f64,
}

impl Footprint {
    /// Makes a small context and reads its sizes from the log. A file's header would mislead, as
    /// architectures share, compress and leave out layers' caches in many ways.
    pub fn measure(model: &Model, kernels: Kernels) -> Result<Self> {
        static BUFFER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"([A-Za-z]+) buffer size = +([0-9.]+) MiB").expect("a valid pattern")
        });
        let (context, log) = log::captured(|| Context::new(model, SAMPLE, kernels, 1));
        context?;
        let mut footprint = Self::default();
        for (_, [kind, mebibytes]) in BUFFER.captures_iter(&log).map(|found| found.extract()) {
            let bytes = mebibytes.parse::<f64>()? * f64::from(1 << 20);
            match kind {
                "KV" => footprint.cell += bytes / SAMPLE.cells as f64,
                "RS" => footprint.sequence += bytes,
                "compute" => footprint.batch_token += bytes / SAMPLE.batch_tokens as f64,
                "output" => footprint.row += bytes,
                _ => {}
            }
        }
        Ok(footprint)
    }

    /// The limits for the largest batch, up to `batch_tokens`, that is likely to fit. Fails only
    /// if the smallest cannot.
    pub fn fit(
        &self,
        memory: Memory,
        mut batch_tokens: usize,
        limits_for: impl Fn(usize) -> Limits,
    ) -> Result<Limits> {
        while memory.ceiling.is_some()
            && batch_tokens > SMALLEST_BATCH
            && self.most(limits_for(batch_tokens)) > memory.available
        {
            batch_tokens = (batch_tokens / 2).max(SMALLEST_BATCH);
        }
        let limits = limits_for(batch_tokens);
        if let Some(shortfall) = memory.shortfall(self.least(limits)) {
            bail!(
                "too little memory for a cache of {} tokens: {shortfall}. A smaller model, \
                 --context, --shots or --new-tokens takes less",
                HumanCount(limits.cells as u64)
            );
        }
        Ok(limits)
    }

    /// What llama.cpp fills with zeros as it makes the context.
    fn least(&self, limits: Limits) -> u64 {
        let sequences = limits.sequences as f64 * (self.sequence + self.row);
        (limits.cells as f64 * self.cell + sequences) as u64
    }

    /// Errs high. Logits are held twice, each token has a mask as long as the cache, and the
    /// kernels keep rounded copies of a batch's inputs and of one layer's cache.
    fn most(&self, limits: Limits) -> u64 {
        let token = 2.0 * self.batch_token + 4.0 * limits.cells as f64;
        let batch = limits.batch_tokens as f64 * token + 2.0 * limits.rows as f64 * self.row;
        (1.1 * self.least(limits) as f64 + batch) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MB: u64 = 1_000_000;

    /// The batch for a prompt whose cache takes 400 MB, in a job that holds 100 MB already.
    fn batch(limit: u64, swap: u64) -> Result<usize> {
        let footprint = Footprint { cell: 1e5, batch_token: 1e5, ..Footprint::default() };
        let (total, held, ceiling) = (limit * MB, 100 * MB, Some((limit + swap) * MB));
        let memory = Memory { total, available: total - held, is_limited: true, ceiling, held };
        let limits = |batch_tokens| Limits { batch_tokens, cells: 4000, ..SAMPLE };
        Ok(footprint.fit(memory, 2048, limits)?.batch_tokens)
    }

    #[test]
    fn the_batch_shrinks_before_anything_is_refused() {
        let batches = [(2000, 0), (700, 0), (510, 0), (490, 100)];
        assert_eq!(batches.map(|(limit, swap)| batch(limit, swap).unwrap()), [2048, 512, 64, 64]);
        let message = batch(490, 0).unwrap_err().to_string();
        assert!(message.contains("500.00 MB") && message.contains("may use 490"), "{message}");
    }
}
