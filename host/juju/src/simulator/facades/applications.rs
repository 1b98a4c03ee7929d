//! The calls that read, constrain, expose and remove applications.

use serde_json::{Value, json};

use super::{Call, Need, entities, name_in, non_empty, options, spaces, storage, terms, without_nulls};
use crate::client::{Lenient, tags};
use crate::simulator::model::{Application, Model};
use crate::simulator::settings::{ARCHITECTURE, Version};
use crate::simulator::workers::charms;
use crate::simulator::workers::removal;
use crate::simulator::{Answer, done, each, not_found, refuse, views};

const HOSTNAME: &str = "juju-external-hostname";

/// One whose charm is there to be read.
fn readable<'a>(model: &'a Model, name: &str) -> Answer<&'a Application> {
    let application = match model.application(name) {
        Err(_) if model.version() == Version::V4 => return Err(not_found(format!("application {name}"))),
        application => application?,
    };
    charms::charm_at(model, &application.source.url)
        .map_err(|it| it.during(format!("charm config for application \"{name}\"")))?;
    Ok(application)
}

pub(super) fn get(call: Call) -> Answer {
    let (name, model) = (call.params["application"].text(), call.world.model(call.model)?);
    let application = readable(model, name)?;
    Ok(json!({
        "application": name, "charm": application.charm.name, "channel": application.source.channel,
        "base": views::base(&application.source.base), "config": options::describe_options(application),
        "application-config": options::describe_settings(model, application),
        "constraints": application.constraints, "endpoint-bindings": application.bindings,
    }))
}

pub(super) fn info(call: Call) -> Answer {
    let (allowed, model) = (call.check(Need::Read), call.world.model(call.model)?);
    if call.is_v4() {
        allowed.clone()?;
    }
    Ok(each(&call.params["entities"], |entity| {
        allowed.clone()?;
        let it = readable(model, name_in("application", &entity["tag"]))?;
        Ok(json!({"result": {
            "tag": entity["tag"], "charm": it.charm.name, "base": views::base(&it.source.base),
            "channel": it.source.channel, "constraints": it.constraints, "principal": !it.charm.subordinate,
            "exposed": !it.exposures.is_empty(), "exposed-endpoints": it.exposures, "remote": false,
            "life": it.life.name(), "endpoint-bindings": it.bindings,
        }}))
    }))
}

pub(super) fn constraints(call: Call) -> Answer {
    let model = call.world.model(call.model)?;
    let of = |entity: &Value| {
        Ok(json!({"constraints": model.application(name_in("application", &entity["tag"]))?.constraints}))
    };
    Ok(each(&call.params["entities"], of))
}

/// They reach no machine that exists, and no pod until something else changes.
pub(super) fn set_constraints(mut call: Call) -> Answer {
    let (params, is_v4) = (call.params, call.is_v4());
    let application = call.model()?.application_mut(params["application"].text())?;
    if application.charm.subordinate {
        return refuse("", "constraints do not apply to subordinate applications");
    }
    let current = non_empty(&application.constraints["arch"]);
    if !is_v4 && non_empty(&params["constraints"]["arch"]).is_some_and(|new| new != current.unwrap_or(ARCHITECTURE)) {
        let current = current.map(|it| format!(" ({it})")).unwrap_or_default();
        return refuse("not supported", format!("changing architecture{current} not supported"));
    }
    application.constraints = without_nulls(&params["constraints"]);
    done()
}

pub(super) fn expose(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    let (name, is_v4) = (params["application"].text(), model.version() == Version::V4);
    let application = model.application(name)?;
    if model.kubernetes && !is_v4 && application.settings.get(HOSTNAME).and_then(non_empty).is_none() {
        let advice = format!("run\njuju config {name} {HOSTNAME}=<value>");
        return refuse(
            "",
            format!("cannot expose a container application without a \"{HOSTNAME}\" value set, {advice}"),
        );
    }
    let whole = json!({"": {}});
    let given = Some(&params["exposed-endpoints"]).filter(|it| it.entries().next().is_some()).unwrap_or(&whole);
    let mut exposures = Vec::new();
    for (endpoint, given) in given.entries() {
        if !model.presumes && application.charm.endpoints.is_some() && !application.bindings.contains_key(endpoint) {
            return match is_v4 {
                true => refuse("", format!("one or more of the provided endpoints [{endpoint}] do not exist")),
                false => Err(not_found(format!("endpoint \"{endpoint}\""))),
            };
        }
        given["expose-to-spaces"].items().iter().try_for_each(|space| spaces::check_space(model, space.text()))?;
        let lists = given.entries().filter(|(_, list)| !list.items().is_empty());
        let mut exposure: Value = lists.map(|(key, list)| (key, list.clone())).collect();
        if exposure.entries().next().is_none() {
            exposure["expose-to-cidrs"] = json!(["0.0.0.0/0", "::/0"]);
        }
        exposures.push((endpoint.clone(), exposure));
    }
    model.application_mut(name)?.exposures.extend(exposures);
    done()
}

pub(super) fn unexpose(mut call: Call) -> Answer {
    let (params, is_v4) = (call.params, call.is_v4());
    let listed = params["exposed-endpoints"].items();
    let application = call.model()?.application_mut(params["application"].text())?;
    if let Some(closed) = listed.iter().find(|it| !is_v4 && !application.exposures.contains_key(it.text())) {
        return refuse("bad request", format!("endpoint {closed} is not exposed"));
    }
    application.exposures.retain(|endpoint, _| !listed.is_empty() && !listed.iter().any(|it| it == endpoint));
    done()
}

/// Before 4.0 its consumers stand in the way, even of force.
pub(super) fn destroy(call: Call) -> Answer {
    Ok(each(&call.params["applications"], |params| {
        let (name, model) = (name_in("application", &params["application-tag"]), call.world.model(call.model)?);
        let (url, terms) = (model.application(name)?.source.url.clone(), terms(model, params));
        let (units, offers) = (model.unit_names(name), model.offers_of(name));
        let mut info = storage::fate(model, &units, terms.destroy_storage);
        if !units.is_empty() {
            info["destroyed-units"] = entities(units.iter().map(|unit| tags::unit(unit)));
        }
        if params["dry-run"].is_true() {
            return Ok(json!({"info": info}));
        }
        let consumers: usize = offers.iter().map(|offer| call.world.connections(model, offer).len()).sum();
        if consumers > 0 && !call.is_v4() {
            let cause = format!("application is used by {consumers} consumer{}", if consumers == 1 { "" } else { "s" });
            return refuse("", format!("cannot destroy application \"{name}\": {cause}"));
        }
        offers.iter().for_each(|offer| call.world.withdraw_offer(call.model, offer));
        let model = call.world.model_mut(call.model)?;
        removal::strand_remote_relations(model, name);
        removal::destroy_application(model, name, terms);
        if !model.applications.contains_key(name) {
            charms::collect_charm(model, &url, call.ends);
        }
        Ok(json!({"info": info}))
    }))
}
