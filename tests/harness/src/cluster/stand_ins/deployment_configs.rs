//! Rolls a DeploymentConfig out as numbered ReplicationControllers. Of its hooks only `pre` runs, and no deployer does.

use std::time::Duration;

use serde_json::{Value, json};

use super::pass::Pass;
use super::world::{Object, World};
use crate::cluster::api::{items, text};

const VERSION: &str = "openshift.io/deployment-config.latest-version";
const PHASE: &str = "openshift.io/deployment.phase";
const COPY: &str = "openshift.io/encoded-deployment-config";

pub(super) fn run(world: &World, pass: &mut Pass) {
    for config in world.living("DeploymentConfig") {
        let mut rollouts: Vec<_> = world.all("ReplicationController").filter(|it| it.is_owned_by(config)).collect();
        rollouts.sort_by_key(|rollout| version(rollout));
        let (latest, number) = (rollouts.last().copied(), rollouts.last().map_or(0, |it| version(it)));
        let requested = config.annotation("stand-in/requested-version").and_then(|it| it.parse().ok());
        if requested > Some(number) || is_triggered(config, latest) {
            pass.create("replicationcontrollers", rollout(config, number + 1));
            continue;
        }
        if let Some((latest, earlier)) = rollouts.split_last() {
            advance(world, pass, config, latest, earlier);
        }
        let status = status(pass, config, &rollouts);
        pass.set_status(config, status);
    }
}

fn is_triggered(config: &Object, latest: Option<&Object>) -> bool {
    let (spec, triggers) = (&config["spec"], items(&config["spec"]["triggers"]));
    let images = |spec: &Value| {
        Vec::from_iter(
            items(&spec["template"]["spec"]["containers"]).iter().map(|it| text(&it["image"]).trim().to_owned()),
        )
    };
    if spec["paused"] == true || images(spec).iter().any(String::is_empty) {
        return false;
    }
    let Some(earlier) = latest.map(copy) else {
        let has_fired =
            |it: &Value| it["type"] != "ImageChange" || it["imageChangeParams"]["lastTriggeredImage"].is_string();
        return !triggers.is_empty() && triggers.iter().all(has_fired);
    };
    triggers.iter().any(|trigger| match text(&trigger["type"]) {
        "ConfigChange" => earlier["template"] != spec["template"],
        _ => images(&earlier) != images(spec),
    })
}

/// The spec that a rollout was made from.
fn copy(rollout: &Object) -> Value {
    rollout.annotation(COPY).and_then(|json| json.parse::<Value>().ok()).unwrap_or_default()["spec"].take()
}

/// A rollout that has failed stays so, with no pods.
fn advance(world: &World, pass: &mut Pass, config: &Object, latest: &Object, earlier: &[&Object]) {
    let spec = copy(latest);
    let parameters = spec["strategy"].get("recreateParams").unwrap_or(&spec["strategy"]["rollingParams"]);
    let limit = Duration::from_secs(parameters["timeoutSeconds"].as_u64().unwrap_or(600));
    let (hook, name) = (&parameters["pre"]["execNewPod"], format!("{}-hook-pre", latest.name()));
    let hook_phase = world.get("Pod", latest.namespace(), &name).map(|pod| text(&pod["status"]["phase"]));
    let (phase, wanted) = match (latest.annotation(PHASE).unwrap_or_default(), hook_phase) {
        ("Complete", _) => ("Complete", replicas(config)),
        ("Failed", _) | (_, Some("Failed")) => ("Failed", 0),
        (_, None) if hook.is_object() => {
            let container = json!({"name": "lifecycle", "image": latest["spec"]["template"]["spec"]["containers"][0]["image"], "command": hook["command"]});
            let labels = json!({"openshift.io/deployer-pod-for.name": latest.name()});
            let metadata = json!({"name": name, "namespace": latest.namespace(), "ownerReferences": latest.as_owner(), "labels": labels});
            let spec = json!({"restartPolicy": "Never", "containers": [container]});
            return pass.create("pods", json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));
        }
        (_, Some("Pending" | "Running")) => return,
        _ if count(latest, "availableReplicas") >= replicas(config) => ("Complete", replicas(config)),
        _ if pass.waited(latest, "deadline", Some(limit)) => ("Failed", 0),
        _ => ("Running", replicas(config)),
    };
    pass.patch(latest, json!({"metadata": {"annotations": {PHASE: phase}}, "spec": {"replicas": wanted}}));
    for rollout in earlier.iter().filter(|rollout| phase == "Complete" || rollout.annotation(PHASE) != Some("Complete"))
    {
        pass.patch(rollout, json!({"spec": {"replicas": 0}}));
    }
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
                VERSION: version.to_string(), PHASE: "Running", COPY: json!({"spec": config["spec"]}).to_string(),
            },
        },
        "spec": {"replicas": 0, "selector": template["metadata"]["labels"], "template": template},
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
            Some("Failed") => ("ProgressDeadlineExceeded", "has failed progressing"),
            _ => ("ReplicationControllerUpdated", "is progressing"),
        };
        conditions.push(condition(
            "Progressing",
            latest.annotation(PHASE) != Some("Failed"),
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
    config["spec"]["replicas"].as_u64().unwrap_or(0)
}

fn count(rollout: &Object, field: &str) -> u64 {
    rollout["status"][field].as_u64().unwrap_or(0)
}

fn version(rollout: &Object) -> u64 {
    rollout.annotation(VERSION).and_then(|version| version.parse().ok()).unwrap_or(0)
}
