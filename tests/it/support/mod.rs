//! What the tests share.

pub mod hub;
pub mod tiny;
pub mod tiny_vocabulary;
