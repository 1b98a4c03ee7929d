//! Reads the live versions of many objects in few requests, and never much more than those objects.

use std::collections::{BTreeMap, BTreeSet};

use orchestrate_core::{Body, Intent, Problem, Resource};

use super::api::{ApiResult, Collection, Filter, Listing, Status};
use super::metadata::{Object, desired_version};
use super::refusal::{optional, patiently};
use super::server::{READS_AT_ONCE, Server, each};
use super::snapshot::beside_revisions;
use super::{instances, projects};

/// An input this small is read object by object, which costs the same whatever else the cluster holds.
const SMALL_INPUT: usize = 32;

/// How many objects of one kind it takes to be worth a list.
const MANY_IN_A_NAMESPACE: usize = 3;
const MANY_IN_THE_CLUSTER: usize = READS_AT_ONCE;

/// The positions of the resources that are to be found in each place.
type Groups = BTreeMap<Collection, Vec<usize>>;

pub(super) struct Inventory<'a> {
    server: &'a Server,
    /// None for one that does not exist. One that may not be read is left out.
    namespaces: BTreeMap<String, Option<Body>>,
    pub(super) problems: Vec<Problem>,
}

impl<'a> Inventory<'a> {
    /// Reads the namespaces, since nothing needs to be looked for in one that does not exist.
    pub(super) async fn new(
        server: &'a Server,
        resources: &[Resource],
        also: Option<&str>,
        created: &[&String],
    ) -> ApiResult<Self> {
        let declared: BTreeSet<_> = resources
            .iter()
            .filter_map(|each| projects::namespace_of(&each.name))
            .chain(created.iter().copied())
            .collect();
        let used = resources.iter().filter_map(|resource| resource.name.namespace.as_deref());
        let names: BTreeSet<_> = used.chain(also).collect();
        let at = Collection::built_in("", "Namespace", None);
        let replies = each(names.iter().copied(), |name| patiently(|| server.api.get(&at, name))).await;

        let mut namespaces = BTreeMap::new();
        for (name, reply) in names.into_iter().map(str::to_owned).zip(replies) {
            let namespace = match optional(reply) {
                // On OpenShift that is all that a user is told of a project that is yet to be requested.
                Err(Status { code: 403, .. }) if server.catalog.is_openshift() && declared.contains(&name) => None,
                Err(Status { code: 400 | 403, .. }) => continue,
                other => other?,
            };
            namespaces.insert(name, namespace);
        }
        Ok(Self { server, namespaces, problems: Vec::new() })
    }

    pub(super) fn is_missing(&self, namespace: &str) -> bool {
        matches!(self.namespaces.get(namespace), Some(None))
    }

    pub(super) fn is_leaving(&self, namespace: &str) -> bool {
        self.namespaces.get(namespace).is_some_and(|live| live.as_ref().is_none_or(Object::is_terminating))
    }

    pub(super) fn missing_namespaces(&self) -> BTreeSet<String> {
        self.namespaces.keys().filter(|name| self.is_missing(name)).cloned().collect()
    }

    /// Where a resource may be found; None where it cannot exist.
    pub(super) fn home(&self, resource: &Resource) -> Option<Collection> {
        let name = &resource.name;
        let served = |version| self.server.catalog.served(&name.group, projects::stored_kind(name), version);
        let at = Collection::of(served(desired_version(resource)).or_else(|| served(None))?, name.namespace.as_deref());
        (at.kind.stored && !at.namespace.as_deref().is_some_and(|namespace| self.is_missing(namespace))).then_some(at)
    }

    /// What is to be deleted must not pass for gone only because its API is down.
    pub(super) fn check_reachable(&mut self, resources: &[Resource]) {
        for group in &self.server.catalog.discovery().stale_groups {
            let is_removed = |resource: &&Resource| resource.intent != Intent::Present;
            let mut removed = resources.iter().filter(is_removed);
            let is_api_removed =
                removed.clone().any(|each| each.name.kind == "APIService" && each.name.name.ends_with(group));
            if let Some(unseen) = removed.find(|each| each.name.group == *group && self.home(each).is_none()) {
                let message = format!("cannot tell whether {} exists: the API of {group} is down", unseen.id);
                self.problems.push(if is_api_removed { Problem::warning(message) } else { Problem::error(message) });
            }
        }
    }

    /// Gives the resources at `indexes` their live bodies.
    pub(super) async fn fill(
        &mut self,
        resources: &mut [Resource],
        indexes: impl Iterator<Item = usize>,
    ) -> ApiResult<()> {
        let mut groups = Groups::new();
        for index in indexes {
            let resource = &mut resources[index];
            let known = self.namespaces.get(&resource.name.name);
            match self.home(resource).filter(|_| !instances::is_generated(resource)) {
                Some(at) if at.kind.kind == "Namespace" && at.kind.group.is_empty() && known.is_some() => {
                    resource.live = known.cloned().flatten();
                }
                Some(at) => groups.entry(at).or_default().push(index),
                None => {}
            }
        }
        let is_small = resources.len() <= SMALL_INPUT;
        let (many, few): (Groups, Groups) = groups.into_iter().partition(|(at, wanted)| {
            !is_small && wanted.len() >= if at.namespace.is_some() { MANY_IN_A_NAMESPACE } else { MANY_IN_THE_CLUSTER }
        });
        let mut unlisted = Vec::from_iter(few.iter().flat_map(|(at, wanted)| wanted.iter().map(move |&it| (at, it))));
        let (listings, mut replies) = tokio::join!(self.list(&many), self.read(resources, &unlisted));
        let open = self.take_listed(resources, &many, listings)?;
        replies.extend(self.read(resources, &open).await);
        unlisted.extend(open);
        let mut refused = BTreeSet::new();
        for ((at, index), reply) in unlisted.into_iter().zip(replies) {
            let resource = &mut resources[index];
            match reply {
                Ok(live) => resource.live = live.map(|live| self.server.marked(&live)),
                Err(status @ Status { code: 400 | 403, .. }) if refused.insert(at) => {
                    let problem = Problem::error(format!("cannot read {}: {status}", resource.id));
                    self.problems.push(problem.at(resource.origin.clone()));
                }
                Err(Status { code: 400 | 403, .. }) => {}
                Err(status) if status.is_conversion_down() && resource.intent == Intent::Present => {
                    let message = format!("{} cannot be read, and counts as missing: {status}", resource.id);
                    self.problems.extend(refused.insert(at).then(|| Problem::warning(message)));
                }
                Err(status) => return Err(status),
            }
        }
        Ok(())
    }

    async fn read(&self, resources: &[Resource], wanted: &[(&Collection, usize)]) -> Vec<ApiResult<Option<Body>>> {
        each(wanted, |&(at, index)| self.server.read(at, &resources[index].name.name)).await
    }

    /// None for a kind that cannot be listed.
    async fn list(&self, groups: &Groups) -> Vec<ApiResult<Option<Listing>>> {
        let server = self.server;
        each(groups, |(at, wanted)| async move {
            let everything = &beside_revisions(at, &Filter::default());
            match optional(patiently(|| server.api.list(at, everything, Some(2 * wanted.len() + 10))).await) {
                Err(Status { code: 400 | 403 | 405, .. }) => Ok(None),
                Err(status) if status.is_conversion_down() => Ok(None),
                other => other,
            }
        })
        .await
    }

    /// Returns the objects that the lists leave open.
    fn take_listed<'g>(
        &self,
        resources: &mut [Resource],
        groups: &'g Groups,
        listings: Vec<ApiResult<Option<Listing>>>,
    ) -> ApiResult<Vec<(&'g Collection, usize)>> {
        let (server, mut open) = (self.server, Vec::new());
        for ((at, wanted), listing) in groups.iter().zip(listings) {
            let listing = listing?;
            let is_complete = listing.as_ref().is_some_and(|listing| !listing.truncated);
            let found: BTreeMap<_, _> =
                listing.iter().flat_map(|it| &it.items).map(|item| (item.name(), item)).collect();
            for &index in wanted {
                match found.get(resources[index].name.name.as_str()) {
                    Some(live) => resources[index].live = Some(server.marked(live)),
                    None if is_complete => {}
                    None => open.push((at, index)),
                }
            }
        }
        Ok(open)
    }
}
