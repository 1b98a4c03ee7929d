//! Binds pods to the one node, once their claims are bound.

use serde_json::json;

use super::pass::Pass;
use super::world::{Object, World};
use crate::cluster::api::{items, text};

const NODE: &str = "stand-in";
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

pub(super) fn run(world: &World, pass: &mut Pass) {
    for pod in world.living("Pod").filter(|pod| pod["spec"]["nodeName"].is_null()) {
        let claims = match claims_of(world, pod) {
            Ok(claims) => claims,
            Err(obstacle) => {
                let message = format!("0/1 nodes are available: {obstacle}.");
                let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message,
                    "lastTransitionTime": pass.since(pod, "unschedulable")});
                pass.set_status(pod, json!({"conditions": [condition]}));
                pass.warn(pod, "FailedScheduling", &message);
                continue;
            }
        };
        let unbound: Vec<_> = claims.into_iter().filter(|claim| claim["status"]["phase"] != "Bound").collect();
        for claim in &unbound {
            pass.patch(claim, json!({"metadata": {"annotations": {SELECTED_NODE: NODE}}}));
        }
        if unbound.is_empty() {
            let binding = json!({"metadata": {"name": pod.name(), "uid": pod.uid()}, "target": {"name": NODE}});
            pass.send("POST", &format!("{}/binding", pod.path), binding);
        }
    }
}

/// The pod's claims, or what keeps it off the node.
fn claims_of<'a>(world: &'a World, pod: &Object) -> Result<Vec<&'a Object>, String> {
    if world.get("Node", "", NODE).is_some_and(|node| !node.has_labels(&pod["spec"]["nodeSelector"])) {
        return Err("1 node(s) didn't match Pod's node affinity/selector".into());
    }
    let names =
        items(&pod["spec"]["volumes"]).iter().filter_map(|it| it["persistentVolumeClaim"]["claimName"].as_str());
    let usable = |name| {
        let claim = world.get("PersistentVolumeClaim", pod.namespace(), name);
        let claim = claim.ok_or_else(|| format!("persistentvolumeclaim \"{name}\" not found"))?;
        let class = world.get("StorageClass", "", text(&claim["spec"]["storageClassName"]));
        if claim.is_deleting() {
            Err(format!("persistentvolumeclaim \"{name}\" is being deleted"))
        } else if claim["status"]["phase"] == "Bound"
            || class.is_some_and(|it| it["volumeBindingMode"] == "WaitForFirstConsumer")
        {
            Ok(claim)
        } else {
            Err("pod has unbound immediate PersistentVolumeClaims".into())
        }
    };
    names.map(usable).collect()
}
