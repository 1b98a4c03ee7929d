//! Fields that someone else fills in, and that an update must leave to them.

use std::collections::HashSet;

use orchestrate_sdk::prelude::*;

use crate::images;
use crate::kinds::{self, built_in_kind};

const CA_INJECTORS: [&str; 5] = [
    "service.beta.openshift.io/inject-cabundle",
    "service.alpha.openshift.io/inject-cabundle",
    "config.openshift.io/inject-trusted-cabundle",
    "cert-manager.io/inject-ca-from",
    "cert-manager.io/inject-ca-from-secret",
];

/// The kind, namespace and name of something that an autoscaler scales.
type Scaled<'a> = (&'a str, Option<&'a str>, &'a str);

pub(super) fn leave(batch: &Batch, handling: &mut Handling) {
    let applied = || batch.resources().iter().filter(|resource| resource.intent() == Intent::Present);
    let scaled: HashSet<_> = applied().filter_map(scale_target).collect();
    for resource in applied() {
        let mut leave = |pointers: Vec<String>, rule, reason| {
            if !pointers.is_empty() {
                handling.add(resource, Treatment::LeaveFields(pointers), rule, reason);
            }
        };
        let pointers = |fields: Vec<Field>| fields.into_iter().map(Field::pointer).collect();
        // Both kinds of trigger end their key so, and most workloads then need no parsing.
        if kinds::is_workload(resource) && resource.mentions("triggers\"") {
            leave(pointers(triggered_images(resource)), "triggered-image", "an image trigger sets it");
        }
        if matches!(built_in_kind(resource), "DeploymentConfig" | "BuildConfig") {
            leave(trigger_records(resource), "triggered-image", "a trigger records what it last did");
        }
        if scaled.contains(&identity(resource)) || is_scaled_from_outside(batch, resource) {
            leave(pointers(resource.desired().all("spec.replicas")), "autoscaled-replicas", "an autoscaler sets it");
        }
        leave(pointers(ca_bundles(resource)), "ca-bundle", "the CA bundle is injected");
        leave(pointers(assigned(resource)), "assigned-field", "the input leaves it blank for the cluster to fill");
    }
}

/// The input lacks these, but a list of triggers is written as a whole, and a trigger that forgets fires again.
fn trigger_records(config: &Resource) -> Vec<String> {
    let mut pointers = Vec::new();
    for (index, trigger) in config.desired().at("spec.triggers").items().enumerate() {
        for (key, record) in [("imageChangeParams", "lastTriggeredImage"), ("imageChange", "lastTriggeredImageID")] {
            let parameters = trigger.get(key);
            if !parameters.exists() {
                continue;
            }
            pointers.push(format!("{}/{record}", parameters.pointer()));
            let live_namespace = config.live().at(&format!("spec.triggers.{index}.{key}.from.namespace")).text();
            if parameters.at("from.namespace").text().is_none() && live_namespace == config.namespace() {
                pointers.push(format!("{}/from/namespace", parameters.pointer()));
            }
        }
    }
    pointers
}

fn triggered_images(workload: &Resource) -> Vec<Field<'_>> {
    let triggers = images::triggers(workload, workload.desired());
    let containers = triggers.iter().flat_map(|trigger| {
        trigger.containers.iter().filter(|&&container| trigger.automatic || images::has_blank_image(container))
    });
    containers.map(|container| container.get("image")).filter(|image| image.exists()).collect()
}

fn identity(resource: &Resource) -> Scaled<'_> {
    (resource.kind(), resource.namespace(), resource.name())
}

fn scale_target(scaler: &Resource) -> Option<Scaled<'_>> {
    let scales = scaler.is("autoscaling", "HorizontalPodAutoscaler") || scaler.is("keda.sh", "ScaledObject");
    let target = scales.then(|| scaler.body().at("spec.scaleTargetRef"))?;
    Some((target.get("kind").text().unwrap_or("Deployment"), scaler.namespace(), target.get("name").text()?))
}

/// An autoscaler that the input does not hold, as `oc autoscale` makes.
fn is_scaled_from_outside(batch: &Batch, workload: &Resource) -> bool {
    let replicas = |body: Field| body.at("spec.replicas").integer();
    let differs = || replicas(workload.desired()).is_some_and(|wanted| Some(wanted) != replicas(workload.live()));
    if !(kinds::is_workload(workload) && workload.has_live() && differs()) {
        return false;
    }
    let scalers = batch.lookup(Query::new("autoscaling", "HorizontalPodAutoscaler").within(workload.namespace()));
    let is_removed = |scaler: &Resource| {
        batch.of_kind("autoscaling", "HorizontalPodAutoscaler").any(|own| identity(own) == identity(scaler))
    };
    scalers.is_ok_and(|scalers| {
        scalers.found().iter().any(|it| scale_target(it) == Some(identity(workload)) && !is_removed(it))
    })
}

fn ca_bundles(resource: &Resource) -> Vec<Field<'_>> {
    let is_injected = || CA_INJECTORS.iter().any(|key| resource.annotation(key).or(resource.label(key)).is_some());
    let path = match built_in_kind(resource) {
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => "webhooks[].clientConfig.caBundle",
        "CustomResourceDefinition" if resource.mentions("\"caBundle\"") => {
            "spec.conversion.webhook.clientConfig.caBundle"
        }
        "APIService" => "spec.caBundle",
        "ConfigMap" if is_injected() => {
            let bundles = ["service-ca.crt", "ca-bundle.crt"].map(|key| resource.desired().get("data").get(key));
            return bundles.into_iter().filter(|bundle| bundle.exists()).collect();
        }
        _ => return Vec::new(),
    };
    // `Cg==` is a line feed, the placeholder of generated manifests.
    resource
        .desired()
        .all(path)
        .into_iter()
        .filter(|bundle| is_injected() || bundle.is("") || bundle.is("Cg=="))
        .collect()
}

fn assigned(resource: &Resource) -> Vec<Field<'_>> {
    let path = match built_in_kind(resource) {
        "Route" => "spec.host",
        "Service" if resource.mentions("\"clusterIP\"") => "spec.clusterIP",
        "PersistentVolumeClaim" => "spec.volumeName",
        "ClusterRole" if resource.desired().get("aggregationRule").exists() => return resource.desired().all("rules"),
        _ => return Vec::new(),
    };
    resource.desired().all(path).into_iter().filter(|field| field.is("")).collect()
}
