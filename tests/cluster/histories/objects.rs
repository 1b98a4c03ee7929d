//! The few objects that histories are about, and their manifests.

use std::fmt;

use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum App {
    Shop,
    Blog,
}

impl App {
    pub const BOTH: [Self; 2] = [Self::Shop, Self::Blog];

    pub fn name(self) -> &'static str {
        ["shop", "blog"][self as usize]
    }

    pub fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }

    /// In each of its inputs, and in nobody else's hands, so that the input is known as this application's.
    pub fn anchor(self) -> Key {
        Key::new(Kind::ConfigMap, Place::Home, format!("{}-anchor", self.name()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Namespace,
    Definition,
    ConfigMap,
    Claim,
    /// With `whenDeleted: Delete`.
    StatefulSet,
    /// The kind that the definition defines.
    Widget,
    /// A Deployment that is not ready until the test says so.
    Gate,
    /// The Secret in which Helm keeps a release.
    Release,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// Is always there, and holds the records.
    Home,
    /// Comes and goes.
    Annex,
    /// Another environment's.
    Staging,
    Cluster,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub kind: Kind,
    /// Of a Namespace, which one it is.
    pub place: Place,
    pub name: String,
}

impl Key {
    pub fn new(kind: Kind, place: Place, name: impl Into<String>) -> Self {
        Self { kind, place, name: name.into() }
    }

    pub fn namespace(place: Place) -> Self {
        Self::new(Kind::Namespace, place, "")
    }

    pub fn definition() -> Self {
        Self::new(Kind::Definition, Place::Cluster, "")
    }

    pub fn release(place: Place) -> Self {
        Self::new(Kind::Release, place, "sh.helm.release.v1.chart.v1")
    }

    pub fn is_container(&self) -> bool {
        matches!(self.kind, Kind::Namespace | Kind::Definition)
    }

    /// What it cannot exist without.
    pub fn containers(&self) -> Vec<Self> {
        let namespace = (!self.is_container() && self.place != Place::Home).then(|| Self::namespace(self.place));
        namespace.into_iter().chain((self.kind == Kind::Widget).then(Self::definition)).collect()
    }

    /// The claim that Kubernetes makes for a StatefulSet.
    pub fn claim(&self) -> Option<Self> {
        (self.kind == Kind::StatefulSet).then(|| Self::new(Kind::Claim, self.place, format!("data-{}-0", self.name)))
    }

    /// Whether an apply can change it in place.
    pub fn is_editable(&self) -> bool {
        matches!(self.kind, Kind::ConfigMap | Kind::Widget)
    }

    /// Its manifest always has a keep mark.
    pub fn is_pinned(&self) -> bool {
        self.name.ends_with("-pinned")
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = format!("{:?}", self.place).to_lowercase();
        f.write_str(format!("{:?}-{place}-{}", self.kind, self.name).trim_end_matches('-'))
    }
}

/// What an object holds. A claim's versions are its access modes, which cannot be changed in place.
pub type Version = u8;
/// Of a claim that no server accepts.
pub const INVALID: Version = 2;
pub const ACCESS_MODES: [&str; 3] = ["ReadWriteOnce", "ReadWriteMany", "Sometimes"];

/// Where in the metadata, the key and the value.
pub const KEEP_MARKS: [(&str, &str, &str); 10] = [
    ("annotations", "orchestrate/keep", "true"),
    ("annotations", "orchestrate/keep", "True"),
    ("annotations", "helm.sh/resource-policy", "keep"),
    ("annotations", "argocd.argoproj.io/sync-options", "Prune=false"),
    ("annotations", "argocd.argoproj.io/sync-options", "ServerSideApply=true,Delete=false"),
    ("annotations", "kustomize.toolkit.fluxcd.io/prune", "disabled"),
    ("labels", "kustomize.toolkit.fluxcd.io/prune", "disabled"),
    ("annotations", "kapp.k14s.io/delete-strategy", "orphan"),
    ("annotations", "cli-utils.sigs.k8s.io/on-remove", "keep"),
    ("annotations", "werf.io/resource-policy", "keep"),
];

/// Gives keys the names of one history, whose own namespace this is.
pub struct Names(pub String);

impl Names {
    pub fn namespace(&self, place: Place) -> String {
        match place {
            Place::Annex => format!("{}-annex", self.0),
            Place::Staging => format!("{}-staging", self.0),
            Place::Home | Place::Cluster => self.0.clone(),
        }
    }

    fn group(&self) -> String {
        format!("{}.example.test", self.0)
    }

    pub fn name(&self, key: &Key) -> String {
        match key.kind {
            Kind::Namespace => self.namespace(key.place),
            Kind::Definition => format!("widgets.{}", self.group()),
            _ => key.name.clone(),
        }
    }

    /// The API version and the kind.
    fn type_of(&self, kind: Kind) -> (String, &'static str) {
        let (api_version, kind) = match kind {
            Kind::Namespace => ("v1", "Namespace"),
            Kind::Definition => ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
            Kind::ConfigMap => ("v1", "ConfigMap"),
            Kind::Claim => ("v1", "PersistentVolumeClaim"),
            Kind::StatefulSet => ("apps/v1", "StatefulSet"),
            Kind::Widget => return (format!("{}/v1", self.group()), "Widget"),
            Kind::Gate => ("apps/v1", "Deployment"),
            Kind::Release => ("v1", "Secret"),
        };
        (api_version.into(), kind)
    }

    pub fn collection(&self, key: &Key) -> String {
        let (api_version, kind) = self.type_of(key.kind);
        let root = if api_version == "v1" { "api" } else { "apis" };
        let namespace =
            if key.is_container() { String::new() } else { format!("/namespaces/{}", self.namespace(key.place)) };
        format!("/{root}/{api_version}{namespace}/{}s", kind.to_lowercase())
    }

    pub fn path(&self, key: &Key) -> String {
        format!("{}/{}", self.collection(key), self.name(key))
    }

    /// As `orchestrate/after` wants it.
    pub fn id(&self, key: &Key) -> String {
        let namespace = if key.is_container() { String::new() } else { format!("{}/", self.namespace(key.place)) };
        format!("{}/{namespace}{}", self.type_of(key.kind).1, self.name(key))
    }

    pub fn manifest(&self, key: &Key, version: Version) -> Value {
        let claim = || {
            json!({
                "accessModes": [ACCESS_MODES[version as usize]], "storageClassName": "immediate",
                "resources": {"requests": {"storage": "1Gi"}},
            })
        };
        let workload = |volumes: Value| {
            let labels = json!({"app": key.name});
            let pod = json!({"containers": [{"name": "main", "image": "main:1"}], "volumes": volumes});
            json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}})
        };
        let mut object = match key.kind {
            Kind::Namespace | Kind::Release => json!({}),
            Kind::ConfigMap => json!({"data": {"version": version.to_string()}}),
            Kind::Widget => json!({"spec": {"version": version.to_string()}}),
            Kind::Claim => json!({"spec": claim()}),
            // Its pod cannot start until there is a Secret of its own name.
            Kind::Gate => json!({"spec": workload(json!([{"name": "key", "secret": {"secretName": key.name}}]))}),
            Kind::StatefulSet => {
                let mut spec = workload(json!([{"name": "scratch", "emptyDir": {}}]));
                spec["persistentVolumeClaimRetentionPolicy"] = json!({"whenDeleted": "Delete"});
                spec["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim()}]);
                json!({"spec": spec})
            }
            Kind::Definition => {
                let schema =
                    json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
                json!({"spec": {
                    "group": self.group(), "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
                    "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
                }})
            }
        };
        let (api_version, kind) = self.type_of(key.kind);
        (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
        object["metadata"]["name"] = self.name(key).into();
        if !key.is_container() {
            object["metadata"]["namespace"] = self.namespace(key.place).into();
        }
        object
    }
}
