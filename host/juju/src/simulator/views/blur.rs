//! What `FullStatus` makes of an entity that came or went while it was being read.

use serde_json::{Value, json};

use crate::simulator::model::{Entity, Model, host_of};

fn missing(what: &str) -> Value {
    let error = json!({"message": format!("cannot get status: {what} not found"), "code": "not found"});
    json!({"status": "", "info": "", "since": null, "life": "", "err": error})
}

/// The map that a machine is listed in, if its host is listed.
fn siblings<'a>(status: &'a mut Value, id: &str) -> Option<&'a mut Value> {
    match host_of(id) {
        None => status.get_mut("machines"),
        Some(host) => siblings(status, host)?.get_mut(host)?.get_mut("containers"),
    }
}

/// `status` is from before `entity` changed. If only one of the two has it, it is listed with no statuses.
pub fn blur(status: &mut Value, model: &Model, entity: &Entity) {
    match entity {
        Entity::Machine(id) => {
            let Some(machines) = siblings(status, id) else { return };
            if machines.get(id).is_some() != model.machines.contains_key(id) {
                if machines.get(id).is_none() {
                    machines[id] = super::status::machine(model, id);
                }
                machines[id]["agent-status"] = missing("machine");
                machines[id]["instance-status"] = missing("instance");
            }
        }
        Entity::Relation(id) => {
            let Some(relations) = status["relations"].as_array_mut() else { return };
            let listed = relations.iter().position(|it| it["id"] == *id);
            match (listed, model.relations.get(id)) {
                (Some(at), None) => relations[at]["status"] = missing("relation"),
                (None, Some(new)) if new.ends.iter().all(|(name, _)| model.applications.contains_key(name)) => {
                    let mut relation = super::status::relation(model, *id, new);
                    relation["status"] = missing("relation");
                    relations.push(relation);
                }
                _ => {}
            }
        }
        Entity::Application(name) if !model.applications.contains_key(name) => {
            if let Some(application) = status["applications"].get_mut(name) {
                application["status"] = missing("application");
            }
        }
        _ => {}
    }
}
