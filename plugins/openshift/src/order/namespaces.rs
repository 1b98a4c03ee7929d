//! What holds for all objects of one namespace.

use std::collections::BTreeSet;

use orchestrate_sdk::prelude::*;

use super::graph::{Graph, Need, Use};
use super::input::{by_namespace, sorted_by};
use super::stages::join_unless_earlier;
use crate::kinds::{self, built_in_kind};

const SERVING_CERT: [&str; 2] =
    ["service.beta.openshift.io/serving-cert-secret-name", "service.alpha.openshift.io/serving-cert-secret-name"];

pub(super) fn add(graph: &mut Graph) {
    for resource in graph.input.batch.resources() {
        if let Some(namespace) = resource.namespace() {
            let need = Need::new("namespace", ["it is in namespace ", namespace].concat()).usage(Use::Firm);
            graph.edge(resource, Node::Key(key("Namespace", None, namespace)), need);
        } else if kinds::is_namespace(resource) && resource.kind() != "Namespace" {
            let provided = key("Namespace", None, resource.name());
            graph.order.add(
                Provision::new(resource, provided, "namespace", "the project is that namespace").gate(Gate::Exists),
            );
        }
    }
    services(graph);
    policies(graph);
    pull_secrets(graph);
}

/// The Secret that OpenShift makes for a Service.
pub(super) fn serving_secret(service: &Resource) -> Option<&str> {
    SERVING_CERT.iter().find_map(|key| service.annotation(key))
}

fn services(graph: &mut Graph) {
    let need =
        Need::new("services-first", "pods get the addresses of the Services that exist when they start").preferred();
    for (namespace, services) in by_namespace(graph.input.all("Service")) {
        let workloads: Vec<_> = graph.input.workloads_in(Some(namespace)).iter().map(|it| it.resource).collect();
        join_unless_earlier(graph, &workloads, &services, &format!("services/{namespace}"), &need);
        for service in services {
            let Some(secret) = serving_secret(service) else { continue };
            let reason = format!("Service {} asks OpenShift to make it", service.name());
            let provision = Provision::new(service, key("Secret", Some(namespace), secret), "serving-cert", reason);
            graph.order.add(provision.gate(Gate::Exists));
        }
    }
}

fn policies(graph: &mut Graph) {
    let input = graph.input;
    let pods_in = |namespace| input.workloads_in(Some(namespace)).iter().map(|workload| workload.resource);
    let need = |reason: &str| Need::new("namespace-policy", reason).preferred();
    let builds = by_namespace([input.all("BuildConfig"), input.all("Build")].concat());
    let claims = by_namespace(input.all("PersistentVolumeClaim"));
    let consumers = |namespace| {
        let others = [&builds, &claims].into_iter().filter_map(|lists| lists.get(namespace)).flatten().copied();
        pods_in(namespace).chain(others).collect::<Vec<_>>()
    };
    for (namespace, policies) in by_namespace(input.all("NetworkPolicy")) {
        let need = need("pods should not run without the network policies of their namespace");
        join_unless_earlier(
            graph,
            &pods_in(namespace).collect::<Vec<_>>(),
            &policies,
            &format!("network-policies/{namespace}"),
            &need,
        );
    }
    for (namespace, limits) in by_namespace(input.all("LimitRange")) {
        let need = need("a LimitRange gives its defaults only to what is created after it");
        join_unless_earlier(graph, &consumers(namespace), &limits, &format!("limits/{namespace}"), &need);
    }
    let quotas = by_namespace(input.all("ResourceQuota"));
    let members = if quotas.is_empty() { Default::default() } else { by_namespace(input.batch.resources()) };
    for (namespace, quotas) in quotas {
        let limits = quotas.iter().flat_map(|quota| quota.body().at("spec.hard").entries());
        let counted: BTreeSet<_> =
            limits.filter_map(|(name, _)| name.trim_start_matches("count/").split('.').next()).collect();
        let is_counted = |member: &&Resource| {
            built_in_kind(member) != "ResourceQuota"
                && counted.contains(input.kinds[&(member.group(), member.kind())].plural.as_str())
        };
        let mut limited = consumers(namespace);
        limited.extend(members[namespace].iter().copied().filter(is_counted));
        let need = need("what a quota counts is refused until the quota has a status").ready();
        join_unless_earlier(graph, &limited, &quotas, &format!("quotas/{namespace}"), &need);
    }
}

/// An import tries every pull Secret of its namespace, and no field names one.
fn pull_secrets(graph: &mut Graph) {
    let importing =
        |stream: &&Resource| stream.body().all("spec.tags[].from.kind").iter().any(|kind| kind.is("DockerImage"));
    let streams = by_namespace(graph.input.all("ImageStream").into_iter().filter(importing));
    let secrets = sorted_by(graph.input.all("Secret").into_iter().filter_map(|secret| {
        let namespace = secret.namespace().filter(|namespace| streams.contains_key(namespace))?;
        secret.body().get("type").scalar().starts_with("kubernetes.io/docker").then_some((namespace, secret))
    }));
    let need = Need::new("image-tag", "an import logs in with the pull Secrets of its namespace").preferred();
    for (namespace, secrets) in secrets {
        join_unless_earlier(graph, &streams[namespace], &secrets, &format!("pull-secrets/{namespace}"), &need);
    }
}
