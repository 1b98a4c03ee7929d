//! The calls that add and remove machines and units.

use serde_json::{Value, json};

use super::conversation::Call;
use super::model::{Machine, Model, Progress, unit_number};
use super::settings::{MACHINE_BASE, Version};
use super::store::base_in;
use super::{Answer, Refused, done, each, not_found, refuse};
use crate::client::{Lenient, tags};

pub(super) fn add(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    let add = |params: &Value| {
        let placement = &params["placement"];
        let (kind, host) = match placement["scope"].text() {
            scope @ ("lxd" | "kvm") => (scope, placement["directive"].text()),
            _ => (params["container-type"].text(), params["parent-id"].text()),
        };
        let default = Some(model.config["default-base"].text()).filter(|base| !base.is_empty());
        let base = base_in(params).unwrap_or(default.unwrap_or(MACHINE_BASE).into());
        Ok(json!({"machine": add_machine(model, kind, host, &base, &params["constraints"])?}))
    };
    Ok(json!({"machines": each(&params["params"], add)["results"]}))
}

/// With a `kind` of container and no `host`, it adds the host too.
fn add_machine(model: &mut Model, kind: &str, host: &str, base: &str, constraints: &Value) -> Answer<String> {
    let machine = || Machine { base: base.into(), constraints: without_nulls(constraints), ..Machine::default() };
    if kind.is_empty() {
        return Ok(model.create_machine(None, machine()));
    }
    if kind != "lxd" && (kind != "kvm" || model.clock.settings.version == Version::V4) {
        return refuse("not valid", format!("invalid container type \"{kind}\""));
    }
    let host = if host.is_empty() { model.create_machine(None, machine()) } else { host.to_owned() };
    match model.machines.get(&host) {
        None => Err(not_found(format!("cannot add a new machine: machine {host}"))),
        Some(it) if it.dying => refuse("", format!("cannot add a new machine: machine {host} is not alive")),
        Some(_) => Ok(model.create_machine(Some((&host, kind)), machine())),
    }
}

pub(super) fn without_nulls(object: &Value) -> Value {
    let set = object.entries().filter(|(_, value)| !value.is_null());
    Value::Object(set.map(|(key, value)| (key.clone(), value.clone())).collect())
}

pub(super) fn destroy(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    Ok(each(&params["machine-tags"], |tag| {
        let id = tag.text().trim_start_matches("machine-").replace('-', "/");
        if !model.machines.contains_key(&id) {
            return Err(not_found(format!("machine {id}")));
        }
        if params["force"].is_true() {
            destroy_with_contents(model, &id);
        } else {
            check_empty(model, &id)?;
            model.destroy_machine(&id);
        }
        Ok(json!({"info": {"machine-id": id}}))
    }))
}

fn check_empty(model: &Model, id: &str) -> Answer<()> {
    let containers: Vec<&str> = model.containers_of(id).map(String::as_str).collect();
    let units = model.unit_names(|unit| unit.machine == id && unit.principal.is_none() && !unit.dying);
    let unforced = |cause| refuse("", format!("removing machine \"{id}\" without force: machine has {cause}"));
    match (model.clock.settings.version, containers.is_empty(), units.first()) {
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

pub(super) fn destroy_with_contents(model: &mut Model, id: &str) {
    for container in model.containers_of(id).cloned().collect::<Vec<_>>() {
        destroy_with_contents(model, &container);
    }
    model.unit_names(|unit| unit.machine == id).iter().for_each(|unit| model.destroy_unit(unit, false, true));
    model.destroy_machine(id);
}

pub(super) fn add_units(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    if model.kubernetes {
        return refuse("not supported", "adding units to a container-based model not supported");
    }
    let name = params["application"].text();
    let application = model.application(name)?;
    let cannot = format!("cannot add unit 1/1 to application \"{name}\": cannot add unit to application \"{name}\"");
    if application.charm.subordinate {
        return refuse("", format!("{cannot}: application is a subordinate"));
    }
    if application.dying {
        return refuse("", format!("{cannot}: application is not found or not alive"));
    }
    let count = params["num-units"].as_u64().unwrap_or_default();
    Ok(json!({"units": place_units(model, name, count, &params["placement"])?}))
}

/// Entry i of `placements` places unit i.
pub(super) fn place_units(model: &mut Model, application: &str, count: u64, placements: &Value) -> Answer<Vec<String>> {
    let place = |index| {
        let machine =
            if model.kubernetes { Ok(String::new()) } else { machine_for(model, application, &placements[index]) };
        match machine {
            Ok(machine) => Ok(model.create_unit(application, &machine, None)),
            Err(refused) if model.clock.settings.version == Version::V4 => Err(refused),
            // Before 4.0 the unit is made first, and stays.
            Err(Refused { code, message }) => {
                let unit = model.create_unit(application, "", None);
                refuse(code, format!("acquiring machine to host unit \"{unit}\": {message}"))
            }
        }
    };
    (0..count as usize).map(place).collect()
}

fn machine_for(model: &mut Model, name: &str, placement: &Value) -> Answer<String> {
    let application = model.application(name)?;
    let (base, constraints) = (application.source.base.clone(), application.constraints.clone());
    let directive = placement["directive"].text();
    match placement["scope"].text() {
        "#" => {
            let machine = model.machines.get(directive).ok_or_else(|| not_found(format!("machine {directive}")))?;
            let cannot = format!("cannot assign it to machine {directive}");
            if machine.dying {
                return refuse("", format!("{cannot}: machine is not found or not alive"));
            }
            if !machine.base.is_empty() && machine.base != base {
                let bases = format!("unit has \"{base}\", machine has \"{}\"", machine.base);
                return refuse("", format!("{cannot}: base does not match: {bases}"));
            }
            Ok(directive.into())
        }
        kind @ ("lxd" | "kvm") => add_machine(model, kind, directive, &base, &constraints),
        scope => {
            let is_clean = |(id, it): &(&String, &Machine)| {
                !it.used && !it.dying && it.base == base && model.containers_of(id).next().is_none()
            };
            let clean = model.machines.iter().find(is_clean).filter(|_| scope.is_empty()).map(|(id, _)| id.clone());
            clean.map_or_else(|| add_machine(model, "", "", &base, &constraints), Ok)
        }
    }
}

/// `DeployFromRepository` reads the hardware of each machine that it is given, which only a running one has.
pub(super) fn check_provisioned(model: &Model, placements: &Value) -> Answer<()> {
    let is_provisioned = |id: &&str| model.machines.get(*id).is_some_and(|it| it.progress >= Progress::Running);
    let mut ids = placements.items().iter().filter(|it| it["scope"] == "#").map(|it| it["directive"].text());
    match ids.find(|id| !is_provisioned(id)) {
        None => Ok(()),
        Some(id) if model.clock.settings.version == Version::V4 && model.machines.contains_key(id) => {
            refuse("", format!("machine \"{id}\" has no saved architecture"))
        }
        Some(id) => refuse("", format!("machine \"{id}\" not started, please retry when started")),
    }
}

pub(super) fn destroy_units(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    if model.kubernetes {
        return refuse("not supported", "removing units on a non-container model not supported");
    }
    Ok(each(&params["units"], |params| {
        let name = tags::numbered("unit", params["unit-tag"].text()).unwrap_or_default();
        match model.units.get(&name) {
            None if model.clock.settings.version == Version::V4 => Err(not_found(format!("unit \"{name}\""))),
            None => refuse("", format!("unit \"{name}\" does not exist")),
            Some(unit) if unit.principal.is_some() => refuse(
                "",
                format!(
                    "unit \"{name}\" is a subordinate, to remove use remove-relation. \
                     Note: this will remove all units of \"{}\"",
                    unit.application
                ),
            ),
            Some(_) => {
                model.destroy_unit(&name, params["destroy-storage"].is_true(), params["force"].is_true());
                done()
            }
        }
    }))
}

pub(super) fn scale(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    if !model.kubernetes {
        return refuse("not supported", "scaling applications on a non-container model not supported");
    }
    Ok(each(&params["applications"], |params| {
        let name = params["application-tag"].text().trim_start_matches("application-");
        model.application_mut(name)?;
        let mut living = model.unit_names(|unit| unit.application == name && !unit.dying);
        living.sort_by_key(|unit| unit_number(unit));
        let scale = params["scale"].as_u64().unwrap_or_default();
        living.iter().skip(scale as usize).for_each(|unit| model.destroy_unit(unit, false, false));
        place_units(model, name, scale.saturating_sub(living.len() as u64), &Value::Null)?;
        Ok(json!({"info": {"num-units": scale}}))
    }))
}
