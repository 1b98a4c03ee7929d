//! The keys that operators' resources provide and need.
//!
//! The `openshift` plugin makes a workload need `Secret/shop/tls`. Saying here that a Certificate provides that
//! key is all that it takes to put the two in order.

mod needs;
mod provides;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use orchestrate_sdk::prelude::*;

use self::needs::Need;

pub(crate) const CLUSTER_NAMESPACE: &str = "cert-manager-namespace";

/// The groups that have rules of order.
pub(crate) const GROUPS: [&str; 10] = [
    "apiextensions.crossplane.io",
    "templates.gatekeeper.sh",
    "cert-manager.io",
    "external-secrets.io",
    "bitnami.com",
    "postgresql.cnpg.io",
    "kafka.strimzi.io",
    "monitoring.coreos.com",
    "gateway.networking.k8s.io",
    "*.knative.dev",
];

pub(crate) fn order(batch: &Batch, order: &mut Order) {
    for resource in batch.resources() {
        for (key, what) in provides::keys(resource) {
            order.add(Provision::new(resource, key, "provides", format!("its operator makes {what}")).preferred());
        }
        let mut known = BTreeSet::from([resource.key()]);
        let wanted = needs::of(resource, resource.desired(), batch).into_iter().map(|need| (need, Phase::Both));
        // What only the live version refers to may be deleted, once the update has let go of it.
        let former = if resource.intent() == Intent::Present { Phase::Handover } else { Phase::Both };
        let held = needs::of(resource, resource.live(), batch).into_iter().map(|need| (need, former));
        for (need, phase) in wanted.chain(held).filter(|(need, _)| known.insert(need.key.clone())) {
            order.add(edge(resource, need, phase));
        }
    }
    node_pools(batch, order);
}

/// Every operator here retries, so the other order is only slower.
fn edge(resource: &Resource, Need { key, gate, holds_readiness, at }: Need, phase: Phase) -> Edge {
    let reason = format!("{} refers to {key}", if at.exists() { at.path() } else { "its name".into() });
    let edge = Edge::new(resource, Node::Key(key), "needs", reason).gate(gate).preferred().phase(phase).at(at);
    match (phase, holds_readiness) {
        (Phase::Handover, _) => edge,
        (_, true) => edge.uses().holds_readiness(),
        (_, false) => edge.uses(),
    }
}

/// A pool names its Kafka, but it is the Kafka that cannot start without its pools.
fn node_pools(batch: &Batch, order: &mut Order) {
    let clusters: Vec<_> = batch.of_kind("kafka.strimzi.io", "Kafka").collect();
    for pool in batch.of_kind("kafka.strimzi.io", "KafkaNodePool") {
        let is_its = |kafka: &&&Resource| {
            kafka.namespace() == pool.namespace() && pool.label("strimzi.io/cluster") == Some(kafka.name())
        };
        for &kafka in clusters.iter().filter(is_its) {
            let edge = Edge::new(kafka, pool, "needs", "its brokers run in this pool").gate(Gate::Exists).preferred();
            // One pool of several may be removed from a cluster that stays.
            order.add(if pool.intent() == kafka.intent() { edge.uses() } else { edge });
        }
    }
}
