//! Answers plugins' queries, once or as they change.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, BoxStream, StreamExt};
use orchestrate_core::backend::BackendResult;
use orchestrate_core::rules::{Lookup, Query};
use orchestrate_core::{Body, Name, Resource};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::api::{ApiResult, Collection, Filter, Status};
use super::catalog::group_kind;
use super::lock;
use super::metadata::{Object, items, mapping_at};
use super::mirror::{Mirror, State};
use super::server::{Server, each};
use super::snapshot::beside_revisions;
use super::watches::Watches;

/// A query for every kind costs a list of each, so it is repeated slowly.
const SWEEP_PAUSE: Duration = Duration::from_secs(5);

const MOST_NAMED: usize = 5;

type Answer = BackendResult<Lookup<Resource>>;

pub(super) async fn lookup(server: &Server, query: &Query) -> Answer {
    let found = if query.kind == "*" { every_kind(server, query).await } else { one_kind(server, query).await };
    answer(server, found)
}

fn answer(server: &Server, found: ApiResult<Vec<Body>>) -> Answer {
    match found {
        Ok(objects) => Ok(Lookup::of(objects.iter().map(|object| server.resource(object)).collect())),
        Err(Status { code: 403 | 405, .. }) => Ok(Lookup::Forbidden),
        Err(status) => Err(status.into()),
    }
}

async fn one_kind(server: &Server, query: &Query) -> ApiResult<Vec<Body>> {
    match server.catalog.home(&kind_of(query), None).await? {
        Some(at) => read(server, &at, query).await,
        None if server.catalog.discovery().stale_groups.contains(&query.group) => Err(unlisted()),
        None => Ok(Vec::new()),
    }
}

/// What may be there and cannot be listed, for whichever reason.
fn unlisted() -> Status {
    Status::new(403, "Forbidden", "it cannot be listed")
}

async fn read(server: &Server, at: &Collection, query: &Query) -> ApiResult<Vec<Body>> {
    let is_one_place = at.namespace.is_some() || !at.kind.namespaced;
    let mut objects = match &query.name {
        Some(name) if is_one_place && query.labels.is_none() => server.read(at, name).await?.into_iter().collect(),
        _ => server.lists.read(server, at, &beside_revisions(at, &filter_of(query))).await?,
    };
    objects.retain(|object| has_owner(object, query));
    Ok(objects)
}

/// Gives metadata only, since a namespace's contents are many and hold other people's secrets.
/// A list that lacks some kinds is no answer, unless the query says that it can do without those.
async fn every_kind(server: &Server, query: &Query) -> ApiResult<Vec<Body>> {
    let Some(namespace) = &query.namespace else { return Ok(Vec::new()) };
    server.catalog.refresh().await?;
    let kinds = server.catalog.stored_kinds().into_iter().filter(|kind| kind.namespaced && kind.kind != "Event");
    let places: Vec<_> = kinds.map(|kind| Collection::of(kind, Some(namespace))).collect();
    let is_optional = |group: &str, kind: &str| {
        let spellings = ["*".to_owned(), group_kind(group, "*"), group_kind(group, kind)];
        spellings.iter().any(|spelling| query.optional_kinds.contains(spelling))
    };
    let discovery = server.catalog.discovery();
    let down = discovery.stale_groups.iter().filter(|group| !is_optional(group, "*"));
    let mut missed: Vec<_> = down.map(|group| format!("the kinds of {group}, whose API is down")).collect();
    let mut objects = Vec::new();
    for (Collection { kind, .. }, list) in places.iter().zip(each(&places, |at| read(server, at, query)).await) {
        match list {
            Ok(found) => objects.extend(found),
            Err(_) if is_optional(&kind.group, &kind.kind) => {}
            Err(Status { code: 403 | 405, .. }) => missed.push(group_kind(&kind.group, &kind.kind)),
            Err(status) => return Err(status),
        }
    }
    if !missed.is_empty() {
        let more = missed.len().checked_sub(MOST_NAMED).filter(|more| *more > 0).map(|more| format!("{more} more"));
        let named: Vec<_> = missed.into_iter().take(MOST_NAMED).chain(more).collect();
        if lock(&server.partly_listed).insert(namespace.clone()) {
            tracing::warn!("in namespace {namespace}, these cannot be listed: {}", named.join(", "));
        }
        return Err(unlisted());
    }
    // OpenShift shows some objects under two groups.
    let mut seen = BTreeSet::new();
    objects.retain(|object| seen.insert(object.identity()));
    Ok(objects.iter().map(outline).collect())
}

fn outline(object: &Body) -> Body {
    let object = object.value();
    let mut outline =
        json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": object["metadata"]});
    for entry in outline["metadata"].get_mut("managedFields").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(fields) = entry.get_mut("fieldsV1") {
            mapping_at(fields, &[]).retain(|key, _| key == "f:metadata");
        }
    }
    Body::new(outline)
}

fn kind_of(query: &Query) -> Name {
    Name::new(&query.group, &query.kind, query.namespace.as_deref(), "")
}

fn filter_of(query: &Query) -> Filter {
    let about = query.owner.clone().filter(|_| query.kind == "Event" && query.group.is_empty());
    Filter { name: query.name.clone(), labels: query.labels.clone(), about }
}

fn has_owner(object: &Body, query: &Query) -> bool {
    let Some(owner) = query.owner.as_deref() else { return true };
    ["involvedObject", "regarding"].iter().any(|field| object.value()[field]["uid"] == owner)
        || items(object.meta("ownerReferences")).iter().any(|reference| reference["uid"] == owner)
}

pub(super) fn watch(watches: &Arc<Watches>, query: &Query) -> BoxStream<'static, Answer> {
    let standing = Standing { watches: watches.clone(), query: query.clone(), mirror: None, shown: None };
    stream::unfold(standing, |mut standing| async move { Some((standing.next().await, standing)) }).boxed()
}

/// One query's stream.
struct Standing {
    watches: Arc<Watches>,
    query: Query,
    mirror: Option<Arc<Mirror>>,
    /// The versions in the last answer, or its error.
    shown: Option<Result<Vec<String>, String>>,
}

impl Standing {
    async fn next(&mut self) -> Answer {
        let found = if self.query.kind == "*" { self.next_sweep().await } else { self.next_change().await };
        answer(&self.watches.server, found)
    }

    async fn next_sweep(&mut self) -> ApiResult<Vec<Body>> {
        loop {
            if self.shown.is_some() {
                sleep(SWEEP_PAUSE).await;
            }
            let found = every_kind(&self.watches.server, &self.query).await;
            if self.is_news(&found) {
                return found;
            }
        }
    }

    async fn next_change(&mut self) -> ApiResult<Vec<Body>> {
        loop {
            let mirror = self.mirror.take().filter(|mirror| !mirror.state().too_wide).unwrap_or_else(|| self.choose());
            self.mirror = Some(mirror.clone());
            let changed = mirror.any_change().notified();
            if mirror.state().too_wide {
                continue;
            }
            let found = self.select(&mirror.state());
            match found {
                Some(found) if self.is_news(&found) => return found,
                _ => changed.await,
            }
        }
    }

    /// Many steps ask for the pods of one namespace, each with its own labels, and one watch serves them all.
    fn choose(&self) -> Arc<Mirror> {
        let query = &self.query;
        let scope = self.watches.scope(&kind_of(query), None, filter_of(query));
        let may_share = query.namespace.is_some()
            && query.name.is_none()
            && query.kind != "Event"
            && query.labels.as_deref().is_none_or(is_simple);
        may_share.then(|| self.watches.wide(&scope)).flatten().unwrap_or_else(|| self.watches.narrow(&scope))
    }

    fn select(&self, state: &State) -> Option<ApiResult<Vec<Body>>> {
        if let Some(status) = &state.trouble {
            return Some(Err(status.clone()));
        }
        state.listed_at?;
        let labels = self.query.labels.as_deref().filter(|selector| is_simple(selector)).unwrap_or_default();
        let matching = state.present().filter(|object| has_owner(object, &self.query) && has_labels(object, labels));
        Some(Ok(matching.cloned().collect()))
    }

    fn is_news(&mut self, found: &ApiResult<Vec<Body>>) -> bool {
        let versions = |objects: &Vec<Body>| objects.iter().map(|o| format!("{}@{}", o.uid(), o.version())).collect();
        let summary = Some(found.as_ref().map(versions).map_err(|status| status.message.clone()));
        std::mem::replace(&mut self.shown, summary) != self.shown
    }
}

/// Selectors with sets or comparisons are left to the server.
fn is_simple(selector: &str) -> bool {
    !selector.contains(['(', '<', '>'])
}

fn has_labels(object: &Body, selector: &str) -> bool {
    selector.split(',').map(str::trim).filter(|term| !term.is_empty()).all(|term| {
        let has = |(key, value): (&str, &str)| object.label(key.trim()) == Some(value.trim_start_matches('=').trim());
        match (term.split_once("!="), term.split_once('='), term.strip_prefix('!')) {
            (Some(pair), ..) => !has(pair),
            (_, Some(pair), _) => has(pair),
            (.., Some(key)) => object.label(key.trim()).is_none(),
            _ => object.label(term).is_some(),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn simple_selectors_match_as_on_the_server() {
        let object = Body::new(json!({"metadata": {"labels": {"app": "web", "tier": ""}}}));
        for selector in ["", "app=web", "app == web, tier", "tier=", "app!=db,zone!=a", "!zone"] {
            assert!(has_labels(&object, selector), "{selector}");
        }
        for selector in ["app=db", "app=web,zone", "app!=web", "!tier", "zone="] {
            assert!(!has_labels(&object, selector), "{selector}");
        }
    }
}
