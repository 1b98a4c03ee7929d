//! OpenShift Templates, processed as `oc process --local` does.
//!
//! The one difference is generated values. `oc` draws them anew each time, which changes a database's password
//! on the second run. Here they are placeholders until [`settle_generated`] has seen the cluster.

mod expression;
mod settle;
mod store;
mod substitute;

use std::collections::{BTreeMap, HashSet};

use orchestrate_core::{Origin, Problem, Reading};
use orchestrate_input::locate;
use serde_json::Value;

use self::expression::Expression;
pub(crate) use self::settle::settle_generated;
use self::store::Store;
pub(super) use self::store::holds_placeholder;
use self::substitute::{Filling, Substitution};
use super::manifest::{flatten, remove_namespace};
use super::validate::{describe, items, not_text};
use super::{Reader, legacy, mark_lenient};
use crate::object::{is_credential, text_at};

const MOST_PARAMETERS: usize = 2_000;

pub(super) fn is_template(object: &Value) -> bool {
    object["kind"] == "Template" && object["apiVersion"] == "template.openshift.io/v1"
}

pub(super) fn read(reader: &Reader, mut template: Value, origin: &Origin, namespace: &str, reading: &mut Reading) {
    if items(&template["parameters"]).count() > MOST_PARAMETERS {
        let problem = Problem::error(format!("this Template has more than the limit of {MOST_PARAMETERS} parameters"));
        return reading.problems.push(problem.at(origin.clone()).without_snippet());
    }
    let mut store = Store::new(&template, &reader.options.parameters);
    let mut problems = shape_problems(&template);
    let values = values(reader, &template, &mut store, &mut problems);
    if !problems.is_empty() {
        return reading.problems.extend(problems.into_iter().map(|problem| problem.at(origin.clone())));
    }
    let substitution = Substitution { values: &values, expansion: &reader.expansion };
    let [mut objects, mut labels, mut message] = ["objects", "labels", "message"].map(|key| template[key].take());
    objects.as_array_mut().into_iter().flatten().for_each(drop_literal_namespace);
    if let Err(message) = [&mut objects, &mut labels, &mut message].into_iter().try_for_each(|v| substitution.apply(v))
    {
        return reading.problems.push(Problem::error(message).at(origin.clone()).without_snippet());
    }
    let mut flat = Vec::new();
    if !objects.is_null() {
        flatten(objects, locate(origin, "/objects"), &mut |object, origin| flat.push((object, origin)));
    }
    if flat.is_empty() {
        reading.problems.push(Problem::warning("this Template has no objects").at(origin.clone()).without_snippet());
        let gap = orchestrate_core::Gap::new("this Template has no objects").at(origin.clone());
        reading.gaps.push(gap.hint("restore them; if it is meant to have none, remove it"));
    }
    if let Err(message) = reader.expansion.spend(flat.len().saturating_mul(labels.to_string().len())) {
        return reading.problems.push(Problem::error(message).at(locate(origin, "/labels")).without_snippet());
    }

    let mut resources = Vec::new();
    for (mut object, origin) in flat {
        legacy::add_group(&mut object);
        add_labels(&mut object, &labels);
        resources.extend(reader.resource(object, origin, namespace, &mut reading.problems));
    }
    reading.notes.extend(message.as_str().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned));
    if let Some(secret) = store.secret(&mut resources, namespace) {
        let secret = reader.resource(secret, locate(origin, "/parameters"), namespace, &mut reading.problems);
        reading.notes.extend(secret.iter().map(|secret| format!("Generated values are kept in {}.", secret.id)));
        reading.resources.extend(secret);
    }
    mark_lenient(&mut resources);
    reading.resources.extend(resources);
}

fn shape_problems(template: &Value) -> Vec<Problem> {
    let wrong = |key: &str, wanted: &str, fits: fn(&Value) -> bool| {
        let message = format!("a Template's {key} must be {wanted}, not {}", describe(&template[key]));
        let problem = Problem::error(message).in_field(format!("/{key}")).without_snippet();
        (!template[key].is_null() && !fits(&template[key])).then_some(problem)
    };
    let problems = [
        wrong("objects", "a list", Value::is_array),
        wrong("parameters", "a list", Value::is_array),
        wrong("labels", "a mapping", Value::is_object),
    ];
    problems.into_iter().flatten().collect()
}

fn values(
    reader: &Reader,
    template: &Value,
    store: &mut Store,
    problems: &mut Vec<Problem>,
) -> BTreeMap<String, Filling> {
    let objects = items(&template["objects"]).map(|(_, object)| &object["metadata"]);
    let names: HashSet<_> =
        objects.filter(|metadata| metadata["generateName"].is_null()).map(|it| text_at(it, "/name")).collect();
    let mut values = BTreeMap::new();
    for (index, parameter) in items(&template["parameters"]) {
        let name = text_at(parameter, "/name");
        reader.learnt().declared_parameters.insert(name.into());
        // Many Templates do not mark it, but an object cannot do without its name.
        let is_required = parameter["required"] == true || names.contains(format!("${{{name}}}").as_str());
        match value_of(parameter, reader.options.parameters.get(name), is_required, store) {
            Ok(value) => {
                if is_credential(name, &value.text) || !text_at(parameter, "/generate").is_empty() {
                    reader.secrets.add(&value.text);
                }
                values.insert(name.into(), value);
            }
            Err(problem) => {
                let field = format!("/parameters/{index}{}", problem.field.as_deref().unwrap_or_default());
                // The parameters around it may have passwords for defaults.
                problems.push(problem.in_field(field).without_snippet());
            }
        }
    }
    values
}

fn value_of(parameter: &Value, given: Option<&str>, is_required: bool, store: &mut Store) -> Result<Filling, Problem> {
    let name = text_at(parameter, "/name");
    if name.is_empty() {
        return Err(Problem::error("this parameter has no name"));
    }
    let value = match (given, &parameter["value"], text_at(parameter, "/generate")) {
        (Some(given), ..) => given.into(),
        (_, Value::String(value), _) if !value.is_empty() => value.clone(),
        (_, Value::String(_) | Value::Null, "") => String::new(),
        (_, Value::String(_) | Value::Null, "expression") => {
            let from = text_at(parameter, "/from");
            let expression = Expression::parse(from)
                .map_err(|why| Problem::error(format!("{name} cannot be generated: {why}")).in_field("/from"))?;
            if expression.is_random() {
                let text = store.placeholder(name, from);
                return Ok(Filling { bytes: text.len().max(expression.length()), text });
            }
            from.into()
        }
        (_, Value::String(_) | Value::Null, other) => {
            let problem = Problem::error(format!("{name} has the unknown generator {other:?}"));
            return Err(problem.in_field("/generate").hint("the only one is `expression`"));
        }
        (_, other, _) => return Err(not_text(&format!("the value of {name}"), other, "/value".into())),
    };
    if value.is_empty() && is_required {
        let about = text_at(parameter, "/description").lines().next().map(|line| format!(" ({line})"));
        let problem = Problem::error(format!("the required parameter {name} has no value"));
        return Err(problem.hint(format!("give it with -p {name}=VALUE{}", about.unwrap_or_default())));
    }
    Ok(value.into())
}

/// A Template goes where it is sent, unless a parameter says where.
fn drop_literal_namespace(object: &mut Value) {
    if !text_at(object, "/metadata/namespace").contains("${") {
        remove_namespace(object);
    }
}

fn add_labels(object: &mut Value, labels: &Value) {
    let Some(labels) = labels.as_object().filter(|labels| !labels.is_empty()) else { return };
    let Some(Value::Object(metadata)) = object.get_mut("metadata") else { return };
    match metadata.entry("labels").or_insert(Value::Null) {
        Value::Object(own) => own.extend(labels.clone()),
        none @ Value::Null => *none = labels.clone().into(),
        _ => {}
    }
}
