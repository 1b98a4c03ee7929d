//! What the input may bring about beyond its own objects. The host waits for that, and refuses all else that is missing.
//!
//! No edge leads to these keys, since which object brings what is known only to the user's own order.

use orchestrate_sdk::prelude::*;

use super::graph::Graph;
use super::input::Input;
use crate::keep::SYNC_OPTIONS;
use crate::kinds::{self, listed};

/// Controllers give these to every namespace.
const STANDARD_ACCOUNTS: [&str; 3] = ["default", "builder", "deployer"];

/// Objects that have an installer add software, by group and kind.
const INSTALLATIONS: [(&str, &str); 8] = [
    ("operators.coreos.com", "Subscription"),
    ("operators.coreos.com", "ClusterServiceVersion"),
    ("olm.operatorframework.io", "ClusterExtension"),
    ("helm.toolkit.fluxcd.io", "HelmRelease"),
    ("kustomize.toolkit.fluxcd.io", "Kustomization"),
    ("helm.cattle.io", "HelmChart"),
    ("argoproj.io", "Application"),
    ("pkg.crossplane.io", "Provider"),
];

/// Where an object describes a kind for its operator to define, as Gatekeeper's, Crossplane's and kro's do.
const DESCRIPTIONS: [&str; 4] =
    ["spec.crd.spec.names.kind", "spec.names.kind", "spec.claimNames.kind", "spec.schema.kind"];

pub(super) fn add(graph: &mut Graph) {
    let (input, batch) = (graph.input, graph.input.batch);
    if batch.is_offline() || batch.operation() != Operation::Apply {
        return;
    }
    let mut provide = |by: &Resource, key: &str, reason: &str| {
        graph.order.add(Provision::new(by, format!("maybe/{key}"), "installer", reason));
    };
    let wanted = || batch.resources().iter().filter(|it| is_wanted(it));
    for (first, account) in wanted().take(1).flat_map(|first| STANDARD_ACCOUNTS.map(|account| (first, account))) {
        provide(first, &format!("ServiceAccount/{account}"), "every namespace gets this account");
    }
    let installers: Vec<_> =
        wanted().filter(|it| INSTALLATIONS.contains(&(it.group(), it.kind())) && can_start(input, it)).collect();
    let workloads = || input.workloads.iter().map(|it| it.resource).filter(|it| is_wanted(it) && can_start(input, it));
    let operators: Vec<_> = match may_create(input, "apiextensions.k8s.io", "customresourcedefinitions") {
        true => workloads().collect(),
        false => Vec::new(),
    };
    installers.iter().chain(&operators).for_each(|it| provide(it, "schema/*", "it may define kinds anew"));
    installers.iter().take(1).for_each(|it| provide(it, "*", "it installs software"));
    if let Some(workload) = workloads().next().filter(|_| may_create(input, "", "namespaces")) {
        provide(workload, "Namespace/*", "the input lets its workloads create namespaces");
    }
    let custom = wanted().filter(|it| !kinds::is_built_in(it) && it.mentions("\"kind\""));
    let described: Vec<_> = custom
        .flat_map(|it| DESCRIPTIONS.map(|path| (it.body().at(path).text(), it)))
        .filter(|(kind, _)| kind.is_some())
        .collect();
    let apis = input.all("APIService");
    for (&(group, name), kind) in input.kinds.iter().filter(|(_, kind)| kind.definition.is_none()) {
        // The group of a CRD has a dot, so `app/v1` can only be a slip.
        if !group.contains('.') || kinds::KUBERNETES_GROUPS.contains(&group) {
            continue;
        }
        let key = &format!("kind/{name}.{group}");
        for (_, describer) in described.iter().filter(|(kind, _)| *kind == Some(name)) {
            provide(describer, key, "it describes that kind");
        }
        // An operator that the input runs is not expected to define OpenShift's own kinds.
        let installer = installers.first().or(operators.first().filter(|_| !group.ends_with(".openshift.io")));
        let api = || apis.iter().find(|api| is_wanted(api) && api.body().at("spec.group").is(group));
        let announced =
            || kind.objects.first().filter(|_| kind.objects.iter().all(|it| !is_wanted(it) || is_announced(it)));
        if let Some(by) = installer.or_else(api).or_else(announced) {
            provide(by, key, "it may bring that kind, or says that something will");
        }
    }
}

fn is_wanted(resource: &Resource) -> bool {
    resource.intent() == Intent::Present
}

fn can_start(input: &Input, resource: &Resource) -> bool {
    let Some(namespace) = resource.namespace() else { return true };
    let is_declared = |kind: &str| input.find(kind, None, namespace).is_some_and(is_wanted);
    !input.batch.facts().get("missingNamespaces").items().any(|missing| missing.is(namespace))
        || ["Namespace", "Project", "ProjectRequest"].into_iter().any(is_declared)
}

fn may_create(input: &Input, group: &str, plural: &str) -> bool {
    let grants = |rule: Field| {
        let has = |field: &str, value: &str| rule.get(field).items().any(|item| item.is(value) || item.is("*"));
        has("apiGroups", group) && has("resources", plural) && has("verbs", "create")
    };
    let all = |kind: &str| input.all(kind).into_iter().filter(|it| is_wanted(it));
    all("ClusterRoleBinding").any(|binding| binding.body().at("roleRef.name").is("cluster-admin"))
        || all("ClusterRole").any(|role| role.body().get("rules").items().any(grants))
}

/// The user has said that its kind comes late.
fn is_announced(resource: &Resource) -> bool {
    resource.annotation("orchestrate/after").is_some()
        || listed(resource.annotation(SYNC_OPTIONS)).any(|option| option == "SkipDryRunOnMissingResource=true")
}
