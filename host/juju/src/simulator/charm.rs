//! What the simulator knows of a charm.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use std::time::Duration;

use orchestrate_core::Source;
use orchestrate_input::Scalars;
use serde_json::{Value, json};

use crate::client::Lenient;

const LARGEST_METADATA: u64 = 1 << 20;

#[derive(Clone, Debug, Default)]
pub struct Charm {
    pub name: String,
    pub behaviour: Behaviour,
    /// In place of the simulator's usual time.
    pub install: Option<Duration>,
    /// Without one, each channel has a revision of its own.
    pub revision: Option<u64>,
    /// Such as `latest/stable`. Here and below, none means any.
    pub channels: Vec<String>,
    /// Such as `ubuntu@22.04`, in the store's order.
    pub bases: Vec<String>,
    pub architectures: Vec<String>,
    /// The revision of each resource that the store releases with it.
    pub resource_revisions: BTreeMap<String, u64>,
    /// How long the controller takes to fetch it.
    pub download: Option<Duration>,
    pub(super) subordinate: bool,
    /// None when there is no metadata to go by.
    pub(super) endpoints: Option<Vec<Endpoint>>,
    pub(super) extra_bindings: Vec<String>,
    /// None when they are unknown.
    pub(super) options: Option<BTreeMap<String, Setting>>,
    pub(super) resources: BTreeMap<String, ResourceMeta>,
    pub(super) storage: BTreeMap<String, StorageMeta>,
    /// None when they are unknown.
    pub(super) actions: Option<Vec<String>>,
}

/// An option, as it is declared.
#[derive(Clone, Debug)]
pub(super) struct Setting {
    pub kind: String,
    pub default: Value,
}

#[derive(Clone, Debug)]
pub(super) struct ResourceMeta {
    /// `file` or `oci-image`.
    pub kind: String,
    pub path: String,
}

#[derive(Clone, Debug)]
pub(super) struct StorageMeta {
    pub block: bool,
    /// How many instances a unit must have.
    pub least: u64,
    /// None for any number.
    pub most: Option<u64>,
}

/// What a unit reports once it is installed. Four options of any charm have a say as well: `fail` names a hook that
/// fails. The unit is blocked without a relation on the endpoint in `needs`, until the action in `awaits` has run, and
/// if it cannot read the secret in `reads`.
#[derive(Clone, Debug, Default)]
pub enum Behaviour {
    #[default]
    Active,
    /// It sets no status.
    Silent,
    Blocked(String),
    /// Blocked until this endpoint has a relation.
    Needs(String),
    /// The install hook fails so often before it passes. Juju retries it each time.
    FailsInstall(u32),
    /// It is active, and its stop hook fails for ever.
    FailsStop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum EndpointRole {
    Requirer,
    Provider,
    Peer,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Endpoint {
    pub name: String,
    pub role: EndpointRole,
    pub interface: String,
    pub container: bool,
    /// The most relations that it takes, or 0 for any number.
    pub limit: u64,
}

impl EndpointRole {
    pub fn name(self) -> &'static str {
        match self {
            Self::Requirer => "requirer",
            Self::Provider => "provider",
            Self::Peer => "peer",
        }
    }

    pub fn counterpart(self) -> Self {
        match self {
            Self::Requirer => Self::Provider,
            Self::Provider => Self::Requirer,
            Self::Peer => Self::Peer,
        }
    }
}

impl Endpoint {
    pub fn new(name: &str, role: EndpointRole, interface: &str) -> Self {
        Self { name: name.into(), role, interface: interface.into(), container: false, limit: 0 }
    }

    /// Every application provides it.
    pub fn implicit() -> Self {
        Self::new("juju-info", EndpointRole::Provider, "juju-info")
    }

    pub fn to_json(&self) -> Value {
        json!({
            "name": self.name, "role": self.role.name(), "interface": self.interface, "optional": false,
            "limit": self.limit, "scope": if self.container { "container" } else { "global" },
        })
    }

    pub fn to_remote_json(&self) -> Value {
        json!({"name": self.name, "role": self.role.name(), "interface": self.interface, "limit": self.limit})
    }
}

impl ResourceMeta {
    pub fn of_kind(kind: &str) -> Self {
        Self { kind: kind.into(), path: String::new() }
    }
}

impl StorageMeta {
    fn read(store: &Value) -> Self {
        let range = &store["multiple"]["range"];
        let range = if range.is_null() { "1".into() } else { range.to_string() };
        let range = range.trim_matches('"');
        let (least, most) = range.split_once(['-', '+']).unwrap_or((range, range));
        Self { block: store["type"] == "block", least: least.parse().unwrap_or(1), most: most.parse().ok() }
    }

    pub fn kind(&self) -> &'static str {
        if self.block { "block" } else { "filesystem" }
    }
}

pub(super) fn parse_yaml(text: &str) -> Option<Value> {
    let (documents, _) = orchestrate_input::documents(&Source::from_text("yaml", text), Scalars::Typed);
    Some(documents.into_iter().next()?.value)
}

fn named<T>(entries: &Value, read: impl Fn(&Value) -> T) -> BTreeMap<String, T> {
    entries.entries().map(|(name, entry)| (name.clone(), read(entry))).collect()
}

fn names(entries: &Value) -> Vec<String> {
    entries.entries().map(|(name, _)| name.clone()).collect()
}

fn settings(config: &Value) -> BTreeMap<String, Setting> {
    let read =
        |it: &Value| Setting { kind: it["type"].as_str().unwrap_or("string").into(), default: it["default"].clone() };
    named(&config["options"], read)
}

impl Charm {
    pub(super) fn unknown(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// From the text of a `metadata.yaml` or a `charmcraft.yaml`.
    pub fn from_yaml(text: &str) -> Option<Self> {
        let metadata = parse_yaml(text)?;
        let sections =
            [("requires", EndpointRole::Requirer), ("provides", EndpointRole::Provider), ("peers", EndpointRole::Peer)];
        let endpoints = sections.into_iter().flat_map(|(section, role)| {
            metadata[section].entries().map(move |(name, entry)| Endpoint {
                container: entry["scope"] == "container",
                limit: entry["limit"].as_u64().unwrap_or_default(),
                ..Endpoint::new(name, role, entry.as_str().unwrap_or(entry["interface"].text()))
            })
        });
        let resource = |it: &Value| ResourceMeta {
            kind: it["type"].as_str().unwrap_or("file").into(),
            path: it["filename"].text().into(),
        };
        Some(Self {
            subordinate: metadata["subordinate"].is_true(),
            endpoints: Some(endpoints.collect()),
            extra_bindings: metadata["extra-bindings"].entries().map(|(name, _)| name.clone()).collect(),
            options: metadata.get("config").map(settings),
            actions: metadata.get("actions").map(names),
            resources: named(&metadata["resources"], resource),
            storage: named(&metadata["storage"], StorageMeta::read),
            ..Self::unknown(metadata["name"].as_str()?)
        })
    }

    /// For metadata of another revision than the one that is deployed.
    pub fn with_any_options(self) -> Self {
        Self { options: None, ..self }
    }

    pub(super) fn from_archive(archive: &[u8]) -> Option<Self> {
        let mut archive = zip::ZipArchive::new(Cursor::new(archive)).ok()?;
        let mut read = |name: &str| {
            let mut text = String::new();
            archive.by_name(name).ok()?.take(LARGEST_METADATA).read_to_string(&mut text).ok()?;
            Some(text)
        };
        let mut charm = Self::from_yaml(&read("metadata.yaml")?)?;
        if let Some(config) = read("config.yaml").as_deref().and_then(parse_yaml) {
            charm.options = Some(settings(&config));
        }
        charm.actions =
            Some(read("actions.yaml").as_deref().and_then(parse_yaml).as_ref().map(names).unwrap_or_default());
        let manifest = read("manifest.yaml").as_deref().and_then(parse_yaml).unwrap_or_default();
        for base in manifest["bases"].items() {
            let channel = base["channel"].as_str().map_or_else(|| base["channel"].to_string(), Into::into);
            charm.bases.push(format!("{}@{}", base["name"].text(), channel.trim_end_matches("/stable")));
            charm.architectures.extend(base["architectures"].items().iter().map(|it| it.text().to_owned()));
        }
        Some(charm)
    }

    pub(super) fn endpoints_of(&self, role: EndpointRole) -> impl Iterator<Item = &Endpoint> {
        self.endpoints.iter().flatten().filter(move |endpoint| endpoint.role == role)
    }

    /// Its own endpoints and the implicit one. None when they are unknown.
    pub(super) fn relatable(&self) -> Option<Vec<Endpoint>> {
        let mut endpoints = self.endpoints.clone()?;
        let has_own = endpoints.iter().any(|it| it.name == "juju-info" && it.role == EndpointRole::Provider);
        endpoints.extend((!has_own).then(Endpoint::implicit));
        Some(endpoints)
    }

    pub(super) fn runs_on(&self, base: &str) -> bool {
        self.bases.is_empty() || self.bases.iter().any(|it| it == base)
    }
}
