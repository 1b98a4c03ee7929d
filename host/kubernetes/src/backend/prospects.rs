//! What the input can bring into being. What it needs beyond that, and the cluster lacks, is named before any
//! write, and never waited for.

use std::collections::BTreeSet;
use std::sync::Arc;

use orchestrate_core::{Intent, Name, Problem, Resource};
use serde_json::Value;

use super::api::ServedKind;
use super::catalog::{Catalog, group_kind, is_built_in};
use super::metadata::{Object, desired_version, items};
use super::projects;
use crate::object::text_at;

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

#[derive(Default)]
pub(super) struct Prospects {
    /// The kind and name of each object that is wanted.
    objects: BTreeSet<(String, String)>,
    /// `Kind.group` for each CRD.
    defined: BTreeSet<String>,
    /// Kinds that another object describes, for an operator to define.
    described: BTreeSet<String>,
    aggregated_groups: BTreeSet<String>,
    installs: bool,
    may_create_kinds: bool,
    may_create_namespaces: bool,
    /// The namespaces where the input runs something.
    workplaces: BTreeSet<String>,
    missing_namespaces: BTreeSet<String>,
}

/// The kinds that the CRDs among `resources` define.
pub(super) fn promised_kinds(resources: &[Resource]) -> Vec<Arc<ServedKind>> {
    let definitions = wanted(resources).filter(|(resource, _)| is_definition(&resource.name));
    let kinds = definitions.flat_map(|(_, crd)| {
        items(&crd["spec"]["versions"]).iter().filter(|version| version["served"] != false).map(move |version| {
            ServedKind {
                group: text_at(crd, "/spec/group").into(),
                version: text_at(version, "/name").into(),
                kind: text_at(crd, "/spec/names/kind").into(),
                plural: text_at(crd, "/spec/names/plural").into(),
                namespaced: crd["spec"]["scope"] != "Cluster",
                stored: true,
            }
        })
    });
    kinds.map(Arc::new).collect()
}

fn wanted(resources: &[Resource]) -> impl Iterator<Item = (&Resource, &Value)> {
    let present = resources.iter().filter(|resource| resource.intent == Intent::Present);
    present.filter_map(|resource| Some((resource, resource.desired.as_ref()?.value())))
}

fn is_definition(name: &Name) -> bool {
    name.kind == "CustomResourceDefinition" && name.group == "apiextensions.k8s.io"
}

pub(super) fn runs_pods(object: &Value) -> bool {
    object["spec"]["template"].is_object() || object["spec"]["containers"].is_array()
}

fn described_kinds(object: &Value) -> impl Iterator<Item = &str> {
    let places = ["/crd/spec/names/kind", "/names/kind", "/claimNames/kind", "/schema/kind"];
    places.into_iter().filter_map(|place| object["spec"].pointer(place)?.as_str())
}

fn grants_creation(role: &Value, group: &str, plural: &str) -> bool {
    items(&role["rules"]).iter().any(|rule| {
        let has = |field: &str, value: &str| items(&rule[field]).iter().any(|item| item == value || item == "*");
        has("apiGroups", group) && has("resources", plural) && has("verbs", "create")
    })
}

impl Prospects {
    pub(super) fn of(resources: &[Resource], missing_namespaces: BTreeSet<String>) -> Self {
        let mut prospects = Self { missing_namespaces, ..Self::default() };
        wanted(resources).for_each(|(resource, object)| prospects.add(resource, object));
        prospects
    }

    fn add(&mut self, resource: &Resource, object: &Value) {
        let (name, spec) = (&resource.name, &object["spec"]);
        let kind = if projects::is_project(name) { "Namespace" } else { &name.kind };
        self.objects.insert((kind.into(), name.name.clone()));
        let installs = INSTALLATIONS.contains(&(&name.group, kind));
        self.installs |= installs;
        if installs || runs_pods(object) {
            self.workplaces.extend(name.namespace.clone());
        }
        match kind {
            _ if is_definition(name) => {
                self.defined.insert(group_kind(text_at(spec, "/group"), text_at(spec, "/names/kind")));
            }
            "APIService" => drop(self.aggregated_groups.insert(text_at(spec, "/group").into())),
            "ClusterRole" => {
                self.may_create_kinds |= grants_creation(object, "apiextensions.k8s.io", "customresourcedefinitions");
                self.may_create_namespaces |= grants_creation(object, "", "namespaces");
            }
            "ClusterRoleBinding" if object["roleRef"]["name"] == "cluster-admin" => {
                (self.may_create_kinds, self.may_create_namespaces) = (true, true);
            }
            _ => self.described.extend(described_kinds(object).map(Into::into)),
        }
    }

    fn declares(&self, kind: &str, name: &str) -> bool {
        self.objects.contains(&(kind.into(), name.into()))
    }

    /// Whether anything in the input can start to run, and so make more than the input holds.
    fn runs_something(&self) -> bool {
        self.workplaces.iter().any(|name| !self.missing_namespaces.contains(name) || self.declares("Namespace", name))
    }

    /// Whether an object that a write was refused for may yet come.
    pub(super) fn may_appear(&self, kind: &str, name: &str) -> bool {
        let is_made_by_controller = match kind {
            "ServiceAccount" => STANDARD_ACCOUNTS.contains(&name),
            "Namespace" => self.may_create_namespaces && self.runs_something(),
            _ => false,
        };
        self.declares(kind, name) || is_made_by_controller || (self.installs && self.runs_something())
    }

    pub(super) fn is_yet_to_come(&self, namespace: &str) -> bool {
        self.missing_namespaces.contains(namespace)
    }

    /// Whether an object of the input, other than a CRD, can have the definition of a kind changed.
    pub(super) fn may_redefine(&self, kind: &Name, name: &Name, object: &Value) -> bool {
        let is_able = INSTALLATIONS.contains(&(&name.group, &name.kind))
            || (self.may_create_kinds && runs_pods(object))
            || described_kinds(object).any(|described| described == kind.kind);
        is_able && !is_built_in(&kind.group) && !self.defined.contains(&group_kind(&kind.group, &kind.kind))
    }

    /// One problem for each kind, version or namespace that is needed and will not be there.
    pub(super) fn problems(&self, resources: &[Resource], catalog: &Catalog) -> Vec<Problem> {
        let mut seen = BTreeSet::new();
        let problems = wanted(resources).flat_map(|(resource, _)| {
            let found = [self.kind_problem(resource, catalog), self.namespace_problem(resource)];
            found.into_iter().flatten().map(|problem| problem.at(resource.origin.clone()))
        });
        problems.filter(|problem| seen.insert(problem.message.clone())).collect()
    }

    fn namespace_problem(&self, resource: &Resource) -> Option<Problem> {
        let namespace = resource.name.namespace.as_deref().filter(|name| self.is_yet_to_come(name))?;
        if self.may_appear("Namespace", namespace) {
            return None;
        }
        let problem =
            Problem::error(format!("namespace {namespace} does not exist, and nothing in the input makes it"));
        Some(problem.hint(format!("add it to the input, or run `kubectl create namespace {namespace}`")))
    }

    fn kind_problem(&self, resource: &Resource, catalog: &Catalog) -> Option<Problem> {
        let Name { group, kind, .. } = &resource.name;
        let version = desired_version(resource);
        if catalog.known(group, kind, version).is_some() || self.may_serve(resource, catalog) {
            return None;
        }
        let api_version = text_at(resource.desired.as_ref()?.value(), "/apiVersion");
        let discovery = catalog.discovery();
        let alike = discovery.kinds.iter().filter(|served| served.kind.eq_ignore_ascii_case(kind)).cloned();
        let other = catalog.known(group, kind, None).or_else(|| alike.min_by_key(|served| served.group != *group));
        let hint = match other {
            Some(other) if other.group == *group || is_built_in(group) => {
                format!("it serves {} {}", other.api_version(), other.kind)
            }
            _ if is_built_in(group) => "check the spelling of the kind and the apiVersion".into(),
            _ => "install its CRD or operator first, or add that to the input".into(),
        };
        let message = format!("the cluster does not serve {api_version} {kind}, and nothing in the input adds it");
        Some(Problem::error(message).in_field("/apiVersion").hint(hint))
    }

    fn may_serve(&self, resource: &Resource, catalog: &Catalog) -> bool {
        let Name { group, kind, .. } = &resource.name;
        if is_built_in(group) || self.defined.contains(&group_kind(group, kind)) {
            return false;
        }
        let options = resource.desired.as_ref().and_then(|body| body.annotation("argocd.argoproj.io/sync-options"));
        let is_announced = resource.annotations.contains_key("orchestrate/after")
            || options.is_some_and(|options| options.contains("SkipDryRunOnMissingResource=true"));
        // An operator that the input runs is not expected to define OpenShift's own kinds.
        let may_be_installed = self.installs || (self.may_create_kinds && !group.ends_with(".openshift.io"));
        is_announced
            || (may_be_installed && self.runs_something())
            || self.described.contains(kind)
            || self.aggregated_groups.contains(group)
            || catalog.discovery().stale_groups.contains(group)
    }
}
