//! Adds units, which Juju does not let a client repeat safely.

use orchestrate_core::Resource;
use orchestrate_core::backend::{BackendError, BackendResult, Change, Written};
use serde_json::{Value, json};

use super::applications;
use super::deployer::{Deployer, updated_if, written};
use super::ledger::is_sized_by_juju;
use super::live::{self, Life};
use super::machines;
use super::machines::{SETTLING, all_machines};
use super::records::MachineTag;
use super::removal::UNITS;
use super::snapshot::Snapshot;
use super::wire;
use crate::client::{RpcError, RpcResult, lock, tags};
use crate::desired::{Application, Desired, Machine, Unit};

pub(super) async fn apply(deployer: &Deployer, resource: &Resource, unit: &Unit) -> BackendResult<Written> {
    let (name, application) = (&resource.name.name, &unit.application);
    let machine = Machine::name(unit.machine.as_ref().unwrap_or(name));
    let written_first = [resource.name.clone(), Application::name(application), machine, all_machines()];
    let snapshot = deployer.look_after(&written_first).await?;
    if !snapshot.applications.contains_key(application) {
        return Err(BackendError::retry(format!("application \"{application}\" not found")));
    }
    let matched = lock(&deployer.ledger).matches.unit(name).and_then(|name| snapshot.units.get(name));
    if is_sized_by_juju(application, &snapshot) || matched.is_some_and(|unit| unit.life == Life::Alive) {
        return Ok(updated_if(false));
    }
    let machine = place(deployer, name, unit, &snapshot).await?;
    check_base(application, machine.as_deref(), &snapshot)?;
    // One at a time for each application, so that a unit which nobody has claimed is that of a lost reply.
    let _turn = deployer.turn("application", application).await;
    let added = match unclaimed(deployer, application, machine.as_deref(), &snapshot)? {
        Some(added) => added,
        None => add_unit(deployer, application, machine.as_deref()).await?,
    };
    lock(&deployer.ledger).matches.claim(name, &added);
    let place = machine.map(|id| format!(" on machine {id}")).unwrap_or_default();
    Ok(written(Change::Created, Some(format!("unit {added}{place}"))))
}

/// The id of the unit's machine, or None to leave the choice to Juju.
async fn place(deployer: &Deployer, name: &str, unit: &Unit, snapshot: &Snapshot) -> BackendResult<Option<String>> {
    let input = lock(&deployer.ledger).input.clone();
    if let Some(key) = &unit.machine {
        return machines::machine_for(deployer, &input, key, snapshot).await.map(Some);
    }
    let spare = machines::living_machine(deployer, name, snapshot);
    let application = input.applications.get(&unit.application).map(|entry| &entry.body);
    let has_machines = !input.machines.is_empty() || lock(&deployer.ledger).dooms_machines;
    // Some storage, such as that of MAAS, comes only with a machine that Juju makes for the unit.
    let application = application.filter(|it| spare.is_none() && has_machines && it.storage.is_empty());
    let Some(application) = application else { return Ok(spare) };
    // Juju would pick any empty machine, such as one that was just added for another unit, or is to be pruned.
    let machine = Machine {
        base: applications::base_for(deployer, &unit.application, snapshot).await?,
        constraints: Some(wire::constraints_with_spaces(application)),
        ..Machine::default()
    };
    let tag = MachineTag {
        key: name.into(),
        format: unit.common.format,
        owner: input.owner.clone(),
        applications: [unit.application.clone()].into(),
        spare: true,
        adopted: false,
    };
    Ok(Some(machines::order(deployer, tag, &machine, String::new()).await?))
}

/// The living units that no resource stands for.
fn strays<'a>(deployer: &Deployer, application: &str, snapshot: &'a Snapshot) -> Vec<&'a live::Unit> {
    let (ledger, mut known) = (lock(&deployer.ledger), lock(&snapshot.strays));
    let units = snapshot.units_of(application);
    // Claims only grow, so each of a thousand new units need not go through the others again.
    let positions = known.entry(application.into()).or_insert_with(|| (0..units.len()).collect());
    positions.retain(|&it| units[it].life == Life::Alive && !ledger.matches.is_claimed(&units[it].name));
    positions.iter().map(|&position| &units[position]).collect()
}

fn unclaimed(
    deployer: &Deployer,
    application: &str,
    machine: Option<&str>,
    snapshot: &Snapshot,
) -> BackendResult<Option<String>> {
    for unit in strays(deployer, application, snapshot) {
        match (machine, &unit.machine) {
            (Some(wanted), Some(actual)) if wanted != actual.id => {}
            (Some(_), None) => return Err(BackendError::retry(format!("unit {} has no machine yet", unit.name))),
            _ => return Ok(Some(unit.name.clone())),
        }
    }
    Ok(None)
}

async fn add_unit(deployer: &Deployer, application: &str, machine: Option<&str>) -> RpcResult<String> {
    let placement: Vec<Value> = machine.iter().map(|id| json!({"scope": "#", "directive": id})).collect();
    let params = json!({"application": application, "num-units": 1, "placement": placement});
    let model = deployer.link.model().await?;
    let reply = model.connection.call("Application", "AddUnits", params).await;
    deployer.monitor.outdate();
    let error = match reply.map(|reply| reply["units"][0].as_str().map(String::from)) {
        Ok(Some(name)) => return Ok(name),
        Ok(None) => RpcError::Lost("AddUnits named no unit".into()),
        Err(error) => error,
    };
    let is_there = |snapshot: &Snapshot| matches!(unclaimed(deployer, application, machine, snapshot), Ok(Some(_)));
    machines::await_effect(deployer, &error, SETTLING, is_there).await;
    // Juju makes a unit before it places it. One that it could not place is named, and would never get a machine.
    if error.says(&format!("unit \"{application}/")) {
        let snapshot = deployer.monitor.current().await?;
        let is_stranded = |unit: &&live::Unit| unit.machine.is_none() && error.says(&format!("\"{}\"", unit.name));
        if let Some(unit) = strays(deployer, application, &snapshot).into_iter().find(is_stranded) {
            // It never ran and its storage was never made. With no agent to let go of that, only force ends it.
            let params =
                json!({"unit-tag": tags::unit(&unit.name), "destroy-storage": true, "force": true, "max-wait": 0});
            model.connection.item(UNITS, params).await?;
        }
    }
    Err(error)
}

/// 3.6 refuses such a unit only after making it, and 4.0 not at all.
fn check_base(application: &str, machine: Option<&str>, snapshot: &Snapshot) -> BackendResult<()> {
    let base = &snapshot.applications[application].charm.base;
    match machine.and_then(|id| snapshot.machines.get(id)) {
        Some(live::Machine { id, base: other, .. }) if !base.is_empty() && !other.is_empty() && base != other => Err(
            BackendError::fatal(format!("the base does not match: {application} has {base}, and machine {id} {other}")),
        ),
        _ => Ok(()),
    }
}
