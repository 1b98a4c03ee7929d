//! A model's storage pools.

use std::collections::BTreeMap;

use orchestrate_core::Resource;
use orchestrate_core::backend::{BackendError, BackendResult, Change, ErrorKind, Written};
use serde_json::{Value, json};

use super::deployer::{Deployer, updated_if, written};
use super::ledger::Ledger;
use super::model_connection::OpenModel;
use super::ownership;
use super::records::Made;
use super::snapshot::Snapshot;
use super::wire::option_text;
use super::{drift, live, storage};
use crate::client::{Bulk, Lenient, RpcResult, lock, tags};
use crate::desired::Pool;

const CREATE: Bulk = Bulk { facade: "Storage", method: "CreatePool", list: "pools" };
const UPDATE: Bulk = Bulk { facade: "Storage", method: "UpdatePool", list: "pools" };
pub(super) const REMOVE: Bulk = Bulk { facade: "Storage", method: "RemovePool", list: "pools" };

pub(super) async fn list(model: &OpenModel) -> RpcResult<BTreeMap<String, Pool>> {
    let pool = |it: &Value| {
        let attributes = it["attrs"].entries().map(|(name, value)| (name.clone(), option_text(value))).collect();
        (it["name"].text().into(), Pool { provider: it["provider"].text().into(), attributes, ..Pool::default() })
    };
    Ok(storage::list(model, "ListPools").await?.iter().map(pool).collect())
}

/// The pool as it is, and as an apply would leave it. None when there is no such pool.
pub(super) fn compare(name: &str, wanted: &Pool, snapshot: &Snapshot) -> Option<(Pool, Pool)> {
    let current = Pool { common: wanted.common.clone(), ..snapshot.listed.pools.get(name)?.clone() };
    let goal = drift::leaving(wanted, &current, &wanted.common.ignore_changes);
    Some((current, goal))
}

pub(super) fn live(ledger: &Ledger, name: &str, snapshot: &Snapshot) -> Option<live::Pool> {
    let wanted = ledger.input.pools.get(name).map(|entry| &entry.body).filter(|it| !it.common.existing);
    let outdated = wanted.and_then(|it| compare(name, it, snapshot)).is_some_and(|(current, goal)| current != goal);
    Some(live::Pool { name: name.into(), provider: snapshot.listed.pools.get(name)?.provider.clone(), outdated })
}

pub(super) async fn apply(deployer: &Deployer, resource: &Resource, wanted: &Pool) -> BackendResult<Written> {
    let (name, model) = (&resource.name.name, deployer.link.model().await?);
    let snapshot = deployer.look_after(std::slice::from_ref(&resource.name)).await?;
    let params = |pool: &Pool| json!({"name": name, "provider": pool.provider, "attrs": pool.attributes});
    let Some((current, goal)) = compare(name, wanted, &snapshot) else {
        ownership::create_listed(deployer, resource, Made::default(), model.connection.item(CREATE, params(wanted)))
            .await?;
        return Ok(written(Change::Created, None));
    };
    ownership::check_owned(deployer, &resource.name, &snapshot)?;
    let marks = ownership::note_made(deployer, resource, Made::default()).await?;
    if current != goal {
        model.connection.item(UPDATE, params(&goal)).await?;
    }
    Ok(updated_if(marks || current != goal))
}

/// Juju refuses to remove a pool that storage was made from. What is on its way out is awaited.
pub(super) async fn await_unused(deployer: &Deployer, resource: &Resource, model: &OpenModel) -> BackendResult<()> {
    let (filesystems, volumes) =
        futures::try_join!(storage::list(model, "ListFilesystems"), storage::list(model, "ListVolumes"))?;
    let users = filesystems.iter().chain(&volumes).filter(|it| it["info"]["pool"] == *resource.name.name);
    let is_going =
        |it: &&Value| [&it["life"], &it["storage"]["life"]].iter().any(|it| ["dying", "dead"].contains(&it.text()));
    let (going, staying): (Vec<_>, Vec<_>) = users.partition(is_going);
    let uses = |it: &Value| {
        let id = tags::numbered("storage", it["storage"]["storage-tag"].text());
        id.map_or("a disk is in it".into(), |id| format!("the storage {id} is in it"))
    };
    if let Some(message) = staying.first().map(|it| uses(it)) {
        lock(&deployer.ledger).spared.insert(resource.name.clone(), message.clone());
        return Err(BackendError { kind: ErrorKind::Changed, message });
    }
    going.first().map_or(Ok(()), |it| Err(BackendError::retry(uses(it))))
}
