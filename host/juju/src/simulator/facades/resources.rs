//! The resources of applications: pending, claimed and listed.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha384};

use super::{Call, name_in};
use crate::client::Lenient;
use crate::simulator::charm::{Charm, ResourceMeta, parse_yaml};
use crate::simulator::clock::timestamp;
use crate::simulator::model::{Application, Model, Resource};
use crate::simulator::settings::Version;
use crate::simulator::workers::charms;
use crate::simulator::{Answer, each, not_found, refuse};

/// The revision of a local charm's resource that was not given.
const UNRESOLVED: i64 = -1;

impl Resource {
    /// With no revision it is an upload that is yet to come.
    fn new(meta: &ResourceMeta, revision: Option<i64>, time: Duration) -> Self {
        let known = revision.filter(|it| *it != UNRESOLVED);
        let fingerprint = known.map(|it| fingerprint(&it.to_be_bytes())).unwrap_or_default();
        Self { meta: meta.clone(), revision, fingerprint, size: 0, image: String::new(), user: String::new(), time }
    }

    /// Nothing checks that the content is of the resource's type.
    pub(super) fn fill(&mut self, content: &[u8], user: &str, time: Duration) {
        let details = str::from_utf8(content).ok().filter(|_| self.meta.kind == "oci-image").and_then(parse_yaml);
        let reference =
            details.and_then(|it| Some(it["registrypath"].as_str().or(it["ImageName"].as_str())?.to_owned()));
        (self.revision, self.fingerprint, self.size) = (None, fingerprint(content), content.len());
        (self.image, self.user, self.time) = (reference.unwrap_or_default(), user.into(), time);
    }

    pub(super) fn to_json(&self, application: &str, name: &str) -> Value {
        json!({
            "name": name, "type": self.meta.kind, "path": self.meta.path, "revision": self.revision.unwrap_or_default(),
            "origin": if self.revision.is_some() { "store" } else { "upload" }, "fingerprint": self.fingerprint,
            "size": self.size, "id": format!("{application}/{name}"), "pending-id": "", "application": application,
            "username": self.user, "timestamp": timestamp(self.time),
        })
    }
}

fn fingerprint(content: &[u8]) -> String {
    BASE64_STANDARD.encode(Sha384::digest(content))
}

fn released(charm: &Charm, name: &str) -> i64 {
    charm.resource_revisions.get(name).map_or(1, |revision| *revision as i64)
}

pub(super) fn add_pending(mut call: Call) -> Answer {
    let (params, model) = (call.params, call.model()?);
    let add = |resource| add_one(model, name_in("application", &params["tag"]), params["url"].text(), resource);
    Ok(match params["resources"].items().iter().map(add).collect::<Answer<Vec<_>>>() {
        Ok(ids) => json!({"pending-ids": ids}),
        Err(refused) => json!({"pending-ids": null, "error": refused.to_json()}),
    })
}

/// For an application that exists, 4.0 makes nothing pending: it changes the live resource at once.
fn add_one(model: &mut Model, application: &str, url: &str, given: &Value) -> Answer<String> {
    let (name, id) = (given["name"].text(), format!("pending-{}", model.next("resource")));
    let revision = match given["revision"].as_i64().filter(|it| *it != UNRESOLVED) {
        _ if given["origin"] == "upload" => None,
        None if url.starts_with("local:") => Some(UNRESOLVED),
        None => Some(charms::charm_at(model, url).map_or(1, |charm| released(charm, name))),
        revision => revision,
    };
    let meta = ResourceMeta { kind: given["type"].text().into(), path: given["path"].text().into() };
    let resource = Resource::new(&meta, revision, model.clock.now);
    let is_v4 = model.version() == Version::V4;
    match model.applications.get_mut(application).filter(|_| is_v4).map(|it| it.resources.get_mut(name)) {
        None => _ = model.pending_resources.insert(id.clone(), resource),
        Some(None) => return refuse("", format!("resource \"{name}\": resource not found")),
        Some(Some(live)) => {
            *live = resource;
            if revision.is_some() {
                charms::modify_charm(model, application);
            }
        }
    }
    Ok(id)
}

/// Takes the resources with these pending ids.
pub(super) fn claim(model: &mut Model, ids: &Value) -> Answer<BTreeMap<String, Resource>> {
    let claim = |(name, id): (&String, &Value)| {
        let resource = model.pending_resources.remove(id.text());
        Ok((name.clone(), resource.ok_or_else(|| not_found(format!("pending resource \"{name}\"")))?))
    };
    ids.entries().map(claim).collect()
}

/// Gives a new application all that its charm declares. Returns those that the client has yet to upload.
pub(super) fn register(application: &mut Application, given: &Value) -> Vec<Value> {
    let (charm, mut uploads) = (&application.charm, Vec::new());
    let mut declared = charm.resources.clone();
    for (name, _) in given.entries().filter(|(name, _)| !charm.resources.contains_key(*name)) {
        declared.insert(name.clone(), ResourceMeta::of_kind("file"));
    }
    for (name, meta) in declared {
        let revision = given[&name].as_str().map_or(Some(released(charm, &name)), |text| text.parse().ok());
        if revision.is_none() {
            uploads.push(json!({"Name": name, "Filename": given[&name], "Type": meta.kind}));
        }
        application.resources.insert(name, Resource::new(&meta, revision, application.created));
    }
    uploads
}

/// After a refresh, 4.0 has a record for each resource of the new charm and for no other.
pub(super) fn carry_over(application: &mut Application, is_v4: bool) {
    let (charm, is_local) = (&application.charm, application.source.is_local());
    if !is_v4 || charm.endpoints.is_none() {
        return;
    }
    application.resources.retain(|name, _| charm.resources.contains_key(name));
    for (name, meta) in &charm.resources {
        let resource = || Resource::new(meta, (!is_local).then(|| released(charm, name)), application.created);
        application.resources.entry(name.clone()).or_insert_with(resource);
    }
}

pub(super) fn list(call: Call) -> Answer {
    let model = call.world.model(call.model)?;
    Ok(each(&call.params["entities"], |entity| {
        let owner = name_in("application", &entity["tag"]);
        let application = match model.application(owner) {
            Err(_) if call.is_v4() => return refuse("", format!("application {owner} not found")),
            application => application?,
        };
        Ok(json!({"resources": Vec::from_iter(application.resources.iter().map(|(name, it)| it.to_json(owner, name)))}))
    }))
}
