//! Admission webhooks: the backend, then the configuration, then what it intercepts.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use orchestrate_sdk::kubernetes::Selector;
use orchestrate_sdk::prelude::*;

use super::backends::Backend;
use super::graph::{Graph, Need, Use};
use super::input::{Input, Workload};
use super::namespaces::serving_secret;
use super::reach::Reach;
use super::stages::join_unless_earlier;
use crate::kinds::{self, built_in_kind};

/// What controllers make for a workload, under its pods' labels, before it can answer.
const MADE_FOR_PODS: [(&str, &str); 3] = [("", "pods"), ("apps", "replicasets"), ("", "replicationcontrollers")];

pub(super) fn add(graph: &mut Graph) {
    let input = graph.input;
    let reach = OnceCell::new();
    for configuration in
        [input.all("MutatingWebhookConfiguration"), input.all("ValidatingWebhookConfiguration")].concat()
    {
        let mut by_service = BTreeMap::<_, Vec<_>>::new();
        for webhook in configuration.body().get("webhooks").items().map(|field| Webhook::read(input, field)) {
            let service = ["namespace", "name"].map(|key| webhook.service().get(key).scalar());
            by_service.entry(service).or_default().push(webhook);
        }
        for webhooks in by_service.values() {
            let backend = Backend::read(input, webhooks[0].service());
            let mut intercepted: Vec<_> = webhooks.iter().flat_map(Webhook::intercepted).collect();
            intercepted.sort_by_key(|resource| resource.id());
            intercepted.dedup_by_key(|resource| resource.id());
            if let Some(backend) = &backend {
                follow_backend(graph, configuration, webhooks, backend);
            }
            if !intercepted.is_empty() {
                let reach = reach.get_or_init(|| Reach::new(graph));
                hold_back(graph, configuration, backend.as_ref(), intercepted, reach);
            }
        }
    }
}

/// Many backends exit until their configuration exists, so it waits for them to be ready only where it must.
fn follow_backend(graph: &mut Graph, configuration: &Resource, webhooks: &[Webhook], backend: &Backend) {
    let field = webhooks[0].service();
    let need = Need::new("webhook-backend", format!("it sends requests to {}", backend.name)).preferred().at(field);
    graph.edge(configuration, backend.service_key(), need.clone().usage(Use::Firm));
    for workload in &backend.workloads {
        let need = if webhooks.iter().any(|webhook| webhook.fails_closed() && webhook.intercepts_pods(workload)) {
            Need::new("webhook-backend", "it intercepts the pods of its own backend, which must therefore run first")
                .ready()
                .at(field)
        } else {
            need.clone()
        };
        graph.edge(configuration, workload.resource, need.usage(Use::Loose));
    }
}

fn hold_back(
    graph: &mut Graph,
    configuration: &Resource,
    backend: Option<&Backend>,
    mut held: Vec<&Resource>,
    reach: &Reach,
) {
    let servers = backend.map(Backend::servers).unwrap_or_default();
    let mut roots = vec![configuration];
    if let Some(backend) = backend {
        roots.extend(servers.iter().copied().chain(backend.service).chain(secret_makers(graph.input, backend)));
    }
    let spared = reach.from(&roots);
    held.retain(|resource| !spared.contains(resource.id()));

    // Preferred, since other plugins may know of more that the backend needs.
    let name = configuration.name();
    let need = Need::new("webhook", format!("the webhook {name} intercepts it")).preferred();
    join_unless_earlier(graph, &held, &[configuration], "", &need);
    let group = format!("webhook/{}/{}", configuration.id(), backend.map_or("", |backend| backend.name));
    let need = Need::new("webhook", format!("it answers the webhook {name}, which intercepts this")).preferred();
    join_unless_earlier(graph, &held, &servers, &group, &need.ready());
}

/// A Secret that the backend mounts and the input lacks is often made by a Job beside it.
fn secret_makers<'a>(input: &Input<'a>, backend: &Backend<'a>) -> Vec<&'a Resource> {
    let is_missing = |name: &str| {
        input.find("Secret", Some(backend.namespace), name).is_none()
            && backend.service.and_then(serving_secret) != Some(name)
    };
    let mut mounted = backend.workloads.iter().flat_map(|it| it.template.all("spec.volumes[].secret.secretName"));
    if !mounted.any(|name| is_missing(name.scalar())) {
        return Vec::new();
    }
    input.workloads_in(Some(backend.namespace)).iter().filter(|it| it.runs_once()).map(|it| it.resource).collect()
}

struct Webhook<'a> {
    input: &'a Input<'a>,
    field: Field<'a>,
    namespaces: Selector<'a>,
    objects: Selector<'a>,
}

impl<'a> Webhook<'a> {
    fn read(input: &'a Input<'a>, field: Field<'a>) -> Self {
        let [namespaces, objects] = ["namespaceSelector", "objectSelector"].map(|key| Selector::read(field.get(key)));
        Self { input, field, namespaces, objects }
    }

    fn service(&self) -> Field<'a> {
        self.field.at("clientConfig.service")
    }

    fn fails_closed(&self) -> bool {
        !self.field.get("failurePolicy").is("Ignore")
    }

    /// The objects of the input whose writes, or whose pods, it sees.
    fn intercepted(&self) -> Vec<&'a Resource> {
        let mut found = Vec::new();
        for (&(group, _), kind) in self.input.kinds.iter().filter(|((group, _), _)| *group != kinds::ADMISSION) {
            let Some(first) = kind.objects.first() else { continue };
            let rules = self.rules(group, &kind.plural, first.namespace().is_some());
            if rules.is_empty() {
                continue;
            }
            // A custom object beside the backend that only a wildcard catches may well be its Certificate.
            let by_wildcard = !rules.iter().any(|rule| rule.get("apiGroups").items().any(|it| it.is(group)));
            let spared = self.service().get("namespace").text().filter(|_| by_wildcard && !kinds::is_built_in(first));
            found.extend(kind.objects.iter().filter(|object| {
                (spared.is_none() || object.namespace() != spared)
                    && self.objects.matches(|key| object.label(key))
                    && self.covers_namespace_of(object)
            }));
        }
        if !self.rules("", "pods", true).is_empty() {
            found.extend(self.input.workloads.iter().filter(|it| self.selects_pods(it)).map(|it| it.resource));
        }
        found
    }

    fn intercepts_pods(&self, workload: &Workload) -> bool {
        MADE_FOR_PODS.iter().any(|(group, plural)| !self.rules(group, plural, true).is_empty())
            && self.selects_pods(workload)
    }

    fn selects_pods(&self, workload: &Workload) -> bool {
        self.objects.matches_field(workload.labels()) && self.covers_namespace_of(workload.resource)
    }

    /// Its rules that catch a write of this kind. One that sees only deletions is gone before its backend is.
    fn rules(&self, group: &str, plural: &str, namespaced: bool) -> Vec<Field<'a>> {
        let has = |rule: &Field, list, wanted: &[&str]| {
            rule.get(list).items().any(|it| it.is("*") || wanted.contains(&it.scalar()))
        };
        let with_subresources = format!("{plural}/*");
        let catches = |rule: &Field| {
            has(rule, "operations", &["CREATE", "UPDATE"])
                && has(rule, "apiGroups", &[group])
                && has(rule, "resources", &[plural, "*/*", &with_subresources])
                && !rule.get("scope").is(if namespaced { "Cluster" } else { "Namespaced" })
        };
        self.field.get("rules").items().filter(catches).collect()
    }

    fn covers_namespace_of(&self, object: &Resource) -> bool {
        let own_name = (built_in_kind(object) == "Namespace").then(|| object.name());
        let Some(name) = object.namespace().or(own_name).filter(|_| !self.namespaces.is_empty()) else { return true };
        let namespace =
            ["Namespace", "Project"].iter().find_map(|kind| self.input.find(kind, None, name)).or_else(|| {
                let batch = self.input.batch;
                (!batch.is_offline()).then(|| batch.lookup(Query::new("", "Namespace").named(name)).ok()?.first())?
            });
        self.namespaces.matches(|key| match key {
            "kubernetes.io/metadata.name" => Some(name),
            _ => namespace.and_then(|it| it.label(key).or(it.live().at("metadata.labels").get(key).text())),
        })
    }
}
