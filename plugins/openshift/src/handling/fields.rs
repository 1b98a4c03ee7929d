//! Fields that someone else fills in, and that an update must leave to them.

use orchestrate_sdk::prelude::*;

use super::{leftovers, replicas};
use crate::images;
use crate::kinds::{self, built_in_kind};

const CA_INJECTORS: [&str; 5] = [
    "service.beta.openshift.io/inject-cabundle",
    "service.alpha.openshift.io/inject-cabundle",
    "config.openshift.io/inject-trusted-cabundle",
    "cert-manager.io/inject-ca-from",
    "cert-manager.io/inject-ca-from-secret",
];

pub(super) fn leave(batch: &Batch, handling: &mut Handling) {
    replicas::handle(batch, handling);
    for resource in batch.resources().iter().filter(|resource| resource.intent() == Intent::Present) {
        if resource.has_live() {
            leftovers::handle(resource, handling);
            let starts = start_values(resource);
            if !starts.is_empty() {
                let treatment = Treatment::fields(&FieldRule::StartValue, starts);
                handling.add(resource, treatment, "start-value", "its server or an injector may replace it");
            }
        }
        if built_in_kind(resource) == "ServiceAccount" && resource.desired().get("imagePullSecrets").exists() {
            let treatment =
                Treatment::fields(&FieldRule::AddedItem(pull_secret(resource)), vec!["/imagePullSecrets".into()]);
            handling.add(resource, treatment, "account-pull-secret", "OpenShift adds the Secret for its own registry");
        }
        let released = if kinds::is_workload(resource) && resource.mentions("triggers\"") {
            released(resource)
        } else {
            Vec::new()
        };
        if !released.is_empty() {
            let treatment = Treatment::fields(&FieldRule::Reclaim, released);
            handling.add(resource, treatment, "triggered-image", "the input decides what no trigger sets any more");
        }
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
        if built_in_kind(resource) == "ImageStreamTag" {
            leave(vec!["/metadata/labels".into()], "assigned-field", "a tag has the labels of its stream");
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
            let is_own = live_namespace.is_none() || live_namespace == config.namespace();
            if parameters.at("from.namespace").text().is_none() && is_own {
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

/// What the controller of the live triggers has come to manage. Of this, whatever is left to it still stays.
fn released(workload: &Resource) -> Vec<String> {
    let triggers = images::triggers(workload, workload.live());
    let images = triggers.iter().flat_map(|trigger| &trigger.containers);
    let images = images.map(|it| format!("{}/{}/image", it.parent().pointer(), it.get("name").scalar()));
    let has_list = built_in_kind(workload) == "DeploymentConfig" && !triggers.is_empty();
    images.chain(has_list.then(|| "/spec/triggers".into())).collect()
}

/// How OpenShift names an account's pull Secret. It shortens a long name, and adds a digest.
fn pull_secret(account: &Resource) -> String {
    match account.name() {
        name if name.len() <= 47 => format!("{name}-dockercfg-?????"),
        name => format!("{}-????????-dockercfg-?????", name.get(..38).unwrap_or(name)),
    }
}

/// A server that registers its own webhooks often completes them once it serves.
fn start_values(resource: &Resource) -> Vec<String> {
    let pointers = |paths: &[&str]| Vec::from_iter(paths.iter().map(|path| path.to_string()));
    match built_in_kind(resource) {
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => {
            let webhooks = resource.desired().get("webhooks").items();
            let open = webhooks.map(|webhook| webhook.get("failurePolicy")).filter(|policy| policy.is("Ignore"));
            let mut fields = pointers(&["/webhooks/*/clientConfig/caBundle"]);
            fields.extend(open.map(Field::pointer));
            // AKS and Knative add their own terms to a selector, which is written as a whole.
            let is_extended = |wanted: &Field| {
                let name = wanted.parent().get("name").scalar();
                let live = resource.live().get("webhooks").items().find(|live| live.get("name").is(name));
                live.is_some_and(|live| is_narrower(live.get(wanted.key()), *wanted))
            };
            let selectors =
                ["namespaceSelector", "objectSelector"].map(|key| resource.desired().all(&format!("webhooks[].{key}")));
            fields.extend(selectors.into_iter().flatten().filter(is_extended).map(Field::pointer));
            fields
        }
        "CustomResourceDefinition" if resource.mentions("\"caBundle\"") => {
            pointers(&["/spec/conversion/webhook/clientConfig/caBundle"])
        }
        "APIService" => pointers(&["/spec/caBundle", "/spec/insecureSkipTLSVerify"]),
        _ => Vec::new(),
    }
}

/// Whether a selector has all the terms of another.
fn is_narrower(selector: Field, other: Field) -> bool {
    let has_term = |term: Field| selector.get("matchExpressions").items().any(|it| it.to_value() == term.to_value());
    other.get("matchExpressions").items().all(has_term)
        && other
            .get("matchLabels")
            .entries()
            .all(|(key, value)| selector.get("matchLabels").get(key).is(value.scalar()))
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
        "Service" if resource.mentions("\"clusterIP\"") && !resource.live().at("spec.clusterIP").is("None") => {
            "spec.clusterIP"
        }
        "PersistentVolumeClaim" => "spec.volumeName",
        "ClusterRole" if resource.desired().get("aggregationRule").exists() => return resource.desired().all("rules"),
        _ => return Vec::new(),
    };
    resource.desired().all(path).into_iter().filter(|field| field.is("")).collect()
}
