//! New units, their storage and their statuses.

use crate::simulator::clock::Status;
use crate::simulator::model::{Entity, Life, Model, Storage, Unit, split_number};
use crate::simulator::settings::Version;

impl Model {
    /// On a machine that has started, its agent starts too.
    pub fn create_unit(&mut self, name: &str, machine: &str, principal: Option<&str>) {
        self.insert_unit(name, machine, principal);
        if self.has_started(machine) {
            self.start_uniter(name);
        }
    }

    pub fn insert_unit(&mut self, name: &str, machine: &str, principal: Option<&str>) {
        let storage = self.provide_storage(name, machine);
        if let Some(machine) = self.machines.get_mut(machine) {
            machine.used = true;
            machine.units.insert(name.into());
        }
        if let Some(principal) = principal.and_then(|it| self.units.get_mut(it)) {
            principal.subordinates.insert(name.into());
        }
        let (application, principal) = (split_number(name).0.into(), principal.map(Into::into));
        let mut unit = Unit { application, machine: machine.into(), principal, storage, ..Unit::default() };
        if self.kubernetes {
            unit.workload = Status::new("waiting", "installing agent", None);
        }
        self.units.insert(name.into(), unit);
        self.set_agent(name, "allocating", "");
        if !self.kubernetes {
            self.set_workload(name, "waiting", "waiting for machine");
        }
    }

    /// A pod that comes back has its old volumes.
    fn provide_storage(&mut self, unit: &str, machine: &str) -> Vec<String> {
        let backed = self.kubernetes || !machine.is_empty();
        let (stores, since) = (self.applications[split_number(unit).0].stores.clone(), self.clock.now);
        let mut ids = Vec::new();
        for (store, directive) in stores {
            let mut missing = directive.count;
            let earlier = self.storage.range_mut(format!("{store}/")..format!("{store}0"));
            for (id, storage) in earlier.filter(|(_, it)| it.unit == unit && it.life.is_alive()) {
                (storage.attached, storage.since, missing) = (true, since, missing.saturating_sub(1));
                ids.push(id.clone());
            }
            for _ in 0..missing {
                let (id, directive) = (format!("{store}/{}", self.next("storage")), directive.clone());
                let storage = Storage {
                    directive,
                    unit: unit.into(),
                    machine: machine.into(),
                    attached: true,
                    backed,
                    since,
                    life: Life::Alive,
                };
                self.storage.insert(id.clone(), storage);
                ids.push(id);
            }
        }
        ids
    }

    pub(super) fn set_agent(&mut self, name: &str, status: &'static str, message: &str) {
        let Some(unit) = self.units.get_mut(name) else { return };
        if unit.agent.set(status, message, self.clock.now) {
            unit.history.push(("juju-unit", unit.agent.clone()));
            self.journal.push(Entity::Unit(name.into()));
        }
    }

    pub(super) fn set_workload(&mut self, name: &str, status: &'static str, message: &str) {
        let (now, version) = (self.clock.now, self.version());
        let Some(unit) = self.units.get_mut(name) else { return };
        // 4.0 takes the time anew even if the charm says the same again.
        if unit.workload.set(status, message, now) || version == Version::V4 {
            unit.workload.since = Some(now);
            unit.history.push(("workload", unit.workload.clone()));
            self.journal.push(Entity::Unit(name.into()));
        }
    }

    /// The first unit with a running agent leads, for as long as it is there.
    pub(super) fn elect(&mut self, name: &str) {
        let Some(application) = self.applications.get(name) else { return };
        if application.leader.as_ref().is_some_and(|leader| self.units.contains_key(leader)) {
            return;
        }
        let candidate = self.units_of(name).find(|(_, it)| it.uniter.running && it.life.is_alive());
        let leader = candidate.map(|(name, _)| name.clone());
        if let Some(leader) = &leader {
            self.units.entry(leader.clone()).and_modify(|unit| unit.uniter.elected = true);
            self.wake(leader);
        }
        self.applications.entry(name.into()).and_modify(|application| application.leader = leader);
    }
}
