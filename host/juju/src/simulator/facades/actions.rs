//! Queues a charm's actions on its units, and tells how they went.

use serde_json::{Value, json};

use super::{Call, name_in};
use crate::client::{Lenient, tags};
use crate::simulator::model::{Entity, Model, Task, split_number};
use crate::simulator::workers::uniter;
use crate::simulator::{Answer, each, not_found, refuse};

/// Juju's page of operations, unless the client asks for another.
const PAGE: u64 = 50;

fn describe(id: u64, task: &Task) -> Value {
    let action = json!({
        "tag": format!("action-{id}"), "receiver": tags::unit(&task.unit), "name": task.action,
        "parameters": task.parameters,
    });
    json!({"action": action, "status": task.status, "message": task.message})
}

fn receiver(model: &Model, receiver: &str) -> Answer<String> {
    if let Some(application) = receiver.strip_suffix("/leader") {
        let leader = model.applications.get(application).and_then(|it| it.leader.clone());
        return leader.map_or_else(|| refuse("", format!("could not determine leader for \"{application}\"")), Ok);
    }
    let unit = tags::numbered("unit", receiver).unwrap_or_default();
    if model.units.contains_key(&unit) { Ok(unit) } else { Err(not_found(unit)) }
}

/// Operations and their tasks take their ids from one sequence.
pub(super) fn enqueue(mut call: Call) -> Answer {
    let (params, is_v4, model) = (call.params, call.is_v4(), call.model()?);
    let (operation, mut undefined) = (model.next("task") + 1, None);
    let mut reply = each(&params["actions"], |params| {
        let (unit, action) = (receiver(model, params["receiver"].text())?, params["name"].text().to_owned());
        if model.application(split_number(&unit).0)?.charm.actions.as_ref().is_some_and(|all| !all.contains(&action)) {
            undefined = Some(format!("action \"{action}\" not defined for unit \"{unit}\"."));
            return refuse("", format!("action \"{action}\" not defined on unit \"{unit}\""));
        }
        let (id, parameters) = (model.next("task") + 1, params["parameters"].clone());
        uniter::wake_all(model, split_number(&unit).0);
        model.journal.push(Entity::Unit(unit.clone()));
        let task = Task { operation, unit, action, parameters, status: "pending", message: String::new() };
        Ok(describe(id, model.tasks.entry(id).or_insert(task)))
    });
    match undefined.filter(|_| is_v4) {
        Some(message) => refuse("not found", message),
        None => Ok(json!({"operation": format!("operation-{operation}"), "actions": reply["results"].take()})),
    }
}

pub(super) fn get(call: Call) -> Answer {
    let model = call.world.model(call.model)?;
    Ok(each(&call.params["entities"], |entity| {
        let id = name_in("action", &entity["tag"]).parse().unwrap_or_default();
        Ok(describe(id, model.tasks.get(&id).ok_or_else(|| not_found("id"))?))
    }))
}

pub(super) fn list(call: Call) -> Answer {
    let (model, params) = (call.world.model(call.model)?, call.params);
    let fits = |key: &str, own: &str| params[key].items().is_empty() || params[key].items().iter().any(|it| it == own);
    let chosen = model
        .tasks
        .iter()
        .filter(|(_, it)| fits("actions", &it.action) && fits("applications", split_number(&it.unit).0));
    let mut rest = chosen.skip(params["offset"].as_u64().unwrap_or_default() as usize);
    let operation = |(id, task): (&u64, &Task)| json!({"operation": format!("operation-{}", task.operation), "summary": "", "actions": [describe(*id, task)]});
    let page = Vec::from_iter(rest.by_ref().take(params["limit"].as_u64().unwrap_or(PAGE) as usize).map(operation));
    Ok(json!({"results": page, "truncated": rest.next().is_some()}))
}
