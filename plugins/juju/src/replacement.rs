//! The changes that Terraform makes by destroying something and creating it again.

use std::collections::BTreeSet;

use orchestrate_sdk::prelude::*;

use crate::inventory::{Inventory, is_existing, is_going, texts};

pub(crate) fn refusal<'a>(resource: &'a Resource, context: &Context, inventory: &Inventory<'a>) -> Option<Finding> {
    let is_update = resource.has_live() && !is_going(resource) && !is_existing(resource);
    if !is_update || !resource.desired().get("format").is("terraform") {
        return None;
    }
    let change = match resource.kind() {
        "model" => changed(resource, "cloud").or_else(|| changed(resource, "region")),
        "machine" => machine(resource, inventory),
        "application" => application(resource, context, inventory),
        "offer" => changed(resource, "application").or_else(|| endpoints(resource)),
        _ => None,
    }?;
    let message = format!("{change}, which Terraform would do by replacing it; undo the change, or delete it first");
    Some(Finding::deny(resource, "replacement", message))
}

fn is_ignored(resource: &Resource, path: &str) -> bool {
    let pointer = format!("/{}", path.replace('.', "/"));
    texts(resource.desired().get("ignore-changes")).any(|ignored| pointer.starts_with(ignored))
}

fn changed(resource: &Resource, path: &str) -> Option<String> {
    let (old, new) = (resource.live().at(path).text()?, resource.desired().at(path).text()?);
    let differs = old.trim_end_matches("/stable") != new && !is_ignored(resource, path);
    differs.then(|| format!("its {} would change from {old} to {new}", path.replace('.', " ")))
}

fn application(application: &Resource, context: &Context, inventory: &Inventory) -> Option<String> {
    let is_local = application.desired().at("charm.path").exists() || application.live().at("charm.local").is_true();
    let on_machines = !context.facts().get("model-type").is("caas");
    changed(application, "charm.name")
        .filter(|_| !is_local)
        .or_else(|| changed(application, "charm.base").filter(|_| on_machines))
        .or_else(|| application_constraints(application))
        .or_else(|| placement(application, inventory))
}

pub(crate) fn application_constraints(application: &Resource) -> Option<String> {
    let is_known = application.live().get("constraints").exists();
    constraints(application).filter(|_| is_known).or_else(|| dropped_constraint(application))
}

fn machine<'a>(machine: &'a Resource, inventory: &Inventory<'a>) -> Option<String> {
    // What was matched by inference was not made from this declaration.
    if machine.live().get("adopted").is_true() {
        return None;
    }
    let host = machine.desired().get("host").text().and_then(|key| inventory.find("machine", key));
    let stays = match (host, machine.live().get("parent").text()) {
        (Some(host), Some(parent)) => host.live().get("id").is(parent),
        (host, parent) => host.is_none() && parent.is_none(),
    };
    let moved = (!stays && !is_ignored(machine, "host")).then(|| "its placement would change".to_owned());
    changed(machine, "base").or_else(|| constraints(machine)).or(moved)
}

fn constraints(resource: &Resource) -> Option<String> {
    let live = resource.live().get("constraints");
    let differs = |(name, new): &(&str, Field)| words(live.get(name)) != words(*new);
    let (name, _) = resource.desired().get("constraints").entries().find(differs)?;
    (!is_ignored(resource, "constraints")).then(|| format!("its constraint {name} would change"))
}

/// Juju adds `arch` by itself. A machine also takes its model's constraints, so this is for applications only.
fn dropped_constraint(application: &Resource) -> Option<String> {
    let desired = application.desired().get("constraints");
    let is_dropped =
        |(name, old): &(&str, Field)| *name != "arch" && !words(*old).is_empty() && !desired.get(name).exists();
    let (name, _) = application.live().get("constraints").entries().find(is_dropped)?;
    (desired.exists() && !is_ignored(application, "constraints")).then(|| format!("its constraint {name} would go"))
}

/// A scalar or a list as a set, in which zero and empty text count as nothing.
fn words<'a>(value: Field<'a>) -> BTreeSet<&'a str> {
    value.items().chain([value]).map(Field::scalar).filter(|word| !["", "0"].contains(word)).collect()
}

fn placement(application: &Resource, inventory: &Inventory) -> Option<String> {
    let units = inventory.units_of(application.name());
    let arrives = |unit: &&Resource| !unit.has_live() && unit.desired().get("machine").exists();
    let moves = units.iter().any(|unit| is_going(unit)) && units.iter().any(arrives);
    let by_placement = texts(application.desired().get("sized-by")).any(|name| name == "placement");
    (moves && by_placement).then(|| "its placement would change (machines, unlike placement, changes in place)".into())
}

fn endpoints(offer: &Resource) -> Option<String> {
    let old = words(offer.live().get("endpoints"));
    let differs = !old.is_empty() && old != words(offer.desired().get("endpoints"));
    (differs && !is_ignored(offer, "endpoints")).then(|| "its endpoints would change".into())
}
