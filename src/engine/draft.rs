//! One text as it is generated: the choice of each token, and where the text ends.

use aho_corasick::{AhoCorasick, Input, MatchKind};
use anyhow::{Context, Result};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::llama::Vocabulary;
use super::logits::{BROKEN, draw, likeliest};
use super::plan::Token;
use super::tokenize::Prompt;
use super::{Ending, Generated, Generation, RequestIndex, Sampling};
use crate::error::{OrRefuse, refuse};

pub struct Draft {
    /// All but its text and its ending.
    result: Generated,
    /// A token may end inside a character.
    bytes: Vec<u8>,
    last_token: Token,
    most_tokens: usize,
    stops: AhoCorasick,
    sampling: Option<(Sampling, ChaCha8Rng)>,
}

impl Draft {
    pub fn new(index: usize, generation: &Generation, prompt: &Prompt) -> Result<Self> {
        let Generation { new_tokens, stop, sampling, .. } = generation;
        if *new_tokens == 0 || stop.iter().any(String::is_empty) {
            refuse!("a generation needs at least one new token, and no stop text may be empty");
        }
        if let Some(Sampling { temperature, top_p, .. }) = *sampling
            && !(temperature > 0.0 && temperature.is_finite() && top_p > 0.0 && top_p <= 1.0)
        {
            refuse!("sampling needs a temperature above 0, and a top-p above 0 and up to 1");
        }
        let result = Generated {
            index,
            text: String::new(),
            ending: Ending::CutOff,
            prompt_tokens: prompt.tokens.len(),
            new_tokens: 0,
            added_tokens: prompt.added_tokens,
        };
        let mut stops = AhoCorasick::builder();
        // The smallest kind: a window holds thousands.
        stops.kind(Some(aho_corasick::AhoCorasickKind::ContiguousNFA)).prefilter(false);
        Ok(Self {
            result,
            bytes: Vec::new(),
            last_token: 0,
            most_tokens: *new_tokens,
            stops: stops.match_kind(MatchKind::LeftmostFirst).build(stop)?,
            sampling: sampling.map(|how| (how, ChaCha8Rng::seed_from_u64(how.seed))),
        })
    }

    pub fn last_token(&self) -> Token {
        self.last_token
    }

    /// Adds the token that the logits call for, and returns the text if that ends it.
    pub fn extend(&mut self, logits: &[f32], vocabulary: Vocabulary) -> Result<Option<Generated>> {
        let likeliest = likeliest(logits).or_refuse(|| BROKEN.to_owned());
        let likeliest = likeliest.context(RequestIndex(self.result.index))?;
        self.last_token = match &mut self.sampling {
            Some((how, random)) => draw(logits, logits[likeliest], how, random.random()),
            None => likeliest,
        } as Token;
        self.result.new_tokens += 1;
        let ending = if vocabulary.ends_text(self.last_token) {
            Ending::Finished
        } else if self.spell(vocabulary) {
            Ending::Stopped
        } else if self.result.new_tokens == self.most_tokens {
            Ending::CutOff
        } else {
            return Ok(None);
        };
        let text = String::from_utf8_lossy(&self.bytes).into_owned();
        Ok(Some(Generated { text, ending, ..self.result.clone() }))
    }

    /// Writes out the last token. Says whether that completes a stop text, and then cuts it off.
    fn spell(&mut self, vocabulary: Vocabulary) -> bool {
        let from = self.bytes.len().saturating_sub(self.stops.max_pattern_len());
        self.bytes.extend(vocabulary.spelling(self.last_token));
        let stop = self.stops.find(Input::new(&self.bytes).range(from..));
        stop.inspect(|stop| self.bytes.truncate(stop.start())).is_some()
    }
}
