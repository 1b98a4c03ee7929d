//! Opens the real backends or their simulators.

pub(crate) mod juju;
pub(crate) mod kubernetes;
