//! The flags that reach a model as `juju` would.

use crate::backend::{MachineMap, Options};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Target")]
pub(super) struct ModelFlags {
    /// The Juju model, as [CONTROLLER:][OWNER/]NAME [default: the current one]
    #[arg(short, long)]
    pub model: Option<String>,
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Juju")]
pub(super) struct ControllerFlags {
    /// Say which of a Juju model's machines the input's are: `existing`, KEY=ID or KEY=new, comma-separated
    #[arg(long, value_name = "MAP")]
    map_machines: Option<MachineMap>,

    /// Remove Juju resources even when their hooks or agents fail
    #[arg(long)]
    force_removal: bool,

    /// How long a forced removal waits for an orderly one at each stage [default: Juju's own]
    #[arg(long, value_name = "DURATION", requires = "force_removal")]
    max_wait: Option<humantime::Duration>,
}

impl ControllerFlags {
    pub fn options(self, destroy_storage: bool) -> Options {
        let (max_wait, machines) = (self.max_wait.map(Into::into), self.map_machines.unwrap_or_default());
        Options { destroy_storage, force: self.force_removal, max_wait, machines }
    }
}
