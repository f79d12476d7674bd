//! The integration tests: one binary, with a module for each topic.

mod support;

mod hub;
