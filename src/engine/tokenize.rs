//! Requests to tokens.

use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::Result;

use super::llama::{Marker, Vocabulary};
use super::plan::{Token, shared_len};
use super::{Generation, Request, TextTokens, TokenSpan};
use crate::error::refuse;

const MOST_CONTINUATIONS: usize = 4_096;

/// A request as the tokens that all its continuations share, and what each adds to them.
#[derive(Debug, PartialEq, Eq)]
pub struct Tokenized {
    /// The prompt, less any last tokens that merge with a continuation. All continuations are
    /// scored from this one point, which keeps them comparable.
    pub prefix: Vec<Token>,
    pub tails: Vec<Vec<Token>>,
    pub prompt_tokens: usize,
    pub added_tokens: usize,
}

impl Tokenized {
    pub fn longest(&self) -> usize {
        self.prefix.len() + self.tails.iter().map(Vec::len).max().unwrap_or(0)
    }
}

pub struct Prompt<'r> {
    pub tokens: Vec<Token>,
    pub added_tokens: usize,
    /// The text after the last marker, which may merge with what follows, and its count of tokens.
    last: (&'r str, usize),
}

/// The tokens that a chat template may write, and a way to find them in text.
pub struct Markers {
    list: Vec<Marker>,
    finder: AhoCorasick,
}

impl Markers {
    pub fn of(vocabulary: Vocabulary) -> Result<Self> {
        let list = vocabulary.markers();
        let texts = list.iter().map(|marker| &marker.text);
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(texts)?;
        Ok(Self { list, finder })
    }

    /// Cuts a prompt at the markers in its markup, into texts that each end at one or at the end.
    fn split<'r>(
        &self,
        prompt: &'r str,
        markup: &[Range<usize>],
    ) -> Result<Vec<(&'r str, Option<Token>)>> {
        let is_space = |c: char| c.is_ascii_whitespace();
        let (mut parts, mut done, mut strip) = (Vec::new(), 0, false);
        let mut push = |mut text: &'r str, marker: Option<&Marker>| {
            if std::mem::replace(&mut strip, marker.is_some_and(|marker| marker.strips_after)) {
                text = text.trim_start_matches(is_space);
            }
            if marker.is_some_and(|marker| marker.strips_before) {
                text = text.trim_end_matches(is_space);
            }
            parts.push((text, marker.map(|marker| marker.token)));
        };
        for range in markup {
            let Some(markup) = prompt.get(range.clone()).filter(|_| range.start >= done) else {
                refuse!("the markup at bytes {range:?} is out of order or outside the prompt");
            };
            for found in self.finder.find_iter(markup) {
                push(&prompt[done..range.start + found.start()], Some(&self.list[found.pattern()]));
                done = range.start + found.end();
            }
        }
        push(&prompt[done..], None);
        Ok(parts)
    }
}

/// What neighbouring prompts start with, such as a subject's shots, is tokenized once.
#[derive(Default)]
struct Opening<'r> {
    previous: &'r str,
    len: usize,
    tokens: Vec<Token>,
}

/// The end of a text, tokenized by itself, to which more text can be joined cheaply.
struct Seam<'t> {
    text: &'t str,
    tokens: &'t [Token],
    end: &'t str,
    end_tokens: Vec<Token>,
}

pub struct Tokenizer<'r> {
    vocabulary: Vocabulary<'r>,
    markers: &'r Markers,
    /// One for each text between markers.
    openings: Vec<Opening<'r>>,
}

impl<'r> Tokenizer<'r> {
    pub fn new(vocabulary: Vocabulary<'r>, markers: &'r Markers) -> Self {
        Self { vocabulary, markers, openings: Vec::new() }
    }

    /// Stops at the first continuation that does not fit `context`, and returns none after it.
    pub fn request(&mut self, request: &'r Request, context: usize) -> Result<Tokenized> {
        if let Some(span) = &request.tokens {
            return self.span(span);
        }
        if request.continuations.is_empty() || request.continuations.iter().any(String::is_empty) {
            refuse!("a request needs at least one continuation, and none may be empty");
        }
        if request.continuations.len() > MOST_CONTINUATIONS {
            refuse!(
                "it has {} continuations, and the limit is {MOST_CONTINUATIONS}",
                request.continuations.len()
            );
        }
        let Prompt { tokens: mut prefix, added_tokens, last: (last_text, last_len) } =
            self.prompt(&request.prompt, &request.markup)?;
        let prompt_tokens = prefix.len();
        let last_tokens = prefix.split_off(prompt_tokens - last_len);

        let seam = self.seam(last_text, &last_tokens)?;
        let mut joined = Vec::new();
        for continuation in &request.continuations {
            let (kept, new) = self.join(&seam, continuation)?;
            let overflows = prefix.len() + kept + new.len() > context;
            joined.push((kept, new));
            if overflows {
                break;
            }
        }
        let shared = joined.iter().map(|(kept, _)| *kept).min().unwrap_or(0);
        prefix.extend(&last_tokens[..shared]);
        if prefix.is_empty() {
            refuse!(
                "no token comes before the continuations, and the model starts texts with no BOS"
            );
        }
        let mut tails = Vec::new();
        for ((kept, new), continuation) in joined.iter().zip(&request.continuations) {
            if new.is_empty() {
                refuse!(
                    "the model's vocabulary has no token for the continuation {continuation:?}"
                );
            }
            self.check_is_text(new)?;
            tails.push([&last_tokens[shared..*kept], new].concat());
        }
        Ok(Tokenized { prefix, tails, prompt_tokens, added_tokens })
    }

    pub fn generation(&mut self, generation: &'r Generation) -> Result<Prompt<'r>> {
        let prompt = self.prompt(&generation.prompt, &generation.markup)?;
        if prompt.tokens.is_empty() {
            refuse!("the prompt has no token, and the model starts texts with no BOS");
        }
        Ok(prompt)
    }

    fn prompt(&mut self, prompt: &'r str, markup: &[Range<usize>]) -> Result<Prompt<'r>> {
        let (mut all, mut added_tokens, mut last) = (Vec::new(), 0, ("", 0));
        for (index, (text, marker)) in self.markers.split(prompt, markup)?.into_iter().enumerate() {
            let tokens = self.text(index, text)?;
            self.check_is_text(&tokens)?;
            added_tokens += tokens.iter().filter(|&&token| self.vocabulary.is_added(token)).count();
            last = (text, tokens.len());
            all.extend(tokens.into_iter().chain(marker));
        }
        if let Some(bos) = self.vocabulary.required_bos().filter(|bos| all.first() != Some(bos)) {
            all.insert(0, bos);
        }
        Ok(Prompt { tokens: all, added_tokens, last })
    }

    fn span(&self, TokenSpan { context, scored }: &TokenSpan) -> Result<Tokenized> {
        let known = 0..self.vocabulary.size() as Token;
        let is_sound = |part: &[Token]| !part.is_empty() && part.iter().all(|t| known.contains(t));
        if !is_sound(context) || !is_sound(scored) {
            refuse!("a span needs tokens in both its parts, all of the model's vocabulary");
        }
        let (prefix, tails) = (context.clone(), vec![scored.clone()]);
        let added_tokens = scored.iter().filter(|&&token| self.vocabulary.is_added(token)).count();
        Ok(Tokenized { prefix, tails, prompt_tokens: context.len(), added_tokens })
    }

    pub fn whole_text(&self, text: &str) -> Result<TextTokens> {
        let tokens = self.vocabulary.tokenize(text)?;
        self.check_is_text(&tokens)?;
        let start = self.vocabulary.bos().or(self.vocabulary.eos());
        Ok(TextTokens { tokens, start, needs_start: self.vocabulary.required_bos().is_some() })
    }

    /// Merges could spell out a control token, in a vocabulary that holds its halves.
    fn check_is_text(&self, tokens: &[Token]) -> Result<()> {
        if let Some(&token) = tokens.iter().find(|&&token| self.vocabulary.is_control(token)) {
            let text = self.vocabulary.text_of(Some(token));
            refuse!("the model's tokenizer cannot keep {text:?} as text: it is a control token");
        }
        Ok(())
    }

    fn text(&mut self, index: usize, text: &'r str) -> Result<Vec<Token>> {
        const WORTH_KEEPING: usize = 256;
        if self.openings.len() <= index {
            self.openings.push(Opening::default());
        }
        let opening = &mut self.openings[index];
        let shared =
            text.floor_char_boundary(shared_len(opening.previous.as_bytes(), text.as_bytes()));
        opening.previous = text;
        if shared < opening.len || shared > opening.len + WORTH_KEEPING {
            (opening.len, opening.tokens) = (shared, self.vocabulary.tokenize(&text[..shared])?);
        }
        let opening = &self.openings[index];
        let (known, rest) = text.split_at(opening.len);
        let (kept, new) = self.join(&self.seam(known, &opening.tokens)?, rest)?;
        Ok([&opening.tokens[..kept], &new].concat())
    }

    fn seam<'t>(&self, text: &'t str, tokens: &'t [Token]) -> Result<Seam<'t>> {
        const END_BYTES: usize = 64;
        let end = &text[text.floor_char_boundary(text.len().saturating_sub(END_BYTES))..];
        Ok(Seam { text, tokens, end, end_tokens: self.vocabulary.tokenize(end)? })
    }

    /// The tokens of the seam's text followed by `more`: how many of the text's own are kept, and
    /// those that follow.
    ///
    /// A sequence of merged tokens is right if each neighbouring pair is. So where the whole text
    /// and its end with `more` agree on a few tokens, the two can be spliced there. Where they do
    /// not, everything is tokenized again.
    fn join(&self, seam: &Seam, more: &str) -> Result<(usize, Vec<Token>)> {
        const OVERLAP: usize = 4;
        if self.vocabulary.merges_locally() && seam.end.len() < seam.text.len() {
            let mut joined = self.vocabulary.tokenize(&[seam.end, more].concat())?;
            let unchanged = shared_len(&seam.end_tokens, &joined);
            if unchanged > OVERLAP && seam.tokens.ends_with(&seam.end_tokens[unchanged - OVERLAP..])
            {
                let changed = seam.end_tokens.len() - unchanged;
                return Ok((seam.tokens.len() - changed, joined.split_off(unchanged)));
            }
        }
        let mut whole = self.vocabulary.tokenize(&[seam.text, more].concat())?;
        let kept = shared_len(seam.tokens, &whole);
        Ok((kept, whole.split_off(kept)))
    }
}
