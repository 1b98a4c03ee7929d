//! What is wrong with the input, or with running it against this model.

use std::collections::BTreeSet;

use orchestrate_sdk::prelude::*;

use crate::inventory::{Inventory, application_of, is_existing, is_going, is_kept, listed, texts};
use crate::{replacement, workload};

pub(crate) fn check(batch: &Batch, findings: &mut Findings) {
    let inventory = Inventory::new(batch);
    for resource in batch.resources() {
        findings.extend(expected_status(resource));
        match (resource.kind(), is_going(resource)) {
            ("application", false) => findings.extend(sizing(resource)),
            ("unit", true) => findings.extend(absent_unit(resource, &inventory)),
            ("machine", true) => findings.extend(occupied(resource, &inventory)),
            _ => {}
        }
        findings.extend(replacement::refusal(resource, batch, &inventory));
    }
    model_type(batch, findings);
    emptied_machines(batch, &inventory, findings);
}

trait AddSome {
    fn extend(&mut self, finding: Option<Finding>);
}

impl AddSome for Findings {
    fn extend(&mut self, finding: Option<Finding>) {
        finding.into_iter().for_each(|finding| self.add(finding));
    }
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

fn occupied<'a>(machine: &'a Resource, inventory: &Inventory<'a>) -> Option<Finding> {
    let staying = inventory.staying_on(machine.live());
    if staying.is_empty() || is_kept(machine) || machine.live().get("adopted").is_true() {
        return None;
    }
    let message = format!("it holds {}, which this run does not remove", listed(staying));
    Some(Finding::deny(machine, "in-use", message))
}

fn model_type(batch: &Batch, findings: &mut Findings) {
    let staying = |kind| batch.of_kind("", kind).filter(|resource| resource.intent() == Intent::Present);
    let model_type = batch.facts().get("model-type");
    let is_placed = |application: &&Resource| texts(application.desired().get("sized-by")).any(|name| name != "units");
    if model_type.is("caas") {
        let placed = staying("application").filter(is_placed);
        for resource in placed.chain(staying("machine").filter(|machine| !is_existing(machine)).take(1)) {
            findings.add(Finding::deny(resource, "model-type", "this is a Kubernetes model, which has no machines"));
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

/// Juju removes a machine with its last unit, unless the machine has containers.
fn emptied_machines<'a>(batch: &'a Batch, inventory: &Inventory<'a>, findings: &mut Findings) {
    let is_spared =
        |unit: &'a Resource| is_kept(unit) || inventory.find("application", application_of(unit)).is_some_and(is_kept);
    let mut reported = BTreeSet::new();
    for unit in batch.of_kind("", "unit").filter(|unit| is_going(unit)) {
        let (live, declared) = (unit.live().get("machine"), inventory.machine_under(unit));
        let Some(name) = declared.map(Resource::name).or(live.get("id").text()) else { continue };
        let tenants = declared.map_or(&[][..], |machine| inventory.tenants_of(machine));
        let is_occupied = is_spared(unit)
            || tenants.iter().any(|tenant| !is_going(tenant) || is_spared(tenant))
            || !inventory.staying_on(live).is_empty();
        if is_occupied || !(unit.has_live() || batch.is_offline()) || !reported.insert(name) {
            continue;
        }
        let message = format!("Juju removes machine {name} with this unit, its last");
        if live.get("keep").is_true() || declared.is_some_and(is_kept) {
            let message = format!("{message}, but that machine is to be kept; keep the application as well");
            findings.add(Finding::deny(unit, "kept-machine", message));
        } else if declared.is_some_and(is_existing) || live.get("adopted").is_true() {
            findings.add(Finding::warn(unit, "last-unit", format!("{message}, although the machine is not ours")));
        } else if declared.is_some_and(|machine| !is_going(machine)) {
            let message = format!("{message}; the input still has that machine, so it is then made anew");
            findings.add(Finding::warn(unit, "last-unit", message));
        }
    }
}
