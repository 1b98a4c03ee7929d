//! What any Service with ready pods answers: admission, conversion, and an aggregated API's discovery.

use serde_json::{Value, json};

use super::{Answer, not_found, reply, resource_list};
use crate::cluster::api::{items, text};
use crate::cluster::pki::base64;

pub(super) fn answer(path: &str, body: &Value) -> Answer {
    let request = &body["request"];
    let mut response = match (text(&body["kind"]), &path.split('/').collect::<Vec<_>>()[..]) {
        ("AdmissionReview", ["", "inject"]) => inject(&request["object"]),
        ("AdmissionReview", _) => admit(request),
        ("ConversionReview", _) => convert(request),
        (_, ["", "apis", group, version]) => {
            let reading = json!({"name": "readings", "singularName": "reading", "kind": "Reading", "namespaced": false, "verbs": ["get"]});
            return resource_list(&format!("{group}/{version}"), json!([reading]));
        }
        _ => return not_found(),
    };
    response["uid"] = request["uid"].clone();
    reply(200, &json!({"apiVersion": body["apiVersion"], "kind": body["kind"], "response": response}))
}

fn admit(request: &Value) -> Value {
    match request["object"]["metadata"]["annotations"]["stand-in/deny"].as_str() {
        Some(message) => json!({"allowed": false, "status": {"code": 400, "message": message}}),
        None => json!({"allowed": true, "auditAnnotations": {"admitted": "true"}}),
    }
}

/// Gives a workload a sidecar, and its first container another pull policy than the default.
fn inject(workload: &Value) -> Value {
    let containers = "/spec/template/spec/containers";
    let mut edits = vec![json!({"op": "add", "path": format!("{containers}/0/imagePullPolicy"), "value": "Always"})];
    if !items(&workload["spec"]["template"]["spec"]["containers"]).iter().any(|it| it["name"] == "sidecar") {
        let sidecar = json!({"name": "sidecar", "image": "proxy:1"});
        edits.push(json!({"op": "add", "path": format!("{containers}/-"), "value": sidecar}));
    }
    json!({"allowed": true, "patchType": "JSONPatch", "patch": base64(&Value::from(edits).to_string())})
}

fn convert(request: &Value) -> Value {
    let mut objects = items(&request["objects"]).to_vec();
    for object in &mut objects {
        object["apiVersion"] = request["desiredAPIVersion"].clone();
    }
    json!({"result": {"status": "Success"}, "convertedObjects": objects})
}
