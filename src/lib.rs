//! Evaluates GGUF language models from their next-token probabilities.
//!
//! A benchmark's *items* become *requests*: a prompt and its candidate continuations. The
//! [`engine`] returns each continuation's log-probability, evaluating every distinct token prefix
//! once. Each result is appended as a *record*, and *reports* are pure functions of records.
//!
//! These examples are the files of `docs/examples/`, which the tests run.
#![doc = concat!("# Scoring requests\n```no_run\n", include_str!("../docs/examples/score.rs"), "```")]
#![doc = concat!("# Running a benchmark\n```no_run\n", include_str!("../docs/examples/run_benchmark.rs"), "```")]
#![doc = concat!("# Reading a run\n```no_run\n", include_str!("../docs/examples/read_run.rs"), "```")]

pub mod benchmark;
pub mod cases;
pub mod checks;
pub mod compare;
pub mod contamination;
pub mod dataset;
pub mod engine;
pub mod export;
pub mod html;
pub mod inspect;
pub mod judge;
pub mod marking;
pub mod prompt;
pub mod rate;
pub mod record;
pub mod report;
pub mod run;
pub mod stats;

pub mod error;
pub mod gguf;
pub mod hub;
mod memory;
pub mod model;
pub mod shelf;
