//! Drives a Kubernetes API server.
