//! Local charms and the content of resources, which arrive by HTTP.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::simulator::access::MODEL;
use crate::simulator::charm::Charm;
use crate::simulator::model::Model;
use crate::simulator::settings::Version;
use crate::simulator::workers::charms;
use crate::simulator::world::World;
use crate::simulator::{Answer, denied, not_found, refuse};

pub fn upload(world: &mut World, user: &str, method: &str, path: &str, body: &[u8]) -> (u16, Value) {
    let (path, query) = path.split_once('?').unwrap_or((path, ""));
    let parameter = |name: &str| query.split('&').find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
    let answer = match (method, &path.split('/').skip(1).collect::<Vec<_>>()[..]) {
        ("POST", ["model", uuid, "charms"]) if world.version() < Version::V4 => {
            writable(world, user, uuid).and_then(|model| take_charm(model, parameter("series"), body))
        }
        ("PUT", [model, "charms", _]) if world.version() > Version::V2 => {
            writable(world, user, model.trim_start_matches("model-")).and_then(|model| take_charm(model, None, body))
        }
        ("PUT", ["model", uuid, "applications", application, "resources", name]) => writable(world, user, uuid)
            .and_then(|model| take_resource(model, user, [application, name], parameter("pendingid"), body)),
        _ => Err(not_found(path)),
    };
    answer.map(|reply| (200, reply)).unwrap_or_else(|refused| {
        world.refusals.push(format!("{method} {path}: {}", refused.message));
        let status = match refused.code {
            "unauthorized access" => 401,
            "not found" => 404,
            _ => 400,
        };
        (status, json!({"error": refused.message, "error-code": refused.code}))
    })
}

fn writable<'a>(world: &'a mut World, user: &str, uuid: &str) -> Answer<&'a mut Model> {
    let (is_superuser, model) = (world.users.is_superuser(user), world.model_mut(uuid)?);
    if is_superuser || model.access.allow(user, MODEL, "write") { Ok(model) } else { denied() }
}

fn take_charm(model: &mut Model, series: Option<&str>, archive: &[u8]) -> Answer {
    let Some(charm) = Charm::from_archive(archive) else {
        return refuse("bad request", "invalid charm archive: archive file \"metadata.yaml\" not found");
    };
    let series = series.filter(|it| !it.is_empty()).map(|series| format!("{series}/")).unwrap_or_default();
    let url = format!("local:{series}{}-{}", charm.name, model.next(&format!("charm {}", charm.name)));
    charms::add_charm(model, &url, Arc::new(charm));
    Ok(json!({"charm-url": url}))
}

/// With no pending id, as from `juju attach-resource`, it replaces the live one.
fn take_resource(model: &mut Model, user: &str, [owner, name]: [&str; 2], id: Option<&str>, content: &[u8]) -> Answer {
    let now = model.clock.now;
    if let Some(pending) = id.and_then(|id| model.pending_resources.get_mut(id)) {
        pending.fill(content, user, now);
        return Ok(json!({"resource": pending.to_json(owner, name)}));
    }
    let is_live = id.is_none() || model.version() == Version::V4;
    let live = model.applications.get_mut(owner).and_then(|it| it.resources.get_mut(name)).filter(|_| is_live);
    let live = live.ok_or_else(|| not_found(format!("resource#{owner}/{name}")))?;
    live.fill(content, user, now);
    let reply = json!({"resource": live.to_json(owner, name)});
    charms::modify_charm(model, owner);
    Ok(reply)
}
