//! Config Connector and the cloud behind it, which refuses to delete what is in use.
//!
//! Each refusal leaves an Event with the reason `DeleteFailed`.

use std::time::Duration;

use serde_json::{Value, json};

use super::pass::Pass;
use super::world::{Object, World};
use crate::cluster::api::{items, text};

pub(super) const GROUPS: &str = ".cnrm.cloud.google.com";
/// On a CRD: a line of `FIELD KIND` for each reference. Without a kind, the reference names its own.
pub(crate) const REFERENCES: &str = "stand-in/references";
const FINALIZER: &str = "cnrm.cloud.google.com/finalizer";
/// Long enough that deleting everything at once finds things still in use.
const TIME_TO_DELETE: Duration = Duration::from_millis(200);

struct Resource<'a> {
    object: &'a Object,
    /// Kind, namespace and name.
    uses: Vec<[&'a str; 3]>,
}

impl Resource<'_> {
    fn key(&self) -> [&str; 3] {
        [text(&self.object["kind"]), self.object.namespace(), self.object.name()]
    }

    fn reason(&self) -> &str {
        text(&self.object["status"]["conditions"][0]["reason"])
    }

    fn is_in_the_cloud(&self) -> bool {
        matches!(self.reason(), "UpToDate" | "Updating" | "Deleting" | "DeleteFailed")
    }
}

pub(super) fn run(world: &World, pass: &mut Pass) {
    let resources = resources(world);
    for resource in &resources {
        let object = resource.object;
        let outcome =
            if object.is_deleting() { delete(pass, resource, &resources) } else { create(pass, resource, &resources) };
        if let Some((reason, message)) = outcome {
            let condition = json!({"type": "Ready", "status": if reason == "UpToDate" { "True" } else { "False" },
                "reason": reason, "message": message, "lastTransitionTime": pass.since(object, reason)});
            pass.set_status(
                object,
                json!({"observedGeneration": object["metadata"]["generation"], "conditions": [condition]}),
            );
        }
    }
}

fn create(pass: &mut Pass, resource: &Resource, all: &[Resource]) -> Option<(&'static str, String)> {
    if !pass.hold(resource.object, FINALIZER, true) {
        return None;
    }
    for key @ [kind, namespace, name] in &resource.uses {
        match all.iter().find(|other| other.key() == *key) {
            None => return Some(("DependencyNotFound", format!("reference {kind} {namespace}/{name} is not found"))),
            Some(other) if other.reason() != "UpToDate" => {
                return Some(("DependencyNotReady", format!("reference {kind} {namespace}/{name} is not ready")));
            }
            Some(_) => {}
        }
    }
    Some(match pass.waited(resource.object, "start", resource.object.delay("start-after")) {
        true => ("UpToDate", "The resource is up to date".into()),
        false => ("Updating", "Update in progress".into()),
    })
}

fn delete(pass: &mut Pass, resource: &Resource, all: &[Resource]) -> Option<(&'static str, String)> {
    let object = resource.object;
    let is_abandoned = object.annotation("cnrm.cloud.google.com/deletion-policy") == Some("abandon");
    if !is_abandoned && resource.is_in_the_cloud() {
        if let Some(user) = all.iter().find(|other| other.is_in_the_cloud() && other.uses.contains(&resource.key())) {
            let message = format!(
                "Delete call failed: {} is already being used by {}",
                resource.key().join("/"),
                user.key().join("/")
            );
            pass.warn(object, "DeleteFailed", &message);
            return Some(("DeleteFailed", message));
        }
        if !pass.waited(object, "stop", object.delay("stop-after").or(Some(TIME_TO_DELETE))) {
            return Some(("Deleting", "Deletion in progress".into()));
        }
    }
    pass.hold(object, FINALIZER, false);
    None
}

fn resources(world: &World) -> Vec<Resource<'_>> {
    let mut resources = Vec::new();
    for definition in world.all("CustomResourceDefinition").filter(|it| it.name().ends_with(GROUPS)) {
        let spec = &definition["spec"];
        let fields: Vec<_> =
            definition.annotation(REFERENCES).unwrap_or_default().lines().filter_map(|it| it.split_once(' ')).collect();
        for object in world.all(&format!("{}.{}", text(&spec["names"]["kind"]), text(&spec["group"]))) {
            let uses = fields.iter().flat_map(|&(field, kind)| {
                values_at(object, field).into_iter().filter_map(move |reference| {
                    let namespace = reference["namespace"].as_str().unwrap_or(object.namespace());
                    Some([reference["kind"].as_str().unwrap_or(kind), namespace, reference["name"].as_str()?])
                })
            });
            // Secrets are read once, and the cloud knows nothing of them.
            resources.push(Resource { object, uses: uses.filter(|[kind, ..]| *kind != "Secret").collect() });
        }
    }
    resources
}

/// Follows a path such as `spec.attachedDisk[].sourceDiskRef`.
fn values_at<'a>(root: &'a Value, path: &str) -> Vec<&'a Value> {
    path.split('.').fold(vec![root], |values, step| match step.strip_suffix("[]") {
        Some(list) => values.into_iter().flat_map(|value| items(&value[list])).collect(),
        None => values.into_iter().filter_map(|value| value.get(step)).collect(),
    })
}
