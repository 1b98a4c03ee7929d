//! Holds the cluster's objects against the model's. What a run prints plays no part.

use std::collections::BTreeMap;

use orchestrate_harness::cluster::Cluster;
use serde_json::Value;

use super::model::{Expectation, Model};
use super::objects::{ACCESS_MODES, App, Key, Kind, Names, Place, Version};

#[derive(Debug, PartialEq)]
pub struct Seen {
    uid: String,
    version: Version,
    apply_set: Option<String>,
}

pub type Snapshot = BTreeMap<Key, Seen>;

#[derive(Debug)]
pub enum Disagreement {
    /// Something that had to survive was deleted, replaced or overwritten.
    Loss(String),
    Other(String),
}

/// The objects that are there to stay, and whether others are still on their way out.
pub fn look(cluster: &Cluster, names: &Names) -> (Snapshot, bool) {
    let get = |path: &str| {
        let mut found = None;
        // The server asks for patience while it sets up a new kind.
        cluster.wait_until(path, || {
            let (code, answer) = cluster.request("GET", path, None);
            found = (code == 200).then_some(answer);
            matches!(code, 200 | 404)
        });
        found
    };
    let mut objects = BTreeMap::new();
    for key in [Key::namespace(Place::Annex), Key::namespace(Place::Staging), Key::definition()] {
        objects.extend(get(&names.path(&key)).map(|object| (key, object)));
    }
    for place in [Place::Home, Place::Annex, Place::Staging] {
        for kind in [Kind::ConfigMap, Kind::Claim, Kind::StatefulSet, Kind::Widget, Kind::Gate, Kind::Release] {
            let any = Key::new(kind, place, "");
            if !any.containers().iter().all(|container| objects.contains_key(container)) {
                continue;
            }
            let selector = if kind == Kind::Release { "?labelSelector=owner%3Dhelm" } else { "" };
            let list = get(&format!("{}{selector}", names.collection(&any))).unwrap_or_default();
            for object in list["items"].as_array().into_iter().flatten() {
                let name = object["metadata"]["name"].as_str().unwrap();
                if name != "kube-root-ca.crt" && !name.starts_with("orchestrate-") {
                    objects.insert(Key::new(kind, place, name), object.clone());
                }
            }
        }
    }
    let is_alive = |object: &Value| object["metadata"]["deletionTimestamp"].is_null();
    let has_uid = |uid: &Value| objects.values().any(|it| it["metadata"]["uid"] == *uid && is_alive(it));
    let stays = |(key, object): &(&Key, &Value)| {
        let mut owners = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
        is_alive(object)
            && key.containers().iter().all(|container| is_alive(&objects[container]))
            && owners.all(|owner| has_uid(&owner["uid"]))
    };
    let snapshot: Snapshot = objects.iter().filter(stays).map(|(key, object)| (key.clone(), seen(object))).collect();
    let is_unsettled = snapshot.len() < objects.len();
    (snapshot, is_unsettled)
}

fn seen(object: &Value) -> Seen {
    let written = object["data"]["version"].as_str().or(object["spec"]["version"].as_str());
    let mode = ACCESS_MODES.iter().position(|mode| object["spec"]["accessModes"][0] == *mode);
    Seen {
        uid: object["metadata"]["uid"].as_str().unwrap().into(),
        version: written.map_or(mode.unwrap_or_default() as Version, |text| text.parse().unwrap()),
        apply_set: object["metadata"]["labels"]["applyset.kubernetes.io/part-of"].as_str().map(Into::into),
    }
}

#[derive(Default)]
pub struct Judge {
    before: Snapshot,
    /// Learnt from the anchors.
    apply_sets: BTreeMap<String, App>,
}

impl Judge {
    /// Also tells the model what became of the objects that it left open.
    pub fn compare(
        &mut self,
        model: &mut Model,
        expected: &Expectation,
        exit: Option<i32>,
        after: Snapshot,
    ) -> Vec<Disagreement> {
        for app in App::BOTH {
            self.apply_sets
                .extend(after.get(&app.anchor()).and_then(|anchor| anchor.apply_set.clone()).map(|id| (id, app)));
        }
        for key in expected.may_go.iter().filter(|key| !after.contains_key(key)) {
            model.settle(key, None);
        }
        for (key, seen) in expected.unsettled.iter().filter_map(|key| after.get_key_value(key)) {
            model.settle(key, Some(seen.apply_set.as_ref().and_then(|id| self.apply_sets.get(id)).copied()));
        }

        use Disagreement::{Loss, Other};
        let mut found = Vec::new();
        for (key, object) in &model.objects {
            let is_replaced = expected.replaced.contains(key);
            found.extend(match (self.before.get(key), after.get(key)) {
                (Some(_), None) => Some(Loss(format!("{key} is gone: {object:?}"))),
                (None, None) => Some(Other(format!("{key} was not created"))),
                (Some(old), Some(new)) if old.uid != new.uid && !is_replaced => {
                    Some(Loss(format!("{key} was replaced")))
                }
                (Some(old), Some(new)) if new.version != object.version && new.version != old.version => {
                    Some(Loss(format!("{key} was overwritten: {object:?}")))
                }
                (_, Some(new)) if new.version != object.version => Some(Other(format!("{key} was not written"))),
                (old, new) if expected.changes_nothing && old != new => Some(Other(format!("{key} was relabelled"))),
                _ => None,
            });
        }
        for key in after.keys().filter(|key| !model.objects.contains_key(key)) {
            found.push(Other(format!(
                "{key} was {}",
                if self.before.contains_key(key) { "not removed" } else { "created" }
            )));
        }
        if exit.map_or(!expected.exits.is_empty(), |code| !expected.exits.contains(&code)) {
            found.push(Other(format!("the exit status is {exit:?}, and not among {:?}", expected.exits)));
        }
        self.before = after;
        found
    }
}
