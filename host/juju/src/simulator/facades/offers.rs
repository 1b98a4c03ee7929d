//! The calls that make, share and remove offers.

use serde_json::{Value, json};

use super::{Call, name_in, non_empty};
use crate::client::Lenient;
use crate::simulator::access::{EVERYONE, MODEL, OFFER, user_in};
use crate::simulator::charm::{Endpoint, EndpointRole};
use crate::simulator::clock::timestamp;
use crate::simulator::model::{Entity, Model, Offer};
use crate::simulator::settings::Version;
use crate::simulator::world::{CONTROLLER_UUID, Connection};
use crate::simulator::{Answer, denied, done, each, not_found, refuse};

/// The model and the offer's name in `[owner/]model.offer`. The offer need not exist.
fn locate<'a, 'u>(call: &'a Call, url: &'u str) -> Answer<(&'a Model, &'u str)> {
    let (model, offer) = url.split_once('.').unwrap_or((url, ""));
    let (owner, name) = model.split_once('/').unwrap_or((call.user, model));
    match call.world.models.values().find(|it| it.owner == owner && it.name == name) {
        Some(model) => Ok((model, offer)),
        None if call.is_v4() => refuse("not found", format!("model \"{owner}/{name}\": not found")),
        None => Err(not_found(format!("model \"{owner}/{name}\""))),
    }
}

fn may(call: &Call, user: &str, model: &Model, offer: &str, level: &str) -> bool {
    let is_granted = |it: &Offer| it.access.allow(user, OFFER, level);
    model.offers.get(offer).is_some_and(|it| is_granted(it) || call.world.administers(user, model))
}

pub(super) fn offer(call: Call) -> Answer {
    let (count, version) = (call.params["Offers"].items().len(), call.world.version());
    if count != 1 && version > Version::V2 {
        return refuse("", format!("expected exactly one offer, got {count}"));
    }
    Ok(each(&call.params["Offers"], |params| {
        let (application, uuid) = (params["application-name"].text(), name_in("model", &params["model-tag"]));
        let name = non_empty(&params["offer-name"]).unwrap_or(application);
        if !call.world.administers(call.user, call.world.model(uuid)?) {
            let checking = format!("checking user \"user-{}\" has admin permission on model \"{uuid}\"", call.user);
            return denied().map_err(|it| if version == Version::V4 { it.during(checking) } else { it });
        }
        let model = call.world.model_mut(uuid)?;
        let declared = model.application(application)?.charm.relatable();
        let endpoint = |(_, name): (&String, &Value)| {
            let Some(declared) = &declared else { return Ok(Endpoint::new(name.text(), EndpointRole::Provider, "")) };
            let found = declared.iter().find(|it| *name == it.name).cloned();
            found.map_or_else(|| refuse("", format!("application \"{application}\" has no {name} relation")), Ok)
        };
        let endpoints = params["endpoints"].entries().map(endpoint).collect::<Answer<_>>()?;
        match model.offers.get_mut(name) {
            None => model.add_offer(name, application, endpoints, call.user),
            Some(_) if version == Version::V4 => {
                return refuse(
                    "bad request",
                    format!("offer \"{name}\" already exists, updating offers is not supported"),
                );
            }
            Some(offer) => {
                (offer.application, offer.endpoints) = (application.into(), endpoints);
                model.journal.push(Entity::Other);
            }
        }
        done()
    }))
}

/// 4.0 never lists `everyone@external`.
fn describe(call: &Call, model: &Model, name: &str) -> Value {
    let (offer, is_admin) = (&model.offers[name], may(call, call.user, model, name, "admin"));
    let is_shown = |user: &str| (is_admin || user == call.user) && !(user == EVERYONE && call.is_v4());
    let users = offer.access.iter().filter(|(user, _)| is_shown(user));
    let users = users.map(|(user, access)| json!({"user": user, "display-name": "", "access": access}));
    json!({
        "source-model-tag": model.tag(), "offer-uuid": offer.uuid, "offer-name": name,
        "offer-url": model.offer_url(name), "application-description": "", "users": users.collect::<Vec<_>>(),
        "endpoints": offer.endpoints.iter().map(Endpoint::to_remote_json).collect::<Vec<_>>(),
    })
}

fn describe_to_admin(call: &Call, model: &Model, name: &str) -> Value {
    let connection = |Connection { consumer, saas, relation }| {
        let status = json!({"status": relation.status.name, "info": "", "since": relation.status.since.map(timestamp)});
        json!({
            "source-model-tag": consumer.tag(), "relation-id": relation.far_id, "username": consumer.saas[saas].user,
            "endpoint": relation.endpoint(saas), "status": status,
        })
    };
    let (mut offer, application) = (describe(call, model, name), &model.offers[name].application);
    offer["charm-url"] = model.applications.get(application).map(|it| it.source.url.as_str()).into();
    offer["connections"] = call.world.connections(model, name).into_iter().map(connection).collect();
    offer
}

/// A filter's offer name is matched as a part.
fn search(call: &Call, needs_admin: bool) -> Answer {
    let mut results = Vec::new();
    for filter in call.params["Filters"].items() {
        let owner = non_empty(&filter["owner-name"]).or(non_empty(&filter["model-qualifier"])).unwrap_or(call.user);
        let model = locate(call, &format!("{owner}/{}", filter["model-name"].text()))?.0;
        let is_admin = call.world.administers(call.user, model);
        if needs_admin && !is_admin {
            return denied();
        }
        let names =
            model.offers.keys().filter(|name| name.contains(filter["offer-name"].text().trim_matches(['^', '$'])));
        // 4.0 shows every offer to whoever may read the model, though not its connections.
        let sees_all = call.is_v4() && model.access.allow(call.user, MODEL, "read");
        for name in names.filter(|name| sees_all || may(call, call.user, model, name, "read")) {
            let mut offer = if is_admin { describe_to_admin(call, model, name) } else { describe(call, model, name) };
            offer["application-name"] = model.offers[name].application.as_str().into();
            results.push(offer);
        }
    }
    Ok(json!({"results": results}))
}

pub(super) fn list(call: Call) -> Answer {
    search(&call, true)
}

pub(super) fn find(call: Call) -> Answer {
    search(&call, false)
}

pub(super) fn modify_access(call: Call) -> Answer {
    Ok(each(&call.params["changes"], |change| {
        let (url, user, version) = (change["offer-url"].text(), user_in(&change["user-tag"]), call.world.version());
        let (model, name) = locate(&call, url)?;
        if !call.world.administers(call.user, model) && !may(&call, call.user, model, name, "admin") {
            return denied();
        }
        if !model.presumes {
            call.world.users.check_exists(user).map_err(|it| it.during("could not grant offer access"))?;
        }
        let uuid = model.uuid.clone();
        let offer = call.world.model_mut(&uuid)?.offers.get_mut(name);
        let offer = offer.ok_or_else(|| not_found(format!("offer \"{url}\"")))?;
        offer.access.modify(OFFER, change, version).map_err(|it| match version {
            Version::V4 => it.during(format!("could not {} offer access for \"{user}\"", change["action"].text())),
            _ => it,
        })?;
        done()
    }))
}

/// Only a superuser may name a user, even the caller itself. An offer that may not be consumed is not found.
pub(super) fn details(call: Call) -> Answer {
    let user = match user_in(&call.params["user-tag"]) {
        "" => call.user,
        named if call.world.users.is_superuser(call.user) => named,
        _ => return denied(),
    };
    Ok(each(&call.params["offer-urls"]["offer-urls"], |url| {
        let found = locate(&call, url.text()).ok().filter(|(model, name)| may(&call, user, model, name, "consume"));
        let (model, name) = found.ok_or_else(|| not_found(format!("application offer {url}")))?;
        let controller = json!({
            "controller-tag": format!("controller-{CONTROLLER_UUID}"), "controller-alias": "", "addrs": [], "ca-cert": "",
        });
        Ok(json!({"offer": describe(&call, model, name), "macaroon": {}, "external-controller": controller}))
    }))
}

pub(super) fn destroy(call: Call) -> Answer {
    Ok(each(&call.params["offer-urls"], |url| {
        let (model, name) = locate(&call, url.text())?;
        if !call.world.administers(call.user, model) {
            return denied();
        }
        let count = if call.params["force"].is_true() { 0 } else { call.world.connections(model, name).len() };
        match (model.offers.get(name), count, call.is_v4()) {
            (None, _, true) => refuse("", format!("\"{name}\": offer not found")),
            (None, _, false) => Err(not_found(format!("offer \"{name}\""))),
            (Some(_), 0, _) => {
                let uuid = model.uuid.clone();
                call.world.withdraw_offer(&uuid, name);
                done()
            }
            (Some(it), _, true) => {
                refuse("", format!("cannot delete offer \"{}\", it has {count} connections", it.uuid))
            }
            (Some(_), _, false) => {
                let relations = if count == 1 { "relation" } else { "relations" };
                refuse("", format!("cannot delete application offer \"{name}\": offer has {count} {relations}"))
            }
        }
    }))
}
