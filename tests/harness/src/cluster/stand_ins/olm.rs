//! The Operator Lifecycle Manager: a Subscription gets an InstallPlan, which brings CRDs and a CSV, which runs pods.

use serde_json::{Value, json};

use super::operators::OPERATOR;
use super::pass::Pass;
use super::world::{Object, World};
use crate::cluster::api::{items, text};
use crate::cluster::definitions::minimal;

const API_VERSION: &str = "operators.coreos.com/v1alpha1";

pub(super) fn run(world: &World, pass: &mut Pass) {
    for source in world.living("CatalogSource") {
        pass.set_status(source, json!({"connectionState": {"lastObservedState": "READY"}}));
    }
    for group in world.living("OperatorGroup") {
        let status = json!({"namespaces": [group.namespace()], "lastUpdated": pass.since(group, "seen")});
        pass.set_status(group, status);
    }
    for subscription in world.living("Subscription") {
        let mut status = subscribe(world, pass, subscription);
        status["lastUpdated"] = json!(pass.since(subscription, "seen"));
        pass.set_status(subscription, status);
    }
    for version in world.living("ClusterServiceVersion") {
        let (phase, reason, message) = install(world, pass, version);
        pass.set_status(version, json!({"phase": phase, "reason": reason, "message": message}));
    }
}

fn subscribe(world: &World, pass: &mut Pass, subscription: &Object) -> Value {
    let (namespace, package) = (subscription.namespace(), text(&subscription["spec"]["name"]));
    let Some(kinds) = world.get("ConfigMap", "stand-ins", package).and_then(|entry| entry.annotation("stand-in/kinds"))
    else {
        let message = format!("constraints not satisfiable: no operators found in package {package}");
        let condition = json!({"type": "ResolutionFailed", "status": "True", "reason": "ConstraintsNotSatisfiable", "message": message});
        return json!({"conditions": [condition]});
    };
    let version = format!("{package}.v1.0.0");
    let Some(plan) = world.get("InstallPlan", namespace, &format!("install-{package}")) else {
        pass.create("installplans", install_plan(subscription, package, &version));
        return json!({});
    };
    let reference =
        json!({"apiVersion": API_VERSION, "kind": "InstallPlan", "namespace": namespace, "name": plan.name()});
    let pending = |reason: &str| {
        let condition = json!({"type": "InstallPlanPending", "status": "True", "reason": reason});
        json!({"state": "UpgradePending", "currentCSV": version, "installPlanRef": reference, "conditions": [condition]})
    };
    if plan["spec"]["approved"] != true {
        pass.set_status(plan, json!({"phase": "RequiresApproval", "catalogSources": []}));
        return pending("RequiresApproval");
    }
    if plan["status"]["phase"] != "Complete" {
        let is_done = operator_groups(world, namespace) == 1 && unpack(world, pass, subscription, kinds, &version);
        pass.set_status(plan, json!({"phase": if is_done { "Complete" } else { "Installing" }, "catalogSources": []}));
        return pending("Installing");
    }
    json!({"state": "AtLatestKnown", "currentCSV": version, "installedCSV": version, "installPlanRef": reference, "conditions": []})
}

fn install_plan(subscription: &Object, package: &str, version: &str) -> Value {
    let approval = subscription["spec"]["installPlanApproval"].as_str().unwrap_or("Automatic");
    json!({
        "apiVersion": API_VERSION, "kind": "InstallPlan",
        "metadata": {"name": format!("install-{package}"), "namespace": subscription.namespace(), "ownerReferences": subscription.as_owner()},
        "spec": {"approval": approval, "approved": approval == "Automatic", "clusterServiceVersionNames": [version]},
    })
}

/// Creates the package's CRDs and its CSV, which nothing owns, and returns whether they are all there.
fn unpack(world: &World, pass: &mut Pass, subscription: &Object, kinds: &str, version: &str) -> bool {
    if !pass.waited(subscription, "start", subscription.delay("start-after")) {
        return false;
    }
    let (namespace, package) = (subscription.namespace(), text(&subscription["spec"]["name"]));
    let before = pass.writes.len();
    let mut owned = Vec::new();
    for (api_version, kind) in kinds.split(' ').filter_map(|kind| kind.rsplit_once('/')) {
        let mut definition = minimal(api_version, kind);
        definition["metadata"]["annotations"][OPERATOR] = json!(format!("{namespace}/{package}"));
        owned.push(json!({"name": definition["metadata"]["name"], "kind": kind, "version": definition["spec"]["versions"][0]["name"]}));
        if world.get("CustomResourceDefinition", "", text(&definition["metadata"]["name"])).is_none() {
            pass.create("customresourcedefinitions", definition);
        }
    }
    if world.get("ClusterServiceVersion", namespace, version).is_none() {
        let template = json!({
            "metadata": {"labels": {"operator": package}, "annotations": subscription.steering()},
            "spec": {"containers": [{"name": "operator", "image": package}]},
        });
        let deployment = json!({"name": package, "spec": {"selector": {"matchLabels": {"operator": package}}, "template": template}});
        let install = json!({"strategy": "deployment", "spec": {"deployments": [deployment]}});
        let csv = json!({
            "apiVersion": API_VERSION, "kind": "ClusterServiceVersion", "metadata": {"name": version, "namespace": namespace},
            "spec": {"displayName": package, "install": install, "customresourcedefinitions": {"owned": owned}},
        });
        pass.create("clusterserviceversions", csv);
    }
    pass.writes.len() == before
}

fn install(world: &World, pass: &mut Pass, version: &Object) -> (&'static str, &'static str, &'static str) {
    match operator_groups(world, version.namespace()) {
        0 => return ("Failed", "NoOperatorGroup", "csv in namespace with no operatorgroups"),
        1 => {}
        _ => return ("Failed", "TooManyOperatorGroups", "csv created in namespace with multiple operatorgroups"),
    }
    let mut is_running = true;
    for wanted in items(&version["spec"]["install"]["spec"]["deployments"]) {
        let live = world.get("Deployment", version.namespace(), text(&wanted["name"]));
        is_running &= live.is_some_and(|deployment| deployment["status"]["availableReplicas"].as_u64() > Some(0));
        if live.is_none() {
            let metadata = json!({"name": wanted["name"], "namespace": version.namespace(), "ownerReferences": version.as_owner()});
            pass.create(
                "deployments",
                json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": wanted["spec"]}),
            );
        }
    }
    if is_running {
        ("Succeeded", "InstallSucceeded", "install strategy completed with no errors")
    } else {
        ("Installing", "InstallWaiting", "installing: waiting for deployment to become ready")
    }
}

fn operator_groups(world: &World, namespace: &str) -> usize {
    world.all("OperatorGroup").filter(|group| group.namespace() == namespace).count()
}
