//! Compares an updated object with a new one.

use serde_json::{Value, json};

/// Labels and annotations that differ between any two deployments.
const INCIDENTAL: [&str; 6] = [
    "applyset.kubernetes.io/part-of",
    "orchestrate/applied",
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "controller-uid",
    "batch.kubernetes.io/controller-uid",
];

/// The object without what the server draws or counts. Whether a port or an address is allocated still shows.
fn comparable(object: &Value) -> Value {
    let (mut object, metadata) = (object.clone(), &object["metadata"]);
    let mut finalizers = metadata["finalizers"].as_array().cloned().unwrap_or_default();
    finalizers.sort_by_key(Value::to_string);
    let map = |key| metadata.get(key).cloned().unwrap_or(json!({}));
    object["metadata"] = json!({"labels": map("labels"), "annotations": map("annotations"), "finalizers": finalizers});
    object.as_object_mut().unwrap().remove("status");
    for pointer in
        ["/metadata/labels", "/metadata/annotations", "/spec/selector/matchLabels", "/spec/template/metadata/labels"]
    {
        if let Some(Value::Object(entries)) = object.pointer_mut(pointer) {
            entries.retain(|key, _| !INCIDENTAL.contains(&key.as_str()));
        }
    }
    if object["kind"] == "Job" {
        // A Job that is created with no labels gets those of its pods.
        let labels = object["metadata"]["labels"].as_object_mut().unwrap();
        labels.retain(|key, _| key != "app" && !key.ends_with("job-name"));
    }
    if object["kind"] == "Service" {
        let ports = (0..3).map(|index| format!("/spec/ports/{index}/nodePort"));
        for pointer in
            ports.chain(["/spec/clusterIP", "/spec/clusterIPs/0", "/spec/healthCheckNodePort"].map(Into::into))
        {
            object
                .pointer_mut(&pointer)
                .filter(|it| **it != "None")
                .into_iter()
                .for_each(|it| *it = "allocated".into());
        }
    }
    object
}

/// The copy that a client-side apply leaves must go, but that alone is no update.
pub fn without_copy(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    object
}

/// The first field in which they differ.
pub fn compare(updated: &Value, new: &Value) -> Option<String> {
    fn first(at: &str, updated: Option<&Value>, new: Option<&Value>) -> Option<String> {
        match (updated, new) {
            _ if updated == new => None,
            (Some(Value::Object(a)), Some(Value::Object(b))) => {
                a.keys().chain(b.keys()).find_map(|key| first(&format!("{at}.{key}"), a.get(key), b.get(key)))
            }
            (Some(Value::Array(a)), Some(Value::Array(b))) if a.len() == b.len() => {
                (0..a.len()).find_map(|index| first(&format!("{at}[{index}]"), a.get(index), b.get(index)))
            }
            _ => {
                let [updated, new] = [updated, new].map(|value| value.map_or("absent".into(), Value::to_string));
                Some(format!("{at} is {updated}, and after a first deployment {new}"))
            }
        }
    }
    if updated.is_null() {
        return Some("it does not exist".into());
    }
    first("", Some(&comparable(updated)), Some(&comparable(new)))
}

/// An update keeps the object and its addresses, and changes it in one step, so that pods roll once.
pub fn check_continuity(before: &Value, after: &Value) -> Option<String> {
    let generation = |object: &Value| object["metadata"]["generation"].as_u64().unwrap_or_default();
    let is_moved = |pointer: &str| before.pointer(pointer).zip(after.pointer(pointer)).is_some_and(|(a, b)| a != b);
    match ["/metadata/uid", "/spec/clusterIP", "/spec/healthCheckNodePort"].into_iter().find(|it| is_moved(it)) {
        Some(pointer) => Some(format!("{pointer} has changed")),
        None if !before.is_null() && generation(after) > generation(before) + 1 => Some("it was changed twice".into()),
        None => None,
    }
}
