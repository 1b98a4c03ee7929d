//! The calls that make, consume and remove offers.

use serde_json::{Value, json};

use super::applications::name_in;
use super::charm::{Endpoint, Role};
use super::conversation::Call;
use super::model::{Entity, Model, Offer, Saas};
use super::settings::{USER, Version};
use super::world::{CONTROLLER_UUID, World};
use super::{Answer, done, each, not_found, refuse};
use crate::client::Lenient;

/// The model and the name of the offer at `owner/model.offer`.
fn locate<'a>(world: &'a World, url: &str) -> Answer<(&'a Model, &'a str)> {
    let mut offers =
        world.models.values().flat_map(|model| model.offers.keys().map(move |name| (model, name.as_str())));
    offers
        .find(|(model, name)| model.offer_url(name) == url)
        .ok_or_else(|| not_found(format!("application offer \"{url}\"")))
}

pub(super) fn offer(call: Call) -> Answer {
    Ok(each(&call.params["Offers"], |params| {
        let (name, application) = (params["offer-name"].text(), params["application-name"].text());
        let updates = call.world.version() < Version::V4;
        let model = call.world.model_mut(params["model-tag"].text().trim_start_matches("model-"))?;
        let declared = &model.application(application)?.charm.endpoints;
        let endpoint = |(_, name): (&String, &Value)| {
            let Some(declared) = declared else { return Ok(Endpoint::new(name.text(), Role::Provider, "")) };
            let found = declared.iter().cloned().chain([Endpoint::implicit()]).find(|it| *name == it.name);
            found.map_or_else(|| refuse("", format!("application \"{application}\" has no {name} relation")), Ok)
        };
        let endpoints = params["endpoints"].entries().map(endpoint).collect::<Answer<_>>()?;
        if model.offers.contains_key(name) && !updates {
            return refuse("already exists", format!("offer \"{name}\" already exists"));
        }
        let users = model.offers.remove(name).map_or([(USER.into(), "admin".into())].into(), |offer| offer.users);
        model.offers.insert(name.into(), Offer { application: application.into(), endpoints, users });
        model.journal.push(Entity::Other);
        done()
    }))
}

fn describe(model: &Model, name: &str) -> Value {
    let offer = &model.offers[name];
    let users = offer.users.iter().map(|(user, access)| json!({"user": user, "display-name": "", "access": access}));
    json!({
        "source-model-tag": model.tag(), "offer-uuid": format!("{}-{name}", model.uuid), "offer-name": name,
        "offer-url": model.offer_url(name), "application-description": "", "users": users.collect::<Vec<_>>(),
        "endpoints": offer.endpoints.iter().map(Endpoint::to_remote_json).collect::<Vec<_>>(),
    })
}

pub(super) fn list(call: Call) -> Answer {
    let filter = &call.params["Filters"][0];
    let models = call.world.models.values().filter(|model| filter["model-name"] == *model.name);
    let offers = models.flat_map(|model| {
        let names = model.offers.keys().filter(|name| name.contains(filter["offer-name"].text()));
        names.map(|name| describe(model, name))
    });
    Ok(json!({"results": offers.collect::<Vec<_>>()}))
}

pub(super) fn grant(call: Call) -> Answer {
    Ok(each(&call.params["changes"], |change| {
        let (model, name) = locate(call.world, change["offer-url"].text())?;
        let (uuid, name) = (model.uuid.clone(), name.to_owned());
        let (user, access) = (change["user-tag"].text().trim_start_matches("user-"), change["access"].text());
        let offer = call.world.model_mut(&uuid)?.offers.get_mut(&name).ok_or_else(|| not_found(&name))?;
        if offer.users.insert(user.into(), access.into()).is_some_and(|held| held == access) {
            return refuse("", format!("user already has \"{access}\" access or greater"));
        }
        done()
    }))
}

pub(super) fn details(call: Call) -> Answer {
    Ok(each(&call.params["offer-urls"]["offer-urls"], |url| {
        let (model, name) = locate(call.world, url.text())?;
        let controller = json!({
            "controller-tag": format!("controller-{CONTROLLER_UUID}"), "controller-alias": "", "addrs": [], "ca-cert": "",
        });
        Ok(json!({"offer": describe(model, name), "macaroon": {}, "external-controller": controller}))
    }))
}

pub(super) fn consume(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    Ok(each(&params["args"], |params| {
        let offer = params["offer-name"].text();
        let name = Some(params["application-alias"].text()).filter(|alias| !alias.is_empty()).unwrap_or(offer);
        if model.applications.contains_key(name) {
            return refuse("already exists", format!("local application with same name \"{name}\" already exists"));
        }
        // An endpoint with no interface is one of a charm that the simulator does not know.
        let endpoint = |it: &Value| {
            let role = if it["role"] == "requirer" { Role::Requirer } else { Role::Provider };
            Some(Endpoint::new(it["name"].text(), role, it["interface"].text())).filter(|it| !it.interface.is_empty())
        };
        let saas = Saas {
            url: params["offer-url"].text().into(),
            source_model: params["source-model-tag"].text().trim_start_matches("model-").into(),
            offer: offer.into(),
            endpoints: params["endpoints"].items().iter().map(endpoint).collect(),
            dying: false,
        };
        model.saas.entry(name.into()).or_insert(saas);
        model.journal.push(Entity::Other);
        done()
    }))
}

pub(super) fn destroy_consumed(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    Ok(each(&params["applications"], |params| {
        let name = name_in(&params["application-tag"]);
        model.saas.get_mut(name).ok_or_else(|| not_found(format!("saas application \"{name}\"")))?.dying = true;
        model.journal.push(Entity::Other);
        model.destroy_relations_of(name);
        model.reap();
        done()
    }))
}

pub(super) fn destroy(call: Call) -> Answer {
    Ok(each(&call.params["offer-urls"], |url| {
        let (model, name) = locate(call.world, url.text())?;
        let count = if call.params["force"].is_true() { 0 } else { call.world.connections(model, name) };
        if count > 0 && call.world.version() == Version::V4 {
            return refuse("", format!("cannot delete offer \"{name}\", it has {count} connections"));
        } else if count > 0 {
            let relations = if count == 1 { "relation" } else { "relations" };
            return refuse("", format!("cannot delete application offer \"{name}\": offer has {count} {relations}"));
        }
        let (uuid, name) = (model.uuid.clone(), name.to_owned());
        let model = call.world.model_mut(&uuid)?;
        model.offers.remove(&name);
        model.journal.push(Entity::Other);
        done()
    }))
}
