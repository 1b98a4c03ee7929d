//! The objects for which a run may have to start what OpenShift does not.

use orchestrate_sdk::prelude::*;

use crate::kinds::built_in_kind;

pub(super) fn handle(resource: &Resource, handling: &mut Handling) {
    let (rule, reason) = match built_in_kind(resource) {
        "BuildConfig" if resource.has_live() => ("start-build", "OpenShift starts no build for an edit or a failure"),
        "DeploymentConfig" if resource.has_live() => ("retry-rollout", "OpenShift does not retry a failed rollout"),
        "ImageStream" | "ImageStreamTag" => ("retry-import", "OpenShift tries only once to fill a tag"),
        _ => return,
    };
    handling.add(resource, Treatment::may_request(), rule, reason);
}
