//! Annotations, whose calls refuse item by item.

use serde_json::json;

use super::{Call, Need};
use crate::client::{Lenient, tags};
use crate::simulator::model::Model;
use crate::simulator::settings::Version;
use crate::simulator::{Answer, denied, done, each, refuse};

/// Before 4.0, what is not there is refused as what is not allowed.
fn check_entity(model: &Model, tag: &str) -> Answer<()> {
    let (kind, id) = tag.split_once('-').unwrap_or_default();
    let exists = match kind {
        "model" => id == model.uuid,
        "machine" => model.machines.contains_key(&id.replace('-', "/")),
        "application" => model.applications.contains_key(id),
        _ => tags::numbered("unit", tag).is_some_and(|name| model.units.contains_key(&name)),
    };
    match model.version() {
        _ if exists => Ok(()),
        Version::V4 => refuse("", format!("unable to find UUID for ID: \"{id}\" not found")),
        _ => denied(),
    }
}

fn context(model: &Model, verb: &str, tag: &str) -> String {
    match model.version() {
        Version::V4 => format!("{verb} annotations for \"{tag}\""),
        _ => format!("while {verb} annotations to \"{tag}\""),
    }
}

pub(super) fn get(call: Call) -> Answer {
    let (allowed, model) = (call.check(Need::Read), call.world.model(call.model)?);
    Ok(each(&call.params["entities"], |entity| {
        let tag = entity["tag"].text();
        let (entity, refused) = match (&allowed, check_entity(model, tag)) {
            (Err(refused), _) => ("", refused.clone()),
            (_, Err(refused)) => (tag, refused.during(context(model, "getting", tag))),
            _ => {
                let annotations = model.annotations.get(tag).map_or_else(|| json!({}), |it| json!(it));
                return Ok(json!({"entity": tag, "annotations": annotations, "error": {}}));
            }
        };
        Ok(json!({"entity": entity, "annotations": null, "error": {"error": refused.to_json()}}))
    }))
}

/// It merges, and an empty value removes. Unlike other bulk calls, it answers only the items that fail.
pub(super) fn set(mut call: Call) -> Answer {
    let (allowed, params, model) = (call.check(Need::Write), call.params, call.model()?);
    let reply = each(&params["annotations"], |item| {
        allowed.clone()?;
        let tag = item["entity"].text();
        let dotted = item["annotations"].entries().find(|(key, _)| key.contains('.'));
        let checked = check_entity(model, tag).and_then(|()| match (dotted, model.version()) {
            (None, _) => Ok(()),
            (Some((key, _)), Version::V4) => refuse("", format!("key \"{key}\" contains period: invalid key")),
            (Some((key, _)), _) => refuse("", format!("cannot update annotations on {tag}: invalid key \"{key}\"")),
        });
        checked.map_err(|it| it.during(context(model, "setting", tag)))?;
        let annotations = model.annotations.entry(tag.into()).or_default();
        annotations.extend(item["annotations"].entries().map(|(key, value)| (key.clone(), value.text().into())));
        annotations.retain(|_, value| !value.is_empty());
        done()
    });
    Ok(json!({"results": reply["results"].items().iter().filter(|it| it.get("error").is_some()).collect::<Vec<_>>()}))
}
