//! Units entering and leaving relations, and the subordinates that they get by it.

use super::Event;
use super::uniter::Stage;
use crate::simulator::charm::Endpoint;
use crate::simulator::clock::Status;
use crate::simulator::model::{Entity, Model, Relation, Unit};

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

impl Model {
    /// It is `joining` until a unit enters it, so for ever if there is none. Returns its id.
    pub fn add_relation(&mut self, ends: Vec<(String, Endpoint)>, container: bool) -> u64 {
        let (id, status) = (self.next("relation"), Status::new("joining", "", self.clock.now));
        for (application, _) in &ends {
            self.related.entry(application.clone()).or_default().insert(id);
            self.wake_all(application);
        }
        self.relations.insert(id, Relation { ends, container, status, ..Relation::default() });
        self.journal.push(Entity::Relation(id));
        id
    }

    pub(super) fn enter_relations(&mut self, name: &str) {
        let unit = &self.units[name];
        if unit.uniter.stage != Stage::Started || !unit.life.is_alive() {
            return;
        }
        let principal = unit.principal.as_ref().and_then(|it| self.units.get(it));
        let concerns_it = |relation: &Relation| {
            let other = relation.other(&unit.application);
            !relation.container || principal.is_none_or(|it| it.application == other) || self.is_subordinate(other)
        };
        let open =
            self.relations_of(&unit.application).filter(|(id, it)| it.life.is_alive() && !unit.scopes.contains(id));
        for id in open.filter(|(_, it)| concerns_it(it)).map(|(id, _)| id).collect::<Vec<_>>() {
            self.enter(name, id);
        }
    }

    fn enter(&mut self, name: &str, id: u64) {
        let others = self.counterparts(name, &self.units[name], id);
        let (Some(unit), Some(relation)) = (self.units.get_mut(name), self.relations.get_mut(&id)) else { return };
        unit.scopes.insert(id);
        unit.uniter.news.insert((id, News::Created));
        if !others.is_empty() || self.saas.contains_key(relation.other(&unit.application)) {
            unit.uniter.news.extend([(id, News::Joined), (id, News::Changed)]);
        }
        relation.members.insert(name.into());
        if relation.status.set("joined", "", self.clock.now) {
            self.journal.push(Entity::Relation(id));
        }
        if relation.container && unit.principal.is_none() {
            self.clock.schedule(self.timing().attach, Event::Attaches(name.into(), id));
        }
        self.tell(&others, id, &[News::Joined, News::Changed]);
    }

    pub(super) fn leave(&mut self, name: &str, id: u64) {
        let (Some(unit), Some(relation)) = (self.units.get_mut(name), self.relations.get_mut(&id)) else { return };
        unit.scopes.remove(&id);
        unit.uniter.news.retain(|(about, _)| *about != id);
        relation.members.remove(name);
        if relation.life.is_alive() {
            self.tell(&self.counterparts(name, &self.units[name], id), id, &[News::Departed]);
        } else {
            self.reap_relation(id);
        }
    }

    /// The units that it sees in a relation.
    fn counterparts(&self, name: &str, unit: &Unit, id: u64) -> Vec<String> {
        let relation = &self.relations[&id];
        let other = relation.other(&unit.application);
        let members = relation.members.range(format!("{other}/")..format!("{other}0")).filter(|it| *it != name);
        if relation.container {
            let beside = |it: &&String| unit.principal.as_ref() == Some(*it) || unit.subordinates.contains(*it);
            members.filter(beside).cloned().collect()
        } else {
            members.cloned().collect()
        }
    }

    fn tell(&mut self, units: &[String], id: u64, news: &[News]) {
        for name in units {
            if let Some(unit) = self.units.get_mut(name).filter(|it| !it.uniter.news.contains(&(id, news[0]))) {
                unit.uniter.news.extend(news.iter().map(|news| (id, *news)));
                self.wake(name);
            }
        }
    }

    pub(super) fn attach(&mut self, principal: &str, relation: u64) {
        let (Some(unit), Some(relation)) = (self.units.get(principal), self.relations.get(&relation)) else { return };
        let (subordinate, machine) = (relation.other(&unit.application).to_owned(), unit.machine.clone());
        if !unit.life.is_alive() || !relation.life.is_alive() || !self.is_subordinate(&subordinate) {
            return;
        }
        if !unit.subordinates.iter().any(|it| self.units[it].application == subordinate) {
            let name = self.next_unit(&subordinate);
            self.create_unit(&name, &machine, Some(principal));
        }
    }

    /// A principal whose subordinate has gone gets another if they have been related anew meanwhile.
    pub(super) fn reattach(&mut self, principal: &str) {
        let scopes = self.units.get(principal).map(|unit| unit.scopes.clone()).unwrap_or_default();
        for id in scopes {
            if self.relations[&id].container && self.relations[&id].life.is_alive() {
                self.clock.schedule(self.timing().attach, Event::Attaches(principal.into(), id));
            }
        }
    }
}
