//! Follows single resources through mirrors that they share.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};

use futures::future::select;
use futures::stream::{self, BoxStream, StreamExt};
use orchestrate_core::backend::{BackendError, BackendResult};
use orchestrate_core::{Body, Name, Resource};

use super::api::Filter;
use super::journal::OwnWrite;
use super::lock;
use super::metadata::{Object, desired_version};
use super::mirror::{Mirror, Scope, State};
use super::server::Server;

/// Up to this many objects of a kind are watched by name rather than with all their neighbours.
const FEW_IN_A_NAMESPACE: usize = 1;
const FEW_IN_THE_CLUSTER: usize = 24;

/// How many objects of others a shared mirror puts up with.
const NEIGHBOURS: usize = 250;

pub(super) struct Watches {
    pub(super) server: Arc<Server>,
    /// How many resources the run has of each kind in each namespace.
    counts: Mutex<BTreeMap<Name, usize>>,
    /// These last as long as the run, since one step after another needs them.
    wide: Mutex<BTreeMap<Scope, Arc<Mirror>>>,
    narrow: Mutex<BTreeMap<Scope, Weak<Mirror>>>,
    early: Mutex<Vec<Arc<Mirror>>>,
}

impl Watches {
    pub(super) fn new(server: Arc<Server>) -> Self {
        Self {
            server,
            counts: Mutex::default(),
            wide: Mutex::default(),
            narrow: Mutex::default(),
            early: Mutex::default(),
        }
    }

    pub(super) fn expect(&self, resources: &[Resource]) {
        let mut counts = lock(&self.counts);
        resources.iter().for_each(|resource| *counts.entry(kind_of(&resource.name)).or_default() += 1);
    }

    pub(super) fn scope(&self, name: &Name, version: Option<&str>, filter: Filter) -> Scope {
        let known = |version| self.server.catalog.known(&name.group, &name.kind, version);
        let version = known(version).or_else(|| known(None)).map(|kind| kind.version.clone());
        Scope { kind: kind_of(name), version, filter }
    }

    /// The mirror of the whole kind in that namespace, unless it has proved too wide.
    pub(super) fn wide(&self, scope: &Scope) -> Option<Arc<Mirror>> {
        let capacity = NEIGHBOURS + 2 * self.count(&scope.kind);
        let scope = Scope { filter: Filter::default(), ..scope.clone() };
        let start = |scope: &Scope| Arc::new(Mirror::start(self.server.clone(), scope.clone(), Some(capacity)));
        let mirror = lock(&self.wide).entry(scope).or_insert_with_key(start).clone();
        let too_wide = mirror.state().too_wide;
        (!too_wide).then_some(mirror)
    }

    pub(super) fn narrow(&self, scope: &Scope) -> Arc<Mirror> {
        let mut mirrors = lock(&self.narrow);
        mirrors.get(scope).and_then(Weak::upgrade).unwrap_or_else(|| {
            let mirror = Arc::new(Mirror::start(self.server.clone(), scope.clone(), None));
            mirrors.insert(scope.clone(), Arc::downgrade(&mirror));
            mirror
        })
    }

    /// How many resources the run has of this one's kind, in its namespace.
    pub(super) fn count_like(&self, name: &Name) -> usize {
        self.count(&kind_of(name))
    }

    fn count(&self, kind: &Name) -> usize {
        lock(&self.counts).get(kind).copied().unwrap_or_default()
    }

    fn mirror_of(&self, name: &Name, version: Option<&str>) -> Arc<Mirror> {
        let filter = Filter { name: Some(self.server.journal.real_name(name)), ..Filter::default() };
        let scope = self.scope(name, version, filter);
        let few = if name.namespace.is_some() { FEW_IN_A_NAMESPACE } else { FEW_IN_THE_CLUSTER };
        (self.count(&scope.kind) > few).then(|| self.wide(&scope)).flatten().unwrap_or_else(|| self.narrow(&scope))
    }

    /// Starts to watch before the write, so as to see the end of an object that deletes itself.
    pub(super) async fn watch_ahead(&self, resource: &Resource) {
        loop {
            let mirror = self.mirror_of(&resource.name, desired_version(resource));
            let changed = mirror.any_change().notified();
            let (is_settled, too_wide) = {
                let state = mirror.state();
                (state.listed_at.is_some() || state.trouble.is_some(), state.too_wide)
            };
            lock(&self.early).push(mirror.clone());
            match (too_wide, is_settled) {
                (true, _) => {}
                (false, true) => return,
                (false, false) => changed.await,
            }
        }
    }

    pub(super) fn watch(self: &Arc<Self>, resource: &Resource) -> BoxStream<'static, BackendResult<Option<Body>>> {
        let subject = Subject {
            watches: self.clone(),
            name: resource.name.clone(),
            version: desired_version(resource).map(Into::into),
            mirror: None,
            shown: None,
            complaint: None,
        };
        stream::unfold(subject, |mut subject| async move { Some((subject.next().await, subject)) }).boxed()
    }
}

fn kind_of(name: &Name) -> Name {
    Name::new(&name.group, &name.kind, name.namespace.as_deref(), "")
}

/// One resource's stream.
struct Subject {
    watches: Arc<Watches>,
    name: Name,
    version: Option<String>,
    mirror: Option<Arc<Mirror>>,
    /// The last item.
    shown: Option<Option<Body>>,
    complaint: Option<String>,
}

impl Subject {
    async fn next(&mut self) -> BackendResult<Option<Body>> {
        let server = self.watches.server.clone();
        // The reply to the run's own request is often all that the driver needs, and then nothing is watched.
        if let (None, Some(entry)) = (&self.shown, server.journal.entry(&self.name).filter(|it| !it.is_overtaken)) {
            self.shown = Some(entry.object.clone());
            return Ok(entry.object.map(|object| server.marked(&object)));
        }
        let real_name = server.journal.real_name(&self.name);
        let deletion = server.journal.deletion_of(&self.name);
        loop {
            let start = || self.watches.mirror_of(&self.name, self.version.as_deref());
            let mirror = self.mirror.get_or_insert_with(start).clone();
            let listener = mirror.changes_to(&real_name);
            let (changed, deleted) = (listener.notified(), deletion.notified());
            if mirror.state().too_wide {
                self.mirror = None;
                continue;
            }
            let news = self.news(&mirror.state(), &real_name);
            match news {
                Some(news) => return Ok(news?.map(|object| server.marked(&object))),
                None => _ = select(pin!(changed), pin!(deleted)).await,
            }
        }
    }

    fn news(&mut self, state: &State, real_name: &str) -> Option<BackendResult<Option<Body>>> {
        let complaint = state.trouble.as_ref().map(|status| status.message.clone());
        if std::mem::replace(&mut self.complaint, complaint) != self.complaint
            && let Some(status) = &state.trouble
        {
            return Some(Err(BackendError::from(status.clone())));
        }
        let entry = self.watches.server.journal.entry(&self.name);
        let now = self.now(state, real_name, entry.as_ref())?;
        if let Some(OwnWrite { object: Some(written), deleted: None, at, .. }) = &entry
            && is_older(written, now.as_ref())
        {
            self.watches.server.journal.overtake(&self.name, *at);
        }
        let is_repeat = self.shown.as_ref().is_some_and(|shown| is_same(shown.as_ref(), now.as_ref()));
        self.shown = Some(now.clone());
        (!is_repeat).then_some(Ok(now))
    }

    /// What to show, or None while the mirror is behind the run's own request.
    fn now(&self, state: &State, real_name: &str, entry: Option<&OwnWrite>) -> Option<Option<Body>> {
        let listed_at = state.listed_at?;
        let slot = state.slot(real_name);
        let is_caught_up = |entry: &OwnWrite| slot.is_some_and(|slot| !is_older(&slot.object, entry.object.as_ref()));
        match entry {
            Some(OwnWrite { object: None, .. }) => return Some(None),
            Some(entry) if listed_at < entry.at && !is_caught_up(entry) => return None,
            _ => {}
        }
        let Some(slot) = slot else { return Some(None) };
        // A controller may put a new object in the place of the one that was deleted.
        if entry.and_then(|entry| entry.deleted.as_ref()).is_some_and(|uid| uid != slot.object.uid()) {
            return Some(None);
        }
        let owes_last_state = matches!(&self.shown, Some(Some(shown)) if is_older(shown, Some(&slot.object)));
        Some((!slot.gone || owes_last_state).then(|| slot.object.clone()))
    }
}

fn is_same(a: Option<&Body>, b: Option<&Body>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) if !a.version().is_empty() => a.version() == b.version() && a.uid() == b.uid(),
        _ => a == b,
    }
}

/// Versions of one object grow. Those that are not numbers count as new.
fn is_older(object: &Body, than: Option<&Body>) -> bool {
    let number = |object: &Body| object.version().parse::<u128>().ok();
    number(object).zip(than.and_then(number)).is_some_and(|(object, than)| object < than)
}
