//! What a run's input holds. Whatever it only names is taken to exist.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use std::sync::{Arc, OnceLock};

use orchestrate_core::{Body, Name};
use serde_json::Value;

use super::fields::{annotation, beside, filled, is, items, text};
use super::kinds::{self, CRD, EXTENSIONS, OLM, PROJECT, REGISTRATION};
use super::table::Table;
use crate::backend::api::ServedKind;

pub(super) type Key = Arc<Name>;

/// What makes the cluster serve a kind that is not built in.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum KindSource {
    Definition(Key),
    ApiService(Key),
    /// Some operator that the input subscribes to; this is the likeliest.
    Subscription(Key),
    /// Nothing in the input, so it is there already.
    Cluster,
}

pub(super) struct CustomKind {
    pub provider: KindSource,
    pub versions: Vec<Arc<ServedKind>>,
}

#[derive(Default)]
pub(super) struct Declarations {
    pub held: Table<Body>,
    /// What the current run deletes.
    pub removed: HashSet<Name>,
    /// By group, then kind.
    pub custom: BTreeMap<String, BTreeMap<String, CustomKind>>,
    /// Versions of built-in kinds beyond the usual one. The user's cluster may be older or newer than ours.
    pub other_versions: BTreeSet<ServedKind>,
    /// For a Secret, the object whose controller writes it.
    pub secret_makers: BTreeMap<Name, Key>,
    pub has_projects: bool,
    /// What each cloud resource refers to, worked out on first need.
    pub cloud_references: OnceLock<HashMap<Key, Vec<Name>>>,
}

impl Declarations {
    pub fn new(held: Table<Body>) -> Self {
        let mut input = Self::default();
        for (key, body) in held.of_kind(EXTENSIONS, CRD) {
            input.define(key, &body.value()["spec"]);
        }
        for (key, body) in held.iter() {
            input.note_kind(key, body.value(), &held);
            if let Some(secret) = secret_made_by(key, body.value()) {
                input.secret_makers.insert(beside(key, "", "Secret", secret), key.clone());
            }
            input.has_projects |= key.group == PROJECT;
        }
        Self { held, ..input }
    }

    pub fn holds(&self, name: &Name) -> bool {
        self.held.contains_key(name)
    }

    pub fn custom_kind(&self, name: &Name) -> Option<&CustomKind> {
        self.custom.get(&name.group)?.get(&name.kind)
    }

    /// The name of its resource in paths and in rules.
    pub fn plural(&self, name: &Name) -> String {
        let served = self.custom_kind(name).and_then(|kind| kind.versions.first());
        served.map_or_else(|| kinds::plural(&name.kind), |kind| kind.plural.clone())
    }

    /// The Namespace, Project or ProjectRequest that makes a namespace.
    pub fn maker_of_namespace(&self, namespace: &str) -> Option<Name> {
        let projects = [(PROJECT, "Project"), (PROJECT, "ProjectRequest")].into_iter().filter(|_| self.has_projects);
        let forms = std::iter::once(("", "Namespace")).chain(projects);
        forms.map(|(group, kind)| Name::new(group, kind, None, namespace)).find(|name| self.holds(name))
    }

    pub fn api_version(&self, name: &Name) -> String {
        let custom = self.custom_kind(name).and_then(|kind| kind.versions.first()).map(|kind| kind.version.as_str());
        let version = custom.or(kinds::built_in_version(name)).unwrap_or("v1");
        kinds::served(&name.group, version, &name.kind, true).api_version()
    }

    fn define(&mut self, definition: &Key, spec: &Value) {
        let (group, kind, plural) =
            (text(&spec["group"]), text(&spec["names"]["kind"]), text(&spec["names"]["plural"]));
        let served = items(&spec["versions"]).iter().filter(|version| version["served"] != false);
        let versions = served.map(|version| &version["name"]).chain([&spec["version"]]).filter_map(filled);
        let versions = versions.map(|version| kinds::served(group, version, kind, spec["scope"] != "Cluster"));
        let custom = CustomKind {
            provider: KindSource::Definition(definition.clone()),
            versions: versions.map(|version| Arc::new(ServedKind { plural: plural.into(), ..version })).collect(),
        };
        self.custom.entry(group.into()).or_default().insert(kind.into(), custom);
    }

    fn note_kind(&mut self, name: &Name, object: &Value, held: &Table<Body>) {
        let version = version_of(object);
        let is_known = |custom: &CustomKind| {
            matches!(custom.provider, KindSource::Definition(_))
                || custom.versions.iter().any(|it| it.version == version)
        };
        let usual = kinds::built_in_version(name);
        if usual == Some(version) || self.custom_kind(name).is_some_and(is_known) {
            return;
        }
        let served = kinds::served(&name.group, version, &name.kind, name.namespace.is_some());
        if usual.is_some() {
            self.other_versions.insert(served);
        } else {
            let kind = self.custom.entry(name.group.clone()).or_default().entry(name.kind.clone());
            let kind = kind.or_insert_with(|| CustomKind { provider: provider_of(name, held), versions: Vec::new() });
            kind.versions.push(Arc::new(served));
        }
    }
}

fn provider_of(name: &Name, held: &Table<Body>) -> KindSource {
    let serves_group = |(_, body): &(&Key, &Body)| body.value()["spec"]["group"] == *name.group;
    if let Some((service, _)) = held.of_kind(REGISTRATION, "APIService").find(serves_group) {
        return KindSource::ApiService(service.clone());
    }
    if kinds::is_platform(&name.group) {
        return KindSource::Cluster;
    }
    let likeness = |subscription: &&Key| {
        let shared_words = subscription.name.split('-').filter(|word| name.group.contains(word)).count();
        (shared_words, subscription.namespace == name.namespace)
    };
    let likeliest = held.of_kind(OLM, "Subscription").map(|(key, _)| key).max_by_key(likeness);
    likeliest.map_or(KindSource::Cluster, |subscription| KindSource::Subscription(subscription.clone()))
}

pub(super) fn version_of(object: &Value) -> &str {
    text(&object["apiVersion"]).rsplit('/').next().unwrap_or_default()
}

pub(super) fn secret_made_by<'a>(name: &'a Name, object: &'a Value) -> Option<&'a str> {
    if is(name, "", "Service") {
        return annotation(object, "service.beta.openshift.io/serving-cert-secret-name")
            .or_else(|| annotation(object, "service.alpha.openshift.io/serving-cert-secret-name"));
    }
    match (name.group.as_str(), name.kind.as_str()) {
        ("cert-manager.io", "Certificate") => filled(&object["spec"]["secretName"]),
        ("external-secrets.io", "ExternalSecret") => filled(&object["spec"]["target"]["name"]).or(Some(&name.name)),
        ("bitnami.com", "SealedSecret") => Some(&name.name),
        _ => None,
    }
}
