//! What happens in a model by itself, as time passes.

use std::time::Duration;

use super::charm::Behaviour;
use super::model::{Entity, Machine, Model, Phase, Progress, Relation, Storage, Unit, host_of};
use super::settings::Timing;

/// Storage in these pools is part of its machine.
const MACHINE_BOUND_POOLS: [&str; 4] = ["", "rootfs", "loop", "tmpfs"];

#[derive(Debug)]
pub(super) enum Event {
    InstanceRuns(String),
    AgentStarts(String),
    InstallEnds(String),
    HookEnds(String),
    /// The principal unit enters the relation, and so gets its subordinate.
    Attaches(String, u64),
    Joins(u64),
    UnitStops {
        name: String,
        forced: bool,
    },
    RelationEnds(u64),
    MachineStops(String),
}

impl Model {
    pub fn timing(&self) -> Timing {
        self.clock.settings.timing
    }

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
            Event::AgentStarts(id) => self.start_agent(&id),
            Event::InstallEnds(name) => self.end_install(&name),
            Event::HookEnds(name) => self.change_unit(&name, |unit| unit.running_hooks -= 1),
            Event::Attaches(principal, relation) => self.attach(&principal, relation),
            Event::Joins(id) => {
                self.relations.entry(id).and_modify(|relation| relation.joined = true);
                self.journal.push(Entity::Relation(id));
            }
            Event::UnitStops { name, forced } => self.stop_unit(&name, forced),
            Event::RelationEnds(id) => self.end_relation(id),
            Event::MachineStops(id) => self.stop_machine(&id),
        }
    }

    /// Returns its id.
    pub fn create_machine(&mut self, container: Option<(&str, &str)>, machine: Machine) -> String {
        let id = match container {
            Some((host, kind)) => format!("{host}/{kind}/{}", self.next(&format!("{host}/{kind}"))),
            None => self.next("machine").to_string(),
        };
        self.machines.insert(id.clone(), machine);
        self.journal.push(Entity::Machine(id.clone()));
        match container {
            None => self.clock.schedule(self.timing().machine, Event::InstanceRuns(id.clone())),
            Some((host, _)) if self.has_started(host) => {
                self.clock.schedule(self.timing().container, Event::InstanceRuns(id.clone()));
            }
            Some(_) => {}
        }
        id
    }

    fn has_started(&self, machine: &str) -> bool {
        self.machines.get(machine).is_some_and(|machine| machine.progress == Progress::Started)
    }

    fn run_instance(&mut self, id: &str) {
        let Some(machine) = self.machines.get_mut(id) else { return };
        let exhausted = &self.clock.settings.exhausted_instance_types;
        if exhausted.iter().any(|name| machine.constraints["instance-type"] == **name) {
            machine.progress = Progress::Failed;
        } else {
            machine.progress = Progress::Running;
            self.clock.schedule(self.timing().agent, Event::AgentStarts(id.into()));
        }
        self.journal.push(Entity::Machine(id.into()));
    }

    fn start_agent(&mut self, id: &str) {
        let Some(machine) = self.machines.get_mut(id) else { return };
        machine.progress = Progress::Started;
        self.journal.push(Entity::Machine(id.into()));
        for container in self.containers_of(id).cloned().collect::<Vec<_>>() {
            self.clock.schedule(self.timing().container, Event::InstanceRuns(container));
        }
        for name in self.unit_names(|unit| unit.machine == id) {
            self.install(&name);
        }
    }

    /// Returns its name.
    pub fn create_unit(&mut self, application: &str, machine: &str, principal: Option<&str>) -> String {
        let name = format!("{application}/{}", self.next(&format!("unit {application}")));
        let (application, machine) = (application.to_owned(), machine.to_owned());
        for (store, pool) in self.applications[&application].stores.clone() {
            let id = format!("{store}/{}", self.next("storage"));
            let persistent = !MACHINE_BOUND_POOLS.contains(&pool.as_str());
            self.storage.insert(id, Storage { unit: Some(name.clone()), persistent });
        }
        self.machines.entry(machine.clone()).and_modify(|machine| machine.used = true);
        let can_install = self.kubernetes || self.has_started(&machine);
        let principal = principal.map(Into::into);
        self.units.insert(name.clone(), Unit { application, machine, principal, ..Unit::default() });
        self.change_unit(&name, |_| {});
        if can_install {
            self.install(&name);
        }
        name
    }

    fn change_unit(&mut self, name: &str, change: impl FnOnce(&mut Unit)) {
        if let Some(unit) = self.units.get_mut(name) {
            change(unit);
            unit.since = self.clock.now;
            self.journal.push(Entity::Unit(name.into()));
        }
    }

    fn install(&mut self, name: &str) {
        self.change_unit(name, |unit| unit.phase = Phase::Installing);
        self.hooks.push((name.into(), "install".into()));
        let install = self.applications[&self.units[name].application].charm.install;
        self.clock.schedule(install.unwrap_or(self.timing().install), Event::InstallEnds(name.into()));
    }

    fn end_install(&mut self, name: &str) {
        let Some(unit) = self.units.get(name).filter(|unit| !unit.dying) else { return };
        let application = unit.application.clone();
        if let Behaviour::FailsInstall(times) = self.applications[&application].charm.behaviour
            && unit.failures < times
        {
            // Juju waits twice as long after each failure, up to a limit.
            let pause = self.timing().hook * (1 << unit.failures.min(5));
            self.change_unit(name, |unit| (unit.phase, unit.failures) = (Phase::Failed("install"), unit.failures + 1));
            return self.clock.schedule(pause, Event::InstallEnds(name.into()));
        }
        self.change_unit(name, |unit| unit.phase = Phase::Running);
        self.elect(&application);
        let relations = self.relations.iter().filter(|(_, relation)| relation.has(&application));
        for id in relations.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.enter(name, id);
        }
    }

    fn elect(&mut self, application: &str) {
        let sitting = self.applications[application].leader.clone().filter(|name| self.units.contains_key(name));
        let running = self.units_of(application).find(|(_, unit)| unit.phase == Phase::Running);
        let leader = sitting.or(running.map(|(name, _)| name.clone()));
        self.applications.entry(application.into()).and_modify(|application| application.leader = leader);
    }

    /// A running unit joins a relation: it runs a hook, and a principal gets its subordinate.
    pub fn enter(&mut self, name: &str, relation: u64) {
        if self.units[name].phase != Phase::Running {
            return;
        }
        self.run_hook(name);
        if self.relations[&relation].container && self.units[name].principal.is_none() {
            self.clock.schedule(self.timing().attach, Event::Attaches(name.into(), relation));
        }
    }

    pub fn run_hook(&mut self, name: &str) {
        if self.units[name].phase == Phase::Running {
            self.change_unit(name, |unit| unit.running_hooks += 1);
            self.clock.schedule(self.timing().hook, Event::HookEnds(name.into()));
        }
    }

    pub fn run_hooks_of(&mut self, application: &str) {
        self.unit_names(|unit| unit.application == application).iter().for_each(|name| self.run_hook(name));
    }

    fn attach(&mut self, principal: &str, relation: u64) {
        let (Some(unit), Some(relation)) = (self.units.get(principal), self.relations.get(&relation)) else { return };
        let (subordinate, machine) = (relation.other(&unit.application).to_owned(), unit.machine.clone());
        let is_attached = self.units_of(&subordinate).any(|(_, it)| it.principal.as_deref() == Some(principal));
        if !unit.dying && !relation.dying && !is_attached && self.is_subordinate(&subordinate) {
            self.create_unit(&subordinate, &machine, Some(principal));
        }
    }

    pub fn destroy_unit(&mut self, name: &str, destroy_storage: bool, forced: bool) {
        if self.units.get(name).is_none_or(|unit| unit.dying && !forced) {
            return;
        }
        self.change_unit(name, |unit| (unit.dying, unit.destroy_storage) = (true, destroy_storage));
        for subordinate in self.unit_names(|unit| unit.principal.as_deref() == Some(name)) {
            self.destroy_unit(&subordinate, destroy_storage, forced);
        }
        self.clock.schedule(self.timing().removal, Event::UnitStops { name: name.into(), forced });
    }

    fn stop_unit(&mut self, name: &str, forced: bool) {
        let Some(unit) = self.units.get(name) else { return };
        if matches!(self.applications[&unit.application].charm.behaviour, Behaviour::FailsStop) && !forced {
            return self.change_unit(name, |unit| unit.phase = Phase::Failed("stop"));
        }
        if self.units.values().any(|other| other.principal.as_deref() == Some(name)) {
            return self.clock.schedule(self.timing().removal, Event::UnitStops { name: name.into(), forced });
        }
        let Some(unit) = self.units.remove(name) else { return };
        self.journal.push(Entity::Unit(name.into()));
        self.elect(&unit.application);
        self.storage.retain(|_, storage| {
            storage.unit.take_if(|owner| owner == name).is_none() || (storage.persistent && !unit.destroy_storage)
        });
        // A machine goes with its last principal unit, whoever added it.
        let is_needed = self.units.values().any(|other| other.machine == unit.machine)
            || self.containers_of(&unit.machine).next().is_some();
        if unit.principal.is_none() && !is_needed {
            self.destroy_machine(&unit.machine);
        }
        self.reap();
    }

    pub fn destroy_relation(&mut self, id: u64) {
        let Some(relation) = self.relations.get_mut(&id).filter(|relation| !relation.dying) else { return };
        relation.dying = true;
        self.journal.push(Entity::Relation(id));
        self.clock.schedule(self.timing().removal, Event::RelationEnds(id));
        let relation = &self.relations[&id];
        let holds = |it: &Relation| it.container && !it.dying && relation.ends.iter().all(|(name, _)| it.has(name));
        if !relation.container || self.relations.values().any(holds) {
            return;
        }
        let is_attached = |unit: &Unit| {
            let principal = unit.principal.as_ref().and_then(|name| self.units.get(name));
            principal.is_some_and(|principal| relation.has(&principal.application))
        };
        let units = relation.ends.iter().flat_map(|(application, _)| self.units_of(application));
        let loose: Vec<String> = units.filter(|(_, unit)| is_attached(unit)).map(|(name, _)| name.clone()).collect();
        loose.iter().for_each(|name| self.destroy_unit(name, false, false));
    }

    fn end_relation(&mut self, id: u64) {
        self.relations.remove(&id);
        self.journal.push(Entity::Relation(id));
        self.reap();
    }

    pub fn destroy_relations_of(&mut self, application: &str) {
        let relations = self.relations.iter().filter(|(_, relation)| relation.has(application));
        relations.map(|(id, _)| *id).collect::<Vec<_>>().into_iter().for_each(|id| self.destroy_relation(id));
    }

    pub fn destroy_application(&mut self, name: &str, destroy_storage: bool, forced: bool) {
        let Ok(application) = self.application_mut(name) else { return };
        application.dying = true;
        self.offers.retain(|_, offer| offer.application != name);
        for unit in self.unit_names(|unit| unit.application == name) {
            self.destroy_unit(&unit, destroy_storage, forced);
        }
        self.destroy_relations_of(name);
        self.reap();
    }

    pub fn destroy_machine(&mut self, id: &str) {
        let Some(machine) = self.machines.get_mut(id).filter(|machine| !machine.dying) else { return };
        machine.dying = true;
        self.journal.push(Entity::Machine(id.into()));
        self.clock.schedule(self.timing().removal, Event::MachineStops(id.into()));
    }

    fn stop_machine(&mut self, id: &str) {
        if self.units.values().any(|unit| unit.machine == id) || self.machines.keys().any(|it| host_of(it) == Some(id))
        {
            return self.clock.schedule(self.timing().removal, Event::MachineStops(id.into()));
        }
        self.machines.remove(id);
        self.annotations.remove(&format!("machine-{}", id.replace('/', "-")));
        self.journal.push(Entity::Machine(id.into()));
    }

    /// Removes what was only waiting for its units and relations to go.
    pub fn reap(&mut self) {
        let is_free =
            |name: &str| self.units_of(name).next().is_none() && !self.relations.values().any(|it| it.has(name));
        let applications = self.applications.iter().filter(|(_, it)| it.dying).map(|(name, _)| name);
        let saas = self.saas.iter().filter(|(_, it)| it.dying).map(|(name, _)| name);
        for name in applications.chain(saas).filter(|name| is_free(name)).cloned().collect::<Vec<_>>() {
            self.applications.remove(&name);
            self.saas.remove(&name);
            self.annotations.remove(&format!("application-{name}"));
            self.journal.push(Entity::Application(name));
        }
    }
}
