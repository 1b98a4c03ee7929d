//! Readers, backend and simulator for Kubernetes and OpenShift.
//!
//! This crate knows the API's protocol and file formats, and no rule of order, readiness or deletion.

pub mod backend;
mod export;
mod object;
mod provider;
pub mod read;
mod release;
mod render;
mod shapes;
pub mod simulator;

pub use provider::Kubernetes;

/// This provider's name in targets and to plugins.
pub const PROVIDER: &str = "kubernetes";
