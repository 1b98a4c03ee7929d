//! Refuses the endpoints and options that the charms lack, before anything changes.

use std::collections::BTreeMap;

use orchestrate_core::{Intent, Problem, Resource, similar_ids};

use super::deployer::Deployer;
use super::endpoints::mismatch;
use super::given;
use super::metadata::{self, Metadata};
use super::snapshot::Snapshot;
use crate::client::{RpcResult, tags};
use crate::desired::{Application, Desired, Offer, Relation};

/// Options that Juju itself gives the applications on Kubernetes.
const JUJUS_OWN: [&str; 4] =
    ["juju-external-hostname", "juju-application-path", "kubernetes-service-", "kubernetes-ingress-"];

/// Looks only at what is new, so a run that changes nothing asks for no charm.
pub(super) async fn find(deployer: &Deployer, resources: &[Resource], snapshot: &Snapshot) -> RpcResult<Vec<Problem>> {
    let present = || resources.iter().filter(|resource| resource.intent == Intent::Present);
    let own = |resource: &Resource| Application::of(resource).filter(|it| !it.common.existing);
    let declared: BTreeMap<&str, Application> = present().filter_map(|it| Some((&*it.name.name, own(it)?))).collect();
    let is_new = |name: &str, it: &Application| {
        let mut given = given::recorded(deployer, &tags::application(name));
        if !metadata::runs(name, &it.charm, snapshot) {
            given = Default::default();
        }
        let is_exposed = snapshot.applications.get(name).is_some_and(|live| live.exposed);
        options(it).any(|option| !given.names.contains(option))
            || it.bindings.keys().any(|endpoint| !endpoint.is_empty() && !given.bindings.contains(endpoint))
            || (!is_exposed && it.expose.iter().flatten().any(|(endpoint, _)| !endpoint.is_empty()))
    };
    let involved = |resource: &Resource| -> Vec<String> {
        let name = &resource.name.name;
        if let Some(relation) = Relation::of(resource).filter(|it| snapshot.relation(&it.ends).is_none()) {
            return relation.ends.map(|end| end.application).into();
        }
        if let Some(offer) = Offer::of(resource) {
            let is_live = |it: &String| snapshot.offers.get(name).is_some_and(|live| live.endpoints.contains(it));
            return Vec::from_iter((!offer.endpoints.iter().all(is_live)).then_some(offer.application));
        }
        let application = declared.get(name.as_str()).filter(|_| resource.name.kind == Application::KIND);
        Vec::from_iter(application.filter(|it| is_new(name, it)).map(|_| name.clone()))
    };
    let new: Vec<_> = present().map(|it| (it, involved(it))).filter(|(_, names)| !names.is_empty()).collect();
    let names = new.iter().flat_map(|(_, names)| names).map(|name| (name.as_str(), declared.get(name.as_str())));
    let known = metadata::foresee(deployer, &names.collect(), snapshot).await?;
    Ok(new.iter().flat_map(|(resource, _)| check(resource, &known)).collect())
}

fn options(application: &Application) -> impl Iterator<Item = &String> {
    let set = application.options.iter().filter(|(_, value)| !value.is_null()).map(|(name, _)| name);
    set.chain(application.late_options.keys())
}

/// Each after its application.
pub(super) fn named_endpoints(resource: &Resource) -> Vec<(String, String)> {
    if let Some(relation) = Relation::of(resource) {
        return relation.ends.into_iter().filter_map(|end| Some((end.application, end.endpoint?))).collect();
    }
    if let Some(Offer { application, endpoints, .. }) = Offer::of(resource) {
        return endpoints.into_iter().map(|endpoint| (application.clone(), endpoint)).collect();
    }
    let Application { bindings, expose, .. } = Application::of(resource).unwrap_or_default();
    let named = bindings.into_keys().chain(expose.unwrap_or_default().into_keys()).filter(|it| !it.is_empty());
    named.map(|endpoint| (resource.name.name.clone(), endpoint)).collect()
}

fn check(resource: &Resource, known: &BTreeMap<&str, Metadata>) -> Vec<Problem> {
    let endpoints = |name: &str| known.get(name)?.endpoints.as_ref();
    let lacking = |(application, name): (String, String)| endpoints(&application)?.lacks(&application, &name);
    let mut reasons: Vec<_> = match Relation::of(resource) {
        Some(Relation { ends, .. }) => {
            Vec::from_iter(mismatch(&ends, ends.each_ref().map(|it| endpoints(&it.application))))
        }
        None => named_endpoints(resource).into_iter().filter_map(lacking).collect(),
    };
    if let Some(application) = Application::of(resource) {
        let name = resource.name.name.as_str();
        if let Some(Metadata { options: all, .. }) = known.get(name).filter(|it| !it.options.is_empty()) {
            let is_unknown = |it: &&String| !all.contains(*it) && !JUJUS_OWN.iter().any(|own| it.starts_with(own));
            let reason = |option: &String| {
                let advice = nearest(option, all.iter().map(String::as_str));
                format!("the charm {} has no option {option}{advice}", application.charm.name)
            };
            reasons.extend(options(&application).filter(is_unknown).map(reason));
        }
    }
    let problem = |reason| Problem::error(format!("{}: {reason}", resource.name)).at(resource.origin.clone());
    reasons.into_iter().map(problem).collect()
}

/// The end of a message about a name that is not among `known`.
pub(super) fn nearest<'a>(mistyped: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    let likeness =
        |name: &str| strsim::jaro_winkler(&mistyped.to_lowercase().replace('_', "-"), &name.replace('_', "-"));
    let alike = known.clone().filter(|name| likeness(name) >= 0.8).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let nearest = similar_ids(mistyped, known).first().copied().or(alike);
    nearest.map(|name| format!("; did you mean {name}?")).unwrap_or_default()
}
