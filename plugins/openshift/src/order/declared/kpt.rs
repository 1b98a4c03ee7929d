//! The annotations of kpt and cli-utils.

use std::collections::BTreeMap;

use orchestrate_sdk::prelude::*;

use super::{named, unreadable};
use crate::kinds::{annotation_pointer, listed};
use crate::order::graph::{Graph, Need};

const DEPENDS_ON: &str = "config.kubernetes.io/depends-on";
const MUTATION: &str = "config.kubernetes.io/apply-time-mutation";

pub(super) fn add(graph: &mut Graph, resource: &Resource) {
    for reference in listed(resource.annotation(DEPENDS_ON)) {
        let target = match reference.split('/').collect::<Vec<_>>()[..] {
            [group, "namespaces", namespace, kind, name] => Some((group, kind, Some(namespace), name)),
            [group, kind, name] => Some((group, kind, None, name)),
            _ => None,
        };
        match target.filter(|(_, kind, _, name)| !kind.is_empty() && !name.is_empty()) {
            Some((group, kind, namespace, name)) => {
                let need = Need::new("depends-on", format!("{DEPENDS_ON} names it")).ready().at_annotation(DEPENDS_ON);
                graph.edge(resource, named(resource, group, kind, namespace, name), need);
            }
            None => {
                let problem =
                    format!("`{reference}` is neither GROUP/KIND/NAME nor GROUP/namespaces/NAMESPACE/KIND/NAME");
                unreadable(graph, resource, "depends-on", DEPENDS_ON, &problem);
            }
        }
    }
    if let Some(mutations) = resource.annotation(MUTATION) {
        mutation_sources(graph, resource, mutations);
    }
}

fn mutation_sources(graph: &mut Graph, resource: &Resource, mutations: &str) {
    for source in mutations.split("sourceRef").skip(1) {
        // The value is YAML or JSON, but a source is a flat map of plain words, so its first mention of each key does.
        let mut fields = BTreeMap::new();
        for (key, value) in source.split(['\n', ',', '{', '}']).filter_map(|entry| entry.split_once(':')) {
            let [key, value] = [key, value].map(|word| word.trim_matches([' ', '\r', '"', '\'']));
            fields.entry(key).or_insert(value);
        }
        let (Some(kind), Some(name)) = (fields.get("kind"), fields.get("name")) else { continue };
        let need = Need::new("depends-on", format!("{MUTATION} reads from it")).ready().at_annotation(MUTATION);
        for namespace in [fields.get("namespace").copied().or(resource.namespace()), None] {
            graph.edge(resource, Node::Key(key(kind, namespace, name)), need.clone());
        }
    }
    if resource.intent() == Intent::Present {
        let message = format!("{MUTATION} only orders it: the values are not substituted");
        graph.order.add(Finding::warn(resource, "depends-on", message).at_pointer(annotation_pointer(MUTATION)));
    }
}
