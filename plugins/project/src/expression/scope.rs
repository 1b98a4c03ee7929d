//! The variables of an expression.

use std::collections::HashMap;
use std::time::UNIX_EPOCH;

use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelTimestamp};
use cel::common::value::Val;
use chrono::DateTime;
use orchestrate_sdk::prelude::*;

use super::{Selection, library};

pub(super) const SELF: &str = "self";
pub(super) const OLD_SELF: &str = "oldSelf";
pub(super) const NOW: &str = "now";

type Fields = HashMap<CelMapKey<'static>, Box<dyn Val>>;

pub(crate) struct Scope {
    variables: cel::Context<'static, 'static>,
    /// The names of the live fields that a saved object would not show.
    unsaved: Vec<String>,
    /// Whether `self` is a live body.
    is_live: bool,
}

impl Scope {
    /// `self` is the live body, or else the desired one.
    pub fn of_live(context: &Context, resource: &Resource) -> Self {
        Self::new(context, resource, resource.has_live())
    }

    /// `self` is the desired body, or else the live one.
    pub fn of_desired(context: &Context, resource: &Resource) -> Self {
        Self::new(context, resource, !resource.has_desired())
    }

    fn new(context: &Context, resource: &Resource, is_live: bool) -> Self {
        let body = if is_live { resource.live() } else { resource.desired() };
        let mut variables = cel::Context::with_env(library::environment());
        variables.add_variable_as_val(SELF, whole(resource, body));
        let seconds = context.now().and_then(|now| i64::try_from(now.duration_since(UNIX_EPOCH).ok()?.as_secs()).ok());
        if let Some(now) = seconds.and_then(|seconds| DateTime::from_timestamp(seconds, 0)) {
            variables.add_variable_as_val(NOW, Box::new(CelTimestamp::from(now.fixed_offset())));
        }
        let unknown = context.facts().get("unknown-fields").items().map(Field::scalar);
        let own = unknown.map(|it| it.strip_prefix(resource.kind()).and_then(|it| it.strip_prefix('.')).unwrap_or(it));
        Self { variables, unsaved: own.map(String::from).collect(), is_live }
    }

    /// Whether the field would be missing whatever the backend holds.
    pub(super) fn lacks(&self, selection: &Selection) -> bool {
        self.unsaved.contains(&selection.field) && selection.holders.iter().any(|it| self.is_live || it.is_old)
    }

    /// Adds the live body, where there is one.
    pub fn with_old_self(mut self, resource: &Resource) -> Self {
        if resource.has_live() {
            self.variables.add_variable_as_val(OLD_SELF, whole(resource, resource.live()));
        }
        self
    }

    pub(super) fn context(&self) -> &cel::Context<'static, 'static> {
        &self.variables
    }
}

/// With what a file may leave to the run, such as the namespace.
fn whole(resource: &Resource, body: Field) -> Box<dyn Val> {
    let mut top = fields(body);
    if resource.provider() == "kubernetes" {
        let mut metadata = fields(body.get("metadata"));
        let names = [("name", Some(resource.name())), ("namespace", resource.namespace())];
        metadata.extend(names.into_iter().filter_map(|(key, name)| Some((key.into(), text(name?)))));
        for key in ["labels", "annotations"] {
            metadata.entry(key.into()).or_insert_with(|| map(Fields::new()));
        }
        top.insert("metadata".into(), map(metadata));
    } else {
        top.entry("name".into()).or_insert_with(|| text(resource.name()));
    }
    map(top)
}

/// As for the API server, a field that is null is not there.
fn fields(object: Field) -> Fields {
    let present = object.entries().filter(|(_, field)| field.exists());
    present.map(|(key, field)| (key.to_owned().into(), value(field))).collect()
}

fn value(field: Field) -> Box<dyn Val> {
    if field.is_object() {
        return map(fields(field));
    }
    if field.is_list() {
        return Box::new(CelList::from(field.items().map(value).collect::<Vec<_>>()));
    }
    match field.to_value() {
        orchestrate_sdk::Value::String(string) => Box::new(CelString::from(string)),
        orchestrate_sdk::Value::Bool(flag) => Box::new(CelBool::from(flag)),
        orchestrate_sdk::Value::Number(number) => match number.as_i64() {
            Some(integer) => Box::new(CelInt::from(integer)),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        _ => Box::new(CelNull),
    }
}

fn map(fields: Fields) -> Box<dyn Val> {
    Box::new(CelMap::from(fields))
}

fn text(text: &str) -> Box<dyn Val> {
    Box::new(CelString::from(text.to_owned()))
}
