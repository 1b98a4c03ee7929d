//! Leaves fields of the manifest to those who are meant to set them.

use orchestrate_core::backend::FieldRule;
use orchestrate_core::{Body, pointer_keys};
use serde_json::Value;

use super::evidence;
use super::field_set::{Path, find, has_below, held_by, path_of};
use super::metadata::{Object, items};
use super::write::Update;

/// Gives the fields at `pointers` their live values, so that an apply leaves them as they are.
pub(super) fn leave(desired: &mut Value, live: &Value, pointers: &[String]) {
    for pointer in pointers {
        copy(desired, live, &pointer_keys(pointer));
    }
}

fn copy(desired: &mut Value, live: &Value, path: &[String]) {
    let [key, rest @ ..] = path else { return };
    let follow = |field: &mut Value, live: &Value| match rest {
        [] if !live.is_null() => *field = live.clone(),
        _ => copy(field, live, rest),
    };
    match desired {
        Value::Object(fields) if key == "*" => fields.iter_mut().for_each(|(key, field)| follow(field, &live[key])),
        Value::Object(fields) if rest.is_empty() && !live[key].is_null() => {
            fields.insert(key.clone(), live[key].clone());
        }
        Value::Object(fields) => fields.get_mut(key).into_iter().for_each(|field| follow(field, &live[key])),
        Value::Array(list) => {
            for (index, item) in list.iter_mut().enumerate() {
                if key == "*" || key.parse().map_or(item["name"] == **key, |wanted: usize| wanted == index) {
                    let counterpart = match item.get("name") {
                        Some(name) => items(live).iter().find(|other| other["name"] == *name),
                        None => live.get(index),
                    };
                    follow(item, counterpart.unwrap_or(&Value::Null));
                }
            }
        }
        _ => {}
    }
}

/// Gives the manifest's lists the live items that a controller has added.
pub(super) fn keep_added_items(desired: &mut Value, live: &Value, rules: &[(String, FieldRule)]) {
    for (pointer, rule) in rules {
        let Some(Value::Array(list)) = desired.pointer_mut(pointer) else { continue };
        let added: Vec<_> = added_items(live, pointer, rule).filter(|item| !list.contains(item)).cloned().collect();
        list.extend(added);
    }
}

pub(super) fn added_items<'a>(live: &'a Value, pointer: &str, rule: &'a FieldRule) -> impl Iterator<Item = &'a Value> {
    let is_added = move |item: &&Value| match (rule, item["name"].as_str()) {
        (FieldRule::AddedItem(pattern), Some(name)) => {
            name.len() == pattern.len() && pattern.bytes().zip(name.bytes()).all(|(a, b)| a == b || a == b'?')
        }
        _ => false,
    };
    live.pointer(pointer).map_or(&[][..], items).iter().filter(is_added)
}

/// Whether a field, as the server spells it, is a list that is owned as a whole, and has a left field inside it. Whoever sets
/// that field owns the list, with no claim to the rest of it.
pub(super) fn encloses_left_field(field: &str, pointers: &[String]) -> bool {
    let prefix = format!("{}/", field.replace('.', "/"));
    pointers.iter().any(|pointer| pointer.starts_with(&prefix))
}

/// The fields of `manifest` whose values were only to begin with, each with the manager that has replaced it.
///
/// A start value is one that a rule names, or a blank. So is any that the object's own controller has replaced, for
/// as long as the file is the one that was applied.
pub(super) fn replaced_start_values<'b>(update: &Update<'_>, manifest: &Value, live: &'b Body) -> Vec<(Path, &'b str)> {
    let (is_forced, mut replaced) = (update.cluster.run().takes_over, Vec::new());
    for entry in update.other_writers(live) {
        let (held, manager) = (held_by(entry), entry["manager"].as_str().unwrap_or_default());
        let reports_status = |other: &Value| other["manager"] == manager && other["subresource"] == "status";
        let is_controller = live.managers().iter().any(reports_status) && evidence::was_applied_to(update, live);
        for path in held.iter().filter(|path| !has_below(&held, path)) {
            let Some((wanted, present)) = find(manifest, path).zip(find(live.value(), path)) else { continue };
            // Such a claim may be only to the mapping, and not to the keys that we put in it.
            let is_shared = || live.managers().iter().any(|other| has_below(&held_by(other), path));
            let is_blank = wanted == "" || wanted.as_array().is_some_and(Vec::is_empty);
            let is_start_value =
                (!is_forced && (is_blank || is_controller)) || update.has_rule(path, live, &FieldRule::StartValue);
            if wanted != present && is_start_value && !is_shared() {
                replaced.push((path.clone(), manager));
            }
        }
    }
    replaced
}

/// The fields that the server has put back after somebody dropped them, and that so have no manager.
pub(super) fn restored_fields(update: &Update<'_>, live: &Body) -> Vec<Path> {
    let resets = update.handling.field_rules.iter().filter_map(|(pointer, rule)| match rule {
        FieldRule::Reset(value) if live.value().pointer(pointer)? != value => Some(path_of(&pointer_keys(pointer))),
        _ => None,
    });
    let is_managed = |path: &Path| live.managers().iter().any(|entry| held_by(entry).contains(path));
    resets.filter(|path| !is_managed(path) && !update.is_left(path, live)).collect()
}

/// The field whose live value only a new object would be rid of.
pub(super) fn immutable_field<'a>(update: &'a Update<'_>, live: &Body) -> Option<&'a str> {
    let is_as_judged = update.resource.live.as_ref().is_some_and(|judged| judged.uid() == live.uid());
    let mut rules = update.handling.field_rules.iter().filter(|(_, rule)| *rule == FieldRule::Immutable);
    let field = rules.find(|(pointer, _)| is_as_judged && !update.handling.leave_fields.contains(pointer));
    field.map(|(pointer, _)| pointer.as_str())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn left_fields_follow_an_item_by_its_name_and_stay_where_nothing_is_live() {
        let file = json!({"list": [{"name": "new", "image": " "}, {"name": "web", "image": " "}], "host": "a"});
        let live = json!({"list": [{"name": "web", "image": "web@sha256:1"}], "replicas": 4});
        let list = json!([{"name": "new", "image": " "}, {"name": "web", "image": "web@sha256:1"}]);
        for image in ["/list/1/image", "/list/web/image", "/list/*/image", "/*/*/image"] {
            let pointers = ["/list/0/image", image, "/list/7/image", "/host", "/replicas", "/no/such", ""];
            let mut desired = file.clone();
            leave(&mut desired, &live, &pointers.map(String::from));
            assert_eq!(desired, json!({"list": list, "host": "a", "replicas": 4}), "{image}");
        }
    }
}
