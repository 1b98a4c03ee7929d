//! OpenShift's project API. A Project is a view of a Namespace, and a ProjectRequest can only be created.

use bytes::Bytes;
use futures::StreamExt;
use http::request::Parts;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use serde_json::{Value, json};

use crate::cluster::api::{Api, Call, items, text};
use crate::cluster::gateway::{Answer, not_found, refuse, reply, resource_list};

const API_VERSION: &str = "project.openshift.io/v1";
const NAMESPACES: &str = "/api/v1/namespaces";

pub(super) async fn answer(api: &Api, head: &Parts, body: Value) -> Answer {
    let Some(path) = head.uri.path().strip_prefix("/apis/project.openshift.io/v1") else { return not_found() };
    let caller = Caller { api, head };
    let query = head.uri.query().unwrap_or_default();
    match (head.method.as_str(), &path.split('/').skip(1).collect::<Vec<_>>()[..]) {
        ("GET", []) => discovery(),
        ("GET", ["projectrequests"]) => reply(200, &json!({"apiVersion": "v1", "kind": "Status", "status": "Success"})),
        ("POST", ["projectrequests"]) => caller.request(&body, query).await,
        ("POST", ["projects"]) => {
            let namespace = json!({"metadata": body["metadata"]});
            as_project(api.send(Call::new("POST", format!("{NAMESPACES}?{query}"), Some(namespace))).await)
        }
        ("GET", ["projects"]) if query.split('&').any(|it| matches!(it, "watch=1" | "watch=true")) => {
            watch(api, query).await
        }
        ("GET", ["projects"]) => caller.list(query).await,
        (_, ["projects", name]) if !caller.administers(name).await => refuse(
            403,
            "Forbidden",
            &format!("projects.project.openshift.io \"{name}\" is forbidden: User \"{}\" cannot get it", caller.name()),
        ),
        ("DELETE", ["projects", name]) => {
            as_project(api.send(Call::new("DELETE", format!("{NAMESPACES}/{name}?{query}"), None)).await)
        }
        // An update reads the Namespace first, so it cannot create one, and it may change next to nothing.
        (_, ["projects", name]) => as_project(api.send(Call::get(format!("{NAMESPACES}/{name}"))).await),
        _ => refuse(405, "MethodNotAllowed", "the server does not allow this method on the requested resource"),
    }
}

struct Caller<'a> {
    api: &'a Api,
    head: &'a Parts,
}

impl Caller<'_> {
    fn headers(&self, name: &str) -> Vec<&str> {
        self.head.headers.get_all(name).iter().filter_map(|value| value.to_str().ok()).collect()
    }

    fn name(&self) -> &str {
        self.headers("x-remote-user").pop().unwrap_or_default()
    }

    /// An empty namespace means all of them.
    async fn administers(&self, namespace: &str) -> bool {
        let attributes = json!({"namespace": namespace, "verb": "delete", "resource": "secrets"});
        let review = json!({"spec": {"user": self.name(), "groups": self.headers("x-remote-group"), "resourceAttributes": attributes}});
        let call = Call::new("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", Some(review));
        self.api.send(call).await.1["status"]["allowed"] == true
    }

    async fn request(&self, request: &Value, query: &str) -> Answer {
        let name = text(&request["metadata"]["name"]);
        if ["openshift", "kubernetes", "kube"].contains(&name.split('-').next().unwrap_or_default()) {
            return refuse(
                403,
                "Forbidden",
                &format!(
                    "project.project.openshift.io \"{name}\" is forbidden: cannot request a project with that name"
                ),
            );
        }
        let annotations = json!({
            "openshift.io/requester": self.name(),
            "openshift.io/display-name": text(&request["displayName"]),
            "openshift.io/description": text(&request["description"]),
        });
        let namespace = json!({"metadata": {"name": name, "annotations": annotations}});
        let created = self.api.send(Call::new("POST", format!("{NAMESPACES}?{query}"), Some(namespace))).await;
        if created.0 == 201 && !query.contains("dryRun") {
            let binding = json!({"metadata": {"name": "admin"}, "roleRef": {"kind": "ClusterRole", "name": "admin"},
                "subjects": [{"kind": "User", "name": self.name()}]});
            let bindings = format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{name}/rolebindings");
            let is_bound = self.api.send(Call::new("POST", bindings, Some(binding))).await.0 == 201;
            while is_bound && !self.administers(name).await {
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            }
        }
        as_project(created)
    }

    async fn list(&self, query: &str) -> Answer {
        let (code, list) = self.api.send(Call::get(format!("{NAMESPACES}?{query}"))).await;
        if code != 200 {
            return reply(code, &list);
        }
        let sees_all = self.administers("").await;
        let mut projects = Vec::new();
        for namespace in items(&list["items"]) {
            if sees_all || self.administers(text(&namespace["metadata"]["name"])).await {
                projects.push(project(namespace.clone()));
            }
        }
        reply(
            200,
            &json!({"apiVersion": API_VERSION, "kind": "ProjectList", "metadata": list["metadata"], "items": projects}),
        )
    }
}

/// Unlike OpenShift's, this shows every project to whoever may watch.
async fn watch(api: &Api, query: &str) -> Answer {
    let frames = api.events(Call::get(format!("{NAMESPACES}?{query}"))).await.map(|mut event| {
        if event["object"]["kind"] == "Namespace" {
            event["object"] = project(event["object"].take());
        }
        Ok(Frame::data(Bytes::from(format!("{event}\n"))))
    });
    reply(200, &Value::Null).map(|_| StreamBody::new(frames).boxed_unsync())
}

fn discovery() -> Answer {
    let resource = |kind: &str, verbs: &[&str]| {
        let singular = kind.to_lowercase();
        json!({"name": format!("{singular}s"), "singularName": singular, "kind": kind, "namespaced": false, "verbs": verbs})
    };
    let project = resource("Project", &["create", "delete", "get", "list", "patch", "update", "watch"]);
    resource_list(API_VERSION, json!([project, resource("ProjectRequest", &["create", "list"])]))
}

fn as_project((code, answer): (u16, Value)) -> Answer {
    reply(code, &if answer["kind"] == "Namespace" { project(answer) } else { answer })
}

fn project(mut namespace: Value) -> Value {
    namespace["apiVersion"] = json!(API_VERSION);
    namespace["kind"] = json!("Project");
    namespace
}
