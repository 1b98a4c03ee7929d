//! A local copy of some objects, kept current by one list and watch, or by polling where that is refused.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures::StreamExt;
use orchestrate_core::{Body, Name};
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::sleep;

use super::api::{ApiResult, Collection, Filter, Listing, Observed, Status};
use super::lock;
use super::metadata::Object;
use super::refusal::{Backoff, RefusalKind};
use super::server::Server;
use super::snapshot::beside_revisions;

const POLL: Duration = Duration::from_secs(1);

/// What a mirror holds.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Scope {
    /// Its `name` is empty.
    pub(super) kind: Name,
    pub(super) version: Option<String>,
    pub(super) filter: Filter,
}

/// Dropping it ends the watch.
pub(super) struct Mirror {
    shared: Arc<Shared>,
    task: AbortHandle,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    any_change: Notify,
}

#[derive(Default)]
pub(super) struct State {
    /// By name, then namespace.
    objects: BTreeMap<(String, String), Slot>,
    /// When the last list was asked for, on the journal's clock. None before the first reply.
    pub(super) listed_at: Option<u64>,
    /// Why the copy may be behind.
    pub(super) trouble: Option<Status>,
    /// The scope holds too many objects, or may not be listed: a narrower one is needed.
    pub(super) too_wide: bool,
    listeners: BTreeMap<String, Arc<Notify>>,
}

#[derive(Clone)]
pub(super) struct Slot {
    pub(super) object: Body,
    /// The object is the last state of one that has vanished.
    pub(super) gone: bool,
}

impl Mirror {
    /// With a `capacity`, it gives up on a scope that holds more.
    pub(super) fn start(server: Arc<Server>, scope: Scope, capacity: Option<usize>) -> Self {
        let shared = Arc::new(Shared::default());
        let task = tokio::spawn(Follower { server, scope, capacity, shared: shared.clone() }.run()).abort_handle();
        Self { shared, task }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.shared.state)
    }

    pub(super) fn any_change(&self) -> &Notify {
        &self.shared.any_change
    }

    /// Rings for the objects of one name, and for the mirror as a whole.
    pub(super) fn changes_to(&self, name: &str) -> Arc<Notify> {
        self.state().listeners.entry(name.into()).or_default().clone()
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl State {
    pub(super) fn slot(&self, name: &str) -> Option<&Slot> {
        let (key, slot) = self.objects.range((name.to_owned(), String::new())..).next()?;
        (key.0 == name).then_some(slot)
    }

    pub(super) fn present(&self) -> impl Iterator<Item = &Body> {
        self.objects.values().filter(|slot| !slot.gone).map(|slot| &slot.object)
    }

    fn put(&mut self, object: Body, gone: bool) {
        self.objects.insert((object.name().into(), object.meta_text("namespace").into()), Slot { object, gone });
    }
}

impl Shared {
    fn update_all(&self, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.state);
        change(&mut state);
        state.listeners.values().for_each(|listener| listener.notify_waiters());
        self.any_change.notify_waiters();
    }

    fn update_one(&self, object: Body, gone: bool) {
        let mut state = lock(&self.state);
        let listener = state.listeners.get(object.name()).cloned();
        state.put(object, gone);
        listener.inspect(|listener| listener.notify_waiters());
        self.any_change.notify_waiters();
    }
}

struct Follower {
    server: Arc<Server>,
    scope: Scope,
    capacity: Option<usize>,
    shared: Arc<Shared>,
}

impl Follower {
    async fn run(self) {
        let mut backoff = Backoff::default();
        let mut may_watch = true;
        loop {
            let asked_at = self.server.journal.tick();
            let (at, listing) = match self.list().await {
                Ok((_, Listing { truncated: true, .. })) => break,
                Err(Status { code: 403 | 405, .. }) if self.capacity.is_some() => break,
                Ok(listed) => listed,
                Err(status) => {
                    let pause = status.retry_after;
                    self.shared.update_all(|state| state.trouble = Some(status));
                    backoff.pause(pause).await;
                    continue;
                }
            };
            self.replace(listing.items, asked_at);
            match at.filter(|_| may_watch) {
                Some(at) => {
                    let status = self.follow(&at, listing.version, &mut backoff).await;
                    may_watch = !matches!(status.code, 400 | 403 | 405);
                    backoff.pause(status.retry_after).await;
                }
                None => sleep(POLL).await,
            }
        }
        self.shared.update_all(|state| state.too_wide = true);
    }

    /// The objects now, and where to watch them if that can be done.
    async fn list(&self) -> ApiResult<(Option<Collection>, Listing)> {
        let Scope { kind, version, filter } = &self.scope;
        let Some(at) = self.server.catalog.home(kind, version.as_deref()).await? else {
            return Ok((None, Listing::default()));
        };
        let read = async |name: &str| {
            let items = self.server.read(&at, name).await?.into_iter().collect();
            Ok((None, Listing { items, ..Listing::default() }))
        };
        if let Some(name) =
            filter.name.as_ref().filter(|_| at.kind.is_view() && (at.namespace.is_some() || !at.kind.namespaced))
        {
            return read(name).await;
        }
        match (self.server.api.list(&at, &beside_revisions(&at, filter), self.capacity).await, &filter.name) {
            (Ok(listing), _) => Ok((at.kind.watched.then(|| at.clone()), listing)),
            (Err(Status { code: 404, .. }), _) => Ok((None, Listing::default())),
            (Err(Status { code: 400 | 403 | 405, .. }), Some(name)) => read(name).await,
            (Err(status), _) => Err(status),
        }
    }

    fn replace(&self, objects: Vec<Body>, asked_at: u64) {
        self.shared.update_all(|state| {
            state.objects.values_mut().for_each(|slot| slot.gone = true);
            objects.into_iter().for_each(|object| state.put(object, false));
            state.listed_at = Some(asked_at);
            state.trouble = None;
        });
    }

    /// Watches until only a new list can help, and says why.
    async fn follow(&self, at: &Collection, mut version: String, backoff: &mut Backoff) -> Status {
        let mut failures = 0;
        loop {
            let before = version.clone();
            match self.watch_once(at, &mut version).await {
                Ok(()) => failures = 0,
                // A list would miss the last state of an object that vanished meanwhile.
                Err(status) if status.code != 410 && status.sorted() == RefusalKind::Passing && failures < 3 => {
                    failures += 1
                }
                Err(status) => return status,
            }
            if version == before {
                backoff.pause(None).await;
            } else {
                *backoff = Backoff::default();
            }
        }
    }

    async fn watch_once(&self, at: &Collection, version: &mut String) -> ApiResult<()> {
        let mut changes = self.server.api.watch(at, &beside_revisions(at, &self.scope.filter), version).await?;
        while let Some(event) = changes.next().await.transpose()? {
            *version = event.version;
            match event.change {
                Observed::Present(object) => self.shared.update_one(object, false),
                Observed::Deleted(object) => self.shared.update_one(object, true),
                Observed::Bookmark => {}
            }
        }
        Ok(())
    }
}
