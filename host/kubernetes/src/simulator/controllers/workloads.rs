//! Pods, Jobs, and everything that keeps pods running.

use orchestrate_core::Name;
use serde_json::{Value, json};

use super::{Next, Progress, Subject, builds, images, storage};
use crate::simulator::blame::Obstacle;
use crate::simulator::cluster::Cluster;
use crate::simulator::fields::{TIMESTAMP, beside, condition, items, map_at, set, text};
use crate::simulator::kinds::APPS;
use crate::simulator::pods;
use crate::simulator::timing::Work;

const NODES: i64 = 3;

/// How far a workload's pods have come.
#[derive(Clone, Copy)]
enum Pods<'a> {
    Refused(&'a str),
    Starting(&'a str),
    Running,
}

pub(super) fn fill_in(name: &Name, object: &mut Value) {
    let mut default = |field: &str, value: Value| {
        let current = map_at(object, &["spec"]).entry(field).or_insert(Value::Null);
        if current.is_null() {
            *current = value;
        }
    };
    match name.kind.as_str() {
        "Pod" => default("restartPolicy", "Always".into()),
        "Job" => default("backoffLimit", 6.into()),
        "DaemonSet" => {}
        "DeploymentConfig" => default("replicas", 0.into()),
        _ => default("replicas", 1.into()),
    }
    match name.kind.as_str() {
        "Deployment" => default("progressDeadlineSeconds", 600.into()),
        "DeploymentConfig" => default("triggers", json!([{"type": "ConfigChange"}])),
        "StatefulSet" | "DaemonSet" => default("updateStrategy", json!({"type": "RollingUpdate"})),
        _ => {}
    }
}

pub(super) fn run(cluster: &mut Cluster, subject: &Subject) -> Progress {
    if subject.stage > 0 {
        return advance(cluster, subject);
    }
    if is_held_back(subject) {
        return hold_back(cluster, subject);
    }
    let key = &subject.key;
    if key.kind == "StatefulSet" {
        storage::keep_claims(cluster, subject);
    }
    if let Err(obstacle) = images::fire_triggers(cluster, subject) {
        let is_config = key.kind == "DeploymentConfig";
        cluster.set_status(
            key,
            if is_config { idle(subject) } else { status(subject, Pods::Starting(&obstacle.message)) },
        );
        return Err(obstacle);
    }
    if key.kind == "DeploymentConfig" && !starts_rollout(cluster, &Subject::of(cluster, key)) {
        return hold_back(cluster, &Subject::of(cluster, key));
    }
    advance(cluster, &Subject::of(cluster, key))
}

/// Counts a new rollout if the triggers call for one. False where they do not, and only the template has changed.
fn starts_rollout(cluster: &mut Cluster, subject: &Subject) -> bool {
    let (spec, config) = (subject.spec(), cluster.object_mut(&subject.key));
    let images =
        |template: &Value| Vec::from_iter(items(&template["spec"]["containers"]).iter().map(|it| it["image"].clone()));
    let is_due = match &config.rolled_out {
        Some(template) if *template == spec["template"] => return true,
        Some(template) => {
            builds::has_trigger(spec, "ConfigChange")
                || (builds::has_trigger(spec, "ImageChange") && images(template) != images(&spec["template"]))
        }
        // Every image trigger must have fired once.
        None => items(&spec["triggers"])
            .iter()
            .all(|it| it["type"] != "ImageChange" || it["imageChangeParams"]["automatic"] == true),
    };
    if is_due {
        config.rolled_out = Some(spec["template"].clone());
        let version = subject.body.value()["status"]["latestVersion"].as_i64().unwrap_or(0) + 1;
        cluster.edit(&subject.key, |config| set(config, &["status"], "latestVersion", version));
    }
    is_due
}

/// The status of a DeploymentConfig whose pods stay as they are.
fn idle(subject: &Subject) -> Value {
    let mut status = subject.body.value()["status"].clone();
    set(&mut status, &[], "observedGeneration", subject.generation);
    for count in ["latestVersion", "replicas"] {
        map_at(&mut status, &[]).entry(count).or_insert(0.into());
    }
    status
}

fn advance(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let is_job = subject.key.kind == "Job";
    match subject.stage {
        0 if replicas(subject) == 0 => {
            cluster.set_status(&subject.key, status(subject, Pods::Running));
            Ok(Next::Rest)
        }
        0 => start(cluster, subject).map(|()| Next::After(if is_job { Work::RunJob } else { Work::StartPods })),
        1 => {
            subject.settle(cluster, status(subject, Pods::Running))?;
            let vanishes = is_job && subject.spec()["ttlSecondsAfterFinished"] == 0;
            Ok(if vanishes { Next::After(Work::Notice) } else { Next::Rest })
        }
        _ => {
            cluster.remove(&subject.key);
            Ok(Next::Rest)
        }
    }
}

fn start(cluster: &mut Cluster, subject: &Subject) -> Result<(), Obstacle> {
    let key = &subject.key;
    let pod = pods::template(key, subject.body.value());
    if !cluster.objects[key].scheduled
        && key.kind != "Pod"
        && let Err(denial) = pods::admit(cluster, key, pod)
    {
        cluster.set_status(key, status(subject, Pods::Refused(&denial.obstacle.message)));
        return Err(denial.obstacle);
    }
    let started = storage::attach(cluster, key, pod).and_then(|()| {
        cluster.object_mut(key).scheduled = true;
        pods::has_configuration(cluster, key, pod)
    });
    let message = started.as_ref().err().map_or("", |obstacle| &obstacle.message);
    let has_reported = subject.body.value()["status"].as_object().is_some_and(|status| !status.is_empty());
    if started.is_err() || has_reported || cluster.timing.shows_progress(key) {
        cluster.set_status(key, status(subject, Pods::Starting(message)));
    }
    started
}

fn is_held_back(subject: &Subject) -> bool {
    let spec = subject.spec();
    let is_manual = subject.key.kind == "DeploymentConfig" && items(&spec["triggers"]).is_empty();
    spec["paused"] == true || spec["suspend"] == true || is_manual
}

fn hold_back(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let paused = |reason: &str| json!({"type": "Progressing", "status": "Unknown", "reason": reason});
    let status = match subject.key.kind.as_str() {
        "Job" => json!({"conditions": [condition("Suspended", true, "JobSuspended", "Job suspended")]}),
        "Deployment" => json!({"observedGeneration": subject.generation, "conditions": [paused("DeploymentPaused")]}),
        _ => idle(subject),
    };
    cluster.set_status(&subject.key, status);
    Ok(Next::Rest)
}

fn replicas(subject: &Subject) -> i64 {
    match subject.key.kind.as_str() {
        "DaemonSet" => NODES,
        "Job" => subject.spec()["completions"].as_i64().unwrap_or(1),
        _ => subject.spec()["replicas"].as_i64().unwrap_or(1),
    }
}

fn status(subject: &Subject, pods: Pods) -> Value {
    let wanted = replicas(subject);
    let (made, ready) = match pods {
        Pods::Refused(_) => (0, 0),
        Pods::Starting(_) => (wanted, 0),
        Pods::Running => (wanted, wanted),
    };
    let mut status = match subject.key.kind.as_str() {
        "Pod" => return pod_status(subject, pods),
        "Job" => return job_status(made, pods),
        "DaemonSet" => json!({
            "desiredNumberScheduled": wanted, "currentNumberScheduled": made, "updatedNumberScheduled": made,
            "numberReady": ready, "numberAvailable": ready, "numberUnavailable": wanted - ready,
        }),
        _ => json!({"replicas": made, "readyReplicas": ready, "availableReplicas": ready}),
    };
    let fields = map_at(&mut status, &[]);
    let mut put = |field: &str, value: Value| drop(fields.insert(field.into(), value));
    put("observedGeneration", subject.generation.into());
    let mut conditions = Vec::new();
    match subject.key.kind.as_str() {
        "Deployment" | "DeploymentConfig" => {
            put("updatedReplicas", made.into());
            put("unavailableReplicas", (wanted - ready).into());
            conditions = rollout_conditions(subject, pods);
        }
        "StatefulSet" => {
            let revision = format!("{}-{}", subject.key.name, subject.generation);
            put("currentReplicas", made.into());
            put("updatedReplicas", made.into());
            put("currentRevision", revision.clone().into());
            put("updateRevision", revision.into());
        }
        "DaemonSet" => {}
        _ => put("fullyLabeledReplicas", made.into()),
    }
    if subject.key.kind == "DeploymentConfig" {
        put("latestVersion", subject.body.value()["status"]["latestVersion"].clone());
    }
    if let Pods::Refused(message) = pods {
        conditions.push(condition("ReplicaFailure", true, "FailedCreate", message));
    }
    if !conditions.is_empty() {
        put("conditions", conditions.into());
    }
    status
}

fn rollout_conditions(subject: &Subject, pods: Pods) -> Vec<Value> {
    let is_config = subject.key.kind == "DeploymentConfig";
    let set = if is_config { "ReplicationController" } else { "ReplicaSet" };
    match pods {
        Pods::Running => vec![
            // A DeploymentConfig is available only with at least one pod.
            condition("Available", !is_config || replicas(subject) > 0, "MinimumReplicasAvailable", ""),
            condition("Progressing", true, &format!("New{set}Available"), "successfully progressed"),
        ],
        Pods::Refused(message) | Pods::Starting(message) => vec![
            condition("Available", false, "MinimumReplicasUnavailable", message),
            condition("Progressing", true, &format!("{set}Updated"), message),
        ],
    }
}

fn job_status(made: i64, pods: Pods) -> Value {
    match pods {
        Pods::Running => json!({
            "startTime": TIMESTAMP, "completionTime": TIMESTAMP, "succeeded": made,
            "conditions": [condition("Complete", true, "CompletionsReached", "Reached expected number of succeeded pods")],
        }),
        _ => json!({"startTime": TIMESTAMP, "active": made}),
    }
}

fn pod_status(subject: &Subject, pods: Pods) -> Value {
    let (phase, state) = match pods {
        Pods::Running if subject.spec()["restartPolicy"] == "Always" => ("Running", json!({"running": {}})),
        Pods::Running => ("Succeeded", json!({"terminated": {"exitCode": 0, "reason": "Completed"}})),
        Pods::Refused(message) | Pods::Starting(message) => {
            ("Pending", json!({"waiting": {"reason": "ContainerCreating", "message": message}}))
        }
    };
    let ready = phase == "Running";
    let container = |it: &Value| json!({"name": it["name"], "ready": ready, "restartCount": 0, "state": state});
    let containers: Vec<Value> = items(&subject.spec()["containers"]).iter().map(container).collect();
    let conditions = [condition("PodScheduled", true, "", ""), condition("Ready", ready, "", "")];
    json!({"phase": phase, "conditions": conditions, "containerStatuses": containers})
}

pub(super) fn autoscaler(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let reference = &subject.spec()["scaleTargetRef"];
    let group = text(&reference["apiVersion"]).split_once('/').map_or(APPS, |(group, _)| group);
    let target = beside(&subject.key, group, text(&reference["kind"]), text(&reference["name"]));
    if cluster.lacks(&target) {
        let message = format!("the HPA controller was unable to get the current scale of {target}");
        cluster.set_status(
            &subject.key,
            json!({"conditions": [condition("AbleToScale", false, "FailedGetScale", &message)]}),
        );
        return Err(Obstacle::until(&target, message));
    }
    let conditions = [
        condition("AbleToScale", true, "ReadyForNewScale", ""),
        condition("ScalingActive", true, "ValidMetricFound", ""),
    ];
    let mut status = json!({"conditions": conditions});
    set(&mut status, &[], "desiredReplicas", subject.spec()["minReplicas"].as_i64().unwrap_or(1));
    subject.settle(cluster, status)
}

pub(super) fn budget(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let conditions = [condition("DisruptionAllowed", true, "SufficientPods", "")];
    subject.settle(cluster, json!({"observedGeneration": subject.generation, "conditions": conditions}))
}
