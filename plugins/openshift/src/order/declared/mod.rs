//! Dependencies that users have written for other tools.

mod kapp;
mod kpt;
mod werf;

use orchestrate_sdk::prelude::*;

use super::graph::Graph;
use crate::hooks::Hook;
use crate::kinds::annotation_pointer;

pub(super) fn add(graph: &mut Graph) {
    kapp::add(graph);
    for resource in graph.input.batch.resources() {
        kpt::add(graph, resource);
        werf::add(graph, resource);
        if let Some(hook) = Hook::of(resource)
            && let Some(word) = hook.unknown_events().next()
        {
            unreadable(graph, resource, "hook", hook.key, &format!("`{word}` is no hook that its tool knows"));
        }
    }
}

/// Going on would drop an order that the user asked for. What is only deleted must stay deletable.
fn unreadable(graph: &mut Graph, resource: &Resource, rule: &str, key: &str, problem: &str) {
    let finding = if resource.intent() == Intent::Present { Finding::deny } else { Finding::warn };
    graph.order.add(finding(resource, rule, format!("{key}: {problem}")).at_pointer(annotation_pointer(key)));
}

/// What the user named. Outside the input it is awaited, which only something that is applied has reason to do.
fn named(dependent: &Resource, group: &str, kind: &str, namespace: Option<&str>, name: &str) -> Node {
    let id =
        if group.is_empty() { key(kind, namespace, name) } else { key(&format!("{kind}.{group}"), namespace, name) };
    if dependent.intent() == Intent::Present { Node::Named(id) } else { Node::Key(id) }
}
