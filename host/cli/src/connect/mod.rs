//! Opens the real backends or their simulators.

pub(crate) mod juju;
pub(crate) mod kubernetes;

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::join_all;
use orchestrate_core::backend::{Backend, Simulation};
use orchestrate_core::{Level, Problem, Secrets, Target};
use orchestrate_engine::Connectors;
pub(crate) use orchestrate_juju::PROVIDER as JUJU;
pub(crate) use orchestrate_kubernetes::PROVIDER as KUBERNETES;

use crate::args::{BackendArgs, TargetArgs};
use crate::output::Console;
use crate::read::Input;

/// Offers P-256 first, which every server has. The default, P-384, took an eighth of an unchanged apply.
pub(crate) fn install_tls() {
    #[allow(deprecated, reason = "the provider that kube uses too")]
    let mut provider = rustls::crypto::ring::default_provider();
    provider.kx_groups.sort_by_key(|group| group.name() != rustls::NamedGroup::secp256r1);
    // A program that embeds this one may have chosen its own.
    provider.install_default().ok();
}

pub(crate) fn connectors(
    args: &BackendArgs,
    namespace: Option<&str>,
    simulation: Option<Simulation>,
    secrets: &Secrets,
) -> Connectors {
    Connectors::from([
        (KUBERNETES, kubernetes::connector(&args.kubernetes, namespace, args.destroy_storage, simulation, secrets)),
        (JUJU, juju::connector(&args.juju, args.destroy_storage, simulation, secrets)),
    ])
}

/// The targets that flags or the project name, or else whichever default ones are set up.
pub(crate) async fn named_targets(
    connectors: &Connectors,
    flags: &TargetArgs,
    inputs: &[Input],
    console: &Console,
) -> Result<Vec<(Target, Arc<dyn Backend>)>, Vec<Problem>> {
    let cluster = flags.context.as_deref().or(flags.namespace.as_ref().map(|_| ""));
    let named = [(KUBERNETES, cluster), (JUJU, flags.model.as_deref())];
    let mut targets: BTreeSet<_> =
        named.iter().filter_map(|&(provider, name)| Some(Target::new(provider, name?))).collect();
    let are_guessed = targets.is_empty();
    if are_guessed {
        targets.extend(
            inputs.iter().flat_map(|input| [Target::new(KUBERNETES, &input.context), Target::new(JUJU, &input.model)]),
        );
    }
    if targets.is_empty() {
        targets.extend([Target::new(KUBERNETES, ""), Target::new(JUJU, "")]);
    }
    let opened = join_all(targets.iter().map(|target| connectors[target.provider].connect(&target.name))).await;
    let any_is_open = opened.iter().any(Result::is_ok);
    let (mut open, mut problems) = (Vec::new(), Vec::new());
    for (target, backend) in targets.into_iter().zip(opened) {
        match backend {
            Ok(backend) => open.push((target, backend)),
            // Few users have both providers.
            Err(problem) if are_guessed && any_is_open && target.name.is_empty() => {
                if !problem.is_not_configured {
                    console.problems(&[Problem { level: Level::Warning, ..problem }]);
                }
            }
            Err(problem) => problems.push(problem),
        }
    }
    if problems.is_empty() { Ok(open) } else { Err(problems) }
}
