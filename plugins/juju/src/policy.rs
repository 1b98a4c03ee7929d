//! What is wrong with the input, or with running it against this model.

use orchestrate_sdk::prelude::*;

use crate::inventory::{Inventory, application_of, is_existing, is_going, texts};
use crate::{limits, placement, replacement, workload};

pub(crate) fn check(batch: &Batch, findings: &mut Findings) {
    let inventory = Inventory::new(batch);
    let mut found = Vec::new();
    for resource in batch.resources() {
        found.extend(expected_status(resource));
        match (resource.kind(), is_going(resource)) {
            ("application", false) => found.extend(sizing(resource)),
            ("unit", true) => found.extend(absent_unit(resource, &inventory)),
            _ => {}
        }
        found.extend(replacement::refusal(resource, batch, &inventory));
        if !is_going(resource) && !is_existing(resource) {
            found.extend(limits::check(resource, batch));
        }
    }
    placement::check(batch, &inventory, &mut found);
    model_type(batch, &mut found);
    found.into_iter().for_each(|finding| findings.add(finding));
}

fn expected_status(resource: &Resource) -> Option<Finding> {
    resource.annotation(workload::EXPECT_STATUS)?;
    let message = if resource.kind() != "application" {
        "expect-status belongs on an application".to_owned()
    } else {
        let unknown = workload::expected(resource).find(|status| !workload::STATUSES.contains(status))?;
        format!("expect-status is `{unknown}`, which is none of {}", workload::STATUSES.join(", "))
    };
    Some(Finding::deny(resource, "annotations", message))
}

fn sizing(application: &Resource) -> Option<Finding> {
    let set: Vec<_> = texts(application.desired().get("sized-by")).collect();
    if set.contains(&"machines") && set.len() > 1 {
        let others: Vec<_> = set.into_iter().filter(|name| *name != "machines").collect();
        let message = format!(
            "{} sets machines together with {}; machines alone gives one unit on each machine",
            application.name(),
            others.join(" and ")
        );
        return Some(Finding::deny(application, "machines-exclusive", message));
    }
    let message = "placement is deprecated, and the provider's 1.0 has dropped it; `orchestrate migrate` rewrites it \
                   to machines";
    set.contains(&"placement").then(|| Finding::warn(application, "placement-deprecated", message))
}

fn absent_unit(unit: &Resource, inventory: &Inventory) -> Option<Finding> {
    let application = inventory.find("application", application_of(unit))?;
    let message =
        "a unit's number is only its place in the input; lower the application's count or change its machines";
    (unit.has_desired() && !is_going(application)).then(|| Finding::deny(unit, "annotations", message))
}

fn model_type(batch: &Batch, findings: &mut Vec<Finding>) {
    let staying = |kind| batch.of_kind("", kind).filter(|resource| resource.intent() == Intent::Present);
    let model_type = batch.facts().get("model-type");
    let is_placed = |application: &&Resource| texts(application.desired().get("sized-by")).any(|name| name != "units");
    if model_type.is("caas") {
        let placed = staying("application").filter(is_placed);
        for resource in placed.chain(staying("machine").filter(|machine| !is_existing(machine)).take(1)) {
            findings.push(Finding::deny(resource, "model-type", "this is a Kubernetes model, which has no machines"));
        }
    } else if model_type.is("iaas") {
        let first = staying("application").find(|application| application.desired().get("kubernetes").is_true());
        let message = "it comes from a Kubernetes bundle, and this is a machine model";
        findings.extend(first.map(|application| Finding::deny(application, "model-type", message)));
    } else if batch.is_offline() {
        let message = "it is placed on machines, which a Kubernetes model refuses; checking that needs the live model";
        findings
            .extend(staying("application").find(is_placed).map(|first| Finding::warn(first, "model-type", message)));
    }
}
