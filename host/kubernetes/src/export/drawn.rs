//! Passwords that the input draws at random. With no cluster to ask, each export has new ones.

use std::collections::HashMap;

use orchestrate_core::{Problem, Resource};
use serde_json::Value;

use super::object::Object;
use crate::release::RELEASE;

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

/// For each Secret, the keys in which two renderings differ.
fn drawn_by_charts(resources: &[Resource], read_again: &dyn Fn() -> Vec<Resource>) -> Vec<String> {
    let first: Vec<_> = secrets_of_charts(resources).collect();
    let again = if first.is_empty() { Vec::new() } else { read_again() };
    let mut second = HashMap::<_, Vec<_>>::new();
    // A hook may share its name with another Secret.
    secrets_of_charts(&again).for_each(|it| second.entry(&it.resource.name).or_default().push(it.body.value()));
    let drawn = |secret: Object<'_>| {
        let (body, others) = (secret.body.value(), second.get(&secret.resource.name)?);
        let differs = |field: &str, key: &str, value: &Value| others.iter().all(|other| other[field][key] != *value);
        let keys = ["data", "stringData"].into_iter().flat_map(|field| {
            let entries = body[field].as_object().into_iter().flatten();
            entries.filter(move |(key, value)| differs(field, key, value)).map(|(key, _)| key.as_str())
        });
        let keys = Vec::from_iter(keys).join(", ");
        (!keys.is_empty()).then(|| format!("{keys} of {}", secret.resource.id))
    };
    first.into_iter().filter_map(drawn).collect()
}

fn secrets_of_charts(resources: &[Resource]) -> impl Iterator<Item = Object<'_>> {
    let objects =
        resources.iter().filter(|resource| resource.annotations.contains_key(RELEASE)).filter_map(Object::new);
    objects.filter(|object| object.is("Secret") && object.phase.is_some())
}
