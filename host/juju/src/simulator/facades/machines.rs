//! The calls that add and remove machines.

use serde_json::{Value, json};

use super::charms::base_in;
use super::{Call, name_in, non_empty, terms, with_model_constraints};
use crate::client::Lenient;
use crate::simulator::model::{Machine, Model};
use crate::simulator::settings::{ARCHITECTURE, Version};
use crate::simulator::workers::Terms;
use crate::simulator::workers::provisioner;
use crate::simulator::workers::removal;
use crate::simulator::{Answer, each, not_found, refuse};

const CANNOT_ADD: &str = "cannot add a new machine";

pub(super) fn add(mut call: Call) -> Answer {
    let (params, mut collided, model) = (call.params, call.collided, call.model()?);
    let add = |params: &Value| {
        let placement = &params["placement"];
        let (kind, host) = match placement["scope"].text() {
            scope @ ("lxd" | "kvm") => (scope, placement["directive"].text()),
            _ => {
                check_directive(model, placement)?;
                (params["container-type"].text(), params["parent-id"].text())
            }
        };
        // Each item is a transaction of its own, and the other write is over after the first.
        if std::mem::take(&mut collided) {
            provisioner::next_machine(model, Some((host, kind)).filter(|_| !host.is_empty()));
            return refuse("", format!("{CANNOT_ADD}: transaction aborted"));
        }
        let base = base_in(params).or_else(|| model.default_base()).unwrap_or(model.version().default_base().into());
        Ok(json!({"machine": create(model, kind, host, &base, &params["constraints"])?}))
    };
    Ok(json!({"machines": each(&params["params"], add)["results"]}))
}

/// A placement that is for the cloud, such as `zone=a`. 4.0 takes its scope for a kind of container.
pub(super) fn check_directive(model: &Model, placement: &Value) -> Answer<()> {
    let Some(directive) = non_empty(&placement["directive"]) else { return Ok(()) };
    if model.version() == Version::V4 {
        refuse("", format!("invalid placement: invalid container type \"{}\"", model.uuid))
    } else if model.presumes || directive.contains('=') {
        Ok(())
    } else {
        refuse("", format!("{CANNOT_ADD}: unknown placement directive: {directive}"))
    }
}

/// With a `kind` of container and no `host`, it adds the host too.
pub(super) fn create(model: &mut Model, kind: &str, host: &str, base: &str, constraints: &Value) -> Answer<String> {
    let (is_v4, constraints) = (model.version() == Version::V4, with_model_constraints(model, constraints));
    let machine = |architecture: &str| Machine {
        base: base.into(),
        architecture: architecture.into(),
        constraints: constraints.clone(),
        ..Machine::default()
    };
    let architecture = non_empty(&constraints["arch"]).unwrap_or(ARCHITECTURE);
    match kind {
        _ if !model.life.is_alive() => return refuse("", format!("{CANNOT_ADD}: model \"{}\" is dying", model.name)),
        "" => return Ok(provisioner::create_machine(model, None, machine(architecture))),
        "lxd" => {}
        _ if is_v4 => return refuse("", "invalid container type"),
        "kvm" => {}
        _ => return refuse("not valid", format!("invalid container type \"{kind}\"")),
    }
    let host =
        if host.is_empty() { provisioner::create_machine(model, None, machine(architecture)) } else { host.to_owned() };
    let container = match model.machines.get(&host) {
        None if is_v4 => return refuse("", format!("machine \"{host}\" not found")),
        None => return Err(not_found(format!("{CANNOT_ADD}: machine {host}"))),
        Some(it) if !it.life.is_alive() => return refuse("", format!("{CANNOT_ADD}: machine {host} is not alive")),
        Some(it) if it.architecture.is_empty() => machine(architecture),
        Some(it) => machine(&it.architecture),
    };
    Ok(provisioner::create_machine(model, Some((&host, kind)), container))
}

pub(super) fn destroy(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    Ok(each(&params["machine-tags"], |tag| {
        let (id, terms) = (name_in("machine", tag).replace('-', "/"), terms(model, params));
        if !model.machines.contains_key(&id) {
            let context = format!("getting machine UUID: getting UUID for machine \"{id}\"");
            return match model.version() {
                Version::V4 => refuse("", format!("{context}: machine \"{id}\": machine not found")),
                _ => Err(not_found(format!("machine {id}"))),
            };
        }
        if !params["dry-run"].is_true() {
            if terms.patience.is_none() {
                check_empty(model, &id)?;
            }
            destroy_with_contents(model, &id, terms);
        }
        Ok(json!({"info": {"machine-id": id}}))
    }))
}

fn check_empty(model: &Model, id: &str) -> Answer<()> {
    let containers: Vec<&str> = model.containers_of(id).map(String::as_str).collect();
    let unforced = |cause| {
        refuse("", format!("removing machine: cannot set machine \"{id}\" to dying without force: machine has {cause}"))
    };
    match (model.version(), containers.is_empty(), model.tenant_of(id)) {
        (_, true, None) => Ok(()),
        (Version::V4, false, _) => unforced("containers"),
        (Version::V4, true, _) => unforced("units"),
        (_, false, _) => {
            let list = containers.join(",");
            refuse("machine is hosting containers", format!("machine {id} is hosting containers \"{list}\""))
        }
        (_, true, Some(unit)) => {
            refuse("machine has assigned units", format!("machine {id} has unit \"{unit}\" assigned"))
        }
    }
}

fn destroy_with_contents(model: &mut Model, id: &str, terms: Terms) {
    for container in model.containers_of(id).cloned().collect::<Vec<_>>() {
        destroy_with_contents(model, &container, terms);
    }
    model.machines[id].units.clone().iter().for_each(|unit| removal::destroy_unit(model, unit, terms));
    removal::destroy_machine(model, id, terms.patience.is_some());
}
