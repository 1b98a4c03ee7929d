//! Whether two charms have the endpoints that a relation asks for.

use std::collections::BTreeSet;

use serde_json::Value;

use super::deployer::Deployer;
use super::misspellings::nearest;
use super::offers;
use super::snapshot::Snapshot;
use super::{live, metadata};
use crate::client::{Lenient, RpcResult};
use crate::desired::End;

/// Every application provides it.
pub(super) const IMPLICIT: &str = "juju-info";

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
    /// Peers and extra bindings, which can only be bound or exposed.
    others: Vec<String>,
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
        let others = ["peers", "extra-bindings"].into_iter().flat_map(|section| metadata[section].entries());
        let others = others.map(|(name, _)| name.clone()).collect();
        let is_subordinate = metadata["subordinate"].is_true();
        (!metadata["name"].text().is_empty()).then_some(Self { all, others, is_subordinate })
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
        is_known.then_some(Self { all, others: Vec::new(), is_subordinate: false })
    }

    /// Whether a live relation can go on with these endpoints at `end`.
    pub fn can_serve(&self, relation: &live::Relation, end: &live::End) -> bool {
        let fits = |it: &Endpoint| it.interface == relation.interface && it.provides == (end.role == "provider");
        self.all.iter().any(|it| it.name == end.endpoint && fits(it))
    }

    /// Why `application` cannot bind, expose or offer an endpoint of this name.
    pub fn lacks(&self, application: &str, name: &str) -> Option<String> {
        let names = self.all.iter().map(|it| &it.name).chain(&self.others).map(String::as_str).collect::<BTreeSet<_>>();
        (!names.contains(name)).then(|| no_endpoint(application, name, &names))
    }

    fn meant_by(&self, end: &End) -> Vec<&Endpoint> {
        self.all.iter().filter(|it| end.endpoint.as_ref().is_none_or(|name| *name == it.name)).collect()
    }
}

pub(super) fn no_endpoint(application: &str, name: &str, names: &BTreeSet<&str>) -> String {
    let all = Vec::from_iter(names.iter().copied()).join(", ");
    format!("{application} has no endpoint {name}, only {all}{}", nearest(name, names.iter().copied()))
}

/// Why Juju would refuse to relate `ends`, as far as their endpoints are known.
pub(super) fn mismatch(ends: &[End; 2], known: [Option<&Endpoints>; 2]) -> Option<String> {
    for (end, endpoints) in ends.iter().zip(known) {
        if let (Some(name), Some(endpoints)) = (&end.endpoint, endpoints.filter(|it| it.meant_by(end).is_empty())) {
            return Some(no_endpoint(&end.application, name, &endpoints.all.iter().map(|it| &*it.name).collect()));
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

/// None for an offer that cannot be read yet, which the step that consumes it explains.
pub(super) async fn offered_endpoints(deployer: &Deployer, url: &str) -> Option<Endpoints> {
    Endpoints::of_offer(&offers::offer_details(deployer, url).await.ok()?["endpoints"])
}

pub(super) async fn live_endpoints(
    deployer: &Deployer,
    name: &str,
    snapshot: &Snapshot,
) -> RpcResult<Option<Endpoints>> {
    let Some(url) = snapshot.charm_urls.get(name).filter(|url| !url.is_empty()) else {
        return Ok(snapshot.saas_endpoints.get(name).cloned());
    };
    Ok(metadata::of_held(deployer, url).await?.endpoints)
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
            ("unknown+web:bd", Some("web has no endpoint bd, only db, juju-info; did you mean db?")),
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
