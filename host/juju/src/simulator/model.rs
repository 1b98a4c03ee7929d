//! The state of one simulated model.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::access::{EVERYONE, Grants};
use super::charm::{Charm, Endpoint, ResourceMeta};
use super::clock::{Clock, Status};
use super::settings::{Timing, Version};
use super::workers::{HeldCharm, Pod, StatefulSet, Uniter};
use super::{Answer, not_found};

#[derive(Default)]
pub(super) struct Model {
    pub name: String,
    pub owner: String,
    pub uuid: String,
    pub cloud: String,
    /// Its tag.
    pub credential: Option<String>,
    pub region: String,
    pub kubernetes: bool,
    /// Nobody described it, so every space, pool, store and user that a call names is taken to exist.
    pub presumes: bool,
    /// It began as a saved status shows it.
    pub is_restored: bool,
    pub life: Life,
    pub status: Status,
    pub access: Grants,
    /// Only what was set in the model itself.
    pub config: Map<String, Value>,
    pub keys: Vec<String>,
    /// The operator's message by the type of block.
    pub blocks: BTreeMap<String, String>,
    /// The subnets of each space that was added.
    pub spaces: BTreeMap<String, Vec<String>>,
    /// The provider and the attributes of each pool that was added.
    pub pools: BTreeMap<String, (String, Value)>,
    /// Those of users, by URI.
    pub secrets: BTreeMap<String, Secret>,
    /// Those that 4.0 removes in its next round.
    pub doomed_secrets: Vec<String>,
    /// By id.
    pub tasks: BTreeMap<u64, Task>,
    pub constraints: Value,
    pub machines: BTreeMap<String, Machine>,
    pub applications: BTreeMap<String, Application>,
    pub units: BTreeMap<String, Unit>,
    pub relations: BTreeMap<u64, Relation>,
    /// The relations of each application and saas.
    pub related: HashMap<String, BTreeSet<u64>>,
    pub offers: BTreeMap<String, Offer>,
    pub saas: BTreeMap<String, Saas>,
    pub storage: BTreeMap<String, Storage>,
    /// By the entity's tag.
    pub annotations: HashMap<String, BTreeMap<String, String>>,
    /// By URL.
    pub charms: HashMap<String, HeldCharm>,
    /// By pending id.
    pub pending_resources: HashMap<String, Resource>,
    /// How long after the next refresh the records of the old resources are written back.
    pub write_back: Option<Duration>,
    /// Subordinates and their principals, where no metadata gives the scope of their relation.
    pub presumed_attachments: BTreeSet<(String, String)>,
    /// Until when each record is being written.
    pub writing: HashMap<String, Duration>,
    /// Whether 4.0's next round of removals is scheduled.
    pub sweeping: bool,
    /// Every change so far, for watchers.
    pub journal: Vec<Entity>,
    /// Each unit and hook that has run.
    pub hooks: Vec<(String, String)>,
    pub log: Vec<Value>,
    pub clock: Clock,
    pub sequences: HashMap<String, u64>,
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Life {
    #[default]
    Alive,
    Dying,
    Dead,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Progress {
    #[default]
    Pending,
    /// The cloud has refused it, and the provisioner tries again.
    Retrying,
    Failed,
    Running,
    Started,
}

#[derive(Default)]
pub(super) struct Machine {
    /// Both are empty for a machine that is presumed to exist, which takes any unit.
    pub base: String,
    pub architecture: String,
    pub constraints: Value,
    pub progress: Progress,
    pub agent: Status,
    pub instance: Status,
    pub units: BTreeSet<String>,
    pub life: Life,
    pub forced: bool,
    /// It has had a unit, so Juju no longer picks it by itself.
    pub used: bool,
    pub lost: bool,
}

pub(super) struct Application {
    pub charm: Arc<Charm>,
    pub source: CharmSource,
    /// Counts changes of the charm and its resources, each of which the units answer with `upgrade-charm`.
    pub modified: u64,
    /// Those of the charm that were set.
    pub options: Map<String, Value>,
    /// Juju's own that were set, such as `trust`.
    pub settings: Map<String, Value>,
    /// Counts changes of both, each of which the units answer with `config-changed`.
    pub configured: u64,
    /// Its options have changed, and its units have not been told.
    pub has_untold_change: bool,
    pub constraints: Value,
    pub bindings: BTreeMap<String, String>,
    /// By endpoint. It is exposed while there is any.
    pub exposures: Map<String, Value>,
    pub stores: BTreeMap<String, Directive>,
    pub resources: BTreeMap<String, Resource>,
    pub pods: StatefulSet,
    /// The first unit to be installed, which need not be the lowest-numbered.
    pub leader: Option<String>,
    pub life: Life,
    pub created: Duration,
}

#[derive(Clone, Debug)]
pub(super) struct CharmSource {
    pub url: String,
    pub channel: String,
    pub revision: u64,
    pub base: String,
    pub architecture: String,
}

/// What each unit gets of one store.
#[derive(Clone)]
pub(super) struct Directive {
    pub block: bool,
    pub pool: String,
    /// In MiB.
    pub size: u64,
    pub count: u64,
}

#[derive(Clone, Debug)]
pub(super) struct Resource {
    pub meta: ResourceMeta,
    /// None for an upload.
    pub revision: Option<i64>,
    pub fingerprint: String,
    pub size: usize,
    /// The reference in an uploaded image.
    pub image: String,
    pub user: String,
    pub time: Duration,
}

#[derive(Default)]
pub(super) struct Unit {
    pub application: String,
    /// Empty on Kubernetes, and while it is not assigned. A subordinate has its principal's.
    pub machine: String,
    pub principal: Option<String>,
    pub subordinates: BTreeSet<String>,
    pub storage: Vec<String>,
    /// The relations that it has entered and not left.
    pub scopes: BTreeSet<u64>,
    /// The URL of the charm that it runs, once it has one.
    pub charm: String,
    /// As Juju keeps them: a failed hook is an `error` of the agent.
    pub agent: Status,
    pub workload: Status,
    /// Every status so far, after its kind.
    pub history: Vec<(&'static str, Status)>,
    pub uniter: Uniter,
    /// The actions that have completed on it.
    pub completed: BTreeSet<String>,
    pub pod: Pod,
    pub life: Life,
    pub forced: bool,
    pub destroy_storage: bool,
}

#[derive(Default)]
pub(super) struct Relation {
    /// The requirer first. A peer relation has one.
    pub ends: Vec<(String, Endpoint)>,
    pub container: bool,
    pub status: Status,
    /// The units in its scope.
    pub members: BTreeSet<String>,
    /// Its id in the model that offers one of its ends.
    pub far_id: u64,
    /// 4.0 has queued it for a kind of removal that fails for ever.
    pub stuck: bool,
    pub life: Life,
}

pub(super) struct Offer {
    pub uuid: String,
    pub application: String,
    pub endpoints: Vec<Endpoint>,
    pub access: Grants,
}

pub(super) struct Saas {
    pub url: String,
    pub source_model: String,
    pub offer: String,
    pub offer_uuid: String,
    pub user: String,
    /// None for an offer that is presumed to exist.
    pub endpoints: Option<Vec<Endpoint>>,
    /// When its offer was removed.
    pub terminated: Option<Duration>,
    pub life: Life,
    pub created: Duration,
}

pub(super) struct Secret {
    pub label: String,
    pub description: String,
    /// The content of each, the first one first.
    pub revisions: Vec<Value>,
    /// The applications that may read it.
    pub readers: BTreeSet<String>,
}

/// One run of an action on one unit.
pub(super) struct Task {
    pub operation: u64,
    pub unit: String,
    pub action: String,
    pub parameters: Value,
    pub status: &'static str,
    pub message: String,
}

pub(super) struct Storage {
    pub directive: Directive,
    /// The unit that has it, or had it last.
    pub unit: String,
    /// That unit's, or empty for a pod.
    pub machine: String,
    pub attached: bool,
    /// It has a filesystem or a volume, which takes a machine or a pod.
    pub backed: bool,
    pub since: Duration,
    pub life: Life,
}

impl Life {
    pub fn name(self) -> &'static str {
        match self {
            Self::Alive => "alive",
            Self::Dying => "dying",
            Self::Dead => "dead",
        }
    }

    pub fn is_alive(self) -> bool {
        self == Self::Alive
    }
}

impl Application {
    pub fn new(charm: Arc<Charm>, source: CharmSource, created: Duration) -> Self {
        Self {
            charm,
            source,
            modified: 0,
            options: Map::new(),
            has_untold_change: false,
            settings: Map::new(),
            configured: 0,
            constraints: json!({}),
            bindings: BTreeMap::new(),
            exposures: Map::new(),
            stores: BTreeMap::new(),
            resources: BTreeMap::new(),
            pods: StatefulSet::default(),
            leader: None,
            life: Life::Alive,
            created,
        }
    }

    /// Its value as the charm reads it.
    pub fn option(&self, name: &str) -> &Value {
        let default = || Some(&self.charm.options.as_ref()?.get(name)?.default);
        self.options.get(name).or_else(default).unwrap_or(&Value::Null)
    }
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

    /// The name of an application's endpoint.
    pub fn endpoint(&self, application: &str) -> &str {
        self.ends.iter().find(|(name, _)| name == application).map_or("", |(_, endpoint)| &endpoint.name)
    }
}

impl Saas {
    pub fn is_of(&self, model: &str, offer: &str) -> bool {
        self.source_model == model && self.offer == offer && self.terminated.is_none()
    }
}

impl Model {
    pub fn version(&self) -> Version {
        self.clock.settings.version
    }

    pub fn timing(&self) -> Timing {
        self.clock.settings.timing
    }

    pub fn is_called(&self, name: &str) -> bool {
        name.split_once('/').map_or(self.name == name, |(owner, name)| self.owner == owner && self.name == name)
    }

    pub fn next(&mut self, sequence: &str) -> u64 {
        let counter = self.sequences.entry(sequence.into()).or_default();
        *counter += 1;
        *counter - 1
    }

    pub fn next_unit(&mut self, application: &str) -> String {
        format!("{application}/{}", self.next(&format!("unit {application}")))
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

    pub fn unit_names(&self, application: &str) -> Vec<String> {
        self.units_of(application).map(|(name, _)| name.clone()).collect()
    }

    pub fn relations_of<'a>(&'a self, application: &str) -> impl Iterator<Item = (u64, &'a Relation)> + use<'a> {
        self.related.get(application).into_iter().flatten().map(|id| (*id, &self.relations[id]))
    }

    pub fn offers_of(&self, application: &str) -> Vec<String> {
        self.offers.iter().filter(|(_, it)| it.application == application).map(|(name, _)| name.clone()).collect()
    }

    pub fn containers_of<'a>(&'a self, host: &str) -> impl Iterator<Item = &'a String> + use<'a> {
        let depth = host.split('/').count() + 2;
        let nested = self.machines.range(format!("{host}/")..format!("{host}0")).map(|(id, _)| id);
        nested.filter(move |id| id.split('/').count() == depth)
    }

    /// A principal unit on the machine that is not on its way out.
    pub fn tenant_of(&self, machine: &str) -> Option<&String> {
        let stays = |name: &&String| self.units[*name].principal.is_none() && self.units[*name].life.is_alive();
        self.machines.get(machine)?.units.iter().find(stays)
    }

    pub fn is_subordinate(&self, application: &str) -> bool {
        self.applications.get(application).is_some_and(|application| application.charm.subordinate)
    }

    pub fn is_lost(&self, machine: &str) -> bool {
        self.machines.get(machine).is_some_and(|machine| machine.lost)
    }

    pub fn tag(&self) -> String {
        format!("model-{}", self.uuid)
    }

    pub fn offer_url(&self, offer: &str) -> String {
        format!("{}/{}.{offer}", self.owner, self.name)
    }

    pub fn add_offer(&mut self, name: &str, application: &str, endpoints: Vec<Endpoint>, owner: &str) {
        let number = self.next("offer");
        let uuid = format!("{:.8}-0000-4000-8000-0ffe{number:08x}", self.uuid);
        let mut access = Grants::default();
        access.set(owner, "admin");
        access.set(EVERYONE, "read");
        self.offers.insert(name.into(), Offer { uuid, application: application.into(), endpoints, access });
        self.journal.push(Entity::Other);
    }
}

pub(super) fn host_of(machine: &str) -> Option<&str> {
    machine.rsplitn(3, '/').nth(2)
}

/// The application of a unit or the store of a storage instance, and its number.
pub(super) fn split_number(name: &str) -> (&str, u64) {
    name.rsplit_once('/').map_or((name, 0), |(owner, number)| (owner, number.parse().unwrap_or_default()))
}
