//! Drives a Juju model.
