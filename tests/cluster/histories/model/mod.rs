//! Says what must survive each action and what must go. It knows the manual's promises, and none of the product's code.

mod applying;
mod removing;

use std::collections::{BTreeMap, BTreeSet};

use super::actions::{Action, Apply, Tool};
use super::events::Event;
use super::objects::{App, Key, Kind, Place, Version};

#[derive(Clone, Debug, Default)]
pub struct Object {
    pub version: Version,
    pub is_kept: bool,
    pub tool: Option<Tool>,
    pub owner: Option<App>,
    /// An application that declares it, though it is not its own.
    pub sharer: Option<App>,
    /// An application that may or may not still count as declaring it, such as the one that it was adopted from.
    pub former: Option<App>,
    /// How it came to be where it is, for counting events only.
    past: BTreeSet<Past>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Past {
    StayedForStorage,
    HandedOver,
    TakenByHelmFrom(App),
    MarkedInMidRun,
    ClaimedInMidRun,
}

impl Object {
    pub fn is_nobodys(&self) -> bool {
        self.tool.is_none() && self.owner.is_none() && self.sharer.is_none() && self.former.is_none()
    }

    pub fn is_held_by(&self, app: App) -> bool {
        self.owner == Some(app) || self.sharer == Some(app)
    }
}

#[derive(Clone, Default)]
pub struct Model {
    pub objects: BTreeMap<Key, Object>,
    /// The run that waits at its gate.
    pub held: Option<Apply>,
    /// All that an application has declared since its record began. The record may still mention any of it.
    declared: BTreeMap<App, BTreeSet<Key>>,
    killed: BTreeSet<App>,
    /// What the Helm release installed.
    chart: BTreeSet<Key>,
}

/// What the model's objects do not say about an action's outcome.
#[derive(Default)]
pub struct Expectation {
    /// Empty where no run of ours ends.
    pub exits: Vec<i32>,
    /// Not even a label may have changed.
    pub changes_nothing: bool,
    /// Must have a new uid.
    pub replaced: BTreeSet<Key>,
    /// May be gone or not.
    pub may_go: BTreeSet<Key>,
    /// Nothing is promised about whose these are now, so their ApplySet label is believed.
    pub unsettled: BTreeSet<Key>,
    pub events: BTreeSet<Event>,
}

impl Expectation {
    fn success() -> Self {
        Self { exits: vec![0], ..Self::default() }
    }

    fn refusal(exits: &[i32], event: Event) -> Self {
        Self { exits: exits.into(), changes_nothing: true, events: [event].into(), ..Self::default() }
    }
}

impl Model {
    /// None, with nothing changed, for an action that is impossible now, or about whose outcome nothing is promised.
    pub fn play(&mut self, action: &Action) -> Option<Expectation> {
        let mut next = self.clone();
        let expectation = next.advance(action)?;
        *self = next;
        Some(expectation)
    }

    /// Takes in what became of an object that was left open. `owner` is None if it is gone.
    pub fn settle(&mut self, key: &Key, owner: Option<Option<App>>) {
        match (owner, self.objects.get_mut(key)) {
            (Some(owner), Some(object)) => {
                object.owner = owner;
                object.sharer.take_if(|sharer| Some(*sharer) == owner);
                object.former.take_if(|former| Some(*former) == owner);
            }
            _ => drop(self.objects.remove(key)),
        }
    }

    pub fn members(&self, app: App) -> impl Iterator<Item = &Key> {
        self.objects.iter().filter(move |(_, object)| object.owner == Some(app)).map(|(key, _)| key)
    }

    fn advance(&mut self, action: &Action) -> Option<Expectation> {
        let app = match action {
            Action::Apply(Apply { app, .. }) | Action::Delete(app, _) | Action::Forget(app) => Some(*app),
            Action::DeleteFile(app, _) | Action::EnsureAbsent(app, _) => self.held.is_none().then_some(Some(*app))?,
            _ => None,
        };
        if let Some(held) = &self.held {
            if app == Some(held.app) {
                return Some(Expectation::refusal(&[1], Event::SecondRunFailed));
            }
            // A run need not notice that something has stopped being in its way.
            let frees =
                matches!(action, Action::Delete(..) | Action::Forget(_) | Action::Remove(_) | Action::Uninstall(_));
            if frees || matches!(action, Action::Hold(_) | Action::Apply(Apply { prune: true, .. })) {
                return None;
            }
        }
        let mut expectation = match action {
            Action::Apply(run) => self.apply(run),
            Action::Hold(run) => self.hold(run),
            Action::Resume => self.held.take().and_then(|run| self.prune(&run, Expectation::success())),
            Action::Kill => self.kill(),
            Action::Delete(app, user) => self.delete(*app, *user),
            Action::DeleteFile(app, key) | Action::EnsureAbsent(app, key) => self.remove_named(*app, key),
            Action::Forget(app) => self.forget(*app),
            others => self.meddle(others).map(|()| Expectation::default()),
        }?;
        if expectation.exits == [0] && app.is_some_and(|app| self.killed.remove(&app)) {
            expectation.events.insert(Event::LeaseWaitedOut);
        }
        Some(expectation)
    }

    fn kill(&mut self) -> Option<Expectation> {
        let run = self.held.take()?;
        self.killed.insert(run.app);
        let mut expectation = Expectation::default();
        // Letting go of what is not to be deleted need not wait for the gate.
        for (key, object) in self.objects.iter_mut().filter(|(key, _)| !run.files.contains_key(key)) {
            if object.sharer == Some(run.app) {
                object.former = object.sharer.take();
            } else if object.owner == Some(run.app) && (object.is_kept || object.sharer.is_some()) {
                expectation.unsettled.insert(key.clone());
            }
        }
        Some(expectation)
    }

    fn forget(&mut self, app: App) -> Option<Expectation> {
        self.objects.get(&app.anchor())?.owner?;
        let mut expectation = Expectation { events: [Event::Forgotten].into(), ..Expectation::success() };
        self.declared.remove(&app);
        for (key, object) in &mut self.objects {
            object.sharer.take_if(|sharer| *sharer == app);
            object.former.take_if(|former| *former == app);
            if object.owner.take_if(|owner| *owner == app).is_some() && !object.is_nobodys() {
                expectation.unsettled.insert(key.clone());
            }
        }
        Some(expectation)
    }

    /// What people and other tools do.
    fn meddle(&mut self, action: &Action) -> Option<()> {
        let is_mid_run = self.held.is_some();
        match action {
            Action::Mark(key, _) => {
                let object = self.objects.get_mut(key).filter(|object| !object.is_kept)?;
                object.is_kept = true;
                object.past.extend(is_mid_run.then_some(Past::MarkedInMidRun));
            }
            Action::Make(key, tool) => {
                (self.has_room_for(key) && !self.objects.contains_key(key)).then_some(())?;
                self.objects.insert(key.clone(), Object { tool: *tool, ..Object::default() });
            }
            Action::Remove(key) => drop(self.objects.remove(key).filter(|it| it.is_nobodys() && !key.is_container())?),
            Action::Install(place, files) => {
                (self.chart.is_empty() && !files.is_empty()).then_some(())?;
                for (key, version) in files.iter().chain([(&Key::release(*place), &0)]) {
                    self.has_room_for(key).then_some(())?;
                    let object =
                        self.objects.entry(key.clone()).or_insert(Object { version: *version, ..Object::default() });
                    (object.version == *version && object.tool.is_none()).then_some(())?;
                    object.past.extend(object.owner.take().map(Past::TakenByHelmFrom));
                    object.past.extend(is_mid_run.then_some(Past::ClaimedInMidRun));
                    (object.tool, object.sharer, object.former) = (Some(Tool::Helm), None, None);
                    self.chart.insert(key.clone());
                }
            }
            Action::Uninstall(place) => {
                self.objects.get(&Key::release(*place))?;
                // What Helm does with an object that was marked or adopted is its own affair.
                for key in std::mem::take(&mut self.chart) {
                    self.objects.remove(&key).filter(|object| object.tool == Some(Tool::Helm) && !object.is_kept)?;
                }
            }
            _ => unreachable!("{action} is a run"),
        }
        Some(())
    }

    fn has_room_for(&self, key: &Key) -> bool {
        key.containers().iter().all(|container| self.objects.contains_key(container))
    }

    fn has_declared(&self, app: App, test: impl Fn(&Key) -> bool) -> bool {
        self.declared.get(&app).is_some_and(|keys| keys.iter().any(test))
    }
}

fn is_storage(key: &Key) -> bool {
    matches!(key.kind, Kind::Claim | Kind::StatefulSet)
}

/// Out of a tenant's reach.
fn is_abroad(key: &Key) -> bool {
    key.place != Place::Home || key.kind == Kind::Widget
}
