//! Operators, found by their rights: a workload that may update a custom kind is taken to look after it.

use std::collections::{BTreeMap, BTreeSet};

use orchestrate_sdk::kubernetes::Selector;
use orchestrate_sdk::prelude::*;

use super::graph::{Graph, Need};
use super::input::{Input, Kind, Workload, by_namespace};
use super::rights;
use crate::kinds;

/// A custom kind's group and name.
type KindName<'a> = (&'a str, &'a str);

/// For each kind, its operators by the namespace in which they may act. None is everywhere.
type Operators<'a> = BTreeMap<KindName<'a>, BTreeMap<Option<&'a str>, Vec<Workload<'a>>>>;

pub(super) fn add(graph: &mut Graph) {
    let input = graph.input;
    for ((group, name), scopes) in operators(input) {
        let kind = &input.kinds[&(group, name)];
        let local_objects = by_namespace(kind.objects.iter().copied());
        for (scope, operators) in scopes {
            if let Some(definition) = kind.definition {
                let need = Need::new("operator", format!("it may update {}, and may exit without them", kind.plural));
                let need = need.ready().preferred().phase(Phase::Apply);
                operators.iter().for_each(|operator| graph.edge(operator.resource, definition, need.clone()));
            }
            let objects = scope.map_or(Some(&kind.objects), |namespace| local_objects.get(namespace));
            let looked_after: Vec<_> = objects.into_iter().flatten().copied().chain(kind.definition).collect();
            let lasting: Vec<_> = operators.iter().filter(|it| !it.runs_once()).map(|it| it.resource).collect();
            let place = scope.map(|namespace| format!("/{namespace}")).unwrap_or_default();
            graph.join(&looked_after, &lasting, &format!("operators/{}.{group}{place}", kind.plural), &outlives(kind));
        }
    }
    for version in input.all("ClusterServiceVersion") {
        owned_kinds(graph, version);
    }
}

/// Preferred, since an operator may itself need an object that it could update, such as its Certificate.
fn outlives(kind: &Kind) -> Need {
    let reason = format!("the operator may update {}, and only it clears their finalizers", kind.plural);
    Need::new("operator", reason).preferred().phase(Phase::Delete)
}

fn owned_kinds(graph: &mut Graph, version: &Resource) {
    for owned in version.body().all("spec.customresourcedefinitions.owned[]") {
        let group = owned.get("name").scalar().split_once('.').map_or("", |(_, group)| group);
        let mut kinds = graph.input.kinds.iter();
        let Some((_, kind)) = kinds.find(|(name, _)| **name == (group, owned.get("kind").scalar())) else { continue };
        if let Some(definition) = kind.definition {
            let need = Need::new("operator", "it installs only once the definitions that it owns exist").at(owned);
            graph.edge(version, definition, need.ready().phase(Phase::Apply));
        }
        kind.objects
            .iter()
            .copied()
            .chain(kind.definition)
            .for_each(|object| graph.edge(object, version, outlives(kind)));
    }
}

fn operators<'a>(input: &Input<'a>) -> Operators<'a> {
    let is_custom = |kind: &Kind| kind.definition.is_some() || kind.objects.iter().any(|it| !kinds::is_built_in(it));
    let custom: Vec<_> =
        input.kinds.iter().filter(|(_, kind)| is_custom(kind)).map(|(name, kind)| (*name, kind)).collect();
    let mut operators = Operators::new();
    if custom.is_empty() {
        return operators;
    }
    let mut by_user = BTreeMap::<String, Vec<Workload>>::new();
    for workload in input.workloads.iter().filter(|workload| kinds::is_workload(workload.resource)) {
        let user = rights::user(workload.resource.namespace().unwrap_or_default(), workload.account());
        by_user.entry(user).or_default().push(*workload);
    }
    let cluster_roles = input.all("ClusterRole");
    let mut updated_by_role = BTreeMap::new();
    let mut counted = BTreeSet::new();
    for binding in rights::bindings(input) {
        let reference = binding.body().get("roleRef");
        let role = (binding.namespace().filter(|_| reference.get("kind").is("Role")), reference.get("name").scalar());
        for (user, workloads) in rights::grantees(binding).iter().filter_map(|user| by_user.get_key_value(user)) {
            let updated =
                updated_by_role.entry(role).or_insert_with(|| updated_kinds(input, role, &cluster_roles, &custom));
            for &kind in updated.iter().filter(|&&kind| counted.insert((user, kind, binding.namespace()))) {
                operators.entry(kind).or_default().entry(binding.namespace()).or_default().extend(workloads);
            }
        }
    }
    operators
}

fn updated_kinds<'a>(
    input: &Input<'a>,
    (namespace, name): (Option<&str>, &str),
    cluster_roles: &[&'a Resource],
    custom: &[(KindName<'a>, &Kind)],
) -> Vec<KindName<'a>> {
    let role = input.find(if namespace.is_some() { "Role" } else { "ClusterRole" }, namespace, name);
    let mut roles: Vec<_> = role.into_iter().collect();
    for selector in
        role.iter().flat_map(|role| role.body().all("aggregationRule.clusterRoleSelectors[]")).map(Selector::read)
    {
        roles.extend(cluster_roles.iter().filter(|part| selector.matches(|key| part.label(key))));
    }
    let rules = roles.iter().flat_map(|role| role.body().get("rules").items());
    let updating: Vec<_> =
        rules.filter(|rule| allows(*rule, "verbs", "update") || allows(*rule, "verbs", "patch")).collect();
    let is_updated = |group: &str, plural: &str| {
        (namespace, name) == (None, "cluster-admin")
            || updating.iter().any(|rule| allows(*rule, "apiGroups", group) && allows(*rule, "resources", plural))
    };
    custom.iter().filter(|((group, _), kind)| is_updated(group, &kind.plural)).map(|(name, _)| *name).collect()
}

/// The status or the finalizers of a kind count as the kind. Its scale does not: that is an autoscaler's.
fn allows(rule: Field, list: &str, wanted: &str) -> bool {
    let items = rule.get(list).items().map(Field::scalar);
    items
        .map(|item| item.trim_end_matches("/status").trim_end_matches("/finalizers"))
        .any(|item| item == "*" || item == wanted)
}
