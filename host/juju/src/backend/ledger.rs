//! What one run knows of its model beyond status: which resource is which, annotations and storage.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use orchestrate_core::{Name, Resource};
use serde::de::DeserializeOwned;

use super::input::{Input, ends_of};
use super::live::{self, Live};
use super::matching::{Matches, Tags};
use super::records::{self, Adding, Deploying, Leaving, Membership, Notes, says_keep};
use super::snapshot::{Snapshot, is_between};
use super::storage::ByOwner;
use crate::client::tags;
use crate::desired::{Desired, End, Unit};

#[derive(Default)]
pub(super) struct Ledger {
    pub input: Arc<Input>,
    /// Nothing is written, so machines and units that others add are matched as they appear.
    pub observing: bool,
    pub matches: Matches,
    pub tags: Tags,
    /// The annotations of each entity, by its tag, as read and since written.
    pub notes: HashMap<String, Notes>,
    /// A call to add machines whose outcome is not yet all in tags.
    pub adding: Option<Adding>,
    pub deploying: Deploying,
    /// What the record of `--name` is to hold.
    pub membership: Option<Membership>,
    /// By the name of its resource.
    pub surplus: HashMap<String, Surplus>,
    /// The ends of the relations that have no desired body, by name.
    pub relations: HashMap<String, [End; 2]>,
    /// Read only for a run that removes something.
    pub storage: ByOwner,
    /// The ids of the machines that lose all their units in this run, and get none.
    pub emptied: HashSet<String>,
    /// By application, for those that the run removes.
    pub hidden_connections: HashMap<String, u64>,
    /// What the plan removes, and the ends of the relations among that.
    pub doomed: HashSet<Name>,
    pub doomed_relations: Vec<[End; 2]>,
    pub dying: Leaving,
    /// The ids of the relations that each application's refresh waits for.
    pub in_the_way: HashMap<String, Vec<u64>>,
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
        let present = resource.intent == orchestrate_core::Intent::Present;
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
                Live::Model(live::Model { storage, ..snapshot.model.clone()? })
            }
            "machine" => {
                let id = self.matches.id(name).or(self.input.machine(name).is_none().then_some(name))?;
                Live::Machine(self.machine(id, snapshot)?)
            }
            "application" => {
                let mut application = snapshot.applications.get(name)?.clone();
                application.units.iter_mut().for_each(|unit| unit.storage = self.storage_of(&unit.name));
                application.hidden_connections = self.hidden_connections.get(name).copied().unwrap_or_default();
                // A write runs hooks in the related applications too, and those may pass it on to any other.
                let near = application.relations.iter().map(|it| it.application.as_str()).chain([name]);
                let written = near.filter_map(|name| self.last_writes.get(name).copied()).max();
                application.note_change(written.max(self.first_write));
                Live::Application(application)
            }
            "unit" => Live::Unit(self.unit(subject, snapshot)?),
            "relation" => Live::Relation(snapshot.relation(subject.ends.as_ref()?)?.clone()),
            "offer" => Live::Offer(snapshot.offers.get(name)?.clone()),
            "saas" => Live::Saas(snapshot.saas.get(name)?.clone()),
            _ => return None,
        })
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
        let outside = || (!self.input.units.iter().any(|unit| unit.name == *name)).then_some(name);
        let unit = snapshot.units.get(self.matches.units.get(name).or_else(outside)?)?;
        let machine = unit.machine.as_ref().and_then(|machine| self.machine(&machine.id, snapshot));
        Some(live::Unit { machine, storage: self.storage_of(&unit.name), ..unit.clone() })
    }

    pub fn machine(&self, id: &str, snapshot: &Snapshot) -> Option<live::Machine> {
        let machine = snapshot.machines.get(id)?.clone();
        let key = self.matches.key(id).unwrap_or_default();
        let entry = self.input.machine(key);
        Some(live::Machine {
            key: key.into(),
            adopted: self.matches.machines.get(key).is_some_and(|binding| binding.adopted),
            keep: entry.is_some_and(|entry| entry.keep) || self.is_kept(&tags::machine(id)),
            wanted: entry.is_some_and(|entry| entry.present),
            existing: entry.is_some_and(|entry| entry.body.common.existing),
            emptied: self.emptied.contains(id),
            ..machine
        })
    }

    pub fn record<T: DeserializeOwned>(&self, tag: &str, key: &str) -> Option<T> {
        records::decode(self.notes.get(tag)?, key)
    }

    pub fn is_kept(&self, tag: &str) -> bool {
        self.notes.get(tag).is_some_and(says_keep)
    }

    /// Whether the relation is being removed, or will be in this run.
    pub fn is_leaving(&self, relation: &live::Relation) -> bool {
        relation.id.is_some_and(|id| self.dying.relations.contains(&id))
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
        self.doomed.contains(&Unit::name(name))
    }

    pub fn storage_of(&self, unit: &str) -> Vec<live::Storage> {
        self.storage.get(unit).cloned().unwrap_or_default()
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
