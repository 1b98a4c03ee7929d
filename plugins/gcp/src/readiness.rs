//! The controller retries every failure, so nothing here ever fails: its message is shown while the wait goes on.

use orchestrate_sdk::kubernetes::{condition, grace_left, is_stale, is_terminating};
use orchestrate_sdk::prelude::*;

use crate::{annotation, product};

/// How long the controller may take to react to an update, where the status does not say which version it is about.
const GRACE_SECONDS: f64 = 10.0;

pub(crate) fn assess(seen: &Observation) -> Option<Verdict> {
    let resource = seen.subject();
    let live = resource.live();
    let waiting = |reason: &str| Some(Verdict::progressing("ready", reason));
    if !resource.has_live() {
        return None;
    }
    if is_terminating(resource) {
        return waiting("it is being deleted");
    }
    if annotation(live, "actuation-mode").is("Paused") {
        let pointer = annotation(live, "actuation-mode").pointer();
        if is_stale(seen)
            && seen.input_decides(&pointer)
            && !annotation(resource.desired(), "actuation-mode").is("Paused")
        {
            return waiting("it is paused, which the input does not ask for, so the latest change is not made");
        }
        return Some(Verdict::ready("ready", "it is paused, so the cloud resource is left as it is"));
    }
    if is_stale(seen) {
        return waiting("Config Connector has not seen the latest change yet");
    }
    let healthy = live.at("status.healthy").boolean().filter(|_| product(resource).is_none());
    let working = |reason: &str| {
        Some(match grace_left(seen, GRACE_SECONDS).filter(|_| !live.at("status.observedGeneration").exists()) {
            Some(seconds) => Verdict::progressing("ready", "its status is from before this change").recheck(seconds),
            None => Verdict::ready("ready", reason),
        })
    };
    match (condition(live, "Ready"), healthy) {
        (_, Some(true)) => working("it is healthy"),
        (_, Some(false)) => waiting(live.at("status.errors.0").text().unwrap_or("it is not healthy yet")),
        (Some(ready), _) if ready.is_true() => working(&ready.explain()),
        (Some(ready), _) => waiting(&ready.explain()),
        (None, _) => waiting("Config Connector has not reported on it yet"),
    }
}

pub(crate) fn diagnose(resource: &Resource) -> Option<Cause> {
    product(resource).filter(|_| resource.has_live())?;
    let Some(ready) = condition(resource.live(), "Ready") else {
        return Some(Cause::new(
            "stalled",
            "it has no status; check that Config Connector runs and manages this namespace",
        ));
    };
    let advice = match ready.reason {
        _ if ready.is_true() => return None,
        "DeleteFailed" => "something outside this run may still use it",
        "DependencyNotFound" => "add that object, or refer to the cloud resource with `external`",
        "ManagementConflict" => "another namespace or cluster manages the same cloud resource",
        "Unmanaged" => "its namespace needs a ConfigConnectorContext",
        _ => "Config Connector keeps trying",
    };
    Some(Cause::new("stalled", format!("{} ({advice})", ready.explain())))
}
