//! A model's SSH keys: those of `authorized-keys`, a setting that Juju hides, and those that are steps of their own.

use std::collections::BTreeMap;

use orchestrate_core::Resource;
use orchestrate_core::backend::{BackendResult, Change, Written};
use serde_json::{Value, json};

use super::deployer::{Deployer, updated_if, written};
use super::model_connection::OpenModel;
use super::ownership;
use super::records::Made;
use super::snapshot::Snapshot;
use crate::client::{Lenient, RpcError, RpcResult};
use crate::desired::{SshKey, fingerprint};

pub(super) const SETTING: &str = "authorized-keys";

pub(super) fn has_invalid_line(text: &str) -> bool {
    text.lines().map(str::trim).any(|line| !line.is_empty() && !line.starts_with('#') && fingerprint(line).is_none())
}

/// Each line by its fingerprint. On 4.0 they are those of `user` alone.
pub(super) async fn list(model: &OpenModel, user: &str) -> RpcResult<BTreeMap<String, String>> {
    let params = json!({"entities": {"entities": [{"tag": user}]}, "mode": true});
    let reply = model.connection.repeatable("KeyManager", "ListKeys", params).await?;
    RpcError::check(&reply["results"][0]["error"])?;
    let lines = reply["results"][0]["result"].items().iter().map(Lenient::text);
    Ok(lines.filter_map(|line| Some((fingerprint(line)?, line.into()))).collect())
}

/// The keys among the lines of `wanted` that the model lacks.
pub(super) async fn missing<'a>(model: &OpenModel, user: &str, wanted: &'a str) -> RpcResult<Vec<&'a str>> {
    let lines = wanted.lines().filter(|line| !line.trim().starts_with('#'));
    let keys: Vec<_> = lines.filter_map(|line| Some((line, fingerprint(line)?))).collect();
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let held = list(model, user).await?;
    Ok(keys.into_iter().filter(|(_, print)| !held.contains_key(print)).map(|(line, _)| line).collect())
}

pub(super) async fn add_missing(model: &OpenModel, user: &str, wanted: &str) -> RpcResult<()> {
    let keys = missing(model, user, wanted).await?;
    if keys.is_empty() {
        return Ok(());
    }
    check(model.connection.call("KeyManager", "AddKeys", json!({"user": user, "ssh-keys": keys})).await?)
}

fn check(reply: Value) -> RpcResult<()> {
    reply["results"].items().iter().try_for_each(|result| RpcError::check(&result["error"]))
}

pub(super) async fn apply(deployer: &Deployer, resource: &Resource, wanted: &SshKey) -> BackendResult<Written> {
    let snapshot = deployer.look_after(std::slice::from_ref(&resource.name)).await?;
    if snapshot.listed.keys.contains_key(&resource.name.name) {
        let is_ours = ownership::check_owned(deployer, &resource.name, &snapshot).is_ok();
        return Ok(updated_if(is_ours && ownership::note_made(deployer, resource, Made::default()).await?));
    }
    let (model, _turn) = (deployer.link.model().await?, turn_for_keys(deployer).await);
    let add = add_missing(&model, deployer.link.controller.user(), &wanted.payload);
    ownership::create_listed(deployer, resource, Made::default(), add).await?;
    Ok(written(Change::Created, None))
}

pub(super) async fn delete(
    deployer: &Deployer,
    model: &OpenModel,
    fingerprint: &str,
    snapshot: &Snapshot,
) -> RpcResult<()> {
    let _turn = turn_for_keys(deployer).await;
    // Juju 4 has another kind of fingerprint, and takes the key itself too.
    let is_four = model.connection.major_version().await? >= 4;
    let key = snapshot.listed.keys.get(fingerprint).filter(|_| is_four).map_or(fingerprint, String::as_str);
    let params = json!({"user": deployer.link.controller.user(), "ssh-keys": [key]});
    check(model.connection.call("KeyManager", "DeleteKeys", params).await?)
}

/// Before 4.0 all keys are one setting, which each call reads and writes back.
async fn turn_for_keys(deployer: &Deployer) -> tokio::sync::OwnedMutexGuard<()> {
    deployer.turn("setting", SETTING).await
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    #[test]
    fn a_key_is_known_by_its_data() {
        let data = BASE64_STANDARD.encode(b"\0\0\0\x0bssh-ed25519\0\0\0\x01k");
        let plain = fingerprint(&format!("ssh-ed25519 {data}")).unwrap();
        assert_eq!(fingerprint(&format!("no-pty ssh-ed25519 {data} ann at work")), Some(plain));
        assert!(!has_invalid_line(&format!("# ours\r\nssh-ed25519 {data}\r\n\r\n")));
        assert!(has_invalid_line("ssh-ed25519 AAAA example"));
    }
}
