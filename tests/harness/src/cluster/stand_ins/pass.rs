//! What one run of a stand-in may do: write, and come back later.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::world::Object;
use crate::cluster::api::{APPLY, Call, JSON_PATCH, collection, items, text};
use crate::cluster::pki::Authority;

/// What the stand-ins remember between passes, by an object's uid and a label.
#[derive(Default)]
pub(super) struct Memory {
    moments: HashMap<(String, String), (Instant, Timestamp)>,
    reported: HashSet<(String, String)>,
}

pub(super) struct Pass<'a> {
    manager: &'static str,
    memory: &'a mut Memory,
    pub(super) authority: &'a Authority,
    pub(super) writes: Vec<Call>,
    pub(super) alarm: Option<Instant>,
}

impl<'a> Pass<'a> {
    pub(super) fn new(manager: &'static str, authority: &'a Authority, memory: &'a mut Memory) -> Self {
        Self { manager, memory, authority, writes: Vec::new(), alarm: None }
    }

    /// Whether `delay` has passed since this was first asked. If not, the stand-in runs again when it has.
    pub(super) fn waited(&mut self, object: &Object, label: &str, delay: Option<Duration>) -> bool {
        let due = self.moment(object, label).0 + delay.unwrap_or_default();
        let is_due = due <= Instant::now();
        if !is_due {
            self.alarm = Some(self.alarm.map_or(due, |alarm| alarm.min(due)));
        }
        is_due
    }

    /// When this was first asked, as the API writes times.
    pub(super) fn since(&mut self, object: &Object, label: &str) -> String {
        self.moment(object, label).1.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
    }

    /// True the first time that it is asked.
    pub(super) fn is_news(&mut self, object: &Object, label: &str) -> bool {
        self.memory.reported.insert((object.uid().into(), label.into()))
    }

    fn moment(&mut self, object: &Object, label: &str) -> (Instant, Timestamp) {
        *self
            .memory
            .moments
            .entry((object.uid().into(), label.into()))
            .or_insert_with(|| (Instant::now(), Timestamp::now()))
    }

    pub(super) fn create(&mut self, plural: &str, object: Value) {
        let path = collection(text(&object["apiVersion"]), plural, text(&object["metadata"]["namespace"]));
        self.send("POST", &path, object);
    }

    /// A merge patch, sent only if it changes something.
    pub(super) fn patch(&mut self, object: &Object, patch: Value) {
        self.merge(object, "", patch);
    }

    pub(super) fn set_status(&mut self, object: &Object, status: Value) {
        self.merge(object, "/status", json!({"status": status}));
    }

    /// Sets the values at JSON pointers, which a merge patch cannot do inside a list.
    pub(super) fn set_fields(&mut self, object: &Object, fields: Vec<(String, Value)>) {
        let differing = fields.into_iter().filter(|(pointer, value)| object.pointer(pointer) != Some(value));
        let mut operations: Vec<_> =
            differing.map(|(path, value)| json!({"op": "add", "path": path, "value": value})).collect();
        if !operations.is_empty() {
            operations.push(json!({"op": "add", "path": "/metadata/resourceVersion", "value": object["metadata"]["resourceVersion"]}));
            let path = format!("{}?fieldManager={}", object.path, self.manager);
            self.writes.push(Call::new("PATCH", path, Some(operations.into())).media(JSON_PATCH));
        }
    }

    pub(super) fn force_apply(&mut self, object: &Object, mut fields: Value) {
        (fields["apiVersion"], fields["kind"]) = (object["apiVersion"].clone(), object["kind"].clone());
        for key in ["name", "uid", "resourceVersion"] {
            fields["metadata"][key] = object["metadata"][key].clone();
        }
        let path = format!("{}?fieldManager={}&force=true", object.path, self.manager);
        self.writes.push(Call::new("PATCH", path, Some(fields)).media(APPLY));
    }

    /// Adds or removes a finalizer, and returns whether the object already was that way.
    pub(super) fn hold(&mut self, object: &Object, finalizer: &str, is_wanted: bool) -> bool {
        let present = items(&object["metadata"]["finalizers"]);
        let mut finalizers: Vec<_> = present.iter().filter(|other| *other != finalizer).cloned().collect();
        if (finalizers.len() < present.len()) == is_wanted {
            return true;
        }
        finalizers.extend(is_wanted.then(|| json!(finalizer)));
        self.set_fields(object, vec![("/metadata/finalizers".into(), finalizers.into())]);
        false
    }

    pub(super) fn delete_now(&mut self, object: &Object) {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": object.uid()}});
        self.writes.push(Call::new("DELETE", &object.path, Some(options)));
    }

    /// Records a warning Event, once for each message.
    pub(super) fn warn(&mut self, object: &Object, reason: &str, message: &str) {
        if !self.is_news(object, message) {
            return;
        }
        let now = self.since(object, message);
        let event = json!({
            "apiVersion": "v1", "kind": "Event",
            "metadata": {"generateName": format!("{}-", object.name()), "namespace": object.namespace()},
            "involvedObject": {
                "apiVersion": object["apiVersion"], "kind": object["kind"],
                "namespace": object.namespace(), "name": object.name(), "uid": object.uid(),
            },
            "type": "Warning", "reason": reason, "message": message, "source": {"component": self.manager},
            "count": 1, "firstTimestamp": now, "lastTimestamp": now,
        });
        self.create("events", event);
    }

    pub(super) fn send(&mut self, method: &str, path: &str, body: Value) {
        self.writes.push(Call::new(method, format!("{path}?fieldManager={}", self.manager), Some(body)));
    }

    fn merge(&mut self, object: &Object, subresource: &str, mut patch: Value) {
        if !holds(object, &patch) {
            patch["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
            self.send("PATCH", &format!("{}{subresource}", object.path), patch);
        }
    }
}

/// Whether `live` has all of `wanted`, given that the server leaves out empty values.
fn holds(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(key, value)| holds(&live[key], value)),
        Value::Array(members) => {
            items(live).len() == members.len()
                && items(live).iter().zip(members).all(|(live, member)| holds(live, member))
        }
        _ => live == wanted || live.is_null() && *wanted == "",
    }
}
