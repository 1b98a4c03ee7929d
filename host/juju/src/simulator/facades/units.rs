//! The calls that add, place, describe and remove units.

use serde_json::{Value, json};

use super::{Call, machines, name_in, storage, terms};
use crate::client::{Lenient, tags};
use crate::simulator::model::{Application, Machine, Model, Relation, split_number};
use crate::simulator::settings::Version;
use crate::simulator::workers::charms;
use crate::simulator::workers::pods;
use crate::simulator::workers::removal;
use crate::simulator::workers::uniter;
use crate::simulator::workers::units;
use crate::simulator::{Answer, Refused, done, each, not_found, refuse};

pub(super) fn add(mut call: Call) -> Answer {
    let (params, collided, model) = (call.params, call.collided, call.model()?);
    if model.kubernetes {
        return refuse("not supported", "adding units to a container-based model not supported");
    }
    let (name, count) = (params["application"].text(), params["num-units"].as_u64().unwrap_or_default());
    let application = model.application(name)?;
    let cannot = |refused: Refused| {
        refused.during(format!(
            "cannot add unit 1/{count} to application \"{name}\": cannot add unit to application \"{name}\""
        ))
    };
    if application.charm.subordinate {
        return refuse("", "application is a subordinate").map_err(cannot);
    }
    if !application.life.is_alive() {
        return refuse("", "application is not found or not alive").map_err(cannot);
    }
    charms::charm_at(model, &application.source.url).map_err(cannot)?;
    if collided {
        model.next_unit(name);
        return refuse("", "inconsistent state").map_err(cannot);
    }
    Ok(json!({"units": place(model, name, count, &params["placement"])?}))
}

/// Entry i of `placements` places unit i.
pub(super) fn place(model: &mut Model, application: &str, count: u64, placements: &Value) -> Answer<Vec<String>> {
    let place = |index| {
        let unit = model.next_unit(application);
        match machine_for(model, &unit, &placements[index]) {
            Ok(machine) => units::create_unit(model, &unit, &machine, None),
            Err(refused) if model.version() == Version::V4 => {
                return Err(refused.during(format!("adding {count} units to application \"{application}\"")));
            }
            // Before 4.0 the unit is made first, and stays.
            Err(refused) => {
                units::create_unit(model, &unit, "", None);
                return Err(refused.during(format!("acquiring machine to host unit \"{unit}\"")));
            }
        }
        Ok(unit)
    };
    (0..count as usize).map(place).collect()
}

fn machine_for(model: &mut Model, unit: &str, placement: &Value) -> Answer<String> {
    let (name, directive) = (split_number(unit).0, placement["directive"].text());
    let application = model.application(name)?;
    let (base, constraints) = (application.source.base.clone(), application.constraints.clone());
    match placement["scope"].text() {
        "#" => {
            check_machine(
                model,
                application,
                directive,
                &format!("cannot assign unit \"{unit}\" to machine {directive}"),
            )?;
            Ok(directive.into())
        }
        kind @ ("lxd" | "kvm") => machines::create(model, kind, directive, &base, &constraints),
        scope => {
            machines::check_directive(model, placement)?;
            // 4.0 always makes a new one.
            let reuses =
                scope.is_empty() && model.version() < Version::V4 && model.static_provider(application).is_none();
            let is_clean = |(id, it): &(&String, &Machine)| {
                let is_free = !it.used && it.life.is_alive() && model.containers_of(id).next().is_none();
                is_free && it.base == base && it.architecture == application.source.architecture
            };
            let clean = if reuses { model.machines.iter().find(is_clean).map(|(id, _)| id.clone()) } else { None };
            clean.map_or_else(|| machines::create(model, "", "", &base, &constraints), Ok)
        }
    }
}

/// 4.0 checks the architecture and not the base, and earlier versions the reverse.
pub(super) fn check_machine(model: &Model, application: &Application, id: &str, cannot: &str) -> Answer<()> {
    let is_v4 = model.version() == Version::V4;
    let machine = match model.machines.get(id) {
        None if is_v4 => return refuse("", format!("making unit args: machine with name \"{id}\" does not exist")),
        machine => machine.ok_or_else(|| not_found(format!("machine {id}")))?,
    };
    let (base, is_known) = (&application.source.base, !machine.base.is_empty());
    let architecture = application.constraints["arch"].as_str().unwrap_or(&machine.architecture);
    if !machine.life.is_alive() {
        refuse("", format!("{cannot}: machine is not found or not alive"))
    } else if is_v4 && is_known && machine.architecture != architecture {
        let has = format!("machine \"{id}\" has arch \"{}\"", machine.architecture);
        refuse("", format!("validating machine placement: {has}, but constraints require arch \"{architecture}\""))
    } else if !is_v4 && is_known && machine.base != *base {
        refuse("", format!("{cannot}: base does not match: unit has \"{base}\", machine has \"{}\"", machine.base))
    } else if let Some(provider) = model.static_provider(application).filter(|_| !is_v4) {
        refuse("not supported", format!("{cannot}: \"{provider}\" storage provider does not support dynamic storage"))
    } else {
        Ok(())
    }
}

fn unit_in(tag: &Value) -> String {
    tags::numbered("unit", tag.text()).unwrap_or_default()
}

pub(super) fn destroy(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    if model.kubernetes {
        return refuse("not supported", "removing units on a non-container model not supported");
    }
    Ok(each(&params["units"], |params| {
        let (name, terms) = (unit_in(&params["unit-tag"]), terms(model, params));
        match model.units.get(&name) {
            None if model.version() == Version::V4 => Err(not_found(format!("unit \"{name}\""))),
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
                let info = storage::fate(model, std::slice::from_ref(&name), terms.destroy_storage);
                if !params["dry-run"].is_true() {
                    removal::destroy_unit(model, &name, terms);
                }
                Ok(json!({"info": info}))
            }
        }
    }))
}

/// It can carry neither force nor a word on storage to the units that go.
pub(super) fn scale(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    if !model.kubernetes {
        return refuse("not supported", "scaling applications on a non-container model not supported");
    }
    Ok(each(&params["applications"], |params| {
        let name = name_in("application", &params["application-tag"]);
        let Some(application) = model.applications.get(name).filter(|it| it.life.is_alive()) else {
            return refuse("", format!("application \"{name}\" does not exist"));
        };
        let scale = match params["scale-change"].as_i64().filter(|change| *change != 0) {
            Some(change) => application.pods.scale.saturating_add_signed(change),
            None => params["scale"].as_u64().unwrap_or_default(),
        };
        pods::scale(model, name, scale);
        Ok(json!({"info": {"num-units": scale}}))
    }))
}

pub(super) fn resolve(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    let retry = params["retry"].is_true();
    if params["all"].is_true() {
        model
            .units
            .keys()
            .cloned()
            .collect::<Vec<_>>()
            .iter()
            .for_each(|name| _ = uniter::mark_resolved(model, name, retry));
    }
    Ok(each(&params["tags"]["entities"], |entity| {
        let name = unit_in(&entity["tag"]);
        if uniter::mark_resolved(model, &name, retry) {
            done()
        } else {
            refuse("", format!("unit \"{name}\" is not in an error state"))
        }
    }))
}

/// It names the application's charm and not the unit's, and tells any reader of the consumers in other models.
pub(super) fn info(call: Call) -> Answer {
    let (model, is_v4) = (call.world.model(call.model)?, call.is_v4());
    Ok(each(&call.params["entities"], |entity| {
        let name = unit_in(&entity["tag"]);
        let unit = model.units.get(&name).ok_or_else(|| not_found(format!("unit \"{name}\"")))?;
        let application = model.application(&unit.application)?;
        let data = |id: u64, relation: &Relation, own: &str, is_remote: bool| {
            json!({
                "relation-id": id, "endpoint": relation.endpoint(own), "cross-model": is_remote && !is_v4,
                "related-endpoint": relation.endpoint(relation.other(own)),
            })
        };
        let local = model.relations_of(&unit.application);
        let local =
            local.map(|(id, it)| data(id, it, &unit.application, model.saas.contains_key(it.other(&unit.application))));
        let offers = model.offers_of(&unit.application);
        let consumers = offers.iter().flat_map(|offer| call.world.connections(model, offer));
        let relations: Vec<_> =
            local.chain(consumers.map(|it| data(it.relation.far_id, it.relation, it.saas, true))).collect();
        Ok(json!({"result": {
            "tag": entity["tag"], "machine": unit.machine, "charm": application.source.url, "life": unit.life.name(),
            "leader": application.leader.as_ref() == Some(&name), "address": unit.pod.address, "relation-data": relations,
        }}))
    }))
}
