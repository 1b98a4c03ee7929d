//! Live bodies, now and as they change.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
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

pub(super) fn watch(deployer: &Arc<Deployer>, resource: &Resource) -> BoxStream<'static, BackendResult<Option<Body>>> {
    include(deployer, &resource.name.kind);
    let subject = lock(&deployer.ledger).subject(resource);
    let (deployer, name) = (deployer.clone(), subject.name.clone());
    let lives = async move {
        // A settled application is ready at once, but not in a run that is about to change what it relates to.
        if name.kind == "application" {
            let is_decided = |undecided: usize| undecided == 0 || lock(&deployer.ledger).first_write.is_some();
            deployer.undecided.wait_for(|_, undecided| is_decided(undecided).then_some(())).await;
        }
        let body = |_: &Deployer, live: &Option<Live>, time| live.as_ref().map(|live| live.body_at(time));
        changes(&deployer, Some(name), move |deployer, snapshot| look_at(deployer, &subject, snapshot), body)
    };
    lives.flatten_stream().boxed()
}

pub(super) fn watch_related(
    deployer: &Arc<Deployer>,
    query: &Query,
) -> BoxStream<'static, BackendResult<Lookup<Resource>>> {
    include(deployer, &query.kind);
    let query = query.clone();
    let found = move |deployer: &Deployer, snapshot: &Snapshot| search(&lock(&deployer.ledger), &query, snapshot);
    changes(deployer, None, found, |deployer, found, time| resources(deployer, found, time))
}

pub(super) async fn lookup(deployer: &Deployer, query: &Query) -> BackendResult<Lookup<Resource>> {
    include(deployer, &query.kind);
    let snapshot = deployer.monitor.current().await?;
    let found = search(&lock(&deployer.ledger), query, &snapshot);
    Ok(resources(deployer, &found, snapshot.time))
}

/// Has every later look show the resources of this kind.
pub(super) fn include(deployer: &Deployer, kind: &str) {
    if deployer.link.listings.include(kind) {
        deployer.monitor.outdate();
    }
}

fn look_at(deployer: &Deployer, subject: &Subject, snapshot: &Snapshot) -> Option<Live> {
    let mut ledger = lock(&deployer.ledger);
    let live = ledger.live(subject, snapshot);
    if live.is_some() || !ledger.observing || !["machine", "unit"].contains(&subject.name.kind.as_str()) {
        return live;
    }
    if !snapshot.is_matched.swap(true, Ordering::Relaxed) {
        let found = matching::find(&ledger.input, snapshot, &ledger.tags, &deployer.options.machines);
        ledger.matches.extend(&found);
    }
    ledger.live(subject, snapshot)
}

/// What `view` makes of each look that is newer than the last write to `name`, whenever that differs. `show`
/// gets it with the controller's time.
fn changes<T: PartialEq + Send + 'static, U: 'static>(
    deployer: &Arc<Deployer>,
    name: Option<Name>,
    view: impl Fn(&Deployer, &Snapshot) -> T + Send + Sync + 'static,
    show: fn(&Deployer, &T, Option<Timestamp>) -> U,
) -> BoxStream<'static, BackendResult<U>> {
    let (first, looks) = deployer.monitor.follow();
    let context = Arc::new((deployer.clone(), looks, name, view));
    let next = move |(mut version, last): (u64, Option<_>)| {
        let context = context.clone();
        async move {
            let (deployer, looks, name, view) = &*context;
            loop {
                let look;
                (version, look) =
                    looks.wait_for(|newest, look| Some((newest, look?)).filter(|_| newest > version)).await;
                let written = name.as_ref().and_then(|name| lock(&deployer.ledger).written.get(name).copied());
                if look.epoch < first.max(written.unwrap_or(0)) {
                    continue;
                }
                let time = look.outcome.as_ref().ok().and_then(|snapshot| snapshot.time);
                let seen = (written, look.outcome.map(|snapshot| view(deployer, &snapshot)));
                if last.as_ref() != Some(&seen) {
                    let shown = seen.1.as_ref().map(|it| show(deployer, it, time)).map_err(|it| it.clone().into());
                    return Some((shown, (version, Some(seen))));
                }
            }
        }
    };
    futures::stream::unfold((0, None), next).boxed()
}

fn resources(deployer: &Deployer, found: &[(Name, Live)], time: Option<Timestamp>) -> Lookup<Resource> {
    let ledger = lock(&deployer.ledger);
    let mut memberships = ledger.memberships();
    // Of what is shared, it is the other name that matters.
    memberships.sort_by_key(|it| Some(&it.name) == ledger.input.owner.as_ref());
    let is_recorded = |name: &String| memberships.iter().any(|it| it.name == *name);
    let resource = |(name, live): &(Name, Live)| {
        let mut resource =
            Resource { live: Some(live.body_at(time)), ..Resource::new(deployer.target.clone(), name.clone()) };
        let owner = match live {
            Live::Machine(machine) => {
                ledger.tags.get(&machine.id).and_then(|tag| tag.owner.clone()).filter(is_recorded)
            }
            _ => memberships.iter().find(|it| it.members.contains(&resource.id)).map(|it| it.name.clone()),
        };
        resource.annotations.extend(owner.map(|owner| (OWNER.into(), owner)));
        if tag_of(live).is_some_and(|tag| ledger.is_kept(&tag)) || ledger.made(&resource.name).is_some_and(|it| it.keep)
        {
            resource.annotations.insert(KEEP.into(), "true".into());
        }
        resource
    };
    Lookup::of(found.iter().map(resource).collect())
}

fn search(ledger: &Ledger, query: &Query, snapshot: &Snapshot) -> Vec<(Name, Live)> {
    let target = orchestrate_core::Target::new(crate::PROVIDER, "");
    let find = |name: Name| {
        let live = ledger.live(&ledger.subject(&Resource::new(target.clone(), name.clone())), snapshot)?;
        Some((name, live))
    };
    if let Some(name) = query.name.as_ref().filter(|_| query.kind != "*") {
        return find(Name::new("", &query.kind, None, name)).into_iter().collect();
    }
    // Asked once for each application with offers, so it must not cost a pass over the model.
    if query.kind == "offer" {
        return snapshot.offers.keys().filter_map(|name| find(Name::new("", "offer", None, name))).collect();
    }
    let units = snapshot.units.values().map(|it| (Name::new("", "unit", None, &it.name), Live::Unit(it.clone())));
    let secrets = snapshot.listed.secrets.values().filter_map(|it| find(Name::new("", "secret", None, &it.label)));
    let all = snapshot.inventory().into_iter().chain(units).chain(secrets);
    let wanted = |name: &Name| name.kind == query.kind || (query.kind == "*" && name.kind != "model");
    let as_in_run = |(name, live): (Name, Live)| match live {
        Live::Machine(machine) => {
            let machine = ledger.machine(&machine.id, snapshot).unwrap_or(machine);
            let clashes = ledger.input.machine(&machine.id).is_some();
            let key = match &machine.key {
                key if !key.is_empty() => key.clone(),
                _ if clashes => format!("@{}", machine.id),
                _ => machine.id.clone(),
            };
            (Name { name: key, ..name }, Live::Machine(machine))
        }
        Live::Offer(offer) => (name, Live::Offer(ledger.offer(&offer))),
        live => (name, live),
    };
    all.filter(|(name, _)| wanted(name)).map(as_in_run).collect()
}
