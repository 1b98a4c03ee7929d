//! An update gives what a first deployment would. These are the named cases; `differential` draws thousands more.

mod adoption;
mod evidence;
mod others;
mod replicas;
mod shapes;

use super::*;

const APPLY: &str = "apply --no-wait";
const MAIN: &str = "/spec/template/spec/containers/0";

/// Sets a field of the pod.
fn with_pod(workload: Value, key: &str, value: impl Into<Value>) -> Value {
    with(workload, &["spec", "template", "spec", key], value)
}

/// Sets a field of the first container.
fn with_main(workload: Value, key: &str, value: impl Into<Value>) -> Value {
    with(workload, &["spec", "template", "spec", "containers", "0", key], value)
}

fn env(names: &[&str]) -> Value {
    names.iter().map(|name| json!({"name": name, "value": "1"})).collect()
}

fn service(name: &str, spec: Value) -> Value {
    with(object("v1", "Service", name, json!({"spec": spec})), &["spec", "ports"], json!([{"name": "web", "port": 80}]))
}

/// A field of a live object, or null.
fn live(cluster: &Cluster, kind: &str, name: &str, pointer: &str) -> Value {
    cluster.get(kind, name).unwrap().pointer(pointer).cloned().unwrap_or_default()
}

/// A field of the Deployment `web`.
fn web(cluster: &Cluster, pointer: &str) -> Value {
    live(cluster, "Deployment", "web", pointer)
}

fn kubectl(cluster: &Cluster, command: &str) {
    cluster.admin().kubectl(&Vec::from_iter(command.split(' '))).succeeds();
}

fn kubectl_with(cluster: &Cluster, command: &str, object: &Value) {
    let user = cluster.orchestrate();
    let file = user.write("object.json", object.to_string()).folder().join("object.json");
    kubectl(cluster, &format!("{command} -f {}", file.display()));
}

/// Fails unless `diff` is empty, and another apply sends nothing but reads.
#[track_caller]
fn assert_settled(cluster: &Cluster, objects: &[Value]) {
    run(cluster, "diff", objects).succeeds();
    cluster.forget_requests();
    run(cluster, APPLY, objects).succeeds();
    let sent = cluster.requests().into_iter().filter(|it| !matches!(it.verb.as_str(), "get" | "list" | "watch"));
    assert_eq!(Vec::from_iter(sent.map(|request| request.uri)), NONE);
}
