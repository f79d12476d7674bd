//! Checks a generated text against a reference. Knows nothing of items, records or runs.

pub mod bertscore;
pub mod math;
pub mod overlap;
pub mod sandbox;
