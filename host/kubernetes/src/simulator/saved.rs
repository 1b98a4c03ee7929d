//! Objects that were saved from a real cluster, as those that a simulated one starts with.

use std::collections::HashMap;
use std::time::Duration;

use orchestrate_core::observed::{Matching, Saved};
use orchestrate_core::rules::Query;
use orchestrate_core::{Name, Resource};
use serde_json::{Map, Value};

use super::cluster::Cluster;
use super::fields::{annotation, filled, is, items, map_at, parse_selector, selects};
use super::input::{Declarations, Key};
use super::kinds::{self, OLM, PROJECT};
use super::table::Table;
use super::timing::Work;
use super::{controllers, pods};
use crate::object::APPLIED;

/// The time that saved objects with no status have to come up, before the first run.
const SETTLING: Duration = Duration::from_secs(600);

/// Fields that a real server or its controllers fill in, and that stay when a write leaves them out.
const FILLED_IN: &[&str] = &[
    "clusterIP",
    "clusterIPs",
    "defaultMode",
    "dnsPolicy",
    "image",
    "imagePullPolicy",
    "internalTrafficPolicy",
    "ipFamilies",
    "ipFamilyPolicy",
    "lastTriggeredImage",
    "nodePort",
    "persistentVolumeClaimRetentionPolicy",
    "podManagementPolicy",
    "progressDeadlineSeconds",
    "protocol",
    "replicas",
    "restartPolicy",
    "revisionHistoryLimit",
    "schedulerName",
    "sessionAffinity",
    "storageClassName",
    "strategy",
    "terminationGracePeriodSeconds",
    "terminationMessagePath",
    "terminationMessagePolicy",
    "updateStrategy",
    "volumeMode",
    "volumeName",
];

pub(super) fn matching() -> Matching {
    Matching { passes, descent: crate::backend::dependents::descent, ..Matching::default() }
}

fn passes(query: &Query, saved: &Resource) -> bool {
    let Some(object) = saved.live.as_ref().map(|body| body.value()) else { return false };
    let metadata = &object["metadata"];
    let is_about = |uid: &String| {
        let references = items(&metadata["ownerReferences"]).iter();
        references.chain([&object["involvedObject"], &object["regarding"]]).any(|it| it["uid"] == **uid)
    };
    query.labels.as_deref().is_none_or(|labels| selects(&parse_selector(labels), &metadata["labels"]))
        && query.owner.as_ref().is_none_or(is_about)
        && !(query.kind == "*" && saved.name.kind == "Event")
}

/// A write to a saved object, with what the real server had added to that. A saved object does not say who set which
/// field, so all count as the server's where the write neither changes one nor is of another manifest than the last.
pub(super) fn with_server_fields(requested: &Value, saved: &Value) -> Value {
    let digests = [requested, saved].map(|object| annotation(object, APPLIED));
    let is_same_manifest = digests[1].is_none() || digests[0] == digests[1];
    let is_unchanged = is_same_manifest && is_part_of(&requested["spec"], &saved["spec"]);
    let mut object = requested.clone();
    if let Some(spec) = object.get_mut("spec") {
        carry(spec, &saved["spec"], &|key, value| {
            is_unchanged || FILLED_IN.contains(&key) || value.as_object().is_some_and(Map::is_empty)
        });
    }
    for key in ["labels", "annotations"].into_iter().filter(|key| saved["metadata"][key].is_object()) {
        let is_of_controller = |name: &str| key == "annotations" && name.contains(".kubernetes.io/");
        let own = map_at(&mut object, &["metadata"]).entry(key).or_insert_with(|| Map::new().into());
        carry(own, &saved["metadata"][key], &|name, _| is_same_manifest || is_of_controller(name));
    }
    object
}

fn is_part_of(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(fields), _) => fields.iter().all(|(key, field)| is_part_of(field, &whole[key])),
        (Value::Array(part), Value::Array(whole)) => {
            part.len() == whole.len() && part.iter().zip(whole).all(|(part, whole)| is_part_of(part, whole))
        }
        _ => part.is_null() || part == whole,
    }
}

fn carry(object: &mut Value, saved: &Value, is_carried: &dyn Fn(&str, &Value) -> bool) {
    match (object, saved) {
        (Value::Object(fields), Value::Object(saved)) => {
            for (key, old) in saved {
                match fields.get_mut(key) {
                    Some(field) => carry(field, old, is_carried),
                    None => fields.extend(is_carried(key, old).then(|| (key.clone(), old.clone()))),
                }
            }
        }
        (Value::Array(new), Value::Array(saved)) => {
            let pairs = new.iter_mut().zip(saved).filter(|(item, old)| item["name"] == old["name"]);
            pairs.for_each(|(item, old)| carry(item, old, is_carried));
        }
        _ => {}
    }
}

impl Cluster {
    /// Each object is as it was saved, and counts as one that an earlier run wrote. Its controller rests until it changes.
    pub fn start_from(&mut self, saved: &Saved) {
        let (mut held, mut by_uid) = (Table::default(), HashMap::new());
        for Resource { name, live, .. } in saved.all() {
            let Some(body) = live else { continue };
            let (mut name, mut object) = (name.clone(), body.value().clone());
            if is(&name, PROJECT, "Project") {
                (name, object["apiVersion"]) = (Name::new("", "Namespace", None, &name.name), "v1".into());
            }
            if self.objects.contains_key(&name) {
                continue;
            }
            let key = self.restore(&name, object);
            by_uid.extend(filled(&body.value()["metadata"]["uid"]).map(|uid| (uid, key.clone())));
            held.insert(key.clone(), self.objects[&key].body.clone());
        }
        for (key, body) in held.iter() {
            let references = items(&body.value()["metadata"]["ownerReferences"]).iter();
            for owner in references.filter_map(|it| by_uid.get(it["uid"].as_str()?)).filter(|owner| *owner != key) {
                self.object_mut(owner).children.push(key.clone());
            }
        }
        self.operator_installed = held.of_kind(OLM, "Subscription").next().is_some();
        self.input = Declarations::new(held);
        self.kinds_version += 1;
        self.presume_surroundings();
        if self.next_timer().is_some() {
            self.advance(SETTLING);
            // No run is to blame for the order in which these came up.
            self.broken_laws.clear();
            self.assumed.clear();
            for key in Vec::from_iter(self.objects.keys().cloned()) {
                let object = self.object_mut(&key);
                object.written = object.body.clone();
            }
        }
    }

    fn restore(&mut self, name: &Name, mut object: Value) -> Key {
        let metadata = map_at(&mut object, &["metadata"]);
        // There is only ever one field manager.
        metadata.remove("managedFields");
        let own: Vec<_> =
            ["uid", "generation", "creationTimestamp"].iter().filter_map(|it| metadata.remove_entry(*it)).collect();
        let has_finalizer = metadata.get("finalizers").is_some_and(|all| !items(all).is_empty());
        // One that was written by hand may lack a status, and then gets the usual one.
        let is_unstarted = object.get("status").is_none();
        if is_unstarted {
            controllers::fill_in(self, name, &mut object);
            controllers::initialise(name, &mut object);
        }
        let is_inert = controllers::is_inert(name, &object);
        let key = self.insert(name, object);
        self.edit(&key, |object| map_at(object, &["metadata"]).extend(own));
        let stored = self.object_mut(&key);
        (stored.written, stored.is_saved) = (stored.body.clone(), true);
        stored.generation = stored.body.value()["metadata"]["generation"].as_i64().unwrap_or(1);
        (stored.working, stored.scheduled) = (true, pods::is_workload(name));
        let saved = stored.body.value();
        let has_rolled_out = name.kind == "DeploymentConfig" && saved["status"]["latestVersion"].as_i64() > Some(0);
        stored.rolled_out = has_rolled_out.then(|| saved["spec"]["template"].clone());
        stored.adopted = has_finalizer && kinds::built_in_version(name).is_none();
        if is_unstarted && !is_inert {
            self.wake(&key, Work::Notice);
        }
        key
    }
}
