//! What a resource needs, directly or not, by the edges so far.

use std::collections::{HashMap, HashSet};

use orchestrate_sdk::prelude::*;

use super::graph::Graph;

/// Ids, keys and groups under one name each, with what each leads to.
pub(super) struct Reach(HashMap<String, Vec<String>>);

impl Reach {
    pub fn new(graph: &Graph) -> Self {
        let mut leads = HashMap::<String, Vec<String>>::new();
        let mut link = |from: String, to: &str| leads.entry(from).or_default().push(to.into());
        for edge in graph.order.edges.iter().filter(|edge| matches!(edge.phase, Phase::Apply | Phase::Both)) {
            link(name(&edge.dependent), &name(&edge.needs));
        }
        for provision in &graph.order.provisions {
            link(provision.key.clone(), &provision.id);
        }
        for resource in graph.input.batch.resources() {
            let keys = [resource.key(), key(resource.kind(), resource.namespace(), resource.name())];
            keys.into_iter().filter(|key| key != resource.id()).for_each(|key| link(key, resource.id()));
        }
        Self(leads)
    }

    /// The ids of `roots` and of all that they need, among other names.
    pub fn from<'r>(&'r self, roots: &[&'r Resource]) -> HashSet<&'r str> {
        let mut reached = HashSet::new();
        let mut open: Vec<_> = roots.iter().map(|root| root.id()).collect();
        while let Some(name) = open.pop() {
            if reached.insert(name) {
                open.extend(self.0.get(name).into_iter().flatten().map(String::as_str));
            }
        }
        reached
    }
}

fn name(node: &Node) -> String {
    match node {
        Node::Group(name) => format!("group {name}"),
        Node::Step(name) | Node::Key(name) | Node::SharedKey(name) | Node::Named(name) => name.clone(),
    }
}
