//! Reaches a cluster as `kubectl` would.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use orchestrate_core::backend::{Connector, Simulation};
use orchestrate_core::{Problem, Secrets};
use orchestrate_kubernetes::backend::{self, Options};

/// `--context` and `-n` are not here: they arrive as the target and as `namespace`.
#[derive(clap::Args, Clone, Default)]
pub(crate) struct KubernetesArgs {
    /// Read this kubeconfig, in place of KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// Take fields that another tool manages, and objects that another application owns
    #[arg(long)]
    force_conflicts: bool,

    /// What to do with a field that its kind does not have
    #[arg(long, value_name = "MODE", value_enum, default_value_t)]
    validate: Validation,

    /// Try a request to a cluster again when it has no reply after this long [default: 40s]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    request_timeout: Option<Duration>,
}

#[derive(clap::ValueEnum, Clone, Copy, Default, PartialEq)]
enum Validation {
    /// Fail the object
    #[default]
    #[value(alias = "true")]
    Strict,
    /// Leave the field out, and say so
    #[value(aliases = ["ignore", "false"])]
    Warn,
}

impl KubernetesArgs {
    fn options(&self, namespace: Option<&str>) -> Options {
        let mut options = Options::default();
        options.kubeconfig = self.kubeconfig.clone();
        options.namespace = namespace.map(Into::into);
        options.force_conflicts = self.force_conflicts;
        options.drop_unknown_fields = self.validate == Validation::Warn;
        // As with kubectl, zero means no limit.
        options.request_timeout = match self.request_timeout {
            Some(Duration::ZERO) => Duration::MAX,
            limit => limit.unwrap_or(options.request_timeout),
        };
        options
    }
}

/// An empty one is most likely a variable that was not set, and must not stand for the default.
pub(crate) fn check_namespace(name: &str) -> Result<(), Problem> {
    let is_label = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    if is_label && (1..=63).contains(&name.len()) && name.trim_matches('-') == name {
        return Ok(());
    }
    Err(Problem::error(format!("{name:?} cannot name a namespace"))
        .hint("use up to 63 lower-case letters, digits and `-`, as in shop-2"))
}

/// The namespace that the kubeconfig gives `context` (empty for the current one), with no request.
pub(crate) fn default_namespace(args: &KubernetesArgs, context: &str) -> Option<String> {
    backend::default_namespace(context, &args.options(None))
}

/// Called for every run with a backend, so it must not fail or read anything before `connect`.
pub(crate) fn connector(
    args: &KubernetesArgs,
    namespace: Option<&str>,
    destroy_storage: bool,
    simulation: Option<Simulation>,
    secrets: &Secrets,
) -> Arc<dyn Connector> {
    let mut options = args.options(namespace);
    options.destroy_storage = destroy_storage;
    match simulation {
        Some(simulation) => orchestrate_kubernetes::simulator::connector(simulation, secrets),
        None => backend::connector(options, secrets),
    }
}
