//! Charms and their resources: from the store, which has every name, or uploaded.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::applications::name_in;
use super::charm::Charm;
use super::conversation::Call;
use super::model::{CharmSource, Model};
use super::settings::{CHARM_BASE, Version};
use super::world::World;
use super::{Answer, done, each, not_found, refuse, views};
use crate::client::Lenient;
use crate::desired::{base_of_series, parse_base, series_of_base};

const RISKS: [&str; 4] = ["stable", "candidate", "beta", "edge"];

/// The `base` of a request, or else its `series`.
pub(super) fn base_in(params: &Value) -> Option<String> {
    let base = format!("{}@{}", params["base"]["name"].text(), params["base"]["channel"].text());
    parse_base(&base).or_else(|_| base_of_series(params["series"].text())).ok()
}

/// `ubuntu` in `ch:amd64/jammy/ubuntu-25`.
pub(super) fn name_in_url(url: &str) -> &str {
    let file = url.rsplit(['/', ':']).next().unwrap_or(url);
    file.rsplit_once('-').filter(|(_, revision)| revision.parse::<u64>().is_ok()).map_or(file, |(name, _)| name)
}

/// What the store has in a channel. Each channel has a revision of its own.
pub(super) fn release(name: &str, channel: &str, revision: Option<u64>, base: Option<String>) -> CharmSource {
    let mut parts: Vec<&str> = channel.split('/').filter(|part| !part.is_empty()).collect();
    if parts.first().is_none_or(|first| RISKS.contains(first)) {
        parts.insert(0, "latest");
    }
    parts.extend((parts.len() == 1).then_some("stable"));
    let channel = parts.join("/");
    let revision = revision.unwrap_or_else(|| channel.bytes().map(u64::from).sum::<u64>() % 500 + 1);
    CharmSource {
        url: format!("ch:amd64/{name}-{revision}"),
        channel,
        revision,
        base: base.unwrap_or(CHARM_BASE.into()),
    }
}

pub(super) fn source(url: &str, origin: &Value) -> CharmSource {
    let channel = ["track", "risk", "branch"].map(|part| origin[part].text()).join("/");
    let source = release(name_in_url(url), &channel, origin["revision"].as_u64(), base_in(origin));
    if url.starts_with("local:") { CharmSource { url: url.into(), channel: String::new(), ..source } } else { source }
}

fn origin(source: &CharmSource, version: Version) -> Value {
    let local = source.url.starts_with("local:");
    let mut origin = json!({
        "source": if local { "local" } else { "charm-hub" }, "type": "charm", "id": "", "architecture": "amd64",
        "revision": source.revision, "base": views::base(&source.base),
    });
    for (key, part) in ["track", "risk", "branch"].into_iter().zip(source.channel.split('/')).filter(|_| !local) {
        origin[key] = part.into();
    }
    if version == Version::V2 {
        origin["series"] = series_of_base(&source.base).into();
    }
    origin
}

pub(super) fn resolve(call: Call) -> Answer {
    let reply = each(&call.params["resolve"], |params| {
        let mut wanted = params["charm-origin"].clone();
        // An id asks for a refresh, in which the revision is the one that is installed.
        if !wanted["id"].text().is_empty() {
            wanted["revision"] = Value::Null;
        }
        let source = source(params["reference"].text(), &wanted);
        let mut result = json!({"url": source.url, "charm-origin": origin(&source, call.world.version())});
        if call.version >= 7 {
            result["supported-bases"] = json!([views::base(&source.base)]);
        } else {
            result["supported-series"] = series_of_base(&source.base).into_iter().collect();
        }
        Ok(result)
    });
    Ok(json!({"Results": reply["results"]}))
}

pub(super) fn add_charm(mut call: Call) -> Answer {
    let source = source(call.params["url"].text(), &call.params["charm-origin"]);
    let charm = call.world.charm(name_in_url(&source.url));
    call.model()?.charms.insert(source.url.clone(), charm);
    Ok(json!({"charm-origin": origin(&source, call.world.version())}))
}

fn charm_at(model: &Model, url: &str) -> Answer<Arc<Charm>> {
    model.charms.get(url).cloned().ok_or_else(|| not_found(format!("charm \"{url}\"")))
}

pub(super) fn charm_info(mut call: Call) -> Answer {
    let url = call.params["url"].text();
    let charm = charm_at(call.model()?, url)?;
    Ok(json!({"url": url, "revision": revision_in_url(url), "config": {}, "meta": charm.meta()}))
}

fn revision_in_url(url: &str) -> u64 {
    url.rsplit('-').next().and_then(|revision| revision.parse().ok()).unwrap_or_default()
}

pub(super) fn url_and_origin(call: Call) -> Answer {
    let source = &call.world.model(call.model)?.application(call.params["application"].text())?.source;
    let mut origin = origin(source, call.world.version());
    if origin["source"] == "charm-hub" {
        origin["id"] = format!("id-of-{}", name_in_url(&source.url)).into();
    }
    Ok(json!({"url": source.url, "charm-origin": origin}))
}

pub(super) fn set_charm(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    let (name, url) = (params["application"].text(), params["charm-url"].text());
    let (charm, resources) = (charm_at(model, url)?, claim_resources(model, &params["resource-ids"])?);
    let application = model.application_mut(name)?;
    if charm.subordinate != application.charm.subordinate {
        return refuse("", "cannot change an application's subordinacy");
    }
    application.charm = charm;
    application.source = source(url, &params["charm-origin"]);
    application.resources.extend(resources);
    model.run_hooks_of(name);
    done()
}

pub(super) fn add_pending_resources(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    let add = |resource: &Value| {
        let id = format!("pending-{}", model.next("resource"));
        let revision = resource["revision"].as_u64().unwrap_or(1);
        let resource = json!({"name": resource["name"], "origin": resource["origin"], "revision": revision});
        model.pending_resources.insert(id.clone(), resource);
        id
    };
    Ok(json!({"pending-ids": params["resources"].items().iter().map(add).collect::<Vec<_>>()}))
}

/// Takes the resources with these pending ids. One that was announced as an upload must have arrived.
pub(super) fn claim_resources(model: &mut Model, ids: &Value) -> Answer<BTreeMap<String, Value>> {
    let claim = |(name, id): (&String, &Value)| {
        let resource =
            model.pending_resources.remove(id.text()).filter(|it| it["origin"] == "store" || it["size"].is_u64());
        Ok((name.clone(), resource.ok_or_else(|| not_found(format!("pending resource \"{name}\"")))?))
    };
    ids.entries().map(claim).collect()
}

pub(super) fn resources_at(revisions: &Value) -> BTreeMap<String, Value> {
    let resource = |(name, revision): (&String, &Value)| {
        let revision: u64 = revision.text().parse().ok()?;
        Some((name.clone(), json!({"name": name, "origin": "store", "revision": revision})))
    };
    revisions.entries().filter_map(resource).collect()
}

pub(super) fn list_resources(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    Ok(each(&params["entities"], |entity| {
        Ok(json!({"resources": Vec::from_iter(model.application(name_in(&entity["tag"]))?.resources.values())}))
    }))
}

pub(super) fn upload(world: &mut World, method: &str, path: &str, body: &[u8]) -> (u16, Value) {
    let (path, query) = path.split_once('?').unwrap_or((path, ""));
    let answer = match (method, &path.split('/').skip(1).collect::<Vec<_>>()[..]) {
        ("POST", ["model", uuid, "charms"]) if world.version() < Version::V4 => take_charm(world, uuid, body),
        ("PUT", [model, "charms", _]) if world.version() > Version::V2 => {
            take_charm(world, model.trim_start_matches("model-"), body)
        }
        ("PUT", ["model", uuid, "applications", _, "resources", _]) => take_resource(world, uuid, query, body),
        _ => Err(not_found(path)),
    };
    answer.map(|reply| (200, reply)).unwrap_or_else(|refused| {
        world.refusals.push(format!("{method} {path}: {}", refused.message));
        (400, json!({"error": refused.message, "error-code": refused.code}))
    })
}

fn take_charm(world: &mut World, uuid: &str, archive: &[u8]) -> Answer {
    let Some(charm) = Charm::from_archive(archive) else {
        return refuse("bad request", "invalid charm archive: archive file \"metadata.yaml\" not found");
    };
    let model = world.model_mut(uuid)?;
    let url = format!("local:{}-{}", charm.name, model.next(&format!("charm {}", charm.name)));
    model.charms.insert(url.clone(), Arc::new(charm));
    Ok(json!({"charm-url": url}))
}

fn take_resource(world: &mut World, uuid: &str, query: &str, content: &[u8]) -> Answer {
    let id = query.strip_prefix("pendingid=").unwrap_or_default();
    let resource = world.model_mut(uuid)?.pending_resources.get_mut(id).ok_or_else(|| not_found("pending resource"))?;
    resource["size"] = content.len().into();
    Ok(json!({"resource": resource}))
}
