//! Readers, backend and simulator for Juju.
//!
//! This crate knows the controller's protocol and the file formats, and no rule of order, readiness or deletion.

pub mod backend;
pub mod bundle;
mod client;
mod desired;
mod latest;
mod limits;
mod provider;
pub mod simulator;
pub mod terraform;

pub use provider::JujuProvider;

/// This provider's name in targets and to plugins.
pub const PROVIDER: &str = "juju";
