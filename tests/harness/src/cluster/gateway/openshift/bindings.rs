//! OpenShift's own RoleBinding, which is a view of Kubernetes'.

use serde_json::{Value, json};

use super::{Reply, Request};
use crate::cluster::api::{Call, collection, items, text};

const RBAC: &str = "rbac.authorization.k8s.io";
const ACCOUNT: &str = "system:serviceaccount:";

pub(super) async fn answer(request: &Request<'_>) -> Reply {
    let (api, method) = (request.api, request.head.method.as_str());
    let path = format!("{}/{}", collection(&format!("{RBAC}/v1"), "rolebindings", request.namespace), request.name);
    let (path, query) = (path.trim_end_matches('/'), request.query().replace("force=true", ""));
    let send = |method, body| api.send(Call::new(method, format!("{path}?{query}"), body));
    let (code, mut answer) = match method {
        "POST" | "PUT" => send(method, Some(to_rbac(&request.body, request.namespace))).await,
        // So an apply cannot create one.
        "PATCH" => match api.send(Call::get(path)).await {
            (200, old) => send("PUT", Some(to_rbac(&request.patched(from_rbac(&old)), request.namespace))).await,
            missing => missing,
        },
        _ => send(method, request.body.is_object().then(|| request.body.clone())).await,
    };
    match text(&answer["kind"]) {
        "RoleBinding" => answer = from_rbac(&answer),
        "RoleBindingList" => {
            answer["items"] = items(&answer["items"]).iter().map(from_rbac).collect();
            answer["apiVersion"] = json!("authorization.openshift.io/v1");
        }
        _ => {}
    }
    (code, answer)
}

fn from_rbac(binding: &Value) -> Value {
    let (mut subjects, mut users, mut groups) = (Vec::new(), Vec::new(), Vec::new());
    for subject in items(&binding["subjects"]) {
        let (kind, name, namespace) = (text(&subject["kind"]), text(&subject["name"]), text(&subject["namespace"]));
        subjects.push(json!({"kind": kind, "name": name, "namespace": namespace}));
        match kind {
            "Group" => groups.push(name.to_owned()),
            "User" => users.push(name.to_owned()),
            _ => users.push(format!("{ACCOUNT}{namespace}:{name}")),
        }
    }
    let mut role = json!({"name": binding["roleRef"]["name"]});
    if binding["roleRef"]["kind"] == "Role" {
        role["namespace"] = binding["metadata"]["namespace"].clone();
    }
    let [users, groups] = [users, groups].map(|names| Some(names).filter(|names| !names.is_empty()));
    json!({
        "apiVersion": "authorization.openshift.io/v1", "kind": "RoleBinding", "metadata": binding["metadata"],
        "roleRef": role, "subjects": subjects, "userNames": users, "groupNames": groups,
    })
}

/// The names prevail over `subjects`, wherever there are any.
fn to_rbac(binding: &Value, namespace: &str) -> Value {
    let user = |name: &Value| match text(name).strip_prefix(ACCOUNT).and_then(|account| account.split_once(':')) {
        Some((namespace, name)) => json!({"kind": "ServiceAccount", "name": name, "namespace": namespace}),
        None => json!({"kind": "User", "name": name}),
    };
    let subject = |subject: &Value| match text(&subject["kind"]) {
        "ServiceAccount" => {
            let namespace = subject["namespace"].as_str().unwrap_or(namespace);
            json!({"kind": "ServiceAccount", "name": subject["name"], "namespace": namespace})
        }
        kind => json!({"kind": kind.trim_start_matches("System"), "name": subject["name"]}),
    };
    let subjects: Value = match (&binding["userNames"], &binding["groupNames"]) {
        (Value::Null, Value::Null) => items(&binding["subjects"]).iter().map(subject).collect(),
        (users, groups) => items(users)
            .iter()
            .map(user)
            .chain(items(groups).iter().map(|name| json!({"kind": "Group", "name": name})))
            .collect(),
    };
    let kind = if text(&binding["roleRef"]["namespace"]).is_empty() { "ClusterRole" } else { "Role" };
    json!({
        "apiVersion": format!("{RBAC}/v1"), "kind": "RoleBinding", "metadata": binding["metadata"],
        "roleRef": {"apiGroup": RBAC, "kind": kind, "name": binding["roleRef"]["name"]}, "subjects": subjects,
    })
}
