//! Traffic, scaling and machines.

use orchestrate_sdk::kubernetes::{condition, true_condition};
use orchestrate_sdk::prelude::*;

use super::{field, usual_and};
use crate::readiness::state::{State, explain, worst};
use crate::readiness::{conditions, needing};

/// A Gateway is programmed as soon as one of its listeners is.
pub(crate) fn gateway(body: Field) -> Option<State> {
    let listeners = body.all("status.listeners[]").into_iter().filter_map(|listener| {
        match conditions::judge(&conditions::latest(listener.get("conditions")))? {
            State::Waiting(reason) => {
                Some(State::Waiting(format!("listener {}: {reason}", listener.get("name").scalar())))
            }
            _ => None,
        }
    });
    worst(needing(body, "Programmed").into_iter().chain(listeners))
}

/// Gloo has a state for each namespace that it runs in, by name or by number: pending, accepted, rejected, warning.
pub(crate) fn gloo(body: Field) -> Option<State> {
    let states = body.all("status.statuses.*.state").into_iter().chain(body.all("status.state"));
    worst(states.map(|state| State::of_field(state, "Accepted|1")))
}

/// An NMState policy that selects no node has nothing to do.
pub(crate) fn network_policy(body: Field) -> Option<State> {
    let idle = condition(body, "Available").filter(|available| available.reason == "NoMatchingNode");
    idle.map(|available| State::Paused(explain(available)))
}

/// KServe goes on serving the old model while a new one fails to load.
pub(crate) fn inference_service(body: Field) -> Option<State> {
    worst(needing(body, "Ready").into_iter().chain(field(body, "status.modelStatus.transitionStatus", "UpToDate")))
}

/// KEDA falls back on a fixed count when it cannot read its metric.
pub(crate) fn scaled(body: Field) -> Option<State> {
    usual_and(body, true_condition(body, "Fallback").map(|fallback| State::Waiting(explain(fallback))))
}

/// An OpenFaaS function that is scaled to zero is ready but not healthy.
pub(crate) fn function(body: Field) -> Option<State> {
    let idle = condition(body, "Healthy").filter(|healthy| healthy.is_false() && healthy.reason == "ReplicaAvailable");
    let is_asleep =
        idle.is_some() && true_condition(body, "Ready").is_some() && true_condition(body, "Stalled").is_none();
    is_asleep.then(|| State::Paused("it is scaled to zero".into()))
}

pub(crate) fn virtual_machine(body: Field) -> Option<State> {
    let is_off = body.at("spec.running").boolean() == Some(false) || body.at("spec.runStrategy").is("Halted");
    let is_by_hand = body.at("spec.runStrategy").is("Manual") && body.at("status.printableStatus").is("Stopped");
    let is_moving = matches!(body.at("status.printableStatus").scalar(), "Starting" | "Stopping" | "Running");
    ((is_off && !is_moving) || is_by_hand).then(|| State::Paused("it is switched off".into()))
}

/// Cluster API's machine is "provisioned" before it has joined as a node.
pub(crate) fn machine(body: Field) -> Option<State> {
    usual_and(body, field(body, "status.phase", "Running"))
}

/// Gardener sums up a cluster's conditions and last operation in a label.
pub(crate) fn shoot(body: Field) -> Option<State> {
    let summary = body.at("metadata.labels").get("shoot.gardener.cloud/status").text();
    let summary = summary.map(|word| State::ready_if(word == "healthy", format!("Gardener calls it {word}")));
    let asleep = body.at("status.hibernated").is_true().then(|| State::Paused("it is hibernated".into()));
    worst(summary.into_iter().chain(asleep).chain(field(body, "status.lastOperation.state", "Succeeded")))
}
