//! Requests in, log-probabilities or text out.
//!
//! A window of requests is tokenized into a trie, the trie is cut into batches, and llama.cpp
//! evaluates each distinct token prefix once.

mod contract;
mod draft;
mod encoder;
mod generate;
mod hardware;
#[cfg_attr(not(target_arch = "x86_64"), path = "kernels/absent.rs")]
mod kernels;
mod llama;
mod logits;
mod plan;
mod scorer;
mod sizing;
mod threads;
mod tokenize;
mod window;

pub use contract::*;
pub use encoder::{Encoder, EncoderShape, Passage};
pub use kernels::instructions;
pub use llama::{Device, Fatal, build, devices, on_fatal, on_log, quantize};
pub use scorer::Engine;
pub use tokenize::Tokenized;
