//! OpenShift's projects: a Project is a view of a Namespace, and most users can make one only by request.

use std::time::Duration;

use orchestrate_core::{Body, Name};
use serde_json::{Value, json};

use super::api::{ApiResult, Collection, Status, Stored, WriteOptions};
use super::metadata::{Object, mapping_at};
use super::server::Server;
use super::write::Update;

pub(super) const GROUP: &str = "project.openshift.io";

/// How long a project whose name is taken gets to go.
const TO_BE_DELETED: Duration = Duration::from_secs(30);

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

/// Where an object's labels and annotations can be changed: for a Project, only through its Namespace.
pub(super) fn writable(at: &Collection) -> Collection {
    if is_namespace(&at.kind.group, &at.kind.kind) { Collection::built_in("", "Namespace", None) } else { at.clone() }
}

pub(super) fn collection(server: &Server, kind: &str) -> Option<Collection> {
    server.catalog.served(GROUP, kind, None).map(|kind| Collection::of(kind, None))
}

/// A Project's labels and annotations can be changed only through its Namespace.
pub(super) async fn store(update: &mut Update<'_>) -> ApiResult<Stored> {
    let stored = obtain(update).await?;
    let Some(patch) = unset_metadata(update, &stored.object) else { return Ok(stored) };
    let server = &update.cluster.server;
    match server.api.patch(&Collection::built_in("", "Namespace", None), &update.name, &patch).await {
        Ok(_) => Ok(Stored { object: server.read(&update.at, &update.name).await?.unwrap_or(stored.object), ..stored }),
        Err(Status { code: 403, .. }) => {
            note_unset_metadata(update, &stored.object);
            Ok(stored)
        }
        Err(status) => Err(status),
    }
}

/// The project that a Namespace, Project or ProjectRequest describes, asked for if it is not there.
pub(super) async fn obtain(update: &Update<'_>) -> ApiResult<Stored> {
    if let Some(live) = &update.live {
        return Ok(Stored::found(live.clone()));
    }
    let (server, object) = (&update.cluster.server, update.manifest());
    let (at, object) = match collection(server, "ProjectRequest") {
        Some(requests) => (requests, request_for(&object)),
        None => (update.at.clone(), object),
    };
    match server.api.create(&at, &object, WriteOptions::default()).await {
        // Our own earlier request may have made it. One that is being deleted loses its admins first, and then
        // looks like somebody else's.
        Err(status @ Status { code: 409, .. }) => {
            let hidden = || {
                let message = format!("{status}: it is still being deleted, or it is not yours");
                let is_early = server.journal.since_first_refusal(&update.resource.name) < TO_BE_DELETED;
                Status::new(if is_early { 409 } else { 403 }, "", message)
            };
            server.read(&update.at, &update.name).await?.map(Stored::found).ok_or_else(hidden)
        }
        other => other,
    }
}

/// The patch that gives a project the labels and annotations that the input has and it lacks.
pub(super) fn unset_metadata(update: &Update<'_>, project: &Body) -> Option<Value> {
    let wanted = update.wanted();
    let mut patch = Value::Null;
    for field in ["labels", "annotations"] {
        for (key, value) in wanted.meta(field).as_object().into_iter().flatten() {
            if project.meta(field)[key] != *value {
                patch["metadata"][field][key] = value.clone();
            }
        }
    }
    (!patch.is_null()).then_some(patch)
}

pub(super) fn with_wanted_metadata(update: &Update<'_>, project: &Body) -> Value {
    let (mut object, patch) = (project.value().clone(), unset_metadata(update, project).unwrap_or_default());
    for (field, entries) in patch["metadata"].as_object().into_iter().flatten() {
        mapping_at(&mut object, &["metadata", field]).extend(entries.as_object().cloned().unwrap_or_default());
    }
    object
}

pub(super) fn note_unset_metadata(update: &mut Update<'_>, project: &Body) {
    if unset_metadata(update, project).is_some() {
        update.notes.push("its labels and annotations are not set: that takes the right to update Namespaces".into());
    }
}

fn request_for(object: &Value) -> Value {
    let text = |field: &str, annotation| object[field].as_str().or(object.annotation(annotation)).unwrap_or_default();
    json!({
        "apiVersion": format!("{GROUP}/v1"),
        "kind": "ProjectRequest",
        "metadata": {"name": object.name()},
        "displayName": text("displayName", "openshift.io/display-name"),
        "description": text("description", "openshift.io/description"),
    })
}
