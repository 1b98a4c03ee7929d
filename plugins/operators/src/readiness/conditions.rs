//! Reads a list of conditions whose types may be anything.

use orchestrate_sdk::kubernetes::Condition;
use orchestrate_sdk::prelude::*;

use super::state::{State, explain, worst};
use super::words::{Sense, sense};

/// Conditions that speak for the whole resource. Beside one of these, the false ones are mere detail.
const SUMMARIES: [&str; 6] = ["Ready", "Available", "Healthy", "Succeeded", "Synced", "Reconciled"];

/// False on many a sound resource that has nothing to do just now.
const IDLE_WHEN_FALSE: [&str; 2] = ["Active", "Running"];

/// The last entry of each type. Some controllers append instead of replacing.
pub(super) fn latest(list: Field<'_>) -> Vec<Condition<'_>> {
    let mut all: Vec<Condition> = Vec::new();
    for condition in list.items().map(Condition::read) {
        all.retain(|earlier| earlier.kind != condition.kind);
        all.push(condition);
    }
    all
}

pub(super) fn is_summary(condition: &Condition) -> bool {
    SUMMARIES.iter().any(|summary| summary.eq_ignore_ascii_case(condition.kind))
}

/// Whether the conditions that say what they saw all saw an older generation.
pub(super) fn are_stale(conditions: &[Condition], generation: Option<i64>) -> bool {
    let has_summary = conditions.iter().any(is_summary);
    let deciding = conditions.iter().filter(|condition| !has_summary || is_summary(condition));
    let seen = deciding.filter_map(|condition| condition.field.get("observedGeneration").integer()).max();
    seen.is_some_and(|seen| seen > 0 && Some(seen) < generation)
}

pub(super) fn judge(conditions: &[Condition]) -> Option<State> {
    let has_summary = conditions.iter().any(is_summary);
    let mut ordered = conditions.to_vec();
    // Among equals the first gives the reason.
    ordered.sort_by_key(|condition| (condition.kind != "Ready", !is_summary(condition)));
    worst(ordered.into_iter().filter_map(|condition| read(condition, has_summary)))
}

fn read(condition: Condition, has_summary: bool) -> Option<State> {
    // A type may start with its operator's domain, which says nothing.
    let kind = sense(condition.kind.rsplit('/').next().unwrap_or_default());
    let reason = sense(condition.reason);
    let is_bad = matches!(reason, Some(Sense::Trouble | Sense::Final));
    let said = || explain(condition);
    if condition.is_true() {
        return match kind {
            Some(Sense::Final)
                if !has_summary
                    || matches!(condition.kind, "Stalled" | "Failed")
                    || condition.kind.ends_with("Terminal") =>
            {
                Some(State::Failed(said()))
            }
            Some(Sense::Final | Sense::Trouble) => Some(State::Waiting(said())),
            Some(Sense::Paused) => Some(State::Paused(said())),
            // As on a Deployment, Progressing stays true with a reason that says it is done.
            Some(Sense::Busy) => (reason != Some(Sense::Good)).then(|| State::Waiting(said())),
            None if reason == Some(Sense::Paused) => Some(State::Paused(said())),
            _ if has_summary && !is_summary(&condition) => None,
            // `Complete` with the reason `JobFailed`.
            Some(Sense::Good) if reason == Some(Sense::Final) && !is_summary(&condition) => Some(State::Failed(said())),
            Some(Sense::Good) => Some(State::Ready(said())),
            None => (reason == Some(Sense::Good)).then(|| State::Ready(said())),
        };
    }
    match kind {
        _ if is_summary(&condition) && reason == Some(Sense::Paused) => Some(State::Paused(said())),
        // For a run, as Knative and Tekton define it, false is final and unknown is under way.
        _ if condition.kind == "Succeeded" && condition.is_false() && reason == Some(Sense::Final) => {
            Some(State::Failed(said()))
        }
        _ if is_summary(&condition) => Some(State::Waiting(said())),
        Some(Sense::Busy) if condition.kind == "Progressing" && is_bad => Some(State::Waiting(said())),
        _ if has_summary || IDLE_WHEN_FALSE.contains(&condition.kind) => None,
        Some(Sense::Good) => Some(State::Waiting(said())),
        None if reason == Some(Sense::Final) || condition.reason.contains("Error") => Some(State::Waiting(said())),
        _ => None,
    }
}

/// Gateway API's routes and policies, and those modelled on them, have a list for each thing they attach to.
pub(super) fn of_attachments(body: Field) -> Option<State> {
    let generation = body.at("metadata.generation").integer();
    let attachments = body.at("status.parents").items().chain(body.at("status.ancestors").items());
    let lists: Vec<_> = attachments.map(|attachment| latest(attachment.get("conditions"))).collect();
    // A route keeps the entry of a parent that it has left, so there an old entry beside a new one is ignored.
    let is_route = body.at("status.parents").exists();
    let has_fresh = lists.iter().any(|conditions| !are_stale(conditions, generation));
    worst(lists.iter().filter_map(|conditions| match conditions.iter().any(|condition| condition.kind == "Accepted") {
        _ if are_stale(conditions, generation) => {
            (!is_route || !has_fresh).then(|| State::Waiting(super::STALE.into()))
        }
        true => judge(conditions),
        false => {
            worst(judge(conditions).into_iter().chain([State::Waiting("a gateway has not accepted it yet".into())]))
        }
    }))
}
