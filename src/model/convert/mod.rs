//! Hugging Face checkpoints and PEFT adapters to GGUF.
//!
//! llama.cpp loads many a wrong file without complaint, so we convert only what we recognize in
//! full, and refuse the rest.

mod adapter;
mod checkpoint;
mod config;
mod layout;
mod rope;
mod splitting;
mod tokenizer;
mod weights;

pub use adapter::Adapter;
pub use checkpoint::Checkpoint;

/// Part of every cache key. Raise it when the same input would give other bytes, as it may after
/// an upgrade of llama.cpp.
const OUTPUT_VERSION: u32 = 1;

const WAY_OUT: &str = "use a ready GGUF, or make one with llama.cpp's convert_hf_to_gguf.py";
