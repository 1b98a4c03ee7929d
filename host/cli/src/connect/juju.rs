//! Reaches a model as `juju` would.

use std::sync::Arc;

use orchestrate_core::backend::{Connector, Simulation};
use orchestrate_core::{Problem, Secrets};

/// `-m` is not here: it arrives as the target.
#[derive(clap::Args, Clone, Default)]
pub(crate) struct JujuArgs {}

/// Whether an id that the user wrote, such as `application/db`, has one of this provider's kinds.
pub(crate) fn has_kind_of(id: &str) -> bool {
    let kinds = ["model", "machine", "application", "unit", "relation", "offer", "saas"];
    id.split_once('/').is_some_and(|(kind, _)| kinds.contains(&kind))
}

/// Called for every run with a backend, so it must not fail or read anything before `connect`.
pub(crate) fn connector(_args: &JujuArgs, _simulation: Option<Simulation>, _secrets: &Secrets) -> Arc<dyn Connector> {
    Arc::new(NotBuilt)
}

struct NotBuilt;

#[async_trait::async_trait]
impl Connector for NotBuilt {
    async fn connect(&self, _target: &str) -> Result<Arc<dyn orchestrate_core::backend::Backend>, Problem> {
        Err(Problem::error("NOT BUILT YET"))
    }
}
