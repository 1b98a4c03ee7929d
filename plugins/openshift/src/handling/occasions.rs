//! Which hooks take part in a run, and what becomes of them afterwards.

use std::collections::BTreeSet;

use orchestrate_sdk::prelude::*;

use super::may_recreate;
use crate::hooks::{self, Hook, Occasion, Outcome, Timing};
use crate::keep;
use crate::kinds::{self, built_in_kind};
use crate::releases::{self, release_of};

pub(super) fn run_hook(batch: &Batch, resource: &Resource, hook: &Hook, handling: &mut Handling) {
    let operation = releases::operation(batch, resource);
    let (takes_part, doubt) = match operation {
        Operation::Delete => runs_in_delete(batch, resource, hook),
        Operation::Observe if hook.occasion(batch) == Occasion::Install && !hooks::is_recorded(batch) => {
            (hook.timing(Occasion::Install).is_some(), None)
        }
        Operation::Observe => (resource.has_live() && hook.apply_timing(batch).is_some(), None),
        Operation::Apply => runs_in_apply(batch, resource, hook),
    };
    if let Some(doubt) = doubt {
        handling.add(resource, Treatment::warn(), "hook", doubt);
    }
    let mut add = |treatment| handling.add(resource, treatment, "hook", format!("{} is `{}`", hook.key, hook.value));
    if hook.runs_anew() {
        add(Treatment::hook());
    }
    let has_occasions = || hook.events().any(|(occasion, _)| occasion != Occasion::Never);
    let may_have_run = resource.has_live() || (resource.intent() != Intent::Pruned && has_occasions());
    match operation {
        Operation::Delete if takes_part => add(Treatment::OnDelete),
        Operation::Delete if may_have_run && hook.value != "Skip" => return,
        _ if !takes_part => return add(Treatment::Skip),
        _ => {}
    }
    if hook.runs_anew() && may_recreate(resource) {
        add(Treatment::Recreate);
    }
}

/// Where nothing is deployed there is nothing to prepare, and maybe no namespace to run in.
fn runs_in_delete(batch: &Batch, own: &Resource, hook: &Hook) -> (bool, Option<&'static str>) {
    let is_whole = batch.operation() == Operation::Delete;
    let is_along = |it: &&Resource| is_whole || (release_of(it) == release_of(own) && !releases::is_rendering(it));
    let was_installed = !is_whole || !batch.is_first_run();
    let is_left = |resource: &Resource| {
        let is_live_as = |other: &Hook| resource.live().at("metadata.annotations").get(other.key).is(other.value);
        let is_delete_hook = |other: Hook| other.timing(Occasion::Delete).is_some() && is_live_as(&other);
        resource.has_live() && !Hook::of(resource).is_some_and(is_delete_hook)
    };
    let serves_later = !super::runs(own) && hook.events().any(|event| event == (Occasion::Delete, Timing::After));
    let runs = match hook.timing(Occasion::Delete) {
        None => false,
        Some(_) if batch.is_offline() => true,
        Some(timing) if timing == Timing::After || serves_later => was_installed,
        Some(_) if !was_installed || !batch.resources().iter().filter(is_along).any(is_left) => false,
        // What it needs may be gone, and a second backup would be of half an application.
        Some(_) if is_recorded_as_run(batch, own) || has_run_before_deletions(batch, own) => {
            return (false, super::runs(own).then_some("this hook is not repeated: it ran before the deletion began"));
        }
        Some(_) => true,
    };
    (runs, None)
}

fn is_recorded_as_run(batch: &Batch, hook: &Resource) -> bool {
    let name = format!("{}/{}/{}", hook.kind(), hook.namespace().unwrap_or_default(), hook.name());
    batch.facts().get("deleteHooksRun").items().any(|it| it.is(&name))
}

/// With no record, an interrupted delete shows by the Job that it left: something has gone since, and nothing has come.
fn has_run_before_deletions(batch: &Batch, job: &Resource) -> bool {
    let completed =
        kubernetes::true_condition(job.live(), "Complete").and(job.live().at("metadata.creationTimestamp").text());
    let Some(created) = completed.filter(|_| !hooks::is_recorded(batch)) else { return false };
    let is_only_for_deletes =
        Hook::of(job).is_some_and(|it| it.events().all(|(occasion, _)| occasion == Occasion::Delete));
    let members = || batch.resources().iter().filter(|it| release_of(it) == release_of(job) && Hook::of(it).is_none());
    is_only_for_deletes
        && members().any(|it| !it.has_live() || kubernetes::is_terminating(it))
        && members().all(|it| it.live().at("metadata.creationTimestamp").text() <= Some(created))
}

/// Also returns what only a record could have told.
fn runs_in_apply(batch: &Batch, resource: &Resource, hook: &Hook) -> (bool, Option<&'static str>) {
    let runs_on = |occasion| hook.timing(occasion).is_some();
    let is_job = built_in_kind(resource) == "Job";
    let is_complete = is_job && kubernetes::true_condition(resource.live(), "Complete").is_some();
    let is_removed = hooks::is_removed_when(resource, Outcome::Succeeded) || deletes_itself(resource);
    let release = releases::state(batch, resource);
    let stays = runs_on(Occasion::Upgrade) && !super::runs(resource) && !is_removed;
    let runs = match hook.occasion(batch) {
        // An installation that is taken up again does not repeat what it has done.
        Occasion::Install => runs_on(Occasion::Install) && (runs_on(Occasion::Upgrade) || !is_complete),
        // An upgrade's Jobs are not for going back, but its settings and accounts are part of that revision.
        Occasion::Rollback => runs_on(Occasion::Rollback) || stays,
        _ if release == Some("unchanged") => stays,
        _ if runs_on(Occasion::Upgrade) => true,
        _ if !runs_on(Occasion::Install) || hooks::is_recorded(batch) || release.is_some() => false,
        _ if resource.has_live() => is_job && !is_complete,
        _ if is_removed || has_generated_name(resource) || batch.application().is_some() => {
            return (false, Some("this install hook is left out, though no record says that it has run"));
        }
        _ => {
            return (
                true,
                Some("this install hook runs since it is missing; with --name, a record would say if it has run"),
            );
        }
    };
    (runs, None)
}

pub(super) fn clean_up(batch: &Batch, resource: &Resource, hook: Option<&Hook>, handling: &mut Handling) {
    // A delete is to leave nothing behind, its own hooks included.
    let is_last = releases::operation(batch, resource) == Operation::Delete
        && hook.is_some_and(|it| it.timing(Occasion::Delete).is_some());
    let on_success = is_last || hooks::is_removed_when(resource, Outcome::Succeeded);
    let on_failure = hooks::is_removed_when(resource, Outcome::Failed);
    for (is_asked, treatment) in [(on_success, Treatment::RemoveOnSuccess), (on_failure, Treatment::RemoveOnFailure)] {
        if is_asked && !kinds::holds_data(resource) && keep::any_marker(resource).is_none() {
            handling.add(resource, treatment, "hook", "its delete policy says so");
        }
    }
}

/// The members that earlier runs of a hook have left.
pub(super) fn leftovers(batch: &Batch, handling: &mut Handling) {
    let (declared, found): (Vec<_>, Vec<_>) = batch.resources().iter().partition(|resource| resource.has_desired());
    if found.is_empty() {
        return;
    }
    let generators = declared.into_iter().filter(|it| Hook::of(it).is_some() && has_generated_name(it));
    let prefixes: BTreeSet<_> = generators.map(|it| (it.kind(), it.namespace(), it.name())).collect();
    for member in found {
        let is_instance = member.label("orchestrate/instance-of").is_some();
        let prefix = || member.live().at("metadata.generateName").scalar();
        if batch.operation() == Operation::Observe && (is_instance || Hook::of(member).is_some()) {
            handling.add(member, Treatment::Skip, "hook", "an earlier run left it");
        } else if is_instance
            && may_recreate(member)
            && prefixes.contains(&(member.kind(), member.namespace(), prefix()))
        {
            handling.add(member, Treatment::hook(), "hook", "an earlier run of the hook left it");
        }
    }
}

pub(super) fn deletes_itself(resource: &Resource) -> bool {
    built_in_kind(resource) == "Job" && resource.desired().at("spec.ttlSecondsAfterFinished").exists()
}

fn has_generated_name(resource: &Resource) -> bool {
    resource.desired().at("metadata.generateName").exists() && !resource.desired().at("metadata.name").exists()
}
