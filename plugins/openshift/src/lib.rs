//! Rules for OpenShift and plain Kubernetes.

use orchestrate_sdk::prelude::*;

/// The plugin.
pub struct OpenShift;

impl Plugin for OpenShift {
    fn describe() -> Descriptor {
        Descriptor::new("openshift", env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION"))
    }
}

export_plugin!(OpenShift);
