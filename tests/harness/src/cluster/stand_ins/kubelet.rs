//! Writes the status that a kubelet would. A pod starts only once its ConfigMaps and Secrets exist.

use serde_json::{Value, json};

use super::pass::Pass;
use super::world::{Object, World};
use crate::cluster::api::{items, text};

enum State {
    Waiting { reason: &'static str, message: String },
    Running,
    CrashLoop,
    Ended { code: u8 },
}

pub(super) fn run(world: &World, pass: &mut Pass) {
    for pod in world.all("Pod").filter(|pod| pod["spec"]["nodeName"].is_string()) {
        if pod.is_deleting() {
            if pod["metadata"]["deletionGracePeriodSeconds"] != 0 && pass.waited(pod, "stop", pod.delay("stop-after")) {
                pass.delete_now(pod);
            }
        } else if pod["status"]["phase"] == "Pending" {
            let state = start(world, pass, pod);
            let status = status(pass, pod, &state);
            pass.set_status(pod, status);
        }
    }
}

fn start(world: &World, pass: &mut Pass, pod: &Object) -> State {
    let creating = State::Waiting { reason: "ContainerCreating", message: String::new() };
    let missing = |needs: Vec<Need>| {
        let is_missing = |need: &Need| !need.is_optional && world.get(need.kind, pod.namespace(), need.name).is_none();
        needs
            .into_iter()
            .find(is_missing)
            .map(|need| format!("{} \"{}\" not found", need.kind.to_lowercase(), need.name))
    };
    if let Some(message) = missing(mounts(pod)) {
        pass.warn(pod, "FailedMount", &format!("MountVolume.SetUp failed: {message}"));
        return creating;
    }
    if pod.annotation("stand-in/fail") == Some("image-pull") {
        let image = &pod["spec"]["containers"][0]["image"];
        pass.warn(pod, "Failed", &format!("Failed to pull image {image}: manifest unknown"));
        return State::Waiting { reason: "ImagePullBackOff", message: format!("Back-off pulling image {image}") };
    }
    if let Some((kind, name)) = made_by(pod).filter(|(kind, name)| world.get(kind, pod.namespace(), name).is_none()) {
        let object =
            json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": pod.namespace()}});
        pass.create(&format!("{}s", kind.to_lowercase()), object);
        return creating;
    }
    if let Some(message) = missing(variables(pod)) {
        pass.warn(pod, "Failed", &format!("Error: {message}"));
        return State::Waiting { reason: "CreateContainerConfigError", message };
    }
    if !pass.waited(pod, "start", pod.delay("start-after")) {
        return creating;
    }
    let fails =
        pod.annotation("stand-in/fail") == Some("crash") || pod["spec"]["containers"][0]["command"] == json!(["false"]);
    match (fails, text(&pod["spec"]["restartPolicy"])) {
        (true, "Never") => State::Ended { code: 1 },
        (true, _) => {
            pass.warn(pod, "BackOff", "Back-off restarting failed container");
            State::CrashLoop
        }
        (false, "Always") => State::Running,
        (false, _) => State::Ended { code: 0 },
    }
}

fn status(pass: &mut Pass, pod: &Object, state: &State) -> Value {
    let (phase, is_ready) = match state {
        State::Waiting { .. } => ("Pending", false),
        State::Running => ("Running", true),
        State::CrashLoop => ("Running", false),
        State::Ended { code: 0 } => ("Succeeded", false),
        State::Ended { .. } => ("Failed", false),
    };
    let now = pass.since(pod, phase);
    let ended = |code: u8| {
        let reason = if code == 0 { "Completed" } else { "Error" };
        json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": now, "finishedAt": now, "containerID": "stand-in://0"}})
    };
    let container = |container: &Value, state: &State| {
        let (current, last, restarts) = match state {
            State::Waiting { reason, message } => {
                (json!({"waiting": {"reason": reason, "message": message}}), json!({}), 0)
            }
            State::Running => (json!({"running": {"startedAt": now}}), json!({}), 0),
            State::CrashLoop => {
                let message = format!("back-off 2m40s restarting failed container={}", text(&container["name"]));
                (json!({"waiting": {"reason": "CrashLoopBackOff", "message": message}}), ended(1), 5)
            }
            State::Ended { code } => (ended(*code), json!({}), 0),
        };
        json!({"name": container["name"], "image": container["image"], "ready": is_ready, "restartCount": restarts,
            "state": current, "lastState": last})
    };
    let statuses =
        |list: &str, state| items(&pod["spec"][list]).iter().map(|it| container(it, state)).collect::<Vec<_>>();
    let condition =
        |name, holds| json!({"type": name, "status": if holds { "True" } else { "False" }, "lastTransitionTime": now});
    json!({
        "phase": phase, "startTime": pass.since(pod, "placed"), "podIP": address(pod), "podIPs": [{"ip": address(pod)}],
        "conditions": [
            condition("PodScheduled", true), condition("Initialized", true),
            condition("ContainersReady", is_ready), condition("Ready", is_ready),
        ],
        "initContainerStatuses": statuses("initContainers", if phase == "Pending" { state } else { &State::Ended { code: 0 } }),
        "containerStatuses": statuses("containers", state),
    })
}

/// Endpoints refuse loopback addresses, so this is one that is reserved for documentation. Nothing dials it.
fn address(pod: &Object) -> String {
    format!("192.0.2.{}", pod.uid().bytes().map(usize::from).sum::<usize>() % 254 + 1)
}

struct Need<'a> {
    kind: &'static str,
    name: &'a str,
    is_optional: bool,
}

fn need<'a>(kind: &'static str, reference: &'a Value) -> Option<Need<'a>> {
    let name = reference["name"].as_str().or(reference["secretName"].as_str())?;
    Some(Need { kind, name, is_optional: reference["optional"] == true })
}

fn mounts(pod: &Object) -> Vec<Need<'_>> {
    let volumes = items(&pod["spec"]["volumes"]);
    let sources = volumes.iter().chain(volumes.iter().flat_map(|volume| items(&volume["projected"]["sources"])));
    sources.filter_map(|it| need("ConfigMap", &it["configMap"]).or(need("Secret", &it["secret"]))).collect()
}

fn variables(pod: &Object) -> Vec<Need<'_>> {
    let single = containers(pod).flat_map(|it| items(&it["env"])).map(|variable| &variable["valueFrom"]);
    let single =
        single.filter_map(|it| need("ConfigMap", &it["configMapKeyRef"]).or(need("Secret", &it["secretKeyRef"])));
    let whole = containers(pod).flat_map(|it| items(&it["envFrom"]));
    single
        .chain(whole.filter_map(|it| need("ConfigMap", &it["configMapRef"]).or(need("Secret", &it["secretRef"]))))
        .collect()
}

fn containers(pod: &Object) -> impl Iterator<Item = &Value> {
    items(&pod["spec"]["initContainers"]).iter().chain(items(&pod["spec"]["containers"]))
}

/// What the programs of ingress-nginx, Argo CD and Istio create, and the rest of their pods count on.
fn made_by(pod: &Object) -> Option<(&'static str, &str)> {
    containers(pod).find_map(|container| {
        let words: Vec<_> = items(&container["command"]).iter().chain(items(&container["args"])).map(text).collect();
        match words.as_slice() {
            ["create", flags @ ..] => {
                Some(("Secret", flags.iter().find_map(|flag| flag.strip_prefix("--secret-name="))?))
            }
            ["argocd", "admin", "redis-initial-password"] => Some(("Secret", "argocd-redis")),
            ["discovery", ..] => Some(("ConfigMap", "istio-ca-root-cert")),
            _ => None,
        }
    })
}
