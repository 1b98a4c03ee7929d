//! Rollouts, pipelines and policies.

use orchestrate_sdk::kubernetes::condition;
use orchestrate_sdk::prelude::*;

use super::{field, usual_and};
use crate::readiness::state::{State, describe, worst};
use crate::readiness::{STALE, generic, needing};

/// Argo Rollouts. Versions before 1.0 have no phase.
pub(crate) fn rollout(body: Field) -> Option<State> {
    let status = body.get("status");
    let workload = body.at("metadata.annotations").get("rollout.argoproj.io/workload-generation").text();
    if workload.zip(status.get("workloadObservedGeneration").text()).is_some_and(|(wanted, seen)| wanted != seen) {
        return Some(State::Waiting(STALE.into()));
    }
    if let Some(state) = field(body, "status.phase", "Healthy") {
        return Some(state);
    }
    let pause = status.at("pauseConditions.0.reason").text().map(|reason| State::Paused(reason.into()));
    let count = |key| status.get(key).integer().unwrap_or(0);
    let has_old = count("replicas") > count("updatedReplicas") && status.get("blueGreen").entries().next().is_none();
    let serving =
        ["blueGreen.activeSelector", "stableRS", "canary.stableRS"].iter().find_map(|path| status.at(path).text());
    let is_unpromoted = serving.zip(status.get("currentPodHash").text()).is_some_and(|(serving, new)| serving != new);
    let unfinished = (has_old || is_unpromoted).then(|| State::Waiting("the old version is still serving".into()));
    usual_and(body, pause.into_iter().chain(unfinished))
}

/// Argo CD's Application.
pub(crate) fn application(body: Field) -> Option<State> {
    let health = field(body, "status.health.status", "Healthy")?;
    if !body.at("spec.syncPolicy.automated").exists() && body.at("status.sync.status").is("OutOfSync") {
        return Some(State::Paused("it is synced by hand".into()));
    }
    worst([health].into_iter().chain(field(body, "status.sync.status", "Synced")))
}

/// GitOps Promoter. `Ready` says only that it was reconciled; a promotion is over when each environment runs
/// what was proposed for it.
pub(crate) fn promoter(body: Field) -> Option<State> {
    let status = body.get("status");
    let environments = status.get("environments");
    let checks = environments.items().chain(status.get("applicationsSelected").items());
    let mut states: Vec<_> = checks.filter_map(|check| field(check, "phase", "success")).collect();
    for environment in environments.items().chain([status]).filter(|part| part.get("proposed").exists()) {
        let (active, proposed) = (environment.at("active.dry.sha").text(), environment.at("proposed.dry.sha").text());
        if active.is_none() || active != proposed {
            states.push(State::Waiting(format!("a change is still proposed in {}", environment.path())));
        }
        states.extend(
            environment.all("active.commitStatuses[].phase").into_iter().map(|phase| State::of_field(phase, "success")),
        );
    }
    if body.get("kind").is("PromotionStrategy") && environments.items().next().is_none() {
        states.push(State::Waiting("it has no environment yet".into()));
    }
    worst(needing(body, "Ready").into_iter().chain(states))
}

/// Flux keeps no status for a registry, since there is no index to fetch.
pub(crate) fn helm_repository(body: Field) -> Option<State> {
    let is_static = body.at("spec.type").is("oci") && condition(body, "Ready").is_none();
    is_static.then(|| State::Ready("an OCI repository has no index to fetch".into()))
}

pub(crate) fn kruise_rollout(body: Field) -> Option<State> {
    let steps = ["status.canaryStatus.currentStepState", "status.blueGreenStatus.currentStepState"];
    let paused = steps.iter().map(|path| body.at(path)).find(|step| step.is("StepPaused"));
    // The last step's state stays behind when a rollout leaves this phase.
    let paused = paused.filter(|_| body.at("status.phase").is("Progressing"));
    let failed = condition(body, "Succeeded").filter(|succeeded| succeeded.is_false()).map(State::of);
    worst(paused.map(|step| State::Paused(describe(step))).into_iter().chain(failed).chain(field(
        body,
        "status.phase",
        "Healthy",
    )))
}

/// OpenKruise's workloads stop an update at a partition until someone lowers it.
pub(crate) fn partitioned(body: Field) -> Option<State> {
    let status = body.get("status");
    let partitions = ["spec.updateStrategy.partition", "spec.updateStrategy.rollingUpdate.partition"];
    let partition = partitions.iter().find_map(|path| body.at(path).integer()).unwrap_or(0);
    let count = |keys: [&str; 2]| keys.iter().find_map(|key| status.get(key).integer());
    let all = count(["replicas", "desiredNumberScheduled"])?;
    let updated = count(["updatedReplicas", "updatedNumberScheduled"]).unwrap_or(0);
    let is_held = partition > 0 && updated < all && updated >= all.saturating_sub(partition);
    is_held.then(|| State::Paused(format!("its partition holds the update at {updated} of {all} pods")))
}

pub(crate) fn game_server(body: Field) -> Option<State> {
    let pod = body.all("status.podStatus.conditions[]").into_iter().map(kubernetes::Condition::read);
    let pod = pod.filter(|condition| condition.kind.ends_with("Ready")).map(State::of);
    usual_and(body, field(body, "status.currentState", "Ready").into_iter().chain(pod))
}

/// Keptn's Analysis passes or warns, and its KeptnMetric has a value or an error.
pub(crate) fn keptn_measurement(body: Field) -> Option<State> {
    let status = body.get("status");
    if status.get("state").is("Completed") && !status.get("pass").is_true() && !status.get("warning").is_true() {
        return Some(State::Failed("the analysis did not pass".into()));
    }
    generic::judge(body)
        .or_else(|| (!status.get("value").scalar().is_empty()).then(|| State::Ready("it has a value".into())))
}

/// Karmada reports `Unknown` health for a kind that it cannot interpret, which is no reason to wait.
pub(crate) fn karmada_binding(body: Field) -> Option<State> {
    let members = body.all("status.aggregatedStatus[]");
    let each = members.iter().map(|member| {
        let is_well = member.get("applied").is_true() && !member.get("health").is("Unhealthy");
        let state = if is_well { "applied" } else { "not applied, or unhealthy" };
        State::ready_if(is_well, format!("it is {state} on {}", member.get("clusterName").scalar()))
    });
    worst(needing(body, "FullyApplied").into_iter().chain(each))
}

/// Open Cluster Management's policies.
pub(crate) fn compliance(body: Field) -> Option<State> {
    let is_unplaced = body.at("status.placement").exists() && !body.at("status.status").exists();
    field(body, "status.compliant", "Compliant")
        .or_else(|| is_unplaced.then(|| State::Ready("it is placed on no cluster".into())))
}
