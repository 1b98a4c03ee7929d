//! Units entering and leaving relations, and the subordinates that they get by it.

use super::Event;
use super::removal;
use super::uniter;
use super::uniter::Stage;
use super::units;
use crate::simulator::charm::Endpoint;
use crate::simulator::clock::Status;
use crate::simulator::model::{Entity, Model, Relation, Unit, split_number};

/// What a unit has yet to be told of a relation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum News {
    Created,
    Joined,
    Changed,
    Departed,
}

impl News {
    pub fn name(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Joined => "joined",
            Self::Changed => "changed",
            Self::Departed => "departed",
        }
    }
}

/// It is `joining` until a unit enters it, so for ever if there is none. Returns its id.
pub fn add_relation(model: &mut Model, ends: Vec<(String, Endpoint)>, container: bool) -> u64 {
    let (id, status) = (model.next("relation"), Status::new("joining", "", model.clock.now));
    for (application, _) in &ends {
        model.related.entry(application.clone()).or_default().insert(id);
        uniter::wake_all(model, application);
    }
    model.relations.insert(id, Relation { ends, container, status, ..Relation::default() });
    model.journal.push(Entity::Relation(id));
    id
}

pub(super) fn enter_relations(model: &mut Model, name: &str) {
    let unit = &model.units[name];
    if unit.uniter.stage != Stage::Started || !unit.life.is_alive() {
        return;
    }
    let principal = unit.principal.as_ref().and_then(|it| model.units.get(it));
    let concerns_it = |relation: &Relation| {
        let other = relation.other(&unit.application);
        !relation.container || principal.is_none_or(|it| it.application == other) || model.is_subordinate(other)
    };
    let Some(ids) = model.related.get(&unit.application) else { return };
    let (new, next) = (ids.range(unit.uniter.next_relation..), ids.last().map_or(0, |last| last + 1));
    let is_open = |id: &u64| !unit.scopes.contains(id) && model.relations[id].life.is_alive();
    for id in new.copied().filter(|id| concerns_it(&model.relations[id]) && is_open(id)).collect::<Vec<_>>() {
        enter(model, name, id);
    }
    model.units.get_mut(name).into_iter().for_each(|unit| unit.uniter.next_relation = next);
}

fn enter(model: &mut Model, name: &str, id: u64) {
    let others = counterparts(model, name, &model.units[name], id);
    let (Some(unit), Some(relation)) = (model.units.get_mut(name), model.relations.get_mut(&id)) else { return };
    unit.scopes.insert(id);
    unit.uniter.news.insert((id, News::Created));
    if !others.is_empty() || model.saas.contains_key(relation.other(&unit.application)) {
        unit.uniter.news.extend([(id, News::Joined), (id, News::Changed)]);
    }
    relation.members.insert(name.into());
    if relation.status.set("joined", "", model.clock.now) {
        model.journal.push(Entity::Relation(id));
    }
    if relation.container && unit.principal.is_none() {
        model.clock.schedule(model.timing().attach, Event::Attaches(name.into(), id));
    }
    tell(model, &others, id, &[News::Joined, News::Changed]);
}

pub(super) fn leave(model: &mut Model, name: &str, id: u64) {
    let (Some(unit), Some(relation)) = (model.units.get_mut(name), model.relations.get_mut(&id)) else { return };
    unit.scopes.remove(&id);
    unit.uniter.news.retain(|(about, _)| *about != id);
    relation.members.remove(name);
    if relation.life.is_alive() {
        tell(model, &counterparts(model, name, &model.units[name], id), id, &[News::Departed]);
    } else {
        removal::reap_relation(model, id);
    }
}

/// The units that it sees in a relation.
fn counterparts(model: &Model, name: &str, unit: &Unit, id: u64) -> Vec<String> {
    let relation = &model.relations[&id];
    let other = relation.other(&unit.application);
    if relation.container {
        let beside = unit.principal.iter().chain(&unit.subordinates);
        return beside.filter(|it| split_number(it).0 == other && relation.members.contains(*it)).cloned().collect();
    }
    relation.members.range(format!("{other}/")..format!("{other}0")).filter(|it| *it != name).cloned().collect()
}

fn tell(model: &mut Model, units: &[String], id: u64, news: &[News]) {
    for name in units {
        if let Some(unit) = model.units.get_mut(name).filter(|it| !it.uniter.news.contains(&(id, news[0]))) {
            unit.uniter.news.extend(news.iter().map(|news| (id, *news)));
            uniter::wake(model, name);
        }
    }
}

pub(super) fn attach(model: &mut Model, principal: &str, relation: u64) {
    let (Some(unit), Some(relation)) = (model.units.get(principal), model.relations.get(&relation)) else { return };
    let (subordinate, machine) = (relation.other(&unit.application).to_owned(), unit.machine.clone());
    if !unit.life.is_alive() || !relation.life.is_alive() || !model.is_subordinate(&subordinate) {
        return;
    }
    if !unit.subordinates.iter().any(|it| model.units[it].application == subordinate) {
        let name = model.next_unit(&subordinate);
        units::create_unit(model, &name, &machine, Some(principal));
    }
}

/// A principal whose subordinate has gone gets another if they have been related anew meanwhile.
pub(super) fn reattach(model: &mut Model, principal: &str) {
    let scopes = model.units.get(principal).map(|unit| unit.scopes.clone()).unwrap_or_default();
    for id in scopes {
        if model.relations[&id].container && model.relations[&id].life.is_alive() {
            model.clock.schedule(model.timing().attach, Event::Attaches(principal.into(), id));
        }
    }
}
