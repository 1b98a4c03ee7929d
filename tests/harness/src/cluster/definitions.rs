//! The kinds of OpenShift, OLM and Config Connector.
//!
//! A published CRD comes from the corpus where there is one. The rest have the least schema that behaves alike.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::api::{Api, text};
use super::objects::{apply, documents, wait_until};
use super::stand_ins::REFERENCES;

pub(super) fn install_openshift(api: &Api) {
    let mut route = published("openshift/routes.route.openshift.io.yaml").pop();
    if let Some(route) = &mut route {
        // OpenShift takes an empty host as a request to choose one. The CRD, which is MicroShift's, refuses it.
        let host = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/host";
        *route.pointer_mut(host).expect("a Route has a host") = json!({"type": "string"});
    }
    let constraints = published("openshift/securitycontextconstraints.security.openshift.io.yaml").pop();
    let mut aggregated = vec![
        route.unwrap_or_else(|| minimal("route.openshift.io/v1", "Route")),
        deployment_config(),
        without_status(minimal("build.openshift.io/v1", "BuildConfig")),
        minimal("build.openshift.io/v1", "Build"),
        without_status(image_stream()),
    ];
    // The gateway serves `v1`.
    aggregated.iter_mut().for_each(|definition| definition["spec"]["versions"][0]["name"] = json!("v0"));
    let plain =
        [constraints.unwrap_or_else(security_context_constraints), minimal("template.openshift.io/v1", "Template")];
    apply(api, "", aggregated.into_iter().chain(plain).collect());
    apply(api, "", documents(include_str!("openshift.yaml")));

    let groups = [
        ("apps", "DeploymentConfig"),
        ("authorization", "RoleBinding"),
        ("build", "BuildConfig"),
        ("image", "ImageStream"),
        ("project", "Project"),
        ("route", "Route"),
    ];
    let service = |(group, _)| {
        let backend = json!({"namespace": "stand-ins", "name": "openshift", "port": 8443});
        json!({
            "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": format!("v1.{group}.openshift.io")},
            "spec": {"group": format!("{group}.openshift.io"), "version": "v1", "groupPriorityMinimum": 9900, "versionPriority": 200, "service": backend},
        })
    };
    apply(api, "", groups.map(service).into());
    wait_until("OpenShift's groups are served", || {
        let served = api.discover();
        groups.iter().all(|(group, kind)| {
            served.get(&format!("{kind}.{group}.openshift.io")).is_some_and(|it| it.api_version.ends_with("/v1"))
        })
    });
}

pub(super) fn olm() -> Vec<Value> {
    let kinds = [
        ("v1alpha1", "Subscription"),
        ("v1alpha1", "ClusterServiceVersion"),
        ("v1alpha1", "InstallPlan"),
        ("v1alpha1", "CatalogSource"),
        ("v1", "OperatorGroup"),
    ];
    let definition = |(version, kind): (&str, &str)| {
        let file = format!("olm/operators.coreos.com_{}.yaml", plural(kind));
        published(&file).pop().unwrap_or_else(|| minimal(&format!("operators.coreos.com/{version}"), kind))
    };
    kinds.map(definition).into()
}

/// Each definition lists its kind's reference fields for the stand-in, a line of `FIELD KIND` for each.
pub(super) fn config_connector() -> Vec<Value> {
    let Some(table) = corpus_file("config-connector-references.tsv") else {
        let mut instance = minimal("compute.cnrm.cloud.google.com/v1beta1", "ComputeInstance");
        instance["metadata"]["annotations"][REFERENCES] =
            json!("spec.bootDisk.sourceDiskRef ComputeDisk\nspec.attachedDisk[].sourceDiskRef ComputeDisk");
        return vec![instance, minimal("compute.cnrm.cloud.google.com/v1beta1", "ComputeDisk")];
    };
    let table = std::fs::read_to_string(table).expect("a readable table");
    let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split('\t').collect()).collect();
    let mut definitions = published("config-connector");
    for definition in &mut definitions {
        let kind = text(&definition["spec"]["names"]["kind"]);
        let lines: Vec<_> =
            rows.iter().filter(|row| row[1] == kind).map(|row| format!("{} {}", row[3], row[5])).collect();
        definition["metadata"]["annotations"][REFERENCES] = json!(lines.join("\n"));
    }
    definitions
}

/// A namespaced kind that takes any fields and has a status of its own.
pub(super) fn minimal(api_version: &str, kind: &str) -> Value {
    let (group, version) = api_version.split_once('/').expect("a custom kind has a group");
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{group}", plural(kind))},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural(kind)},
            "versions": [{
                "name": version, "served": true, "storage": true, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": open(json!({}))},
            }],
        },
    })
}

fn security_context_constraints() -> Value {
    let mut definition = minimal("security.openshift.io/v1", "SecurityContextConstraints");
    definition["spec"]["scope"] = json!("Cluster");
    definition
}

/// Containers merge by name, as on OpenShift, so that a trigger owns one image and not the whole list.
fn deployment_config() -> Value {
    let mut container = open(json!({"name": {"type": "string"}, "image": {"type": "string"}}));
    container["required"] = json!(["name"]);
    let containers = json!({"type": "array", "items": container, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]});
    let template = open(json!({"spec": open(json!({"containers": containers, "initContainers": containers}))}));
    let mut definition = minimal("apps.openshift.io/v1", "DeploymentConfig");
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        open(json!({"spec": open(json!({"template": template}))}));
    definition
}

/// Tags merge by name, so that the server and `oc tag` can add their own.
fn image_stream() -> Value {
    let mut tag = open(json!({"name": {"type": "string"}}));
    tag["required"] = json!(["name"]);
    let tags =
        json!({"type": "array", "items": tag, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]});
    let mut definition = minimal("image.openshift.io/v1", "ImageStream");
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = open(json!({"spec": open(json!({"tags": tags}))}));
    definition
}

/// OpenShift changes the spec and the status of such a kind in one write.
fn without_status(mut definition: Value) -> Value {
    definition["spec"]["versions"][0]["subresources"] = json!({});
    definition
}

fn open(properties: Value) -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": properties})
}

fn plural(kind: &str) -> String {
    format!("{}s", kind.to_lowercase().trim_end_matches('s'))
}

/// The definitions in a file or folder of the corpus.
fn published(path: &str) -> Vec<Value> {
    let Some(path) = corpus_file(path) else { return Vec::new() };
    let files = match std::fs::read_dir(&path) {
        Ok(entries) => entries.map(|entry| entry.expect("a readable folder").path()).collect(),
        Err(_) => vec![path],
    };
    files
        .iter()
        .flat_map(|file| {
            documents(&std::fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display())))
        })
        .collect()
}

fn corpus_file(path: &str) -> Option<PathBuf> {
    Some(crate::corpus_folder()?.join("k8s/crds").join(path))
}
