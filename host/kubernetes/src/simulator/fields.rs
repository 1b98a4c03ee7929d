//! Reading and writing the JSON of API objects, whatever shape a user gave it.

use orchestrate_core::Name;
use serde_json::{Map, Value, json};

/// Every timestamp. Real time would make each run's objects differ from the last one's.
pub(super) const TIMESTAMP: &str = "2026-01-01T00:00:00Z";

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The empty string for anything but a string.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn filled(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.trim().is_empty())
}

/// Whether a list of a rule has `wanted` or the wildcard.
pub(super) fn covers(list: &Value, wanted: &str) -> bool {
    items(list).iter().any(|item| item == wanted || item == "*")
}

pub(super) fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    filled(&object["metadata"]["annotations"][key])
}

/// The map at `path`, replacing whatever else is in the way.
pub(super) fn map_at<'a>(mut value: &'a mut Value, path: &[&str]) -> &'a mut Map<String, Value> {
    fn as_map(value: &mut Value) -> &mut Map<String, Value> {
        if !value.is_object() {
            *value = Map::new().into();
        }
        value.as_object_mut().expect("it has just been made a map")
    }
    for key in path {
        value = as_map(value).entry(*key).or_insert(Value::Null);
    }
    as_map(value)
}

pub(super) fn set(object: &mut Value, parent: &[&str], key: &str, value: impl Into<Value>) {
    let fields = map_at(object, parent);
    match fields.get_mut(key) {
        Some(field) => *field = value.into(),
        None => drop(fields.insert(key.to_owned(), value.into())),
    }
}

pub(super) fn condition(kind: &str, holds: bool, reason: &str, message: &str) -> Value {
    json!({"type": kind, "status": if holds { "True" } else { "False" }, "reason": reason, "message": message})
}

/// Whether labels satisfy a `LabelSelector`. An absent one selects everything.
pub(super) fn selects(selector: &Value, labels: &Value) -> bool {
    let satisfied = |expression: &Value| {
        let label = labels.get(text(&expression["key"]));
        let listed = label.is_some_and(|label| items(&expression["values"]).contains(label));
        match text(&expression["operator"]) {
            "In" => listed,
            "NotIn" => !listed,
            "Exists" => label.is_some(),
            _ => label.is_none(),
        }
    };
    has_labels(labels, &selector["matchLabels"]) && items(&selector["matchExpressions"]).iter().all(satisfied)
}

pub(super) fn has_labels(labels: &Value, wanted: &Value) -> bool {
    wanted.as_object().into_iter().flatten().all(|(key, value)| labels.get(key) == Some(value))
}

/// The `LabelSelector` that a query such as `app=web,tier in (a,b),!canary` stands for.
pub(super) fn parse_selector(query: &str) -> Value {
    let mut inside_list = false;
    let terms = query.split(|character| {
        inside_list = (inside_list || character == '(') && character != ')';
        character == ',' && !inside_list
    });
    let expression = |term: &str| {
        let operators = [("!=", "NotIn"), ("==", "In"), ("=", "In"), (" notin", "NotIn"), (" in", "In")];
        let split = operators.iter().find_map(|(sign, operator)| Some((term.split_once(sign)?, operator)));
        match (split, term.strip_prefix('!')) {
            (Some(((key, values), operator)), _) => {
                let values: Vec<&str> = values.trim().trim_matches(['(', ')']).split(',').map(str::trim).collect();
                json!({"key": key.trim(), "operator": operator, "values": values})
            }
            (None, Some(key)) => json!({"key": key.trim(), "operator": "DoesNotExist"}),
            (None, None) => json!({"key": term, "operator": "Exists"}),
        }
    };
    let expressions: Vec<Value> = terms.map(str::trim).filter(|term| !term.is_empty()).map(expression).collect();
    json!({"matchExpressions": expressions})
}

/// Another object in the namespace of `near`.
pub(super) fn beside(near: &Name, group: &str, kind: &str, name: &str) -> Name {
    Name::new(group, kind, near.namespace.as_deref(), name)
}

pub(super) fn is(name: &Name, group: &str, kind: &str) -> bool {
    name.kind == kind && name.group == group
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_are_read_in_every_form() {
        let labels = json!({"app": "web", "tier": "a"});
        for (query, selected) in [
            ("", true),
            ("app=web,tier in (b, a),!canary", true),
            ("app==web,tier", true),
            ("app!=web", false),
            ("tier notin (a,b)", false),
            ("zone notin (a),zone!=b", true),
            ("zone", false),
        ] {
            assert_eq!(selects(&parse_selector(query), &labels), selected, "{query}");
        }
    }

    #[test]
    fn a_field_can_be_set_below_a_scalar() {
        let mut object = json!({"spec": 3});
        set(&mut object, &["spec", "to"], "name", "web");
        assert_eq!(object, json!({"spec": {"to": {"name": "web"}}}));
    }
}
