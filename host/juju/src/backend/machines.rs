//! Adds machines, which Juju does not let a client repeat safely.

use std::sync::Arc;
use std::time::Duration;

use orchestrate_core::backend::{BackendError, BackendResult, Change, Written};
use orchestrate_core::{Name, Resource};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::applications;
use super::deployer::{Deployer, notes_for, updated_if, written};
use super::input::{Declarations, Declared};
use super::records::{self, Adding, Expected, MachineTag, Notes};
use super::snapshot::Snapshot;
use super::{matching, wire};
use crate::client::{Lenient, RpcError, RpcResult, lock, tags};
use crate::desired::{Desired, Machine};

/// The controller goes on with a call whose socket has dropped, and may ask the cloud about each machine.
pub(super) const SETTLING: Duration = Duration::from_secs(10);
const SETTLING_PER_MACHINE: Duration = Duration::from_secs(1);
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);

pub(super) struct Order {
    expected: Expected,
    params: Value,
}

/// The name under which a call to add machines counts as a write if its outcome is in doubt.
pub(super) fn all_machines() -> Name {
    Machine::name("")
}

/// A look that shows what the run has done about these keys. To wait for the other machines too would take a poll
/// for each batch of them.
async fn look_at<'a>(deployer: &Deployer, keys: impl Iterator<Item = &'a String>) -> RpcResult<Arc<Snapshot>> {
    let names: Vec<_> = keys.map(|key| Machine::name(key)).chain([all_machines()]).collect();
    deployer.look_after(&names).await
}

pub(super) async fn apply(deployer: &Deployer, resource: &Resource, wanted: &Machine) -> BackendResult<Written> {
    let input = lock(&deployer.ledger).input.clone();
    let entry = input.machine(&resource.name.name).ok_or_else(|| BackendError::fatal("it was not surveyed"))?;
    let (id, added) = ensure_machine(deployer, &input, entry).await?;
    let known = lock(&deployer.ledger).tags.get(&id).cloned();
    let changed = deployer.annotate(&tags::machine(&id), notes_for(resource, &wanted.annotations)).await?;
    // Another input's machine keeps that input's tag.
    if known.as_ref().is_none_or(|tag| input.wrote(tag) || tag.adopted) {
        let adopted = lock(&deployer.ledger).matches.is_adopted(&entry.name);
        let owner = input.owner.clone().or(known.as_ref().and_then(|tag| tag.owner.clone()));
        tag_machine(deployer, &id, MachineTag { adopted, owner, ..input.tag_for(entry) }).await?;
    }
    Ok(match (added, known) {
        (true, _) => written(Change::Created, Some(format!("machine {id}"))),
        (false, None) => Written { note: Some(format!("adopted machine {id}")), ..updated_if(changed) },
        (false, Some(_)) => updated_if(changed),
    })
}

/// The id of the machine, and whether it had to be added.
async fn ensure_machine(
    deployer: &Deployer,
    input: &Declarations,
    entry: &Declared<Machine>,
) -> BackendResult<(String, bool)> {
    let _turn = deployer.turn("machine", &entry.name).await;
    let snapshot = look_at(deployer, entry.body.host.iter().chain([&entry.name])).await?;
    if let Some(id) = living_machine(deployer, &entry.name, &snapshot) {
        return Ok((id, false));
    }
    let parent = match &entry.body.host {
        Some(host) => machine_for(deployer, input, host, &snapshot).await?,
        None => String::new(),
    };
    let mut machine = entry.body.clone();
    if let (None, Some(application)) = (&machine.base, input.placed_on(&entry.name).next()) {
        machine.base = applications::base_for(deployer, application, &snapshot).await?;
    }
    let tenants = input.placed_on(&entry.name).chain(input.contained_in(&entry.name));
    let mut archs = tenants.filter_map(|it| input.applications.get(it)?.body.constraints.as_ref()?.get("arch"));
    if let (None, Some(arch)) = (&machine.host, archs.next()) {
        machine.constraints.get_or_insert_default().entry("arch").or_insert(arch.clone());
    }
    match order(deployer, input.tag_for(entry), &machine, parent.clone()).await {
        Ok(id) => Ok((id, true)),
        // Juju may just have removed the host with its last unit, and 4.0 has no code for that.
        Err(error) if !parent.is_empty() && !deployer.look_again().await?.has_living_machine(&parent) => {
            Err(BackendError::retry(error.to_string()))
        }
        Err(error) => Err(error.into()),
    }
}

/// The id of a machine that something is to be put on. One that Juju took away with its last unit is made anew.
pub(super) async fn machine_for(
    deployer: &Deployer,
    input: &Declarations,
    key: &str,
    snapshot: &Snapshot,
) -> BackendResult<String> {
    if let Some(id) = living_machine(deployer, key, snapshot) {
        return Ok(id);
    }
    let was_there = lock(&deployer.ledger).matches.id(key).is_some();
    match input.machine(key).filter(|entry| was_there && entry.present && !entry.body.common.existing) {
        Some(entry) => Ok(Box::pin(ensure_machine(deployer, input, entry)).await?.0),
        None => Err(BackendError::retry(format!("machine \"{key}\" not found"))),
    }
}

pub(super) fn living_machine(deployer: &Deployer, key: &str, snapshot: &Snapshot) -> Option<String> {
    lock(&deployer.ledger).matches.id(key).filter(|id| snapshot.has_living_machine(id)).map(String::from)
}

pub(super) async fn order(
    deployer: &Deployer,
    tag: MachineTag,
    machine: &Machine,
    parent: String,
) -> RpcResult<String> {
    let model = deployer.link.model().await?;
    let params = wire::machine(machine, &parent, &model.entry.uuid, model.wants_series().await?);
    let (base, constraints) = (machine.base.clone(), machine.constraints.clone().unwrap_or_default());
    let order = Order { expected: Expected { tag, parent, base, constraints }, params };
    let run = |orders: Vec<Order>| async move {
        add_machines(deployer, &orders).await.unwrap_or_else(|error| vec![Err(error); orders.len()])
    };
    let cancelled = || Err(RpcError::Lost("the call to add it was cancelled".into()));
    deployer.machine_orders.submit(order, run).await.unwrap_or_else(cancelled)
}

/// Records the intent, adds, tags, and drops the intent: whichever step is the last, none is added twice.
async fn add_machines(deployer: &Deployer, orders: &[Order]) -> RpcResult<Vec<RpcResult<String>>> {
    settle_machines(deployer).await?;
    let snapshot = look_at(deployer, orders.iter().map(|order| &order.expected.tag.key)).await?;
    let found: Vec<_> = orders.iter().map(|it| living_machine(deployer, &it.expected.tag.key, &snapshot)).collect();
    let open: Vec<&Order> = orders.iter().zip(&found).filter(|(_, id)| id.is_none()).map(|(it, _)| it).collect();
    let mut added = if open.is_empty() { Vec::new() } else { add_new(deployer, &open, &snapshot).await? }.into_iter();
    let unanswered = || Err(RpcError::Lost("AddMachines gave no result".into()));
    Ok(found.into_iter().map(|id| id.map(Ok).or_else(|| added.next()).unwrap_or_else(unanswered)).collect())
}

async fn add_new(deployer: &Deployer, orders: &[&Order], snapshot: &Snapshot) -> RpcResult<Vec<RpcResult<String>>> {
    let model = deployer.link.model().await?;
    let adding = Adding {
        may_stop_short: model.connection.major_version().await? >= 4,
        // The look may be from before the last batch.
        existing: snapshot.machines.keys().chain(lock(&deployer.ledger).tags.keys()).cloned().collect(),
        machines: orders.iter().map(|order| order.expected.clone()).collect(),
    };
    let key = format!("{}/{}", records::ADDING, deployer.link.identity.token);
    lock(&deployer.ledger).adding = Some((key.clone(), adding.clone()));
    deployer.annotate_model(&key, records::encode(&adding)).await?;
    let params: Vec<&Value> = orders.iter().map(|order| &order.params).collect();
    let alone = deployer.entities.write().await;
    let reply = model.connection.call("MachineManager", "AddMachines", json!({"params": params})).await;
    drop(alone);
    orders.iter().for_each(|order| deployer.wrote(&Machine::name(&order.expected.tag.key)));
    let reply = match reply {
        Ok(reply) => reply,
        Err(error) => {
            deployer.wrote(&all_machines());
            return find_added(deployer, &adding, error).await;
        }
    };
    let id = |result: &Value| RpcError::check(&result["error"]).map(|()| result["machine"].text().to_owned());
    let ids: Vec<RpcResult<String>> = reply["machines"].items().iter().map(id).collect();
    if ids.len() < orders.len() || ids.iter().any(Result::is_err) {
        deployer.wrote(&all_machines());
    }
    let added = orders.iter().zip(&ids).filter_map(|(order, id)| Some((id.clone().ok()?, order.expected.tag.clone())));
    keep_machines(deployer, added.collect()).await?;
    Ok(ids)
}

/// What came of a call that failed. Left in place, its intent would let a later run take somebody else's machines.
async fn find_added(deployer: &Deployer, adding: &Adding, error: RpcError) -> RpcResult<Vec<RpcResult<String>>> {
    let are_there = |snapshot: &Snapshot| {
        let mut tags = lock(&deployer.ledger).tags.clone();
        matching::recover(adding, snapshot, &mut tags);
        adding.is_met_by(&tags)
    };
    await_effect(deployer, &error, SETTLING + SETTLING_PER_MACHINE * adding.machines.len() as u32, are_there).await;
    settle_machines(deployer).await?;
    let snapshot = deployer.monitor.current().await?;
    deployer.wrote(&all_machines());
    let id = |expected: &Expected| living_machine(deployer, &expected.tag.key, &snapshot).ok_or_else(|| error.clone());
    Ok(adding.machines.iter().map(id).collect())
}

/// After a lost reply, waits until the write shows or would have by now.
pub(super) async fn await_effect(
    deployer: &Deployer,
    error: &RpcError,
    limit: Duration,
    shows: impl Fn(&Snapshot) -> bool,
) {
    let deadline = Instant::now() + limit;
    while matches!(error, RpcError::Lost(_)) && Instant::now() < deadline {
        sleep(BETWEEN_LOOKS).await;
        if deployer.look_again().await.is_ok_and(|snapshot| shows(&snapshot)) {
            return;
        }
    }
}

/// Writes the tags and drops the intent of a call whose machines are all known, if a fault kept that from being done.
pub(super) async fn close_adding(deployer: &Deployer) -> RpcResult<()> {
    let is_met = {
        let ledger = lock(&deployer.ledger);
        ledger.adding.as_ref().is_some_and(|(_, adding)| adding.is_met_by(&ledger.tags))
    };
    if is_met { settle_machines(deployer).await } else { Ok(()) }
}

/// Finishes a call to add machines that this run, or an earlier one, did not see through.
pub(super) async fn settle_machines(deployer: &Deployer) -> RpcResult<()> {
    let Some((_, adding)) = lock(&deployer.ledger).adding.clone() else { return Ok(()) };
    let snapshot = deployer.monitor.current().await?;
    let mut tags = lock(&deployer.ledger).tags.clone();
    let doubts = matching::recover(&adding, &snapshot, &mut tags);
    let is_mapped = |key: &String| deployer.options.machines.ids.contains_key(key);
    if let Some(doubt) = doubts.iter().find(|doubt| !doubt.keys.iter().all(is_mapped)) {
        return Err(RpcError::Unusable(format!("{doubt}; {}", doubt.hint())));
    }
    let expected = |tag: &MachineTag| adding.machines.iter().any(|expected| expected.tag == *tag);
    tags.retain(|id, tag| !adding.existing.contains(id) && snapshot.machines.contains_key(id) && expected(tag));
    keep_machines(deployer, tags.into_iter().collect()).await
}

async fn keep_machines(deployer: &Deployer, added: Vec<(String, MachineTag)>) -> RpcResult<()> {
    for (id, tag) in &added {
        let mut ledger = lock(&deployer.ledger);
        // The survey has matched what an earlier run added, which may be another input's.
        if ledger.tags.insert(id.clone(), tag.clone()).is_none() {
            ledger.matches.bind(&tag.key, id, false);
        }
    }
    futures::future::try_join_all(added.iter().map(|(id, tag)| tag_machine(deployer, id, tag.clone()))).await?;
    let Some((key, _)) = lock(&deployer.ledger).adding.clone() else { return Ok(()) };
    deployer.annotate_model(&key, String::new()).await?;
    lock(&deployer.ledger).adding = None;
    Ok(())
}

async fn tag_machine(deployer: &Deployer, id: &str, tag: MachineTag) -> RpcResult<()> {
    deployer.annotate(&tags::machine(id), Notes::from([(records::MACHINE.into(), records::encode(&tag))])).await?;
    lock(&deployer.ledger).tags.insert(id.into(), tag);
    Ok(())
}
