//! What is removed normally goes last. Under a quota that has no room for both the old and the new, that would be never.

use std::collections::BTreeMap;

use orchestrate_sdk::Value;
use orchestrate_sdk::prelude::*;

use super::graph::{Graph, Need};
use super::input::{Input, by_namespace};
use crate::kinds::{self, built_in_kind, quantity};

/// By the names that a quota uses.
type Amounts = BTreeMap<String, f64>;

/// Sums of decimal fractions are not exact.
const SLACK: f64 = 1e-6;

/// Each costs two of the queries that a plugin may make.
const MOST_NAMESPACES: usize = 250;

pub(super) fn add(graph: &mut Graph) {
    let (input, mut asked) = (graph.input, 0);
    for (namespace, resources) in by_namespace(input.batch.resources()) {
        let (applied, mut removed): (Vec<_>, Vec<_>) =
            resources.into_iter().partition(|it| it.intent() == Intent::Present);
        removed.retain(|old| old.has_live() && !kinds::holds_data(old));
        if namespace.is_empty() || applied.is_empty() || removed.is_empty() {
            continue;
        }
        asked += 1;
        if asked > MOST_NAMESPACES {
            return;
        }
        let Ok(quotas) = input.batch.lookup(Query::new("", "ResourceQuota").within(namespace)) else { continue };
        // Which pods a scope covers is not worked out.
        let is_plain =
            |quota: &&Resource| !["spec.scopes", "spec.scopeSelector"].iter().any(|it| quota.live().at(it).exists());
        let quotas: Vec<_> = quotas.found().iter().filter(is_plain).collect();
        if quotas.is_empty() {
            continue;
        }
        let Ok(ranges) = input.batch.lookup(Query::new("", "LimitRange").within(namespace)) else { continue };
        let defaults: Vec<_> = ranges.found().iter().flat_map(|range| range.live().all("spec.limits[]")).collect();
        let growing: Vec<_> = applied.iter().map(|new| (*new, growth(input, new, &defaults))).collect();
        let holding: Vec<_> =
            removed.iter().map(|old| (*old, usage(input, old, old.live(), running(old), &defaults))).collect();
        quotas.into_iter().for_each(|quota| make_room(graph, quota, &growing, &holding));
    }
}

fn make_room<'a>(
    graph: &mut Graph,
    quota: &Resource,
    growing: &[(&'a Resource, Amounts)],
    holding: &[(&'a Resource, Amounts)],
) {
    let declared = graph.input.find("ResourceQuota", quota.namespace(), quota.name());
    for (name, hard) in declared.unwrap_or(quota).body().at("spec.hard").entries() {
        let amounts = |all: &[(&'a Resource, Amounts)]| -> Vec<(&'a Resource, f64)> {
            all.iter().filter_map(|(resource, amounts)| Some((*resource, *amounts.get(name)?))).collect()
        };
        // The quota's status may lag, but what is to go cannot free more than is used.
        let held: f64 = amounts(holding).iter().map(|(_, amount)| amount).sum();
        let used = quantity(quota.live().at("status.used").get(name)).unwrap_or_default().max(held);
        let growing = amounts(growing);
        let Some(hard) = quantity(hard) else { continue };
        let mut excess = used + growing.iter().map(|(_, amount)| amount).sum::<f64>() - hard;
        let mut first_out = Vec::new();
        for (old, amount) in amounts(holding).into_iter().filter(|(_, amount)| *amount > 0.0) {
            if excess > SLACK {
                excess -= amount;
                first_out.push(old);
            }
        }
        // Where the new would not fit even then, the old had better go on running.
        if excess <= SLACK && !first_out.is_empty() {
            let waiting: Vec<_> = growing.iter().filter(|(_, amount)| *amount > SLACK).map(|(new, _)| *new).collect();
            let need = Need::new("quota-in-use", format!("{} has no room in {name} for both", quota.id()));
            let limits_pods = !name.starts_with("services") && (!name.starts_with("count/") || name == "count/pods");
            for new in waiting {
                let need = need.clone().making_way(limits_pods && kinds::is_workload(new) && new.kind() != "Pod");
                first_out.iter().for_each(|old| graph.edge(new, *old, need.clone()));
            }
        }
    }
}

/// What an applied resource takes beyond what it has.
fn growth(input: &Input, resource: &Resource, defaults: &[Field]) -> Amounts {
    let (desired, live) = (resource.desired(), resource.live());
    let replicas = wanted(resource);
    let mut amounts = usage(input, resource, desired, replicas, defaults);
    if !resource.has_live() {
        return amounts;
    }
    usage(input, resource, live, running(resource), defaults)
        .into_iter()
        .for_each(|(name, had)| *amounts.entry(name).or_default() -= had);
    let unavailable = live.at("spec.strategy.rollingUpdate.maxUnavailable");
    let percent = unavailable.scalar().strip_suffix('%').and_then(|number| number.parse::<f64>().ok());
    let may_lack = percent.map(|percent| (replicas * percent / 100.0).floor()).or(unavailable.number());
    let is_stalled = live.at("status.updatedReplicas").number().unwrap_or_default() < running(resource);
    let rolls =
        is_stalled || !is_part_of(&desired.at("spec.template").to_value(), &live.at("spec.template").to_value());
    // A rollout that may not go below its size has to start a pod before it stops one.
    if built_in_kind(resource) == "Deployment"
        && running(resource) == replicas
        && replicas > 0.0
        && may_lack == Some(0.0)
        && rolls
    {
        pod(desired, defaults).into_iter().for_each(|(name, amount)| *amounts.entry(name).or_default() += amount);
    }
    amounts
}

fn usage(input: &Input, resource: &Resource, body: Field, replicas: f64, defaults: &[Field]) -> Amounts {
    let plural = &input.kinds[&(resource.group(), resource.kind())].plural;
    let mut amounts = match resource.group() {
        "" => Amounts::from([(format!("count/{plural}"), 1.0), (plural.clone(), 1.0)]),
        group => Amounts::from([(format!("count/{plural}.{group}"), 1.0)]),
    };
    if built_in_kind(resource) == "Service" && matches!(body.at("spec.type").scalar(), "NodePort" | "LoadBalancer") {
        amounts.insert("services.nodeports".into(), body.at("spec.ports").items().count() as f64);
        amounts.insert("services.loadbalancers".into(), f64::from(body.at("spec.type").is("LoadBalancer")));
    }
    if kinds::is_workload(resource) {
        amounts.extend(pod(body, defaults).into_iter().map(|(name, amount)| (name, amount * replicas)));
    }
    amounts
}

/// How many pods it is to have. Those of a Job end by themselves.
fn wanted(workload: &Resource) -> f64 {
    let replicas = |body: Field| body.at("spec.replicas").number();
    match workload.kind() {
        "Job" | "CronJob" => f64::from(!workload.has_live() && workload.kind() == "Job"),
        "DaemonSet" => workload.live().at("status.desiredNumberScheduled").number().unwrap_or(1.0),
        _ => replicas(workload.desired()).or(replicas(workload.live())).unwrap_or(1.0),
    }
}

/// How many pods it has. An earlier run may have left it short of room.
fn running(workload: &Resource) -> f64 {
    let counts = ["replicas", "currentNumberScheduled"].map(|key| workload.live().get("status").get(key).number());
    counts.into_iter().flatten().next().unwrap_or(f64::from(workload.kind() == "Pod"))
}

/// What one pod of a workload takes, with the `defaults` of the namespace's LimitRanges.
fn pod(body: Field, defaults: &[Field]) -> Amounts {
    let mut amounts = Amounts::from([("pods".into(), 1.0), ("count/pods".into(), 1.0)]);
    for container in kubernetes::pod_template(body).at("spec.containers").items() {
        let [requests, limits] = ["requests", "limits"].map(|key| container.get("resources").get(key));
        let of_ranges = |key: &'static str| defaults.iter().map(move |range| range.get(key));
        // Later sources win. A container's own limit stands in for its missing request.
        let requested = merged(of_ranges("defaultRequest").chain([limits, requests]));
        let limited = merged(of_ranges("default").chain([limits]));
        let names =
            requested.into_iter().flat_map(|(name, amount)| [(format!("requests.{name}"), amount), (name, amount)]);
        for (name, amount) in names.chain(limited.into_iter().map(|(name, amount)| (format!("limits.{name}"), amount)))
        {
            *amounts.entry(name).or_default() += amount;
        }
    }
    amounts
}

fn merged<'a>(sources: impl Iterator<Item = Field<'a>>) -> Amounts {
    sources.flat_map(Field::entries).filter_map(|(name, amount)| Some((name.into(), quantity(amount)?))).collect()
}

/// Whether `whole` has all of `part`, beside the defaults that the server has filled in.
fn is_part_of(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(fields), _) => fields.iter().all(|(key, field)| is_part_of(field, &whole[key])),
        (Value::Array(some), Value::Array(all)) => {
            some.len() == all.len() && some.iter().zip(all).all(|(a, b)| is_part_of(a, b))
        }
        _ => part.is_null() || part == whole,
    }
}
