//! Lets applications read secrets.

use orchestrate_core::backend::{BackendError, BackendResult, Change, Written};
use orchestrate_core::{Intent, Name, Resource};
use serde_json::json;

use super::deployer::{Deployer, updated_if, written};
use super::ledger::Ledger;
use super::live;
use super::records::{self, Granted, Notes};
use super::snapshot::Snapshot;
use crate::client::{RpcError, RpcResult, lock, tags};
use crate::desired::{Application, Desired, Grant, Secret};

pub(super) fn live(ledger: &Ledger, name: &str, snapshot: &Snapshot) -> Option<live::Grant> {
    let (secret_name, application) = Grant::split_name(name)?;
    let secret = ledger.find_secret(secret_name, snapshot)?;
    snapshot.readers(secret).find(|reader| *reader == application)?;
    Some(live::Grant { secret_name: secret_name.into(), id: secret.id.clone(), application: application.into() })
}

/// Another input may declare the same secret alike, and use it as it is.
fn has_made(ledger: &Ledger, secret: &str, snapshot: &Snapshot) -> bool {
    ledger.input.secrets.get(secret).is_some_and(|it| !it.body.common.existing)
        && ledger.owns(&Secret::name(secret), snapshot)
}

/// The grants of the applications that have been taken out of a list which the input still has.
pub(super) fn dropped(ledger: &Ledger, resources: &[Resource], snapshot: &Snapshot) -> Vec<Name> {
    let present = resources.iter().filter(|it| it.intent == Intent::Present);
    let lists =
        std::collections::BTreeSet::from_iter(present.filter_map(Grant::of).map(|it| (it.secret_name, it.listed_by)));
    let mut dropped = Vec::new();
    for (secret, list) in &lists {
        for application in ledger.find_secret(secret, snapshot).into_iter().flat_map(|it| snapshot.readers(it)) {
            let record: Option<Granted> = ledger.record(&tags::application(application), &Granted::key(secret));
            let is_ours =
                record.filter(|it| it.listed_by == *list).is_some_and(|it| match (it.owner, &ledger.input.owner) {
                    (Some(theirs), Some(ours)) => theirs == *ours,
                    _ => {
                        (it.with_secret && has_made(ledger, secret, snapshot))
                            || ledger.input.applications.contains_key(application)
                    }
                });
            dropped.extend(is_ours.then(|| Grant::name(&Grant::name_for(secret, application))));
        }
    }
    dropped.retain(|name| resources.iter().all(|resource| resource.name != *name));
    dropped.sort();
    dropped.dedup();
    dropped
}

pub(super) async fn grant(deployer: &Deployer, resource: &Resource, wanted: &Grant) -> BackendResult<Written> {
    let Grant { secret_name, application, listed_by, .. } = wanted;
    let names = [resource.name.clone(), Secret::name(secret_name), Application::name(application)];
    let snapshot = deployer.look_after(&names).await?;
    let (secret, record) = {
        let ledger = lock(&deployer.ledger);
        let with_secret = has_made(&ledger, secret_name, &snapshot);
        let earlier: Option<Granted> = ledger.record(&tags::application(application), &Granted::key(secret_name));
        let owner = ledger.input.owner.clone().or(earlier.and_then(|it| it.owner));
        let record = Granted { listed_by: listed_by.clone(), owner, with_secret };
        (ledger.find_secret(secret_name, &snapshot), record)
    };
    let secret = secret.ok_or_else(|| BackendError::retry(format!("secret \"{secret_name}\" not found")))?;
    if !snapshot.has_living_application(application) {
        return Err(BackendError::retry(format!("application \"{application}\" not found")));
    }
    let notes = Notes::from([(Granted::key(secret_name), records::encode(&record))]);
    deployer.annotate(&tags::application(application), notes).await?;
    if secret.readers.contains(application) {
        return Ok(updated_if(false));
    }
    change_access(deployer, "GrantSecret", &secret.id, application).await?;
    Ok(written(Change::Created, None))
}

pub(super) async fn revoke(deployer: &Deployer, grant: &live::Grant) -> RpcResult<()> {
    change_access(deployer, "RevokeSecret", &grant.id, &grant.application).await?;
    let notes = Notes::from([(Granted::key(&grant.secret_name), String::new())]);
    deployer.annotate(&tags::application(&grant.application), notes).await.map(drop)
}

async fn change_access(deployer: &Deployer, method: &str, id: &str, application: &str) -> RpcResult<()> {
    let _turn = deployer.turn("application", application).await;
    let params = json!({"uri": Secret::uri(id), "label": "", "applications": [application]});
    let reply = deployer.link.model().await?.connection.repeatable("Secrets", method, params).await?;
    RpcError::check(&reply["results"][0]["error"])
}
