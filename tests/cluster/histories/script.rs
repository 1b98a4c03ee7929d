//! Draws a history from a seed.

use std::collections::{BTreeMap, BTreeSet};

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};

use super::actions::{Action, Apply, Damage, Tool, User};
use super::events::{EVENTS, Event};
use super::model::Model;
use super::objects::{App, INVALID, KEEP_MARKS, Key, Kind, Place, Version};

const DAMAGES: [Damage; 10] = [
    Damage::Text(""),
    Damage::Text("Error: could not render the chart\n"),
    Damage::Text("<html><body>502 Bad Gateway</body></html>\n"),
    Damage::Text(r#"{"message": "rate limit"}"#),
    Damage::Text("version https://git-lfs.example/spec/v1\noid sha256:00\nsize 10\n"),
    Damage::Text("apiVersion: v1\nkind: List\nitems: []\n"),
    Damage::Renamed("yaml.tmpl"),
    Damage::Renamed("txt"),
    Damage::DanglingLink,
    Damage::EmptyFolder,
];

/// Some events take several steps to set up, and chance alone seldom gets there. So the seeds take turns among the
/// events, and each draws histories until the model finds its event in one.
pub fn history(seed: u64) -> Vec<Action> {
    let (wanted, _) = EVENTS[seed as usize % EVENTS.len()];
    let mut random = StdRng::seed_from_u64(seed);
    let drafts = std::iter::repeat_with(|| Author::new(random.random()).write());
    drafts.take(100_000).find(|draft| draft.events.contains(&wanted)).expect("every event can be reached").actions
}

struct Author {
    random: StdRng,
    model: Model,
    has_widgets: bool,
    actions: Vec<Action>,
    events: BTreeSet<Event>,
    /// Each application's last input that was applied.
    files: BTreeMap<App, BTreeMap<Key, Version>>,
}

impl Author {
    fn new(seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let (model, actions, events, files) = Default::default();
        Self { has_widgets: random.random_bool(0.25), random, model, actions, events, files }
    }

    fn write(mut self) -> Self {
        let first = self.edited(App::Shop);
        self.add(Action::Apply(first));
        while self.actions.len() < 8 {
            let action = self.action();
            if self.add(action) && self.model.held.is_some() {
                self.interfere();
            }
        }
        // Whatever was wrongly remembered or forgotten shows when the applications let go of it.
        let first = self.app();
        for app in [first, first.other()] {
            let anchor = self.files.get(&app).into_iter().flatten().filter(|(key, _)| **key == app.anchor());
            let files: BTreeMap<_, _> = anchor.map(|(key, version)| (key.clone(), *version)).collect();
            if !files.is_empty() {
                let prune = Action::Apply(Apply { prune: true, destroy_storage: true, ..Apply::of(app, files) });
                let last = if self.chance(0.5) { prune } else { Action::Delete(app, User::Admin) };
                self.add(last);
            }
        }
        self
    }

    /// Whether the model has a word on it.
    fn add(&mut self, action: Action) -> bool {
        let Some(expectation) = self.model.play(&action) else { return false };
        // A guess, which the real run corrects.
        expectation.may_go.iter().for_each(|key| self.model.settle(key, None));
        for key in &expectation.unsettled {
            let owner = self.model.objects.get(key).map(|object| object.sharer);
            self.model.settle(key, owner);
        }
        match &action {
            _ if expectation.changes_nothing => {}
            Action::Apply(run) | Action::Hold(run) if !run.recreate => {
                let files = run.files.clone().into_iter().filter(|(key, _)| key.kind != Kind::Gate);
                self.files.insert(run.app, files.collect());
            }
            Action::Delete(app, _) | Action::Forget(app) => drop(self.files.remove(app)),
            _ => {}
        }
        self.events.extend(expectation.events);
        self.actions.push(action);
        true
    }

    fn action(&mut self) -> Action {
        let app = self.app();
        match self.random.random_range(0..100) {
            0..26 => Action::Apply(self.edited(app)),
            26..28 => Action::DeleteFile(app, self.pick(&self.common_keys())),
            28..30 => Action::EnsureAbsent(app, self.pick(&self.common_keys())),
            30..42 => {
                let mut run = Apply { prune: true, ..self.edited(app) };
                run.files.insert(Key::new(Kind::Gate, Place::Home, format!("gate-{}", self.actions.len())), 0);
                Action::Hold(run)
            }
            42..52 => {
                let user = self.pick(&[User::Tenant, User::Blind, User::Blind, User::Lockless]);
                let mut files = self.files.get(&app).cloned().unwrap_or_default();
                self.drop_some(app, &mut files);
                let prune = Apply { user, prune: true, destroy_storage: self.chance(0.5), ..Apply::of(app, files) };
                if self.chance(0.7) { Action::Apply(prune) } else { Action::Delete(app, user) }
            }
            52..57 => {
                let files = self.files.get(&app).cloned().unwrap_or_default();
                let key = files.keys().filter(|key| **key != app.anchor()).choose(&mut self.random).cloned();
                let damage = Some((key.unwrap_or_else(Key::definition), self.pick(&DAMAGES)));
                Action::Apply(Apply { prune: true, destroy_storage: true, damage, ..Apply::of(app, files) })
            }
            57..59 => {
                let staged =
                    [app.anchor().name, "one".into()].map(|name| Key::new(Kind::ConfigMap, Place::Staging, name));
                let common = self.model.members(app).find(|key| key.kind == Kind::Definition).cloned();
                let keys = staged.into_iter().chain([Key::namespace(Place::Staging)]).chain(common);
                Action::Apply(Apply { prune: true, ..Apply::of(app, keys.map(|key| (key, 0)).collect()) })
            }
            59..63 => {
                let claim =
                    self.model.members(app).filter(|key| key.kind == Kind::Claim).choose(&mut self.random).cloned();
                let claim = claim.map(|key| (key, self.pick(&[0, 1, 1, INVALID])));
                let files = claim.into_iter().chain([(app.anchor(), self.version_of(&app.anchor()))]).collect();
                Action::Apply(Apply { recreate: true, destroy_storage: self.chance(0.6), ..Apply::of(app, files) })
            }
            63..66 => Action::Delete(app, User::Admin),
            66..69 => Action::Forget(app),
            69..71 => Action::Remove(self.unowned_key()),
            71..73 => Action::Uninstall(self.pick(&[Place::Home, Place::Annex])),
            _ => self.meddling(),
        }
    }

    /// What happens while a run waits at its gate, and how that ends.
    fn interfere(&mut self) {
        let app = self.model.held.as_ref().expect("a run is held").app;
        for _ in 0..self.random.random_range(1..=3) {
            let action = match self.random.random_range(0..10) {
                0 => {
                    let alone = Apply { prune: true, ..Apply::of(app, [(app.anchor(), 9)].into()) };
                    self.pick(&[Action::Apply(alone), Action::Delete(app, User::Admin), Action::Forget(app)])
                }
                1..4 => Action::Apply(Apply { prune: false, ..self.edited(app.other()) }),
                _ => self.meddling(),
            };
            self.add(action);
        }
        let end = if self.chance(0.1) { Action::Kill } else { Action::Resume };
        self.add(end);
    }

    fn meddling(&mut self) -> Action {
        match self.random.random_range(0..10) {
            0..4 => {
                // In mid-run, a mark matters on what the run does not declare.
                let is_declared = |key: &Key| self.model.held.as_ref().is_some_and(|run| run.files.contains_key(key));
                let is_markable =
                    |key: &&Key| !key.name.ends_with("-anchor") && !matches!(key.kind, Kind::Gate | Kind::Release);
                let keys = self.model.objects.keys().filter(is_markable).filter(|key| !is_declared(key));
                let key = keys.choose(&mut self.random).cloned().unwrap_or_else(Key::definition);
                Action::Mark(key, self.random.random_range(0..KEEP_MARKS.len()))
            }
            4..7 => {
                let tool = self.pick(&[None, None, None, Some(Tool::Argo), Some(Tool::Flux), Some(Tool::Kapp)]);
                Action::Make(self.unowned_key(), tool)
            }
            _ => {
                let keys = [self.unowned_key(), self.unowned_key()].into_iter().filter(Key::is_editable);
                let files = keys.map(|key| (self.version_of(&key), key)).map(|(version, key)| (key, version)).collect();
                Action::Install(self.pick(&[Place::Home, Place::Home, Place::Annex]), files)
            }
        }
    }

    fn edited(&mut self, app: App) -> Apply {
        let mut files = self.files.get(&app).cloned().unwrap_or_default();
        let is_first = files.is_empty();
        files.entry(app.anchor()).or_default();
        let mut keys = self.common_keys();
        let own = |kind, place, name| Key::new(kind, place, format!("{}-{name}", app.name()));
        keys.extend([Place::Home, Place::Annex].map(|place| own(Kind::ConfigMap, place, "own")));
        keys.push(own(Kind::ConfigMap, self.pick(&[Place::Home, Place::Annex]), "pinned"));
        if self.chance(0.4) {
            keys.push(own(Kind::StatefulSet, self.pick(&[Place::Home, Place::Annex]), "db"));
        }
        for _ in 0..if is_first { self.random.random_range(3..=6) } else { self.random.random_range(0..=2) } {
            let key = self.pick(&keys);
            let containers = key.containers().into_iter();
            files.extend(
                containers
                    .filter(|it| !self.model.objects.contains_key(it) || self.random.random_bool(0.3))
                    .map(|it| (it, 0)),
            );
            files.insert(key, 0);
        }
        if !is_first && self.chance(0.8) {
            self.drop_some(app, &mut files);
        }
        for (key, version) in &mut files {
            *version = self.version_of(key) + u8::from(key.is_editable() && self.chance(0.15));
        }
        let (prune, adopt, destroy_storage) = (self.chance(0.85), self.chance(0.15), self.chance(0.25));
        Apply { prune, adopt, destroy_storage, ..Apply::of(app, files) }
    }

    /// A Namespace or a CRD mostly leaves the input with all that it holds.
    fn drop_some(&mut self, app: App, files: &mut BTreeMap<Key, Version>) {
        let (dropped, takes_contents) =
            (self.pick(&[Key::namespace(Place::Annex), Key::definition()]), self.chance(0.9));
        if self.chance(0.7) {
            files.retain(|key, _| *key != dropped && !(takes_contents && key.containers().contains(&dropped)));
        }
        files.retain(|key, _| *key == app.anchor() || key.is_container() || self.random.random_bool(0.7));
    }

    /// What both applications, Helm, other tools and people may all lay their hands on.
    fn common_keys(&self) -> Vec<Key> {
        let kinds = [Kind::ConfigMap, Kind::Claim].into_iter().chain(self.has_widgets.then_some(Kind::Widget));
        let keys = kinds.flat_map(|kind| [Place::Home, Place::Annex].map(|place| Key::new(kind, place, "one")));
        keys.chain([Key::new(Kind::ConfigMap, Place::Home, "two")]).collect()
    }

    /// One of those, or one that no application ever declares.
    fn unowned_key(&mut self) -> Key {
        let key = self.pick(&self.common_keys());
        if !key.containers().is_empty() && self.chance(0.6) { Key { name: "guest".into(), ..key } } else { key }
    }

    fn version_of(&self, key: &Key) -> Version {
        self.model.objects.get(key).map_or(0, |object| object.version)
    }

    fn app(&mut self) -> App {
        self.pick(&App::BOTH)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.random).expect("a choice").clone()
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability)
    }
}
