//! One run across a cluster and a Juju model.
