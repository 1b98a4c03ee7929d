//! What a prune or a delete takes, and what it must leave.

use std::collections::BTreeSet;

use super::super::actions::{Apply, Tool, User};
use super::super::events::Event;
use super::super::objects::{App, Key, Kind};
use super::{Expectation, Model, Past, is_abroad, is_storage};

#[derive(Clone, Copy, PartialEq)]
enum Removal {
    Prune,
    PruneWithStorage,
    Delete,
}

impl Model {
    pub(super) fn prune(&mut self, run: &Apply, expectation: Expectation) -> Option<Expectation> {
        let removal = if run.destroy_storage { Removal::PruneWithStorage } else { Removal::Prune };
        self.remove_as(run.user, run.app, &run.files.keys().cloned().collect(), removal, expectation)
    }

    pub(super) fn delete(&mut self, app: App, user: User) -> Option<Expectation> {
        self.objects.get(&app.anchor())?.owner?;
        self.remove_as(user, app, &BTreeSet::new(), Removal::Delete, Expectation::success())
    }

    /// What is named goes, data or not, unless it is kept or somebody else has a claim to it.
    pub(super) fn remove_named(&mut self, app: App, key: &Key) -> Option<Expectation> {
        self.objects.get(&app.anchor())?.owner?;
        let object = self.objects.get_mut(key).filter(|object| object.former.is_none())?;
        if object.is_kept || object.tool.is_some() || object.is_held_by(app.other()) {
            // The run may refuse, or let go of it.
            object.former = object.sharer.take_if(|sharer| *sharer == app);
            let unsettled = (object.owner == Some(app)).then(|| key.clone()).into_iter().collect();
            let events = [Event::NamedSpared].into();
            return Some(Expectation { exits: vec![0, 2], unsettled, events, ..Expectation::default() });
        }
        self.objects.remove(key);
        let events = (key.kind == Kind::Claim).then_some(Event::NamedRemoved).into_iter().collect();
        Some(Expectation { events, ..Expectation::success() })
    }

    /// Lets go of all but `wanted`, if the user's rights allow that.
    fn remove_as(
        &mut self,
        user: User,
        app: App,
        wanted: &BTreeSet<Key>,
        removal: Removal,
        mut expectation: Expectation,
    ) -> Option<Expectation> {
        let mut after = self.clone();
        after.let_go(app, wanted, removal, &mut expectation);
        let goes = |key: &Key| self.objects.contains_key(key) && !after.objects.contains_key(key);
        let dropped = || self.members(app).filter(|key| !wanted.contains(key));
        let takes_something = dropped().any(goes);
        let drops_namespace = dropped().any(|key| key.kind == Kind::Namespace);
        let drops_container = dropped().any(Key::is_container);
        let unlistable = |exits| takes_something.then(|| Expectation::refusal(exits, Event::MembersUnlistable));
        match user {
            User::Admin => {}
            User::Lockless => {
                return (takes_something && removal != Removal::Delete)
                    .then(|| Expectation::refusal(&[1, 2], Event::NoLease));
            }
            // What it may not even read is a reason of its own to stop.
            User::Tenant if wanted.iter().any(is_abroad) => return None,
            User::Tenant if self.members(app).any(is_abroad) => return unlistable(&[1]),
            User::Tenant if self.has_declared(app, is_abroad) => return None,
            User::Blind if self.members(app).any(|key| key.kind == Kind::Claim) => {
                return unlistable(if drops_container { &[1, 2] } else { &[1] });
            }
            User::Blind if self.has_declared(app, is_storage) => return None,
            User::Blind if drops_namespace => {
                // Where something that it can see keeps the Namespace, it need not be refused.
                let is_in_sight =
                    |key: &Key| key.kind != Kind::Claim && key.containers().iter().any(|it| it.kind == Kind::Namespace);
                let is_kept = self
                    .objects
                    .iter()
                    .any(|(key, it)| key.kind == Kind::Namespace && (it.is_kept || it.sharer.or(it.former).is_some()));
                let is_clear = !is_kept && !after.objects.keys().any(is_in_sight);
                return is_clear.then(|| Expectation::refusal(&[2], Event::NamespaceUnlistable));
            }
            User::Tenant | User::Blind => {
                expectation.events.extend(takes_something.then_some(Event::PrunedWithFewerRights))
            }
        }
        *self = after;
        Some(expectation)
    }

    fn let_go(&mut self, app: App, wanted: &BTreeSet<Key>, removal: Removal, expectation: &mut Expectation) {
        let mut doomed = self.release_claims(app, wanted, expectation);
        let stayed = self.spare_storage(&mut doomed, removal, expectation);
        let containers: Vec<_> =
            doomed.iter().chain(&expectation.may_go).filter(|key| key.is_container()).cloned().collect();
        let mut along = BTreeSet::new();
        for container in containers {
            match self.taken_along(&container, app, &doomed, &stayed, removal, expectation) {
                Some(contents) => along.extend(contents),
                None => drop(doomed.remove(&container)),
            }
        }
        expectation.events.extend((!along.is_empty()).then_some(Event::HandMadeDeleted));
        for key in doomed {
            let past = self.objects.remove(&key).unwrap_or_default().past;
            let events = [
                (removal == Removal::Delete, Event::Deleted),
                (removal != Removal::Delete, Event::Pruned),
                (removal != Removal::Delete && key.kind == Kind::Namespace, Event::NamespacePruned),
                (removal != Removal::Delete && key.kind == Kind::Definition, Event::DefinitionPruned),
                (removal != Removal::Delete && past.contains(&Past::StayedForStorage), Event::StorageDestroyed),
                (past.contains(&Past::HandedOver), Event::LastLetGo),
            ];
            expectation.events.extend(events.into_iter().filter(|(has_happened, _)| *has_happened).map(|(_, it)| it));
        }
        self.objects.retain(|key, _| !along.contains(key));
        for object in self.objects.values_mut() {
            object.past.retain(|past| !matches!(past, Past::MarkedInMidRun | Past::ClaimedInMidRun));
        }
    }

    /// Ends the application's interest in all but `wanted`. Returns what nobody then has a claim to.
    fn release_claims(&mut self, app: App, wanted: &BTreeSet<Key>, expectation: &mut Expectation) -> BTreeSet<Key> {
        let Expectation { events, may_go, unsettled, .. } = expectation;
        let mut doomed = BTreeSet::new();
        for (key, object) in self.objects.iter_mut().filter(|(key, _)| !wanted.contains(key)) {
            let was_former = object.former.take_if(|former| *former == app).is_some();
            let was_sharer = object.sharer.take_if(|sharer| *sharer == app).is_some();
            let was_robbed = object.past.remove(&Past::TakenByHelmFrom(app)) && object.tool.is_some();
            events.extend(was_robbed.then_some(Event::HelmsNotPruned));
            events.extend((was_former && object.owner.is_some()).then_some(Event::FormerOwnerLetGo));
            let is_claimed_late = object.past.contains(&Past::ClaimedInMidRun);
            let is_saved = was_former || was_robbed || (object.owner == Some(app) && object.sharer.is_some());
            events.extend((is_saved && is_claimed_late).then_some(Event::ClaimedInMidRun));
            if object.owner != Some(app) {
                // Its owner was forgotten.
                if (was_sharer || was_former) && object.is_nobodys() && !object.is_kept {
                    may_go.insert(key.clone());
                }
            } else if object.is_kept {
                events.insert(Event::Kept);
                events.extend(object.past.contains(&Past::MarkedInMidRun).then_some(Event::MarkedInMidRun));
                object.owner = None;
                unsettled.extend((!object.is_nobodys()).then(|| key.clone()));
            } else if object.sharer.is_some() && is_claimed_late && (is_storage(key) || key.is_container()) {
                // The run may have decided before then that it stays, as a member.
                unsettled.insert(key.clone());
            } else if object.sharer.is_some() {
                events.insert(Event::HandedOver);
                object.owner = object.sharer.take();
                object.past.insert(Past::HandedOver);
            } else if object.former.is_some() {
                may_go.insert(key.clone());
            } else {
                doomed.insert(key.clone());
            }
        }
        unsettled.extend(may_go.iter().cloned());
        doomed
    }

    /// Returns what stays only for want of `--destroy-storage`.
    fn spare_storage(
        &mut self,
        doomed: &mut BTreeSet<Key>,
        removal: Removal,
        expectation: &mut Expectation,
    ) -> BTreeSet<Key> {
        let mut stayed = BTreeSet::new();
        expectation.may_go.retain(|key| removal != Removal::Prune || !is_storage(key));
        for key in doomed.clone().into_iter().filter(is_storage) {
            let claim = key.claim();
            if claim.as_ref().is_some_and(|claim| self.objects[claim].is_kept) {
                // The StatefulSet may stay, or go and leave its claim behind.
                doomed.remove(&key);
                expectation.may_go.insert(key.clone());
                expectation.unsettled.insert(key);
            } else if removal == Removal::Prune {
                expectation.events.insert(if claim.is_some() { Event::StatefulSetStayed } else { Event::ClaimStayed });
                doomed.remove(&key);
                self.objects.entry(key.clone()).and_modify(|object| _ = object.past.insert(Past::StayedForStorage));
                stayed.extend(claim.into_iter().chain([key]));
            } else {
                doomed.extend(claim);
            }
        }
        stayed
    }

    /// What goes with a Namespace or a CRD, beyond what is doomed anyway. None if it need not go.
    fn taken_along(
        &self,
        container: &Key,
        app: App,
        doomed: &BTreeSet<Key>,
        stayed: &BTreeSet<Key>,
        removal: Removal,
        expectation: &mut Expectation,
    ) -> Option<Vec<Key>> {
        let Expectation { events, may_go, unsettled, .. } = expectation;
        let inside =
            self.objects.iter().filter(|(key, _)| key.containers().contains(container) && !doomed.contains(key));
        let (open, inside): (Vec<_>, Vec<_>) = inside.partition(|(key, _)| may_go.contains(key));
        let may_be_taken = |is_nobodys: bool| is_nobodys && removal == Removal::Delete;
        let holding: Vec<_> = inside.iter().filter(|(_, it)| it.is_kept || !may_be_taken(it.is_nobodys())).collect();
        if !holding.is_empty() {
            may_go.remove(container);
            let others: Vec<_> = holding.iter().filter(|(key, _)| !stayed.contains(key)).collect();
            if others.is_empty() && open.is_empty() {
                events.insert(Event::NamespaceStayed);
            } else {
                unsettled.insert(container.clone());
            }
            let reason = |(_, object): &&&(&Key, &super::Object)| match object {
                _ if object.owner == Some(app) => None,
                _ if object.is_kept => Some(Event::HeldByKept),
                _ if object.tool == Some(Tool::Helm) => Some(Event::HeldByHelm),
                _ if object.is_nobodys() => Some(Event::HeldByHandMade),
                _ => Some(Event::HeldByOther),
            };
            // Only a sole reason is put to the test.
            let reasons: BTreeSet<_> = others.iter().map(reason).collect();
            if reasons.len() == 1 && others.len() == holding.len() {
                events.extend(reasons.into_iter().flatten());
            }
            return None;
        }
        let contents: Vec<_> = inside.into_iter().map(|(key, _)| key.clone()).collect();
        if open.is_empty() && !may_go.contains(container) {
            return Some(contents);
        }
        may_go.extend(contents.into_iter().chain([container.clone()]));
        unsettled.insert(container.clone());
        None
    }
}
