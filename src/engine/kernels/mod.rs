//! Our CPU back end for ggml: matrix products and attention in 16-bit integers.
//!
//! Each row is rounded by itself and integer sums are exact, so a token's result depends neither
//! on the rest of its batch, nor on where its past lies in the cache, nor on the thread count.
#![allow(unsafe_code)]

mod attention;
mod backend;
mod borrowed;
mod cache;
mod cpu;
mod inputs;
mod matrix;
mod operations;
mod product;
mod rows;
mod sights;
mod simd;
mod team;
#[cfg(test)]
mod tests;

pub use backend::{available, enabled, instructions, register};
