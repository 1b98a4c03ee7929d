//! Keeps the stand-ins' view of the cluster current, and follows custom kinds as they come and go.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use futures::StreamExt;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;

use super::world::{Object, SharedWorld, World};
use super::{config_connector, operators};
use crate::cluster::api::{Api, Call, JSON, collection, items, text};

const DEFINITION: &str = "CustomResourceDefinition";
const BUILT_IN: [(&str, &str, &str); 18] = [
    ("v1", "Namespace", "namespaces"),
    ("v1", "ServiceAccount", "serviceaccounts"),
    ("v1", "Node", "nodes"),
    ("v1", "Pod", "pods"),
    ("v1", "Service", "services"),
    ("v1", "ConfigMap", "configmaps"),
    ("v1", "Secret", "secrets"),
    ("v1", "PersistentVolume", "persistentvolumes"),
    ("v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
    ("v1", "ReplicationController", "replicationcontrollers"),
    ("apps/v1", "Deployment", "deployments"),
    ("apps/v1", "StatefulSet", "statefulsets"),
    ("networking.k8s.io/v1", "Ingress", "ingresses"),
    ("storage.k8s.io/v1", "StorageClass", "storageclasses"),
    ("apiregistration.k8s.io/v1", "APIService", "apiservices"),
    ("apiextensions.k8s.io/v1", DEFINITION, "customresourcedefinitions"),
    ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations"),
    ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations"),
];

#[derive(Clone, PartialEq, Eq, Hash)]
struct Source {
    /// The kind's name in the `World`.
    key: String,
    api_version: String,
    kind: String,
    plural: String,
}

enum Change {
    Listed(Vec<Value>),
    Seen(Value),
    Deleted(Value),
}

pub(super) struct Watches {
    api: Api,
    running: HashMap<Source, JoinHandle<()>>,
    sender: UnboundedSender<(Source, Change)>,
    receiver: UnboundedReceiver<(Source, Change)>,
}

impl Watches {
    pub(super) fn start(api: Api) -> Self {
        let (sender, receiver) = unbounded_channel();
        let mut watches = Self { api, running: HashMap::new(), sender, receiver };
        watches.follow(&mut World::default());
        watches
    }

    /// Waits for changes or for the alarm, and returns the kinds that changed.
    pub(super) async fn absorb(&mut self, world: &SharedWorld, alarm: Option<Instant>) -> HashSet<String> {
        let patience = alarm.map_or(Duration::from_secs(3600), |alarm| alarm.saturating_duration_since(Instant::now()));
        let mut changes = Vec::new();
        let _ = tokio::time::timeout(patience, self.receiver.recv_many(&mut changes, usize::MAX)).await;

        let mut world = world.write();
        let mut changed = HashSet::new();
        for (source, change) in changes.into_iter().filter(|(source, _)| self.running.contains_key(source)) {
            source.record(&mut world, change);
            changed.insert(source.key);
        }
        if changed.contains(DEFINITION) {
            self.follow(&mut world);
        }
        changed
    }

    /// Records the answer to a write, and returns its kind where that is watched.
    pub(super) fn remember(&self, world: &SharedWorld, object: Value) -> Option<String> {
        let source =
            self.running.keys().find(|it| object["kind"] == it.kind && object["apiVersion"] == it.api_version)?;
        source.record(&mut world.write(), Change::Seen(object));
        Some(source.key.clone())
    }

    fn follow(&mut self, world: &mut World) {
        let built_in = BUILT_IN.map(|(api_version, kind, plural)| Source {
            key: kind.into(),
            api_version: api_version.into(),
            kind: kind.into(),
            plural: plural.into(),
        });
        let wanted: HashSet<_> = world.all(DEFINITION).filter_map(Source::custom).chain(built_in).collect();
        for (source, task) in self.running.extract_if(|source, _| !wanted.contains(source)) {
            task.abort();
            world.kinds.remove(&source.key);
        }
        for source in wanted {
            let watch = || tokio::spawn(source.clone().watch(self.api.clone(), self.sender.clone()));
            self.running.entry(source.clone()).or_insert_with(watch);
        }
    }
}

impl Source {
    fn custom(definition: &Object) -> Option<Self> {
        let spec = &definition["spec"];
        let (group, kind) = (text(&spec["group"]), text(&spec["names"]["kind"]));
        let key = if group.ends_with(".openshift.io") && definition.annotation(operators::OPERATOR).is_none()
            || group == "operators.coreos.com"
        {
            kind.into()
        } else if group.ends_with(config_connector::GROUPS) || definition.annotation(operators::OPERATOR).is_some() {
            format!("{kind}.{group}")
        } else {
            return None;
        };
        let version = items(&spec["versions"]).iter().find(|version| version["storage"] == true)?;
        let api_version = format!("{group}/{}", text(&version["name"]));
        Some(Self { key, api_version, kind: kind.into(), plural: text(&spec["names"]["plural"]).into() })
    }

    async fn watch(self, api: Api, sender: UnboundedSender<(Source, Change)>) {
        let path = collection(&self.api_version, &self.plural, "");
        let (list_media, watch_media) = match self.kind.as_str() {
            "Secret" | "ConfigMap" => (
                "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
                "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
            ),
            _ => (JSON, JSON),
        };
        loop {
            if let (200, mut list) = api.send(Call::get(&path).media(list_media)).await {
                let from = format!("{path}?watch=1&resourceVersion={}", text(&list["metadata"]["resourceVersion"]));
                let objects = list["items"].as_array_mut().map(std::mem::take).unwrap_or_default();
                let _ = sender.send((self.clone(), Change::Listed(objects)));
                let mut events = api.events(Call::get(from).media(watch_media)).await;
                while let Some(mut event) = events.next().await {
                    let change = match text(&event["type"]) {
                        "ADDED" | "MODIFIED" => Change::Seen(event["object"].take()),
                        "DELETED" => Change::Deleted(event["object"].take()),
                        _ => break,
                    };
                    let _ = sender.send((self.clone(), change));
                }
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    fn record(&self, world: &mut World, change: Change) {
        let objects = world.kinds.entry(self.key.clone()).or_default();
        match change {
            Change::Listed(values) => *objects = values.into_iter().map(|value| self.entry(value)).collect(),
            Change::Deleted(value) => drop(objects.remove(&self.entry(value).0)),
            Change::Seen(value) => {
                let (key, object) = self.entry(value);
                if objects.get(&key).is_none_or(|known| known.version() < object.version()) {
                    objects.insert(key, object);
                }
            }
        }
    }

    fn entry(&self, mut value: Value) -> ((String, String), Object) {
        value["apiVersion"] = json!(self.api_version);
        value["kind"] = json!(self.kind);
        value["metadata"]["managedFields"].take();
        let (namespace, name) = (text(&value["metadata"]["namespace"]), text(&value["metadata"]["name"]));
        let path = format!("{}/{name}", collection(&self.api_version, &self.plural, namespace));
        ((namespace.into(), name.into()), Object { path, value })
    }
}
