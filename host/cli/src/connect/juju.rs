//! Reaches a model as `juju` would.

use std::sync::Arc;

use orchestrate_core::Secrets;
use orchestrate_core::backend::{Connector, Simulation};
pub(crate) use orchestrate_juju::backend::has_kind_of;
use orchestrate_juju::backend::{MachineMap, Options};

/// `-m` is not here: it arrives as the target.
#[derive(clap::Args, Clone, Default)]
pub(crate) struct JujuArgs {
    /// Say which of a Juju model's machines the input's are: `existing`, KEY=ID or KEY=new, comma-separated
    #[arg(long, value_name = "MAP", help_heading = "Juju")]
    map_machines: Option<MachineMap>,

    /// Remove Juju resources even when their hooks or agents fail
    #[arg(long, help_heading = "Juju")]
    force_removal: bool,

    /// How long a forced removal waits for an orderly one at each stage [default: Juju's own]
    #[arg(long, value_name = "DURATION", requires = "force_removal", help_heading = "Juju")]
    max_wait: Option<humantime::Duration>,
}

/// Called for every run with a backend, so it must not fail or read anything before `connect`.
pub(crate) fn connector(
    args: &JujuArgs,
    destroy_storage: bool,
    simulation: Option<Simulation>,
    secrets: &Secrets,
) -> Arc<dyn Connector> {
    let options = Options {
        destroy_storage,
        force: args.force_removal,
        max_wait: args.max_wait.map(Into::into),
        machines: args.map_machines.clone().unwrap_or_default(),
    };
    match simulation {
        Some(simulation) => orchestrate_juju::simulator::connector(simulation),
        None => orchestrate_juju::backend::connector(options, secrets),
    }
}
