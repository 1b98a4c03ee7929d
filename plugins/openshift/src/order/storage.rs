//! What claims need without naming it.

use orchestrate_sdk::prelude::*;

use super::graph::{Graph, Need, Use};
use super::input::sorted_by;
use crate::keep;
use crate::kinds::is_default_class;

pub(super) fn add(graph: &mut Graph) {
    let (claims, sets) = (graph.input.all("PersistentVolumeClaim"), graph.input.all("StatefulSet"));
    volumes(graph, &claims);
    default_class(graph, &claims, &sets);
    drivers(graph);
    sets.iter().for_each(|set| premade_claims(graph, set));
    for secret in graph.input.all("Secret") {
        for holder in keep::locked_by(secret) {
            let reason = "its data may be locked with a generated password";
            let edge = Edge::new(Node::key(holder), secret, "generated-values", reason);
            graph.order.add(edge.gate(Gate::Exists).preferred().uses());
        }
    }
}

fn volumes(graph: &mut Graph, claims: &[&Resource]) {
    let mut free = Vec::new();
    for volume in graph.input.all("PersistentVolume") {
        let reserved = volume.body().at("spec.claimRef");
        match graph.input.find("PersistentVolumeClaim", reserved.get("namespace").text(), reserved.get("name").scalar())
        {
            Some(claim) => {
                let need = Need::new("storage", "the volume is reserved for this claim").preferred();
                graph.edge(claim, volume, need.for_readiness());
                graph.edge(claim, volume, need.usage(Use::Firm));
            }
            None if reserved.exists() => {}
            None => free.push((volume.body().at("spec.storageClassName").scalar(), volume)),
        }
    }
    let mut unbound = Vec::new();
    for &claim in claims {
        // A binding outlasts every update, so it is a use even though only the live claim shows it.
        match claim.live().at("spec.volumeName").text() {
            Some(volume) => {
                let need = Need::new("storage", format!("it is bound to {volume}")).preferred().usage(Use::Firm);
                graph.edge(claim, Node::Key(key("PersistentVolume", None, volume)), need);
            }
            None if claim.body().at("spec.volumeName").text().is_some() => {}
            None => unbound.push((claim.body().at("spec.storageClassName").scalar(), claim)),
        }
    }
    let unbound = sorted_by(unbound);
    let need = Need::new("storage", "it may bind to this volume of its class").preferred().usage(Use::Loose);
    for (class, volumes) in sorted_by(free) {
        let claims = unbound.get(class).map_or(&[][..], Vec::as_slice);
        graph.join(claims, &volumes, &format!("volumes/{class}"), &need);
    }
}

fn default_class(graph: &mut Graph, claims: &[&Resource], sets: &[&Resource]) {
    let defaults: Vec<_> =
        graph.input.all("StorageClass").into_iter().filter(|class| is_default_class(class)).collect();
    let lacks_class = |claim: Field| !claim.at("spec.storageClassName").exists();
    let claims = claims.iter().filter(|claim| lacks_class(claim.body()));
    let sets = sets.iter().filter(|set| set.body().at("spec.volumeClaimTemplates").items().any(lacks_class));
    let need = Need::new("storage", "a claim that names no class gets the default one").preferred().usage(Use::Loose);
    graph.join(&claims.chain(sets).copied().collect::<Vec<_>>(), &defaults, "default-storage-classes", &need);
}

/// Claims lead to a driver by way of their class. Its pods are known by the socket that their sidecars are given.
fn drivers(graph: &mut Graph) {
    let drivers = graph.input.all("CSIDriver");
    if drivers.is_empty() {
        return;
    }
    let workloads = graph.input.workloads.iter().map(|workload| workload.resource);
    let plugins: Vec<_> = workloads.filter(|workload| workload.mentions("-csi-address")).collect();
    let need = Need::new("storage", "only a running driver unmounts and deletes its volumes");
    graph.join(&drivers, &plugins, "storage-drivers", &need.preferred().phase(Phase::Delete));
}

/// A StatefulSet makes the claims that it does not find, so those of the input must be there first.
fn premade_claims(graph: &mut Graph, set: &Resource) {
    let input = graph.input;
    let first = set.body().at("spec.ordinals.start").integer().unwrap_or(0);
    for template in set.body().all("spec.volumeClaimTemplates[].metadata.name") {
        let name = |ordinal| format!("{}-{}-{ordinal}", template.scalar(), set.name());
        for claim in
            (first..i64::MAX).map_while(|ordinal| input.find("PersistentVolumeClaim", set.namespace(), &name(ordinal)))
        {
            let need = Need::new("pod-claim", format!("one of its pods mounts {}", claim.name()));
            graph.edge(set, claim, need.usage(Use::Loose).at(template));
        }
    }
}
