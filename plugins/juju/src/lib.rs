//! Rules for Juju.

use orchestrate_sdk::prelude::*;

/// The plugin.
pub struct Juju;

impl Plugin for Juju {
    fn describe() -> Descriptor {
        Descriptor::new("juju", env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION"))
    }
}

export_plugin!(Juju);
