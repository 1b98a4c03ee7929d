//! What happens in a model by itself, as time passes: the work of Juju's agents and workers.

pub(super) mod charms;
pub(super) mod hooks;
pub(super) mod pods;
pub(super) mod provisioner;
pub(super) mod removal;
pub(super) mod scopes;
pub(super) mod uniter;
pub(super) mod units;

use std::collections::BTreeMap;
use std::time::Duration;

pub(super) use charms::HeldCharm;
pub(super) use pods::{Phase, Pod, StatefulSet};
pub(super) use removal::Terms;
pub(super) use uniter::Uniter;

use super::model::{Model, Resource};

#[derive(Debug)]
pub(super) enum Event {
    InstanceRuns(String),
    ProvisionerGivesUp(String),
    AgentStarts(String),
    CharmArrives(String),
    /// The application's resources are recorded as they were when Juju read them.
    WritesBack(String, BTreeMap<String, Resource>),
    /// The unit takes its next step, unless the step with this number has been overtaken.
    UniterSteps(String, u64),
    /// The principal unit has entered the relation, and so gets its subordinate.
    Attaches(String, u64),
    /// The cluster learns what the application's pods should be like.
    Rolls(String),
    Scales(String),
    PodStarts(String),
    PodStops(String),
    /// These two go whatever their agents do.
    UnitIsForced(String),
    RelationIsForced(u64),
    MachineStops(String),
    StorageGoes(String),
    Sweeps,
}

impl Model {
    pub fn advance(&mut self, now: Duration) {
        while let Some(entry) = self.clock.events.first_entry().filter(|entry| entry.key().0 <= now) {
            self.clock.now = entry.key().0;
            let event = entry.remove();
            self.happen(event);
        }
        self.clock.now = now;
    }

    fn happen(&mut self, event: Event) {
        match event {
            Event::InstanceRuns(id) => provisioner::run_instance(self, &id),
            Event::ProvisionerGivesUp(id) => provisioner::give_up(self, &id),
            Event::AgentStarts(id) => provisioner::start_agent(self, &id),
            Event::CharmArrives(url) => charms::receive_charm(self, &url),
            Event::WritesBack(name, old) => _ = self.application_mut(&name).map(|it| it.resources.extend(old)),
            Event::UniterSteps(name, step) => uniter::step(self, &name, step),
            Event::Attaches(principal, relation) => scopes::attach(self, &principal, relation),
            Event::Rolls(application) => pods::roll(self, &application),
            Event::Scales(application) => pods::reconcile(self, &application),
            Event::PodStarts(name) => pods::start_pod(self, &name),
            Event::PodStops(name) => pods::stop_pod(self, &name),
            Event::UnitIsForced(name) => removal::force_unit(self, &name),
            Event::RelationIsForced(id) => removal::remove_relation(self, id),
            Event::MachineStops(id) => removal::stop_machine(self, &id),
            Event::StorageGoes(id) => _ = self.storage.remove(&id),
            Event::Sweeps => removal::sweep(self),
        }
    }
}
