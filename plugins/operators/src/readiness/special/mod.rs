//! Readings that take more than a condition or a field. Each returns None to fall back on the usual one.

mod data;
mod delivery;
mod platform;

use orchestrate_sdk::kubernetes::{Condition, conditions};
use orchestrate_sdk::prelude::*;

pub(super) use self::data::*;
pub(super) use self::delivery::*;
pub(super) use self::platform::*;
use super::generic;
use super::state::{State, describe, explain, worst};

/// The usual reading, with more that can speak against it.
fn usual_and(body: Field, more: impl IntoIterator<Item = State>) -> Option<State> {
    worst(more.into_iter().chain(generic::judge(body)))
}

/// What the field says, if it is set.
pub(super) fn field(body: Field, path: &str, ready: &str) -> Option<State> {
    Some(body.at(path)).filter(|field| !field.scalar().is_empty()).map(|field| State::of_field(field, ready))
}

/// For a kind whose status is advice, or waits for a person.
pub(super) fn exists(_: Field) -> Option<State> {
    Some(State::Ready("it exists, and its status is nothing to wait for".into()))
}

/// The conditions are a history, of which only the last holds.
pub(super) fn last_condition(body: Field) -> Option<State> {
    conditions(body)
        .last()
        .map(|last: Condition| State::ready_if(last.kind == "Ready" && last.is_true(), explain(last)))
}

/// For a run, as Tekton defines it, false is final whatever the reason.
pub(super) fn run(body: Field) -> Option<State> {
    let failed = kubernetes::condition(body, "Succeeded").filter(Condition::is_false);
    failed.map(|failed| State::Failed(explain(failed))).or_else(|| super::needing(body, "Succeeded"))
}

/// Its count of ready replicas is left out while it is zero, and servers that are in use count apart.
pub(super) fn replicas(body: Field) -> Option<State> {
    let status = Some(body.get("status")).filter(|status| status.get("replicas").exists())?;
    let counts = ["readyReplicas", "allocatedReplicas", "reservedReplicas"].map(|key| status.get(key).integer());
    let ready = counts.into_iter().flatten().fold(0, i64::saturating_add);
    Some(State::counted(ready, body.at("spec.replicas").integer().unwrap_or(1), "replicas ready"))
}

/// `SUCCESS`, or `ERROR, ` and a message.
pub(super) fn first_word(body: Field) -> Option<State> {
    let status = body.at("status.status");
    Some(State::ready_if(status.text()?.starts_with("SUCCESS"), describe(status)))
}

/// An Ansible operator is always `Running`. The reason says whether its last run is over.
pub(super) fn ansible_operator(body: Field) -> Option<State> {
    let running = kubernetes::condition(body, "Running")?;
    usual_and(body, [State::ready_if(running.is_true() && running.reason == "Successful", explain(running))])
}
