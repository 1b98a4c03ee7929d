//! What lets pods do their work: bindings and security context constraints.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use orchestrate_sdk::prelude::*;

use super::graph::{Graph, Need, Use};
use super::input::{Input, sorted_by};
use super::stages;
use crate::kinds;

pub(super) fn constraint_key(name: &str) -> String {
    key("SecurityContextConstraints.security.openshift.io", None, name)
}

pub(super) fn bindings<'a>(input: &Input<'a>) -> Vec<&'a Resource> {
    [input.all("RoleBinding"), input.all("ClusterRoleBinding")].concat()
}

/// The users and groups that a binding or a constraint is for, as the API server names them.
pub(super) fn grantees(grant: &Resource) -> Vec<String> {
    let body = grant.body();
    let subjects = body.get("subjects").items().map(|subject| {
        let name = subject.get("name").scalar();
        let namespace = subject.get("namespace").text().or(grant.namespace()).unwrap_or_default();
        if subject.get("kind").is("ServiceAccount") { user(namespace, name) } else { name.into() }
    });
    let listed = ["users", "groups", "userNames", "groupNames"].into_iter().flat_map(|list| body.get(list).items());
    subjects.chain(listed.map(|name| name.scalar().into())).collect()
}

pub(super) fn user(namespace: &str, account: &str) -> String {
    format!("system:serviceaccount:{namespace}:{account}")
}

pub(super) fn add(graph: &mut Graph) {
    let input = graph.input;
    let runners = LazyCell::new(|| runners(input));
    let grants = [
        ("rights", "bindings", bindings(input)),
        ("security-context", "constraints", input.all("SecurityContextConstraints")),
    ];
    for (rule, noun, grants) in grants {
        let granted =
            sorted_by(grants.iter().flat_map(|&grant| grantees(grant).into_iter().map(move |to| (to, grant))));
        for (grantee, grants) in &granted {
            let Some(runners) = runners.get(grantee) else { continue };
            let short = grantee.strip_prefix("system:serviceaccount:").unwrap_or(grantee).replace(':', "/");
            let need = Need::new(rule, format!("it runs with what is granted to {short}")).usage(Use::Loose);
            // A hook or an early wave would wait for ever for rights that come later, so those move up.
            let (early, others): (Vec<_>, Vec<_>) = runners.iter().partition(|runner| stages::is_staged(runner));
            graph.join(&early, grants, &format!("early-{noun}/{short}"), &need);
            graph.join(&others, grants, &format!("{noun}/{short}"), &need.preferred());
        }
    }
    constraints_by_role(graph);
    own_rights(graph);
}

/// The run itself may work with what one of its bindings grants, so that goes last.
fn own_rights(graph: &mut Graph) {
    let batch = graph.input.batch;
    let identities: Vec<_> = batch.facts().get("identities").items().map(|name| name.scalar()).collect();
    let is_removed = |resource: &&Resource| resource.intent() != Intent::Present;
    let mut own = bindings(graph.input);
    own.retain(|grant| is_removed(grant) && grantees(grant).iter().any(|name| identities.contains(&name.as_str())));
    if own.is_empty() {
        return;
    }
    // These hold the binding or give it its meaning, and go after it.
    let outlasts = |it: &Resource| kinds::is_namespace(it) || it.group() == kinds::RBAC || it.is("", "ServiceAccount");
    let others: Vec<_> = batch.resources().iter().filter(is_removed).filter(|it| !outlasts(it)).collect();
    let need = Need::new("rights", "this run may need what it grants").phase(Phase::Delete).preferred();
    graph.join(&others, &own, "own-rights", &need);
}

/// What acts under each user's or group's name.
fn runners<'a>(input: &Input<'a>) -> BTreeMap<String, Vec<&'a Resource>> {
    let mut accounts: Vec<_> = input.workloads.iter().map(|workload| (workload.account(), workload.resource)).collect();
    for build in input.all("BuildConfig") {
        accounts.push((build.body().at("spec.serviceAccount").text().unwrap_or("builder"), build));
    }
    for custom in
        input.batch.resources().iter().filter(|it| !kinds::is_built_in(it) && it.mentions("\"serviceAccountName\""))
    {
        accounts.extend(custom.body().at("spec.serviceAccountName").text().map(|account| (account, custom)));
    }
    let mut runners = sorted_by(accounts.into_iter().flat_map(|(account, runner)| {
        let namespace = runner.namespace().unwrap_or_default();
        let names =
            [user(namespace, account), format!("system:serviceaccounts:{namespace}"), "system:serviceaccounts".into()];
        names.map(|name| (name, runner))
    }));
    // A Route is refused unless the router may read its certificate.
    let routes =
        input.all("Route").into_iter().filter(|route| route.body().at("spec.tls.externalCertificate").exists());
    runners.entry(user("openshift-ingress", "router")).or_default().extend(routes);
    runners
}

/// Pods follow their bindings, so it is enough that what grants a constraint follows it.
fn constraints_by_role(graph: &mut Graph) {
    let input = graph.input;
    if input.all("SecurityContextConstraints").is_empty() {
        return;
    }
    let mut grant = |grant: &Resource, name: &str, field: Field| {
        let need = Need::new("security-context", format!("it grants the use of the constraint {name}"));
        graph.edge(grant, Node::Key(constraint_key(name)), need.usage(Use::Loose).at(field));
    };
    for role in [input.all("Role"), input.all("ClusterRole")].concat() {
        let is_about_constraints =
            |rule: &Field| rule.get("resources").items().any(|it| it.is("securitycontextconstraints"));
        for rule in role.body().get("rules").items().filter(is_about_constraints) {
            rule.get("resourceNames").items().for_each(|name| grant(role, name.scalar(), name));
        }
    }
    for binding in bindings(input) {
        let role = binding.body().at("roleRef.name");
        if let Some(name) = role.scalar().strip_prefix("system:openshift:scc:") {
            grant(binding, name, role);
        }
    }
}
