//! Tells, with no request, that this very manifest was applied and that the object has not changed since.
//!
//! The server records which fields our last apply set, and takes a field from that record when someone else changes
//! or removes it. It does not record the values, and may store others than were sent: `1` for `1000m`, nothing for
//! `false`, or what a webhook prefers. So each write leaves a digest of the manifest in an annotation. Where the digest
//! is this manifest's, a field that we still hold is as we applied it. Anywhere else it must be equal to the letter.
//! A doubt costs a dry run.

use orchestrate_core::{Body, MASK};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::field_set::{Key, has_parts, parts};
use super::managers::our_apply;
use super::manifest::{null_fields, remove_field};
use super::metadata::{Object, is_zero, items, mapping_at};
use super::write::Update;
use crate::object::APPLIED;

/// What the digest covers. Secrets are masked, or the digest would let its reader test guesses.
fn digested<'a>(update: &'a Update<'_>) -> &'a Value {
    update.digested.get_or_init(|| {
        let text = update.resource.desired.as_ref().map(|body| body.masked_json(&update.cluster.server.secrets));
        let mut file = text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        mapping_at(&mut file, &["metadata"]).retain(|key, _| key != "name" && key != "namespace");
        file
    })
}

/// The digest of the file's object, when it is sent with those of its nulls that `object` has a field for.
pub(super) fn digest_for(update: &Update<'_>, object: &Value) -> String {
    let mut nulls = if update.is_built_in() { Vec::new() } else { null_fields(update.wanted()) };
    nulls.retain(|pointer| object.pointer(pointer).is_some() && !pointer.starts_with("/metadata/"));
    let text = format!("{}{}", digested(update), json!([update.handling.leave_fields, nulls]));
    hex::encode(&Sha256::digest(text)[..16])
}

pub(super) fn was_applied_to(update: &Update<'_>, live: &Body) -> bool {
    let annotations = our_apply(live).map(|entry| &entry["fieldsV1"]["f:metadata"]["f:annotations"]);
    annotations.is_some_and(|held| held.get(format!("f:{APPLIED}")).is_some())
        && live.annotation(APPLIED).is_some_and(|digest| digest == digest_for(update, live.value()))
}

pub(super) fn is_unchanged(update: &Update<'_>, live: &Body) -> bool {
    let mut manifest = update.body_over(Some(live));
    let Some(entry) = our_apply(live).filter(|entry| entry["apiVersion"] == manifest["apiVersion"]) else {
        return is_bare(&manifest, live) && !update.has_leftovers(live);
    };
    let (held, was_applied) = (&entry["fieldsV1"], was_applied_to(update, live));
    if was_applied {
        for null in null_fields(&manifest).iter().filter(|pointer| live.value().pointer(pointer).is_none()) {
            remove_field(&mut manifest, null);
        }
        // A kind with a status of its own ignores the one that it is sent.
        if held.get("f:status").is_none() {
            mapping_at(&mut manifest, &[]).remove("status");
        }
    }
    if let Some(digest) = live.annotation(APPLIED) {
        mapping_at(&mut manifest, &["metadata", "annotations"]).insert(APPLIED.into(), digest.into());
    }
    mapping_at(&mut manifest, &[]).retain(|key, _| key != "apiVersion" && key != "kind");
    mapping_at(&mut manifest, &["metadata"]).retain(|key, _| key != "name" && key != "namespace");
    let comparison = Comparison {
        is_built_in: update.is_built_in(),
        may_be_shared: was_applied || !update.handling.leave_fields.is_empty(),
    };
    let applied = was_applied.then(|| digested(update));
    let sets: Vec<_> = live.managers().iter().map(|entry| &entry["fieldsV1"]).collect();
    comparison.field(&manifest, applied, Some(live.value()), &Held { ours: held, all: sets })
        && !update.has_leftovers(live)
}

/// Whether a manifest has only a name, and the object nothing that a manifest could have set. Applying such a
/// one leaves no record.
fn is_bare(manifest: &Value, live: &Body) -> bool {
    let has_only = |value: &Value, keys: &[&str]| {
        value.as_object().is_some_and(|fields| fields.keys().all(|key| keys.contains(&key.as_str())))
    };
    our_apply(live).is_none()
        && has_only(manifest, &["apiVersion", "kind", "metadata"])
        && has_only(&manifest["metadata"], &["name", "namespace"])
        && live.annotation(APPLIED).is_none()
}

/// The parts of the managers' sets for one field.
struct Held<'a> {
    ours: &'a Value,
    all: Vec<&'a Value>,
}

impl Held<'_> {
    fn below(&self, part: &str) -> Self {
        Self { ours: &self.ours[part], all: self.all.iter().filter_map(|set| set.get(part)).collect() }
    }
}

struct Comparison {
    is_built_in: bool,
    /// A field that has the wanted value need not be ours.
    may_be_shared: bool,
}

impl Comparison {
    /// `applied` is the field as the digest vouches for it.
    fn field(&self, wanted: &Value, applied: Option<&Value>, live: Option<&Value>, held: &Held) -> bool {
        let is_split = held.all.iter().any(|set| has_parts(set));
        match wanted {
            Value::Object(fields) if is_split => self.mapping(fields, applied, live, held),
            Value::Array(list) if has_parts(held.ours) => self.list(list, applied, live.map_or(&[], items), held),
            _ if has_parts(held.ours) => false,
            // An empty list of items that are recorded one by one leaves no record.
            Value::Array(list) if list.is_empty() && held.ours.is_null() => {
                is_split || live.map_or(self.is_built_in, |live| live == wanted)
            }
            _ if held.ours.is_null() => self.may_be_shared && live == Some(wanted),
            _ => self.has_keys(wanted, live) && is_as_applied(wanted, applied, live),
        }
    }

    fn mapping(&self, wanted: &Map<String, Value>, applied: Option<&Value>, live: Option<&Value>, held: &Held) -> bool {
        let is_wanted = |part: &str| part.strip_prefix("f:").is_some_and(|key| wanted.contains_key(key));
        parts(held.ours).all(|(part, _)| is_wanted(part))
            && wanted.iter().all(|(key, field)| {
                let [applied, live] = [applied, live].map(|parent| parent?.get(key));
                let held = held.below(&format!("f:{key}"));
                (key == "metadata" && held.all.is_empty() && field == &json!({}))
                    || self.field(field, applied, live, &held)
            })
    }

    /// The record does not show that items have changed places.
    fn list(&self, wanted: &[Value], applied: Option<&Value>, live: &[Value], held: &Held) -> bool {
        let placed = parts(held.ours).map(|(part, _)| {
            let key = Key::of(part)?;
            Some((key.position(live)?, part, key))
        });
        let Some(mut ours) = placed.collect::<Option<Vec<_>>>() else { return false };
        ours.sort_by_key(|(position, ..)| *position);
        ours.len() == wanted.len()
            && wanted.iter().zip(ours).enumerate().all(|(index, (item, (position, part, key)))| {
                let applied = applied.and_then(|list| list.get(index));
                key.may_be_of(item) && self.field(item, applied, live.get(position), &held.below(part))
            })
    }

    /// A mapping whose keys were all removed looks, in the record, like one that is held as a whole.
    fn has_keys(&self, wanted: &Value, live: Option<&Value>) -> bool {
        let mut fields = wanted.as_object().into_iter().flatten();
        fields.all(|(key, field)| live.is_some_and(|it| it.get(key).is_some()) || (self.is_built_in && is_zero(field)))
    }
}

/// Compares a field that we hold as a whole. Only what the digest does not vouch for must be equal to the letter.
fn is_as_applied(wanted: &Value, applied: Option<&Value>, live: Option<&Value>) -> bool {
    match (wanted, applied) {
        _ if live == Some(wanted) => true,
        (Value::Object(fields), Some(Value::Object(applied))) => {
            applied.iter().all(|(key, field)| fields.contains_key(key) || field.is_null())
                && fields
                    .iter()
                    .all(|(key, field)| is_as_applied(field, applied.get(key), live.and_then(|it| it.get(key))))
        }
        (Value::Array(list), Some(Value::Array(applied))) => {
            let mut pairs = list.iter().zip(applied).enumerate();
            list.len() == applied.len()
                && pairs.all(|(at, (item, applied))| is_as_applied(item, Some(applied), live.and_then(|it| it.get(at))))
        }
        (Value::String(text), _) if text.contains(MASK) => false,
        _ => applied == Some(wanted),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_unchanged(wanted: &Value, applied: Option<&Value>, live: &Value) -> bool {
        let item = json!({".": {}, "f:name": {}, "f:value": {}});
        let ours = json!({"f:cpu": {}, "f:login": {}, "f:env": {r#"k:{"name":"A"}"#: item, r#"k:{"name":"B"}"#: item}});
        let comparison = Comparison { is_built_in: true, may_be_shared: applied.is_some() };
        comparison.field(wanted, applied, Some(live), &Held { ours: &ours, all: vec![&ours] })
    }

    #[test]
    fn only_the_digest_excuses_another_spelling_and_never_for_a_secret_or_an_order() {
        let (a, b) = (json!({"name": "A", "value": "1"}), json!({"name": "B", "value": ""}));
        let file = |password: &str| json!({"cpu": "1000m", "login": {"password": password}, "env": [a, b]});
        let mut live = json!({"cpu": "1", "login": {"password": "old"}, "env": [a, {"name": "X"}, {"name": "B"}]});
        let digested = file(MASK);
        assert!(is_unchanged(&file("old"), Some(&digested), &live));
        assert!(!is_unchanged(&file("old"), None, &live));
        assert!(!is_unchanged(&file("new"), Some(&digested), &live));
        assert!(!is_unchanged(&file(MASK), Some(&digested), &live));
        live["env"].as_array_mut().unwrap().reverse();
        assert!(!is_unchanged(&file("old"), Some(&digested), &live));
    }

    #[test]
    fn without_a_digest_the_same_fields_must_have_the_same_values() {
        let env = json!([{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]);
        let live = json!({"cpu": "1", "login": {"a": "1", "b": "2"}, "env": env, "policy": "Default"});
        assert!(is_unchanged(&json!({"cpu": "1", "login": live["login"], "env": env}), None, &live));
        for (change, file) in [
            ("a dropped field", json!({"login": live["login"], "env": env})),
            ("a dropped key of a whole", json!({"cpu": "1", "login": {"a": "1"}, "env": env})),
            ("a dropped item", json!({"cpu": "1", "login": live["login"], "env": [env[0]]})),
            ("a field to own", live.clone()),
            ("a new zero", json!({"cpu": "1", "login": live["login"], "env": env, "paused": false})),
        ] {
            assert!(!is_unchanged(&file, None, &live), "{change}");
        }
    }
}
