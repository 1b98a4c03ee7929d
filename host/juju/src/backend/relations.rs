//! Adds relations, and keeps track of those that are on their way out.

use orchestrate_core::Resource;
use orchestrate_core::backend::{BackendError, BackendResult, Change, Written};
use serde_json::json;

use super::deployer::{Deployer, updated_if, written};
use super::live;
use super::records::LEAVING;
use super::snapshot::{Snapshot, pair_name};
use crate::client::{RpcError, RpcResult, lock, tags};
use crate::desired::Relation;

pub(super) async fn apply(deployer: &Deployer, resource: &Resource, wanted: &Relation) -> BackendResult<Written> {
    let snapshot = deployer.look_after(std::slice::from_ref(&resource.name)).await?;
    match snapshot.relation(&wanted.ends) {
        Some(live) if lock(&deployer.ledger).is_dying(live) => {
            return Err(BackendError::retry("an earlier relation between them is still being removed"));
        }
        Some(_) => return Ok(updated_if(false)),
        None => {}
    }
    let ends = wanted.ends.each_ref().map(|end| end.application.as_str());
    let params = json!({"endpoints": wanted.ends.each_ref().map(ToString::to_string), "via-cidrs": wanted.via});
    let (model, turns) = (deployer.link.model().await?, deployer.turns_of(ends).await);
    let error = match model.connection.call("Application", "AddRelation", params).await {
        Ok(_) => return Ok(written(Change::Created, None)),
        Err(error) if error.is_passing() || error.is_in_use() => return Err(error.into()),
        Err(error) => error,
    };
    drop(turns);
    // Juju 4 gives these refusals no code, so the model says what they mean.
    let after = deployer.look_again().await?;
    let has = |it: &Snapshot, name: &str| it.applications.contains_key(name) || it.saas.contains_key(name);
    // An end may have come only since the call.
    let exists = |name: &str| has(&after, name) && (has(&snapshot, name) || !error.says("not found"));
    if after.relation(&wanted.ends).is_some() {
        Ok(updated_if(false))
    } else if let Some(missing) = ends.into_iter().find(|name| !exists(name)) {
        Err(BackendError::retry(format!("application \"{missing}\" not found")))
    } else {
        Err(unless_relation_leaves(deployer, error, &ends, &snapshot))
    }
}

/// A refusal is not final while a relation that may be its cause is being removed.
pub(super) fn unless_relation_leaves(
    deployer: &Deployer,
    error: RpcError,
    applications: &[&str],
    snapshot: &Snapshot,
) -> BackendError {
    let ledger = lock(&deployer.ledger);
    let is_near = |it: &&live::Relation| it.ends.iter().any(|end| applications.contains(&end.application.as_str()));
    match snapshot.relations.iter().filter(is_near).find(|relation| ledger.is_leaving(relation)) {
        Some(it) => BackendError::retry(format!("{error}; the relation {} has yet to go", pair_name(it))),
        None if error.says("relation limit") => BackendError::fatal(format!(
            "{error}; to replace the relation that is there, pass --name and --prune, or use `juju remove-relation`"
        )),
        None => error.into(),
    }
}

pub(super) async fn record_dying(deployer: &Deployer, id: u64) -> RpcResult<()> {
    lock(&deployer.ledger).dying.insert(id);
    deployer.annotate_model(&format!("{LEAVING}{id}"), "true".into()).await
}

/// Drops the records of the relations that have gone.
pub(super) async fn forget_dying(deployer: &Deployer) -> RpcResult<()> {
    let dying = lock(&deployer.ledger).dying.clone();
    if dying.is_empty() {
        return Ok(());
    }
    let snapshot = deployer.look_after(&[]).await?;
    let Some(model) = snapshot.model.as_ref().filter(|_| !deployer.link.is_dying()) else { return Ok(()) };
    let gone = dying.difference(&snapshot.relation_ids).map(|id| (format!("{LEAVING}{id}"), String::new()));
    deployer.annotate(&tags::model(&model.uuid), gone.collect()).await.map(drop)
}
