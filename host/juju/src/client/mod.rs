//! Speaks to a Juju controller.
