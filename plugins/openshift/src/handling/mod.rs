//! Exceptions to a plain apply.

mod fields;
mod leftovers;
mod occasions;
mod one_way;
mod replacing;
pub(crate) mod replicas;
mod starts;
mod tags;

use orchestrate_sdk::prelude::*;

use crate::hooks::Hook;
use crate::keep::{self, SYNC_OPTIONS};
use crate::kinds::{built_in_kind, listed};
use crate::{claims, owners};

/// An annotation, its value (or any), what it asks for, and the rule.
const OPTIONS: &[(&str, Option<&str>, Treatment, &str)] = &[
    ("config.kubernetes.io/local-config", Some("true"), Treatment::Skip, "apply-option"),
    ("kustomize.toolkit.fluxcd.io/ssa", Some("Ignore"), Treatment::Skip, "apply-option"),
    ("kustomize.toolkit.fluxcd.io/ssa", Some("IfNotPresent"), Treatment::CreateOnly, "apply-option"),
    ("client.lifecycle.config.k8s.io/mutation", Some("ignore"), Treatment::CreateOnly, "apply-option"),
    ("release.openshift.io/create-only", Some("true"), Treatment::CreateOnly, "apply-option"),
    ("kapp.k14s.io/noop", None, Treatment::Skip, "kapp"),
    ("kapp.k14s.io/exists", None, Treatment::AwaitOnly, "kapp"),
    ("kapp.k14s.io/disable-wait", None, Treatment::NoWait, "kapp"),
    ("kapp.k14s.io/update-strategy", Some("skip"), Treatment::CreateOnly, "kapp"),
    ("kapp.k14s.io/update-strategy", Some("always-replace"), Treatment::Recreate, "kapp"),
    ("werf.io/track-termination-mode", Some("NonBlocking"), Treatment::NoWait, "werf"),
    ("werf.io/delete-policy", Some("before-creation"), Treatment::Recreate, "werf"),
];

pub(crate) fn handle(batch: &Batch, handling: &mut Handling) {
    for resource in batch.resources().iter().filter(|resource| resource.has_desired()) {
        if resource.annotations().next().is_some() {
            options(resource, handling);
            // A misspelt hook stays in the run, where it is refused with its line.
            let hook = Hook::of(resource).filter(|hook| hook.unknown_events().next().is_none());
            if let Some(hook) = &hook {
                occasions::run_hook(batch, resource, hook, handling);
            }
            occasions::clean_up(batch, resource, hook.as_ref(), handling);
        }
        if let Some((rule, reason)) = replacing::permission(resource) {
            handling.add(resource, Treatment::replaceable(), rule, reason);
        }
        if batch.operation() != Operation::Observe
            && let Ok(Some(tool)) = owners::tool(batch, resource)
        {
            handling.add(
                resource,
                Treatment::foreign(tool.marks),
                "other-tool",
                format!("it belongs to {}", tool.name),
            );
        }
        if batch.operation() == Operation::Apply && resource.intent() == Intent::Present {
            starts::handle(resource, handling);
            if built_in_kind(resource) == "StatefulSet" && claims::may_scale_away(resource) {
                handling.add(resource, Treatment::review_update(), "contents", "fewer replicas would destroy claims");
            }
        }
        let is_looked_for = batch.operation() == Operation::Observe && !batch.is_first_run() && !resource.has_live();
        if is_looked_for && occasions::deletes_itself(resource) {
            handling.add(resource, Treatment::Skip, "hook", "it deletes itself once it has run");
        }
    }
    occasions::leftovers(batch, handling);
    tags::spare_moved(batch, handling);
    for set in batch.resources().iter().filter(|it| it.intent() == Intent::Pruned && built_in_kind(it) == "StatefulSet")
    {
        if let Some(claims) = claims::left_behind(set) {
            let warning = format!("its claims {claims} are no members, and keep their data when it is pruned");
            handling.add(set, Treatment::warn(), "stored-data", warning);
        }
    }
    if batch.operation() != Operation::Delete {
        fields::leave(batch, handling);
        one_way::handle(batch, handling);
    }
}

fn options(resource: &Resource, handling: &mut Handling) {
    for (key, wanted, treatment, rule) in OPTIONS {
        let Some(value) = resource.annotation(key) else { continue };
        let is_asked = wanted.is_none_or(|wanted| listed(Some(value)).any(|item| item.eq_ignore_ascii_case(wanted)));
        if is_asked && (*treatment != Treatment::Recreate || may_recreate(resource)) {
            handling.add(resource, treatment.clone(), rule, format!("{key} is `{value}`"));
        }
    }
    let has = |option| listed(resource.annotation(SYNC_OPTIONS)).any(|item| item == option);
    if has("Force=true") && has("Replace=true") && may_recreate(resource) {
        handling.add(resource, Treatment::Recreate, "apply-option", format!("{SYNC_OPTIONS} forces a replacement"));
    }
}

/// Only what runs gains by being made anew. Anything else is updated in place, which loses nothing.
fn may_recreate(resource: &Resource) -> bool {
    runs(resource) && keep::any_marker(resource).is_none()
}

fn runs(resource: &Resource) -> bool {
    matches!(built_in_kind(resource), "Job" | "Pod" | "Build")
        || matches!(resource.group(), "argoproj.io" | "tekton.dev") && resource.kind().ends_with("Run")
        || resource.is("argoproj.io", "Workflow")
}
