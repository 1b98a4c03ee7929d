//! From dying to gone. Before 4.0 a thing goes as soon as nothing holds it, and in 4.0 at the next round of removals.

use std::time::Duration;

use super::Event;
use crate::client::tags;
use crate::simulator::model::{Entity, Life, Machine, Model, Progress, Relation, Storage, Unit, host_of};
use crate::simulator::settings::Version;

#[derive(Clone, Copy, Default)]
pub struct Terms {
    pub destroy_storage: bool,
    /// With force, how long each stage waits for the agents.
    pub patience: Option<Duration>,
}

impl Model {
    pub fn destroy_unit(&mut self, name: &str, terms: Terms) {
        let is_v4 = self.version() == Version::V4;
        let Some(unit) = self.units.get_mut(name).filter(|unit| unit.life != Life::Dead) else { return };
        unit.life = Life::Dying;
        unit.destroy_storage |= terms.destroy_storage;
        unit.forced |= terms.patience.is_some();
        let (subordinates, machine) = (unit.subordinates.clone(), unit.machine.clone());
        let (is_principal, has_begun) = (unit.principal.is_none(), unit.uniter.has_begun());
        // Only an agent detaches storage, so a unit with storage and no machine or pod waits for ever.
        let is_stranded = !is_v4 && (!self.kubernetes || !self.applications[&unit.application].life.is_alive());
        let has_storage = !unit.storage.is_empty() && (has_begun || is_stranded);
        let is_held = has_storage || !unit.scopes.is_empty() || !subordinates.is_empty();
        let has_no_pod = self.kubernetes && !unit.uniter.running && (has_begun || !has_storage);
        unit.forced |= has_no_pod;
        self.journal.push(Entity::Unit(name.into()));
        subordinates.iter().for_each(|subordinate| self.destroy_unit(subordinate, terms));
        if is_v4 && is_principal {
            self.release_machine(&machine, terms.patience.is_some());
        }
        // 4.0 does not wait for the agent of a unit that nothing holds, which so runs no `stop` hook.
        if !is_held && (is_v4 || !has_begun) {
            return self.remove_unit(name);
        }
        let patience = terms.patience.map(|it| if is_v4 { it } else { it * 2 });
        if let Some(patience) = patience.or(has_no_pod.then(|| self.timing().removal)) {
            self.clock.schedule_exactly(patience, Event::UnitIsForced(name.into()));
        }
        self.wake(name);
    }

    pub(super) fn has_subordinates(&self, unit: &Unit) -> bool {
        unit.subordinates.iter().any(|name| self.units[name].life != Life::Dead)
    }

    /// Its agent has done all.
    pub(super) fn end_unit(&mut self, name: &str) {
        if self.version() < Version::V4 {
            return self.remove_unit(name);
        }
        self.set_workload(name, "terminated", "");
        let Some(unit) = self.units.get_mut(name) else { return };
        unit.life = Life::Dead;
        if let Some(principal) = unit.principal.clone() {
            self.wake(&principal);
        }
        self.request_sweep();
    }

    pub(super) fn force_unit(&mut self, name: &str) {
        // On Kubernetes the name may be a new unit's by now.
        if self.units.get(name).is_some_and(|unit| unit.forced) {
            self.remove_unit(name);
        }
    }

    fn remove_unit(&mut self, name: &str) {
        let Some(unit) = self.units.get(name) else { return };
        let (subordinates, scopes) = (unit.subordinates.clone(), unit.scopes.clone());
        subordinates.iter().for_each(|subordinate| self.remove_unit(subordinate));
        scopes.into_iter().for_each(|id| self.leave(name, id));
        let Some(unit) = self.units.remove(name) else { return };
        self.journal.push(Entity::Unit(name.into()));
        self.annotations.remove(&tags::unit(name));
        self.release_charm(&unit.charm);
        for id in &unit.storage {
            // An instance that never had a machine stays as well, and goes on failing the list of storage.
            // Before 4.0, what cannot be detached is left on its machine, and goes with that.
            let is_left = |it: &Storage| !it.machine.is_empty() && self.version() < Version::V4;
            let stays = self.storage.get(id).is_some_and(|it| self.is_detachable(it) || !it.backed || is_left(it));
            let stays = stays && !unit.destroy_storage;
            match self.storage.get_mut(id) {
                Some(storage) if stays => (storage.attached, storage.since) = (false, self.clock.now),
                _ => _ = self.storage.remove(id),
            }
        }
        self.machines.entry(unit.machine.clone()).and_modify(|machine| _ = machine.units.remove(name));
        if let Some(principal) = &unit.principal {
            self.units.entry(principal.clone()).and_modify(|principal| _ = principal.subordinates.remove(name));
            self.wake(principal);
            self.reattach(principal);
        } else if self.version() < Version::V4 {
            self.release_machine(&unit.machine, unit.forced);
        }
        self.reap_machine(&unit.machine);
        self.elect(&unit.application);
        if self.kubernetes {
            self.clock.schedule_exactly(Duration::ZERO, Event::Scales(unit.application.clone()));
        }
        self.reap_application(&unit.application);
    }

    pub fn destroy_relation(&mut self, id: u64, terms: Terms) {
        let Some(relation) = self.relations.get_mut(&id) else { return };
        if let Some(patience) = terms.patience {
            self.clock.schedule_exactly(patience, Event::RelationIsForced(id));
        }
        if !std::mem::replace(&mut relation.life, Life::Dying).is_alive() {
            return;
        }
        let members = relation.members.clone();
        self.journal.push(Entity::Relation(id));
        members.iter().for_each(|name| self.wake(name));
        self.loosened_by(&self.relations[&id]).iter().for_each(|name| self.destroy_unit(name, Terms::default()));
        self.reap_relation(id);
    }

    /// The subordinate units that have no other reason to be than this relation.
    fn loosened_by(&self, relation: &Relation) -> Vec<String> {
        let holds =
            |it: &Relation| it.container && it.life.is_alive() && relation.ends.iter().all(|end| it.has(&end.0));
        if !relation.container || self.relations_of(&relation.ends[0].0).any(|(_, it)| holds(it)) {
            return Vec::new();
        }
        let is_attached = |unit: &Unit| {
            let principal = unit.principal.as_ref().and_then(|name| self.units.get(name));
            principal.is_some_and(|principal| relation.has(&principal.application))
        };
        let units = relation.ends.iter().flat_map(|(application, _)| self.units_of(application));
        units.filter(|(_, unit)| is_attached(unit)).map(|(name, _)| name.clone()).collect()
    }

    pub fn destroy_relations_of(&mut self, application: &str, terms: Terms) {
        let ids: Vec<u64> = self.relations_of(application).map(|(id, _)| id).collect();
        ids.into_iter().for_each(|id| self.destroy_relation(id, terms));
    }

    pub(super) fn reap_relation(&mut self, id: u64) {
        if self.relations.get(&id).is_some_and(|it| !it.life.is_alive() && it.members.is_empty()) && self.may_remove() {
            self.remove_relation(id);
        }
    }

    pub(super) fn remove_relation(&mut self, id: u64) {
        let Some(relation) = self.relations.remove(&id) else { return };
        self.journal.push(Entity::Relation(id));
        for name in &relation.members {
            if let Some(unit) = self.units.get_mut(name) {
                unit.scopes.remove(&id);
                unit.uniter.news.retain(|(about, _)| *about != id);
            }
        }
        for (application, _) in &relation.ends {
            self.related.entry(application.clone()).and_modify(|ids| _ = ids.remove(&id));
        }
        relation.ends.iter().for_each(|(application, _)| self.reap_application(application));
    }

    /// Its units and its relations go with it.
    pub fn destroy_application(&mut self, name: &str, terms: Terms) {
        let Ok(application) = self.application_mut(name) else { return };
        (application.life, application.pods.scale) = (Life::Dying, 0);
        self.unit_names(name).iter().for_each(|unit| self.destroy_unit(unit, terms));
        self.destroy_relations_of(name, terms);
        self.reap_application(name);
    }

    /// With its application, 4.0 removes a relation to a saas as if it were an ordinary one.
    pub fn strand_remote_relations(&mut self, application: &str) {
        let is_v4 = self.version() == Version::V4;
        for relation in self.relations.values_mut().filter(|it| is_v4 && it.life.is_alive() && it.has(application)) {
            relation.stuck = self.saas.contains_key(relation.other(application));
        }
    }

    pub fn destroy_saas(&mut self, name: &str, terms: Terms) {
        self.saas.entry(name.into()).and_modify(|saas| saas.life = Life::Dying);
        self.journal.push(Entity::Other);
        self.destroy_relations_of(name, terms);
        self.reap_application(name);
    }

    /// Whether an application or a saas is only waiting to be removed.
    fn is_spent(&self, name: &str) -> bool {
        let life = self.applications.get(name).map(|it| it.life).or_else(|| self.saas.get(name).map(|it| it.life));
        life == Some(Life::Dying) && self.units_of(name).next().is_none() && self.relations_of(name).next().is_none()
    }

    fn reap_application(&mut self, name: &str) {
        if self.is_spent(name) && self.may_remove() {
            self.remove_application(name);
        }
    }

    fn remove_application(&mut self, name: &str) {
        if let Some(application) = self.applications.remove(name) {
            self.release_charm(&application.source.url);
        }
        self.saas.remove(name);
        self.secrets.values_mut().for_each(|secret| _ = secret.readers.remove(name));
        self.annotations.remove(&tags::application(name));
        // A later application of this name does not take up the volumes that are left.
        let prefix = format!("{name}/");
        self.storage.values_mut().filter(|it| it.unit.starts_with(&prefix)).for_each(|it| it.unit.clear());
        self.journal.push(Entity::Application(name.into()));
    }

    /// A machine goes with its last principal unit, whoever added it.
    fn release_machine(&mut self, id: &str, forced: bool) {
        let is_v4 = self.version() == Version::V4;
        let Some(machine) = self.machines.get(id) else { return };
        let has_units = if is_v4 { self.tenant_of(id).is_some() } else { !machine.units.is_empty() };
        if !has_units && self.containers_of(id).next().is_none() {
            self.destroy_machine(id, forced);
        }
    }

    /// It stops once it is empty.
    pub fn destroy_machine(&mut self, id: &str, forced: bool) {
        let Some(machine) = self.machines.get_mut(id).filter(|machine| machine.life != Life::Dead) else { return };
        (machine.life, machine.forced) = (Life::Dying, machine.forced || forced);
        self.journal.push(Entity::Machine(id.into()));
        self.reap_machine(id);
    }

    fn can_stop(&self, id: &str) -> bool {
        let is_free = |it: &Machine| it.units.is_empty() && (it.forced || !it.lost);
        self.machines.get(id).is_some_and(|it| !it.life.is_alive() && is_free(it))
            && self.containers_of(id).next().is_none()
    }

    fn reap_machine(&mut self, id: &str) {
        if self.can_stop(id) {
            self.clock.schedule(self.timing().removal, Event::MachineStops(id.into()));
        }
    }

    pub(super) fn stop_machine(&mut self, id: &str) {
        let (can_stop, now) = (self.can_stop(id), self.clock.now);
        let Some(machine) = self.machines.get_mut(id).filter(|_| can_stop) else { return };
        machine.life = Life::Dead;
        self.journal.push(Entity::Machine(id.into()));
        // The provisioner does not look at it again before its retries have ended.
        if machine.progress != Progress::Retrying {
            machine.agent.set("stopped", "", now);
            if self.may_remove() {
                self.remove_machine(id);
            }
        }
    }

    fn remove_machine(&mut self, id: &str) {
        self.machines.remove(id);
        let bound = self.storage.iter().filter(|(_, it)| it.machine == id && !self.is_detachable(it));
        bound.map(|(id, _)| id.clone()).collect::<Vec<_>>().iter().for_each(|id| _ = self.storage.remove(id));
        self.annotations.remove(&tags::machine(id));
        self.journal.push(Entity::Machine(id.into()));
        host_of(id).into_iter().for_each(|host| self.reap_machine(host));
    }

    pub fn destroy_storage(&mut self, id: &str) {
        self.storage.entry(id.into()).and_modify(|storage| storage.life = Life::Dying);
        self.clock.schedule(self.timing().removal, Event::StorageGoes(id.into()));
    }

    /// Destroys the model and all in it.
    pub fn destroy(&mut self, terms: Terms) {
        let forced = terms.patience.is_some();
        self.life = Life::Dying;
        self.status.set("destroying", "", self.clock.now);
        self.journal.push(Entity::Other);
        // 4.0 forgets detached storage, and then waits for it.
        if self.version() < Version::V4 || forced {
            self.storage.retain(|_, storage| storage.attached);
        }
        let terms = Terms { destroy_storage: true, ..terms };
        self.applications.keys().cloned().collect::<Vec<_>>().iter().for_each(|it| self.destroy_application(it, terms));
        self.saas.keys().cloned().collect::<Vec<_>>().iter().for_each(|name| self.destroy_saas(name, terms));
        self.machines.keys().cloned().collect::<Vec<_>>().iter().for_each(|id| self.destroy_machine(id, forced));
    }

    pub fn has_gone(&self) -> bool {
        !self.life.is_alive() && self.applications.is_empty() && self.machines.is_empty() && self.storage.is_empty()
    }

    /// Whether what is ready to go may go now. If not, it goes later by itself.
    fn may_remove(&mut self) -> bool {
        if self.version() == Version::V4 {
            self.request_sweep();
        }
        self.version() < Version::V4
    }

    fn request_sweep(&mut self) {
        if !std::mem::replace(&mut self.sweeping, true) {
            self.clock.schedule(self.timing().removal, Event::Sweeps);
        }
    }

    pub(super) fn sweep(&mut self) {
        let dead = self.units.iter().filter(|(_, it)| it.life == Life::Dead).map(|(name, _)| name.clone());
        dead.collect::<Vec<_>>().iter().for_each(|name| self.remove_unit(name));
        let empty = self.relations.iter().filter(|(_, it)| !it.life.is_alive() && it.members.is_empty() && !it.stuck);
        empty.map(|(id, _)| *id).collect::<Vec<_>>().into_iter().for_each(|id| self.remove_relation(id));
        let spent = self.applications.keys().chain(self.saas.keys()).filter(|name| self.is_spent(name));
        spent.cloned().collect::<Vec<_>>().iter().for_each(|name| self.remove_application(name));
        let stopped = self.machines.iter().filter(|(_, it)| it.agent.name == "stopped").map(|(id, _)| id.clone());
        stopped.collect::<Vec<_>>().iter().for_each(|id| self.remove_machine(id));
        self.sweeping = false;
    }
}
