//! Values that people have changed in a release's Secrets. The database has the new password, so no rollback undoes that.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use orchestrate_core::Name;
use orchestrate_core::revision::KEPT_REVISIONS;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::backend::{MANAGER, mapping_at};

/// Fields are `NAMESPACE/NAME/KEY`, and values are in base64.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct HandEdits {
    /// By field, each new value under the digest of the one that it took the place of.
    successors: BTreeMap<String, BTreeMap<String, String>>,
    /// The edits that were in use as a run left a rendering, after its id. The newest comes first.
    left: Vec<(String, BTreeMap<String, String>)>,
    /// By field, a digest of what a rollback wrote there as a copy of an edit. No person has changed that.
    copies: BTreeMap<String, String>,
    /// By field, what a rollback to this rendering wrote in place of the rendering's own value.
    #[serde(default)]
    pub kept: BTreeMap<String, String>,
}

impl HandEdits {
    pub fn leave(&mut self, rendering: &str, edits: BTreeMap<String, String>) {
        self.left.retain(|(id, _)| id != rendering);
        self.left.splice(..0, (!edits.is_empty()).then(|| (rendering.into(), edits)));
        self.left.truncate(KEPT_REVISIONS);
    }

    /// What has taken the place of the `value` that a rendering gives a field.
    pub fn in_place_of<'a>(&'a self, rendering: &str, field: &str, value: &str) -> Option<&'a String> {
        let left = self.left.iter().find(|(id, _)| id == rendering).and_then(|(_, edits)| edits.get(field));
        self.successor(field, left.map_or(value, String::as_str)).or(left)
    }

    pub fn note(&mut self, field: &str, old: &str, new: &str) {
        let edits = self.successors.entry(field.into()).or_default();
        edits.values_mut().filter(|it| *it == old).for_each(|it| *it = new.into());
        edits.insert(digest(old), new.into());
        self.revive(field, new);
    }

    /// `value` is in use, whatever once took its place.
    pub fn revive(&mut self, field: &str, value: &str) {
        self.successors.get_mut(field).map(|edits| edits.remove(&digest(value)));
    }

    fn successor(&self, field: &str, value: &str) -> Option<&String> {
        self.successors.get(field)?.get(&digest(value))
    }

    pub fn note_copy(&mut self, field: String, value: &str) {
        self.copies.insert(field, digest(value));
    }

    pub fn is_copy(&self, field: &str, value: &str) -> bool {
        self.copies.get(field) == Some(&digest(value))
    }

    pub fn is_by_hand(&self, field: &str, value: &str) -> bool {
        self.successors.get(field).is_some_and(|edits| edits.values().any(|it| it == value))
    }

    /// None if the rollback kept nothing in it.
    pub fn as_kept(&self, name: &Name, secret: &Value) -> Option<Value> {
        let mut kept = secret.clone();
        for key in values_of(secret).into_keys() {
            self.kept.get(&field(name, key)).into_iter().for_each(|it| set_value(&mut kept, key, it.clone()));
        }
        (kept != *secret).then_some(kept)
    }

    pub fn retain(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.successors.retain(|field, edits| is_wanted(field) && !edits.is_empty());
        self.copies.retain(|field, _| is_wanted(field));
    }
}

pub(crate) fn field(secret: &Name, key: &str) -> String {
    format!("{}/{}/{key}", secret.namespace.as_deref().unwrap_or_default(), secret.name)
}

pub(crate) fn set_value(secret: &mut Value, key: &str, encoded: String) {
    secret.get_mut("stringData").and_then(Value::as_object_mut).map(|it| it.remove(key));
    mapping_at(secret, &["data"]).insert(key.into(), encoded.into());
}

fn digest(value: &str) -> String {
    hex::encode(Sha256::digest(value))
}

/// By key, and in base64. An empty one is for a controller to fill.
pub(crate) fn values_of(secret: &Value) -> BTreeMap<&str, String> {
    let texts = |field: &str| {
        let entries = secret[field].as_object().into_iter().flatten();
        entries.filter_map(|(key, value)| Some((key.as_str(), value.as_str().filter(|it| !it.is_empty())?)))
    };
    let encoded = texts("data").map(|(key, value)| (key, value.replace(['\n', '\r'], "")));
    encoded.chain(texts("stringData").map(|(key, value)| (key, BASE64_STANDARD.encode(value)))).collect()
}

pub(crate) fn is_set_by_another(live: &Value, key: &str) -> bool {
    let mut managers = live["metadata"]["managedFields"].as_array().into_iter().flatten();
    let owns = |entry: &Value| {
        ["f:data", "f:stringData"].iter().any(|it| entry["fieldsV1"][it][format!("f:{key}")].is_object())
    };
    managers.any(|entry| entry["manager"] != MANAGER && owns(entry))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_older_value_leads_to_the_newest_until_it_is_in_use_again() {
        let mut edits = HandEdits::default();
        let successors =
            |edits: &HandEdits| ["a", "b", "c"].map(|it| edits.successor("f", it).cloned().unwrap_or_default());
        edits.note("f", "a", "b");
        edits.note("f", "b", "c");
        assert_eq!(successors(&edits), ["c", "c", ""]);
        edits.note("f", "c", "a");
        assert_eq!(successors(&edits), ["", "a", "a"]);
    }
}
