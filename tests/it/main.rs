//! The integration tests: one binary, with a module for each topic.

mod support;

mod benchmarks;
mod compare;
mod compare_command;
mod convert;
mod coverage;
mod engine;
mod exams;
mod fuzz;
mod hub;
mod inspect;
mod math;
mod means;
mod models;
mod multi_select;
mod oracle;
mod overlap;
mod own_benchmarks;
mod own_data;
mod own_kinds;
mod paired;
mod perplexity;
mod position;
mod prompts;
mod report;
mod run;
mod run_command;
mod sandbox;
mod score;
mod stats;
mod stopping;
mod styles;
mod sweeps;
mod tokenize;
