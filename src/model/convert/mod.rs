//! Hugging Face checkpoints and PEFT adapters to GGUF.
//!
//! llama.cpp loads many a wrong file without complaint, so we convert only what we recognize in
//! full, and refuse the rest.

mod adapter;
mod bert;
mod bert_tokenizer;
mod checkpoint;
mod config;
mod layout;
mod rope;
mod splitting;
mod tokenizer;
mod weights;

use anyhow::Result;

use crate::gguf::Metadata;
use crate::hub::Event;
use crate::model::source::Source;
pub use adapter::Adapter;
pub use checkpoint::Checkpoint;
use weights::Slot;

/// Part of every cache key. Raise it when the same input would give other bytes, as it may after
/// an upgrade of llama.cpp.
const OUTPUT_VERSION: u32 = 1;

const WAY_OUT: &str = "use a ready GGUF, or make one with llama.cpp's convert_hf_to_gguf.py";

/// What a checkpoint's configuration means for its GGUF.
trait Architecture {
    /// The keys, the tokenizer's included.
    fn describe(&self, source: &Source, on_event: &dyn Fn(Event)) -> Result<Metadata>;

    /// The tensors to carry over, given which ones the checkpoint has.
    fn slots(&self, is_stored: &dyn Fn(&str) -> bool) -> Vec<Slot>;

    /// Whether a tensor without a slot may be left behind.
    fn can_spare(&self, name: &str) -> bool;

    fn rope_factors(&self) -> Option<Vec<f32>> {
        None
    }
}
