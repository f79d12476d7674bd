//! llama.cpp's types and calls. We use its C interface directly, as the safe wrapper hides the
//! settings that we need: plain weight layouts, the number of logit rows and the thread pool.
#![allow(unsafe_code)]

mod context;
mod devices;
mod encoder;
mod footprint;
mod header;
mod log;
mod model;
mod quantize;
mod runtime;
mod vocabulary;

pub use context::Context;
pub use devices::{Device, Placement, devices, select};
pub use encoder::{EncoderContext, MOST_TEXTS};
pub use footprint::Footprint;
pub use header::Header;
pub use log::{Fatal, on_fatal, on_log};
pub use model::Model;
pub use quantize::quantize;
pub use runtime::build;
pub use vocabulary::{Marker, Vocabulary};
