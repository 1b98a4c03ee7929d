//! What this run has done to each object, which a watch or the survey may not show yet.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use orchestrate_core::{Body, Name, Resource};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::lock;
use super::metadata::Object;
use super::write_method::WriteMethod;

/// Enough for a workload's pods to end, and for the quota's controller to notice.
const QUOTA_LAG: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Journal {
    entries: Mutex<HashMap<Name, OwnWrite>>,
    /// The names that objects with a `generateName` really have.
    aliases: Mutex<HashMap<Name, String>>,
    listeners: Mutex<HashMap<Name, Arc<Notify>>>,
    /// What a dry run has found, with the version of the object that it holds for.
    routes: Mutex<HashMap<Name, (String, WriteMethod)>>,
    is_survey_in_doubt: AtomicBool,
    clock: AtomicU64,
    /// By namespace.
    last_deletions: Mutex<HashMap<Option<String>, Instant>>,
    first_refusals: Mutex<HashMap<Name, Instant>>,
}

#[derive(Clone)]
pub(super) struct OwnWrite {
    /// The object as the request left it.
    pub(super) object: Option<Body>,
    /// The uid of what was deleted. None after a write.
    pub(super) deleted: Option<String>,
    /// When the reply came. A list that was asked for later is at least as new.
    pub(super) at: u64,
    /// Whether a watch has since shown a later state.
    pub(super) is_overtaken: bool,
}

impl Journal {
    /// The next moment of a logical clock.
    pub(super) fn tick(&self) -> u64 {
        self.clock.fetch_add(1, Ordering::SeqCst) + 1
    }

    pub(super) fn wrote(&self, name: &Name, object: Body) {
        lock(&self.entries).insert(
            name.clone(),
            OwnWrite { object: Some(object), deleted: None, at: self.tick(), is_overtaken: false },
        );
    }

    pub(super) fn deleted(&self, name: &Name, uid: &str, lingering: Option<Body>) {
        lock(&self.entries).insert(
            name.clone(),
            OwnWrite { object: lingering, deleted: Some(uid.into()), at: self.tick(), is_overtaken: false },
        );
        self.made_room(name.namespace.as_deref());
        self.deletion_of(name).notify_waiters();
    }

    /// Notes that the write which was answered `at` that moment is no longer the last state seen.
    pub(super) fn overtake(&self, name: &Name, at: u64) {
        if let Some(entry) = lock(&self.entries).get_mut(name).filter(|entry| entry.at == at) {
            entry.is_overtaken = true;
        }
    }

    pub(super) fn made_room(&self, namespace: Option<&str>) {
        lock(&self.last_deletions).insert(namespace.map(Into::into), Instant::now());
    }

    /// Whether a quota beside `name` may still count something that the run has deleted.
    pub(super) fn has_just_made_room(&self, name: &Name) -> bool {
        lock(&self.last_deletions).get(&name.namespace).is_some_and(|at| at.elapsed() < QUOTA_LAG)
    }

    /// Notes a refusal, and says how long ago the first one was.
    pub(super) fn since_first_refusal(&self, name: &Name) -> Duration {
        lock(&self.first_refusals).entry(name.clone()).or_insert_with(Instant::now).elapsed()
    }

    pub(super) fn deletion_of(&self, name: &Name) -> Arc<Notify> {
        lock(&self.listeners).entry(name.clone()).or_default().clone()
    }

    pub(super) fn entry(&self, name: &Name) -> Option<OwnWrite> {
        lock(&self.entries).get(name).cloned()
    }

    /// The newest body that the run has had, short of a watch.
    pub(super) fn latest(&self, resource: &Resource) -> Option<Body> {
        self.entry(&resource.name).map_or_else(|| resource.live.clone(), |entry| entry.object)
    }

    /// Notes that a namespace or a definition is going, and may take along what the survey saw.
    pub(super) fn doubt_survey(&self) {
        self.is_survey_in_doubt.store(true, Ordering::SeqCst);
    }

    pub(super) fn is_survey_in_doubt(&self) -> bool {
        self.is_survey_in_doubt.load(Ordering::SeqCst)
    }

    pub(super) fn note_route(&self, name: &Name, live: &Body, route: WriteMethod) {
        lock(&self.routes).insert(name.clone(), (live.version().into(), route));
    }

    pub(super) fn take_route(&self, name: &Name, live: &Body) -> Option<WriteMethod> {
        lock(&self.routes).remove(name).filter(|(version, _)| version == live.version()).map(|(_, route)| route)
    }

    pub(super) fn set_alias(&self, name: &Name, real: String) {
        lock(&self.aliases).insert(name.clone(), real);
    }

    pub(super) fn real_name(&self, name: &Name) -> String {
        lock(&self.aliases).get(name).unwrap_or(&name.name).clone()
    }
}
