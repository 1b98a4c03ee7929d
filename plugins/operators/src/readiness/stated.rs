//! Readiness that the user states for a kind, under `[settings.operators.readiness]`.

use orchestrate_sdk::kubernetes::condition;
use orchestrate_sdk::prelude::*;

use super::state::{State, describe};

pub(crate) const SETTING: &str = "readiness";

/// An error for the first entry that makes no sense.
pub(crate) fn validate(context: &Context) -> Result<()> {
    let entries = context.settings().get(SETTING);
    if entries.exists() && !entries.is_object() {
        return Err(Error::new(format!("the setting {SETTING} must be a table with an entry for each Kind.group")));
    }
    let mut faults = entries.entries().filter_map(|(kind, entry)| Some((kind, fault_in(entry)?)));
    faults.next().map_or(Ok(()), |(kind, fault)| Err(Error::new(format!("the readiness stated for {kind} {fault}"))))
}

fn fault_in(entry: Field) -> Option<String> {
    let has = |key| entry.get(key).exists();
    let is_known = |key: &str| matches!(key, "condition" | "field" | "ready" | "failed" | "exists");
    let fault = match entry.entries().find(|(key, _)| !is_known(key)) {
        Some((key, value)) if value.is_object() => {
            return Some(format!("has the key {key}; put quotes around Kind.group"));
        }
        Some((key, _)) => {
            return Some(format!("has the unknown key {key}; use condition, field, ready, failed or exists"));
        }
        None if !has("condition") && !has("field") && !entry.get("exists").is_true() => {
            "needs a condition, a field, or exists = true"
        }
        None if has("exists") && entry.entries().count() > 1 => "cannot have anything beside exists",
        None if ["condition", "field"].into_iter().any(|key| has(key) && entry.get(key).text().is_none()) => {
            "needs text for its condition or field"
        }
        None if has("field") && values(entry.get("ready")).next().is_none() => {
            "needs the values of its field that mean ready"
        }
        None if !has("field") && (has("ready") || has("failed")) => "has values, but no field that holds them",
        None => return None,
    };
    Some(fault.into())
}

/// The entry for `Kind.group`, else for `Kind`.
pub(super) fn entry<'a>(seen: &'a Observation) -> Option<Field<'a>> {
    let entries = Some(seen.settings().get(SETTING)).filter(|entries| entries.exists())?;
    let resource = seen.subject();
    [entries.get(&resource.group_kind()), entries.get(resource.kind())].into_iter().find(|entry| entry.exists())
}

pub(super) fn judge(entry: Field, body: Field) -> State {
    let by_condition = entry.get("condition").text().map(|kind| {
        condition(body, kind).map_or_else(|| State::Waiting(format!("it has no {kind} condition yet")), State::of)
    });
    let by_field = entry.get("field").text().map(|path| {
        let field = body.at(path.trim_start_matches('.'));
        let is_among = |key| values(entry.get(key)).any(|value| value == field.scalar());
        match field.exists() {
            false => State::Waiting(format!("it has no {path} yet")),
            true if is_among("failed") => State::Failed(describe(field)),
            true => State::ready_if(is_among("ready"), describe(field)),
        }
    });
    super::state::worst(by_condition.into_iter().chain(by_field)).unwrap_or_else(|| State::Ready("it exists".into()))
}

/// One value or a list of them, as text.
fn values(field: Field<'_>) -> impl Iterator<Item = &str> {
    field.items().chain([field]).map(Field::scalar).filter(|value| !value.is_empty())
}
