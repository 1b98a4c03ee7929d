//! Objects that were saved from a cluster, with their status.

use std::ffi::OsStr;
use std::path::Path;

use orchestrate_core::{Origin, Problem, Reading, Resource};
use orchestrate_input::Document;
use serde_json::Value;

use super::manifest::{flatten, remove_namespace};
use super::{Reader, legacy};
use crate::object::{self, is_cluster_scoped, name_of};

pub(super) fn read(reader: &Reader, document: Document) -> Reading {
    let mut reading = Reading::default();
    flatten(document.value, document.origin, &mut |mut object, origin| match identify(reader, &mut object, &origin) {
        Ok(()) => {
            let resource = object::live(reader.options.target.clone(), &object, reader.secrets);
            reading.resources.push(Resource { origin: Some(origin), ..resource });
        }
        Err(message) => reading.problems.push(Problem::error(message).at(origin).without_snippet()),
    });
    reading
}

/// Excerpts often leave out what their path says: `GROUP/Kind/NAME.yaml`.
fn identify(reader: &Reader, object: &mut Value, origin: &Origin) -> Result<(), &'static str> {
    if !object.is_object() || !(object["metadata"].is_object() || object["metadata"].is_null()) {
        return Err("expected an object as `kubectl get -o yaml` prints it");
    }
    let path = origin.source.path.as_deref().unwrap_or(Path::new("unnamed"));
    let folder = |level| path.ancestors().nth(level).and_then(Path::file_name).and_then(OsStr::to_str);
    let given = name_of(object);
    if given.kind.is_empty() {
        let kind = folder(1).filter(|kind| kind.starts_with(char::is_uppercase));
        object["kind"] = kind.ok_or("this object has no kind")?.into();
    }
    if !object["apiVersion"].is_string() {
        let group =
            folder(2).filter(|_| object["kind"].as_str() == folder(1)).ok_or("this object has no apiVersion")?;
        object["apiVersion"] = if group == "core" { "v1".into() } else { format!("{group}/v1").into() };
    }
    if given.name.is_empty() {
        object["metadata"]["name"] = path.file_stem().unwrap_or_default().to_string_lossy().into();
    }
    legacy::add_group(object);
    let name = name_of(object);
    match is_cluster_scoped(&name.group, &name.kind) {
        Some(true) => remove_namespace(object),
        Some(false) if name.namespace.is_none() => {
            object["metadata"]["namespace"] = reader.options.namespace.clone().into()
        }
        _ => {}
    }
    Ok(())
}
