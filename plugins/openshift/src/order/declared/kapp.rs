//! kapp's change groups and rules.

use orchestrate_sdk::prelude::*;

use super::unreadable;
use crate::kinds::{self, built_in_kind};
use crate::order::graph::{Graph, Need};
use crate::order::input::sorted_by;

const GROUP: &str = "kapp.k14s.io/change-group";
const RULE: &str = "kapp.k14s.io/change-rule";

pub(super) fn add(graph: &mut Graph) {
    let resources = graph.input.batch.resources();
    let rules = sorted_by(resources.iter().flat_map(|it| suffixed(it, RULE).map(move |(key, rule)| ((rule, key), it))));
    if rules.is_empty() {
        return;
    }
    let groups = sorted_by(resources.iter().flat_map(|it| groups_of(it).into_iter().map(move |group| (group, it))));
    for ((rule, key), holders) in rules {
        let [
            action @ ("upsert" | "delete"),
            timing @ ("before" | "after"),
            other_action @ ("upserting" | "deleting"),
            group,
        ] = rule.split_whitespace().collect::<Vec<_>>()[..]
        else {
            let problem = format!("`{rule}` is not `upsert|delete before|after upserting|deleting GROUP`");
            holders.iter().for_each(|holder| unreadable(graph, holder, "kapp", key, &problem));
            continue;
        };
        let own = Side::new(&holders, action == "upsert");
        let others = Side::new(groups.get(group).map_or(&[], Vec::as_slice), other_action == "upserting");
        let (first, then) = if timing == "before" { (own, others) } else { (others, own) };
        let need = Need::new("kapp", format!("{key} says `{rule}`")).strength(Strength::Declared);
        let (dependents, needed, need) = match (first.is_applied, then.is_applied) {
            (true, true) => (then, first, need.ready().phase(Phase::Apply)),
            (false, true) => (then, first, need.gate(Gate::Gone)),
            (true, false) => (first, then, need.phase(Phase::Handover)),
            (false, false) => (first, then, need.phase(Phase::Delete)),
        };
        graph.join(&dependents.members, &needed.members, &format!("kapp/{rule}{}", &key[RULE.len()..]), &need);
    }
}

/// The resources to which one half of a rule applies in this run.
struct Side<'a> {
    members: Vec<&'a Resource>,
    is_applied: bool,
}

impl<'a> Side<'a> {
    fn new(candidates: &[&'a Resource], is_applied: bool) -> Self {
        let members = candidates.iter().copied().filter(|it| (it.intent() == Intent::Present) == is_applied);
        Self { members: members.collect(), is_applied }
    }
}

/// The annotations `KEY` and `KEY.suffix`.
fn suffixed<'a>(resource: &'a Resource, key: &'static str) -> impl Iterator<Item = (&'a str, &'a str)> {
    resource
        .annotations()
        .filter(move |(name, _)| name.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
}

fn groups_of(resource: &Resource) -> Vec<String> {
    let built_in: &[&str] = match built_in_kind(resource) {
        "CustomResourceDefinition" => &["crds"],
        "StorageClass" => &["storage-class"],
        "PersistentVolume" | "PersistentVolumeClaim" => &["storage"],
        "Role" | "ClusterRole" => &["rbac", "rbac-roles"],
        "RoleBinding" | "ClusterRoleBinding" => &["rbac", "rbac-role-bindings"],
        "ServiceAccount" => &["serviceaccount"],
        "NetworkPolicy"
        | "ResourceQuota"
        | "LimitRange"
        | "PodDisruptionBudget"
        | "PriorityClass"
        | "RuntimeClass"
        | "ConfigMap"
        | "Secret" => &["pod-related"],
        _ if kinds::is_namespace(resource) => &["namespaces"],
        _ => &[],
    };
    let built_in = built_in.iter().map(|name| format!("change-groups.kapp.k14s.io/{name}"));
    built_in.chain(suffixed(resource, GROUP).map(|(_, name)| name.trim().into())).collect()
}
