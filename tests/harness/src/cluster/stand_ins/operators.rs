//! An operator for each CRD that names one. Only while its pod runs do objects become ready, or go.

use serde_json::json;

use super::pass::Pass;
use super::world::World;
use crate::cluster::api::text;

/// On a CRD: the operator's Deployment, as `namespace/name`.
pub(super) const OPERATOR: &str = "stand-in/operator";
const FINALIZER: &str = "stand-in.test/operator";

pub(super) fn run(world: &World, pass: &mut Pass) {
    for definition in world.all("CustomResourceDefinition") {
        let Some((namespace, name)) = definition.annotation(OPERATOR).and_then(|it| it.split_once('/')) else {
            continue;
        };
        let operator = world.get("Deployment", namespace, name);
        if !operator.is_some_and(|it| world.has_ready_pod(namespace, &it["spec"]["selector"]["matchLabels"])) {
            continue;
        }
        let spec = &definition["spec"];
        for object in world.all(&format!("{}.{}", text(&spec["names"]["kind"]), text(&spec["group"]))) {
            if object.is_deleting() {
                if pass.waited(object, "stop", object.delay("stop-after")) {
                    pass.hold(object, FINALIZER, false);
                }
            } else if pass.hold(object, FINALIZER, true) {
                let is_ready = pass.waited(object, "start", object.delay("start-after"));
                let (status, reason) = if is_ready { ("True", "Reconciled") } else { ("False", "Reconciling") };
                let conditions = json!([{"type": "Ready", "status": status, "reason": reason}]);
                pass.set_status(
                    object,
                    json!({"observedGeneration": object["metadata"]["generation"], "conditions": conditions}),
                );
            }
        }
    }
}
