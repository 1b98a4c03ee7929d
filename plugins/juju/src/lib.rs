//! Rules for Juju.
