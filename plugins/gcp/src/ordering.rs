//! Turns what each resource needs into edges.

use std::collections::BTreeSet;

use orchestrate_sdk::prelude::*;

use crate::index::{Index, Match};
use crate::references::{self, Reference};
use crate::{containers, deletion, product};

pub(crate) struct Need<'a> {
    /// The id of a resource of the batch, or the key of a Secret.
    pub name: String,
    /// None for a Secret, which this plugin does not see.
    pub target: Option<&'a Resource>,
    pub uses: bool,
    pub rule: &'static str,
    pub reason: String,
    pub at: Field<'a>,
}

impl<'a> Need<'a> {
    pub fn on(target: &'a Resource, rule: &'static str, reason: String, at: Field<'a>) -> Self {
        Self { name: target.id().into(), target: Some(target), uses: true, rule, reason, at }
    }

    /// References can be mutual, so no edge is required.
    fn edge(self, dependent: &Resource) -> Edge {
        let (needs, gate) = match self.target {
            Some(target) => (Node::from(target), Gate::Ready),
            None => (Node::Key(self.name), Gate::Exists),
        };
        Edge {
            uses: self.uses,
            ..Edge::new(dependent, needs, self.rule, self.reason).gate(gate).preferred().at(self.at)
        }
    }
}

pub(crate) fn order(batch: &Batch, order: &mut Order) {
    let index = Index::new(batch);
    for resource in batch.resources().iter().filter(|resource| product(resource).is_some()) {
        let mut known = BTreeSet::new();
        let wanted = needs(resource, resource.desired(), &index).into_iter().map(|need| (need, Phase::Both));
        // What only the live version refers to may be deleted, once the update has let go of it.
        let former = if resource.intent() == Intent::Present { Phase::Handover } else { Phase::Both };
        let held = needs(resource, resource.live(), &index).into_iter().map(|need| (need, former));
        for (need, phase) in wanted.chain(held).filter(|(need, _)| known.insert(need.name.clone())) {
            if let Some(warning) =
                need.target.filter(|_| need.uses).and_then(|used| deletion::left_in_use(resource, used))
            {
                order.add(warning);
            }
            let uses = need.uses && phase != Phase::Handover;
            order.add(Need { uses, ..need }.edge(resource).phase(phase));
        }
    }
}

fn needs<'a>(resource: &'a Resource, body: Field<'a>, index: &Index<'a>) -> Vec<Need<'a>> {
    if !body.exists() {
        return Vec::new();
    }
    let references = references::in_body(body);
    let mut needs: Vec<_> = references.iter().filter_map(|reference| referred(resource, reference, index)).collect();
    needs.extend(containers::needs(resource, body, &references, index));
    // A guess must not hide a certain use of the same resource.
    needs.sort_by_key(|need| !need.uses);
    needs
}

fn referred<'a>(resource: &'a Resource, reference: &Reference<'a>, index: &Index<'a>) -> Option<Need<'a>> {
    let (at, name) = (reference.field, reference.name().or(reference.external_name())?);
    let reason = format!("{} refers to {name}", at.path());
    if reference.is_to_secret() {
        let name = key("Secret", Some(reference.namespace(resource)), name);
        return Some(Need { name, target: None, uses: true, rule: "secret", reason, at });
    }
    match index.resolve(resource, reference)? {
        // A primary names its replica for failover, but the replica is made from the primary.
        Match::Certain(replica) if reference.key == "failoverDrReplicaRef" && is_replica_of(replica, resource) => None,
        Match::Certain(target) => Some(Need::on(target, "reference", reason, at)),
        Match::Likely(target) => Some(Need::on(target, "reference-shape", reason, at)),
        Match::Possible(target) => Some(Need { uses: false, ..Need::on(target, "reference-shape", reason, at) }),
    }
}

fn is_replica_of(replica: &Resource, primary: &Resource) -> bool {
    replica.body().at("spec.masterInstanceRef.name").is(primary.name())
}
