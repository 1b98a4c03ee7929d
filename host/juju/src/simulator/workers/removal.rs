//! From dying to gone. Before 4.0 a thing goes as soon as nothing holds it, and in 4.0 at the next round of removals.

use std::time::Duration;

use super::{Event, charms, scopes, uniter, units};
use crate::client::tags;
use crate::simulator::model::{Entity, Life, Machine, Model, Progress, Relation, Storage, Unit, host_of};
use crate::simulator::settings::Version;

#[derive(Clone, Copy, Default)]
pub struct Terms {
    pub destroy_storage: bool,
    /// With force, how long each stage waits for the agents.
    pub patience: Option<Duration>,
}

pub fn destroy_unit(model: &mut Model, name: &str, terms: Terms) {
    let is_v4 = model.version() == Version::V4;
    let Some(unit) = model.units.get_mut(name).filter(|unit| unit.life != Life::Dead) else { return };
    unit.life = Life::Dying;
    unit.destroy_storage |= terms.destroy_storage;
    unit.forced |= terms.patience.is_some();
    let (subordinates, machine) = (unit.subordinates.clone(), unit.machine.clone());
    let (is_principal, has_begun) = (unit.principal.is_none(), unit.uniter.has_begun());
    // Only an agent detaches storage, so a unit with storage and no machine or pod waits for ever.
    let is_stranded = !is_v4 && (!model.kubernetes || !model.applications[&unit.application].life.is_alive());
    let has_storage = !unit.storage.is_empty() && (has_begun || is_stranded);
    let is_held = has_storage || !unit.scopes.is_empty() || !subordinates.is_empty();
    let has_no_pod = model.kubernetes && !unit.uniter.running && (has_begun || !has_storage);
    unit.forced |= has_no_pod;
    model.journal.push(Entity::Unit(name.into()));
    subordinates.iter().for_each(|subordinate| destroy_unit(model, subordinate, terms));
    if is_v4 && is_principal {
        release_machine(model, &machine, terms.patience.is_some());
    }
    // 4.0 does not wait for the agent of a unit that nothing holds, which so runs no `stop` hook.
    if !is_held && (is_v4 || !has_begun) {
        return remove_unit(model, name);
    }
    let patience = terms.patience.map(|it| if is_v4 { it } else { it * 2 });
    if let Some(patience) = patience.or(has_no_pod.then(|| model.timing().removal)) {
        model.clock.schedule_exactly(patience, Event::UnitIsForced(name.into()));
    }
    uniter::wake(model, name);
}

pub(super) fn has_subordinates(model: &Model, unit: &Unit) -> bool {
    unit.subordinates.iter().any(|name| model.units[name].life != Life::Dead)
}

/// Its agent has done all.
pub(super) fn end_unit(model: &mut Model, name: &str) {
    if model.version() < Version::V4 {
        return remove_unit(model, name);
    }
    units::set_workload(model, name, "terminated", "");
    let Some(unit) = model.units.get_mut(name) else { return };
    unit.life = Life::Dead;
    if let Some(principal) = unit.principal.clone() {
        uniter::wake(model, &principal);
    }
    request_sweep(model);
}

pub(super) fn force_unit(model: &mut Model, name: &str) {
    // On Kubernetes the name may be a new unit's by now.
    if model.units.get(name).is_some_and(|unit| unit.forced) {
        remove_unit(model, name);
    }
}

fn remove_unit(model: &mut Model, name: &str) {
    let Some(unit) = model.units.get(name) else { return };
    let (subordinates, scopes) = (unit.subordinates.clone(), unit.scopes.clone());
    subordinates.iter().for_each(|subordinate| remove_unit(model, subordinate));
    scopes.into_iter().for_each(|id| scopes::leave(model, name, id));
    let Some(unit) = model.units.remove(name) else { return };
    model.journal.push(Entity::Unit(name.into()));
    model.annotations.remove(&tags::unit(name));
    charms::release_charm(model, &unit.charm);
    for id in &unit.storage {
        // An instance that never had a machine stays as well, and goes on failing the list of storage.
        // Before 4.0, what cannot be detached is left on its machine, and goes with that.
        let is_left = |it: &Storage| !it.machine.is_empty() && model.version() < Version::V4;
        let stays = model.storage.get(id).is_some_and(|it| model.is_detachable(it) || !it.backed || is_left(it));
        let stays = stays && !unit.destroy_storage;
        match model.storage.get_mut(id) {
            Some(storage) if stays => (storage.attached, storage.since) = (false, model.clock.now),
            _ => _ = model.storage.remove(id),
        }
    }
    model.machines.entry(unit.machine.clone()).and_modify(|machine| _ = machine.units.remove(name));
    if let Some(principal) = &unit.principal {
        model.units.entry(principal.clone()).and_modify(|principal| _ = principal.subordinates.remove(name));
        uniter::wake(model, principal);
        scopes::reattach(model, principal);
    } else if model.version() < Version::V4 {
        release_machine(model, &unit.machine, unit.forced);
    }
    reap_machine(model, &unit.machine);
    units::elect(model, &unit.application);
    if model.kubernetes {
        model.clock.schedule_exactly(Duration::ZERO, Event::Scales(unit.application.clone()));
    }
    reap_application(model, &unit.application);
}

pub fn destroy_relation(model: &mut Model, id: u64, terms: Terms) {
    let Some(relation) = model.relations.get_mut(&id) else { return };
    if let Some(patience) = terms.patience {
        model.clock.schedule_exactly(patience, Event::RelationIsForced(id));
    }
    if !std::mem::replace(&mut relation.life, Life::Dying).is_alive() {
        return;
    }
    let members = relation.members.clone();
    model.journal.push(Entity::Relation(id));
    members.iter().for_each(|name| uniter::wake(model, name));
    loosened_by(model, &model.relations[&id]).iter().for_each(|name| destroy_unit(model, name, Terms::default()));
    reap_relation(model, id);
}

/// The subordinate units that have no other reason to be than this relation.
fn loosened_by(model: &Model, relation: &Relation) -> Vec<String> {
    let holds = |it: &Relation| it.container && it.life.is_alive() && relation.ends.iter().all(|end| it.has(&end.0));
    // A subordinate may serve every application, so all is looked at from the principal's side.
    let principals = || relation.ends.iter().map(|(name, _)| name).filter(|name| !model.is_subordinate(name));
    if !relation.container || principals().any(|name| model.relations_of(name).any(|(_, it)| holds(it))) {
        return Vec::new();
    }
    let attached = principals().flat_map(|name| model.units_of(name)).flat_map(|(_, unit)| &unit.subordinates);
    attached.filter(|name| relation.has(&model.units[*name].application)).cloned().collect()
}

pub fn destroy_relations_of(model: &mut Model, application: &str, terms: Terms) {
    let ids: Vec<u64> = model.relations_of(application).map(|(id, _)| id).collect();
    ids.into_iter().for_each(|id| destroy_relation(model, id, terms));
}

pub(super) fn reap_relation(model: &mut Model, id: u64) {
    if model.relations.get(&id).is_some_and(|it| !it.life.is_alive() && it.members.is_empty()) && may_remove(model) {
        remove_relation(model, id);
    }
}

pub(super) fn remove_relation(model: &mut Model, id: u64) {
    let Some(relation) = model.relations.remove(&id) else { return };
    model.journal.push(Entity::Relation(id));
    for name in &relation.members {
        if let Some(unit) = model.units.get_mut(name) {
            unit.scopes.remove(&id);
            unit.uniter.news.retain(|(about, _)| *about != id);
        }
    }
    for (application, _) in &relation.ends {
        model.related.entry(application.clone()).and_modify(|ids| _ = ids.remove(&id));
    }
    relation.ends.iter().for_each(|(application, _)| reap_application(model, application));
}

/// Its units and its relations go with it.
pub fn destroy_application(model: &mut Model, name: &str, terms: Terms) {
    let Ok(application) = model.application_mut(name) else { return };
    (application.life, application.pods.scale) = (Life::Dying, 0);
    model.unit_names(name).iter().for_each(|unit| destroy_unit(model, unit, terms));
    destroy_relations_of(model, name, terms);
    reap_application(model, name);
}

/// With its application, 4.0 removes a relation to a saas as if it were an ordinary one.
pub fn strand_remote_relations(model: &mut Model, application: &str) {
    let is_v4 = model.version() == Version::V4;
    for relation in model.relations.values_mut().filter(|it| is_v4 && it.life.is_alive() && it.has(application)) {
        relation.stuck = model.saas.contains_key(relation.other(application));
    }
}

pub fn destroy_saas(model: &mut Model, name: &str, terms: Terms) {
    model.saas.entry(name.into()).and_modify(|saas| saas.life = Life::Dying);
    model.journal.push(Entity::Other);
    destroy_relations_of(model, name, terms);
    reap_application(model, name);
}

/// Whether an application or a saas is only waiting to be removed.
fn is_spent(model: &Model, name: &str) -> bool {
    let life = model.applications.get(name).map(|it| it.life).or_else(|| model.saas.get(name).map(|it| it.life));
    life == Some(Life::Dying) && model.units_of(name).next().is_none() && model.relations_of(name).next().is_none()
}

fn reap_application(model: &mut Model, name: &str) {
    if is_spent(model, name) && may_remove(model) {
        remove_application(model, name);
    }
}

fn remove_application(model: &mut Model, name: &str) {
    if let Some(application) = model.applications.remove(name) {
        charms::release_charm(model, &application.source.url);
    }
    model.saas.remove(name);
    // 4.0 goes on listing the grant, with no name.
    let nameless = (model.version() == Version::V4).then(String::new);
    for secret in model.secrets.values_mut() {
        if secret.readers.remove(name) {
            secret.readers.extend(nameless.clone());
        }
    }
    model.annotations.remove(&tags::application(name));
    // A later application of this name does not take up the volumes that are left.
    let prefix = format!("{name}/");
    model.storage.values_mut().filter(|it| it.unit.starts_with(&prefix)).for_each(|it| it.unit.clear());
    model.journal.push(Entity::Application(name.into()));
}

/// A machine goes with its last principal unit, whoever added it.
fn release_machine(model: &mut Model, id: &str, forced: bool) {
    let is_v4 = model.version() == Version::V4;
    let Some(machine) = model.machines.get(id) else { return };
    let has_units = if is_v4 { model.tenant_of(id).is_some() } else { !machine.units.is_empty() };
    if !has_units && model.containers_of(id).next().is_none() {
        destroy_machine(model, id, forced);
    }
}

/// It stops once it is empty.
pub fn destroy_machine(model: &mut Model, id: &str, forced: bool) {
    let Some(machine) = model.machines.get_mut(id).filter(|machine| machine.life != Life::Dead) else { return };
    (machine.life, machine.forced) = (Life::Dying, machine.forced || forced);
    model.journal.push(Entity::Machine(id.into()));
    reap_machine(model, id);
}

fn can_stop(model: &Model, id: &str) -> bool {
    let is_free = |it: &Machine| it.units.is_empty() && (it.forced || !it.lost);
    model.machines.get(id).is_some_and(|it| !it.life.is_alive() && is_free(it))
        && model.containers_of(id).next().is_none()
}

fn reap_machine(model: &mut Model, id: &str) {
    if can_stop(model, id) {
        model.clock.schedule(model.timing().removal, Event::MachineStops(id.into()));
    }
}

pub(super) fn stop_machine(model: &mut Model, id: &str) {
    let (can_stop, now) = (can_stop(model, id), model.clock.now);
    let Some(machine) = model.machines.get_mut(id).filter(|_| can_stop) else { return };
    machine.life = Life::Dead;
    model.journal.push(Entity::Machine(id.into()));
    // The provisioner does not look at it again before its retries have ended.
    if machine.progress != Progress::Retrying {
        machine.agent.set("stopped", "", now);
        if may_remove(model) {
            remove_machine(model, id);
        }
    }
}

fn remove_machine(model: &mut Model, id: &str) {
    model.machines.remove(id);
    let bound = model.storage.iter().filter(|(_, it)| it.machine == id && !model.is_detachable(it));
    bound.map(|(id, _)| id.clone()).collect::<Vec<_>>().iter().for_each(|id| _ = model.storage.remove(id));
    model.annotations.remove(&tags::machine(id));
    model.journal.push(Entity::Machine(id.into()));
    host_of(id).into_iter().for_each(|host| reap_machine(model, host));
}

pub fn destroy_storage(model: &mut Model, id: &str) {
    model.storage.entry(id.into()).and_modify(|storage| storage.life = Life::Dying);
    model.clock.schedule(model.timing().removal, Event::StorageGoes(id.into()));
}

/// Destroys the model and all in it.
pub fn destroy(model: &mut Model, terms: Terms) {
    let forced = terms.patience.is_some();
    model.life = Life::Dying;
    model.status.set("destroying", "", model.clock.now);
    model.journal.push(Entity::Other);
    // 4.0 forgets detached storage, and then waits for it.
    if model.version() < Version::V4 || forced {
        model.storage.retain(|_, storage| storage.attached);
    }
    let terms = Terms { destroy_storage: true, ..terms };
    model.applications.keys().cloned().collect::<Vec<_>>().iter().for_each(|it| destroy_application(model, it, terms));
    model.saas.keys().cloned().collect::<Vec<_>>().iter().for_each(|name| destroy_saas(model, name, terms));
    model.machines.keys().cloned().collect::<Vec<_>>().iter().for_each(|id| destroy_machine(model, id, forced));
}

pub fn has_gone(model: &Model) -> bool {
    !model.life.is_alive() && model.applications.is_empty() && model.machines.is_empty() && model.storage.is_empty()
}

/// Whether what is ready to go may go now. If not, it goes later by itself.
fn may_remove(model: &mut Model) -> bool {
    if model.version() == Version::V4 {
        request_sweep(model);
    }
    model.version() < Version::V4
}

pub fn destroy_secret(model: &mut Model, uri: String) {
    if model.version() == Version::V4 {
        model.doomed_secrets.push(uri);
        request_sweep(model);
    } else {
        model.secrets.remove(&uri);
    }
}

fn request_sweep(model: &mut Model) {
    if !std::mem::replace(&mut model.sweeping, true) {
        model.clock.schedule(model.timing().removal, Event::Sweeps);
    }
}

pub(super) fn sweep(model: &mut Model) {
    let dead = model.units.iter().filter(|(_, it)| it.life == Life::Dead).map(|(name, _)| name.clone());
    dead.collect::<Vec<_>>().iter().for_each(|name| remove_unit(model, name));
    let empty = model.relations.iter().filter(|(_, it)| !it.life.is_alive() && it.members.is_empty() && !it.stuck);
    empty.map(|(id, _)| *id).collect::<Vec<_>>().into_iter().for_each(|id| remove_relation(model, id));
    let spent = model.applications.keys().chain(model.saas.keys()).filter(|name| is_spent(model, name));
    spent.cloned().collect::<Vec<_>>().iter().for_each(|name| remove_application(model, name));
    let stopped = model.machines.iter().filter(|(_, it)| it.agent.name == "stopped").map(|(id, _)| id.clone());
    stopped.collect::<Vec<_>>().iter().for_each(|id| remove_machine(model, id));
    model.doomed_secrets.drain(..).for_each(|uri| drop(model.secrets.remove(&uri)));
    model.sweeping = false;
}
