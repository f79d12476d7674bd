//! Chooses a context's sizes from the machine, the model and the work at hand. None of them
//! limits what can be scored.

use super::plan::{Limits, Shape};

/// llama.cpp's own limit.
const MOST_SEQUENCES: usize = 256;
/// Each sequence of a recurrent model has a state of its own, of tens of megabytes.
const MOST_STATES: usize = 32;
const MOST_LOGIT_BYTES: usize = 128 << 20;
/// Texts that are generated together. More hardly lower a token's cost.
const MOST_TEXTS: usize = 128;

#[derive(Debug, Clone, Copy)]
pub struct Sizing {
    pub batch_tokens: usize,
    pub vocabulary_size: usize,
    pub has_recurrent_state: bool,
    /// llama.cpp picks a LongRoPE model's rotation by whether its cache is larger than this.
    pub short_rope_limit: Option<usize>,
    /// How many cells there is memory for.
    pub affordable_cells: usize,
}

impl Sizing {
    pub fn limits(&self, shape: Shape) -> Limits {
        let shared_tokens = !self.has_recurrent_state;
        let longest = shape.longest;
        // llama.cpp allocates 256 cells at a time. The path that a batch continues is seldom the
        // longest, so rounding down hardly shortens one.
        let roomy = (longest + self.batch_tokens) / 256 * 256;
        let cells = self.cells(roomy, shape);
        let batch_tokens = self.batch_tokens.min(shape.tokens).min(cells);

        // Half as many again as an average batch has, as these cost memory even when unused.
        let per_batch =
            |count: usize| (3 * count * batch_tokens).div_ceil(2 * shape.tokens).min(count);
        let rows = per_batch(shape.rows).min(self.most_rows()).min(batch_tokens);
        let (wanted, open) = (per_batch(shape.leaves).min(rows), shape.open_sequences());
        let sequences = if shared_tokens {
            wanted.max(open).min(MOST_SEQUENCES)
        } else {
            (wanted + open).min(MOST_STATES)
        };
        Limits { batch_tokens, rows, sequences, cells, shared_tokens }
    }

    /// For a trie whose leaves grow.
    pub fn growing_limits(&self, shape: Shape) -> Limits {
        let (shared_tokens, open) = (!self.has_recurrent_state, shape.open_sequences());
        let most_texts = if shared_tokens { MOST_TEXTS } else { MOST_STATES };
        let texts = shape.leaves.min(most_texts).min(self.most_rows()).min(self.batch_tokens);
        let wanted = shape.longest + texts * shape.tokens.div_ceil(shape.leaves);
        let cells = self.cells(wanted.min(self.affordable_cells), shape);
        let batch_tokens = self.batch_tokens.min(cells);
        Limits { batch_tokens, rows: texts, sequences: texts + open, cells, shared_tokens }
    }

    /// The nearest to `wanted` that holds the trie.
    fn cells(&self, wanted: usize, Shape { longest, tokens, .. }: Shape) -> usize {
        // A second path's worth lets other branches run beside the walk when tokens are not shared.
        let reserve = if self.has_recurrent_state { longest } else { 0 };
        let cells = (wanted.clamp(longest, tokens) + reserve).next_multiple_of(256);
        self.short_rope_limit
            .filter(|&limit| longest <= limit)
            .map_or(cells, |limit| cells.min(limit))
    }

    fn most_rows(&self) -> usize {
        (MOST_LOGIT_BYTES / (4 * self.vocabulary_size)).max(1)
    }
}
