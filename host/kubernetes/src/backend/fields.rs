//! Shares an object's fields with its other managers.

use orchestrate_core::pointer_keys;
use serde_json::{Value, json};

use super::MANAGER;
use super::api::Cause;
use super::metadata::{Object, items, mapping_at};
use super::unchanged::is_our_apply;

pub(super) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The managers behind which there is a person: command lines, the web console, and the unknown first writer.
const PEOPLE: [&str; 7] = ["kubectl", "oc", "k9s", "Mozilla", "node-fetch", "before-first-apply", MANAGER];

/// Gives the fields at `pointers` their live values, so that an apply leaves them as they are.
pub(super) fn leave(desired: &mut Value, live: &Value, pointers: &[String]) {
    for pointer in pointers {
        copy(desired, live, &pointer_keys(pointer));
    }
}

fn copy(desired: &mut Value, live: &Value, path: &[String]) {
    let [key, rest @ ..] = path else { return };
    let (field, live) = match desired {
        Value::Object(fields) if rest.is_empty() && !live[key].is_null() => {
            (fields.entry(key).or_insert(Value::Null), &live[key])
        }
        Value::Object(fields) => {
            let Some(field) = fields.get_mut(key) else { return };
            (field, &live[key])
        }
        Value::Array(list) => {
            let Some((index, item)) = key.parse().ok().and_then(|index: usize| Some((index, list.get_mut(index)?)))
            else {
                return;
            };
            let counterpart = match item.get("name") {
                Some(name) => items(live).iter().find(|other| other["name"] == *name),
                None => live.get(index),
            };
            (item, counterpart.unwrap_or(&Value::Null))
        }
        _ => return,
    };
    match rest {
        [] if !live.is_null() => *field = live.clone(),
        _ => copy(field, live, rest),
    }
}

/// The manager in a conflict, whose message reads `conflict with "kubectl-edit" using v1`.
pub(super) fn rival(conflict: &Cause) -> &str {
    conflict.message.split('"').nth(1).unwrap_or_default()
}

/// Whether the field was changed by hand. Only an update has `using`; another applier's claim is deliberate.
pub(super) fn is_hand_edit(conflict: &Cause) -> bool {
    is_person(rival(conflict)) && conflict.message.contains(" using ")
}

fn is_person(manager: &str) -> bool {
    let manager = manager.trim_end_matches(".exe");
    PEOPLE.contains(&manager) || manager.starts_with("kubectl-")
}

/// Whether the conflict is over a list that is owned as a whole, and has a left field inside it. Whoever sets
/// that field owns the list, with no claim to the rest of it.
pub(super) fn encloses_left_field(conflict: &Cause, pointers: &[String]) -> bool {
    let prefix = format!("{}/", conflict.field.replace('.', "/"));
    pointers.iter().any(|pointer| pointer.starts_with(&prefix))
}

/// The patch of `managedFields` that ends the claims of earlier writers. None where there is nothing to end.
///
/// The fields of a client-side apply become ours, so that those which the input no longer has are removed. Argo CD and
/// others apply in that way too, and theirs are taken only `from_tools`. Whoever wrote one of the `marks` of an adopted
/// object stops managing it, or it would share each of our fields, and keep those that the input later drops.
pub(super) fn takeover(live: &Value, from_tools: bool, marks: &[String]) -> Option<Value> {
    let is_client_side = |entry: &Value| {
        let annotations = &entry["fieldsV1"]["f:metadata"]["f:annotations"];
        entry["operation"] == "Update"
            && annotations.get(format!("f:{LAST_APPLIED}")).is_some()
            && (from_tools || entry["manager"].as_str().is_some_and(is_person))
    };
    let marks_of = |entry: &Value| {
        let paths = marks.iter().map(|mark| Vec::from_iter(pointer_keys(mark).iter().map(|key| format!("f:{key}"))));
        let owned = paths.filter(|path| path.iter().fold(&entry["fieldsV1"], |set, key| &set[key]).is_object());
        let sets = owned.map(|path| path.iter().rfold(json!({}), |below, key| json!({key: below})));
        sets.filter(|_| entry["manager"] != MANAGER).collect::<Vec<_>>()
    };
    let is_ended = |entry: &&Value| is_client_side(entry) || !marks_of(entry).is_empty();
    let others = live.managers().iter().filter(|entry| !is_our_apply(entry));
    let (ended, mut entries): (Vec<_>, Vec<_>) = others.partition(is_ended);
    let first = *ended.first()?;
    let fresh = || json!({"apiVersion": first["apiVersion"], "fieldsType": "FieldsV1", "fieldsV1": {}});
    let mut ours = live.managers().iter().find(|entry| is_our_apply(entry)).cloned().unwrap_or_else(fresh);
    for entry in ended {
        marks_of(entry).iter().for_each(|set| unite(&mut ours["fieldsV1"], set));
        if is_client_side(entry) && entry["apiVersion"] == ours["apiVersion"] {
            unite(&mut ours["fieldsV1"], &entry["fieldsV1"]);
        }
    }
    (ours["manager"], ours["operation"]) = (MANAGER.into(), "Apply".into());
    entries.push(&ours);
    Some(json!({"metadata": {"resourceVersion": live.version(), "managedFields": entries}}))
}

fn unite(set: &mut Value, other: &Value) {
    for (part, below) in other.as_object().into_iter().flatten() {
        unite(mapping_at(set, &[]).entry(part).or_insert_with(|| json!({})), below);
    }
}

/// Removes from `object` what a takeover would: the fields of the last client-side apply that are not wanted.
pub(super) fn drop_unwanted(object: &mut Value, last_applied: &Value, desired: &Value) {
    match (object, last_applied) {
        (Value::Object(fields), Value::Object(last)) => fields.retain(|key, field| {
            let Some(last) = last.get(key) else { return true };
            drop_unwanted(field, last, &desired[key]);
            desired.get(key).is_some() || field.as_object().is_some_and(|rest| !rest.is_empty())
        }),
        (Value::Array(list), Value::Array(last)) => list.retain_mut(|item| {
            let name = item["name"].clone();
            let namesake = |other: &&Value| name.is_string() && other["name"] == name;
            match (last.iter().find(namesake), items(desired).iter().find(namesake)) {
                (Some(last), Some(wanted)) => drop_unwanted(item, last, wanted),
                (Some(_), None) => return false,
                (None, _) => {}
            }
            true
        }),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn left_fields_follow_an_item_by_its_name_and_stay_where_nothing_is_live() {
        let mut desired = json!({"list": [{"name": "new", "image": " "}, {"name": "web", "image": " "}], "host": "a"});
        let live = json!({"list": [{"name": "web", "image": "web@sha256:1"}], "replicas": 4});
        let pointers = ["/list/0/image", "/list/1/image", "/list/7/image", "/host", "/replicas", "/no/such", ""];
        leave(&mut desired, &live, &pointers.map(String::from));
        let list = json!([{"name": "new", "image": " "}, {"name": "web", "image": "web@sha256:1"}]);
        assert_eq!(desired, json!({"list": list, "host": "a", "replicas": 4}));
    }
}
