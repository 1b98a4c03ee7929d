//! One run against one model: its shared state, and its records.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use orchestrate_core::backend::{BackendError, Change, Written};
use orchestrate_core::directives::KEEP;
use orchestrate_core::{Name, Problem, Resource, Secrets, Target};
use tokio::sync::{OwnedMutexGuard, RwLock};

use super::ledger::Ledger;
use super::machines::Order;
use super::model_connection::ModelConnection;
use super::monitor::Monitor;
use super::reach::Reach;
use super::records::{self, Notes};
use super::snapshot::{Snapshot, application_of};
use super::{Controllers, Options};
use crate::client::{Batcher, RpcError, RpcResult, lock, tags};
use crate::desired::{Desired, Model};
use crate::latest::Latest;

pub(super) struct Deployer {
    pub target: Target,
    pub options: Options,
    /// What must be masked in all output.
    pub secrets: Secrets,
    pub controllers: Arc<Controllers>,
    pub link: Arc<ModelConnection>,
    pub monitor: Monitor,
    pub ledger: Mutex<Ledger>,
    pub machine_orders: Batcher<Order, RpcResult<String>>,
    /// How many steps are finding out whether they have something to write.
    pub undecided: Latest<usize>,
    /// The model's list of its machines and applications. Before 4.0, adding a machine fails and uses up an id if
    /// that list is written meanwhile. So it writes alone, while applications come and go side by side.
    pub entities: RwLock<()>,
    /// The plan is going to be run.
    pub may_write: AtomicBool,
    pub rereading: Batcher<Vec<String>, RpcResult<Arc<HashMap<String, Notes>>>>,
    annotating: Batcher<(String, Notes), RpcResult<()>>,
    turns: Mutex<HashMap<Name, Arc<tokio::sync::Mutex<()>>>>,
}

impl Deployer {
    pub fn new(
        target: Target,
        link: ModelConnection,
        controllers: Arc<Controllers>,
        options: Options,
        interval: Duration,
    ) -> Self {
        let link = Arc::new(link);
        Self {
            target,
            options,
            secrets: controllers.secrets(),
            controllers,
            monitor: Monitor::start(link.clone(), interval),
            link,
            ledger: Mutex::default(),
            machine_orders: Batcher::default(),
            undecided: Latest::default(),
            entities: RwLock::default(),
            may_write: false.into(),
            rereading: Batcher::default(),
            annotating: Batcher::default(),
            turns: Mutex::default(),
        }
    }

    pub fn describe(&self) -> String {
        format!("model {} on {}", self.link.full_name(), self.link.controller.name)
    }

    /// Keeps other steps from acting on the same thing meanwhile. Before 4.0, Juju fails writes that overlap.
    pub async fn turn(&self, kind: &str, name: &str) -> OwnedMutexGuard<()> {
        let turn = lock(&self.turns).entry(Name::new("", kind, None, name)).or_default().clone();
        turn.lock_owned().await
    }

    /// The turns of a relation's two applications, always taken in the same order.
    pub async fn turns_of(&self, mut applications: [&str; 2]) -> Vec<OwnedMutexGuard<()>> {
        applications.sort_unstable();
        let mut turns = vec![self.turn("application", applications[0]).await];
        if applications[0] != applications[1] {
            turns.push(self.turn("application", applications[1]).await);
        }
        turns
    }

    /// A recent look that is newer than the run's writes to `names` and to the model itself. Waiting for all other
    /// writes would cost a poll.
    pub async fn look_after(&self, names: &[Name]) -> RpcResult<Arc<Snapshot>> {
        let model = Model::name("");
        let epoch = names.iter().chain([&model]).filter_map(|name| lock(&self.ledger).written.get(name).copied()).max();
        self.monitor.since(epoch.unwrap_or_default()).await
    }

    /// A look from after this moment, for when a reply leaves doubt.
    pub async fn look_again(&self) -> RpcResult<Arc<Snapshot>> {
        self.monitor.since(self.monitor.outdate()).await
    }

    /// Notes that the step of `resource` may have set hooks going, in which case the quiet period starts anew.
    pub fn changed(&self, resource: &Resource) {
        if let Some(now) = self.link.now() {
            let mut ledger = lock(&self.ledger);
            let mut applications: Vec<_> =
                ledger.ends(resource).into_iter().flatten().map(|it| it.application).collect();
            if ["application", "unit"].contains(&resource.name.kind.as_str()) {
                applications.push(application_of(&resource.name.name).into());
            }
            ledger.first_write.get_or_insert(now);
            ledger.last_writes.extend(applications.into_iter().map(|name| (name, now)));
        }
        if resource.name.kind == Model::KIND {
            self.wrote(&Model::name(""));
        }
        self.link.listings.expire_for(&resource.name.kind);
        self.wrote(&resource.name);
    }

    /// Notes that `name` may have changed, so that no older look at it is passed on.
    pub fn wrote(&self, name: &Name) {
        let epoch = self.monitor.outdate();
        lock(&self.ledger).written.insert(name.clone(), epoch);
    }

    /// Whether applying `resource` sets or lifts the keep mark of the entity with this tag.
    pub fn changes_keep(&self, resource: &Resource, tag: &str) -> bool {
        keep_mark(resource).is_some_and(|mark| mark != lock(&self.ledger).is_kept(tag))
    }

    pub fn notes(&self, tag: &str) -> Notes {
        lock(&self.ledger).notes.get(tag).cloned().unwrap_or_default()
    }

    /// Writes those of `wanted` that differ, and says whether any did. An empty value removes its key.
    pub async fn annotate(&self, tag: &str, mut wanted: Notes) -> RpcResult<bool> {
        let known = self.notes(tag);
        wanted.retain(|key, value| known.get(key).map_or("", String::as_str) != value);
        if wanted.is_empty() {
            return Ok(false);
        }
        let model = &*self.link.model().await?;
        model.lock.hold().await?;
        let run = |batch: Vec<(String, Notes)>| async move { model.annotations.write(&batch).await };
        let cancelled = || Err(RpcError::Lost("the call to annotate it was cancelled".into()));
        self.annotating.submit((tag.to_owned(), wanted.clone()), run).await.unwrap_or_else(cancelled)?;
        let mut ledger = lock(&self.ledger);
        let notes = ledger.notes.entry(tag.to_owned()).or_default();
        notes.extend(wanted);
        notes.retain(|_, value| !value.is_empty());
        Ok(true)
    }

    pub async fn annotate_model(&self, key: &str, value: String) -> RpcResult<()> {
        let tag = tags::model(&self.link.model().await?.entry.uuid);
        self.annotate(&tag, Notes::from([(key.into(), value)])).await.map(drop)
    }

    pub async fn lock(&self, name: Option<&str>) -> RpcResult<()> {
        self.link.identity.set_reach(Reach::of_name(name));
        self.may_write.store(true, Ordering::Relaxed);
        let Some(model) = self.link.find().await? else { return Ok(()) };
        model.lock.prepare().await.map_err(|error| self.explain_denial(error))
    }

    /// Tells other runs what this one may touch, and returns why it cannot go on if one of them is in the way.
    pub async fn confirm_lock(&self, resources: &[Resource]) -> RpcResult<Option<Problem>> {
        self.link.identity.set_reach(Reach::of(resources, &lock(&self.ledger)));
        let Some(model) = self.link.opened().await else { return Ok(None) };
        match model.lock.confirm().await {
            Err(RpcError::Locked(reason)) => {
                let problem = Problem::error(format!("cannot begin on {}: {reason}", self.describe()));
                Ok(Some(Problem { is_locked_out: true, ..problem }))
            }
            outcome => outcome.map(|()| None),
        }
    }

    /// Where a write is certain, a run that cannot have the lock says so once, and not in each of its steps.
    pub async fn lock_early(&self, applied: &[&Resource], removed: &[&Resource]) -> RpcResult<()> {
        let writes = applied.iter().any(|it| it.live.is_none()) || removed.iter().any(|it| it.live.is_some());
        match self.link.opened().await.filter(|_| writes) {
            Some(model) => model.lock.hold().await,
            None => Ok(()),
        }
    }

    pub async fn unlock(&self) -> RpcResult<()> {
        let Some(model) = self.link.opened().await else { return Ok(()) };
        // The lock of a model that goes, goes with it.
        model.lock.release().await.or_else(|error| if self.link.is_dying() { Ok(()) } else { Err(error) })
    }

    /// A superuser with no grant on a model may destroy it, yet not read the marks that say what must stay.
    pub fn explain_denial(&self, error: RpcError) -> RpcError {
        if !error.is_denied() {
            return error;
        }
        let (user, model) = (self.link.controller.user(), self.link.full_name());
        RpcError::Unusable(format!(
            "{user} may not read its annotations, which say what is kept and what belongs to whom; run `juju grant \
             {user} admin {model}`"
        ))
    }

    /// Juju's refusal does not say whose access to what is lacking.
    pub fn with_grant(&self, mut error: BackendError) -> BackendError {
        if error.message.ends_with("permission denied") {
            let (user, model) = (self.link.controller.user(), self.link.full_name());
            error.message += &format!("; `juju show-model {model}` gives {user}'s access, and `juju grant` raises it");
        }
        error
    }
}

/// The input only refers to it, so it is never written or deleted.
pub(super) fn is_existing(resource: &Resource) -> bool {
    resource.desired.as_ref().is_some_and(|body| body.value()["existing"] == true)
}

/// The user's annotations, and `orchestrate/keep`, which must outlast the input that says it.
pub(super) fn notes_for(resource: &Resource, annotations: &Notes) -> Notes {
    let mut notes = annotations.clone();
    notes.extend(keep_mark(resource).map(|is_kept| (KEEP.into(), if is_kept { "true" } else { "" }.into())));
    notes
}

/// None where neither the input nor the model says anything.
pub(super) fn keep_mark(resource: &Resource) -> Option<bool> {
    resource.annotations.contains_key(KEEP).then(|| records::says_keep(&resource.annotations))
}

pub(super) fn written(change: Change, note: Option<String>) -> Written {
    Written { change, live: None, generation: None, note }
}

pub(super) fn updated_if(changed: bool) -> Written {
    written(if changed { Change::Updated } else { Change::Unchanged }, None)
}
