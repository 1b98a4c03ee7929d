//! What the input set on an application or a model, recorded before each write so that what it drops can be reset.

use std::collections::BTreeSet;
use std::sync::Arc;

use orchestrate_core::Resource;

use super::deployer::{Deployer, is_existing};
use super::ledger::Ledger;
use super::records::{self, Deployment, Given, Notes};
use super::snapshot::Snapshot;
use crate::client::{RpcResult, lock, tags};
use crate::desired::{Application, CharmResource, Desired};

/// They are a second apart.
const LOOKS_FOR_DEPLOYMENTS: usize = 10;

pub(super) fn given_by(wanted: &Application) -> Given {
    let pinned = wanted.resources.iter().filter(|(_, resource)| matches!(resource, CharmResource::Revision(_)));
    Given {
        names: wanted.options.keys().chain(wanted.late_options.keys()).cloned().collect(),
        resources: pinned.map(|(name, _)| name.clone()).collect(),
        bindings: wanted.bindings.keys().cloned().collect(),
        ..Given::default()
    }
}

pub(super) fn recorded(deployer: &Deployer, tag: &str) -> Given {
    let ledger = lock(&deployer.ledger);
    ledger.record(tag, records::OPTIONS).or_else(|| ledger.deploying.get(tag)?.clone()).unwrap_or_default()
}

/// Only adds to the record, so that it also holds what a run that is killed now leaves unchanged.
pub(super) async fn note(deployer: &Deployer, tag: &str, given: &Given) -> RpcResult<()> {
    let (earlier, mut all) = (recorded(deployer, tag), given.clone());
    all.names.extend(earlier.names);
    all.resources.extend(earlier.resources);
    all.bindings.extend(earlier.bindings);
    deployer.annotate(tag, Notes::from([(records::OPTIONS.into(), records::encode(&all))])).await.map(drop)
}

/// An application can be annotated only once it exists, so until then the model holds its record.
pub(super) async fn expect_deployments(deployer: &Deployer, applied: &[&Resource]) -> RpcResult<()> {
    let earlier = lock(&deployer.ledger).deploying.clone();
    for tag in earlier.keys().filter(|tag| lock(&deployer.ledger).notes.contains_key(*tag)) {
        note(deployer, tag, &recorded(deployer, tag)).await?;
    }
    let new = applied.iter().filter(|resource| resource.live.is_none() && !is_existing(resource));
    let given = new.filter_map(|it| Some((tags::application(&it.name.name), given_by(&Application::of(it)?))));
    let dropped = earlier.into_keys().map(|tag| (tag, None));
    lock(&deployer.ledger).deploying = dropped.chain(given.map(|(tag, given)| (tag, Some(given)))).collect();
    record_deployments(deployer).await
}

/// Juju goes on with a deployment whose run was killed. If this run does not want that application, it must see it
/// in order to remove it. Returns a later look if there was any to wait for.
pub(super) async fn await_deployments(deployer: &Deployer, ledger: &Ledger) -> RpcResult<Option<Arc<Snapshot>>> {
    let wanted = ledger.input.applications.values().filter(|entry| entry.present);
    let mut awaited: BTreeSet<&String> = ledger.deploying.keys().collect();
    wanted.for_each(|entry| _ = awaited.remove(&tags::application(&entry.name)));
    awaited.retain(|tag| !ledger.observing && !ledger.notes.contains_key(*tag));
    let mut last = None;
    for _ in 0..LOOKS_FOR_DEPLOYMENTS {
        if !awaited.is_empty() {
            let snapshot = last.insert(deployer.look_again().await?);
            snapshot.applications.keys().for_each(|name| _ = awaited.remove(&tags::application(name)));
        }
    }
    Ok(last)
}

/// No call is under way any more, so only what a lost reply kept from being recorded is left.
pub(super) async fn close_deployments(deployer: &Deployer) -> RpcResult<()> {
    lock(&deployer.ledger).deploying.values_mut().for_each(|given| _ = given.take_if(|it| *it == Given::default()));
    record_deployments(deployer).await
}

/// Those that have their own record by now are left out. A model that is yet to be made gets it then.
pub(super) async fn record_deployments(deployer: &Deployer) -> RpcResult<()> {
    let Some(model) = deployer.link.find().await?.filter(|_| !deployer.link.is_dying()) else { return Ok(()) };
    let (deploying, owner) = {
        let ledger = lock(&deployer.ledger);
        (ledger.deploying.clone(), ledger.input.owner.clone())
    };
    let note = |(tag, given): (String, Option<Given>)| {
        let given = given.filter(|_| !deployer.notes(&tag).contains_key(records::OPTIONS));
        let record = given.map(|given| Deployment { tag: tag.clone(), owner: owner.clone(), given });
        (format!("{}{tag}", records::DEPLOYING), records::encode(&record.unwrap_or_default()))
    };
    deployer.annotate(&model.annotations.model, deploying.into_iter().map(note).collect()).await.map(drop)
}
