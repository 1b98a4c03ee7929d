//! What happens in a model by itself, as time passes: the work of Juju's agents and workers.

mod charms;
mod hooks;
mod pods;
mod provisioner;
mod removal;
mod scopes;
mod uniter;
mod units;

use std::time::Duration;

pub(super) use charms::HeldCharm;
pub(super) use pods::{Phase, Pod, StatefulSet};
pub(super) use removal::Terms;
pub(super) use uniter::Uniter;

use super::model::Model;

#[derive(Debug)]
pub(super) enum Event {
    InstanceRuns(String),
    ProvisionerGivesUp(String),
    AgentStarts(String),
    CharmArrives(String),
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
            Event::InstanceRuns(id) => self.run_instance(&id),
            Event::ProvisionerGivesUp(id) => self.give_up(&id),
            Event::AgentStarts(id) => self.start_agent(&id),
            Event::CharmArrives(url) => self.receive_charm(&url),
            Event::UniterSteps(name, step) => self.step(&name, step),
            Event::Attaches(principal, relation) => self.attach(&principal, relation),
            Event::Rolls(application) => self.roll(&application),
            Event::Scales(application) => self.reconcile(&application),
            Event::PodStarts(name) => self.start_pod(&name),
            Event::PodStops(name) => self.stop_pod(&name),
            Event::UnitIsForced(name) => self.force_unit(&name),
            Event::RelationIsForced(id) => self.remove_relation(id),
            Event::MachineStops(id) => self.stop_machine(&id),
            Event::StorageGoes(id) => _ = self.storage.remove(&id),
            Event::Sweeps => self.sweep(),
        }
    }
}
