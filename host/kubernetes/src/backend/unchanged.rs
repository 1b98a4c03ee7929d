//! Tells, with no request, that an apply would change nothing.
//!
//! The server records which fields our last apply set, and takes a field from that record when someone else
//! changes it. So an apply changes nothing when the record names exactly the fields that are wanted, and each
//! has the wanted value. Any doubt counts as a change, which costs one request.

use serde_json::{Map, Value, json};

use super::MANAGER;
use super::catalog::is_built_in;
use super::metadata::{Object, items};
use super::quantity;
use crate::object::group_of;

/// Built-in fields that the server stores by leaving them out when they are false, zero or empty.
const PLAIN: [&str; 19] = [
    "annotations",
    "apiGroup",
    "binaryData",
    "data",
    "effect",
    "hostIPC",
    "hostNetwork",
    "hostPID",
    "initialDelaySeconds",
    "labels",
    "matchLabels",
    "minReadySeconds",
    "nodeSelector",
    "paused",
    "publishNotReadyAddresses",
    "readOnly",
    "stdin",
    "tty",
    "value",
];

/// Built-in mappings that are shared key by key, so that an empty one asks for nothing.
const SHARED: [&str; 6] = ["annotations", "labels", "resources", "securityContext", "strategy", "updateStrategy"];

/// With `leaves_fields`, a field that has the wanted value need not be ours.
pub(super) fn is_unchanged(desired: &Value, live: &Value, leaves_fields: bool) -> bool {
    let ours = live.managers().iter().find(|entry| is_our_apply(entry));
    if ours.is_some_and(|entry| entry["apiVersion"] != desired["apiVersion"]) {
        return false;
    }
    let owned = ours.map_or(&Value::Null, |entry| &entry["fieldsV1"]);
    let is_built_in = is_built_in(group_of(desired["apiVersion"].as_str().unwrap_or_default()));
    let comparison = Comparison { is_built_in, leaves_fields, has_quantities: false };
    let (Some(fields), Some(metadata)) = (desired.as_object(), desired["metadata"].as_object()) else { return false };
    comparison.mapping(fields, live, owned, &["apiVersion", "kind", "metadata"])
        && Comparison { is_built_in: true, ..comparison }.mapping(
            metadata,
            &live["metadata"],
            &owned["f:metadata"],
            &["name", "namespace"],
        )
}

pub(super) fn is_our_apply(entry: &Value) -> bool {
    entry["manager"] == MANAGER && entry["operation"] == "Apply" && entry["subresource"].is_null()
}

/// Whether the live object has every wanted value, whoever set it.
pub(super) fn satisfies(live: &Value, desired: &Value) -> bool {
    match (desired, live) {
        (Value::Object(fields), _) => fields.iter().all(|(key, field)| satisfies(&live[key], field)),
        (Value::Array(wanted), Value::Array(present)) => {
            wanted.len() == present.len() && wanted.iter().zip(present).all(|(wanted, live)| satisfies(live, wanted))
        }
        (_, Value::Null) => is_blank(desired),
        _ => desired.is_null() || desired == live,
    }
}

#[derive(Clone, Copy)]
struct Comparison {
    is_built_in: bool,
    leaves_fields: bool,
    has_quantities: bool,
}

impl Comparison {
    fn field(&self, desired: &Value, live: &Value, owned: &Value) -> bool {
        let has_parts = parts(owned).next().is_some();
        match desired {
            Value::Object(fields) if has_parts => self.mapping(fields, live, owned, &[]),
            Value::Array(wanted) if has_parts => self.list(wanted, items(live), owned),
            _ if has_parts => false,
            // An empty list of items that are recorded one by one leaves no record.
            _ if is_empty(desired) && (self.is_built_in || desired.is_array()) && desired == live => true,
            _ if is_empty(desired) && self.is_built_in && live.is_null() => true,
            _ if owned.is_null() => self.leaves_fields && self.whole(desired, live),
            _ => self.whole(desired, live) || (self.is_built_in && live.is_null() && desired == ""),
        }
    }

    fn entry(&self, key: &str, desired: &Value, live: &Value, owned: &Value) -> bool {
        let is_left_out = is_stored_as_nothing(key, desired) && live.is_null();
        let asks_for_nothing = SHARED.contains(&key) && is_blank(desired) && parts(owned).next().is_none();
        (self.is_built_in && (is_left_out || asks_for_nothing)) || self.below(key).field(desired, live, owned)
    }

    fn below(&self, key: &str) -> Self {
        let has_quantities = self.has_quantities || (self.is_built_in && quantity::HOLDERS.contains(&key));
        Self { has_quantities, ..*self }
    }

    fn mapping(&self, desired: &Map<String, Value>, live: &Value, owned: &Value, skipped: &[&str]) -> bool {
        let is_wanted = |part: &str| part.strip_prefix("f:").is_some_and(|key| desired.contains_key(key));
        let mut fields = desired.iter().filter(|(key, _)| !skipped.contains(&key.as_str()));
        parts(owned).all(|(part, _)| is_wanted(part))
            && fields.all(|(key, field)| {
                // A manifest that a program wrote often has one, and the server ignores it.
                (key == "creationTimestamp" && field.is_null())
                    || self.entry(key, field, &live[key], &owned[format!("f:{key}")])
            })
    }

    /// A list whose items are recorded one by one, by key (`k:`) or by value (`v:`).
    fn list(&self, desired: &[Value], live: &[Value], owned: &Value) -> bool {
        let mut ours = Vec::new();
        for (part, owned) in parts(owned) {
            let Some(Ok(key)) = part.get(2..).map(serde_json::from_str::<Value>) else { return false };
            let Some(position) = live.iter().position(|item| satisfies(item, &key)) else { return false };
            ours.push((position, owned));
        }
        ours.sort_by_key(|&(position, _)| position);
        ours.len() == desired.len()
            && desired.iter().zip(ours).all(|(item, (position, owned))| self.field(item, &live[position], owned))
    }

    fn whole(&self, desired: &Value, live: &Value) -> bool {
        match (desired, live) {
            (Value::Object(wanted), Value::Object(present)) => wanted
                .keys()
                .chain(present.keys().filter(|key| !wanted.contains_key(*key)))
                .all(|key| match (wanted.get(key), present.get(key)) {
                    (Some(wanted), Some(present)) => self.below(key).whole(wanted, present),
                    (Some(only), None) => self.is_built_in && (is_empty(only) || is_stored_as_nothing(key, only)),
                    (None, only) => self.is_built_in && only.is_some_and(|value| is_default(key, value)),
                }),
            (Value::Array(wanted), Value::Array(present)) => {
                wanted.len() == present.len() && wanted.iter().zip(present).all(|(a, b)| self.whole(a, b))
            }
            _ => desired == live || (self.has_quantities && quantity::are_equal(desired, live)),
        }
    }
}

/// Whether the server fills this in, inside built-in fields that it records only as a whole.
fn is_default(key: &str, value: &Value) -> bool {
    match key {
        "apiGroup" => value == "" || value == "rbac.authorization.k8s.io",
        "apiVersion" => value == "v1",
        "creationTimestamp" => value.is_null(),
        "divisor" => value == "0",
        "expirationSeconds" => value == 3600,
        "kind" => value == "PersistentVolumeClaim",
        "protocol" => value == "TCP",
        "scope" => value == "*",
        "status" => *value == json!({"phase": "Pending"}),
        "volumeMode" => value == "Filesystem",
        _ => false,
    }
}

fn is_stored_as_nothing(key: &str, value: &Value) -> bool {
    PLAIN.contains(&key) && is_blank(value)
}

/// The recorded fields or items below one, without the mark for the field itself.
fn parts(owned: &Value) -> impl Iterator<Item = (&String, &Value)> {
    owned.as_object().into_iter().flatten().filter(|(part, _)| *part != ".")
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty)
}

fn is_blank(value: &Value) -> bool {
    is_empty(value) || value.as_object().is_some_and(Map::is_empty) || *value == "" || *value == false || *value == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn desired(spec: Value) -> Value {
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec})
    }

    fn live() -> Value {
        let owned = json!({"f:spec": {
            "f:nodeSelector": {},
            "f:env": {r#"k:{"name":"A"}"#: {".": {}, "f:name": {}, "f:value": {}}, r#"k:{"name":"B"}"#: {".": {}, "f:name": {}}},
        }});
        json!({
            "metadata": {"managedFields": [{"manager": MANAGER, "operation": "Apply", "apiVersion": "v1", "fieldsV1": owned}]},
            "spec": {
                "nodeSelector": {"disk": "ssd", "zone": "a"},
                "env": [{"name": "A", "value": "1"}, {"name": "INJECTED"}, {"name": "B"}],
                "dnsPolicy": "ClusterFirst",
            },
        })
    }

    #[test]
    fn only_the_same_fields_with_the_same_values_are_unchanged() {
        let selector = json!({"disk": "ssd", "zone": "a"});
        let (a, b) = (json!({"name": "A", "value": "1"}), json!({"name": "B"}));
        assert!(is_unchanged(&desired(json!({"nodeSelector": selector, "env": [a, b]})), &live(), false));
        let changes = [
            ("a dropped field", json!({"env": [a, b]})),
            ("a dropped key of a whole", json!({"nodeSelector": {"disk": "ssd"}, "env": [a, b]})),
            ("a dropped item", json!({"nodeSelector": selector, "env": [a]})),
            ("another order", json!({"nodeSelector": selector, "env": [b, a]})),
            ("another value", json!({"nodeSelector": selector, "env": [{"name": "A", "value": "2"}, b]})),
            ("a field to own", json!({"nodeSelector": selector, "env": [a, b], "dnsPolicy": "ClusterFirst"})),
            ("a new zero", json!({"nodeSelector": selector, "env": [a, b], "enableServiceLinks": false})),
        ];
        for (change, spec) in changes {
            assert!(!is_unchanged(&desired(spec), &live(), false), "{change}");
        }
    }
}
