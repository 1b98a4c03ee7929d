//! What a rollback leaves as it is, since going back would destroy data or be refused.

use orchestrate_sdk::prelude::*;

use crate::claims;
use crate::hooks::{self, Occasion};
use crate::kinds::{built_in_kind, quantity};

const RULE: &str = "one-way-change";

pub(super) fn handle(batch: &Batch, handling: &mut Handling) {
    if hooks::occasion_of(batch) != Occasion::Rollback {
        return;
    }
    for resource in batch.resources().iter().filter(|it| it.intent() == Intent::Present && it.has_live()) {
        if let Some((fields, reason)) = lasting(batch, resource) {
            let pointers = fields.iter().map(|field| field.to_string()).collect();
            handling.add(resource, Treatment::LeaveFields(pointers), RULE, reason);
            handling.add(resource, Treatment::warn(), RULE, reason);
        }
    }
}

fn lasting(context: &Context, resource: &Resource) -> Option<(&'static [&'static str], &'static str)> {
    match built_in_kind(resource) {
        "StatefulSet" if claims::keeps_its_scale(context, resource) => Some((
            &["/spec/replicas", "/spec/ordinals"],
            "it is not scaled back, since that would destroy claims; --destroy-storage allows it",
        )),
        "PersistentVolumeClaim" if has_grown(resource) => {
            Some((&["/spec/resources/requests/storage"], "it keeps its size, since a claim cannot shrink"))
        }
        "CustomResourceDefinition" if stores_a_newer_version(resource) => {
            Some((&["/spec/versions"], "it keeps its versions, since objects may be stored in a newer one"))
        }
        _ => None,
    }
}

fn has_grown(claim: &Resource) -> bool {
    let [wanted, live] =
        [claim.desired(), claim.live()].map(|body| quantity(body.at("spec.resources.requests.storage")));
    wanted.zip(live).is_some_and(|(wanted, live)| live > wanted)
}

/// A converter goes back with the rollback, and could then not read what is stored. That is left to be refused.
fn stores_a_newer_version(definition: &Resource) -> bool {
    let is_declared = |stored: Field| {
        definition.desired().at("spec.versions").items().any(|version| version.get("name").is(stored.scalar()))
    };
    !definition.live().at("spec.conversion.strategy").is("Webhook")
        && !definition.live().at("status.storedVersions").items().all(is_declared)
}
