//! An apply that also removes things: the new before the old goes, unless the old is in its way.

use std::collections::HashSet;

use orchestrate_sdk::kubernetes::Selector;
use orchestrate_sdk::prelude::*;

use super::graph::{Graph, Need, Version};
use super::input::{Input, sorted_by};
use super::references;
use crate::handling::replicas::scale_target;
use crate::kinds::{self, built_in_kind};

pub(super) fn add(graph: &mut Graph) {
    let input = graph.input;
    let resources = input.batch.resources();
    let (applied, removed): (Vec<_>, Vec<_>) = resources.iter().partition(|it| it.intent() == Intent::Present);
    let pruned: Vec<_> = removed.iter().copied().filter(|resource| resource.intent() == Intent::Pruned).collect();
    let need = Need::new("prune-last", "what is pruned goes only once all that is applied is ready");
    graph.join(&applied, &pruned, "applied", &need.preferred().phase(Phase::Handover));

    let held = sorted_by(
        removed.iter().flat_map(|&old| addresses(input, old, Resource::live).into_iter().map(move |it| (it, old))),
    );
    for &new in applied.iter().filter(|_| !held.is_empty()) {
        let has = addresses(input, new, Resource::live);
        for address in addresses(input, new, Resource::desired).into_iter().filter(|address| !has.contains(address)) {
            for &old in held.get(&address).into_iter().flatten() {
                let need = Need::new("address-in-use", format!("it asks for {address}, which the other holds"));
                graph.edge(new, old, need.making_way(kinds::is_workload(new)));
            }
        }
    }
    // An autoscaler that is still there would undo the count that takes its place.
    let still_scaled: HashSet<_> = applied.iter().filter_map(|scaler| scale_target(scaler)).collect();
    for &scaler in &removed {
        let target = scale_target(scaler).filter(|target| !still_scaled.contains(target));
        let scaled = target.and_then(|(kind, namespace, name)| input.find(kind, namespace, name));
        let is_counted = |it: &&Resource| it.intent() == Intent::Present && it.desired().at("spec.replicas").exists();
        if let Some(scaled) = scaled.filter(is_counted) {
            let need = Need::new("address-in-use", "it sets the replicas that the other has been scaling");
            graph.edge(scaled, scaler, need.making_way(false));
        }
    }
    if !pruned.is_empty() {
        graph.input.workloads.iter().for_each(|workload| lingering_pods(graph, workload.resource));
    }
}

/// Some workloads are ready while old pods run. What those read must outlast them, since they may restart.
fn lingering_pods(graph: &mut Graph, workload: &Resource) {
    let spec = workload.desired().get("spec");
    let (strategy, triggers) = (spec.get("updateStrategy"), spec.get("triggers"));
    let is_manual = built_in_kind(workload) == "DeploymentConfig"
        && triggers.exists()
        && !triggers.items().any(|trigger| trigger.get("type").is("ConfigChange"));
    let leaves_pods = is_manual
        || spec.get("paused").is_true()
        || strategy.get("type").is("OnDelete")
        || strategy.at("rollingUpdate.partition").integer() > Some(0);
    let selector = Selector::read(workload.live().at("spec.selector"));
    if !leaves_pods || workload.intent() != Intent::Present || selector.is_empty() {
        return;
    }
    let pods = Query::new("", "Pod").within(workload.namespace()).labelled(selector.to_string());
    match graph.input.batch.lookup(pods) {
        Ok(Lookup::Forbidden) => references::add(graph, workload, Version::Lingering),
        Ok(pods) => {
            let running = pods.found().iter().filter(|pod| !kubernetes::is_terminating(pod));
            running.for_each(|pod| references::add_lingering(graph, workload, pod));
        }
        Err(_) => {}
    }
}

/// What only one object of a cluster can have.
fn addresses(input: &Input, resource: &Resource, body: fn(&Resource) -> Field<'_>) -> Vec<String> {
    let spec = || body(resource).get("spec");
    let url = |host: Field, path: Field| Some(format!("{}{}", host.text()?, path.scalar()));
    match built_in_kind(resource) {
        "Route" => url(spec().get("host"), spec().get("path")).into_iter().collect(),
        "Ingress" => {
            let paths = spec().all("rules[].http.paths[]").into_iter();
            paths.filter_map(|path| url(path.parent().parent().parent().get("host"), path.get("path"))).collect()
        }
        "Service" => {
            let ports = spec().all("ports[].nodePort").into_iter().filter(|port| port.integer() > Some(0));
            let addresses = ["clusterIP", "loadBalancerIP"].into_iter().filter_map(|key| spec().get(key).text());
            let addresses = addresses.filter(|address| *address != "None").map(Into::into);
            ports.map(|port| format!("node port {}", port.scalar())).chain(addresses).collect()
        }
        _ if resource.is("autoscaling", "HorizontalPodAutoscaler") || resource.is("keda.sh", "ScaledObject") => {
            let target = spec().get("scaleTargetRef");
            let kind = target.get("kind").text().unwrap_or("Deployment");
            let name = target.get("name").text();
            name.map(|name| format!("the scaling of {}", key(kind, resource.namespace(), name))).into_iter().collect()
        }
        _ if kinds::is_workload(resource) => node_resources(input, resource, kubernetes::pod_template(body(resource))),
        "OperatorGroup" => {
            vec![format!("the one OperatorGroup's place in {}", resource.namespace().unwrap_or_default())]
        }
        _ => Vec::new(),
    }
}

/// The host ports of a workload's pods, and their claims that attach to one node at a time.
fn node_resources(input: &Input, workload: &Resource, template: Field) -> Vec<String> {
    let pod = template.get("spec");
    if matches!(pod.get("restartPolicy").scalar(), "Never" | "OnFailure") {
        return Vec::new();
    }
    let ports = pod.all("containers[].ports[]").into_iter().filter_map(|port| {
        let number = port.get(if pod.get("hostNetwork").is_true() { "containerPort" } else { "hostPort" }).integer();
        let protocol = port.get("protocol").text().unwrap_or("TCP");
        number.filter(|number| *number > 0).map(|number| format!("host port {number}/{protocol}"))
    });
    let is_exclusive = |name: &&str| {
        let claim = input.find("PersistentVolumeClaim", workload.namespace(), name);
        claim.is_none_or(|claim| {
            !claim.body().at("spec.accessModes").items().any(|mode| mode.scalar().ends_with("Many"))
        })
    };
    let claims = pod.all("volumes[].persistentVolumeClaim.claimName").into_iter().filter_map(Field::text);
    ports
        .chain(claims.filter(is_exclusive).map(|name| key("PersistentVolumeClaim", workload.namespace(), name)))
        .collect()
}
