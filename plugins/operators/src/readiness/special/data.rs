//! Databases, queues and data processing.

use orchestrate_sdk::prelude::*;

use super::{field, usual_and};
use crate::readiness::state::{State, describe, worst};
use crate::readiness::{generic, needing};

/// CloudNativePG's phases are sentences, and `Ready` stays true through a switchover or an upgrade.
pub(crate) fn postgres_cluster(body: Field) -> Option<State> {
    let phase = body.at("status.phase");
    let text = phase.text()?;
    Some(match text {
        "Waiting for user action" => State::Paused(describe(phase)),
        _ if text.contains("unrecoverable") => State::Failed(describe(phase)),
        _ => State::ready_if(text == "Cluster in healthy state", describe(phase)),
    })
}

pub(crate) fn racks(body: Field) -> Option<State> {
    worst(body.at("status.racks").entries().map(|(name, rack)| {
        let count = |key| rack.get(key).integer().unwrap_or(0);
        State::counted(count("readyMembers"), count("members").max(1), &format!("members of {name} ready"))
    }))
}

/// A single node has nowhere to put replicas, so yellow is as good as it gets there.
pub(crate) fn elasticsearch(body: Field) -> Option<State> {
    let wanted =
        body.all("spec.nodeSets[].count").iter().filter_map(|count| count.integer()).fold(0, i64::saturating_add);
    let nodes = State::counted(body.at("status.availableNodes").integer().unwrap_or(0), wanted, "nodes available");
    let health = field(body, "status.health", if wanted == 1 { "green|yellow" } else { "green" })?;
    worst([health, nodes].into_iter().chain(field(body, "status.phase", "Ready")))
}

/// Strimzi's KafkaConnector.
pub(crate) fn connector(body: Field) -> Option<State> {
    let parts = body
        .all("status.connectorStatus.connector.state")
        .into_iter()
        .chain(body.all("status.connectorStatus.tasks[].state"));
    worst(needing(body, "Ready").into_iter().chain(parts.map(|state| State::of_field(state, "RUNNING"))))
}

/// Koperator's cluster is "running" while brokers still take on a change.
pub(crate) fn brokers(body: Field) -> Option<State> {
    let each = body
        .all("status.brokersState.*.configurationState")
        .into_iter()
        .map(|state| State::of_field(state, "ConfigInSync"));
    usual_and(
        body,
        field(body, "status.cruiseControlTopicStatus", "CruiseControlTopicReady")
            .into_iter()
            .filter(|_| body.at("status.state").exists())
            .chain(each),
    )
}

/// Numaplane labels a child whose progressive upgrade it has judged a failure.
pub(crate) fn numaflow(body: Field) -> Option<State> {
    let result = body.at("metadata.labels").get("numaplane.numaproj.io/progressive-result-state");
    result.is("failed").then(|| State::Failed("its progressive upgrade failed".into()))
}

/// A session cluster has no job of its own.
pub(crate) fn flink(body: Field) -> Option<State> {
    let error = body.at("status.error").text().map(|error| State::Waiting(error.into()));
    let job = field(body, "status.jobStatus.state", "RUNNING|FINISHED");
    // A job that is over or suspended has no manager.
    let is_gone = job.is_some() && body.at("status.jobManagerDeploymentStatus").is("MISSING");
    let manager = field(body, "status.jobManagerDeploymentStatus", "READY").filter(|_| !is_gone);
    worst(error.into_iter().chain(job).chain(manager))
}

/// A streaming application never completes, so one that runs with its executors is ready.
pub(crate) fn spark(body: Field) -> Option<State> {
    let state = field(body, "status.applicationState.state", "RUNNING|COMPLETED")?;
    if !body.at("status.applicationState.state").is("RUNNING") {
        return Some(state);
    }
    let settings = body.at("spec.sparkConf");
    let least = ["spark.dynamicAllocation", "spark.streaming.dynamicAllocation"]
        .iter()
        .find(|prefix| settings.get(&format!("{prefix}.enabled")).scalar() == "true")
        .map(|prefix| settings.get(&format!("{prefix}.minExecutors")))
        .or(Some(body.at("spec.dynamicAllocation"))
            .filter(|it| it.get("enabled").is_true())
            .map(|it| it.get("minExecutors")))
        .unwrap_or(body.at("spec.executor.instances"));
    let running = body.all("status.executorState.*").iter().filter(|executor| executor.is("RUNNING")).count();
    Some(State::counted(running as i64, least.scalar().parse().unwrap_or(0), "executors running"))
}

pub(crate) fn ceph(body: Field) -> Option<State> {
    usual_and(body, field(body, "status.ceph.health", "HEALTH_OK"))
}

/// A volume whose class binds late is filled only once something uses it, so waiting for it would never end.
pub(crate) fn data_volume(body: Field) -> Option<State> {
    let phase = body.at("status.phase");
    (phase.is("WaitForFirstConsumer") || phase.is("PendingPopulation")).then(|| State::Ready(describe(phase)))
}

pub(crate) fn grafana(body: Field) -> Option<State> {
    let stage = field(body, "status.stage", "complete");
    worst(field(body, "status.stageStatus", "success").into_iter().chain(stage))
}

/// Older versions of the Grafana operator have no conditions on dashboards, folders and data sources.
pub(crate) fn grafana_content(body: Field) -> Option<State> {
    let status = body.get("status");
    if status.get("NoMatchingInstances").is_true() || kubernetes::true_condition(body, "NoMatchingInstance").is_some() {
        return Some(State::Waiting("no Grafana matches its selector".into()));
    }
    let error = status.get("lastMessage").text().map(|message| State::Waiting(message.into()));
    generic::judge(body)
        .or(error)
        .or_else(|| status.get("hash").text().map(|_| State::Ready("it has been synced".into())))
}

/// OpenTelemetry's collector counts as `ready/wanted`. As a sidecar it has no pods of its own.
pub(crate) fn collector(body: Field) -> Option<State> {
    if body.at("spec.mode").is("sidecar") {
        return Some(State::Ready("it runs inside other pods".into()));
    }
    let (ready, wanted) = body.at("status.scale.statusReplicas").text()?.split_once('/')?;
    Some(State::counted(ready.parse().ok()?, wanted.parse().ok()?, "replicas ready"))
}
