//! The integration tests: one binary, with a module for each topic.

mod support;

mod engine;
mod hub;
mod report;
mod run;
mod run_command;
mod stats;
mod tokenize;
