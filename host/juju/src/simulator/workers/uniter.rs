//! A unit's agent, which runs hooks until the unit is as the controller wants it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Event;
use super::charms;
use super::hooks;
use super::hooks::{Effect, Hook};
use super::removal;
use super::scopes;
use super::scopes::News;
use super::units;
use crate::client::Lenient;
use crate::simulator::log;
use crate::simulator::model::{Entity, Life, Model};
use crate::simulator::settings::Version;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    #[default]
    New,
    Installed,
    Started,
    Stopped,
    Removed,
}

#[derive(Default)]
enum Activity {
    #[default]
    Idle,
    Waking,
    /// Hooks that are due together take the time of one.
    Executing(Vec<Hook>),
    /// It does nothing else until this hook has passed.
    Failed(Hook),
}

#[derive(Default)]
pub struct Uniter {
    pub(super) running: bool,
    pub(super) stage: Stage,
    activity: Activity,
    /// The number of the step that is scheduled.
    step: u64,
    pub(super) failures: u32,
    /// How many changes of the charm and of the options it has seen.
    pub(super) modified: u64,
    pub(super) configured: Option<u64>,
    pub(super) upgrading: bool,
    pub(super) elected: bool,
    /// The secret that it tracks, and the revision that it has read.
    pub(super) secret: Option<(String, usize)>,
    /// It has entered those relations with lower ids that concern it.
    pub(super) next_relation: u64,
    pub(super) news: BTreeSet<(u64, News)>,
}

impl Uniter {
    pub(super) fn has_begun(&self) -> bool {
        self.stage > Stage::New || matches!(self.activity, Activity::Executing(_) | Activity::Failed(_))
    }

    /// Its pod is killed. Tells whether it got to run `stop`.
    pub(super) fn halt(&mut self) -> bool {
        (self.running, self.step, self.stage) = (false, 0, self.stage.min(Stage::Installed));
        let has_failed = matches!(self.activity, Activity::Failed(_));
        if !has_failed {
            self.activity = Activity::Idle;
        }
        !has_failed && self.stage > Stage::New
    }
}

pub(super) fn start_uniter(model: &mut Model, name: &str) {
    let Some(unit) = model.units.get_mut(name) else { return };
    unit.uniter.running = true;
    let application = unit.application.clone();
    if unit.uniter.stage == Stage::New {
        units::set_workload(model, name, "waiting", "agent initialising");
    }
    units::elect(model, &application);
    act(model, name);
}

/// For a unit that is taken to have been there all along.
pub fn presume_started(model: &mut Model, name: &str) {
    let Some(unit) = model.units.get_mut(name) else { return };
    unit.uniter = Uniter { running: true, stage: Stage::Started, configured: Some(0), ..Uniter::default() };
    unit.pod.phase = super::Phase::Running;
    if let Some(application) = model.applications.get_mut(&unit.application) {
        (application.leader, application.pods.scale) = (Some(name.into()), 1);
    }
    adopt_charm(model, name);
    units::set_agent(model, name, "idle", "");
    units::set_workload(model, name, "active", "");
}

/// Something has changed that the unit may have to answer.
pub(super) fn wake(model: &mut Model, name: &str) {
    if model.units.get(name).is_some_and(|it| it.uniter.running && matches!(it.uniter.activity, Activity::Idle)) {
        begin(model, name, Activity::Waking, Some(model.timing().notice()));
    }
}

pub fn wake_all(model: &mut Model, application: &str) {
    model.unit_names(application).iter().for_each(|name| wake(model, name));
}

/// With no `length` it lasts until something else happens.
fn begin(model: &mut Model, name: &str, activity: Activity, length: Option<Duration>) {
    let (Some(unit), step) = (model.units.get_mut(name), model.clock.scheduled + 1) else { return };
    let (is_brief, event) = (matches!(activity, Activity::Waking), Event::UniterSteps(name.into(), step));
    (unit.uniter.activity, unit.uniter.step) = (activity, length.map_or(0, |_| step));
    match length {
        Some(length) if is_brief => model.clock.schedule_exactly(length, event),
        Some(length) => model.clock.schedule(length, event),
        None => {}
    }
}

pub(super) fn step(model: &mut Model, name: &str, step: u64) {
    if model.units.get(name).is_some_and(|unit| unit.uniter.step == step) {
        act(model, name);
    }
}

fn act(model: &mut Model, name: &str) {
    if model.is_lost(&model.units[name].machine) {
        return;
    }
    let Some(unit) = model.units.get_mut(name) else { return };
    unit.uniter.step = 0;
    match std::mem::take(&mut unit.uniter.activity) {
        Activity::Idle | Activity::Waking => resolve(model, name),
        Activity::Executing(hooks) => finish(model, name, hooks),
        Activity::Failed(hook) => execute(model, name, vec![hook], model.timing().notice()),
    }
}

/// Starts on whatever is due.
fn resolve(model: &mut Model, name: &str) {
    let Some(unit) = model.units.get(name).filter(|unit| unit.life != Life::Dead) else { return };
    let (application, timing) = (&model.applications[&unit.application], model.timing());
    let (is_new, install) = (unit.uniter.stage == Stage::New, application.charm.install);
    if unit.uniter.stage == Stage::Removed || (is_new && !unit.life.is_alive()) {
        return removal::end_unit(model, name);
    }
    // A pod keeps the charm that it started with.
    if unit.life.is_alive() && !model.kubernetes && (is_new || unit.uniter.modified != application.modified) {
        if !charms::has_arrived(model, &application.source.url) {
            if !is_new && model.version() < Version::V4 {
                units::set_agent(model, name, "failed", "resolver loop error");
            }
            return;
        }
        adopt_charm(model, name);
        // For a moment it has the new charm, and shows nothing of the hook to come.
        if !is_new {
            model.units.entry(name.into()).and_modify(|unit| unit.uniter.upgrading = true);
            return wake(model, name);
        }
    }
    scopes::enter_relations(model, name);
    let hooks = hooks::due_hooks(model, name, &model.units[name]);
    let leaves = |hook: &Hook| matches!(hook.effect, Effect::Leaves(_) | Effect::Reaches(Stage::Removed));
    if hooks.is_empty() {
        units::set_agent(model, name, "idle", "");
    } else if is_new {
        execute(model, name, hooks, install.unwrap_or(timing.install));
    } else if let Effect::Performs(id) = hooks[0].effect {
        // An action takes as long as its argument `seconds` says.
        let seconds = model.tasks[&id].parameters["seconds"].text().parse().unwrap_or_default();
        execute(model, name, hooks, timing.hook + Duration::from_secs(seconds));
    } else {
        let length = if hooks.iter().any(leaves) { timing.removal } else { timing.hook };
        execute(model, name, hooks, length);
    }
}

/// The unit takes its application's charm.
pub(super) fn adopt_charm(model: &mut Model, name: &str) {
    let Some(unit) = model.units.get_mut(name) else { return };
    let application = &model.applications[&unit.application];
    let (new, old) = (application.source.url.clone(), std::mem::take(&mut unit.charm));
    (unit.charm, unit.uniter.modified) = (new.clone(), application.modified);
    charms::take_charm(model, &new);
    charms::release_charm(model, &old);
    model.journal.push(Entity::Unit(name.into()));
}

fn execute(model: &mut Model, name: &str, hooks: Vec<Hook>, length: Duration) {
    if let Effect::Performs(id) = hooks[0].effect {
        model.tasks.entry(id).and_modify(|task| task.status = "running");
    }
    announce(model, name, &hooks[0].name);
    begin(model, name, Activity::Executing(hooks), Some(length));
}

pub(super) fn announce(model: &mut Model, name: &str, hook: &str) {
    match hook {
        "install" => units::set_workload(model, name, "maintenance", "installing charm software"),
        "stop" => units::set_workload(model, name, "maintenance", "stopping charm software"),
        "remove" => units::set_workload(model, name, "maintenance", "cleaning up prior to charm deletion"),
        _ => {}
    }
    units::set_agent(model, name, "executing", &format!("running {hook} hook"));
    model.hooks.push((name.into(), hook.into()));
}

fn finish(model: &mut Model, name: &str, hooks: Vec<Hook>) {
    for (index, hook) in hooks.into_iter().enumerate() {
        if index > 0 {
            announce(model, name, &hook.name);
        }
        if hooks::fails(model, &model.units[name], &hook.name) {
            return fail(model, name, hook);
        }
        pass(model, name, hook.effect);
    }
    let unit = &model.units[name];
    if unit.uniter.stage == Stage::Started {
        let (status, message) = hooks::verdict(model, unit);
        units::set_workload(model, name, status, &message);
    }
    resolve(model, name);
}

fn pass(model: &mut Model, name: &str, effect: Effect) {
    let Some(uniter) = model.units.get_mut(name).map(|unit| &mut unit.uniter) else { return };
    uniter.failures = 0;
    match effect {
        Effect::None => {}
        Effect::Reaches(stage) => uniter.stage = stage,
        Effect::Upgrades => (uniter.upgrading, uniter.configured) = (false, None),
        Effect::Leads => uniter.elected = false,
        Effect::Configures(count) => {
            uniter.configured = Some(count);
            hooks::read_secret(model, name);
        }
        Effect::Reads => hooks::read_secret(model, name),
        Effect::Performs(id) => hooks::end_task(model, id),
        Effect::Hears(id, news) => _ = uniter.news.remove(&(id, news)),
        Effect::Leaves(id) => scopes::leave(model, name, id),
    }
}

fn fail(model: &mut Model, name: &str, hook: Hook) {
    let failures = model.units[name].uniter.failures;
    model.units.entry(name.into()).and_modify(|unit| unit.uniter.failures = failures.saturating_add(1));
    log::log_failure(model, name, &hook.name);
    units::set_agent(model, name, "error", &format!("hook failed: \"{}\"", hook.name));
    // Juju waits twice as long after each failure, up to about five minutes.
    let pause = model.timing().hook / 2 * (1 << failures.min(6));
    let retries = model.setting("automatically-retry-hooks") == true;
    begin(model, name, Activity::Failed(hook), retries.then_some(pause));
}

/// The operator marks a failed hook as resolved. Tells whether there was one.
pub fn mark_resolved(model: &mut Model, name: &str, retry: bool) -> bool {
    let Some(Activity::Failed(hook)) = model.units.get(name).map(|unit| &unit.uniter.activity) else { return false };
    let (hook, notice) = (hook.clone(), Some(model.timing().notice()));
    if retry {
        begin(model, name, Activity::Failed(hook), notice);
    } else {
        pass(model, name, hook.effect);
        begin(model, name, Activity::Waking, notice);
    }
    true
}
