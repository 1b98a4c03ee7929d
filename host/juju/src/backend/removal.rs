//! Starts removals. Juju's `dry-run` is never sent: older controllers ignore it, and really remove.

use std::collections::{BTreeMap, BTreeSet};

use orchestrate_core::backend::{BackendError, BackendResult, ErrorKind};
use orchestrate_core::{Body, Resource};
use serde_json::{Value, json};

use super::actions;
use super::charms;
use super::consumers;
use super::consumers::Hidden;
use super::deployer::{Deployer, is_existing};
use super::grants;
use super::keys;
use super::ledger::Surplus;
use super::live::{self, Life, Live, Storage};
use super::marks;
use super::model_connection::OpenModel;
use super::moves;
use super::ownership;
use super::relations;
use super::snapshot::{Snapshot, application_of};
use super::{applications, pools, secrets, storage};
use crate::client::{Bulk, Lenient, RpcError, RpcResult, lock, tags};
use crate::desired::{Application, Desired, Machine, Model, Relation, Secret, Unit};

pub(super) const UNITS: Bulk = Bulk { facade: "Application", method: "DestroyUnit", list: "units" };
const APPLICATIONS: Bulk = Bulk { facade: "Application", method: "DestroyApplication", list: "applications" };
const SAAS: Bulk = Bulk { facade: "Application", method: "DestroyConsumedApplications", list: "applications" };
const MODELS: Bulk = Bulk { facade: "ModelManager", method: "DestroyModels", list: "models" };

pub(super) fn expect_removals(deployer: &Deployer, removed: &[&Resource]) {
    let mut ledger = lock(&deployer.ledger);
    ledger.doomed = removed.iter().map(|resource| resource.name.clone()).collect();
    ledger.dooms_machines = removed.iter().any(|resource| resource.name.kind == Machine::KIND);
    ledger.doomed_relations = removed.iter().filter_map(|resource| ledger.ends(resource)).collect();
}

pub(super) async fn remove(deployer: &Deployer, resource: &Resource, reviewed: Option<&Body>) -> BackendResult<()> {
    let snapshot = match resource.name.kind.as_str() {
        // All that is in it goes along, so no earlier look will do.
        Model::KIND | Secret::KIND => {
            deployer.link.listings.expire_for(Secret::KIND);
            deployer.look_again().await?
        }
        _ => deployer.look_after(std::slice::from_ref(&resource.name)).await?,
    };
    let live = live_in(deployer, resource, &snapshot);
    if let Some(live) = live.as_ref().filter(|live| !is_going(live) || deployer.options.force) {
        check_unchanged(deployer, resource, live, reviewed).await?;
    }
    let surplus = lock(&deployer.ledger).surplus.get(&resource.name.name).cloned();
    if let Some(surplus) = surplus.filter(|_| resource.name.kind == Unit::KIND) {
        return scale_down(deployer, &surplus, &snapshot).await;
    }
    let Some(live) = live else { return Ok(ownership::drop_made(deployer, &resource.name).await?) };
    let is_adopted = matches!(&live, Live::Machine(machine) if machine.adopted);
    if is_going(&live) && (!deployer.options.force || is_adopted) {
        note_going(deployer, &live).await?;
        return Ok(());
    }
    if is_existing(resource) || is_adopted {
        return Err(BackendError::fatal("orchestrate did not create it, and so does not delete it"));
    }
    let model = deployer.link.model().await?;
    spare_storage(deployer, &model, &live, &snapshot).await?;
    if let Live::Application(application) = &live
        && consumers::hidden_connections(deployer, &model, &application.name, &snapshot).await? != Hidden::Counted(0)
    {
        return Err(BackendError::fatal("another model may be related to it, which only an admin can see"));
    }
    if let Live::Relation(relation) = &live {
        moves::prepare(deployer, relation).await?;
    }
    if let Live::Pool(_) = &live {
        pools::await_unused(deployer, resource, &model).await?;
    }
    // What has gone meanwhile is refused in many ways, and on 4.0 with no code.
    if let Err(error) = destroy(deployer, &model, &resource.name.name, &live, &snapshot).await {
        deployer.link.listings.expire_for(&resource.name.kind);
        let now = live_in(deployer, resource, &*deployer.look_again().await?);
        if now.is_some_and(|live| !is_going(&live) || (deployer.options.force && !error.says("not found"))) {
            return Err(error.into());
        }
    }
    ownership::drop_made(deployer, &resource.name).await?;
    Ok(note_going(deployer, &live).await?)
}

async fn check_unchanged(
    deployer: &Deployer,
    resource: &Resource,
    live: &Live,
    reviewed: Option<&Body>,
) -> BackendResult<()> {
    let surveyed = resource.live.as_ref().map_or(&Value::Null, Body::value);
    let differs = |field: &str, now: Value| !surveyed[field].is_null() && surveyed[field] != now;
    let is_another = match live {
        Live::Saas(saas) => differs("url", json!(saas.url)),
        Live::Offer(offer) => differs("application", json!(offer.application)),
        Live::Relation(relation) => differs("id", json!(relation.id)),
        Live::Secret(secret) => differs("id", json!(secret.id)),
        _ => false,
    };
    let reason = match is_another {
        true => Some("it was removed and made again by something else".into()),
        false => marks::reason_to_stay(deployer, &*deployer.link.model().await?, live).await?,
    };
    let changed = |message| Err(BackendError { kind: ErrorKind::Changed, message });
    if let Some(reason) = reason {
        lock(&deployer.ledger).spared.insert(resource.name.clone(), reason.clone());
        return changed(reason);
    }
    match (live, reviewed) {
        (Live::Model(model), Some(then)) if model.foreign.len() > then.value()["foreign"].items().len() => {
            changed("something has been added to it".into())
        }
        (Live::Secret(secret), Some(then)) if secret.readers.len() > then.value()["readers"].items().len() => {
            changed("it has been granted to another application".into())
        }
        _ => Ok(()),
    }
}

pub(super) fn live_in(deployer: &Deployer, resource: &Resource, snapshot: &Snapshot) -> Option<Live> {
    let ledger = lock(&deployer.ledger);
    ledger.live(&ledger.subject(resource), snapshot)
}

async fn note_going(deployer: &Deployer, live: &Live) -> RpcResult<()> {
    match live {
        Live::Model(_) => deployer.link.note_dying(),
        Live::Relation(live::Relation { id: Some(id), .. }) => relations::record_dying(deployer, *id).await?,
        _ => {}
    }
    Ok(())
}

/// Juju only detaches storage when a scale is lowered, and when an earlier removal is under way that said so.
pub(super) async fn destroy_detached_storage(deployer: &Deployer, released: &[&Resource]) -> RpcResult<()> {
    let doomed: BTreeMap<String, Storage> = {
        let ledger = lock(&deployer.ledger);
        let mut units = Vec::new();
        // What is kept is released too.
        let gone =
            released.iter().filter(|it| ledger.doomed.contains(&it.name) && !ledger.spared.contains_key(&it.name));
        for (resource, live) in gone.filter_map(|it| Some((it, it.live.as_ref()?.value()))) {
            let is_surplus = ledger.surplus.contains_key(&resource.name.name);
            match resource.name.kind.as_str() {
                Unit::KIND if is_surplus || live.get("life").is_some() => units.push(live),
                Application::KIND if live.get("life").is_some() => units.extend(live["units"].items()),
                _ => {}
            }
        }
        let storage = units.into_iter().flat_map(|unit| ledger.storage_of(unit["name"].text()));
        storage.filter(|it| it.persistent).map(|it| (it.id.clone(), it)).collect()
    };
    if doomed.is_empty() || !deployer.options.destroy_storage {
        return Ok(());
    }
    storage::destroy(&*deployer.link.model().await?, doomed.values()).await
}

/// Juju passes `destroy-storage` on to no subordinate, and leaves such a unit's storage on a machine that stays.
pub(super) async fn destroy_left_storage(deployer: &Deployer, released: &[&Resource]) -> RpcResult<()> {
    let doomed: BTreeSet<&str> = {
        let ledger = lock(&deployer.ledger);
        let gone =
            released.iter().filter(|it| ledger.doomed.contains(&it.name) && !ledger.spared.contains_key(&it.name));
        let gone = gone.filter(|it| [Unit::KIND, Relation::KIND].contains(&it.name.kind.as_str()));
        let storage = gone.filter_map(|it| it.live.as_ref()).flat_map(|live| live.value()["storage"].items());
        storage.filter(|it| !it["persistent"].is_true()).map(|it| it["id"].text()).collect()
    };
    let may_destroy = deployer.options.destroy_storage && !doomed.is_empty() && !deployer.link.is_dying();
    let Some(model) = deployer.link.opened().await.filter(|_| may_destroy) else { return Ok(()) };
    let (storage, snapshot) = futures::try_join!(storage::read(&model), deployer.monitor.current())?;
    let is_left = |it: &&Storage| doomed.contains(it.id.as_str()) && snapshot.has_living_machine(&it.machine);
    let left: Vec<_> = storage.values().flatten().filter(is_left).collect();
    storage::destroy(&model, left.into_iter()).await
}

/// One call takes away all the units that go, and none that stays.
async fn scale_down(deployer: &Deployer, unit: &Surplus, snapshot: &Snapshot) -> BackendResult<()> {
    let scale = {
        let ledger = lock(&deployer.ledger);
        let siblings = || ledger.surplus.iter().filter(|(_, it)| it.application == unit.application);
        let staying = siblings().filter(|(name, _)| !ledger.is_doomed_unit(name));
        let above_those_that_stay = staying.map(|(_, it)| it.position + 1).max();
        above_those_that_stay.or(siblings().map(|(_, it)| it.position).min()).unwrap_or(unit.position)
    };
    if scale > unit.position {
        return Err(BackendError::fatal("Kubernetes removes the highest units first, and a higher one is to stay"));
    }
    if snapshot.applications.get(&unit.application).is_some_and(|live| live.scale > Some(scale as u64)) {
        let _turn = deployer.turn("application", &unit.application).await;
        applications::scale(&*deployer.link.model().await?, &unit.application, scale).await?;
    }
    Ok(())
}

/// Even when told to keep storage, Juju destroys all that cannot be detached.
async fn spare_storage(deployer: &Deployer, model: &OpenModel, live: &Live, snapshot: &Snapshot) -> BackendResult<()> {
    let doomed: &(dyn Fn(&str, &Storage) -> bool + Sync) = match live {
        _ if deployer.options.destroy_storage => return Ok(()),
        Live::Model(_) => &|_, _| true,
        Live::Unit(unit) => &|owner, storage| {
            !storage.persistent && (owner == unit.name || unit.subordinates.iter().any(|it| it == owner))
        },
        // By name, since status lists no units for an application that Juju cannot read.
        Live::Application(it) => &|owner, storage| {
            let principal = snapshot.units.get(owner).map_or("", |unit| &unit.principal);
            !storage.persistent && [owner, principal].into_iter().any(|unit| application_of(unit) == it.name)
        },
        Live::Relation(it) if it.scope == "container" => {
            &|owner, storage| !storage.persistent && snapshot.units_held_by(it).any(|unit| unit == owner)
        }
        Live::Machine(it) => &|owner, storage| !storage.persistent && it.units.iter().any(|unit| unit == owner),
        _ => return Ok(()),
    };
    let storage = storage::read(model).await?;
    let emptied = |units: &[live::Unit]| -> Vec<String> {
        let machines = units.iter().filter_map(|unit| Some(unit.machine.as_ref()?.id.clone()));
        machines.filter(|id| lock(&deployer.ledger).emptied.contains(id)).collect()
    };
    let machines = match live {
        Live::Machine(machine) => vec![machine.id.clone()],
        Live::Unit(unit) => emptied(std::slice::from_ref(unit)),
        Live::Application(application) => emptied(&application.units),
        _ => Vec::new(),
    };
    let all = storage.iter().flat_map(|(owner, all)| all.iter().map(move |storage| (owner, storage)));
    let lost = all.filter(|(owner, it)| doomed(owner, it) || machines.contains(&it.machine)).map(|(_, it)| it);
    let lost: Vec<&str> = lost.map(|storage| storage.id.as_str()).collect();
    if lost.is_empty() {
        return Ok(());
    }
    Err(BackendError::fatal(format!(
        "that would destroy the storage {}; allow it with --destroy-storage",
        lost.join(", ")
    )))
}

async fn destroy(
    deployer: &Deployer,
    model: &OpenModel,
    name: &str,
    live: &Live,
    snapshot: &Snapshot,
) -> RpcResult<()> {
    let (connection, controller) = (&model.connection, &deployer.link.controller.connection);
    let storage = deployer.options.destroy_storage;
    // Offers and models go by the controller's connection, which knows of no lock.
    model.lock.hold().await?;
    let first_result = |reply: Value| RpcError::check(&reply["results"][0]["error"]).map(|()| reply);
    let forced = |mut params: Value| {
        params["force"] = deployer.options.force.into();
        if let Some(wait) = deployer.options.max_wait.filter(|_| deployer.options.force) {
            params["max-wait"] = i64::try_from(wait.as_nanos()).unwrap_or(i64::MAX).into();
        }
        params
    };
    match live {
        Live::Relation(relation) => {
            let _turns = deployer.turns_of(relation.ends.each_ref().map(|end| end.application.as_str())).await;
            let ends = relation.ends.each_ref().map(|end| format!("{}:{}", end.application, end.endpoint));
            connection.call("Application", "DestroyRelation", forced(json!({"endpoints": ends}))).await
        }
        Live::Unit(unit) => {
            let _turn = deployer.turn("application", &unit.application).await;
            let params = json!({"unit-tag": tags::unit(&unit.name), "destroy-storage": storage});
            connection.item(UNITS, forced(params)).await
        }
        Live::Application(application) => {
            let _turns =
                (deployer.turn("application", name).await, deployer.turn("charm", &application.charm.name).await);
            let params = json!({"application-tag": tags::application(name), "destroy-storage": storage});
            let mut params = forced(params);
            if snapshot.is_caas() && never_ran(application) {
                params["force"] = true.into();
            }
            let shared = deployer.entities.read().await;
            let reply = connection.item(APPLICATIONS, params).await?;
            drop(shared);
            charms::await_charm_cleanup(deployer, model, name, snapshot).await;
            Ok(reply)
        }
        Live::Saas(saas) => {
            connection.item(SAAS, forced(json!({"application-tag": tags::application(&saas.name)}))).await
        }
        Live::Machine(machine) => {
            let params = forced(json!({"machine-tags": [tags::machine(&machine.id)]}));
            connection.call("MachineManager", "DestroyMachineWithParams", params).await.and_then(first_result)
        }
        Live::Offer(offer) => {
            let _turn = deployer.turn("application", &offer.application).await;
            let params = json!({"offer-urls": [model.entry.offer_url(&offer.name)], "force": deployer.options.force});
            controller.call("ApplicationOffers", "DestroyOffers", params).await.and_then(first_result)
        }
        Live::Secret(secret) => {
            connection.item(secrets::REMOVE, json!({"uri": Secret::uri(&secret.id), "label": ""})).await
        }
        Live::Pool(_) => connection.item(pools::REMOVE, json!({"name": name})).await,
        Live::Grant(grant) => return grants::revoke(deployer, grant).await,
        Live::SshKey(_) => return keys::delete(deployer, model, name, snapshot).await,
        Live::Action(_) => return actions::forget(deployer, name, snapshot).await,
        Live::Model(it) => {
            // On 4.0 a model waits for ever for its detached storage.
            if storage && connection.major_version().await? >= 4 {
                storage::destroy(model, storage::read(model).await?.get(storage::DETACHED).into_iter().flatten())
                    .await?;
            }
            // False would release the storage to the cloud. Left out, it makes 2.9 and 3.6 refuse if there is any,
            // while 4.0 destroys it whatever this says.
            let params = json!({"model-tag": tags::model(&it.uuid), "destroy-storage": storage.then_some(true)});
            controller.item(MODELS, forced(params)).await
        }
    }
    .map(drop)
}

/// Only an agent lets go of a unit's storage, and none comes once the pods are scaled away. So only force ends such
/// an application on Kubernetes, which has no hook that force could skip. Juju does not yet list that storage.
fn never_ran(application: &live::Application) -> bool {
    let is_new = |it: &live::Unit| it.agent.status == "allocating" && it.workload.message == "installing agent";
    !application.units.is_empty() && application.units.iter().all(is_new)
}

fn is_going(live: &Live) -> bool {
    match live {
        Live::Model(model) => model.status.status == "destroying",
        Live::Machine(machine) => machine.life != Life::Alive,
        Live::Application(application) => application.life != Life::Alive,
        Live::Unit(unit) => unit.life != Life::Alive || unit.skipped,
        Live::Saas(saas) => saas.life != Life::Alive,
        _ => false,
    }
}
