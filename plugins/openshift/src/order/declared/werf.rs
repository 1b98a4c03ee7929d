//! werf's dependency annotations.

use orchestrate_sdk::kubernetes::guess_plural;
use orchestrate_sdk::prelude::*;

use super::{named, unreadable};
use crate::kinds::listed;
use crate::order::graph::{Graph, Need};

/// werf takes a kind as kubectl does, in any case and in the plural.
const COMMON_KINDS: &[&str] = &[
    "ConfigMap",
    "CronJob",
    "CustomResourceDefinition",
    "DaemonSet",
    "Deployment",
    "Ingress",
    "Job",
    "Namespace",
    "PersistentVolumeClaim",
    "Pod",
    "Secret",
    "Service",
    "ServiceAccount",
    "StatefulSet",
];

pub(super) fn add(graph: &mut Graph, resource: &Resource) {
    for (key, value) in resource.annotations() {
        if key.starts_with("werf.io/deploy-dependency-") || key.starts_with("werf.io/delete-dependency-") {
            if let Err(problem) = internal(graph, resource, key, value) {
                unreadable(graph, resource, "werf", key, &problem);
            }
        } else if let Some(id) = key.strip_suffix(".external-dependency.werf.io/resource") {
            let namespace = resource.annotation(&format!("{id}.external-dependency.werf.io/namespace"));
            match external(resource, value, namespace) {
                Some(target) => graph.edge(
                    resource,
                    target,
                    Need::new("werf", format!("{key} names it")).ready().at_annotation(key),
                ),
                None => {
                    unreadable(graph, resource, "werf", key, &format!("`{value}` is not KIND[.VERSION.GROUP]/NAME"))
                }
            }
        }
    }
}

fn internal(graph: &mut Graph, resource: &Resource, key: &str, value: &str) -> Result<(), String> {
    let terms: Vec<_> = listed(Some(value)).map(|term| term.split_once('=').unwrap_or((term, ""))).collect();
    let known = ["state", "name", "namespace", "kind", "group", "version"];
    if let Some((unknown, _)) = terms.iter().find(|(name, _)| !known.contains(name)) {
        return Err(format!("`{unknown}` is none of {}", known.join(", ")));
    }
    let term = |wanted: &str| terms.iter().find(|(name, _)| *name == wanted).map(|(_, value)| *value);
    let is_target = |other: &&Resource| {
        let actual =
            [("kind", other.kind()), ("group", other.group()), ("namespace", other.namespace().unwrap_or_default())];
        other.id() != resource.id()
            && actual.iter().all(|(name, actual)| term(name).is_none_or(|wanted| wanted == *actual))
    };
    let input = graph.input;
    let targets: Vec<_> = match term("name") {
        Some(name) => input.named(name).filter(is_target).collect(),
        None => input.batch.resources().iter().filter(is_target).collect(),
    };
    let need = Need::new("werf", format!("{key} says `{value}`"));
    match (key.starts_with("werf.io/deploy"), term("state")) {
        (true, Some(state @ ("ready" | "present"))) => {
            let need = need.gate(if state == "ready" { Gate::Ready } else { Gate::Exists });
            graph.join(&[resource], &targets, "", &need.phase(Phase::Apply).at_annotation(key));
        }
        (false, Some("absent")) => {
            graph.join(&targets, &[resource], "", &need.strength(Strength::Declared).phase(Phase::Delete))
        }
        (true, _) => return Err("it needs state=ready or state=present".into()),
        (false, _) => return Err("it needs state=absent".into()),
    }
    Ok(())
}

fn external(resource: &Resource, value: &str, namespace: Option<&str>) -> Option<Node> {
    let (kind, name) = value.trim().split_once('/')?;
    let mut parts = kind.splitn(3, '.');
    let (kind, group) = (parts.next()?, parts.nth(1).unwrap_or_default());
    let common =
        COMMON_KINDS.iter().find(|it| it.eq_ignore_ascii_case(kind) || guess_plural(it).eq_ignore_ascii_case(kind));
    let kind = common.copied().unwrap_or(kind);
    let namespace =
        namespace.or(resource.namespace()).filter(|_| !matches!(kind, "Namespace" | "CustomResourceDefinition"));
    Some(named(resource, group, kind, namespace, name))
}
