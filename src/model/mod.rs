//! Turns what the user calls a model into a GGUF file on disk.

pub mod gguf;
