//! Takes a bounded share of the requests at a time, and turns it into tries.

use anyhow::{Context, Result};
use rayon::ThreadPool;
use rayon::prelude::*;

use super::llama::Vocabulary;
use super::plan::{Trie, TrieBuilder};
use super::tokenize::{Markers, Tokenized, Tokenizer};
use super::{Request, RequestIndex, Scored};
use crate::error::refuse;

/// Large enough that evaluating a prefix once more in the next window hardly shows.
const WINDOW_CONTINUATIONS: usize = 16_384;
pub const WINDOW_BYTES: usize = 16 << 20;

/// A request's result so far.
pub struct Tally {
    pub scored: Scored,
    pub reads_left: usize,
}

pub struct Window {
    pub tallies: Vec<Tally>,
    /// Their reads name requests by their place in `tallies`.
    pub tries: Vec<Trie>,
    pub requested_tokens: usize,
}

/// What it takes to turn prompts into tries.
#[derive(Clone, Copy)]
pub struct Intake<'e> {
    pub vocabulary: Vocabulary<'e>,
    pub markers: &'e Markers,
    pub workers: &'e ThreadPool,
    pub context: usize,
    pub short_limit: Option<usize>,
}

impl<'e> Intake<'e> {
    pub fn tokenizer(self) -> Tokenizer<'e> {
        Tokenizer::new(self.vocabulary, self.markers)
    }

    /// Which of two tries takes a path of so many tokens: those past the short limit run apart.
    pub fn trie_for(self, tokens: usize) -> Result<usize> {
        if tokens > self.context {
            refuse!("it needs {tokens} tokens, and the context holds {}", self.context);
        }
        Ok(usize::from(self.short_limit.is_some_and(|limit| tokens - 1 > limit)))
    }
}

pub struct Windows<'e> {
    pub requests: &'e mut (dyn Iterator<Item = Result<Request>> + Send),
    pub intake: Intake<'e>,
    pub taken: usize,
}

impl Windows<'_> {
    pub fn take(&mut self) -> Result<Option<Window>> {
        let (mut requests, mut continuations, mut bytes) = (Vec::new(), 0, 0);
        while continuations < WINDOW_CONTINUATIONS && bytes < WINDOW_BYTES {
            let Some(request) = self.requests.next().transpose()? else { break };
            continuations += request.continuations.len().max(1);
            bytes +=
                request.prompt.len() + request.continuations.iter().map(String::len).sum::<usize>();
            let span = request.tokens.as_ref();
            bytes +=
                span.map_or(0, |span| size_of_val(&*span.context) + size_of_val(&*span.scored));
            requests.push(request);
        }
        if requests.is_empty() {
            return Ok(None);
        }

        let intake = self.intake;
        let tokenized: Vec<_> = intake.workers.install(|| {
            let requests = requests.par_iter().with_min_len(32).with_max_len(128);
            requests
                .map_init(
                    || intake.tokenizer(),
                    |tokenizer, request| tokenizer.request(request, intake.context),
                )
                .collect()
        });
        let (mut tallies, mut requested_tokens) = (Vec::new(), 0);
        let mut builders: [TrieBuilder; 2] = Default::default();
        for tokenized in tokenized {
            let index = self.taken + tallies.len();
            let tokenized = tokenized.context(RequestIndex(index))?;
            let trie = intake.trie_for(tokenized.longest()).context(RequestIndex(index))?;
            let Tokenized { prefix, tails, prompt_tokens, added_tokens } = tokenized;
            builders[trie].add(tallies.len(), &prefix, &tails);
            let continuation_tokens: Vec<_> = tails.iter().map(Vec::len).collect();
            let reads_left = continuation_tokens.iter().sum();
            requested_tokens += prefix.len() + reads_left - tails.len();
            let logprobs = vec![0.0; tails.len()];
            let scored =
                Scored { index, logprobs, prompt_tokens, continuation_tokens, added_tokens };
            tallies.push(Tally { scored, reads_left });
        }
        self.taken += tallies.len();
        Ok(Some(Window { tallies, tries: TrieBuilder::finish_all(builders), requested_tokens }))
    }
}
