//! Claims and volumes.

use orchestrate_core::Name;
use orchestrate_core::rules::Gate;
use serde_json::{Value, json};

use super::{Next, Progress, Subject};
use crate::simulator::blame::Obstacle;
use crate::simulator::cluster::Cluster;
use crate::simulator::fields::{annotation, beside, filled, items, set, text};
use crate::simulator::input::Key;
use crate::simulator::kinds::{BATCH, CLAIM, STORAGE};
use crate::simulator::pods;
use crate::simulator::timing::Work;

pub(in crate::simulator) const DEFAULT_CLASS: &str = "storageclass.kubernetes.io/is-default-class";

/// Bounds the cost of a slip in `replicas`.
const MOST_REPLICAS: usize = 1_000;

pub(in crate::simulator) fn is_default(class: &Value) -> bool {
    annotation(class, DEFAULT_CLASS) == Some("true")
}

pub(super) fn fill_in(cluster: &Cluster, claim: &mut Value) {
    let default = cluster.objects.of_kind(STORAGE, "StorageClass").find(|(_, class)| is_default(class.body.value()));
    if let Some((class, _)) = default.filter(|_| claim["spec"]["storageClassName"].is_null()) {
        set(claim, &["spec"], "storageClassName", &*class.name);
    }
}

pub(super) fn claim(cluster: &mut Cluster, subject: &Subject) -> Progress {
    if subject.stage > 0 {
        let capacity = &subject.spec()["resources"]["requests"];
        return subject.settle(cluster, json!({"phase": "Bound", "capacity": capacity}));
    }
    let volume = filled(&subject.spec()["volumeName"]).map(|name| Name::new("", "PersistentVolume", None, name));
    let class = filled(&subject.spec()["storageClassName"]).map(|name| Name::new(STORAGE, "StorageClass", None, name));
    if let Some(source) = volume.as_ref().or(class.as_ref()).filter(|source| cluster.lacks(source)) {
        return Err(Obstacle::until(source, format!("{source} not found")));
    }
    let class = class.and_then(|class| cluster.objects.get(&class));
    let is_late = class.is_some_and(|class| class.body.value()["volumeBindingMode"] == "WaitForFirstConsumer");
    if is_late && volume.is_none() && !cluster.objects[&subject.key].scheduled {
        return Ok(Next::Rest);
    }
    Ok(Next::After(Work::Provision))
}

pub(super) fn volume(cluster: &mut Cluster, subject: &Subject) -> Progress {
    subject.settle(cluster, json!({"phase": "Available"}))
}

/// Makes and removes the claims of a StatefulSet whose retention policy can destroy them.
pub(super) fn keep_claims(cluster: &mut Cluster, subject: &Subject) {
    let (spec, key) = (subject.spec(), &subject.key);
    let deletes = |when: &str| spec["persistentVolumeClaimRetentionPolicy"][when] == "Delete";
    let start = spec["ordinals"]["start"].as_i64().unwrap_or(0);
    let ordinals = start..start.saturating_add(spec["replicas"].as_i64().unwrap_or(1));
    for template in
        items(&spec["volumeClaimTemplates"]).iter().filter(|_| deletes("whenScaled") || deletes("whenDeleted"))
    {
        let stem = format!("{}-{}-", text(&template["metadata"]["name"]), key.name);
        for ordinal in ordinals.clone().take(MOST_REPLICAS) {
            let name = beside(key, "", CLAIM, &format!("{stem}{ordinal}"));
            if cluster.objects.contains_key(&name) || cluster.lacks(&name) {
                continue;
            }
            let mut metadata = json!({"labels": {}, "annotations": template["metadata"]["annotations"]});
            for labels in [&template["metadata"]["labels"], &spec["selector"]["matchLabels"]] {
                labels
                    .as_object()
                    .into_iter()
                    .flatten()
                    .for_each(|(key, value)| metadata["labels"][key] = value.clone());
            }
            let claim = json!({"apiVersion": "v1", "metadata": metadata, "spec": template["spec"], "status": {"phase": "Bound"}});
            let claim = if deletes("whenDeleted") {
                cluster.insert_child(key, &name, claim)
            } else {
                cluster.insert(&name, claim)
            };
            cluster.object_mut(&claim).working = true;
        }
        let is_surplus = |claim: &Key| {
            let ordinal = claim.name.strip_prefix(&stem).and_then(|ordinal| ordinal.parse::<i64>().ok());
            deletes("whenScaled") && ordinal.is_some_and(|ordinal| !ordinals.contains(&ordinal))
        };
        let claims = cluster.objects.in_scope("", CLAIM, key.namespace.as_deref()).map(|(claim, _)| claim.clone());
        Vec::from_iter(claims.filter(is_surplus)).iter().for_each(|claim| cluster.remove(claim));
    }
}

/// The scheduler's part: a pod gets a node once all its claims are there and bound, and it is what binds late ones.
pub(super) fn attach(cluster: &mut Cluster, workload: &Name, pod: &Value) -> Result<(), Obstacle> {
    pods::claims(workload, pod).try_for_each(|claim| pods::has(cluster, &claim))?;
    let mut outcome = Ok(());
    for name in pods::claims(workload, pod) {
        let Some((key, claim)) = cluster.objects.get_key_value(&name) else { continue };
        if claim.deleting {
            let message = format!("persistentvolumeclaim \"{}\" is being deleted", name.name);
            return Err(Obstacle::order(&name, Gate::Exists, message));
        }
        if !claim.working {
            let key = key.clone();
            if !std::mem::replace(&mut cluster.object_mut(&key).scheduled, true) {
                cluster.wake(&key, Work::Notice);
            }
            outcome = Err(Obstacle::natural(format!("persistentvolumeclaim \"{}\" is not bound yet", name.name)));
        }
    }
    outcome
}

pub(super) fn release_claim(cluster: &Cluster, claim: &Key) -> Result<(), Obstacle> {
    let namespace = claim.namespace.as_deref();
    let workloads = pods::servers(&cluster.objects, namespace).chain(cluster.objects.in_scope(BATCH, "Job", namespace));
    for (key, workload) in workloads.filter(|(_, workload)| workload.scheduled) {
        if pods::claims(key, pods::template(key, workload.body.value())).any(|used| used == **claim) {
            let message = format!("kubernetes.io/pvc-protection holds the claim while the pods of {key} use it");
            return Err(Obstacle::order(key, Gate::Gone, message));
        }
    }
    Ok(())
}

pub(super) fn release_volume(cluster: &Cluster, volume: &Key) -> Result<(), Obstacle> {
    let mut claims = cluster.objects.of_kind("", CLAIM);
    match claims.find(|(_, claim)| claim.body.value()["spec"]["volumeName"] == *volume.name) {
        Some((claim, _)) => {
            let message = format!("kubernetes.io/pv-protection holds the volume while {claim} is bound to it");
            Err(Obstacle::order(claim, Gate::Gone, message))
        }
        None => Ok(()),
    }
}
