//! Whether two charms have the endpoints that a relation asks for.

use std::collections::{BTreeSet, HashMap};

use futures::future::try_join_all;
use orchestrate_core::{Intent, Problem, Resource};
use serde_json::Value;

use super::charms::charm_info;
use super::deployer::Deployer;
use super::snapshot::Snapshot;
use super::wire::Channel;
use super::{live, uploads};
use crate::client::{Lenient, RpcResult};
use crate::desired::{Application, Charm, Desired, End, Relation};

/// Every application provides it.
const IMPLICIT: &str = "juju-info";

#[derive(Clone, Debug)]
struct Endpoint {
    name: String,
    interface: String,
    provides: bool,
    /// It takes only relations with a subordinate at one end.
    is_container: bool,
}

/// What an application or a saas can be related by.
#[derive(Clone, Debug)]
pub(super) struct Endpoints {
    all: Vec<Endpoint>,
    is_subordinate: bool,
}

impl Endpoints {
    /// From a charm's metadata, as the controller or its own file has it. None if that names no charm.
    pub fn of_charm(metadata: &Value) -> Option<Self> {
        let of_role = |(section, provides): (&str, bool)| {
            metadata[section].entries().map(move |(name, it)| Endpoint {
                name: name.clone(),
                interface: it.as_str().unwrap_or(it["interface"].text()).into(),
                provides,
                is_container: it["scope"] == "container",
            })
        };
        let mut all: Vec<_> = [("provides", true), ("requires", false)].into_iter().flat_map(of_role).collect();
        if !all.iter().any(|it| it.name == IMPLICIT && it.provides) {
            all.push(Endpoint {
                name: IMPLICIT.into(),
                interface: IMPLICIT.into(),
                provides: true,
                is_container: false,
            });
        }
        (!metadata["name"].text().is_empty()).then(|| Self { all, is_subordinate: metadata["subordinate"].is_true() })
    }

    /// From an offer's list. None if that gives no interfaces.
    pub fn of_offer(list: &Value) -> Option<Self> {
        let endpoint = |it: &Value| Endpoint {
            name: it["name"].text().into(),
            interface: it["interface"].text().into(),
            provides: it["role"] == "provider",
            is_container: false,
        };
        let all: Vec<_> = list.items().iter().map(endpoint).collect();
        let is_known = !all.is_empty() && all.iter().all(|it| !it.interface.is_empty());
        is_known.then_some(Self { all, is_subordinate: false })
    }

    /// Whether a live relation can go on with these endpoints at `end`.
    pub fn can_serve(&self, relation: &live::Relation, end: &live::End) -> bool {
        let fits = |it: &Endpoint| it.interface == relation.interface && it.provides == (end.role == "provider");
        self.all.iter().any(|it| it.name == end.endpoint && fits(it))
    }

    fn meant_by(&self, end: &End) -> Vec<&Endpoint> {
        self.all.iter().filter(|it| end.endpoint.as_ref().is_none_or(|name| *name == it.name)).collect()
    }
}

/// Why Juju would refuse to relate `ends`, as far as their endpoints are known.
pub(super) fn mismatch(ends: &[End; 2], known: [Option<&Endpoints>; 2]) -> Option<String> {
    for (end, endpoints) in ends.iter().zip(known) {
        if let (Some(name), Some(endpoints)) = (&end.endpoint, endpoints.filter(|it| it.meant_by(end).is_empty())) {
            let names = endpoints.all.iter().map(|it| it.name.as_str()).collect::<BTreeSet<_>>();
            let names = Vec::from_iter(names).join(", ");
            return Some(format!("{} has no endpoint {name}, only {names}", end.application));
        }
    }
    let ([first, second], near, far) = (ends, known[0]?, known[1]?);
    let (lefts, rights) = (near.meant_by(first), far.meant_by(second));
    let mut pairs: Vec<_> = lefts.iter().flat_map(|left| rights.iter().map(move |right| (left, right))).collect();
    pairs.retain(|(left, right)| left.interface == right.interface && left.provides != right.provides);
    if pairs.is_empty() {
        return Some(format!("{first} and {second} have no interface that one provides and the other requires"));
    }
    let has_subordinate = near.is_subordinate || far.is_subordinate;
    pairs.retain(|(left, right)| has_subordinate || !(left.is_container || right.is_container));
    if pairs.is_empty() {
        return Some(format!("{first} and {second} could be related only if one were a subordinate"));
    }
    let explicit = pairs.iter().filter(|(left, right)| left.name != IMPLICIT && right.name != IMPLICIT);
    let explicit: Vec<_> = explicit.map(|(left, right)| format!("{} with {}", left.name, right.name)).collect();
    (explicit.len() > 1)
        .then(|| format!("{first} and {second} could mean {}; name the endpoints", explicit.join(" or ")))
}

impl Deployer {
    /// Checks the new relations. A charm that is yet to come from the store is not known until it is added,
    /// and an offer may change in this run before it is consumed.
    pub async fn check_endpoints(&self, resources: &[Resource], snapshot: &Snapshot) -> RpcResult<Vec<Problem>> {
        let present = || resources.iter().filter(|resource| resource.intent == Intent::Present);
        let relations = present().filter_map(|resource| Some((resource, Relation::of(resource)?.ends)));
        let new: Vec<_> = relations.filter(|(_, ends)| snapshot.relation(ends).is_none()).collect();
        let names: BTreeSet<&str> = new.iter().flat_map(|(_, ends)| ends).map(|it| it.application.as_str()).collect();
        let is_end = |it: &&Resource| it.name.kind == Application::KIND;
        let declared: HashMap<_, _> = present().filter(is_end).map(|it| (it.name.name.as_str(), it)).collect();
        let known = names.iter().map(|name| self.foreseen_endpoints(name, declared.get(name).copied(), snapshot));
        let known: HashMap<_, _> = names.iter().copied().zip(try_join_all(known).await?).collect();
        let check = |(resource, ends): &(&Resource, [End; 2])| {
            let reason = mismatch(ends, ends.each_ref().map(|end| known[end.application.as_str()].as_ref()))?;
            Some(Problem::error(format!("{}: {reason}", resource.name)).at(resource.origin.clone()))
        };
        Ok(new.iter().filter_map(check).collect())
    }

    async fn foreseen_endpoints(
        &self,
        name: &str,
        declared: Option<&Resource>,
        snapshot: &Snapshot,
    ) -> RpcResult<Option<Endpoints>> {
        let wanted = declared.and_then(Application::of).filter(|it| !it.common.existing).map(|it| it.charm);
        match (wanted, snapshot.applications.get(name)) {
            (Some(Charm { path: Some(path), .. }), _) => {
                Ok(uploads::metadata(&path).as_ref().and_then(Endpoints::of_charm))
            }
            (Some(wanted), Some(live)) if !is_deployed(&wanted, &live.charm) => Ok(None),
            _ => self.live_endpoints(name, snapshot).await,
        }
    }

    /// None for an offer that cannot be read yet, which the step that consumes it explains.
    pub async fn offered_endpoints(&self, url: &str) -> Option<Endpoints> {
        Endpoints::of_offer(&self.offer_details(url).await.ok()?["endpoints"])
    }

    pub async fn live_endpoints(&self, name: &str, snapshot: &Snapshot) -> RpcResult<Option<Endpoints>> {
        let Some(url) = snapshot.charm_urls.get(name).filter(|url| !url.is_empty()) else {
            return Ok(snapshot.saas_endpoints.get(name).cloned());
        };
        match charm_info(&*self.link.model().await?, url).await {
            Ok(info) => Ok(Endpoints::of_charm(&info["meta"])),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }
}

fn is_deployed(wanted: &Charm, live: &live::Charm) -> bool {
    !live.local
        && wanted.channel.as_ref().is_none_or(|it| Channel::parse(it).is_met_by(&Channel::parse(&live.channel)))
        && wanted.revision.is_none_or(|revision| Some(revision) == live.revision)
        && wanted.base.as_ref().is_none_or(|base| *base == live.base)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::backend::input::parse_ends;

    #[test]
    fn endpoints_are_paired_as_juju_pairs_them() {
        let charms = json!({
            "db": {"name": "db", "provides": {"db": "sql", "admin": "sql", "logs": {"interface": "logs"}}},
            "web": {"name": "web", "requires": {"db": "sql"}},
            "probe": {"name": "probe", "requires": {"host": {"interface": "juju-info", "scope": "container"}}},
            "agent": {"name": "agent", "subordinate": true, "requires": {"host": "juju-info", "logs": "logs"}},
        });
        for (relation, cause) in [
            ("db:db+web", None),
            ("agent+db", None),
            ("agent+web:juju-info", None),
            ("unknown:any+web:db", None),
            ("unknown+web:bd", Some("web has no endpoint bd, only db, juju-info")),
            ("db:logs+web:db", Some("no interface")),
            ("db+web", Some("name the endpoints")),
            ("probe+web", Some("subordinate")),
        ] {
            let ends = parse_ends(relation).unwrap();
            let known = ends.each_ref().map(|end| Endpoints::of_charm(&charms[&end.application]));
            let found = mismatch(&ends, known.each_ref().map(Option::as_ref));
            assert_eq!(found.is_some(), cause.is_some(), "{relation}: {found:?}");
            assert!(found.unwrap_or_default().contains(cause.unwrap_or_default()), "{relation}");
        }
    }
}
