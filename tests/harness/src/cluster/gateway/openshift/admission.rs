//! What OpenShift's server fills in and keeps, as a webhook on the stored objects.

use serde_json::{Value, json};

use super::images;
use crate::cluster::api::{Api, text};
use crate::cluster::pki::base64;

/// What the real server puts before this webhook's own words.
pub(super) const DENIED: &str = "\"defaults.stand-in.test\" denied the request: ";

pub(super) async fn review(api: &Api, review: &Value) -> Value {
    let (request, mut object) = (&review["request"], review["request"]["object"].clone());
    let (old, namespace) = (&request["oldObject"], text(&request["namespace"]));
    default(&mut object["spec"], json!({}));
    let mut outcome = Ok(());
    match text(&request["kind"]["kind"]) {
        "DeploymentConfig" => deployment_config(&mut object["spec"], namespace),
        "BuildConfig" => build_config(&mut object, old),
        "Route" => route(&mut object, old, namespace),
        _ => outcome = images::admit(api, &mut object, old, namespace).await,
    }
    let parts = ["metadata", "spec", "status"].into_iter().filter(|part| object[part] != request["object"][part]);
    let edits: Value =
        parts.map(|part| json!({"op": "add", "path": format!("/{part}"), "value": object[part]})).collect();
    let mut response = match outcome {
        Ok(()) => json!({"allowed": true, "patchType": "JSONPatch", "patch": base64(&edits.to_string())}),
        Err(message) => json!({"allowed": false, "status": {"code": 422, "reason": "Invalid", "message": message}}),
    };
    response["uid"] = request["uid"].clone();
    json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response})
}

fn default(field: &mut Value, value: impl Into<Value>) {
    if field.is_null() || *field == "" {
        *field = value.into();
    }
}

fn triggers(spec: &mut Value) -> impl Iterator<Item = &mut Value> {
    spec.get_mut("triggers").and_then(Value::as_array_mut).into_iter().flatten()
}

fn deployment_config(spec: &mut Value, namespace: &str) {
    let labels = spec["template"]["metadata"]["labels"].clone();
    default(&mut spec["replicas"], 0);
    default(&mut spec["selector"], labels);
    default(&mut spec["strategy"]["type"], "Rolling");
    default(&mut spec["triggers"], json!([{"type": "ConfigChange"}]));
    for parameters in triggers(spec).filter_map(|trigger| trigger.get_mut("imageChangeParams")) {
        default(&mut parameters["from"]["kind"], "ImageStreamTag");
        default(&mut parameters["from"]["namespace"], namespace);
    }
    // One of a pod's many defaults, which lies inside a value that is held as a whole.
    let containers = spec.pointer_mut("/template/spec/containers").and_then(Value::as_array_mut).into_iter().flatten();
    let variables = containers.filter_map(|container| container.get_mut("env")?.as_array_mut()).flatten();
    for reference in variables.filter_map(|variable| variable.pointer_mut("/valueFrom/fieldRef")) {
        default(&mut reference["apiVersion"], "v1");
    }
}

fn build_config(config: &mut Value, old: &Value) {
    let known = ["GitHub", "GitLab", "Bitbucket", "Generic", "ImageChange", "ConfigChange"];
    let spelt = |trigger: &Value| known.into_iter().find(|it| it.eq_ignore_ascii_case(text(&trigger["type"])));
    let spec = &mut config["spec"];
    if let Some(triggers) = spec.get_mut("triggers").and_then(Value::as_array_mut) {
        triggers.retain(|trigger| spelt(trigger).is_some());
    }
    for trigger in triggers(spec) {
        trigger["type"] = json!(spelt(trigger));
        if trigger["type"] == "ImageChange" {
            default(&mut trigger["imageChange"], json!({}));
        }
    }
    let has = |kind: &&str| spec["strategy"].get(format!("{}Strategy", kind.to_lowercase())).is_some();
    if let Some(kind) = ["Docker", "Source", "Custom"].into_iter().find(has) {
        default(&mut spec["strategy"]["type"], kind);
    }
    let number = |config: &Value| config["status"]["lastVersion"].as_u64().unwrap_or(0);
    config["status"]["lastVersion"] = number(config).max(number(old)).into();
}

/// A host is chosen only for a new Route, and is never cleared.
fn route(route: &mut Value, old: &Value, namespace: &str) {
    if text(&route["spec"]["host"]).is_empty() && old.is_null() {
        route["spec"]["host"] = format!("{}.{namespace}.apps.example.test", text(&route["metadata"]["name"])).into();
        route["metadata"]["annotations"]["openshift.io/host.generated"] = "true".into();
    }
    default(&mut route["spec"]["host"], old["spec"]["host"].clone());
}
