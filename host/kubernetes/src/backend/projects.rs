//! OpenShift's projects: a Project is a view of a Namespace, and most users can make one only by request.

use orchestrate_core::Name;
use serde_json::{Value, json};

use super::api::{ApiResult, Collection, Stored, WriteOptions};
use super::metadata::Object;
use super::server::Server;

pub(super) const GROUP: &str = "project.openshift.io";

pub(super) fn is_project(name: &Name) -> bool {
    name.group == GROUP && is_namespace(&name.group, &name.kind)
}

pub(super) fn is_namespace(group: &str, kind: &str) -> bool {
    matches!((group, kind), ("", "Namespace") | (GROUP, "Project" | "ProjectRequest"))
}

/// The namespace that an object is, as opposed to the one that it is in.
pub(super) fn namespace_of(name: &Name) -> Option<&String> {
    is_namespace(&name.group, &name.kind).then_some(&name.name)
}

/// The kind under which an object can be read back.
pub(super) fn stored_kind(name: &Name) -> &str {
    if is_project(name) { "Project" } else { &name.kind }
}

pub(super) fn collection(server: &Server, kind: &str) -> Option<Collection> {
    server.catalog.served(GROUP, kind, None).map(|kind| Collection::of(kind, None))
}

/// Asks for the project that a Namespace, Project or ProjectRequest describes.
pub(super) async fn request(server: &Server, at: &Collection, object: &Value) -> ApiResult<Stored> {
    let text = |field: &str, annotation| object[field].as_str().or(object.annotation(annotation));
    let request = json!({
        "apiVersion": at.kind.api_version(),
        "kind": at.kind.kind,
        "metadata": {"name": object.name()},
        "displayName": text("displayName", "openshift.io/display-name").unwrap_or_default(),
        "description": text("description", "openshift.io/description").unwrap_or_default(),
    });
    server.api.create(at, &request, WriteOptions::default()).await
}

/// Whether an object asks for more than a request can give, and the project lacks it.
pub(super) fn lacks_metadata(project: &Value, wanted: &Value) -> bool {
    ["labels", "annotations"].iter().any(|field| {
        let mut entries = wanted.meta(field).as_object().into_iter().flatten();
        entries.any(|(key, value)| !key.starts_with("orchestrate/") && project.meta(field)[key] != *value)
    })
}
