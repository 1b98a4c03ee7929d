//! Exceptions to a plain apply.

mod fields;

use orchestrate_sdk::prelude::*;

use crate::hooks::{self, Hook, Occasion, Outcome};
use crate::keep::{self, SYNC_OPTIONS};
use crate::kinds::{self, built_in_kind, listed};
use crate::owners;

/// An annotation, its value (or any), what it asks for, and the rule.
const OPTIONS: &[(&str, Option<&str>, Treatment, &str)] = &[
    ("config.kubernetes.io/local-config", Some("true"), Treatment::Skip, "apply-option"),
    ("kustomize.toolkit.fluxcd.io/ssa", Some("Ignore"), Treatment::Skip, "apply-option"),
    ("kustomize.toolkit.fluxcd.io/ssa", Some("IfNotPresent"), Treatment::CreateOnly, "apply-option"),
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
                run_hook(batch, resource, hook, handling);
            }
            clean_up(batch, resource, hook.as_ref(), handling);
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
        let is_looked_for = batch.operation() == Operation::Observe && !batch.is_first_run() && !resource.has_live();
        if is_looked_for && deletes_itself(resource) {
            handling.add(resource, Treatment::Skip, "hook", "it deletes itself once it has run");
        }
    }
    if batch.operation() != Operation::Delete {
        fields::leave(batch, handling);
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
    let runs = matches!(built_in_kind(resource), "Job" | "Pod" | "Build")
        || matches!(resource.group(), "argoproj.io" | "tekton.dev") && resource.kind().ends_with("Run")
        || resource.is("argoproj.io", "Workflow");
    runs && keep::any_marker(resource).is_none()
}

fn run_hook(batch: &Batch, resource: &Resource, hook: &Hook, handling: &mut Handling) {
    let mut add = |treatment| handling.add(resource, treatment, "hook", format!("{} is `{}`", hook.key, hook.value));
    let may_have_run = resource.has_live() || hook.events().any(|(occasion, _)| occasion != Occasion::Never);
    let takes_part = match batch.operation() {
        // Where nothing is deployed there is nothing to prepare, and maybe no namespace to run in.
        Operation::Delete
            if hook.timing(Occasion::Delete).is_some() && (batch.is_offline() || !batch.is_first_run()) =>
        {
            add(Treatment::OnDelete);
            true
        }
        Operation::Delete if may_have_run && hook.value != "Skip" => return,
        Operation::Delete => false,
        Operation::Observe if batch.is_first_run() => hook.timing(Occasion::Install).is_some(),
        Operation::Observe => resource.has_live() && hook.apply_timing(batch).is_some(),
        Operation::Apply => runs_in_apply(batch, resource, hook),
    };
    if !takes_part {
        add(Treatment::Skip);
    } else if hook.runs_anew() && may_recreate(resource) {
        add(Treatment::Recreate);
    }
}

fn runs_in_apply(batch: &Batch, resource: &Resource, hook: &Hook) -> bool {
    if batch.is_first_run() {
        return hook.timing(Occasion::Install).is_some();
    }
    // A first run that was cut short is finished by the next, so an install hook runs until it has succeeded.
    let is_unfinished = if resource.has_live() {
        built_in_kind(resource) == "Job" && kubernetes::true_condition(resource.live(), "Complete").is_none()
    } else {
        !hooks::is_removed_when(resource, Outcome::Succeeded)
            && !deletes_itself(resource)
            && !has_generated_name(resource)
    };
    hook.timing(Occasion::Upgrade).is_some() || (is_unfinished && hook.timing(Occasion::Install).is_some())
}

fn clean_up(batch: &Batch, resource: &Resource, hook: Option<&Hook>, handling: &mut Handling) {
    // A delete is to leave nothing behind, its own hooks included.
    let is_last =
        batch.operation() == Operation::Delete && hook.is_some_and(|it| it.timing(Occasion::Delete).is_some());
    let on_success = is_last || hooks::is_removed_when(resource, Outcome::Succeeded);
    let on_failure = hooks::is_removed_when(resource, Outcome::Failed);
    for (is_asked, treatment) in [(on_success, Treatment::RemoveOnSuccess), (on_failure, Treatment::RemoveOnFailure)] {
        if is_asked && !kinds::holds_data(resource) && keep::any_marker(resource).is_none() {
            handling.add(resource, treatment, "hook", "its delete policy says so");
        }
    }
}

fn deletes_itself(resource: &Resource) -> bool {
    built_in_kind(resource) == "Job" && resource.desired().at("spec.ttlSecondsAfterFinished").exists()
}

fn has_generated_name(resource: &Resource) -> bool {
    resource.desired().at("metadata.generateName").exists()
}
