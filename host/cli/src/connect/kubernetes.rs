//! Reaches a cluster as `kubectl` would.

use std::sync::Arc;

use orchestrate_core::backend::{Connector, Simulation};
use orchestrate_core::{Problem, Secrets};

/// `--context` and `-n` are not here: they arrive as the target and as `namespace`.
#[derive(clap::Args, Clone, Default)]
pub(crate) struct KubernetesArgs {}

/// The namespace that the kubeconfig gives `context` (empty for the current one), with no request.
pub(crate) fn default_namespace(_args: &KubernetesArgs, _context: &str) -> Option<String> {
    None
}

/// Called for every run with a backend, so it must not fail or read anything before `connect`.
pub(crate) fn connector(
    _args: &KubernetesArgs,
    _namespace: Option<&str>,
    _simulation: Option<Simulation>,
    _secrets: &Secrets,
) -> Arc<dyn Connector> {
    Arc::new(NotBuilt)
}

struct NotBuilt;

#[async_trait::async_trait]
impl Connector for NotBuilt {
    async fn connect(&self, _target: &str) -> Result<Arc<dyn orchestrate_core::backend::Backend>, Problem> {
        Err(Problem::error("NOT BUILT YET"))
    }
}
