//! Changes as the watcher sends them. It knows nothing of lost agents.

use serde_json::{Value, json};

use super::recorded_statuses;
use crate::simulator::charm::Endpoint;
use crate::simulator::clock::{Status, timestamp};
use crate::simulator::model::{Entity, Model};

fn status(status: &Status) -> Value {
    json!({"current": status.name, "message": status.message, "since": status.since.map(timestamp)})
}

/// `[kind, "change" or "remove", entity]`.
pub fn delta(model: &Model, entity: &Entity) -> Value {
    let (kind, key, id, body) = match entity {
        Entity::Machine(id) => {
            let body = model.machines.get(id).map(|it| {
                json!({"agent-status": status(&it.agent), "instance-status": status(&it.instance), "life": it.life.name()})
            });
            ("machine", "id", json!(id), body)
        }
        Entity::Application(name) => {
            let body = model.applications.get(name).map(|it| {
                json!({
                    "charm-url": it.source.url, "exposed": !it.exposures.is_empty(), "life": it.life.name(),
                    "subordinate": it.charm.subordinate, "config": it.options, "constraints": it.constraints,
                    "status": status(&Status::new("unset", "", it.created)),
                })
            });
            ("application", "name", json!(name), body)
        }
        Entity::Unit(name) => {
            let body = model.units.get(name).map(|it| {
                let [agent, workload] = recorded_statuses(it);
                json!({
                    "application": it.application, "machine-id": it.machine, "life": it.life.name(),
                    "principal": it.principal.as_deref().unwrap_or_default(), "subordinate": it.principal.is_some(),
                    "agent-status": status(&agent), "workload-status": status(&workload), "charm-url": it.charm,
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
        Entity::Other => ("model", "name", json!(model.name), Some(json!({"life": model.life.name()}))),
    };
    let change = if body.is_some() { "change" } else { "remove" };
    let mut body = body.unwrap_or_default();
    body[key] = id;
    body["model-uuid"] = model.uuid.as_str().into();
    Value::Array(vec![kind.into(), change.into(), body])
}
