//! Nothing is lost that the user did not ask for. Each test judges by what the cluster holds in the end.

mod evidence;
mod guards;
mod handover;
mod locks;
mod owners;
mod replacing;
mod storage;

use orchestrate_harness::cluster::{User, tool};

use super::*;

const APPLY: &str = "apply --name shop";
const PRUNE: &str = "apply --name shop --prune --yes";

pub(super) fn empty(name: &str) -> Value {
    config_map(name, json!({}))
}

/// What stays in the input from one version to the next.
fn own() -> Value {
    empty("own")
}

fn claim_spec(size: &str) -> Value {
    json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}})
}

pub(super) fn claim(name: &str) -> Value {
    object("v1", "PersistentVolumeClaim", name, json!({"spec": claim_spec("1Gi")}))
}

/// Its claim `data-db-0` goes with it.
pub(super) fn database(size: &str) -> Value {
    let mut set = with(deployment("db"), &["kind"], "StatefulSet");
    set["spec"]["persistentVolumeClaimRetentionPolicy"] = json!({"whenDeleted": "Delete"});
    set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim_spec(size)}]);
    set
}

fn reading(workload: Value, config: &str) -> Value {
    let path = ["spec", "template", "spec", "containers", "0", "envFrom"];
    with(workload, &path, json!([{"configMapRef": {"name": config}}]))
}

pub(super) fn annotated(object: Value, key: &str, value: &str) -> Value {
    with(object, &["metadata", "annotations", key], value)
}

/// None once it is gone or on its way out.
pub(super) fn uid(cluster: &Cluster, kind: &str, name: &str) -> Option<Value> {
    let live = cluster.get(kind, name).filter(|live| live["metadata"]["deletionTimestamp"].is_null());
    live.map(|live| live["metadata"]["uid"].clone())
}

pub(super) fn exists(cluster: &Cluster, kind: &str, name: &str) -> bool {
    uid(cluster, kind, name).is_some()
}

pub(super) fn is_member(cluster: &Cluster, kind: &str, name: &str) -> bool {
    cluster.get(kind, name).unwrap()["metadata"]["labels"]["applyset.kubernetes.io/part-of"].is_string()
}

fn delete(user: &Orchestrate, application: &str) -> Outcome {
    user.run(&["delete", "--name", application, "--yes", "--timeout", "60s"])
}

pub(super) fn helm(cluster: &Cluster, arguments: &[&str], objects: &[Value]) -> Outcome {
    let chart = cluster.orchestrate();
    chart.write("Chart.yaml", "{apiVersion: v2, name: other, version: 0.1.0}");
    for (number, object) in objects.iter().enumerate() {
        chart.write(&format!("templates/{number}.yaml"), format!("{object:#}"));
    }
    let mut helm = cluster.admin().command(&tool("helm"));
    Outcome::from(helm.args(arguments).current_dir(chart.folder()).output().unwrap()).succeeds()
}

/// A user with these rules, in every namespace.
pub(super) fn user_with(cluster: &Cluster, rules: Value) -> User {
    let (user, name) = (cluster.user_without_rights(), cluster.unique("narrow"));
    let rbac = |kind, fields| object("rbac.authorization.k8s.io/v1", kind, &name, fields);
    let subjects = json!([{"kind": "User", "name": user.name}]);
    let binding = json!({"roleRef": {"kind": "ClusterRole", "name": name}, "subjects": subjects});
    cluster.apply(&list(&[rbac("ClusterRole", json!({"rules": rules})), rbac("ClusterRoleBinding", binding)]));
    cluster
        .wait_until("the role is in force", || user.kubectl(&["auth", "can-i", "get", "configmaps"]).code == Some(0));
    user
}

pub(super) fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

/// Runs `command`, and `meanwhile` once it has surveyed and begun. Its objects and its prune wait until that is over.
fn overlapped(cluster: &Cluster, command: &str, objects: &[Value], meanwhile: impl FnOnce()) -> Outcome {
    let (user, namespace) = (cluster.orchestrate(), cluster.namespace());
    let hold = |object: &Value| {
        let (kind, name) = (object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
        format!("[resource.'{kind}/{namespace}/{name}']\nafter = 'ConfigMap/{namespace}/go'\n")
    };
    user.write("orchestrate.toml", objects.iter().map(hold).collect::<String>());
    let objects = [objects, &[empty("begun")]].concat();
    std::thread::scope(|scope| {
        let running = scope.spawn(|| run_as(&user, command, &objects));
        cluster.wait_until("the run has begun", || exists(cluster, "ConfigMap", "begun") || running.is_finished());
        meanwhile();
        cluster.apply(&empty("go").to_string());
        running.join().unwrap()
    })
}
