//! What the simulator knows of a charm.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use std::time::Duration;

use orchestrate_core::Source;
use orchestrate_input::Scalars;
use serde_json::{Value, json};

use super::{Answer, refuse};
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
    /// Types by name. None when they are unknown.
    pub(super) options: Option<BTreeMap<String, String>>,
    /// Types by name.
    pub(super) resources: BTreeMap<String, String>,
    /// The stores that every unit has.
    pub(super) storage: Vec<String>,
}

/// What a unit reports once it is installed.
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
pub(super) enum Role {
    Requirer,
    Provider,
    Peer,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Endpoint {
    pub name: String,
    pub role: Role,
    pub interface: String,
    pub container: bool,
    /// The most relations that it takes, or 0 for any number.
    pub limit: u64,
}

impl Role {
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
    pub fn new(name: &str, role: Role, interface: &str) -> Self {
        Self { name: name.into(), role, interface: interface.into(), container: false, limit: 0 }
    }

    /// Every application provides it.
    pub fn implicit() -> Self {
        Self::new("juju-info", Role::Provider, "juju-info")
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

impl Charm {
    pub(super) fn unknown(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// From the text of a `metadata.yaml` or a `charmcraft.yaml`.
    pub fn from_yaml(text: &str) -> Option<Self> {
        let (documents, _) = orchestrate_input::documents(&Source::from_text("metadata", text), Scalars::Typed);
        let metadata = documents.into_iter().next()?.value;
        let sections = [("requires", Role::Requirer), ("provides", Role::Provider), ("peers", Role::Peer)];
        let endpoints = sections.into_iter().flat_map(|(section, role)| {
            metadata[section].entries().map(move |(name, entry)| Endpoint {
                container: entry["scope"] == "container",
                limit: entry["limit"].as_u64().unwrap_or_default(),
                ..Endpoint::new(name, role, entry.as_str().unwrap_or(entry["interface"].text()))
            })
        });
        let types = |entries: &Value, default: &str| {
            let typed = |(name, it): (&String, &Value)| (name.clone(), it["type"].as_str().unwrap_or(default).into());
            entries.entries().map(typed).collect()
        };
        let is_required = |store: &Value| !store["multiple"]["range"].to_string().trim_matches('"').starts_with('0');
        Some(Self {
            subordinate: metadata["subordinate"].is_true(),
            endpoints: Some(endpoints.collect()),
            options: metadata.get("config").map(|config| types(&config["options"], "string")),
            resources: types(&metadata["resources"], "file"),
            storage: metadata["storage"]
                .entries()
                .filter(|(_, it)| is_required(it))
                .map(|(it, _)| it.clone())
                .collect(),
            ..Self::unknown(metadata["name"].as_str()?)
        })
    }

    /// For metadata of another revision than the one that is deployed.
    pub fn with_any_options(self) -> Self {
        Self { options: None, ..self }
    }

    pub(super) fn from_archive(archive: &[u8]) -> Option<Self> {
        let mut archive = zip::ZipArchive::new(Cursor::new(archive)).ok()?;
        let mut text = String::new();
        archive.by_name("metadata.yaml").ok()?.take(LARGEST_METADATA).read_to_string(&mut text).ok()?;
        Self::from_yaml(&text)
    }

    pub(super) fn endpoints_of(&self, role: Role) -> impl Iterator<Item = &Endpoint> {
        self.endpoints.iter().flatten().filter(move |endpoint| endpoint.role == role)
    }

    /// An option's value in the type that the charm declares.
    pub(super) fn option(&self, name: &str, value: &Value) -> Answer {
        let Some(options) = &self.options else { return Ok(value.clone()) };
        let Some(kind) = options.get(name) else { return refuse("", format!("unknown option \"{name}\"")) };
        let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
        let converted = match kind.as_str() {
            "int" => text.parse::<i64>().ok().map(Value::from),
            "float" => text.parse::<f64>().ok().map(Value::from),
            "boolean" => text.to_lowercase().parse::<bool>().ok().map(Value::from),
            _ => Some(text.as_str().into()),
        };
        converted.map_or_else(|| refuse("", format!("option \"{name}\" expected {kind}, got \"{text}\"")), Ok)
    }

    pub(super) fn meta(&self) -> Value {
        let endpoints = |role| self.endpoints_of(role).map(|it| (it.name.clone(), it.to_json())).collect::<Value>();
        let resource = |(name, kind): (&String, &String)| {
            (name.clone(), json!({"name": name, "type": kind, "path": "", "description": ""}))
        };
        json!({
            "name": self.name, "summary": "", "description": "", "subordinate": self.subordinate,
            "requires": endpoints(Role::Requirer), "provides": endpoints(Role::Provider), "peers": endpoints(Role::Peer),
            "resources": self.resources.iter().map(resource).collect::<Value>(),
        })
    }
}
