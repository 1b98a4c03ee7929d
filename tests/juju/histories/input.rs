//! What one file of a history asks for, in either format.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use orchestrate_harness::conformance::{Release, catalogue, entries, text};
use serde_json::Value;

/// The offer of the neighbouring model. It stands among the providers as if it were an application.
pub const REMOTE: &str = "remote";
/// The interface that every principal provides to subordinates.
pub const HOST: &str = "juju-info";

static CATALOGUE: LazyLock<Vec<Release>> = LazyLock::new(catalogue);

#[derive(Clone, Default, PartialEq)]
pub struct Input {
    pub is_terraform: bool,
    pub is_kubernetes: bool,
    /// Relations name no endpoints, where that leaves no doubt.
    pub is_terse: bool,
    pub applications: BTreeMap<String, Application>,
    pub relations: BTreeSet<Relation>,
    pub offers: BTreeMap<String, Offer>,
    /// The model's name for [`REMOTE`].
    pub saas: String,
}

#[derive(Clone, Default, PartialEq)]
pub struct Application {
    pub charm: &'static str,
    /// Always named, since a channel that the input drops is left as it is.
    pub channel: &'static str,
    pub placement: Placement,
    /// One for each unit. They are the keys of machines, where the placement has any.
    pub hosts: BTreeSet<u8>,
    pub options: BTreeMap<String, Value>,
    /// The spaces by interface, where the empty one is the default.
    pub bindings: BTreeMap<String, &'static str>,
    pub resources: BTreeMap<String, u64>,
    /// Never dropped, for the same reason as the channel.
    pub memory: Option<u32>,
    /// The network that may reach it, or the empty text for all.
    pub exposure: Option<&'static str>,
    pub trust: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Placement {
    #[default]
    Anywhere,
    Machines,
    Containers,
    /// It never has a unit of its own.
    Nowhere,
}

/// By interface, so that it follows an endpoint that a refresh renames.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Relation {
    pub requirer: String,
    pub interface: String,
    pub provider: String,
}

#[derive(Clone, PartialEq)]
pub struct Offer {
    pub application: String,
    pub endpoints: BTreeSet<String>,
}

impl Application {
    pub fn release(&self) -> &'static Release {
        let has_channel = |it: &Release| it.channels.is_empty() || it.channels.iter().any(|it| it == self.channel);
        CATALOGUE.iter().find(|it| it.name == self.charm && has_channel(it)).expect("a release of the catalogue")
    }

    pub fn is_subordinate(&self) -> bool {
        self.release().metadata.contains_key("subordinate")
    }

    /// The entries of `provides`, `requires` or `resources` in its charm's metadata.
    pub fn declared(&self, section: &str) -> impl Iterator<Item = (&'static String, &'static Value)> + use<> {
        self.release().metadata.get(section).into_iter().flat_map(entries)
    }

    pub fn interfaces(&self, role: &str) -> Vec<&'static str> {
        let implicit = (role == "provides" && !self.is_subordinate()).then_some(HOST);
        self.declared(role).map(|(_, it)| text(&it["interface"])).chain(implicit).collect()
    }

    /// The implicit endpoint and the default binding are named as their interfaces are.
    pub fn endpoint<'a>(&self, interface: &'a str) -> &'a str {
        let mut all = self.declared("provides").chain(self.declared("requires"));
        all.find(|(_, it)| it["interface"] == interface).map_or(interface, |(name, _)| name)
    }
}

impl Input {
    /// The name and the endpoint of the requirer, then those of the provider.
    pub fn ends<'a>(&'a self, relation: &'a Relation) -> [(&'a str, &'a str); 2] {
        [&relation.requirer, &relation.provider].map(|name| match self.applications.get(name) {
            Some(application) => (name.as_str(), application.endpoint(&relation.interface)),
            None => (self.saas.as_str(), "db"),
        })
    }

    pub fn consumes(&self) -> bool {
        self.relations.iter().any(|relation| relation.provider == REMOTE)
    }

    /// The keys of the machines that it declares.
    pub fn machines(&self) -> BTreeSet<u8> {
        let placed = self.applications.values().filter(|it| it.placement != Placement::Anywhere);
        placed.flat_map(|it| it.hosts.clone()).collect()
    }

    /// A subordinate has one for each unit of its principals.
    pub fn units(&self, name: &str) -> usize {
        let attached = self.relations.iter().filter(|it| it.requirer == name && it.interface == HOST);
        self.applications[name].hosts.len() + attached.map(|it| self.units(&it.provider)).sum::<usize>()
    }
}
