//! Which hooks a unit has to run, and what its charm does in them.

use super::scopes::News;
use super::uniter::Stage;
use crate::client::Lenient;
use crate::simulator::charm::Behaviour;
use crate::simulator::model::{Model, Unit, split_number};

#[derive(Clone)]
pub struct Hook {
    pub name: String,
    pub effect: Effect,
}

/// What is settled once a hook has passed.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    None,
    Reaches(Stage),
    Upgrades,
    Leads,
    /// It has seen this many changes of its options.
    Configures(u64),
    Hears(u64, News),
    Leaves(u64),
}

fn hook(name: impl Into<String>, effect: Effect) -> Hook {
    Hook { name: name.into(), effect }
}

impl Model {
    /// All that tells the unit's own state from the controller's, in Juju's order.
    pub(super) fn due_hooks(&self, unit: &Unit) -> Vec<Hook> {
        let (application, uniter) = (&self.applications[&unit.application], &unit.uniter);
        let of_relation =
            |id: u64, what: &str| format!("{}-relation-{what}", self.relations[&id].endpoint(&unit.application));
        let mut hooks = Vec::new();
        if unit.life.is_alive() {
            let configures = uniter.upgrading || uniter.configured != Some(application.configured);
            let due = [
                (uniter.stage == Stage::New, "install", Effect::Reaches(Stage::Installed)),
                (uniter.upgrading, "upgrade-charm", Effect::Upgrades),
                (uniter.elected, "leader-elected", Effect::Leads),
                (configures, "config-changed", Effect::Configures(application.configured)),
                (uniter.stage < Stage::Started, "start", Effect::Reaches(Stage::Started)),
            ];
            hooks.extend(due.into_iter().filter(|(is_due, ..)| *is_due).map(|(_, name, effect)| hook(name, effect)));
            hooks.extend(uniter.news.iter().map(|(id, it)| hook(of_relation(*id, it.name()), Effect::Hears(*id, *it))));
        }
        for id in unit.scopes.iter().filter(|id| !unit.life.is_alive() || !self.relations[*id].life.is_alive()) {
            hooks.push(hook(of_relation(*id, "departed"), Effect::None));
            hooks.push(hook(of_relation(*id, "broken"), Effect::Leaves(*id)));
        }
        if !unit.life.is_alive() && !self.has_subordinates(unit) {
            if uniter.stage < Stage::Stopped {
                let stores = unit.storage.iter().map(|id| split_number(id).0);
                hooks.extend(stores.map(|store| hook(format!("{store}-storage-detaching"), Effect::None)));
                hooks.push(hook("stop", Effect::Reaches(Stage::Stopped)));
            }
            hooks.push(hook("remove", Effect::Reaches(Stage::Removed)));
        }
        hooks
    }

    pub(super) fn fails(&self, unit: &Unit, hook: &str) -> bool {
        let application = &self.applications[&unit.application];
        match application.charm.behaviour {
            Behaviour::FailsInstall(times) if hook == "install" && unit.uniter.failures < times => true,
            Behaviour::FailsStop if hook == "stop" => true,
            _ => application.option("fail") == hook,
        }
    }

    /// The status that the charm sets when its hooks have run.
    pub(super) fn verdict(&self, unit: &Unit) -> (&'static str, String) {
        let application = &self.applications[&unit.application];
        let needed = match &application.charm.behaviour {
            Behaviour::Silent => return ("unknown", String::new()),
            Behaviour::Blocked(message) => return ("blocked", message.clone()),
            Behaviour::Needs(endpoint) => endpoint,
            _ => application.option("needs").text(),
        };
        let mut relations = self.relations_of(&unit.application).filter(|(_, it)| it.life.is_alive());
        if needed.is_empty() || relations.any(|(_, it)| it.endpoint(&unit.application) == needed) {
            ("active", String::new())
        } else {
            ("blocked", format!("missing relation: {needed}"))
        }
    }
}
