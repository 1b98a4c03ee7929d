//! A model's storage: whose it is, and whether it can outlive its unit.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::live::Storage;
use super::model_connection::OpenModel;
use crate::client::{Bulk, Lenient, RpcError, RpcResult, tags};

const REMOVE: Bulk = Bulk { facade: "Storage", method: "Remove", list: "storage" };
/// Juju's other providers are dynamic and belong to the cloud, which is what lets it detach their storage.
const BOUND_TO_MACHINE: [&str; 4] = ["rootfs", "tmpfs", "loop", "maas"];
/// The owner of storage that is attached to no unit.
pub(super) const DETACHED: &str = "";

/// By the name of its unit, or else under [`DETACHED`].
pub(super) type ByOwner = BTreeMap<String, Vec<Storage>>;

pub(super) async fn read(model: &OpenModel) -> RpcResult<ByOwner> {
    let instances = match list(model, "ListStorageDetails").await {
        Ok(instances) if instances.is_empty() => return Ok(ByOwner::new()),
        Ok(instances) => instances,
        // One unit with no machine fails the whole list. Its storage holds nothing, and the other lists have the rest.
        Err(error) if error.is_not_found() || error.says("not found") => Vec::new(),
        Err(error) => return Err(error),
    };
    let (filesystems, volumes, pools) =
        futures::try_join!(list(model, "ListFilesystems"), list(model, "ListVolumes"), list(model, "ListPools"))?;
    let providers: HashMap<&str, &str> = pools.iter().map(|it| (it["name"].text(), it["provider"].text())).collect();
    let can_detach = |pool: &Value| providers.get(pool.text()).is_some_and(|it| !BOUND_TO_MACHINE.contains(it));
    // Before 4.0 a filesystem or volume names its pool only once it has been provisioned. Until then it holds nothing.
    let is_pending = |it: &Value| it["info"]["pool"].text().is_empty() && it["status"]["status"] == "pending";
    let is_on_machine = |it: &Value| it["machine-attachments"].entries().next().is_some();
    let backings = filesystems.iter().chain(&volumes).filter(|it| !(is_pending(it) && is_on_machine(it)));
    let backed = backings.map(|it| (&it["storage"], is_pending(it) || can_detach(&it["info"]["pool"])));
    let made = instances.iter().filter(|it| it["status"]["status"] != "pending").map(|it| (it, false));
    let mut found = BTreeMap::<String, (String, bool)>::new();
    for (instance, detachable) in made.chain(backed) {
        let Some(id) = tags::numbered("storage", instance["storage-tag"].text()) else { continue };
        let owner = tags::numbered("unit", instance["owner-tag"].text()).unwrap_or(DETACHED.into());
        found.entry(id).or_insert((owner, false)).1 |= detachable || instance["persistent"].is_true();
    }
    let host = |backing: &Value| {
        let id = tags::numbered("storage", backing["storage"]["storage-tag"].text())?;
        Some((id, backing["machine-attachments"].entries().next()?.0.strip_prefix("machine-")?.replace('-', "/")))
    };
    let mut hosts: HashMap<String, String> = filesystems.iter().chain(&volumes).filter_map(host).collect();
    let mut storage = ByOwner::new();
    for (id, (owner, persistent)) in found {
        let machine = hosts.remove(&id).filter(|_| owner == DETACHED && !persistent).unwrap_or_default();
        storage.entry(owner).or_default().push(Storage { id, persistent, machine });
    }
    Ok(storage)
}

pub(super) async fn list(model: &OpenModel, method: &str) -> RpcResult<Vec<Value>> {
    let reply = model.connection.repeatable("Storage", method, json!({"filters": [{}]})).await?;
    let result = &reply["results"][0];
    RpcError::check(&result["error"])?;
    Ok(result.get("storage-pools").unwrap_or(&result["result"]).items().to_vec())
}

/// Juju refuses for now what is still attached.
pub(super) async fn destroy(model: &OpenModel, storage: impl Iterator<Item = &Storage>) -> RpcResult<()> {
    let one = async |storage: &Storage| {
        let params = json!({"tag": tags::storage(&storage.id), "destroy-storage": true});
        match model.connection.item(REMOVE, params).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    };
    futures::future::join_all(storage.map(one).collect::<Vec<_>>()).await.into_iter().collect()
}
