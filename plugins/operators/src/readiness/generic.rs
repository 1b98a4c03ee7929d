//! Reads the status of any kind by the conventions that most operators follow.
//!
//! Conditions, phases, flags and counts are each a witness, and the worst word counts.

use orchestrate_sdk::prelude::*;

use super::conditions::{self, is_summary, latest};
use super::state::{State, describe, worst};
use super::words::{Sense, phase_sense};

const PHASES: [&str; 4] = ["phase", "state", "status", "health"];
const FLAGS: [&str; 4] = ["ready", "healthy", "readyToUse", "available"];
const ERRORS: [&str; 5] = ["error", "error.message", "errMsg", "errorMessage", "failureMessage"];

/// What there is, what there should be, and what is counted.
const COUNTS: [(&str, &str, &str); 12] = [
    ("readyReplicas", "replicas", "replicas ready"),
    ("availableReplicas", "replicas", "replicas available"),
    ("updatedReplicas", "replicas", "replicas updated"),
    ("updatedReadyReplicas", "replicas", "replicas updated and ready"),
    ("updatedAvailableReplicas", "replicas", "replicas updated and available"),
    ("upToDateReplicas", "replicas", "replicas updated"),
    ("numberReady", "desiredNumberScheduled", "pods ready"),
    ("updatedNumberScheduled", "desiredNumberScheduled", "pods updated"),
    ("availableNodes", "expectedNodes", "nodes available"),
    ("readyInstances", "instances", "instances ready"),
    ("currentHealthy", "expectedMachines", "machines healthy"),
    ("ready", "size", "members ready"),
];

/// Kinds whose names end like this run to an end, so for them "running" is not yet ready.
const RUNS: [&str; 12] = [
    "Job",
    "Run",
    "Task",
    "Workflow",
    "Experiment",
    "Backup",
    "Restore",
    "Migration",
    "Build",
    "Test",
    "Scan",
    "Upgrade",
];

/// None where the status says nothing.
pub(super) fn judge(body: Field) -> Option<State> {
    let status = body.get("status");
    let is_run = is_run(body);
    let lists = [status.get("conditions"), status.at("conditionedStatus.conditions")];
    let mut conditions = latest(lists.into_iter().find(|list| list.is_list()).unwrap_or_default());
    conditions.retain(|condition| !(is_run && matches!(condition.kind, "Running" | "Created")));
    let is_summarised = conditions.iter().any(is_summary);
    let has_ready = conditions.iter().any(|condition| condition.kind == "Ready");

    let phases = PHASES.iter().map(|key| status.get(key)).chain([status]).filter_map(|field| phase(field, is_run));
    let mut states: Vec<_> =
        conditions::judge(&conditions).into_iter().chain(conditions::of_attachments(body)).collect();
    states.extend(phases.chain(flags(status)).filter(|state| !(is_summarised && matches!(state, State::Unclear(_)))));
    // An operator that has a Ready condition has weighed its counts and its last error already.
    if !has_ready {
        states.extend(counts(body));
        states
            .extend(ERRORS.iter().filter_map(|path| status.at(path).text()).map(|error| State::Waiting(error.into())));
    }
    worst(states)
        .or_else(|| worst(named_phases(status).filter_map(|field| phase(field, is_run))))
        .or_else(|| worst(nested_phases(status).filter_map(|field| phase(field, is_run))))
        .or_else(|| Some(State::Unclear(conditions.last().copied().map(super::state::explain)?)))
}

fn is_run(body: Field) -> bool {
    let kind = body.get("kind").scalar();
    let repeats = kind.contains("Cron") || kind.contains("Schedule") || body.at("spec.schedule").exists();
    !repeats && RUNS.iter().any(|ending| kind.ends_with(ending))
}

fn phase(field: Field, is_run: bool) -> Option<State> {
    let text = field.text()?;
    let is_under_way =
        is_run && ["running", "active", "created", "accepted"].iter().any(|word| text.eq_ignore_ascii_case(word));
    Some(match phase_sense(text) {
        _ if is_under_way => State::Waiting(describe(field)),
        Some(Sense::Good) => State::Ready(describe(field)),
        Some(Sense::Paused) => State::Paused(describe(field)),
        Some(Sense::Busy | Sense::Trouble) => State::Waiting(describe(field)),
        Some(Sense::Final) => State::Failed(describe(field)),
        None => State::Unclear(describe(field)),
    })
}

/// `updateStatus`, `currentState` and the like.
fn named_phases(status: Field<'_>) -> impl Iterator<Item = Field<'_>> {
    let is_phase = |key: &str| ["Phase", "State", "Status", "Health"].iter().any(|ending| key.ends_with(ending));
    let is_present = |key: &str| !["desired", "previous", "target"].iter().any(|start| key.starts_with(start));
    status.entries().filter(move |(key, _)| is_phase(key) && is_present(key)).map(|(_, field)| field)
}

/// `applicationState.state`, `lastOperation.state` and the like.
fn nested_phases(status: Field<'_>) -> impl Iterator<Item = Field<'_>> {
    status.entries().flat_map(|(_, part)| PHASES.map(|key| part.get(key)))
}

fn flags(status: Field<'_>) -> impl Iterator<Item = State> {
    let flags = FLAGS.iter().map(move |key| status.get(key));
    flags.filter_map(|flag| Some(State::ready_if(flag.boolean()?, describe(flag))))
}

fn counts(body: Field) -> Option<State> {
    let status = body.get("status");
    let states: Vec<_> = COUNTS
        .iter()
        .filter_map(|(have, want, what)| {
            let wanted = body.get("spec").get(want).integer().or(status.get(want).integer())?;
            // An operator that has yet to look writes zero for both.
            let count = status.get(have).integer().filter(|_| wanted > 0 || *want != "size")?;
            Some((what, State::counted(count, wanted, what)))
        })
        .collect();
    // Go leaves out a count of zero, so "all updated" with no word on how many are ready means that none is.
    let is_only_updated = !states.is_empty() && states.iter().all(|(what, _)| what.ends_with("updated"));
    let none_ready = is_only_updated && status.get("replicas").integer() > Some(0);
    worst(
        states
            .into_iter()
            .map(|(_, state)| state)
            .chain(none_ready.then(|| State::Waiting("no replica is ready".into()))),
    )
}
