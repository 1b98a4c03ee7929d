//! Which hooks a unit has to run, and what its charm does in them.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::removal;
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
    /// It is no hook, but the task with this id.
    Performs(u64),
    /// It has read the secret in its option `reads`.
    Reads,
}

fn hook(name: impl Into<String>, effect: Effect) -> Hook {
    Hook { name: name.into(), effect }
}

/// All that tells the unit's own state from the controller's, in Juju's order.
pub(super) fn due_hooks(model: &Model, name: &str, unit: &Unit) -> Vec<Hook> {
    let (application, uniter) = (&model.applications[&unit.application], &unit.uniter);
    let of_relation =
        |id: u64, what: &str| format!("{}-relation-{what}", model.relations[&id].endpoint(&unit.application));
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
        let is_stale =
            |(uri, seen): &(String, usize)| model.secrets.get(uri).is_some_and(|it| it.revisions.len() > *seen);
        hooks.extend(uniter.secret.as_ref().is_some_and(is_stale).then(|| hook("secret-changed", Effect::Reads)));
        hooks.extend(uniter.news.iter().map(|(id, it)| hook(of_relation(*id, it.name()), Effect::Hears(*id, *it))));
    }
    for id in unit.scopes.iter().filter(|id| !unit.life.is_alive() || !model.relations[*id].life.is_alive()) {
        hooks.push(hook(of_relation(*id, "departed"), Effect::None));
        hooks.push(hook(of_relation(*id, "broken"), Effect::Leaves(*id)));
    }
    if hooks.is_empty() && unit.life.is_alive() {
        let task = model.tasks.iter().find(|(_, task)| task.status == "pending" && task.unit == name);
        hooks.extend(task.map(|(id, task)| hook(format!("{}-action", task.action), Effect::Performs(*id))));
    }
    if !unit.life.is_alive() && !removal::has_subordinates(model, unit) {
        if uniter.stage < Stage::Stopped {
            let stores = unit.storage.iter().map(|id| split_number(id).0);
            hooks.extend(stores.map(|store| hook(format!("{store}-storage-detaching"), Effect::None)));
            hooks.push(hook("stop", Effect::Reaches(Stage::Stopped)));
        }
        hooks.push(hook("remove", Effect::Reaches(Stage::Removed)));
    }
    hooks
}

pub(super) fn fails(model: &Model, unit: &Unit, hook: &str) -> bool {
    let application = &model.applications[&unit.application];
    match application.charm.behaviour {
        Behaviour::FailsInstall(times) if hook == "install" && unit.uniter.failures < times => true,
        Behaviour::FailsStop if hook == "stop" => true,
        _ => application.option("fail") == hook,
    }
}

/// A grant runs no hook, so a unit that came too early stays without the secret. What it read counts as a hook.
pub(super) fn read_secret(model: &mut Model, name: &str) {
    let Some(unit) = model.units.get_mut(name) else { return };
    let uri = model.applications[&unit.application].option("reads").text();
    let secret = model.secrets.get(uri).filter(|secret| secret.readers.contains(&unit.application));
    unit.uniter.secret = secret.map(|secret| (uri.into(), secret.revisions.len()));
    let word = secret.and_then(|secret| BASE64_STANDARD.decode(secret.revisions.last()?["word"].text()).ok());
    model.hooks.extend(word.map(|word| (name.into(), format!("read-{}", String::from_utf8_lossy(&word)))));
}

/// An action fails with the message in its argument `fail`.
pub(super) fn end_task(model: &mut Model, id: u64) {
    let Some(task) = model.tasks.get_mut(&id) else { return };
    task.message = task.parameters["fail"].text().into();
    task.status = if task.message.is_empty() { "completed" } else { "failed" };
    if let Some(unit) = model.units.get_mut(&task.unit).filter(|_| task.message.is_empty()) {
        unit.completed.insert(task.action.clone());
    }
}

/// The status that the charm sets when its hooks have run.
pub(super) fn verdict(model: &Model, unit: &Unit) -> (&'static str, String) {
    let application = &model.applications[&unit.application];
    let needed = match &application.charm.behaviour {
        Behaviour::Silent => return ("unknown", String::new()),
        Behaviour::Blocked(message) => return ("blocked", message.clone()),
        Behaviour::Needs(endpoint) => endpoint,
        _ => application.option("needs").text(),
    };
    let awaited = application.option("awaits").text();
    if !application.option("reads").text().is_empty() && unit.uniter.secret.is_none() {
        return ("blocked", "cannot read the secret".into());
    } else if !awaited.is_empty() && !unit.completed.contains(awaited) {
        return ("blocked", format!("awaits {awaited}"));
    }
    let mut relations = model.relations_of(&unit.application).filter(|(_, it)| it.life.is_alive());
    if needed.is_empty() || relations.any(|(_, it)| it.endpoint(&unit.application) == needed) {
        ("active", String::new())
    } else {
        ("blocked", format!("missing relation: {needed}"))
    }
}
