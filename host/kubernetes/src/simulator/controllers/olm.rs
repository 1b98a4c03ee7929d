//! The Operator Lifecycle Manager.

use orchestrate_core::Name;
use orchestrate_core::rules::Gate;
use serde_json::{Value, json};

use super::{Next, Progress, Subject, operators};
use crate::simulator::blame::Obstacle;
use crate::simulator::cluster::Cluster;
use crate::simulator::fields::{beside, condition, filled, set, text};
use crate::simulator::kinds::OLM;
use crate::simulator::timing::Work;

const API_VERSION: &str = "operators.coreos.com/v1alpha1";
const SERVICE_VERSION: &str = "ClusterServiceVersion";

pub(super) fn catalog(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let status = |state: &str| json!({"connectionState": {"lastObservedState": state}});
    if subject.stage > 0 {
        return subject.settle(cluster, status("READY"));
    }
    operators::adopt(cluster, &subject.key)?;
    cluster.set_status(&subject.key, status("CONNECTING"));
    Ok(Next::After(Work::StartPods))
}

pub(super) fn group(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let namespaces = subject.spec().get("targetNamespaces").cloned().unwrap_or_else(|| json!([""]));
    subject.settle(cluster, json!({"namespaces": namespaces}))
}

/// The operator that a Subscription installs.
pub(super) fn installed_by(subscription: &Name, spec: &Value) -> Name {
    let name = filled(&spec["startingCSV"]).map_or_else(|| format!("{}.v1.0.0", text(&spec["name"])), Into::into);
    beside(subscription, OLM, SERVICE_VERSION, &name)
}

/// Resolves, waits for approval where that is asked for (someone gives it), and installs.
pub(super) fn subscription(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let (key, spec) = (&subject.key, subject.spec());
    let operator = installed_by(key, spec);
    let plan = beside(key, OLM, "InstallPlan", &format!("install-{}", key.name));
    let reference =
        json!({"apiVersion": API_VERSION, "kind": plan.kind, "name": plan.name, "namespace": plan.namespace});
    let mut status = json!({"currentCSV": operator.name, "installPlanRef": reference, "state": "UpgradePending"});
    if subject.stage == 0 {
        if let Err(obstacle) = has_catalog(cluster, spec).and_then(|()| has_group(cluster, key)) {
            let pending = condition("InstallPlanPending", true, "InstallCheckFailed", &obstacle.message);
            cluster.set_status(key, json!({"conditions": [pending]}));
            return Err(obstacle);
        }
        let is_manual = spec["installPlanApproval"] == "Manual";
        let phase = if is_manual { "RequiresApproval" } else { "Installing" };
        if !cluster.objects.contains_key(&plan) {
            let terms = json!({"approved": !is_manual, "clusterServiceVersionNames": [operator.name]});
            cluster.insert_child(
                key,
                &plan,
                json!({"apiVersion": API_VERSION, "spec": terms, "status": {"phase": phase}}),
            );
        }
        set(&mut status, &[], "conditions", json!([condition("InstallPlanPending", true, phase, "")]));
        cluster.set_status(key, status);
        return Ok(Next::After(if is_manual { Work::Approve } else { Work::Operate }));
    }
    cluster.edit(&plan.into(), |plan| {
        set(plan, &["spec"], "approved", true);
        set(plan, &["status"], "phase", "Complete");
    });
    // It has no owner: deleting a Subscription leaves its operator running.
    if !cluster.objects.contains_key(&operator) {
        let operator = cluster.insert(&operator, json!({"apiVersion": API_VERSION, "status": {"phase": "Pending"}}));
        cluster.wake(&operator, Work::Notice);
    }
    set(&mut status, &[], "installedCSV", operator.name);
    set(&mut status, &[], "state", "AtLatestKnown");
    subject.settle(cluster, status)
}

pub(super) fn service_version(cluster: &mut Cluster, subject: &Subject) -> Progress {
    let key = &subject.key;
    if subject.stage > 0 {
        cluster.operator_installed = true;
        cluster.kinds_version += 1;
        return subject.settle(cluster, json!({"phase": "Succeeded", "reason": "InstallSucceeded"}));
    }
    if let Err(obstacle) = has_group(cluster, key) {
        cluster.set_status(key, json!({"phase": "Pending", "reason": "NoOperatorGroup", "message": obstacle.message}));
        return Err(obstacle);
    }
    operators::adopt(cluster, key)?;
    cluster.set_status(key, json!({"phase": "Installing", "reason": "InstallWaiting"}));
    Ok(Next::After(Work::StartPods))
}

fn has_catalog(cluster: &Cluster, spec: &Value) -> Result<(), Obstacle> {
    let catalog = Name::new(OLM, "CatalogSource", Some(text(&spec["sourceNamespace"])), text(&spec["source"]));
    if cluster.input.holds(&catalog) && !cluster.works(&catalog) {
        let message = format!("resolution failed: catalog source {} is not healthy", catalog.name);
        return Err(Obstacle::order(&catalog, Gate::Ready, message));
    }
    Ok(())
}

fn has_group(cluster: &Cluster, name: &Name) -> Result<(), Obstacle> {
    let mut groups = cluster.input.held.in_scope(OLM, "OperatorGroup", name.namespace.as_deref());
    match groups.find(|(group, _)| cluster.lacks(group)) {
        Some((group, _)) => {
            Err(Obstacle::order(group, Gate::Exists, "no operator group found that is managing this namespace".into()))
        }
        None => Ok(()),
    }
}
