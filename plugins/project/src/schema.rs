//! OpenAPI schemas, as far as they say which fields there are. What one leaves open may hold any field.

use orchestrate_sdk::Value;
use orchestrate_sdk::prelude::*;

use crate::expression::{METADATA, Manner, Selection, Step};
use crate::spelling::nearest;

const OPEN: &str = "x-kubernetes-preserve-unknown-fields";

/// A longer list of choices hides the rest of the message.
const MOST_LISTED: usize = 12;

static ANY: Value = Value::Null;

/// Of a Kubernetes object, where nothing more is known.
pub(crate) fn of_any_object() -> Value {
    of_object(json!({OPEN: true}))
}

/// A definition's schema, with the fields that the server gives every object.
pub(crate) fn of_object(mut schema: Value) -> Value {
    if !schema["properties"].is_object() {
        schema = json!({OPEN: true, "properties": {}});
    }
    schema["properties"]["metadata"] = with_fields(&METADATA);
    for name in ["apiVersion", "kind"] {
        schema["properties"][name] = json!({"type": "string"});
    }
    schema
}

/// What health expressions that are shared among kinds and versions ask of any status.
pub(crate) fn of_usual_status() -> Value {
    let condition = with_fields(&["type", "status", "reason", "message", "observedGeneration", "lastTransitionTime"]);
    let status = json!({"observedGeneration": {}, "conditions": {"type": "array", "items": condition}});
    json!({"properties": {"status": {"properties": status}}})
}

fn with_fields(names: &[&str]) -> Value {
    json!({"properties": names.iter().map(|name| (*name, Value::Null)).collect::<Value>()})
}

/// What `schemas` say of the holders of a selection.
pub(crate) struct Holders<'a>(Vec<&'a Value>);

impl<'a> Holders<'a> {
    pub fn of(selection: &Selection, schemas: impl Fn(bool) -> Vec<&'a Value>) -> Self {
        let found = selection.holders.iter().flat_map(|place| {
            schemas(place.is_old).into_iter().filter_map(|root| place.steps.iter().try_fold(root, below))
        });
        Self(found.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn have(&self, selection: &Selection) -> bool {
        let step = Step::Field(selection.field.clone());
        let is_no_field = |node: &Value| selection.manner == Manner::Member && !node["properties"].is_object();
        self.0.iter().any(|node| is_no_field(node) || below(node, &step).is_some())
    }

    /// Whether one has this very field, and does not just leave room for it.
    pub fn name(&self, field: &str) -> bool {
        self.0.iter().any(|node| node["properties"].get(field).is_some())
    }

    /// What to write in place of `field`.
    pub fn advice(&self, field: &str) -> Option<String> {
        let fields = self.0.iter().filter_map(|node| node["properties"].as_object()).flatten();
        let mut names: Vec<_> = fields.map(|(name, _)| name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        let deeper = || self.0.iter().find_map(|node| path_to(node, field));
        Some(match nearest(field, names.iter().copied()).map(String::from).or_else(deeper) {
            Some(right) => format!("did you mean `{right}`?"),
            None if self.0.iter().all(|node| node["type"] == "array") => "that is a list, so use exists or all".into(),
            None if (1..=MOST_LISTED).contains(&names.len()) => format!("use one of {}.", names.join(", ")),
            None => return None,
        })
    }
}

/// None where the schema rules it out.
fn below<'a>(node: &'a Value, step: &Step) -> Option<&'a Value> {
    let others = Some(&node["additionalProperties"]).filter(|it| it.is_object() || **it == true);
    let is_object = node["type"].as_str().is_none_or(|it| it == "object");
    let Step::Field(name) = step else { return node.get("items").or(others).or(is_object.then_some(&ANY)) };
    if node["x-kubernetes-embedded-resource"] == true && ["apiVersion", "kind", "metadata"].contains(&&**name) {
        return Some(&ANY);
    }
    let is_undescribed = !node["properties"].is_object() && is_object;
    node["properties"].get(name).or(others).or((node[OPEN] == true || is_undescribed).then_some(&ANY))
}

/// The shortest way down to a field of this name, through no list.
fn path_to(node: &Value, field: &str) -> Option<String> {
    let found = node["properties"].as_object()?.iter().filter_map(|(name, inner)| match name == field {
        true => Some(name.clone()),
        false => Some(format!("{name}.{}", path_to(inner, field)?)),
    });
    found.min_by_key(|path| path.split('.').count())
}
