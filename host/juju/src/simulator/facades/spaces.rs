//! Spaces, and the binding of endpoints to them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Call, blocks, name_in, non_empty};
use crate::client::Lenient;
use crate::simulator::charm::Charm;
use crate::simulator::model::Model;
use crate::simulator::settings::Version;
use crate::simulator::{Answer, done, each, refuse};

const ALPHA: &str = "alpha";

pub(super) fn create(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    blocks::check(model, blocks::CHANGE)?;
    Ok(each(&params["spaces"], |params| {
        let name = name_in("space", &params["space-tag"]);
        if name == ALPHA || model.spaces.contains_key(name) {
            return refuse("already exists", format!("adding space \"{name}\": space \"{name}\" already exists"));
        }
        model.spaces.insert(name.into(), params["cidrs"].items().iter().map(|it| it.text().into()).collect());
        done()
    }))
}

pub(super) fn list(call: Call) -> Answer {
    let added = call.world.model(call.model)?.spaces.iter().map(|(name, subnets)| (name.as_str(), &subnets[..]));
    let spaces = [(ALPHA, &[][..])].into_iter().chain(added).enumerate().map(|(id, (name, subnets))| {
        let subnet = |cidr| json!({"cidr": cidr, "space-tag": format!("space-{name}"), "life": "alive"});
        json!({"id": id.to_string(), "name": name, "subnets": subnets.iter().map(subnet).collect::<Vec<_>>()})
    });
    Ok(json!({"results": spaces.collect::<Vec<_>>()}))
}

pub(super) fn check_space(model: &Model, name: &str) -> Answer<()> {
    match model.version() {
        _ if model.presumes || name == ALPHA || model.spaces.contains_key(name) => Ok(()),
        Version::V4 => refuse("", format!("space(s) \"{name}\" not found")),
        _ => refuse("not found", "space not found"),
    }
}

/// Every endpoint is listed, and a new one takes the default space. Only in 4.0 does a new default move any.
pub(super) fn bind(
    model: &Model,
    charm: &Charm,
    current: &BTreeMap<String, String>,
    given: &Value,
) -> Answer<BTreeMap<String, String>> {
    let is_v4 = model.version() == Version::V4;
    let of_model = model.setting("default-space");
    let old_default = current.get("").map(String::as_str).or(non_empty(&of_model)).unwrap_or(ALPHA);
    let default = non_empty(&given[""]).unwrap_or(old_default);
    let endpoints = if is_v4 { charm.relatable() } else { charm.endpoints.clone() };
    let mut names: Vec<&String> = endpoints.iter().flatten().map(|it| &it.name).chain(&charm.extra_bindings).collect();
    if model.presumes || endpoints.is_none() {
        names.extend(current.keys().chain(given.entries().map(|(name, _)| name)));
    }
    for (name, space) in given.entries() {
        if !name.is_empty() && !names.contains(&name) {
            return refuse("not valid", format!("unknown endpoint \"{name}\" not valid"));
        }
        non_empty(space).map_or(Ok(()), |space| check_space(model, space))?;
    }
    let space = |name: &String| {
        let kept = current.get(name).map(String::as_str).filter(|it| !is_v4 || *it != old_default);
        (name.clone(), non_empty(&given[name]).or(kept).unwrap_or(default).to_owned())
    };
    Ok(names.into_iter().map(space).chain([(String::new(), default.to_owned())]).collect())
}

pub(super) fn merge_bindings(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    Ok(each(&params["args"], |params| {
        let name = name_in("application", &params["application-tag"]);
        let application = model.application(name)?;
        let bindings = bind(model, &application.charm, &application.bindings, &params["bindings"])?;
        model.application_mut(name)?.bindings = bindings;
        done()
    }))
}
