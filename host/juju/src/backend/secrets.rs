//! A model's user secrets, and the random values that are kept in them.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use orchestrate_core::Resource;
use orchestrate_core::backend::{BackendResult, Change, Written};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::deployer::{Deployer, updated_if, written};
use super::ledger::Ledger;
use super::listings::ListedSecret;
use super::model_connection::OpenModel;
use super::records::Made;
use super::snapshot::Snapshot;
use super::{live, observe, ownership};
use crate::client::{Bulk, Lenient, RpcError, RpcResult, lock};
use crate::desired::{Desired, Drawn, Random, Secret, Unresolved};

const CREATE: Bulk = Bulk { facade: "Secrets", method: "CreateSecrets", list: "args" };
const UPDATE: Bulk = Bulk { facade: "Secrets", method: "UpdateSecrets", list: "args" };
pub(super) const REMOVE: Bulk = Bulk { facade: "Secrets", method: "RemoveSecrets", list: "args" };

/// Beside a random value: a digest of how it was drawn. Keepers may be sensitive, so it is in no annotation.
const RECIPE: &str = "recipe";

/// Each value in base64, as Juju takes it.
type Content = BTreeMap<String, String>;

fn encoded(values: &BTreeMap<String, String>) -> Content {
    values.iter().map(|(key, value)| (key.clone(), BASE64_STANDARD.encode(value))).collect()
}

/// Without what is no text.
fn decoded(content: Content) -> BTreeMap<String, String> {
    let decode = |value: String| String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok();
    content.into_iter().filter_map(|(key, value)| Some((key, decode(value)?))).collect()
}

/// Juju digests the content as Go writes it in JSON.
fn checksum(content: &Content) -> String {
    let escape = |text: String, it: char| text.replace(it, &format!("\\u{:04x}", it as u32));
    let text = ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(json!(content).to_string(), escape);
    format!("{:x}", Sha256::digest(text))
}

fn recipe(random: &Random) -> String {
    format!("{:x}", Sha256::digest(json!([random.shape, random.keepers]).to_string()))
}

/// Only an admin of the model may.
async fn reveal(model: &OpenModel, id: &str, revision: Option<u64>) -> RpcResult<Content> {
    let mut params = json!({"show-secrets": true, "filter": {"uri": Secret::uri(id)}});
    revision.inspect(|revision| params["filter"]["revision"] = json!(revision));
    let reply = model.connection.repeatable("Secrets", "ListSecrets", params).await?;
    let value = &reply["results"][0]["value"];
    RpcError::check(&value["error"])?;
    let content: Content = value["data"].entries().map(|(key, it)| (key.clone(), it.text().into())).collect();
    // No secret is empty, and a random value must not be drawn again for want of an answer.
    if content.is_empty() {
        Err(RpcError::Lost("the controller did not give a secret's value".into()))
    } else {
        Ok(content)
    }
}

impl Ledger {
    /// By the name of its resource.
    pub fn find_secret<'a>(&self, name: &str, snapshot: &'a Snapshot) -> Option<&'a ListedSecret> {
        let in_state = self.input.secrets.get(name).and_then(|entry| entry.body.id.as_ref());
        in_state.and_then(|id| snapshot.listed.secrets.get(id)).or_else(|| snapshot.listed.secret(name))
    }

    pub fn secret(&self, name: &str, snapshot: &Snapshot) -> Option<live::Secret> {
        let (secret, own) = (self.find_secret(name, snapshot)?, Secret::name(name));
        Some(live::Secret {
            name: secret.label.clone(),
            id: secret.id.clone(),
            revision: secret.revision,
            readers: snapshot.readers(secret).cloned().collect(),
            random: self.made(&own).is_some_and(|made| made.random),
            foreign: !self.owns(&own, snapshot),
        })
    }

    /// None for a random value that has yet to be drawn.
    fn content(&self, name: &str, wanted: &Secret, snapshot: &Snapshot) -> Result<Option<Content>, Unresolved> {
        if wanted.random.is_some() {
            return Ok(self.drawn.get(name).map(encoded));
        }
        let values = wanted.value.iter().map(|(key, parts)| Ok((key.clone(), self.resolve(parts, snapshot)?)));
        Ok(Some(encoded(&values.collect::<Result<_, _>>()?)))
    }
}

/// Reads the random values that earlier runs drew. Those that the input has dropped are only masked.
pub(super) async fn recall_random(
    deployer: &Deployer,
    model: &OpenModel,
    ledger: &mut Ledger,
    snapshot: &Snapshot,
) -> RpcResult<()> {
    let mut held = BTreeMap::new();
    for live in snapshot.listed.secrets.values() {
        let name = Secret::name(&live.label);
        if ledger.made(&name).is_some_and(|made| made.random) {
            let drawn = decoded(reveal(model, &live.id, None).await?);
            mask(deployer, &drawn);
            held.extend(ledger.owns(&name, snapshot).then_some((&live.label, drawn)));
        }
    }
    for (name, entry) in &ledger.input.clone().secrets {
        let Some(random) = &entry.body.random else { continue };
        let drawn = [name].into_iter().chain(&random.former_names).find_map(|name| held.get(name));
        let drawn = drawn.filter(|drawn| drawn.get(RECIPE) == Some(&recipe(random))).cloned();
        let in_state = || (!random.drawn.is_empty()).then(|| draw(deployer, random));
        ledger.drawn.extend(drawn.or_else(in_state).map(|drawn| (name.clone(), drawn)));
    }
    Ok(())
}

/// The value in Terraform's state, or else a new one.
fn draw(deployer: &Deployer, random: &Random) -> Drawn {
    let mut drawn = match random.drawn.is_empty() {
        true => random.shape.draw(&mut |bound| rand::random_range(0..bound)),
        false => random.drawn.clone(),
    };
    mask(deployer, &drawn);
    drawn.insert(RECIPE.into(), recipe(random));
    drawn
}

/// Has all that the application's charm could quote masked. False if the run cannot know some of that.
pub(super) async fn mask_readable(deployer: &Deployer, model: &OpenModel, application: &str) -> RpcResult<bool> {
    observe::include(deployer, Secret::KIND);
    let (snapshot, is_admin) = (deployer.monitor.current().await?, model.connection.is_admin().await?);
    for live in snapshot.listed.secrets.values() {
        let (is_random, is_known) = {
            let ledger = lock(&deployer.ledger);
            let wanted = ledger.input.secrets.get(&live.label);
            let content = wanted.and_then(|it| ledger.content(&live.label, &it.body, &snapshot).ok()?);
            let is_random = ledger.made(&Secret::name(&live.label)).is_some_and(|made| made.random);
            (is_random, content.is_some_and(|content| checksum(&content) == live.checksum))
        };
        match is_random || live.readers.contains(application) {
            true if is_admin => {
                mask(deployer, &decoded(reveal(model, &live.id, None).await?));
                // A charm keeps to its revision until it asks for the new one. Juju may have pruned that.
                if live.revision > 1
                    && let Ok(earlier) = reveal(model, &live.id, Some(live.revision - 1)).await
                {
                    mask(deployer, &decoded(earlier));
                }
            }
            true if !is_known => return Ok(false),
            _ => {}
        }
    }
    Ok(true)
}

fn mask(deployer: &Deployer, drawn: &Drawn) {
    drawn.iter().filter(|(key, _)| *key != RECIPE).for_each(|(_, value)| deployer.secrets.add(value));
}

/// Whether an apply would add a revision.
async fn is_outdated(
    deployer: &Deployer,
    name: &str,
    wanted: &Secret,
    live: &ListedSecret,
    snapshot: &Snapshot,
) -> RpcResult<bool> {
    let (made, content) = {
        let ledger = lock(&deployer.ledger);
        let made = ledger.made(&Secret::name(name)).filter(|made| made.id == live.id);
        (made, ledger.content(name, wanted, snapshot))
    };
    let is_pinned = wanted.value_version.is_some() && made.is_some_and(|it| it.value_version == wanted.value_version);
    if is_pinned || wanted.common.ignores("/value") {
        return Ok(false);
    }
    let Ok(Some(content)) = content else { return Ok(true) };
    if !live.checksum.is_empty() {
        return Ok(checksum(&content) != live.checksum);
    }
    match reveal(&*deployer.link.model().await?, &live.id, None).await {
        Err(error) if error.is_denied() => Ok(true),
        held => Ok(held? != content),
    }
}

/// Before and after an apply, with the number of a revision in place of its value.
pub(super) async fn preview(
    deployer: &Deployer,
    name: &str,
    wanted: &Secret,
    snapshot: &Snapshot,
) -> RpcResult<(Option<Value>, Value)> {
    let body = |label: &str, description: &str, revision: u64| json!({"label": label, "description": description, "revision": revision});
    let live = lock(&deployer.ledger).find_secret(name, snapshot);
    let Some(live) = live else {
        let mut after = body(name, &wanted.description, 1);
        after["entries"] = wanted.value.keys().cloned().collect();
        return Ok((None, after));
    };
    let revision = live.revision + u64::from(is_outdated(deployer, name, wanted, live, snapshot).await?);
    Ok((Some(body(&live.label, &live.description, live.revision)), body(name, &wanted.description, revision)))
}

pub(super) async fn apply(deployer: &Deployer, resource: &Resource, wanted: &Secret) -> BackendResult<Written> {
    let (name, model) = (&resource.name.name, deployer.link.model().await?);
    if let Some(random) = wanted.random.as_ref().filter(|_| !lock(&deployer.ledger).drawn.contains_key(name)) {
        let drawn = draw(deployer, random);
        lock(&deployer.ledger).drawn.insert(name.clone(), drawn);
    }
    let snapshot = deployer.monitor.current().await?;
    let (live, content) = {
        let ledger = lock(&deployer.ledger);
        (ledger.find_secret(name, &snapshot), ledger.content(name, wanted, &snapshot))
    };
    let content = content.map_err(|it| it.holds_up("its value"))?.unwrap_or_default();
    content.values().for_each(|value| deployer.secrets.add(value));
    let mut params = json!({"label": name, "description": wanted.description, "content": {"data": content}});
    let made = |id: &str| Made {
        id: id.into(),
        value_version: wanted.value_version,
        random: wanted.random.is_some(),
        ..Made::default()
    };
    let Some(live) = live else {
        params["owner-tag"] = "".into();
        let reply =
            ownership::create_listed(deployer, resource, made(""), model.connection.item(CREATE, params)).await?;
        ownership::note_made(deployer, resource, made(Secret::id_in(reply["result"].text()))).await?;
        return Ok(written(Change::Created, None));
    };
    ownership::check_owned(deployer, &resource.name, &snapshot)?;
    let is_outdated = is_outdated(deployer, name, wanted, live, &snapshot).await?;
    let keeps_description = wanted.description == live.description || wanted.common.ignores("/description");
    let differs = is_outdated || live.label != *name || !keeps_description;
    if differs {
        let mut update = json!({"uri": Secret::uri(&live.id), "existing-label": "", "content": {}});
        // Juju refuses a secret's own label as taken.
        let changes = [("content", is_outdated), ("label", live.label != *name), ("description", !keeps_description)];
        changes.into_iter().filter(|it| it.1).for_each(|(field, _)| update[field] = params[field].take());
        model.connection.item(UPDATE, update).await?;
    }
    Ok(updated_if(ownership::note_made(deployer, resource, made(&live.id)).await? || differs))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checksum_is_the_one_that_a_controller_gave() {
        let content = encoded(&[("key".into(), "placeholder-value".into())].into());
        assert_eq!(checksum(&content), "e25acd5417c5078c93328f0a87e4ec3c96610c8e8ce0a93ba3598d565be10e74");
    }
}
