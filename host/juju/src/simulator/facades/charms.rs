//! The calls that find a charm in the store, add it to a model and describe it.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Call, non_empty, without_nulls};
use crate::client::Lenient;
use crate::desired::{base_of_series, parse_base, series_of_base};
use crate::simulator::charm::{Charm, EndpointRole};
use crate::simulator::model::{CharmSource, Model};
use crate::simulator::settings::{ARCHITECTURE, CHARM_BASE, Version};
use crate::simulator::store::{Wanted, full_channel, split_charm_url};
use crate::simulator::workers::charms;
use crate::simulator::{Answer, each, refuse, views};

/// The `base` of a request, or else its `series`.
pub(super) fn base_in(params: &Value) -> Option<String> {
    let base = format!("{}@{}", params["base"]["name"].text(), params["base"]["channel"].text());
    parse_base(&base).or_else(|_| base_of_series(params["series"].text())).ok()
}

fn channel_in(origin: &Value) -> String {
    full_channel(&["track", "risk", "branch"].map(|part| origin[part].text()).join("/"))
}

fn architecture_in(origin: &Value) -> &str {
    non_empty(&origin["architecture"]).unwrap_or(ARCHITECTURE)
}

/// As a client describes it, which nothing checks against the store.
pub(super) fn source(url: &str, origin: &Value) -> CharmSource {
    CharmSource {
        url: url.into(),
        channel: if url.starts_with("local:") { String::new() } else { channel_in(origin) },
        revision: split_charm_url(url).1.unwrap_or_default(),
        base: base_in(origin).unwrap_or(CHARM_BASE.into()),
        architecture: architecture_in(origin).into(),
    }
}

pub(super) fn check_base(charm: &Charm, base: &str) -> Answer<()> {
    if charm.runs_on(base) {
        return Ok(());
    }
    let supported = charm.bases.join(", ");
    refuse("", format!("base \"{base}\" not supported by charm, the charm supported bases are: {supported}"))
}

fn origin(source: &CharmSource, version: Version) -> Value {
    let mut origin = json!({
        "source": if source.is_local() { "local" } else { "charm-hub" }, "type": "charm", "id": "",
        "architecture": source.architecture, "revision": source.revision, "base": views::base(&source.base),
    });
    for (key, part) in ["track", "risk", "branch"].into_iter().zip(source.channel.split_terminator('/')) {
        origin[key] = part.into();
    }
    if version == Version::V2 {
        origin["series"] = series_of_base(&source.base).into();
    }
    origin
}

/// The store's id and hash are known only once the charm has been fetched.
fn held_origin(model: &Model, source: &CharmSource) -> Value {
    let mut origin = origin(source, model.version());
    if !source.is_local() && (charms::has_arrived(model, &source.url) || model.version() == Version::V4) {
        origin["id"] = format!("id-{}", split_charm_url(&source.url).0).into();
        origin["hash"] = format!("{:x}", Sha256::digest(&source.url)).into();
    }
    origin
}

pub(super) fn resolve(call: Call) -> Answer {
    let version = call.world.version();
    let reply = each(&call.params["resolve"], |params| {
        let (given, (name, numbered)) = (&params["charm-origin"], split_charm_url(params["reference"].text()));
        // An id asks for a refresh, in which the revision is the one that is installed.
        let revision = given["revision"].as_u64().or(numbered).filter(|_| given["id"].text().is_empty());
        let (channel, base) = (channel_in(given), base_in(given));
        let wanted =
            Wanted { name, channel: &channel, revision, base: base.as_deref(), architecture: architecture_in(given) };
        let release = call.world.store.select(&wanted, version)?;
        let mut result = json!({"url": release.source.url, "charm-origin": origin(&release.source, version)});
        if call.version >= 7 {
            let base = |base: &String| base.split_once('@').map(|(name, it)| json!({"name": name, "channel": it}));
            result["supported-bases"] = release.bases.iter().filter_map(base).collect();
        } else {
            result["supported-series"] = release.bases.iter().filter_map(|base| series_of_base(base)).collect();
        }
        Ok(result)
    });
    Ok(json!({"Results": reply["results"]}))
}

pub(super) fn add(mut call: Call) -> Answer {
    let source = source(call.params["url"].text(), &call.params["charm-origin"]);
    let charm = call.world.store.at(split_charm_url(&source.url).0, source.revision)?;
    let model = call.model()?;
    charms::add_charm(model, &source.url, charm);
    Ok(json!({"charm-origin": held_origin(model, &source)}))
}

pub(super) fn url_and_origin(call: Call) -> Answer {
    let model = call.world.model(call.model)?;
    Ok(match model.application(call.params["application"].text()) {
        Ok(it) => json!({"url": it.source.url, "charm-origin": held_origin(model, &it.source)}),
        Err(refused) => json!({"url": "", "error": refused.to_json()}),
    })
}

pub(super) fn info(call: Call) -> Answer {
    let url = call.params["url"].text();
    let charm = charms::charm_at(call.world.model(call.model)?, url)?;
    let options = charm.options.iter().flatten();
    let config = options.map(|(name, it)| (name, without_nulls(&json!({"type": it.kind, "default": it.default}))));
    let bases = charm.bases.iter().map(|base| {
        let mut base = views::base(base);
        base["architectures"] = charm.architectures.clone().into();
        base
    });
    Ok(json!({
        "url": url, "revision": split_charm_url(url).1.unwrap_or_default(), "config": config.collect::<Value>(),
        "meta": meta(charm), "manifest": {"bases": bases.collect::<Value>()},
    }))
}

fn meta(charm: &Charm) -> Value {
    let endpoints = |role| charm.endpoints_of(role).map(|it| (&it.name, it.to_json())).collect::<Value>();
    let resources = charm.resources.iter();
    let resources =
        resources.map(|(name, it)| (name, json!({"name": name, "type": it.kind, "path": it.path, "description": ""})));
    let storage = charm.storage.iter().map(|(name, it)| {
        let most = it.most.map_or(json!(-1), Value::from);
        (name, json!({"name": name, "type": it.kind(), "count-min": it.least, "count-max": most, "minimum-size": 0}))
    });
    // With no metadata to go by, it claims none.
    let name = if charm.endpoints.is_some() { &charm.name } else { "" };
    json!({
        "name": name, "summary": "", "description": "", "subordinate": charm.subordinate,
        "requires": endpoints(EndpointRole::Requirer), "provides": endpoints(EndpointRole::Provider), "peers": endpoints(EndpointRole::Peer),
        "extra-bindings": charm.extra_bindings.iter().map(|name| (name, name.as_str())).collect::<Value>(),
        "resources": resources.collect::<Value>(), "storage": storage.collect::<Value>(),
    })
}
