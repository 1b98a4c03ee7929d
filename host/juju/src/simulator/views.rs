//! A model as `FullStatus` and the watcher show it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::charm::{Behaviour, Endpoint};
use super::model::{Entity, Machine, Model, Phase, Progress, Relation, Unit, host_of};
use super::settings::Version;
use super::world::World;
use crate::client::Lenient;
use crate::desired::series_of_base;

/// From the worst down. An application that sets no status has the worst of its units'.
const SEVERITIES: [&str; 6] = ["error", "blocked", "maintenance", "waiting", "active", "unknown"];
/// Where simulated time starts, in seconds since 1970.
const EPOCH: i64 = 1_735_689_600;

type Status = (&'static str, String);

fn plain(status: &'static str, message: &str) -> Status {
    (status, message.into())
}

fn machine_statuses(machine: &Machine) -> (Status, Status) {
    match machine.progress {
        Progress::Pending => (plain("pending", ""), plain("allocating", "starting")),
        Progress::Failed => {
            let message = format!("no instance of type {} is available", machine.constraints["instance-type"].text());
            (plain("down", "agent is not communicating with the server"), ("provisioning error", message))
        }
        Progress::Running => (plain("pending", ""), plain("running", "Running")),
        Progress::Started if machine.lost => {
            (plain("down", "agent is not communicating with the server"), plain("running", "Running"))
        }
        Progress::Started => (plain("started", ""), plain("running", "Running")),
    }
}

fn agent_status(unit: &Unit) -> Status {
    match unit.phase {
        Phase::Allocating => plain("allocating", ""),
        Phase::Installing => plain("executing", "running install hook"),
        Phase::Running if unit.running_hooks > 0 || unit.dying => plain("executing", "running hook"),
        // A failed hook shows in the workload's status only.
        Phase::Running | Phase::Failed(_) => plain("idle", ""),
    }
}

fn workload_status(model: &Model, unit: &Unit) -> Status {
    let is_related = |endpoint: &str| {
        let uses = |(name, it): &(String, Endpoint)| *name == unit.application && it.name == endpoint;
        model.relations.values().any(|relation| relation.joined && relation.ends.iter().any(uses))
    };
    match (unit.phase, &model.applications[&unit.application].charm.behaviour) {
        (Phase::Allocating, _) => plain("waiting", "waiting for machine"),
        (Phase::Installing, _) => plain("maintenance", "installing charm software"),
        (Phase::Failed(hook), _) => ("error", format!("hook failed: \"{hook}\"")),
        (_, Behaviour::Silent) => plain("unknown", ""),
        (_, Behaviour::Blocked(message)) => plain("blocked", message),
        (_, Behaviour::Needs(endpoint)) if !is_related(endpoint) => {
            ("blocked", format!("missing relation: {endpoint}"))
        }
        _ => plain("active", ""),
    }
}

fn application_status(model: &Model, name: &str) -> Status {
    let statuses = model.units_of(name).map(|(_, unit)| workload_status(model, unit));
    statuses.min_by_key(|(status, _)| SEVERITIES.iter().position(|it| it == status)).unwrap_or(plain("unknown", ""))
}

fn time(since_start: Duration) -> String {
    let start = jiff::Timestamp::from_second(EPOCH).unwrap_or_default();
    start.checked_add(since_start).unwrap_or(start).to_string()
}

pub(super) fn base(base: &str) -> Value {
    let (name, channel) = base.split_once('@').unwrap_or_default();
    let risk = if channel.is_empty() || channel.contains('/') { "" } else { "/stable" };
    json!({"name": name, "channel": format!("{channel}{risk}")})
}

fn detail((status, message): Status, dying: bool) -> Value {
    json!({"status": status, "info": message, "life": if dying { "dying" } else { "" }})
}

pub(super) fn full_status(world: &World, model: &Model) -> Value {
    let mut subordinates: HashMap<&str, Map<String, Value>> = HashMap::new();
    for (name, unit) in &model.units {
        if let Some(principal) = &unit.principal {
            subordinates.entry(principal).or_default().insert(name.clone(), unit_status(model, name, unit));
        }
    }
    let machines = model.machines.keys().filter(|id| host_of(id).is_none());
    let mut ends: HashMap<&str, Vec<(&Endpoint, &Relation)>> = HashMap::new();
    for relation in model.relations.values() {
        relation.ends.iter().for_each(|(name, endpoint)| ends.entry(name).or_default().push((endpoint, relation)));
    }
    let applications = model.applications.keys().map(|name| {
        let ends = ends.remove(name.as_str()).unwrap_or_default();
        (name.clone(), application(model, name, &ends, &mut subordinates))
    });
    let offers = model.offers.iter().map(|(name, offer)| {
        let endpoints: Value = offer.endpoints.iter().map(|it| (it.name.clone(), it.to_remote_json())).collect();
        let count = world.connections(model, name);
        let status = json!({
            "offer-name": name, "application-name": offer.application, "endpoints": endpoints,
            "active-connected-count": count, "total-connected-count": count,
        });
        (name.clone(), status)
    });
    let saas = model.saas.iter().map(|(name, saas)| {
        let status = json!({
            "offer-url": saas.url, "offer-name": name, "life": if saas.dying { "dying" } else { "" },
            "status": detail(plain("active", ""), false),
        });
        (name.clone(), status)
    });
    let mut status = json!({
        "model": {
            "name": model.name, "type": if model.kubernetes { "caas" } else { "iaas" }, "region": model.region,
            "cloud-tag": format!("cloud-{}", model.cloud), "version": world.version().number(),
            "model-status": detail(plain(if model.dying { "destroying" } else { "available" }, ""), false),
        },
        "controller-timestamp": time(model.clock.now),
    });
    // Assigned one by one, since `json!` would copy each of these trees.
    status["machines"] = machines.map(|id| (id.clone(), machine(model, id))).collect();
    status["applications"] = applications.collect();
    status["offers"] = offers.collect();
    status["remote-applications"] = saas.collect();
    status["relations"] = model.relations.iter().map(|(id, it)| relation(model, *id, it)).collect();
    status
}

fn machine(model: &Model, id: &str) -> Value {
    let machine = &model.machines[id];
    let (agent, instance) = machine_statuses(machine);
    let host = (machine.progress >= Progress::Running).then(|| format!("juju-{}", id.replace('/', "-")));
    let mut status = json!({
        "id": id, "constraints": constraints(&machine.constraints), "instance-id": host.as_deref().unwrap_or("pending"),
        "hostname": host.filter(|_| machine.progress == Progress::Started).unwrap_or_default(),
    });
    status["base"] = base(&machine.base);
    status["agent-status"] = detail(agent, machine.dying);
    status["instance-status"] = detail(instance, false);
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

fn application(
    model: &Model,
    name: &str,
    ends: &[(&Endpoint, &Relation)],
    attached: &mut HashMap<&str, Map<String, Value>>,
) -> Value {
    let it = &model.applications[name];
    let (mut related, mut principals) = (BTreeMap::<&str, Vec<&str>>::new(), BTreeSet::new());
    for (endpoint, relation) in ends {
        related.entry(&endpoint.name).or_default().push(relation.other(name));
        principals.extend((it.charm.subordinate && relation.container).then(|| relation.other(name)));
    }
    let mut status = json!({
        "charm": it.source.url, "charm-channel": it.source.channel, "life": if it.dying { "dying" } else { "" },
        "exposed": !it.exposures.is_empty(), "exposed-endpoints": it.exposures, "endpoint-bindings": it.bindings,
        "relations": related, "subordinate-to": principals, "base": base(&it.source.base), "units": null,
        "status": detail(application_status(model, name), false),
    });
    if !it.charm.subordinate {
        let unit = |(name, unit): (&String, &Unit)| {
            let mut status = unit_status(model, name, unit);
            status["subordinates"] = attached.remove(name.as_str()).into();
            (name.clone(), status)
        };
        status["units"] = model.units_of(name).map(unit).collect();
    }
    if model.kubernetes {
        status["int"] = model.units_of(name).filter(|(_, unit)| !unit.dying).count().into();
    }
    match model.clock.settings.version {
        Version::V2 => status["series"] = series_of_base(&it.source.base).into(),
        _ => status["charm-rev"] = it.source.revision.into(),
    }
    status
}

fn unit_status(model: &Model, name: &str, unit: &Unit) -> Value {
    let leader = model.applications[&unit.application].leader.as_deref() == Some(name);
    let mut status = json!({"machine": if unit.principal.is_some() { "" } else { &unit.machine }, "leader": leader});
    status["agent-status"] = detail(agent_status(unit), unit.dying);
    status["agent-status"]["since"] = time(unit.since).into();
    status["workload-status"] = detail(workload_status(model, unit), false);
    status
}

fn relation(model: &Model, id: u64, relation: &Relation) -> Value {
    let end = |(application, endpoint): &(String, Endpoint)| {
        let subordinate = model.is_subordinate(application);
        json!({"application": application, "name": endpoint.name, "role": endpoint.role.name(), "subordinate": subordinate})
    };
    // Nothing shows that a relation is dying.
    let state = if relation.joined { "joined" } else { "joining" };
    let mut status = json!({
        "id": id, "key": relation.key(), "interface": relation.ends[0].1.interface,
        "scope": if relation.container { "container" } else { "global" },
    });
    status["status"] = detail(plain(state, ""), false);
    status["endpoints"] = relation.ends.iter().map(end).collect();
    status
}

/// `[kind, "change" or "remove", entity]`.
pub(super) fn delta(model: &Model, entity: &Entity) -> Value {
    let status = |(status, message): Status| json!({"current": status, "message": message});
    let life = |dying| if dying { "dying" } else { "alive" };
    let (kind, key, id, body) = match entity {
        Entity::Machine(id) => {
            let body = model.machines.get(id).map(|it| {
                let (agent, instance) = machine_statuses(it);
                json!({"agent-status": status(agent), "instance-status": status(instance), "life": life(it.dying)})
            });
            ("machine", "id", json!(id), body)
        }
        Entity::Application(name) => {
            let body = model.applications.get(name).map(|it| {
                json!({
                    "charm-url": it.source.url, "exposed": !it.exposures.is_empty(), "life": life(it.dying),
                    "subordinate": it.charm.subordinate, "config": it.options, "constraints": it.constraints,
                    "status": status(plain("unset", "")),
                })
            });
            ("application", "name", json!(name), body)
        }
        Entity::Unit(name) => {
            let body = model.units.get(name).map(|it| {
                json!({
                    "application": it.application, "machine-id": it.machine, "life": life(it.dying),
                    "principal": it.principal.as_deref().unwrap_or_default(), "subordinate": it.principal.is_some(),
                    "agent-status": status(agent_status(it)), "workload-status": status(workload_status(model, it)),
                })
            });
            ("unit", "name", json!(name), body)
        }
        Entity::Relation(id) => {
            let end = |(name, it): &(String, Endpoint)| json!({"application-name": name, "relation": it.to_json()});
            let body = model.relations.get(id);
            let body = body.map(|it| json!({"key": it.key(), "endpoints": it.ends.iter().map(end).collect::<Value>()}));
            ("relation", "id", json!(id), body)
        }
        Entity::Other => ("model", "name", json!(model.name), Some(json!({"life": life(model.dying)}))),
    };
    let change = if body.is_some() { "change" } else { "remove" };
    let mut body = body.unwrap_or_default();
    body[key] = id;
    body["model-uuid"] = model.uuid.as_str().into();
    Value::Array(vec![kind.into(), change.into(), body])
}
