//! What the tests share.

pub mod chromium;
pub mod data;
pub mod fake;
pub mod folder;
pub mod hub;
pub mod tiny;
pub mod tiny_checkpoint;
pub mod tiny_vocabulary;
pub mod workshop;
pub mod written;
