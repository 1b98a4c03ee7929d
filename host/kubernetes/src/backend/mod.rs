//! Drives a Kubernetes API server.

pub(crate) mod api;
