//! Passwords that the input draws at random. With no cluster to ask, each export has new ones.

use std::collections::HashMap;

use orchestrate_core::{Problem, Resource};
use serde_json::Value;

use super::object::Object;
use crate::release::{RELEASE, decoded};

/// On the Secret that holds a Template's generated values.
pub(super) const GENERATED: &str = "orchestrate-template/generated";

pub(super) fn problems(resources: &[Resource], read_again: &dyn Fn() -> Vec<Resource>) -> Vec<Problem> {
    let problem = |names: String, hint: &str| {
        let message = format!("each export draws new values for {names}, and Argo CD would overwrite those in use");
        Problem::error(message).hint(format!("{hint}; or, if none is in use yet, add --overwrite-secrets"))
    };
    let of_templates = resources.iter().filter_map(generated_parameters);
    let of_charts = drawn_by_charts(resources, read_again).into_iter();
    (of_templates.map(|names| problem(names, "give them with -p NAME=VALUE or --param-file")))
        .chain(of_charts.map(|names| problem(names, "give them as values, or have the chart use an existing Secret")))
        .collect()
}

fn generated_parameters(store: &Resource) -> Option<String> {
    let patterns: serde_json::Map<_, _> = serde_json::from_str(store.annotations.get(GENERATED)?).ok()?;
    Some(Vec::from_iter(patterns.keys().map(String::as_str)).join(", "))
}

/// For each object, the fields in which two renderings differ.
fn drawn_by_charts(resources: &[Resource], read_again: &dyn Fn() -> Vec<Resource>) -> Vec<String> {
    let first: Vec<_> = lasting_objects(resources).collect();
    let again = if first.is_empty() { Vec::new() } else { read_again() };
    let mut second = HashMap::<_, Vec<_>>::new();
    // A hook may share its name with another object.
    lasting_objects(&again).for_each(|it| second.entry(&it.resource.name).or_default().push(it.body.value()));
    let drawn = |object: Object<'_>| {
        let mut fields = Vec::new();
        differing("", object.body.value(), second.get(&object.resource.name)?, &mut fields);
        (!fields.is_empty()).then(|| format!("{} of {}", fields.join(", "), object.resource.id))
    };
    first.into_iter().filter_map(drawn).collect()
}

/// Adds the names of the fields that are in none of `others`. What is drawn in metadata only restarts pods.
fn differing<'a>(name: &'a str, value: &'a Value, others: &[&Value], found: &mut Vec<&'a str>) {
    match value {
        _ if name == "metadata" || others.contains(&value) => {}
        Value::Object(fields) => {
            for (key, field) in fields {
                let name = value["name"].as_str().filter(|_| key == "value").unwrap_or(key);
                differing(name, field, &Vec::from_iter(others.iter().map(|it| &it[key])), found);
            }
        }
        Value::Array(items) => {
            for (at, item) in items.iter().enumerate() {
                differing(name, item, &Vec::from_iter(others.iter().map(|it| &it[at])), found);
            }
        }
        _ if others.iter().any(|other| differs_by_clock(value, other)) => {}
        _ => found.extend((!found.contains(&name)).then_some(name)),
    }
}

/// Whether it holds the present time, and the other differs only in digits.
fn differs_by_clock(value: &Value, other: &Value) -> bool {
    let text = |it: &Value| it.as_str().map_or_else(|| it.to_string(), |it| decoded(it).unwrap_or_else(|| it.into()));
    let ([value, other], now) = ([value, other].map(text), jiff::Timestamp::now());
    let marks = [now.strftime("%Y").to_string(), (now.as_second() / 100_000).to_string()];
    let words = |text: &str| text.replace(|it: char| it.is_ascii_digit(), "");
    marks.iter().any(|mark| value.contains(mark) && other.contains(mark)) && words(&value) == words(&other)
}

/// Those of charts, less the hooks that only run.
fn lasting_objects(resources: &[Resource]) -> impl Iterator<Item = Object<'_>> {
    let objects =
        resources.iter().filter(|resource| resource.annotations.contains_key(RELEASE)).filter_map(Object::new);
    objects.filter(|object| object.phase.is_some() && !object.is("Job") && !object.is("Pod"))
}
