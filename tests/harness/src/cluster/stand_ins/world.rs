//! The objects that the stand-ins watch.

use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::Duration;

use serde_json::{Value, json};

use crate::cluster::api::{items, text};

pub(crate) struct Object {
    pub(super) path: String,
    pub(super) value: Value,
}

impl Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.value
    }
}

impl Object {
    pub(crate) fn name(&self) -> &str {
        text(&self["metadata"]["name"])
    }

    pub(crate) fn namespace(&self) -> &str {
        text(&self["metadata"]["namespace"])
    }

    pub(crate) fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    pub(super) fn uid(&self) -> &str {
        text(&self["metadata"]["uid"])
    }

    pub(super) fn version(&self) -> u64 {
        text(&self["metadata"]["resourceVersion"]).parse().unwrap_or_default()
    }

    pub(super) fn is_deleting(&self) -> bool {
        self["metadata"]["deletionTimestamp"].is_string()
    }

    pub(super) fn is_owned_by(&self, owner: &Object) -> bool {
        items(&self["metadata"]["ownerReferences"]).iter().any(|reference| reference["uid"] == owner.uid())
    }

    /// The `ownerReferences` of something that this object controls.
    pub(super) fn as_owner(&self) -> Value {
        json!([{
            "apiVersion": text(&self["apiVersion"]).replace("/v0", "/v1"), "kind": self["kind"], "name": self.name(), "uid": self.uid(),
            "controller": true, "blockOwnerDeletion": true,
        }])
    }

    /// The delay that a test asked for with `stand-in/NAME`.
    pub(super) fn delay(&self, name: &str) -> Option<Duration> {
        humantime::parse_duration(self.annotation(&format!("stand-in/{name}"))?).ok()
    }

    /// The annotations that steer the stand-ins, to be handed on to a pod.
    pub(super) fn steering(&self) -> Value {
        let annotations = self["metadata"]["annotations"].as_object().into_iter().flatten();
        annotations
            .filter(|(key, _)| key.starts_with("stand-in/"))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }

    pub(super) fn has_labels(&self, wanted: &Value) -> bool {
        wanted.as_object().into_iter().flatten().all(|(key, value)| self["metadata"]["labels"][key] == *value)
    }
}

/// A kind that an operator looks after goes by `Kind.group`, and every other by `Kind`.
#[derive(Default)]
pub(crate) struct World {
    pub(super) kinds: HashMap<String, BTreeMap<(String, String), Object>>,
}

impl World {
    pub(crate) fn all(&self, kind: &str) -> impl Iterator<Item = &Object> + use<'_> {
        self.kinds.get(kind).into_iter().flat_map(BTreeMap::values)
    }

    pub(crate) fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<&Object> {
        self.kinds.get(kind)?.get(&(namespace.into(), name.into()))
    }

    pub(super) fn living(&self, kind: &str) -> impl Iterator<Item = &Object> + use<'_> {
        self.all(kind).filter(|object| !object.is_deleting())
    }

    pub(crate) fn has_ready_pod(&self, namespace: &str, labels: &Value) -> bool {
        let is_ready = |pod: &Object| {
            items(&pod["status"]["conditions"]).iter().any(|it| it["type"] == "Ready" && it["status"] == "True")
        };
        labels.is_object()
            && self.living("Pod").any(|pod| pod.namespace() == namespace && pod.has_labels(labels) && is_ready(pod))
    }
}

#[derive(Clone, Default)]
pub(crate) struct SharedWorld(Arc<RwLock<World>>);

impl SharedWorld {
    pub(crate) fn read(&self) -> RwLockReadGuard<'_, World> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn write(&self) -> RwLockWriteGuard<'_, World> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}
