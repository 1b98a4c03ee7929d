//! The test charms. They differ only in their metadata, and share one `dispatch`.
//!
//! Each has two options. `fail` names a hook that fails for as long as the option says so, and `needs` an endpoint
//! without whose relation the unit is blocked. The charm `vault` has more, for secrets and actions.

use std::io::{Cursor, Write};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use zip::write::SimpleFileOptions;

use super::entries;
use crate::juju::Charm;

const CATALOGUE: &str = include_str!("../../../juju/charms/catalogue.yaml");
const DISPATCH: &str = include_str!("../../../juju/charms/dispatch");

/// One revision of a charm.
#[derive(Clone, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Release {
    pub name: String,
    pub revision: u64,
    /// Each as `TRACK/RISK`. With none it is in every channel.
    pub channels: Vec<String>,
    pub bases: Vec<String>,
    pub architectures: Vec<String>,
    /// The revision of each of its resources. The store has all earlier ones too.
    pub resource_revision: u64,
    /// How long the store takes to serve it.
    pub download_seconds: u64,
    pub options: Map<String, Value>,
    pub actions: Map<String, Value>,
    #[serde(flatten)]
    pub metadata: Map<String, Value>,
}

impl Default for Release {
    fn default() -> Self {
        Self {
            name: String::new(),
            revision: 1,
            channels: Vec::new(),
            bases: vec!["ubuntu@22.04".into(), "ubuntu@24.04".into()],
            architectures: vec!["amd64".into(), "arm64".into()],
            resource_revision: 1,
            download_seconds: 0,
            options: Map::new(),
            actions: Map::new(),
            metadata: Map::new(),
        }
    }
}

pub fn catalogue() -> Vec<Release> {
    let charms: Map<String, Value> = serde_saphyr::from_str(CATALOGUE).expect("the catalogue is YAML");
    let mut releases = Vec::new();
    for (name, mut charm) in charms {
        charm["name"] = name.into();
        let own = charm.as_object_mut().and_then(|charm| charm.remove("releases")).unwrap_or(json!([{}]));
        for own in own.as_array().into_iter().flatten() {
            let keys = entries(&charm).chain(entries(own)).map(|(key, value)| (key.clone(), value.clone()));
            releases.push(serde_json::from_value(keys.collect()).expect("the catalogue holds releases"));
        }
    }
    releases
}

impl Release {
    pub(super) fn metadata(&self) -> Value {
        let mut metadata = json!({"name": self.name, "summary": "A test charm", "description": "It has no workload."});
        self.metadata.iter().for_each(|(key, value)| metadata[key] = value.clone());
        metadata
    }

    pub(super) fn config(&self) -> Value {
        let mut options = self.options.clone();
        options.extend(["fail", "needs"].map(|name| (name.into(), json!({"type": "string"}))));
        json!({"options": options})
    }

    pub(super) fn resources(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.metadata.get("resources").into_iter().flat_map(entries)
    }

    /// Each base as its name and channel.
    pub(super) fn systems(&self) -> impl Iterator<Item = (&str, &str)> {
        self.bases.iter().filter_map(|base| base.split_once('@'))
    }

    /// As the simulator's store has it, where a download takes a tenth of the time.
    pub(super) fn simulated(&self) -> Charm {
        let mut metadata = self.metadata();
        metadata["config"] = self.config();
        metadata["actions"] = self.actions.clone().into();
        let mut charm = Charm::from_yaml(&metadata.to_string()).expect("metadata with a name");
        charm.revision = Some(self.revision);
        charm.channels = self.channels.clone();
        charm.bases = self.bases.clone();
        charm.architectures = self.architectures.clone();
        charm.resource_revisions = self.resources().map(|(name, _)| (name.clone(), self.resource_revision)).collect();
        charm.download = (self.download_seconds > 0).then(|| Duration::from_secs(self.download_seconds) / 10);
        charm
    }

    /// The `.charm` file, whose units report their hooks to the store at `HOST:PORT`.
    pub fn archive(&self, store: &str) -> Vec<u8> {
        let base = |(name, channel)| json!({"name": name, "channel": channel, "architectures": self.architectures});
        let files = [
            ("metadata.yaml", self.metadata().to_string()),
            ("config.yaml", self.config().to_string()),
            ("actions.yaml", json!(self.actions).to_string()),
            ("manifest.yaml", json!({"bases": Vec::from_iter(self.systems().map(base))}).to_string()),
            // Juju 4 takes two revisions with one digest for the same charm.
            ("version", self.revision.to_string()),
            ("store-address", format!("{store}\n")),
            ("dispatch", DISPATCH.into()),
        ];
        let options = SimpleFileOptions::default().last_modified_time(zip::DateTime::default()).unix_permissions(0o755);
        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for (name, content) in files {
            archive.start_file(name, options).expect("an archive in memory");
            archive.write_all(content.as_bytes()).expect("an archive in memory");
        }
        archive.finish().expect("an archive in memory").into_inner()
    }
}
