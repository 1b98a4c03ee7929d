//! A model as `FullStatus` shows it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{SILENT, application_status, base, unit_statuses};
use crate::client::Lenient;
use crate::desired::series_of_base;
use crate::simulator::charm::Endpoint;
use crate::simulator::clock::{Status, timestamp};
use crate::simulator::model::{Life, Model, Progress, Relation, Saas, Unit, host_of};
use crate::simulator::settings::Version;
use crate::simulator::workers::Phase;
use crate::simulator::workers::charms;
use crate::simulator::world::World;

/// Only 4.0 says that something is alive.
fn life(model: &Model, life: Life) -> &'static str {
    if life.is_alive() && model.version() < Version::V4 { "" } else { life.name() }
}

fn detail(status: &Status, life: &str) -> Value {
    let mut detail = json!({"status": status.name, "info": status.message, "life": life});
    detail["since"] = status.since.map(timestamp).into();
    detail
}

/// Offers are shown to admins only.
pub fn full_status(world: &World, model: &Model, user: &str) -> Value {
    let machines = model.machines.keys().filter(|id| host_of(id).is_none());
    let offers = model.offers.iter().filter(|_| world.administers(user, model)).map(|(name, offer)| {
        let endpoints: Value = offer.endpoints.iter().map(|it| (it.name.clone(), it.to_remote_json())).collect();
        let connections = world.connections(model, name);
        let status = json!({
            "offer-name": name, "application-name": offer.application, "endpoints": endpoints,
            "charm": model.applications.get(&offer.application).map(|it| &it.source.url),
            "active-connected-count": connections.iter().filter(|it| it.relation.status.name == "joined").count(),
            "total-connected-count": connections.len(),
        });
        (name.clone(), status)
    });
    let mut status = json!({
        "model": {
            "name": model.name, "type": if model.kubernetes { "caas" } else { "iaas" }, "region": model.region,
            "cloud-tag": format!("cloud-{}", model.cloud), "version": world.version().number(),
            "model-status": detail(&model.status, ""),
        },
        "controller-timestamp": timestamp(model.clock.now),
    });
    // Assigned one by one, since `json!` would copy each of these trees.
    status["machines"] = machines.map(|id| (id.clone(), machine(model, id))).collect();
    status["applications"] = model.applications.keys().map(|name| (name.clone(), application(model, name))).collect();
    status["offers"] = offers.collect();
    status["remote-applications"] =
        model.saas.iter().map(|(name, it)| (name.clone(), saas(world, model, name, it))).collect();
    status["relations"] = model.relations.iter().map(|(id, it)| relation(model, *id, it)).collect();
    status
}

/// It has the status of the application that is offered.
fn saas(world: &World, model: &Model, name: &str, saas: &Saas) -> Value {
    let offered = world.models.get(&saas.source_model).and_then(|source| {
        let application = &source.offers.get(&saas.offer)?.application;
        source.applications.contains_key(application).then(|| application_status(source, application))
    });
    let status = match saas.terminated {
        Some(since) => Status::new("terminated", "offer has been removed", since),
        None => offered.unwrap_or_else(|| Status::new("active", "", saas.created)),
    };
    json!({
        "offer-url": saas.url, "offer-name": name, "life": life(model, saas.life), "status": detail(&status, ""),
        "endpoints": saas.endpoints.iter().flatten().map(Endpoint::to_remote_json).collect::<Value>(),
        "relations": related(model, name),
    })
}

pub(super) fn machine(model: &Model, id: &str) -> Value {
    let machine = &model.machines[id];
    let host = (machine.progress >= Progress::Running).then(|| format!("juju-{}", id.replace('/', "-")));
    let mut status = json!({
        "id": id, "constraints": constraints(&machine.constraints), "instance-id": host.as_deref().unwrap_or("pending"),
        "hostname": host.as_deref().filter(|_| machine.progress == Progress::Started).unwrap_or_default(),
    });
    let has_hardware = host.is_some() && !machine.architecture.is_empty();
    let size = |name: &str, least: u64| machine.constraints[name].as_u64().unwrap_or(least);
    let hardware = || format!("arch={} cores={} mem={}M", machine.architecture, size("cores", 1), size("mem", 1024));
    status["hardware"] = has_hardware.then(hardware).unwrap_or_default().into();
    status["base"] = base(&machine.base);
    let down =
        (machine.lost && machine.agent.name == "started").then(|| Status::new("down", SILENT, machine.agent.since));
    let life = life(model, machine.life);
    status["agent-status"] = detail(down.as_ref().unwrap_or(&machine.agent), life);
    status["instance-status"] = detail(&machine.instance, if model.version() == Version::V4 { life } else { "" });
    status["containers"] = model.containers_of(id).map(|id| (id.clone(), self::machine(model, id))).collect();
    status
}

/// As text, which is how status gives them.
fn constraints(constraints: &Value) -> String {
    let word = |(name, value): (&String, &Value)| match value {
        Value::Array(items) => format!("{name}={}", items.iter().map(Lenient::text).collect::<Vec<_>>().join(",")),
        Value::String(text) => format!("{name}={text}"),
        _ if name == "mem" || name == "root-disk" => format!("{name}={value}M"),
        _ => format!("{name}={value}"),
    };
    constraints.entries().map(word).collect::<Vec<_>>().join(" ")
}

/// The applications at the other end of each endpoint.
fn related<'a>(model: &'a Model, name: &'a str) -> BTreeMap<&'a str, Vec<&'a str>> {
    let mut related = BTreeMap::<_, Vec<_>>::new();
    model.relations_of(name).for_each(|(_, it)| related.entry(it.endpoint(name)).or_default().push(it.other(name)));
    related
}

fn application(model: &Model, name: &str) -> Value {
    let it = &model.applications[name];
    if let Err(refused) = charms::charm_at(model, &it.source.url) {
        let status = detail(&Status::default(), "");
        return json!({"err": refused.to_json(), "charm": "", "base": base(""), "life": "", "units": null, "status": status});
    }
    let attachments = model.relations_of(name).filter(|(_, relation)| it.charm.subordinate && relation.container);
    let principals: BTreeSet<&str> = attachments.map(|(_, relation)| relation.other(name)).collect();
    let mut status = json!({
        "charm": it.source.url, "charm-channel": it.source.channel, "life": life(model, it.life),
        "exposed": !it.exposures.is_empty(), "exposed-endpoints": it.exposures, "endpoint-bindings": it.bindings,
        "relations": related(model, name), "subordinate-to": principals, "units": null,
    });
    status["base"] = base(&it.source.base);
    status["status"] = detail(&application_status(model, name), "");
    if !it.charm.subordinate {
        status["units"] = model.units_of(name).map(|(name, it)| (name.clone(), unit(model, name, it))).collect();
    }
    if model.kubernetes && it.pods.scale > 0 {
        status["int"] = it.pods.scale.into();
    }
    match model.version() {
        Version::V2 => status["series"] = series_of_base(&it.source.base).into(),
        _ => status["charm-rev"] = it.source.revision.into(),
    }
    status
}

/// Its `charm` is given only while it is not the application's, and in 4.0 never.
fn unit(model: &Model, name: &str, unit: &Unit) -> Value {
    let (application, [agent, workload]) = (&model.applications[&unit.application], unit_statuses(model, name, unit));
    let is_behind = unit.charm != application.source.url && model.version() < Version::V4;
    let mut status = json!({
        "machine": if unit.principal.is_some() { "" } else { &unit.machine },
        "leader": application.leader.as_deref() == Some(name), "charm": if is_behind { &unit.charm } else { "" },
    });
    status["agent-status"] = detail(&agent, life(model, unit.life));
    status["workload-status"] = detail(&workload, "");
    if !unit.subordinates.is_empty() {
        let subordinate = |name: &String| (name.clone(), self::unit(model, name, &model.units[name]));
        status["subordinates"] = unit.subordinates.iter().map(subordinate).collect();
    }
    if matches!(unit.pod.phase, Phase::Running | Phase::Stopping) && model.kubernetes {
        status["provider-id"] = name.replace('/', "-").into();
        status["address"] = unit.pod.address.as_str().into();
    }
    status
}

/// Nothing shows that it is dying.
pub(super) fn relation(model: &Model, id: u64, relation: &Relation) -> Value {
    let end = |(application, endpoint): &(String, Endpoint)| {
        let subordinate = model.is_subordinate(application);
        json!({"application": application, "name": endpoint.name, "role": endpoint.role.name(), "subordinate": subordinate})
    };
    let mut status = json!({
        "id": id, "key": relation.key(), "interface": relation.ends[0].1.interface,
        "scope": if relation.container { "container" } else { "global" },
    });
    status["status"] = detail(&relation.status, "");
    status["endpoints"] = relation.ends.iter().map(end).collect();
    status
}
