//! Rules for the custom resources of common operators.

use orchestrate_sdk::prelude::*;

/// The plugin.
pub struct Operators;

impl Plugin for Operators {
    fn describe() -> Descriptor {
        Descriptor::new("operators", env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION"))
    }
}

export_plugin!(Operators);
