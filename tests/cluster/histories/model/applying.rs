//! What an apply writes, and when it is refused.

use super::super::actions::{Apply, User};
use super::super::events::Event;
use super::super::objects::{INVALID, Key, Kind, Place};
use super::{Expectation, Model, Object, Past};

impl Model {
    pub(super) fn apply(&mut self, run: &Apply) -> Option<Expectation> {
        if run.recreate {
            return self.recreate(run);
        }
        let expectation = self.write(run)?;
        if run.prune && !expectation.changes_nothing { self.prune(run, expectation) } else { Some(expectation) }
    }

    pub(super) fn hold(&mut self, run: &Apply) -> Option<Expectation> {
        let expectation = self.write(run).filter(|it| !it.changes_nothing)?;
        self.killed.remove(&run.app);
        self.held = Some(run.clone());
        Some(Expectation { exits: Vec::new(), ..expectation })
    }

    fn write(&mut self, run: &Apply) -> Option<Expectation> {
        let Apply { app, files, .. } = run;
        let is_there = |key: &Key| files.contains_key(key) || self.objects.contains_key(key);
        files.keys().flat_map(Key::containers).all(|key| is_there(&key)).then_some(())?;
        if let Some((key, _)) = &run.damage {
            let is_at_stake = run.prune && self.objects.get(key)?.is_held_by(*app);
            return is_at_stake.then(|| Expectation::refusal(&[2], Event::DamageRefused));
        }
        let is_known = self.objects.get(&app.anchor()).is_some_and(|anchor| anchor.owner.is_some());
        if files.keys().all(|key| matches!(key.place, Place::Staging | Place::Cluster)) {
            let is_clear = run.prune && is_known && self.members(*app).count() > 1;
            let has_member = self.members(*app).any(|key| files.contains_key(key));
            let event = if has_member { Event::OtherNamespacesRefused } else { Event::StrangerRefused };
            return is_clear.then(|| Expectation::refusal(&[2], event));
        }
        if run.prune && !is_known && self.objects.values().any(|it| it.is_held_by(*app) || it.former == Some(*app)) {
            return None;
        }
        // A run that cannot prune may stop before its writes or after them, so users with fewer rights have none to make.
        let is_as_declared =
            |(key, version)| self.objects.get(key).is_some_and(|it| it.is_held_by(*app) && it.version == version);
        if run.user != User::Admin && !files.iter().map(|(key, version)| (key, *version)).all(is_as_declared) {
            return None;
        }

        let mut refusals = Vec::new();
        for (key, object) in files.keys().filter_map(|key| self.objects.get_key_value(key)) {
            if object.version == files[key] {
                continue;
            } else if !key.is_editable()
                || (object.owner.is_none() && object.sharer.or(object.former) == Some(app.other()))
            {
                return None;
            }
            refusals.extend(object.tool.map(|_| Event::ToolsChangeRefused));
            refusals.extend((object.owner == Some(app.other())).then_some(Event::ApplicationsChangeRefused));
        }
        if let Some(event) = refusals.first().filter(|_| !run.adopt) {
            return Some(Expectation::refusal(&[2], *event));
        }

        let mut expectation = Expectation::success();
        for (key, version) in files {
            expectation.events.extend(self.declare(run, key));
            let object = self.objects.get_mut(key)?;
            (object.version, object.is_kept) = (*version, object.is_kept || key.is_pinned());
            if let Some(claim) = key.claim() {
                self.objects.entry(claim).or_default();
            }
        }
        self.declared.entry(*app).or_default().extend(files.keys().cloned());
        Some(expectation)
    }

    fn declare(&mut self, Apply { app, adopt, .. }: &Apply, key: &Key) -> Option<Event> {
        let is_mid_run = self.held.is_some();
        let object = self.objects.entry(key.clone()).or_insert(Object { owner: Some(*app), ..Object::default() });
        object.former.take_if(|former| former == app);
        object.past.remove(&Past::StayedForStorage);
        if object.owner == Some(*app) {
            return None;
        }
        object.past.extend((is_mid_run && !object.is_held_by(*app)).then_some(Past::ClaimedInMidRun));
        let is_foreign = object.tool.is_some() || object.owner.is_some();
        if is_foreign && !adopt {
            object.sharer = object.owner.map(|_| *app);
            return object.tool.map(|_| Event::LeftWithTool);
        }
        object.sharer.take_if(|sharer| sharer == app);
        object.former = object.owner.or(object.former);
        (object.owner, object.tool) = (Some(*app), None);
        Some(if is_foreign { Event::Adopted } else { Event::HandMadeTaken })
    }

    /// For an input of the anchor and one of the application's own claims, with another access mode.
    fn recreate(&mut self, run: &Apply) -> Option<Expectation> {
        let anchor = self.objects.get(&run.app.anchor())?;
        (anchor.owner.is_some() && Some(&anchor.version) == run.files.get(&run.app.anchor())).then_some(())?;
        let (key, version) = run.files.iter().find(|(key, _)| key.kind == Kind::Claim)?;
        let claim = self.objects.get_mut(key).filter(|it| it.owner == Some(run.app) && it.version != *version)?;
        (claim.sharer.is_none() && claim.former.is_none()).then_some(())?;
        if !run.destroy_storage || claim.is_kept || *version == INVALID {
            return Some(Expectation::refusal(&[1, 2], Event::NotReplaced));
        }
        claim.version = *version;
        Some(Expectation { replaced: [key.clone()].into(), events: [Event::Replaced].into(), ..Expectation::success() })
    }
}
