//! What pods need in order to be admitted and to start.
//!
//! A workload's pods are not objects here: they are admitted, scheduled and started as one.

use orchestrate_core::Name;
use orchestrate_core::rules::Gate;
use serde_json::{Value, json};

use super::blame::Obstacle;
use super::cluster::Cluster;
use super::fields::{annotation, beside, filled, is, items, text};
use super::input::Key;
use super::kinds::{APPS, BATCH, CLAIM, OPENSHIFT_APPS, SECURITY};
use super::table::Table;
use super::webhooks;
use super::writes::Denial;

/// The kinds whose pods are meant to keep running.
const SERVERS: [(&str, &str); 7] = [
    (APPS, "Deployment"),
    (APPS, "StatefulSet"),
    (APPS, "DaemonSet"),
    (APPS, "ReplicaSet"),
    (OPENSHIFT_APPS, "DeploymentConfig"),
    ("", "ReplicationController"),
    ("", "Pod"),
];

pub(super) fn is_workload(name: &Name) -> bool {
    is(name, BATCH, "Job") || SERVERS.iter().any(|(group, kind)| is(name, group, kind))
}

pub(super) fn servers<'a, T>(map: &'a Table<T>, namespace: Option<&'a str>) -> impl Iterator<Item = (&'a Key, &'a T)> {
    SERVERS.iter().flat_map(move |(group, kind)| map.in_scope(group, kind, namespace))
}

/// The `metadata` and `spec` of a workload's pods.
pub(super) fn template<'a>(workload: &Name, object: &'a Value) -> &'a Value {
    if workload.kind == "Pod" { object } else { &object["spec"]["template"] }
}

pub(super) fn account(workload: &Name, pod: &Value) -> Name {
    let name = filled(&pod["spec"]["serviceAccountName"]).or(filled(&pod["spec"]["serviceAccount"]));
    beside(workload, "", "ServiceAccount", name.unwrap_or("default"))
}

fn containers(spec: &Value) -> impl Iterator<Item = &Value> {
    items(&spec["initContainers"]).iter().chain(items(&spec["containers"]))
}

/// The API server's checks of a new pod.
pub(super) fn admit(cluster: &Cluster, workload: &Name, pod: &Value) -> Result<(), Denial> {
    let forbidden = |obstacle: Obstacle| {
        let message = format!("pods \"{}\" is forbidden: {}", workload.name, obstacle.message);
        Obstacle { message, ..obstacle }.status(403)
    };
    has_account(cluster, &account(workload, pod))
        .and_then(|()| has_classes(cluster, &pod["spec"]))
        .and_then(|()| is_allowed_its_privileges(cluster, workload, pod))
        .and_then(|()| within_quota(cluster, workload, Some(&pod["spec"])))
        .map_err(forbidden)?;
    let object = json!({"apiVersion": "v1", "metadata": {"labels": pod["metadata"]["labels"]}});
    webhooks::admit(cluster, &beside(workload, "", "Pod", &workload.name), &object, "CREATE")
        .map_err(|obstacle| obstacle.status(500))
}

pub(super) fn has_account(cluster: &Cluster, account: &Name) -> Result<(), Obstacle> {
    // Every namespace is given these.
    if ["default", "builder", "deployer"].contains(&account.name.as_str()) || !cluster.lacks(account) {
        return Ok(());
    }
    let (namespace, name) = (account.namespace.as_deref().unwrap_or_default(), &account.name);
    let message = format!("error looking up service account {namespace}/{name}: serviceaccount \"{name}\" not found");
    Err(Obstacle::order(account, Gate::Exists, message))
}

fn has_classes(cluster: &Cluster, spec: &Value) -> Result<(), Obstacle> {
    let classes = [
        ("priorityClassName", "scheduling.k8s.io", "PriorityClass"),
        ("runtimeClassName", "node.k8s.io", "RuntimeClass"),
    ];
    for (field, group, kind) in classes {
        let class = filled(&spec[field]).map(|name| Name::new(group, kind, None, name));
        if let Some(class) = class.filter(|class| cluster.lacks(class)) {
            return Err(Obstacle::order(&class, Gate::Exists, format!("no {kind} with name {} was found", class.name)));
        }
    }
    Ok(())
}

fn is_allowed_its_privileges(cluster: &Cluster, workload: &Name, pod: &Value) -> Result<(), Obstacle> {
    let required = annotation(pod, "openshift.io/required-scc");
    let spec = &pod["spec"];
    let beyond_restricted = |context: &Value| context["privileged"] == true || !context["runAsUser"].is_null();
    let is_privileged = || {
        ["hostNetwork", "hostPID", "hostIPC"].iter().any(|field| spec[field] == true)
            || items(&spec["volumes"]).iter().any(|volume| volume["hostPath"].is_object())
            || containers(spec).chain([spec]).any(|part| beyond_restricted(&part["securityContext"]))
    };
    let is_granted_by = |constraints: &Value| {
        let account = account(workload, pod);
        let user = format!("system:serviceaccount:{}:{}", account.namespace.unwrap_or_default(), account.name);
        items(&constraints["users"]).iter().any(|listed| *listed == user)
    };
    let fitting: Vec<&Key> = cluster
        .input
        .held
        .of_kind(SECURITY, "SecurityContextConstraints")
        .filter(|(key, body)| {
            required.map_or_else(|| is_granted_by(body.value()) && is_privileged(), |it| it == key.name)
        })
        .map(|(key, _)| key)
        .collect();
    match fitting.first() {
        Some(first) if fitting.iter().all(|constraints| cluster.lacks(constraints)) => {
            let message = "unable to validate against any security context constraint".to_owned();
            Err(Obstacle::order(first, Gate::Exists, message))
        }
        _ => Ok(()),
    }
}

/// Quota's checks of a pod with `spec`, or else of a claim. Amounts are not added up: no order would change them.
pub(super) fn within_quota(cluster: &Cluster, name: &Name, spec: Option<&Value>) -> Result<(), Obstacle> {
    let namespace = name.namespace.as_deref();
    for (key, quota) in cluster.objects.in_scope("", "ResourceQuota", namespace) {
        let terms = &quota.body.value()["spec"];
        if !terms["scopes"].is_null() || !terms["scopeSelector"].is_null() {
            continue;
        }
        for limited in terms["hard"].as_object().into_iter().flat_map(|hard| hard.keys()) {
            let (section, resource) = limited.split_once('.').unwrap_or(("requests", limited));
            let per_container = ["cpu", "memory"].contains(&resource);
            let counts = match spec {
                Some(_) => per_container || limited == "pods",
                None => ["storage", "persistentvolumeclaims"].contains(&resource),
            };
            if counts && !quota.working {
                return Err(Obstacle::order(key, Gate::Ready, format!("status unknown for quota: {}", key.name)));
            }
            // A limit stands in for a missing request.
            let is_silent =
                |container: &Value| [section, "limits"].iter().all(|it| container["resources"][it][resource].is_null());
            if per_container && spec.is_some_and(|spec| containers(spec).any(is_silent)) {
                let ranges: Vec<_> = cluster.input.held.in_scope("", "LimitRange", namespace).collect();
                if let Some((range, _)) = ranges.first().filter(|_| ranges.iter().all(|(it, _)| cluster.lacks(it))) {
                    let message = format!("failed quota: {}: must specify {limited}", key.name);
                    return Err(Obstacle::order(range, Gate::Exists, message));
                }
            }
        }
    }
    Ok(())
}

pub(super) fn claims<'a>(workload: &'a Name, pod: &'a Value) -> impl Iterator<Item = Name> {
    let names =
        items(&pod["spec"]["volumes"]).iter().filter_map(|it| filled(&it["persistentVolumeClaim"]["claimName"]));
    names.map(|claim| beside(workload, "", CLAIM, claim))
}

/// The kubelet's checks before it starts a pod's containers.
pub(super) fn has_configuration(cluster: &Cluster, workload: &Name, pod: &Value) -> Result<(), Obstacle> {
    let spec = &pod["spec"];
    let volumes = items(&spec["volumes"]).iter();
    let projected = volumes.clone().flat_map(|volume| items(&volume["projected"]["sources"]));
    let sources = volumes.chain(projected).flat_map(|source| {
        [
            ("ConfigMap", &source["configMap"]),
            ("Secret", &source["secret"]),
            ("Secret", &source["csi"]["nodePublishSecretRef"]),
        ]
    });
    let variables = containers(spec).flat_map(|container| items(&container["env"])).map(|it| &it["valueFrom"]);
    let variables = variables.flat_map(|it| [("ConfigMap", &it["configMapKeyRef"]), ("Secret", &it["secretKeyRef"])]);
    let imports = containers(spec).flat_map(|container| items(&container["envFrom"]));
    let imports = imports.flat_map(|it| [("ConfigMap", &it["configMapRef"]), ("Secret", &it["secretRef"])]);
    for (kind, reference) in sources.chain(variables).chain(imports).filter(|(_, it)| it["optional"] != true) {
        let name = filled(&reference["name"]).unwrap_or(text(&reference["secretName"]));
        match kind {
            _ if name.is_empty() => {}
            "Secret" => has_secret(cluster, &beside(workload, "", kind, name))?,
            _ => has(cluster, &beside(workload, "", kind, name))?,
        }
    }
    Ok(())
}

pub(super) fn has(cluster: &Cluster, needed: &Name) -> Result<(), Obstacle> {
    if cluster.lacks(needed) { Err(Obstacle::order(needed, Gate::Exists, not_found(needed))) } else { Ok(()) }
}

/// A Secret that nothing in the input is known to make, as when a Job does, is taken to exist.
pub(super) fn has_secret(cluster: &Cluster, secret: &Name) -> Result<(), Obstacle> {
    match cluster.input.secret_makers.get(secret).filter(|_| !cluster.input.holds(secret)) {
        None => has(cluster, secret),
        Some(maker) if cluster.lacks(maker) => Err(Obstacle::order(maker, Gate::Exists, not_found(secret))),
        Some(maker) if !cluster.works(maker) => Err(Obstacle::natural(not_found(secret))),
        Some(_) => Ok(()),
    }
}

fn not_found(name: &Name) -> String {
    format!("{} \"{}\" not found", name.kind.to_lowercase(), name.name)
}
