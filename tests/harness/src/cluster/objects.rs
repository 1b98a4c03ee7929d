//! Puts a test's fixtures in place.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::api::{APPLY, Api, Call, Endpoint, items, text};

const PATIENCE: Duration = Duration::from_secs(180);

/// The objects in a YAML or JSON text, with lists flattened.
#[track_caller]
pub fn documents(yaml: &str) -> Vec<Value> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(yaml).unwrap_or_else(|error| panic!("bad YAML: {error}"));
    let flatten = |mut document: Value| match document.get_mut("items").map(Value::take) {
        Some(Value::Array(members)) => members,
        _ => vec![document],
    };
    documents.into_iter().filter(Value::is_object).flat_map(flatten).collect()
}

/// Applies in the order given, and returns once the kinds that were defined are served.
#[track_caller]
pub(super) fn apply(api: &Api, default_namespace: &str, objects: Vec<Value>) {
    for object in &objects {
        let api_version = text(&object["apiVersion"]);
        let kind = format!("{}.{}", text(&object["kind"]), api_version.split_once('/').map_or("", |(group, _)| group));
        let endpoint = eventually(&format!("{kind} is served"), || api.endpoint(&kind));
        let endpoint = Endpoint { api_version: api_version.into(), ..endpoint };
        let collection = endpoint.collection(object["metadata"]["namespace"].as_str().unwrap_or(default_namespace));
        let path = format!("{collection}/{}?fieldManager=fixture&force=true", text(&object["metadata"]["name"]));
        let (code, answer) = api.call(Call::new("PATCH", &path, Some(object.clone())).media(APPLY));
        assert!(matches!(code, 200 | 201), "{path} answered {code}: {}", answer["message"]);
    }
    let defined: Vec<_> = objects.iter().filter_map(defined_kind).collect();
    if !defined.is_empty() {
        wait_until(&format!("{defined:?} are served"), || {
            let served = api.discover();
            defined.iter().all(|kind| served.contains_key(kind))
        });
    }
}

fn defined_kind(object: &Value) -> Option<String> {
    let spec = &object["spec"];
    let is_served = items(&spec["versions"]).iter().any(|version| version["served"] == true);
    (object["kind"] == "CustomResourceDefinition" && is_served)
        .then(|| format!("{}.{}", text(&spec["names"]["kind"]), text(&spec["group"])))
}

#[track_caller]
pub(super) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

#[track_caller]
fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep((start.elapsed() / 4).clamp(Duration::from_millis(20), Duration::from_millis(500)));
    }
}
