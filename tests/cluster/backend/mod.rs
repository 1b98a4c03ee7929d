//! What the backend does on a real API server, seen through the binary and the server's audit log.

mod access;
mod applications;
mod checks;
mod economy;
mod exactness;
mod faults;
mod previews;
mod proxy;
mod readiness;
mod refusals;
mod revisions;
mod safety;
mod updates;

use orchestrate_harness::cluster::Cluster;
use orchestrate_harness::{Orchestrate, Outcome};
use serde_json::{Value, json};

/// Runs a command on `objects`. The time limit is far above any test's need, and ends a wait that is a fault.
fn run_as(user: &Orchestrate, command: &str, objects: &[Value]) -> Outcome {
    let mut arguments: Vec<_> = command.split(' ').chain(["-"]).collect();
    if matches!(arguments[0], "apply" | "delete" | "wait") && !arguments.contains(&"--timeout") {
        arguments.extend(["--timeout", "60s"]);
    }
    user.run_with_input(&arguments, list(objects))
}

fn run(cluster: &Cluster, command: &str, objects: &[Value]) -> Outcome {
    run_as(&cluster.orchestrate(), command, objects)
}

fn list(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

fn object(api_version: &str, kind: &str, name: &str, mut fields: Value) -> Value {
    (fields["apiVersion"], fields["kind"]) = (api_version.into(), kind.into());
    fields["metadata"]["name"] = name.into();
    fields
}

fn config_map(name: &str, data: Value) -> Value {
    object("v1", "ConfigMap", name, json!({"data": data}))
}

fn namespace(name: &str) -> Value {
    object("v1", "Namespace", name, json!({}))
}

fn deployment(name: &str) -> Value {
    let pod =
        json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main", "image": "app:1"}]}});
    let spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": pod});
    object("apps/v1", "Deployment", name, json!({"spec": spec}))
}

fn job(name: &str) -> Value {
    let pod = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "app:1"}]}});
    object("batch/v1", "Job", name, json!({"spec": {"template": pod}}))
}

/// Defines the kind Widget.
fn definition(group: &str, scope: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": group, "scope": scope, "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("widgets.{group}"), json!({"spec": spec}))
}

/// Sets the field at `path`.
fn with(mut object: Value, path: &[&str], value: impl Into<Value>) -> Value {
    let field = path.iter().fold(&mut object, |parent, key| match key.parse::<usize>() {
        Ok(index) => &mut parent[index],
        Err(_) => &mut parent[*key],
    });
    *field = value.into();
    object
}

fn inside(namespace: &str, object: Value) -> Value {
    with(object, &["metadata", "namespace"], namespace)
}

/// The writes since the requests were last forgotten, as `verb plural/name`.
fn writes(cluster: &Cluster) -> Vec<String> {
    let writes = cluster.requests().into_iter().filter(|request| request.is_write());
    writes.map(|request| format!("{} {}/{}", request.verb, request.resource, request.name)).collect()
}

/// The names of a kind's objects in the test's namespace, without revisions and what every namespace has.
fn names(cluster: &Cluster, kind: &str) -> Vec<String> {
    let names = cluster.list(kind).into_iter().map(|item| item["metadata"]["name"].as_str().unwrap().to_owned());
    let names = names.filter(|name| !name.starts_with("orchestrate."));
    names.filter(|name| !["kube-root-ca.crt", "default", "builder", "deployer"].contains(&name.as_str())).collect()
}

const NONE: [&str; 0] = [];
