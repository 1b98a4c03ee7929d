//! Rolls a DeploymentConfig out as numbered ReplicationControllers, with no deployer pod.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::pass::Pass;
use super::world::{Object, World};
use crate::cluster::api::{items, text};

const VERSION: &str = "openshift.io/deployment-config.latest-version";
const PHASE: &str = "openshift.io/deployment.phase";
const TEMPLATE: &str = "stand-in/template";

pub(super) fn run(world: &World, pass: &mut Pass) {
    for config in world.living("DeploymentConfig") {
        let mut rollouts: Vec<_> = world.all("ReplicationController").filter(|it| it.is_owned_by(config)).collect();
        rollouts.sort_by_key(|rollout| version(rollout));
        let latest = rollouts.last().copied();
        if may_roll_out(config) && latest.is_none_or(|it| it.annotation(TEMPLATE) != Some(&fingerprint(config))) {
            pass.create("replicationcontrollers", rollout(config, latest.map_or(1, |it| version(it) + 1)));
            continue;
        }
        if let Some((latest, earlier)) = rollouts.split_last() {
            let mut patch = json!({"spec": {"replicas": replicas(config)}});
            if count(latest, "availableReplicas") >= replicas(config) {
                patch["metadata"] = json!({"annotations": {PHASE: "Complete"}});
                earlier.iter().for_each(|rollout| pass.patch(rollout, json!({"spec": {"replicas": 0}})));
            }
            pass.patch(latest, patch);
        }
        let status = status(pass, config, &rollouts);
        pass.set_status(config, status);
    }
}

fn may_roll_out(config: &Object) -> bool {
    let spec = &config["spec"];
    let has_images =
        items(&spec["template"]["spec"]["containers"]).iter().all(|it| !text(&it["image"]).trim().is_empty());
    let has_fired = |trigger: &Value| {
        trigger["type"] != "ImageChange" || trigger["imageChangeParams"]["lastTriggeredImage"].is_string()
    };
    // Absent triggers mean ConfigChange, and an empty list means none.
    let is_triggered = spec["triggers"].as_array().is_none_or(|all| !all.is_empty() && all.iter().all(has_fired));
    has_images && is_triggered && spec["paused"] != true
}

fn rollout(config: &Object, version: u64) -> Value {
    let name = format!("{}-{version}", config.name());
    let mut template = config["spec"]["template"].clone();
    template["metadata"]["labels"]["deploymentconfig"] = json!(config.name());
    template["metadata"]["labels"]["deployment"] = json!(name);
    json!({
        "apiVersion": "v1", "kind": "ReplicationController",
        "metadata": {
            "name": name, "namespace": config.namespace(), "ownerReferences": config.as_owner(),
            "labels": {"openshift.io/deployment-config.name": config.name()},
            "annotations": {
                "openshift.io/deployment-config.name": config.name(),
                VERSION: version.to_string(), PHASE: "Running", TEMPLATE: fingerprint(config),
            },
        },
        "spec": {"replicas": replicas(config), "selector": template["metadata"]["labels"], "template": template},
    })
}

fn status(pass: &mut Pass, config: &Object, rollouts: &[&Object]) -> Value {
    let total = |field| rollouts.iter().map(|rollout| count(rollout, field)).sum::<u64>();
    let available = total("availableReplicas");
    let mut condition = |name: &str, holds: bool, reason: Option<&str>, message: String| {
        let since = pass.since(config, &message);
        json!({"type": name, "status": if holds { "True" } else { "False" }, "reason": reason, "message": message,
            "lastTransitionTime": since, "lastUpdateTime": since})
    };
    let has = if available > 0 { "has" } else { "does not have" };
    let mut conditions =
        vec![condition("Available", available > 0, None, format!("Deployment config {has} minimum availability."))];
    if let Some(latest) = rollouts.last() {
        let (reason, state) = match latest.annotation(PHASE) {
            Some("Complete") => ("NewReplicationControllerAvailable", "successfully rolled out"),
            _ => ("ReplicationControllerUpdated", "is progressing"),
        };
        conditions.push(condition(
            "Progressing",
            true,
            Some(reason),
            format!("replication controller \"{}\" {state}", latest.name()),
        ));
    }
    json!({
        "observedGeneration": config["metadata"]["generation"], "latestVersion": rollouts.last().map_or(0, |it| version(it)),
        "replicas": total("replicas"), "readyReplicas": total("readyReplicas"), "availableReplicas": available,
        "updatedReplicas": rollouts.last().map_or(0, |it| count(it, "replicas")),
        "unavailableReplicas": total("replicas").saturating_sub(available), "conditions": conditions,
    })
}

fn replicas(config: &Object) -> u64 {
    config["spec"]["replicas"].as_u64().unwrap_or(1)
}

fn count(rollout: &Object, field: &str) -> u64 {
    rollout["status"][field].as_u64().unwrap_or(0)
}

fn version(rollout: &Object) -> u64 {
    rollout.annotation(VERSION).and_then(|version| version.parse().ok()).unwrap_or(0)
}

fn fingerprint(config: &Object) -> String {
    let mut hasher = DefaultHasher::new();
    config["spec"]["template"].hash(&mut hasher);
    format!("{:x}", hasher.finish())
}
