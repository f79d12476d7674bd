//! What the tests share.

pub mod fake;
pub mod hub;
pub mod tiny;
pub mod tiny_vocabulary;
