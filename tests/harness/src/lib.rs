//! Runs the binary and a real control plane for the end-to-end tests.

pub mod cluster;
mod command;
pub mod conformance;
pub mod juju;
pub mod leaks;
pub mod terminal;

pub use command::{Orchestrate, Outcome, corpus, corpus_folder, repository};
