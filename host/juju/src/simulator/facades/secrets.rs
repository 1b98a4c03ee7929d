//! The secrets that users add to a model. Juju 2.9 has none.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Call, non_empty};
use crate::client::Lenient;
use crate::simulator::clock::timestamp;
use crate::simulator::model::{Model, Secret};
use crate::simulator::workers::{removal, uniter};
use crate::simulator::{Answer, done, each, not_found, refuse};

/// Returns its URI.
pub fn add_secret(model: &mut Model, label: &str, description: &str, content: Value) -> String {
    let number = model.next("secret");
    let uri = format!("secret:{:.8}{number:012x}", model.uuid);
    let (label, description) = (label.into(), description.into());
    model.secrets.insert(uri.clone(), Secret { label, description, revisions: vec![content], readers: [].into() });
    uri
}

fn secret_uri(model: &Model, uri: &Value, label: &Value) -> Answer<String> {
    let is_it = |(own, secret): &(&String, &Secret)| non_empty(uri).map_or(*label == *secret.label, |uri| uri == *own);
    let missing = || not_found(format!("secret \"{}\"", non_empty(uri).unwrap_or(label.text())));
    Ok(model.secrets.iter().find(is_it).ok_or_else(missing)?.0.clone())
}

fn check_label(model: &Model, label: &str) -> Answer<()> {
    match !label.is_empty() && model.secrets.values().any(|secret| secret.label == label) {
        true => refuse("already exists", format!("secret with name \"{label}\" already exists")),
        false => Ok(()),
    }
}

/// With its keys in order, as Go writes a map.
fn content(params: &Value) -> Option<Value> {
    let sorted: std::collections::BTreeMap<_, _> = params["content"]["data"].entries().collect();
    (!sorted.is_empty()).then(|| json!(sorted))
}

pub(super) fn create(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    Ok(each(&params["args"], |params| {
        let Some(content) = content(params) else { return refuse("not valid", "empty secret value not valid") };
        check_label(model, params["label"].text())?;
        Ok(json!({"result": add_secret(model, params["label"].text(), params["description"].text(), content)}))
    }))
}

/// The same content makes no new revision.
pub(super) fn update(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    Ok(each(&params["args"], |params| {
        let uri = secret_uri(model, &params["uri"], &params["existing-label"])?;
        check_label(model, params["label"].text())?;
        let secret = model.secrets.get_mut(&uri).ok_or_else(|| not_found(&uri))?;
        params["label"].as_str().into_iter().for_each(|label| secret.label = label.into());
        params["description"].as_str().into_iter().for_each(|text| secret.description = text.into());
        let new = content(params).filter(|content| secret.revisions.last() != Some(content));
        secret.revisions.extend(new);
        secret.readers.clone().iter().for_each(|reader| uniter::wake_all(model, reader));
        done()
    }))
}

pub(super) fn remove(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    Ok(each(&params["args"], |params| {
        removal::destroy_secret(model, secret_uri(model, &params["uri"], &params["label"])?);
        done()
    }))
}

pub(super) fn change_access(mut call: Call, grants: bool) -> Answer {
    let (params, model) = (call.params, call.model()?);
    let uri = secret_uri(model, &params["uri"], &params["label"])?;
    Ok(each(&params["applications"], |name| {
        let during = format!("cannot change access to \"{uri}\" for {name}");
        model.application(name.text()).map_err(|refused| refused.during(during))?;
        let readers = &mut model.secrets.get_mut(&uri).ok_or_else(|| not_found(&uri))?.readers;
        _ = if grants { readers.insert(name.text().into()) } else { readers.remove(name.text()) };
        done()
    }))
}

pub(super) fn list(call: Call) -> Answer {
    let (model, filter) = (call.world.model(call.model)?, &call.params["filter"]);
    if call.is_v4() && filter["owner-tag"].text().starts_with("model-") {
        return refuse("not valid", "secret owner tag kind \"model\" not valid");
    }
    let fits = |key: &str, own: &str| filter[key].as_str().is_none_or(|wanted| wanted == own);
    let chosen = model.secrets.iter().filter(|(uri, secret)| fits("uri", uri) && fits("label", &secret.label));
    let describe = |(uri, secret): (&String, &Secret)| {
        let (latest, time) = (secret.revisions.last().unwrap_or(&Value::Null), timestamp(Default::default()));
        let access =
            |name| json!({"target-tag": format!("application-{name}"), "scope-tag": model.tag(), "role": "view"});
        let revision = |number| json!({"revision": number, "backend-name": "internal"});
        let mut described = json!({
            "uri": uri, "version": 1, "owner-tag": model.tag(), "label": secret.label, "description": secret.description,
            "latest-revision": secret.revisions.len(), "create-time": time, "update-time": time,
            "latest-revision-checksum": format!("{:x}", Sha256::digest(latest.to_string())),
            "revisions": Vec::from_iter((1..=secret.revisions.len()).map(revision)),
            "access": Vec::from_iter(secret.readers.iter().map(access)),
        });
        if call.params["show-secrets"].is_true() {
            let asked = filter["revision"].as_u64().and_then(|number| secret.revisions.get(number as usize - 1));
            described["value"] = json!({"data": asked.unwrap_or(latest)});
        }
        described
    };
    Ok(json!({"results": Vec::from_iter(chosen.map(describe))}))
}
