//! `deletion-policy: abandon` deletes the object and leaves the cloud resource.

use orchestrate_sdk::prelude::*;

use crate::{annotation, product};

fn abandons(body: Field) -> bool {
    annotation(body, "deletion-policy").is("abandon")
}

/// The controller reads the live object, whatever the file says.
fn is_abandoned(resource: &Resource) -> bool {
    abandons(if resource.has_live() { resource.live() } else { resource.desired() })
}

pub(crate) fn review(resource: &Resource) -> Option<Ruling> {
    product(resource)?;
    if is_abandoned(resource) {
        return Some(Ruling::delete("abandon", "only the object is deleted; the cloud resource is abandoned"));
    }
    let reason = "the file says to abandon the cloud resource, but the live object does not, so deleting it \
                  would destroy the resource; apply the annotation first";
    abandons(resource.desired()).then(|| Ruling::refuse("abandon", reason))
}

/// An abandoned resource goes on using what it used.
pub(crate) fn left_in_use(user: &Resource, used: &Resource) -> Option<Finding> {
    let both_go = user.intent() != Intent::Present && used.intent() != Intent::Present;
    // An enabled API is abandoned so that it stays on while the project lasts, and holds nothing.
    (both_go && is_abandoned(user) && !is_abandoned(used) && user.kind() != "Service").then(|| {
        let outcome = match used.kind() {
            "Project" => "would be destroyed with this project",
            _ => "goes on using this, so the cloud may refuse to delete it",
        };
        Finding::warn(used, "abandon", format!("{} is abandoned and {outcome}; abandon it too", user.id()))
    })
}
