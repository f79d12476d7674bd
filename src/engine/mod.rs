//! Requests in, log-probabilities out.

mod contract;

pub use contract::*;
