//! What one run knows of its model beyond status: which resource is which, annotations and storage.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use orchestrate_core::{Intent, Name, Resource};
use serde::de::DeserializeOwned;

use super::actions;
use super::claims::{Claims, OtherRecord};
use super::consumers::Hidden;
use super::grants;
use super::input::{Declarations, ends_of};
use super::live::{self, Life, Live};
use super::matching::{Matches, Tags, is_vacant};
use super::moves::Moves;
use super::pools;
use super::records::{
    self, ADDING, Adding, DEPLOYING, Deployment, Given, LEAVING, Membership, Notes, RevisionLog, Served, says_keep,
};
use super::snapshot::{Snapshot, is_between};
use super::storage::{ByOwner, DETACHED};
use crate::client::tags;
use crate::desired::{
    Action, Application, Desired, Drawn, End, Grant, Machine, Pool, Relation, Saas, Secret, SshKey, Unit,
};

#[derive(Default)]
pub(super) struct Ledger {
    pub input: Arc<Declarations>,
    /// Nothing is written, so machines and units that others add are matched as they appear.
    pub observing: bool,
    pub matches: Matches,
    pub tags: Tags,
    /// The annotations of each entity, by its tag, as read and since written.
    pub notes: HashMap<String, Notes>,
    /// A call to add machines whose outcome is not yet all in tags, after the key of its record.
    pub adding: Option<(String, Adding)>,
    /// By tag: the deployments that this run answers for. None for one whose record is to be dropped.
    pub deploying: BTreeMap<String, Option<Given>>,
    /// What the record of `--name` is to hold.
    pub membership: Option<Membership>,
    pub history: RevisionLog,
    pub claims: Claims,
    /// What the run takes over from other names.
    pub taken: HashMap<Name, Vec<OtherRecord>>,
    /// What the input declares just as another name has made it. It is not written.
    pub left_to_others: HashSet<Name>,
    /// The secrets, pools and keys that the run takes over, whoever made them.
    pub adopted: HashSet<Name>,
    /// The random values that hold, by the name of their secret.
    pub drawn: HashMap<String, Drawn>,
    /// The tags of what the plan knew to be kept, by the model or by the input.
    pub known_as_kept: HashSet<String>,
    /// Why what was to go stays.
    pub spared: HashMap<Name, String>,
    /// In a run that removes the model: all that the run removes.
    pub going_with_model: Option<HashSet<Name>>,
    /// By the name of its resource.
    pub surplus: HashMap<String, Surplus>,
    /// The ends of the relations that have no desired body, by name.
    pub relations: HashMap<String, [End; 2]>,
    /// Read only for a run that removes something.
    pub storage: ByOwner,
    /// The ids of the machines that lose all their units in this run, and get none.
    pub emptied: HashSet<String>,
    /// By application, for those that the run removes.
    pub hidden_connections: HashMap<String, Hidden>,
    /// By offer.
    pub consumers: HashMap<String, Vec<String>>,
    pub moves: Moves,
    /// By application: the relations that the input wants, and that the survey saw, each with its id.
    pub wanted_relations: HashMap<String, Vec<(u64, [End; 2])>>,
    /// What the plan removes, and the ends of the relations among that.
    pub doomed: HashSet<Name>,
    pub doomed_relations: Vec<[End; 2]>,
    pub dooms_machines: bool,
    /// The ids of the relations that were told to go.
    pub dying: BTreeSet<u64>,
    /// By the controller's clock: the run's first write, and its last one to each application.
    pub first_write: Option<Timestamp>,
    pub last_writes: HashMap<String, Timestamp>,
    /// The base that was chosen for each application whose input names none.
    pub bases: HashMap<String, String>,
    /// The monitor's epoch after the last write to each resource.
    pub written: HashMap<Name, u64>,
}

/// A unit on Kubernetes beyond its application's scale. Kubernetes chooses which pods go, so it is known by position.
#[derive(Clone)]
pub(super) struct Surplus {
    pub application: String,
    pub position: usize,
}

/// What finds a resource in a snapshot.
#[derive(Clone)]
pub(super) struct Subject {
    pub name: Name,
    ends: Option<[End; 2]>,
    /// For a unit that the input wants present.
    application: Option<String>,
}

impl Ledger {
    pub fn subject(&self, resource: &Resource) -> Subject {
        let present = resource.intent == Intent::Present;
        Subject {
            name: resource.name.clone(),
            ends: self.ends(resource),
            application: Unit::of(resource).filter(|_| present).map(|unit| unit.application),
        }
    }

    pub fn ends(&self, resource: &Resource) -> Option<[End; 2]> {
        let known = self.relations.get(&resource.name.name).filter(|_| resource.desired.is_none());
        (resource.name.kind == "relation").then(|| known.cloned().or_else(|| ends_of(resource)))?
    }

    pub fn live(&self, subject: &Subject, snapshot: &Snapshot) -> Option<Live> {
        let name = subject.name.name.as_str();
        Some(match subject.name.kind.as_str() {
            "model" => {
                let storage = self.storage.values().flatten().cloned().collect();
                Live::Model(live::Model { storage, foreign: self.foreign(snapshot), ..snapshot.model.clone()? })
            }
            "machine" => {
                let id = self.matches.id(name).or(self.input.machine(name).is_none().then_some(name))?;
                Live::Machine(self.machine(id, snapshot)?)
            }
            "application" => {
                let mut application = snapshot.applications.get(name)?.clone();
                application.units.iter_mut().for_each(|unit| unit.storage = self.storage_lost_with(unit));
                match self.hidden_connections.get(name) {
                    Some(Hidden::Counted(count)) => application.hidden_connections = *count,
                    hidden => application.may_have_consumers = hidden.is_some(),
                }
                let served: Served = self.record(&tags::application(name), records::SERVED).unwrap_or_default();
                application.served = served.applications.into_iter().collect();
                application.lost_relations = self.lost_relations(name, snapshot);
                application.failed_actions = actions::failed(self, name, snapshot);
                // A write runs hooks in the related applications too, and those may pass it on to any other.
                let near = application.relations.iter().map(|it| it.application.as_str()).chain([name]);
                let written = near.filter_map(|name| self.last_writes.get(name).copied()).max();
                application.note_change(written.max(self.first_write));
                Live::Application(application)
            }
            "unit" => Live::Unit(self.unit(subject, snapshot)?),
            "relation" => {
                let relation = snapshot.relation(subject.ends.as_ref()?)?;
                let storage = snapshot.units_held_by(relation).flat_map(|unit| self.bound_storage_of(unit)).collect();
                Live::Relation(live::Relation { storage, ..relation.clone() })
            }
            "offer" => Live::Offer(self.offer(snapshot.offers.get(name)?)),
            "saas" => Live::Saas(snapshot.saas.get(name)?.clone()),
            Secret::KIND => Live::Secret(self.secret(name, snapshot)?),
            Grant::KIND => Live::Grant(grants::live(self, name, snapshot)?),
            Action::KIND => Live::Action(actions::live(self, name, snapshot)?),
            Pool::KIND => Live::Pool(pools::live(self, name, snapshot)?),
            SshKey::KIND => {
                snapshot.listed.keys.get(name).map(|_| Live::SshKey(live::SshKey { fingerprint: name.into() }))?
            }
            _ => return None,
        })
    }

    pub fn expect_relation(&mut self, live: &live::Relation, wanted: &Relation, intent: Intent) {
        // One that an earlier run told to go is made anew.
        let Some(id) = live.id.filter(|_| intent == Intent::Present && !self.is_dying(live)) else { return };
        for end in &wanted.ends {
            self.wanted_relations.entry(end.application.clone()).or_default().push((id, wanted.ends.clone()));
        }
    }

    /// Status shows a relation that another tool is removing like any other, so only its absence gives that away.
    fn lost_relations(&self, application: &str, snapshot: &Snapshot) -> Vec<String> {
        let wanted = self.wanted_relations.get(application).into_iter().flatten();
        let gone = wanted.filter(|(id, ends)| !snapshot.relation_ids.contains(id) && snapshot.relation(ends).is_none());
        gone.map(|(_, [first, second])| format!("{first}+{second}")).collect()
    }

    fn unit(&self, subject: &Subject, snapshot: &Snapshot) -> Option<live::Unit> {
        if let Some(application) = subject.application.as_ref().filter(|name| is_sized_by_juju(name, snapshot)) {
            return Some(live::Unit { application: application.clone(), skipped: true, ..live::Unit::default() });
        }
        let name = &subject.name.name;
        if let Some(surplus) = self.surplus.get(name) {
            let unit = snapshot.units_of(&surplus.application).get(surplus.position)?;
            return Some(live::Unit { storage: self.storage_of(&unit.name), ..unit.clone() });
        }
        let outside = || (!self.input.has_unit(name)).then_some(name);
        let unit = snapshot.units.get(self.matches.unit(name).or_else(outside)?)?;
        let machine = unit.machine.as_ref().and_then(|machine| self.machine(&machine.id, snapshot));
        Some(live::Unit { machine, storage: self.storage_lost_with(unit), ..unit.clone() })
    }

    pub fn machine(&self, id: &str, snapshot: &Snapshot) -> Option<live::Machine> {
        let machine = snapshot.machines.get(id)?.clone();
        let key = self.matches.key(id).unwrap_or_default();
        let entry = self.input.machine(key);
        Some(live::Machine {
            key: key.into(),
            adopted: self.matches.is_adopted(key),
            keep: entry.is_some_and(|entry| entry.keep) || self.is_kept(&tags::machine(id)),
            wanted: entry.is_some_and(|entry| entry.present),
            existing: entry.is_some_and(|entry| entry.body.common.existing),
            emptied: self.emptied.contains(id),
            storage: self.storage_left_on(id),
            ..machine
        })
    }

    pub fn offer(&self, offer: &live::Offer) -> live::Offer {
        live::Offer { consumers: self.consumers.get(&offer.name).cloned().unwrap_or_default(), ..offer.clone() }
    }

    pub fn record<T: DeserializeOwned>(&self, tag: &str, key: &str) -> Option<T> {
        records::decode(self.notes.get(tag)?, key)
    }

    /// Takes up what earlier runs left half done. The runs with the tokens in `company` may finish their own.
    pub fn find_unfinished(&mut self, model: &str, company: &[String]) {
        let (input, notes) = (&self.input, self.notes.entry(model.into()).or_default());
        let is_ours = |adding: &Adding| adding.machines.iter().any(|expected| input.wrote(&expected.tag));
        let keys = notes.keys().filter(|key| key.starts_with(ADDING));
        let all = keys.filter_map(|key| Some((key.clone(), records::decode::<Adding>(notes, key)?)));
        let left = all.filter(|(key, adding)| is_ours(adding) || !company.iter().any(|token| key.ends_with(token)));
        self.adding = left.max_by_key(|(_, adding)| is_ours(adding));
        self.dying = notes.keys().filter_map(|key| key.strip_prefix(LEAVING)?.parse().ok()).collect();
        let declared: HashSet<String> = input.applications.keys().map(|name| tags::application(name)).collect();
        let is_ours = |it: &Deployment| {
            declared.contains(&it.tag) || (it.owner == input.owner && (it.owner.is_some() || company.is_empty()))
        };
        let keys = notes.keys().filter(|key| key.starts_with(DEPLOYING));
        let deployments = keys.filter_map(|key| records::decode::<Deployment>(notes, key)).filter(is_ours);
        self.deploying = deployments.map(|it| (it.tag, Some(it.given))).collect();
    }

    pub fn is_kept(&self, tag: &str) -> bool {
        self.notes.get(tag).is_some_and(says_keep)
    }

    /// Until its last unit has left, status shows a dying relation like any other.
    pub fn is_dying(&self, relation: &live::Relation) -> bool {
        relation.id.is_some_and(|id| self.dying.contains(&id)) || relation.status.status == "broken"
    }

    /// Whether the relation is being removed, or will be in this run.
    pub fn is_leaving(&self, relation: &live::Relation) -> bool {
        relation.id.is_some_and(|id| self.dying.contains(&id))
            || self.doomed_relations.iter().any(|ends| is_between(relation, ends))
    }

    pub fn has_surplus(&self, application: &str) -> bool {
        self.surplus.values().any(|unit| unit.application == application)
    }

    pub fn is_scaled_down(&self, application: &str) -> bool {
        self.surplus.iter().any(|(name, unit)| unit.application == application && self.is_doomed_unit(name))
    }

    /// The plan deletes it: it is neither kept nor left out.
    pub fn is_doomed_unit(&self, name: &str) -> bool {
        let name = Unit::name(name);
        self.doomed.contains(&name) && !self.spared.contains_key(&name)
    }

    pub fn storage_of(&self, unit: &str) -> Vec<live::Storage> {
        self.storage.get(unit).cloned().unwrap_or_default()
    }

    fn bound_storage_of(&self, unit: &str) -> Vec<live::Storage> {
        self.storage.get(unit).into_iter().flatten().filter(|it| !it.persistent).cloned().collect()
    }

    fn storage_left_on(&self, machine: &str) -> Vec<live::Storage> {
        self.storage.get(DETACHED).into_iter().flatten().filter(|it| it.machine == machine).cloned().collect()
    }

    /// Its own, and what Juju destroys with its subordinates and with a machine that it is the last to leave.
    fn storage_lost_with(&self, unit: &live::Unit) -> Vec<live::Storage> {
        if self.storage.is_empty() {
            return Vec::new();
        }
        let of_subordinates = unit.subordinates.iter().flat_map(|name| self.bound_storage_of(name));
        let emptied = unit.machine.iter().filter(|it| unit.principal.is_empty() && self.emptied.contains(&it.id));
        let of_machine = emptied.flat_map(|machine| self.storage_left_on(&machine.id));
        self.storage_of(&unit.name).into_iter().chain(of_subordinates).chain(of_machine).collect()
    }

    /// What would go with the model though the run knows nothing of it. A machine with units counts as their application.
    fn foreign(&self, snapshot: &Snapshot) -> Vec<String> {
        let Some(going) = &self.going_with_model else { return Vec::new() };
        let applications = snapshot.applications.values().filter(|it| it.life == Life::Alive);
        let saas = snapshot.saas.values().filter(|it| it.life == Life::Alive).map(|it| Saas::name(&it.name));
        let named = applications.map(|it| Application::name(&it.name)).chain(saas).filter(|it| !going.contains(it));
        let is_known = |id: &str| {
            self.matches.key(id).is_some_and(|key| going.contains(&Machine::name(key)))
                || self.emptied.contains(id)
                || self.tags.get(id).is_some_and(|tag| self.input.wrote(tag))
        };
        let machines = snapshot.machines.values().filter(|it| is_vacant(it) && !is_known(&it.id));
        let secrets = snapshot
            .listed
            .secrets
            .values()
            .map(|it| Secret::name(if it.label.is_empty() { &it.id } else { &it.label }));
        let named = named.chain(secrets.filter(|it| !going.contains(it)));
        named.chain(machines.map(|it| Machine::name(&it.id))).map(|name| name.to_string()).collect()
    }

    /// How a resource is listed in a [`Membership`].
    pub fn member(&self, resource: &Resource) -> String {
        match self.ends(resource) {
            Some([first, second]) => format!("relation/{first}+{second}"),
            None => resource.name.to_string(),
        }
    }
}

/// Units of a subordinate or on Kubernetes cannot be added or removed one by one.
pub(super) fn is_sized_by_juju(application: &str, snapshot: &Snapshot) -> bool {
    snapshot.is_subordinate(application) || (snapshot.is_caas() && snapshot.applications.contains_key(application))
}

/// The tag under which a live thing's annotations are, for the kinds that have any.
pub(super) fn tag_of(live: &Live) -> Option<String> {
    match live {
        Live::Model(model) => Some(tags::model(&model.uuid)),
        Live::Machine(machine) => Some(tags::machine(&machine.id)),
        Live::Application(application) => Some(tags::application(&application.name)),
        _ => None,
    }
}
