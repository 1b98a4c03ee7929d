//! Live fields that the input lacks: those that stay all the same, and those that the server would not let go.

use orchestrate_sdk::prelude::*;

use crate::keep;
use crate::kinds::{self, built_in_kind, metadata_pointer};

/// What `kubectl scale` and `kubectl rollout` set, and their likes on other kinds.
const OPERATED: [(&str, &str); 4] = [
    ("\"replicas\"", "/spec/replicas"),
    ("\"f:paused\"", "/spec/paused"),
    ("\"f:suspend\"", "/spec/suspend"),
    ("/restartedAt\"", "/spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt"),
];

/// How a file tells Flux to leave what people have added.
const MERGED: [(&str, &str); 2] =
    [("kustomize.toolkit.fluxcd.io/ssa", "merge"), ("helm.toolkit.fluxcd.io/driftDetection", "disabled")];

pub(super) fn handle(resource: &Resource, handling: &mut Handling) {
    let mut add = |field_rule, fields: Vec<String>, rule, reason| {
        if !fields.is_empty() {
            handling.add(resource, Treatment::fields(&field_rule, fields), rule, reason);
        }
    };
    let these = |fields: &[&str]| fields.iter().map(|field| field.to_string()).collect();
    if kinds::is_workload(resource) || !kinds::is_built_in(resource) {
        let operated = OPERATED.iter().filter(|(word, _)| resource.mentions(word)).map(|(_, field)| field.to_string());
        add(FieldRule::ByHand, operated.collect(), "operated-field", "scaling, pausing and restarting are not undone");
    }
    let says = |(key, value): &(&str, &str)| {
        resource.annotation(key).or(resource.label(key)).is_some_and(|it| it.eq_ignore_ascii_case(value))
    };
    if MERGED.iter().any(says) {
        add(FieldRule::ByHand, these(&["/*"]), "apply-option", "it asks Flux to leave what people add");
    }
    let marks = keep::marker_keys().filter(|key| resource.mentions(key));
    let marks = marks.flat_map(|key| ["annotations", "labels"].map(|map| metadata_pointer(map, key)));
    add(FieldRule::Inherited, marks.collect(), "inherited-field", "a keep mark outlasts whoever set it");

    let has = |path| resource.desired().at(path).entries().next().is_some();
    let (holder, contents) = ("the input only declares it, and others fill it", these(&["/data", "/binaryData"]));
    match built_in_kind(resource) {
        "Secret" if !has("data") && !has("stringData") => {
            add(FieldRule::Inherited, contents, "inherited-field", holder)
        }
        "ConfigMap" if !has("data") && !has("binaryData") => add(FieldRule::ByHand, contents, "operated-field", holder),
        "ImageStream" => add(FieldRule::ByHand, these(&["/spec/tags"]), "operated-field", "`oc tag` promotes images"),
        "PersistentVolume" => add(FieldRule::Inherited, these(&["/spec/claimRef"]), "inherited-field", "it is bound"),
        "PersistentVolumeClaim" => {
            let binding = these(&["/spec/volumeName", "/spec/storageClassName"]);
            add(FieldRule::Inherited, binding, "inherited-field", "a claim that names no volume or class takes any");
        }
        "Route" if !resource.desired().at("spec.host").exists() && has_our_host(resource) => {
            let reason = "only a new Route gets a host of the cluster's choice";
            add(FieldRule::Immutable, these(&["/spec/host"]), "restored-field", reason);
        }
        "Service" => {
            let [wanted, live] = [resource.desired(), resource.live()].map(|body| body.get("spec"));
            let is_headless = |spec: Field| spec.get("clusterIP").is("None") || spec.at("clusterIPs.0").is("None");
            if wanted.get("type").is("ExternalName") {
                return;
            }
            // The server would keep a dropped `None`, and may panic over a new one.
            if live.get("clusterIP").text().is_some() && is_headless(live) != is_headless(wanted) {
                let reason = "only a new Service can be headless or cease to be";
                add(FieldRule::Immutable, these(&["/spec/clusterIP"]), "restored-field", reason);
            }
            let takes_any_family = is_headless(wanted) && !has("spec.selector");
            let policy = if takes_any_family { "RequireDualStack" } else { "SingleStack" };
            if wanted.get("ipFamilyPolicy").text().is_none() && !live.get("ipFamilyPolicy").is(policy) {
                let field = these(&["/spec/ipFamilyPolicy"]);
                add(FieldRule::Reset(policy.into()), field, "restored-field", "it would keep its former policy");
            }
        }
        _ => {}
    }
}

/// Whether an earlier version of the input chose the host, which the server would keep.
fn has_our_host(route: &Resource) -> bool {
    let metadata = route.live().get("metadata");
    let is_ours = |entry: Field| entry.get("manager").is("orchestrate") && entry.at("fieldsV1.f:spec.f:host").exists();
    metadata.get("managedFields").items().any(is_ours)
        && !metadata.get("annotations").get("openshift.io/host.generated").is("true")
}
