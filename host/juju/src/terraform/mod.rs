//! Reads plans written for terraform-provider-juju.
