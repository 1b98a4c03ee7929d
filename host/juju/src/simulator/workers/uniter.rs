//! A unit's agent, which runs hooks until the unit is as the controller wants it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Event;
use super::hooks::{Effect, Hook};
use super::scopes::News;
use crate::client::Lenient;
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

impl Model {
    pub(super) fn start_uniter(&mut self, name: &str) {
        let Some(unit) = self.units.get_mut(name) else { return };
        unit.uniter.running = true;
        let application = unit.application.clone();
        if unit.uniter.stage == Stage::New {
            self.set_workload(name, "waiting", "agent initialising");
        }
        self.elect(&application);
        self.act(name);
    }

    /// For a unit that is taken to have been there all along.
    pub fn presume_started(&mut self, name: &str) {
        let Some(unit) = self.units.get_mut(name) else { return };
        unit.uniter = Uniter { running: true, stage: Stage::Started, configured: Some(0), ..Uniter::default() };
        unit.pod.phase = super::Phase::Running;
        if let Some(application) = self.applications.get_mut(&unit.application) {
            (application.leader, application.pods.scale) = (Some(name.into()), 1);
        }
        self.adopt_charm(name);
        self.set_agent(name, "idle", "");
        self.set_workload(name, "active", "");
    }

    /// Something has changed that the unit may have to answer.
    pub(super) fn wake(&mut self, name: &str) {
        if self.units.get(name).is_some_and(|it| it.uniter.running && matches!(it.uniter.activity, Activity::Idle)) {
            self.begin(name, Activity::Waking, Some(self.timing().notice()));
        }
    }

    pub fn wake_all(&mut self, application: &str) {
        self.unit_names(application).iter().for_each(|name| self.wake(name));
    }

    /// With no `length` it lasts until something else happens.
    fn begin(&mut self, name: &str, activity: Activity, length: Option<Duration>) {
        let (Some(unit), step) = (self.units.get_mut(name), self.clock.scheduled + 1) else { return };
        let (is_brief, event) = (matches!(activity, Activity::Waking), Event::UniterSteps(name.into(), step));
        (unit.uniter.activity, unit.uniter.step) = (activity, length.map_or(0, |_| step));
        match length {
            Some(length) if is_brief => self.clock.schedule_exactly(length, event),
            Some(length) => self.clock.schedule(length, event),
            None => {}
        }
    }

    pub(super) fn step(&mut self, name: &str, step: u64) {
        if self.units.get(name).is_some_and(|unit| unit.uniter.step == step) {
            self.act(name);
        }
    }

    fn act(&mut self, name: &str) {
        if self.is_lost(&self.units[name].machine) {
            return;
        }
        let Some(unit) = self.units.get_mut(name) else { return };
        unit.uniter.step = 0;
        match std::mem::take(&mut unit.uniter.activity) {
            Activity::Idle | Activity::Waking => self.resolve(name),
            Activity::Executing(hooks) => self.finish(name, hooks),
            Activity::Failed(hook) => self.execute(name, vec![hook], self.timing().notice()),
        }
    }

    /// Starts on whatever is due.
    fn resolve(&mut self, name: &str) {
        let Some(unit) = self.units.get(name).filter(|unit| unit.life != Life::Dead) else { return };
        let (application, timing) = (&self.applications[&unit.application], self.timing());
        let (is_new, install) = (unit.uniter.stage == Stage::New, application.charm.install);
        if unit.uniter.stage == Stage::Removed || (is_new && !unit.life.is_alive()) {
            return self.end_unit(name);
        }
        // A pod keeps the charm that it started with.
        if unit.life.is_alive() && !self.kubernetes && (is_new || unit.uniter.modified != application.modified) {
            if !self.has_arrived(&application.source.url) {
                if !is_new && self.version() < Version::V4 {
                    self.set_agent(name, "failed", "resolver loop error");
                }
                return;
            }
            self.adopt_charm(name);
            // For a moment it has the new charm, and shows nothing of the hook to come.
            if !is_new {
                self.units.entry(name.into()).and_modify(|unit| unit.uniter.upgrading = true);
                return self.wake(name);
            }
        }
        self.enter_relations(name);
        let hooks = self.due_hooks(name, &self.units[name]);
        let leaves = |hook: &Hook| matches!(hook.effect, Effect::Leaves(_) | Effect::Reaches(Stage::Removed));
        if hooks.is_empty() {
            self.set_agent(name, "idle", "");
        } else if is_new {
            self.execute(name, hooks, install.unwrap_or(timing.install));
        } else if let Effect::Performs(id) = hooks[0].effect {
            // An action takes as long as its argument `seconds` says.
            let seconds = self.tasks[&id].parameters["seconds"].text().parse().unwrap_or_default();
            self.execute(name, hooks, timing.hook + Duration::from_secs(seconds));
        } else {
            let length = if hooks.iter().any(leaves) { timing.removal } else { timing.hook };
            self.execute(name, hooks, length);
        }
    }

    /// The unit takes its application's charm.
    pub(super) fn adopt_charm(&mut self, name: &str) {
        let Some(unit) = self.units.get_mut(name) else { return };
        let application = &self.applications[&unit.application];
        let (new, old) = (application.source.url.clone(), std::mem::take(&mut unit.charm));
        (unit.charm, unit.uniter.modified) = (new.clone(), application.modified);
        self.take_charm(&new);
        self.release_charm(&old);
        self.journal.push(Entity::Unit(name.into()));
    }

    fn execute(&mut self, name: &str, hooks: Vec<Hook>, length: Duration) {
        if let Effect::Performs(id) = hooks[0].effect {
            self.tasks.entry(id).and_modify(|task| task.status = "running");
        }
        self.announce(name, &hooks[0].name);
        self.begin(name, Activity::Executing(hooks), Some(length));
    }

    pub(super) fn announce(&mut self, name: &str, hook: &str) {
        match hook {
            "install" => self.set_workload(name, "maintenance", "installing charm software"),
            "stop" => self.set_workload(name, "maintenance", "stopping charm software"),
            "remove" => self.set_workload(name, "maintenance", "cleaning up prior to charm deletion"),
            _ => {}
        }
        self.set_agent(name, "executing", &format!("running {hook} hook"));
        self.hooks.push((name.into(), hook.into()));
    }

    fn finish(&mut self, name: &str, hooks: Vec<Hook>) {
        for (index, hook) in hooks.into_iter().enumerate() {
            if index > 0 {
                self.announce(name, &hook.name);
            }
            if self.fails(&self.units[name], &hook.name) {
                return self.fail(name, hook);
            }
            self.pass(name, hook.effect);
        }
        let unit = &self.units[name];
        if unit.uniter.stage == Stage::Started {
            let (status, message) = self.verdict(unit);
            self.set_workload(name, status, &message);
        }
        self.resolve(name);
    }

    fn pass(&mut self, name: &str, effect: Effect) {
        let Some(uniter) = self.units.get_mut(name).map(|unit| &mut unit.uniter) else { return };
        uniter.failures = 0;
        match effect {
            Effect::None => {}
            Effect::Reaches(stage) => uniter.stage = stage,
            Effect::Upgrades => (uniter.upgrading, uniter.configured) = (false, None),
            Effect::Leads => uniter.elected = false,
            Effect::Configures(count) => {
                uniter.configured = Some(count);
                self.read_secret(name);
            }
            Effect::Reads => self.read_secret(name),
            Effect::Performs(id) => self.end_task(id),
            Effect::Hears(id, news) => _ = uniter.news.remove(&(id, news)),
            Effect::Leaves(id) => self.leave(name, id),
        }
    }

    fn fail(&mut self, name: &str, hook: Hook) {
        let failures = self.units[name].uniter.failures;
        self.units.entry(name.into()).and_modify(|unit| unit.uniter.failures = failures.saturating_add(1));
        self.log_failure(name, &hook.name);
        self.set_agent(name, "error", &format!("hook failed: \"{}\"", hook.name));
        // Juju waits twice as long after each failure, up to about five minutes.
        let pause = self.timing().hook / 2 * (1 << failures.min(6));
        let retries = self.setting("automatically-retry-hooks") == true;
        self.begin(name, Activity::Failed(hook), retries.then_some(pause));
    }

    /// The operator marks a failed hook as resolved. Tells whether there was one.
    pub fn mark_resolved(&mut self, name: &str, retry: bool) -> bool {
        let Some(Activity::Failed(hook)) = self.units.get(name).map(|unit| &unit.uniter.activity) else { return false };
        let (hook, notice) = (hook.clone(), Some(self.timing().notice()));
        if retry {
            self.begin(name, Activity::Failed(hook), notice);
        } else {
            self.pass(name, hook.effect);
            self.begin(name, Activity::Waking, notice);
        }
        true
    }
}
