//! Short ways to the fields that every object has.

use orchestrate_core::{Body, Resource};
use serde_json::{Map, Value};

use super::MANAGER;
use crate::object::APPLIED;

pub(super) trait Object {
    fn meta(&self, field: &str) -> &Value;

    fn meta_text(&self, field: &str) -> &str {
        self.meta(field).as_str().unwrap_or_default()
    }

    fn name(&self) -> &str {
        self.meta_text("name")
    }

    fn uid(&self) -> &str {
        self.meta_text("uid")
    }

    /// A view may have the uid of the object that it is a part of.
    fn identity(&self) -> (String, String) {
        (self.uid().into(), self.name().into())
    }

    fn version(&self) -> &str {
        self.meta_text("resourceVersion")
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.meta("labels")[key].as_str()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.meta("annotations")[key].as_str()
    }

    fn is_terminating(&self) -> bool {
        self.meta("deletionTimestamp").is_string()
    }

    fn managers(&self) -> &[Value] {
        items(self.meta("managedFields"))
    }

    /// Controllers copy labels to what they make, so a label alone does not show that we wrote an object.
    fn may_be_ours(&self) -> bool {
        self.managers().is_empty() || self.managers().iter().any(|entry| entry["manager"] == MANAGER)
    }
}

impl Object for Value {
    fn meta(&self, field: &str) -> &Value {
        &self["metadata"][field]
    }
}

impl Object for Body {
    fn meta(&self, field: &str) -> &Value {
        self.value().meta(field)
    }
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// What the server's own types may store by leaving it out.
pub(super) fn is_zero(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.is_empty(),
        Value::Array(list) => list.is_empty(),
        _ => *value == "" || *value == false || *value == 0,
    }
}

/// The version that the input writes a resource in.
pub(super) fn desired_version(resource: &Resource) -> Option<&str> {
    resource.desired.as_ref()?.value()["apiVersion"].as_str()?.rsplit('/').next()
}

/// The mapping at `path`. Whatever else is in the way is replaced.
pub(crate) fn mapping_at<'a>(value: &'a mut Value, path: &[&str]) -> &'a mut Map<String, Value> {
    if !value.is_object() {
        *value = Map::new().into();
    }
    let Value::Object(fields) = value else { unreachable!("it was just made a mapping") };
    match path {
        [] => fields,
        [key, rest @ ..] => mapping_at(fields.entry(*key).or_insert(Value::Null), rest),
    }
}

pub(super) fn set_meta(object: &mut Value, field: &str, value: &str) {
    mapping_at(object, &["metadata"]).insert(field.into(), value.into());
}

pub(super) fn set_label(object: &mut Value, key: &str, value: &str) {
    mapping_at(object, &["metadata", "labels"]).insert(key.into(), value.into());
}

/// An object without the fields that change by themselves, and without the digest of its manifest.
pub(super) fn content(object: &Value) -> Value {
    let mut object = object.clone();
    mapping_at(&mut object, &[]).remove("status");
    let metadata = mapping_at(&mut object, &["metadata"]);
    for field in ["managedFields", "resourceVersion", "generation", "uid", "creationTimestamp", "selfLink"] {
        metadata.remove(field);
    }
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.remove(APPLIED);
        if annotations.is_empty() {
            metadata.remove("annotations");
        }
    }
    object
}

/// A short digest that fits in a name or a label.
pub(super) fn digest(text: &str) -> String {
    use sha2::{Digest, Sha256};
    hex::encode(&Sha256::digest(text)[..8])
}
