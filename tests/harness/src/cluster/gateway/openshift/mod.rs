//! OpenShift's aggregated API server.
//!
//! The objects of most groups are kept as custom resources of the version `v0`, so that the real server merges them and
//! records their managers. This serves them as `v1`, and adds what a custom kind cannot have: subresources, views
//! and defaults that depend on other objects.

mod admission;
mod bindings;
mod images;
mod instantiate;
mod projects;

use bytes::Bytes;
use futures::StreamExt;
use http::request::Parts;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use serde_json::{Value, json};

use super::{Answer, not_found, reply, resource_list};
use crate::cluster::api::{APPLY, Api, Call, JSON, JSON_PATCH, MERGE, items, text};

pub(in crate::cluster) use images::resolve;

/// A status code and a body.
type Reply = (u16, Value);

const STORED: &str = "create delete deletecollection get list patch update watch";
const VIEW: &str = "create delete get list patch update";

/// A group, a resource, its kind and its verbs.
const RESOURCES: [(&str, &str, &str, &str); 11] = [
    ("apps", "deploymentconfigs", "DeploymentConfig", STORED),
    ("apps", "deploymentconfigs/instantiate", "DeploymentRequest", "create"),
    ("authorization", "rolebindings", "RoleBinding", VIEW),
    ("build", "buildconfigs", "BuildConfig", STORED),
    ("build", "buildconfigs/instantiate", "BuildRequest", "create"),
    ("build", "builds", "Build", STORED),
    ("image", "imagestreamimports", "ImageStreamImport", "create"),
    ("image", "imagestreammappings", "ImageStreamMapping", "create"),
    ("image", "imagestreams", "ImageStream", STORED),
    ("image", "imagestreamtags", "ImageStreamTag", VIEW),
    ("route", "routes", "Route", STORED),
];

const DEPRECATED: &str =
    "299 - \"apps.openshift.io/v1 DeploymentConfig is deprecated in v4.14+, unavailable in v4.10000+\"";

/// One request for the objects of a kind.
struct Request<'a> {
    api: &'a Api,
    head: &'a Parts,
    body: Value,
    /// Empty for all namespaces.
    namespace: &'a str,
    /// Empty for the whole collection.
    name: &'a str,
}

pub(super) async fn answer(api: &Api, head: &Parts, body: Value) -> Answer {
    let (group, rest) = match head.uri.path().split('/').collect::<Vec<_>>()[..] {
        ["", "admit"] => return reply(200, &admission::review(api, &body).await),
        ["", "apis", "project.openshift.io", ..] => return projects::answer(api, head, body).await,
        ["", "apis", group, "v1"] => return discovery(group),
        ["", "apis", group, "v1", ref rest @ ..] => (group, rest.to_vec()),
        _ => return not_found(),
    };
    let (namespace, rest) = match &rest[..] {
        ["namespaces", namespace, rest @ ..] => (*namespace, rest),
        rest => ("", rest),
    };
    let [plural, name, subresource] = [0, 1, 2].map(|at| rest.get(at).copied().unwrap_or_default());
    let request = Request { api, head, body, namespace, name: &name.replace("%3A", ":") };
    let (code, body) = match (plural, subresource) {
        ("imagestreamtags" | "rolebindings", _) if request.is_watch() => {
            status(405, "MethodNotAllowed", "watch is not supported")
        }
        _ if request.is_watch() => return request.watch().await,
        ("rolebindings", _) => bindings::answer(&request).await,
        ("imagestreamtags", _) => images::tag(&request).await,
        ("imagestreamimports", _) => images::import(&request).await,
        ("imagestreammappings", _) => images::map(&request).await,
        ("buildconfigs", "instantiate") => instantiate::build(&request).await,
        ("deploymentconfigs", "instantiate") => instantiate::rollout(&request).await,
        ("routes", "") if head.method == "PATCH" => request.update_route().await,
        _ => request.pass_on("").await,
    };
    let mut answer = reply(code, &as_version(&body, "v0", "v1"));
    if group == "apps.openshift.io" && head.method != "GET" {
        answer.headers_mut().insert("warning", DEPRECATED.parse().expect("a valid header"));
    }
    answer
}

impl Request<'_> {
    fn parameter(&self, name: &str) -> Option<&str> {
        self.query().split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    fn query(&self) -> &str {
        self.head.uri.query().unwrap_or_default()
    }

    fn header(&self, name: &str) -> &str {
        self.head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    fn is_watch(&self) -> bool {
        matches!(self.parameter("watch"), Some("1" | "true"))
    }

    fn media(&self) -> &'static str {
        let (accepted, sent) = (self.header("accept"), self.header("content-type"));
        match () {
            () if self.head.method != "GET" => {
                let known = [APPLY, JSON_PATCH, JSON].into_iter().find(|media| sent.starts_with(media));
                known.unwrap_or(if self.head.method == "PATCH" { MERGE } else { JSON })
            }
            // The garbage collector takes nothing else.
            () if accepted.contains("as=PartialObjectMetadataList") => {
                "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
            }
            () if accepted.contains("as=PartialObjectMetadata") => {
                "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
            }
            () => JSON,
        }
    }

    /// The same request for the stored version, with `more` in its query.
    fn call(&self, more: &str) -> Call {
        let path = format!("{}?{}{more}", self.head.uri.path().replacen("/v1/", "/v0/", 1), self.query());
        let body = (self.body.is_object() || self.body.is_array()).then(|| as_version(&self.body, "v1", "v0"));
        Call::new(self.head.method.as_str(), path, body).media(self.media())
    }

    async fn pass_on(&self, more: &str) -> Reply {
        let (code, mut body) = self.api.send(self.call(more)).await;
        if let Some((_, own_words)) = text(&body["message"]).split_once(admission::DENIED) {
            body["message"] = own_words.into();
        }
        (code, body)
    }

    async fn watch(&self) -> Answer {
        let events = self.api.events(self.call("")).await;
        let frames = events.map(|event| Ok(Frame::data(Bytes::from(format!("{}\n", as_version(&event, "v0", "v1"))))));
        reply(200, &Value::Null).map(|_| StreamBody::new(frames).boxed_unsync())
    }

    /// A project's admin may choose a host, and may not change it.
    async fn update_route(&self) -> Reply {
        let mut groups = self.head.headers.get_all("x-remote-group").iter();
        if !groups.any(|group| group == "cluster-admins" || group == "system:masters")
            && let (200, old) = self.api.send(Call::get(stored("route", "routes", self.namespace, self.name))).await
            && let (200, new) = self.pass_on("&dryRun=All").await
            && old["spec"]["host"] != new["spec"]["host"]
        {
            let refusal = "you do not have permission to set the host field of the route";
            let message = format!(
                "Route.route.openshift.io {:?} is invalid: spec.host: Invalid value: {}: {refusal}",
                self.name, new["spec"]["host"]
            );
            return status(422, "Invalid", &message);
        }
        self.pass_on("").await
    }

    /// What a patch makes of a view. An apply is taken as a merge, and a JSON patch may only set and remove keys.
    fn patched(&self, mut object: Value) -> Value {
        if self.media() != JSON_PATCH {
            merge(&mut object, &self.body);
        }
        for edit in items(&self.body) {
            let (parent, key) = text(&edit["path"]).rsplit_once('/').unwrap_or_default();
            if let Some(Value::Object(fields)) = object.pointer_mut(parent) {
                fields.remove(key);
                fields.extend(edit.get("value").map(|value| (key.into(), value.clone())));
            }
        }
        object
    }
}

/// The path of an object as it is kept, or with no name that of its collection.
fn stored(group: &str, plural: &str, namespace: &str, name: &str) -> String {
    let collection = crate::cluster::api::collection(&format!("{group}.openshift.io/v0"), plural, namespace);
    if name.is_empty() { collection } else { format!("{collection}/{name}") }
}

fn as_version(value: &Value, from: &str, to: &str) -> Value {
    let groups = ["apps", "build", "image", "route"];
    let rename = |json: String, group| {
        json.replace(&format!("{group}.openshift.io/{from}"), &format!("{group}.openshift.io/{to}"))
    };
    groups.iter().fold(value.to_string(), rename).parse().expect("still JSON")
}

fn merge(object: &mut Value, patch: &Value) {
    let Some(changes) = patch.as_object() else { return *object = patch.clone() };
    if !object.is_object() {
        *object = json!({});
    }
    for (key, change) in changes {
        merge(&mut object[key], change);
    }
    object.as_object_mut().expect("a mapping").retain(|_, field| !field.is_null());
}

fn status(code: u16, reason: &str, message: &str) -> Reply {
    let outcome = if code < 300 { "Success" } else { "Failure" };
    (
        code,
        json!({"apiVersion": "v1", "kind": "Status", "status": outcome, "code": code, "reason": reason, "message": message}),
    )
}

fn discovery(group: &str) -> Answer {
    let resources = RESOURCES.iter().filter(|(own, ..)| group.strip_suffix(".openshift.io") == Some(own));
    let resources = resources.map(|(_, name, kind, verbs)| {
        let verbs: Vec<_> = verbs.split(' ').collect();
        json!({"name": name, "singularName": kind.to_lowercase(), "kind": kind, "namespaced": true, "verbs": verbs})
    });
    resource_list(&format!("{group}/v1"), resources.collect())
}
