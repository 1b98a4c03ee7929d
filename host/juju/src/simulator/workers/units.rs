//! New units, their storage and their statuses.

use super::provisioner;
use super::uniter;
use crate::simulator::clock::Status;
use crate::simulator::model::{Entity, Life, Model, Storage, Unit, split_number};
use crate::simulator::settings::Version;

/// On a machine that has started, its agent starts too.
pub fn create_unit(model: &mut Model, name: &str, machine: &str, principal: Option<&str>) {
    insert_unit(model, name, machine, principal);
    if provisioner::has_started(model, machine) {
        uniter::start_uniter(model, name);
    }
}

pub fn insert_unit(model: &mut Model, name: &str, machine: &str, principal: Option<&str>) {
    let storage = provide_storage(model, name, machine);
    if let Some(machine) = model.machines.get_mut(machine) {
        machine.used = true;
        machine.units.insert(name.into());
    }
    if let Some(principal) = principal.and_then(|it| model.units.get_mut(it)) {
        principal.subordinates.insert(name.into());
    }
    let (application, principal) = (split_number(name).0.into(), principal.map(Into::into));
    let mut unit = Unit { application, machine: machine.into(), principal, storage, ..Unit::default() };
    if model.kubernetes {
        unit.workload = Status::new("waiting", "installing agent", None);
    }
    model.units.insert(name.into(), unit);
    set_agent(model, name, "allocating", "");
    if !model.kubernetes {
        set_workload(model, name, "waiting", "waiting for machine");
    }
}

/// A pod that comes back has its old volumes.
fn provide_storage(model: &mut Model, unit: &str, machine: &str) -> Vec<String> {
    let backed = model.kubernetes || !machine.is_empty();
    let (stores, since) = (model.applications[split_number(unit).0].stores.clone(), model.clock.now);
    let mut ids = Vec::new();
    for (store, directive) in stores {
        let mut missing = directive.count;
        let earlier = model.storage.range_mut(format!("{store}/")..format!("{store}0"));
        for (id, storage) in earlier.filter(|(_, it)| it.unit == unit && it.life.is_alive()) {
            (storage.attached, storage.since, missing) = (true, since, missing.saturating_sub(1));
            ids.push(id.clone());
        }
        for _ in 0..missing {
            let (id, directive) = (format!("{store}/{}", model.next("storage")), directive.clone());
            let storage = Storage {
                directive,
                unit: unit.into(),
                machine: machine.into(),
                attached: true,
                backed,
                since,
                life: Life::Alive,
            };
            model.storage.insert(id.clone(), storage);
            ids.push(id);
        }
    }
    ids
}

pub(super) fn set_agent(model: &mut Model, name: &str, status: &'static str, message: &str) {
    let Some(unit) = model.units.get_mut(name) else { return };
    if unit.agent.set(status, message, model.clock.now) {
        unit.history.push(("juju-unit", unit.agent.clone()));
        model.journal.push(Entity::Unit(name.into()));
    }
}

pub(super) fn set_workload(model: &mut Model, name: &str, status: &'static str, message: &str) {
    let (now, version) = (model.clock.now, model.version());
    let Some(unit) = model.units.get_mut(name) else { return };
    // 4.0 takes the time anew even if the charm says the same again.
    if unit.workload.set(status, message, now) || version == Version::V4 {
        unit.workload.since = Some(now);
        unit.history.push(("workload", unit.workload.clone()));
        model.journal.push(Entity::Unit(name.into()));
    }
}

/// The first unit with a running agent leads, for as long as it is there.
pub(super) fn elect(model: &mut Model, name: &str) {
    let Some(application) = model.applications.get(name) else { return };
    if application.leader.as_ref().is_some_and(|leader| model.units.contains_key(leader)) {
        return;
    }
    let candidate = model.units_of(name).find(|(_, it)| it.uniter.running && it.life.is_alive());
    let leader = candidate.map(|(name, _)| name.clone());
    if let Some(leader) = &leader {
        model.units.entry(leader.clone()).and_modify(|unit| unit.uniter.elected = true);
        uniter::wake(model, leader);
    }
    model.applications.entry(name.into()).and_modify(|application| application.leader = leader);
}
