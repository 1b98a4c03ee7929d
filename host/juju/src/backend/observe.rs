//! Live bodies, now and as they change.

use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};
use jiff::Timestamp;
use orchestrate_core::backend::BackendResult;
use orchestrate_core::directives::KEEP;
use orchestrate_core::rules::{Lookup, Query};
use orchestrate_core::{Body, Name, Resource};

use super::deployer::Deployer;
use super::ledger::{Ledger, Subject, tag_of};
use super::live::Live;
use super::matching;
use super::snapshot::Snapshot;
use crate::client::lock;

/// Tells plugins which `--name` a resource that they asked for belongs to.
const OWNER: &str = "orchestrate/application";

impl Deployer {
    pub fn watch(self: &Arc<Self>, resource: &Resource) -> BoxStream<'static, BackendResult<Option<Body>>> {
        self.include(&resource.name.kind);
        let subject = lock(&self.ledger).subject(resource);
        let (session, name) = (self.clone(), subject.name.clone());
        let lives = async move {
            // A settled application is ready at once, but not in a run that is about to change what it relates to.
            if name.kind == "application" {
                let is_decided = |undecided: &usize| *undecided == 0 || lock(&session.ledger).first_write.is_some();
                drop(session.undecided.subscribe().wait_for(is_decided).await);
            }
            session.changes(Some(name), move |session, snapshot| session.look_at(&subject, snapshot))
        };
        let body = |(live, time): (Option<Live>, _)| live.map(|live| live.seen_at(time).body());
        lives.flatten_stream().map_ok(body).boxed()
    }

    pub fn watch_related(self: &Arc<Self>, query: &Query) -> BoxStream<'static, BackendResult<Lookup<Resource>>> {
        self.include(&query.kind);
        let (session, query) = (self.clone(), query.clone());
        let found = self.changes(None, move |session, snapshot| lock(&session.ledger).search(&query, snapshot));
        found.map_ok(move |(found, time)| session.resources(found, time)).boxed()
    }

    pub async fn lookup(&self, query: &Query) -> BackendResult<Lookup<Resource>> {
        self.include(&query.kind);
        let snapshot = self.monitor.current().await?;
        let found = lock(&self.ledger).search(query, &snapshot);
        Ok(self.resources(found, snapshot.time))
    }

    /// Has every later look show the resources of this kind.
    pub fn include(&self, kind: &str) {
        if self.link.listings.include(kind) {
            self.monitor.outdate();
        }
    }

    fn look_at(&self, subject: &Subject, snapshot: &Snapshot) -> Option<Live> {
        let mut ledger = lock(&self.ledger);
        let live = ledger.live(subject, snapshot);
        if live.is_some() || !ledger.observing || !["machine", "unit"].contains(&subject.name.kind.as_str()) {
            return live;
        }
        let found = matching::find(&ledger.input, snapshot, &ledger.tags, &self.options.machines);
        ledger.matches.machines.extend(found.machines);
        ledger.matches.units.extend(found.units);
        ledger.live(subject, snapshot)
    }

    /// What `view` makes of each look that is newer than the last write to `name`, whenever that differs. The
    /// controller's time comes with it.
    fn changes<T: Clone + PartialEq + Send + 'static>(
        self: &Arc<Self>,
        name: Option<Name>,
        view: impl Fn(&Self, &Snapshot) -> T + Send + Sync + 'static,
    ) -> BoxStream<'static, BackendResult<(T, Option<Timestamp>)>> {
        let (first, mut looks) = self.monitor.follow();
        looks.mark_changed();
        let context = Arc::new((self.clone(), name, view));
        let next = move |(mut looks, last): (tokio::sync::watch::Receiver<Option<super::monitor::Look>>, Option<_>)| {
            let context = context.clone();
            async move {
                let (session, name, view) = &*context;
                loop {
                    looks.changed().await.ok()?;
                    let written = name.as_ref().and_then(|name| lock(&session.ledger).written.get(name).copied());
                    let look = looks.borrow_and_update().clone();
                    let Some(look) = look.filter(|look| look.epoch >= first.max(written.unwrap_or(0))) else {
                        continue;
                    };
                    let time = look.outcome.as_ref().ok().and_then(|snapshot| snapshot.time);
                    let seen = (written, look.outcome.map(|snapshot| view(session, &snapshot)));
                    if last.as_ref() != Some(&seen) {
                        return Some((seen.1.clone().map(|it| (it, time)).map_err(Into::into), (looks, Some(seen))));
                    }
                }
            }
        };
        futures::stream::unfold((looks, None), next).boxed()
    }

    fn resources(&self, found: Vec<(Name, Live)>, time: Option<Timestamp>) -> Lookup<Resource> {
        let ledger = lock(&self.ledger);
        let mut memberships = ledger.memberships();
        // Of what is shared, it is the other name that matters.
        memberships.sort_by_key(|it| Some(&it.name) == ledger.input.owner.as_ref());
        let is_recorded = |name: &String| memberships.iter().any(|it| it.name == *name);
        let resource = |(name, live): (Name, Live)| {
            let live = live.seen_at(time);
            let mut resource = Resource { live: Some(live.body()), ..Resource::new(self.target.clone(), name) };
            let owner = match &live {
                Live::Machine(machine) => {
                    ledger.tags.get(&machine.id).and_then(|tag| tag.owner.clone()).filter(is_recorded)
                }
                _ => memberships.iter().find(|it| it.members.contains(&resource.id)).map(|it| it.name.clone()),
            };
            resource.annotations.extend(owner.map(|owner| (OWNER.into(), owner)));
            if tag_of(&live).is_some_and(|tag| ledger.is_kept(&tag))
                || ledger.made(&resource.name).is_some_and(|it| it.keep)
            {
                resource.annotations.insert(KEEP.into(), "true".into());
            }
            resource
        };
        Lookup::of(found.into_iter().map(resource).collect())
    }
}

impl Ledger {
    fn search(&self, query: &Query, snapshot: &Snapshot) -> Vec<(Name, Live)> {
        let target = orchestrate_core::Target::new(crate::PROVIDER, "");
        let find = |name: Name| {
            let live = self.live(&self.subject(&Resource::new(target.clone(), name.clone())), snapshot)?;
            Some((name, live))
        };
        if let Some(name) = query.name.as_ref().filter(|_| query.kind != "*") {
            return find(Name::new("", &query.kind, None, name)).into_iter().collect();
        }
        let units = snapshot.units.values().map(|it| (Name::new("", "unit", None, &it.name), Live::Unit(it.clone())));
        let secrets = snapshot.listed.secrets.values().filter_map(|it| find(Name::new("", "secret", None, &it.label)));
        let all = snapshot.inventory().into_iter().chain(units).chain(secrets);
        let wanted = |name: &Name| name.kind == query.kind || (query.kind == "*" && name.kind != "model");
        let as_in_run = |(name, live): (Name, Live)| match live {
            Live::Machine(machine) => {
                let machine = self.machine(&machine.id, snapshot).unwrap_or(machine);
                let clashes = self.input.machine(&machine.id).is_some();
                let key = match &machine.key {
                    key if !key.is_empty() => key.clone(),
                    _ if clashes => format!("@{}", machine.id),
                    _ => machine.id.clone(),
                };
                (Name { name: key, ..name }, Live::Machine(machine))
            }
            Live::Offer(offer) => (name, Live::Offer(self.offer(&offer))),
            live => (name, live),
        };
        all.filter(|(name, _)| wanted(name)).map(as_in_run).collect()
    }
}
