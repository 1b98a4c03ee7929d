//! Takes out what a server wrote into an object that was saved with `kubectl get -o yaml`.

use orchestrate_core::Problem;
use serde_json::Value;

use crate::object::{APPLIED, group_of, is_cluster_scoped, name_of, text_at};

const SERVER_METADATA: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

const SERVER_ANNOTATIONS: [&str; 12] = [
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "kubernetes.io/service-account.uid",
    "openshift.io/host.generated",
    "openshift.io/sa.scc.mcs",
    "openshift.io/sa.scc.supplemental-groups",
    "openshift.io/sa.scc.uid-range",
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
];

const JOB_LABELS: [&str; 2] = ["controller-uid", "batch.kubernetes.io/controller-uid"];

/// `object` is valid. The warning is about what the user may not expect to lose.
pub(super) fn strip(object: &mut Value) -> Option<Problem> {
    let metadata = &object["metadata"];
    let is_exported =
        ["uid", "resourceVersion"].iter().any(|key| metadata[key].as_str().is_some_and(|v| !v.is_empty()));
    let warning = is_exported.then(|| strip_assigned(object)).flatten();
    if let Value::Object(metadata) = &mut object["metadata"] {
        metadata.retain(|key, _| !SERVER_METADATA.contains(&key.as_str()));
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
            annotations.remove(APPLIED);
        }
    }
    // A custom kind without the status subresource stores the status that it is given.
    let is_known = || is_cluster_scoped(group_of(text_at(object, "/apiVersion")), text_at(object, "/kind")).is_some();
    if object.get("status").is_some() && (is_exported || is_known()) {
        remove(object, "", &["status"]);
    }
    // Templates write an empty host to ask for a generated one, which the Route's schema refuses.
    if object["kind"] == "Route" && object["spec"]["host"] == "" {
        remove(object, "/spec", &["host"]);
    }
    warning
}

/// What controllers chose on the old cluster is wrong or taken on another.
fn strip_assigned(object: &mut Value) -> Option<Problem> {
    let name = name_of(object);
    let is_annotated = |key: &str| object["metadata"]["annotations"].get(key).is_some();
    match (name.group.as_str(), name.kind.as_str()) {
        ("", "Service") if object["spec"]["clusterIP"] != "None" => {
            remove(object, "/spec", &["clusterIP", "clusterIPs"])
        }
        ("", "PersistentVolumeClaim") if is_annotated("pv.kubernetes.io/bound-by-controller") => {
            remove(object, "/spec", &["volumeName"]);
        }
        ("", "PersistentVolume") => remove(object, "/spec/claimRef", &["uid", "resourceVersion"]),
        ("batch", "Job") if object["spec"]["manualSelector"] != true => {
            remove(object, "/spec", &["selector"]);
            remove(object, "/metadata/labels", &JOB_LABELS);
            remove(object, "/spec/template/metadata/labels", &JOB_LABELS);
        }
        ("route.openshift.io", "Route") if is_annotated("openshift.io/host.generated") => {
            remove(object, "/spec", &["host"])
        }
        _ => {}
    }
    remove(object, "/metadata/annotations", &SERVER_ANNOTATIONS);
    object["metadata"].as_object_mut()?.remove("ownerReferences")?;
    let message = format!("{name} was exported with ownerReferences, which are left out");
    Some(Problem::warning(message).hint("an object whose owner's uid does not exist is deleted at once"))
}

fn remove(object: &mut Value, pointer: &str, keys: &[&str]) {
    if let Some(Value::Object(fields)) = object.pointer_mut(pointer) {
        fields.retain(|key, _| !keys.contains(&key.as_str()));
    }
}
