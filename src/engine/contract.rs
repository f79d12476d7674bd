//! What the engine takes and returns, as plain data.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

/// Rises with each change that moves everyone's log-probabilities: to tokenizing, or to another
/// llama.cpp.
pub const ARITHMETIC: u32 = 1;

/// A prompt and its candidate continuations.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Request {
    pub prompt: String,
    pub continuations: Vec<String>,
    /// Ascending byte ranges of `prompt` that a chat template wrote. Only inside these is the text
    /// of a control token, such as `<|im_end|>`, read as that token.
    pub markup: Vec<Range<usize>>,
    /// Stands in for the prompt and one continuation, where a text is cut between tokens.
    pub tokens: Option<TokenSpan>,
}

/// Tokens from [`Scorer::tokens`], to be scored after others. Neither list may be empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TokenSpan {
    pub context: Vec<i32>,
    pub scored: Vec<i32>,
}

/// A whole text in the model's vocabulary.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TextTokens {
    pub tokens: Vec<i32>,
    /// What comes before a text: the model's BOS or, failing that, its EOS.
    pub start: Option<i32>,
    /// Whether the model wants `start` at the head of everything that it reads.
    pub needs_start: bool,
}

impl Request {
    /// A request that is all text.
    pub fn new(
        prompt: impl Into<String>,
        continuations: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            prompt: prompt.into(),
            continuations: continuations.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }
}

/// The result of one request.
#[derive(Debug, Clone, PartialEq)]
pub struct Scored {
    /// The request's place in the input, from 0.
    pub index: usize,
    /// The natural-log probability of each continuation, over the whole vocabulary. Always finite.
    pub logprobs: Vec<f64>,
    pub prompt_tokens: usize,
    /// How many tokens each of `logprobs` is the sum over.
    pub continuation_tokens: Vec<usize>,
    /// Added tokens, such as `<think>`, that the tokenizer matched in text outside the markup.
    pub added_tokens: usize,
}

/// A prompt for the model to continue.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Generation {
    pub prompt: String,
    /// As in a [`Request`].
    pub markup: Vec<Range<usize>>,
    /// The most tokens to add. The prompt and all of them must fit the context.
    pub new_tokens: usize,
    /// The text ends before the first of these.
    pub stop: Vec<String>,
    /// Unset, the likeliest token is always taken.
    pub sampling: Option<Sampling>,
}

/// How to draw tokens at random. The draws depend on the seed and on no other request.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sampling {
    /// Above 0.
    pub temperature: f64,
    /// Draws from the fewest likeliest tokens that hold this much probability: above 0, up to 1.
    pub top_p: f64,
    pub seed: u64,
}

/// The result of one [`Generation`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Generated {
    /// The generation's place in the input, from 0.
    pub index: usize,
    /// Without the stop text and control tokens. Added tokens, such as `</think>`, are spelled out.
    pub text: String,
    pub ending: Ending,
    pub prompt_tokens: usize,
    /// Those that the model chose, the one that ended the text included.
    pub new_tokens: usize,
    /// As in a [`Scored`].
    pub added_tokens: usize,
}

/// Why a generated text ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// The model wrote a token that ends a text or a turn.
    Finished,
    /// It wrote one of the stop texts.
    Stopped,
    /// It used up its new tokens.
    CutOff,
}

/// The work that a call to [`Scorer::score`] or [`Scorer::generate`] did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Tokens that went through the model.
    pub evaluated_tokens: usize,
    /// Tokens that scoring each request by itself would have taken.
    pub requested_tokens: usize,
    pub logit_rows: usize,
}

/// Whose arithmetic runs the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kernels {
    /// Our CPU back end, whose results do not depend on batching.
    Logitmark,
    /// llama.cpp's own kernels.
    Llama,
}

impl Kernels {
    /// Rises with [`ARITHMETIC`], and with each change to these kernels that moves
    /// log-probabilities. Results of two values never share a run.
    pub fn arithmetic(self) -> u32 {
        match self {
            Self::Logitmark => ARITHMETIC + 1,
            Self::Llama => ARITHMETIC,
        }
    }
}

/// How to run a model. What is left unset is chosen for the machine and the model.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub threads: Option<usize>,
    /// `cpu`, `gpu`, a back end such as `cuda`, or one device such as `CUDA1`.
    pub device: Option<String>,
    /// The most tokens that a prompt and a continuation may hold together.
    pub context: Option<usize>,
    pub batch_tokens: Option<usize>,
    pub kernels: Option<Kernels>,
    /// A LoRA adapter in GGUF form.
    pub lora: Option<PathBuf>,
}

/// A loaded model, and what runs it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Description {
    /// Architecture, size and quantization in llama.cpp's words.
    pub model: String,
    pub parameters: u64,
    /// The model's trained context, or the one that the settings asked for.
    pub context: usize,
    pub kernels: Kernels,
    /// The [`Kernels::arithmetic`] of the release that ran it.
    pub arithmetic: u32,
    /// `CPU`, or the GPUs' models. It decides results, unlike `build` and `threads`.
    pub device: String,
    pub threads: usize,
    /// llama.cpp's version and the instruction sets that it was compiled for.
    pub build: String,
}

/// A model's own Jinja chat template, and the token texts that it may refer to.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChatTemplate {
    pub source: String,
    pub bos_token: String,
    pub eos_token: String,
}

/// Anything that scores requests: the engine, or a stand-in in a test.
pub trait Scorer: Sync {
    fn description(&self) -> &Description;

    fn chat_template(&self) -> Option<ChatTemplate>;

    /// The tokens that the request needs, if that is more than the context. Costs nothing for a
    /// request that has fewer bytes than the context has tokens.
    fn overflow(&self, request: &Request) -> Result<Option<usize>>;

    /// The text's tokens, none of which is a control token.
    fn tokens(&self, text: &str) -> Result<TextTokens>;

    /// Scores the requests in bounded memory, and hands over the results that each batch
    /// completes, in no fixed order. An error from either argument ends the call, and one about a
    /// single request carries a [`RequestIndex`].
    fn score(
        &mut self,
        requests: &mut (dyn Iterator<Item = Result<Request>> + Send),
        on_batch: &mut dyn FnMut(Vec<Scored>) -> Result<()>,
    ) -> Result<Usage>;

    /// As [`Scorer::overflow`], for the prompt and all its new tokens.
    fn generation_overflow(&self, _generation: &Generation) -> Result<Option<usize>> {
        bail!(CANNOT_GENERATE)
    }

    /// Continues many prompts together, on the same terms as [`Scorer::score`]. A text is handed
    /// over as soon as it ends.
    fn generate(
        &mut self,
        _generations: &mut (dyn Iterator<Item = Result<Generation>> + Send),
        _on_batch: &mut dyn FnMut(Vec<Generated>) -> Result<()>,
    ) -> Result<Usage> {
        bail!(CANNOT_GENERATE)
    }
}

const CANNOT_GENERATE: &str = "this scorer does not generate text";

/// Context on an error that says which request, counted from 0, caused it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RequestIndex(pub usize);

impl std::fmt::Display for RequestIndex {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "request {}", self.0 + 1)
    }
}
