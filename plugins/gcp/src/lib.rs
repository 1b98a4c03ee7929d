//! Rules for Google Cloud resources managed by Config Connector.

use orchestrate_sdk::prelude::*;

/// The plugin.
pub struct Gcp;

impl Plugin for Gcp {
    fn describe() -> Descriptor {
        Descriptor::new("gcp", env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION"))
    }
}

export_plugin!(Gcp);
