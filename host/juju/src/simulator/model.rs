//! The state of one simulated model.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::{Map, Value};

use super::charm::{Charm, Endpoint};
use super::lifecycle::Event;
use super::settings::Settings;
use super::{Answer, not_found};

pub(super) struct Model {
    pub name: String,
    pub owner: String,
    pub uuid: String,
    pub cloud: String,
    pub region: String,
    pub kubernetes: bool,
    pub dying: bool,
    pub config: Map<String, Value>,
    pub constraints: Value,
    pub machines: BTreeMap<String, Machine>,
    pub applications: BTreeMap<String, Application>,
    pub units: BTreeMap<String, Unit>,
    pub relations: BTreeMap<u64, Relation>,
    pub offers: BTreeMap<String, Offer>,
    pub saas: BTreeMap<String, Saas>,
    pub storage: BTreeMap<String, Storage>,
    /// By the entity's tag.
    pub annotations: HashMap<String, BTreeMap<String, String>>,
    /// By URL.
    pub charms: HashMap<String, Arc<Charm>>,
    /// By pending id.
    pub pending_resources: HashMap<String, Value>,
    /// Subordinates and their principals, where no metadata gives the scope of their relation.
    pub presumed_attachments: BTreeSet<(String, String)>,
    /// Every change so far, for watchers.
    pub journal: Vec<Entity>,
    /// Each unit and hook that has run.
    pub hooks: Vec<(String, String)>,
    pub clock: Clock,
    pub sequences: HashMap<String, u64>,
}

pub(super) struct Clock {
    pub now: Duration,
    pub settings: Arc<Settings>,
    pub random: Option<StdRng>,
    /// By time, and then in the order in which they were scheduled.
    pub events: BTreeMap<(Duration, u64), Event>,
    pub scheduled: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Entity {
    Machine(String),
    Application(String),
    Unit(String),
    Relation(u64),
    /// An offer, a saas or the model itself.
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Progress {
    #[default]
    Pending,
    Failed,
    Running,
    Started,
}

#[derive(Default)]
pub(super) struct Machine {
    /// Empty for a machine that is presumed to exist, which takes any unit.
    pub base: String,
    pub constraints: Value,
    pub progress: Progress,
    pub dying: bool,
    /// It has had a unit, so Juju no longer picks it by itself.
    pub used: bool,
    pub lost: bool,
}

pub(super) struct Application {
    pub charm: Arc<Charm>,
    pub source: CharmSource,
    pub options: Map<String, Value>,
    pub trust: bool,
    pub constraints: Value,
    pub bindings: Map<String, Value>,
    /// By endpoint. It is exposed while there is any.
    pub exposures: Map<String, Value>,
    /// The pool of each store.
    pub stores: BTreeMap<String, String>,
    pub resources: BTreeMap<String, Value>,
    /// The first unit to be installed, which need not be the lowest-numbered.
    pub leader: Option<String>,
    pub dying: bool,
}

#[derive(Clone, Debug)]
pub(super) struct CharmSource {
    pub url: String,
    pub channel: String,
    pub revision: u64,
    pub base: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Phase {
    #[default]
    Allocating,
    Installing,
    /// In the hook of this name.
    Failed(&'static str),
    Running,
}

#[derive(Default)]
pub(super) struct Unit {
    pub application: String,
    /// Empty on Kubernetes. A subordinate has its principal's.
    pub machine: String,
    pub principal: Option<String>,
    pub phase: Phase,
    pub failures: u32,
    pub running_hooks: u32,
    pub dying: bool,
    pub destroy_storage: bool,
    /// When its agent's status last changed.
    pub since: Duration,
}

pub(super) struct Relation {
    /// The requirer first. A peer relation has one.
    pub ends: Vec<(String, Endpoint)>,
    pub container: bool,
    pub joined: bool,
    pub dying: bool,
}

pub(super) struct Offer {
    pub application: String,
    pub endpoints: Vec<Endpoint>,
    pub users: BTreeMap<String, String>,
}

pub(super) struct Saas {
    pub url: String,
    pub source_model: String,
    pub offer: String,
    /// None for an offer that is presumed to exist.
    pub endpoints: Option<Vec<Endpoint>>,
    pub dying: bool,
}

pub(super) struct Storage {
    /// None once it is detached.
    pub unit: Option<String>,
    pub persistent: bool,
}

impl Relation {
    pub fn key(&self) -> String {
        self.ends.iter().map(|(application, it)| format!("{application}:{}", it.name)).collect::<Vec<_>>().join(" ")
    }

    pub fn has(&self, application: &str) -> bool {
        self.ends.iter().any(|(name, _)| name == application)
    }

    /// The application at the other end, which for a peer relation is the same one.
    pub fn other<'a>(&'a self, application: &'a str) -> &'a str {
        self.ends.iter().map(|(name, _)| name.as_str()).find(|name| *name != application).unwrap_or(application)
    }
}

impl Clock {
    pub fn schedule(&mut self, typical: Duration, event: Event) {
        // Few distinct delays let events coincide, which keeps a large rehearsal cheap.
        let delay = self.random.as_mut().map_or(typical, |random| typical * random.random_range(1..=6u32) / 2);
        self.scheduled += 1;
        self.events.insert((self.now + delay, self.scheduled), event);
    }
}

impl Model {
    pub fn next(&mut self, sequence: &str) -> u64 {
        let counter = self.sequences.entry(sequence.into()).or_default();
        *counter += 1;
        *counter - 1
    }

    pub fn application(&self, name: &str) -> Answer<&Application> {
        self.applications.get(name).ok_or_else(|| not_found(format!("application \"{name}\"")))
    }

    /// Notes the change for watchers.
    pub fn application_mut(&mut self, name: &str) -> Answer<&mut Application> {
        self.application(name)?;
        self.journal.push(Entity::Application(name.into()));
        self.applications.get_mut(name).ok_or_else(|| not_found(name))
    }

    pub fn units_of<'a>(&'a self, application: &str) -> impl Iterator<Item = (&'a String, &'a Unit)> + use<'a> {
        // `0` is the character after `/`.
        self.units.range(format!("{application}/")..format!("{application}0"))
    }

    pub fn unit_names(&self, chosen: impl Fn(&Unit) -> bool) -> Vec<String> {
        self.units.iter().filter(|(_, unit)| chosen(unit)).map(|(name, _)| name.clone()).collect()
    }

    pub fn containers_of<'a>(&'a self, host: &str) -> impl Iterator<Item = &'a String> + use<'a> {
        let depth = host.split('/').count() + 2;
        let nested = self.machines.range(format!("{host}/")..format!("{host}0")).map(|(id, _)| id);
        nested.filter(move |id| id.split('/').count() == depth)
    }

    pub fn is_subordinate(&self, application: &str) -> bool {
        self.applications.get(application).is_some_and(|application| application.charm.subordinate)
    }

    pub fn tag(&self) -> String {
        format!("model-{}", self.uuid)
    }

    pub fn offer_url(&self, offer: &str) -> String {
        format!("{}/{}.{offer}", self.owner, self.name)
    }
}

pub(super) fn host_of(machine: &str) -> Option<&str> {
    machine.rsplitn(3, '/').nth(2)
}

pub(super) fn unit_number(name: &str) -> u64 {
    name.rsplit('/').next().and_then(|number| number.parse().ok()).unwrap_or_default()
}
