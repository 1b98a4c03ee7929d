//! Finds what the garbage collector would take with an owner.
//!
//! The server cannot select by owner. So the kinds of interest are listed, then the kinds that their `ownerReferences`
//! name, and so on upwards. No other kind is read.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use orchestrate_core::Body;
use orchestrate_core::dependents::{Dependents, Descent, Ownerships, Search, Unlisted};
use orchestrate_core::rules::KindPattern;
use serde_json::Value;
use tokio::time::Instant;

use super::api::{ApiResult, Collection, Filter, ServedKind, Status};
use super::catalog::group_kind;
use super::lock;
use super::metadata::{Object, items};
use super::server::{Server, each};
use super::snapshot::beside_revisions;

/// How long a census serves, for each object in it. Otherwise each of many deletions would read all the others.
const LIFE_PER_OBJECT: Duration = Duration::from_micros(500);

const CLAIM: &str = "PersistentVolumeClaim";
const VOLUME: &str = "PersistentVolume";

pub(crate) fn descent(object: &Body) -> Descent {
    let owners = references(object).filter_map(|it| it["uid"].as_str());
    Descent { uid: object.uid().into(), owners: owners.map(Into::into).collect() }
}

/// A volume names the claim that it goes with in the same form as an owner.
fn references(object: &Body) -> impl Iterator<Item = &Value> {
    let spec = &object.value()["spec"];
    let claim = spec.get("claimRef").filter(|_| spec["persistentVolumeReclaimPolicy"] == "Delete");
    items(object.meta("ownerReferences")).iter().chain(claim)
}

/// An object, with its kind if that is of interest.
type Entry = (Body, Option<Arc<ServedKind>>);

/// Who owns what, in one namespace or in all.
struct Census {
    ownerships: Ownerships<Entry>,
    /// The uids of owners whose kind cannot be listed, by the reason.
    untraced: BTreeMap<String, BTreeSet<String>>,
    unlisted: Vec<Unlisted>,
    knows_claims: bool,
    /// On the journal's clock.
    begun: u64,
    expires: Instant,
}

type Turn = tokio::sync::Mutex<Option<Arc<Census>>>;

/// The last census of each namespace.
#[derive(Default)]
pub(super) struct Censuses(Mutex<BTreeMap<Option<String>, Arc<Turn>>>);

pub(super) async fn find(server: &Server, search: Search<'_>) -> ApiResult<Dependents> {
    let asked = server.journal.tick();
    let turn = lock(&server.censuses.0).entry(search.namespace.map(Into::into)).or_default().clone();
    let census = {
        let mut last = turn.lock().await;
        match last.clone().filter(|it| it.begun > asked || Instant::now() < it.expires) {
            Some(census) => census,
            None => last.insert(Arc::new(Census::take(server, search).await?)).clone(),
        }
    };
    let mut dependents = Dependents { unlisted: census.unlisted.clone(), ..Dependents::default() };
    let owners: HashSet<_> = search.owners.iter().map(|owner| owner.uid()).collect();
    let below = census.ownerships.below(owners.iter().copied()).into_iter().map(|(object, _)| object);
    let takes_claim = search.owners.iter().copied().chain(below).any(|it| it.value()["kind"] == CLAIM);
    if search.namespace.is_some() && census.knows_claims && !takes_claim {
        dependents.unlisted.retain(|it| it.kind != VOLUME);
    }
    let owned = census.below(owners.iter().copied());
    // An earlier census says only where to look. Guards judge the object as it is now.
    let current = each(&owned, |&(object, kind)| {
        let at = Collection::of(kind.clone(), object.meta("namespace").as_str());
        let is_fresh = census.begun > asked;
        async move {
            match is_fresh {
                true => Ok(Some(object.clone())),
                false => server.read(&at, object.name()).await,
            }
        }
    });
    for (current, (listed, _)) in current.await.into_iter().zip(&owned) {
        let current = match current {
            Err(Status { code: 403, .. }) => Some((*listed).clone()),
            other => other?,
        };
        dependents.found.extend(current.filter(|it| !it.is_terminating()).map(|it| server.resource(&it)));
    }
    for (reason, uids) in &census.untraced {
        let doubtful = census.below(uids.iter().map(String::as_str).filter(|uid| !owners.contains(uid)));
        let others = doubtful.into_iter().filter(|(object, _)| !owners.contains(object.uid()));
        dependents.doubtful.extend(others.map(|(object, _)| (server.resource(object), reason.clone())));
    }
    Ok(dependents)
}

impl Census {
    async fn take(server: &Server, search: Search<'_>) -> ApiResult<Self> {
        let (begun, started) = (server.journal.tick(), Instant::now());
        let stale_groups = &server.catalog.discovery().stale_groups;
        // What is in a namespace owns nothing outside it, but for a claim.
        let is_in_reach =
            |kind: &ServedKind| kind.stored && (kind.namespaced || search.namespace.is_none() || kind.kind == VOLUME);
        let served = server.catalog.stored_kinds();
        let mut unlisted = down(search, &served, stale_groups);
        // Volumes that may not be listed matter only where a claim goes.
        let leads_to_volumes = |kind: &ServedKind| kind.kind == CLAIM && names_volumes(search);
        let is_listed = |kind: &ServedKind| is_in_reach(kind) && (is_wanted(search, kind) || leads_to_volumes(kind));
        let mut kinds: Vec<_> = served.into_iter().filter(|it| is_listed(it)).collect();
        let mut met: BTreeSet<_> = kinds.iter().map(|it| (it.group.clone(), it.kind.clone())).collect();
        let (mut entries, mut hidden) = (Vec::<Entry>::new(), BTreeMap::new());
        while !kinds.is_empty() {
            let places: Vec<_> = kinds.drain(..).map(|kind| Collection::of(kind, search.namespace)).collect();
            let list = |at| async move { server.read_all(at, &without_records(at)).await };
            let known = entries.len();
            for (at, reply) in places.iter().zip(each(&places, list).await) {
                let (ServedKind { group, kind, .. }, is_wanted) = (&*at.kind, is_wanted(search, &at.kind));
                match reply {
                    Ok(found) => entries.extend(found.into_iter().map(|it| (it, is_wanted.then(|| at.kind.clone())))),
                    Err(_) if is_optional(search, group, kind) => {}
                    Err(Status { code: 403 | 405, .. }) => {
                        let (group, kind, reason) = (group.clone(), kind.clone(), lacking_right(at));
                        hidden.insert((group.clone(), kind.clone()), reason.clone());
                        unlisted.extend(is_wanted.then_some(Unlisted { group, kind, reason }));
                    }
                    Err(status) => return Err(status),
                }
            }
            for (group, kind) in entries[known..].iter().flat_map(|(object, _)| references(object)).map(kind_of) {
                if met.insert((group.clone(), kind.clone())) {
                    match server.catalog.served(&group, &kind, None) {
                        None if stale_groups.contains(&group) => {
                            hidden.insert((group.clone(), kind), format!("the API of {group} is down"));
                        }
                        served => kinds.extend(served.filter(|it| is_in_reach(it))),
                    }
                }
            }
        }
        let mut untraced = BTreeMap::<_, BTreeSet<_>>::new();
        for reference in entries.iter().flat_map(|(object, _)| references(object)) {
            if let Some(reason) = hidden.get(&kind_of(reference)) {
                untraced.entry(reason.clone()).or_default().extend(reference["uid"].as_str().map(String::from));
            }
        }
        let expires = started + LIFE_PER_OBJECT * u32::try_from(entries.len()).unwrap_or_default();
        let ownerships = entries.into_iter().map(|entry| (descent(&entry.0), entry)).collect();
        let knows_claims = !hidden.contains_key(&(String::new(), CLAIM.into()));
        Ok(Self { ownerships, untraced, unlisted, knows_claims, begun, expires })
    }

    /// Only those of interest that are not on their way out already.
    fn below<'a>(&'a self, uids: impl Iterator<Item = &'a str>) -> Vec<(&'a Body, &'a Arc<ServedKind>)> {
        let owned = self.ownerships.below(uids).into_iter().filter(|(object, _)| !object.is_terminating());
        owned.filter_map(|(object, kind)| Some((object, kind.as_ref()?))).collect()
    }
}

/// Helm's revisions and our own are large, and have no owner.
fn without_records(at: &Collection) -> Filter {
    let is_secret = at.kind.group.is_empty() && at.kind.kind == "Secret";
    beside_revisions(at, &Filter { labels: is_secret.then(|| "owner!=helm".into()), ..Filter::default() })
}

fn covers(pattern: &KindPattern, group: &str, kind: &str) -> bool {
    pattern.matches(&pattern.provider, group, kind)
}

/// Events are many, and own and hold nothing.
fn is_wanted(search: Search<'_>, ServedKind { group, kind, .. }: &ServedKind) -> bool {
    search.kinds.iter().any(|pattern| covers(pattern, group, kind) && (kind != "Event" || pattern.kind == *kind))
}

fn names_volumes(search: Search<'_>) -> bool {
    search.kinds.iter().any(|pattern| pattern.kind == VOLUME)
}

fn is_optional(search: Search<'_>, group: &str, kind: &str) -> bool {
    // Few users may list volumes, and a guard for every kind has been shown the claim.
    if group.is_empty() && kind == VOLUME {
        return !names_volumes(search);
    }
    [kind, "*"].iter().any(|kind| search.optional_kinds.contains(&group_kind(group, kind).as_str()))
        && !search
            .kinds
            .iter()
            .any(|pattern| pattern.kind != "*" && pattern.group != "*" && covers(pattern, group, kind))
}

/// The kinds of interest that a group may have whose API is down.
fn down(search: Search<'_>, served: &[Arc<ServedKind>], stale_groups: &[String]) -> Vec<Unlisted> {
    let is_served =
        |pattern: &KindPattern| pattern.kind != "*" && served.iter().any(|it| covers(pattern, &it.group, &it.kind));
    let mut unlisted = Vec::new();
    for group in stale_groups {
        for pattern in search.kinds.iter().filter(|it| covers(it, group, &it.kind) && !is_served(it)) {
            if !is_optional(search, group, &pattern.kind) {
                let reason = format!("the API of {group} is down");
                unlisted.push(Unlisted { group: group.clone(), kind: pattern.kind.clone(), reason });
            }
        }
    }
    unlisted
}

/// The group and the kind.
fn kind_of(reference: &Value) -> (String, String) {
    let [version, kind] = ["apiVersion", "kind"].map(|field| reference[field].as_str().unwrap_or_default());
    (version.split_once('/').map_or("", |(group, _)| group).into(), kind.into())
}

fn lacking_right(Collection { kind, namespace }: &Collection) -> String {
    let place = match namespace {
        Some(namespace) => format!(" in namespace {namespace}"),
        None if kind.namespaced => " in all namespaces".into(),
        None => String::new(),
    };
    format!("you may not list {}{place}", group_kind(&kind.group, &kind.plural))
}
