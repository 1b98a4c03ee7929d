//! Deploys an application, or changes one in place.

use std::collections::BTreeMap;

use orchestrate_core::Resource;
use orchestrate_core::backend::{BackendError, BackendResult, Change, Handling, Written};
use serde_json::{Value, json};

use super::charms::Staging;
use super::link::OpenModel;
use super::live::Life;
use super::records::{Digests, OptionNames};
use super::session::{Session, notes_for, updated_if, written};
use super::snapshot::Snapshot;
use super::uploads::Uploads;
use super::{drift, records, wire};
use crate::client::{Bulk, RpcResult, lock, tags};
use crate::desired::{self, Application, CharmResource, MachineField, Unresolved};

const fn bulk(method: &'static str, list: &'static str) -> Bulk {
    Bulk { facade: "Application", method, list }
}

const DEPLOY: Bulk = bulk("Deploy", "applications");
const SET_OPTIONS: Bulk = bulk("SetConfigs", "Args");
const RESET_OPTIONS: Bulk = bulk("UnsetApplicationsConfig", "Args");
const BIND: Bulk = bulk("MergeBindings", "args");
const SCALE: Bulk = bulk("ScaleApplications", "applications");
const FIRST_WITH_DEPLOY_FROM_REPOSITORY: u64 = 19;

impl Session {
    pub async fn apply_application(
        &self,
        resource: &Resource,
        mut wanted: Application,
        handling: &Handling,
    ) -> BackendResult<Written> {
        let (name, snapshot) = (&resource.name.name, self.monitor.current().await?);
        if let Some(Unresolved(key)) = self.resolve_options(&mut wanted, &snapshot) {
            return Err(BackendError::retry(format!("an option needs machine \"{key}\", which has not started")));
        }
        let (model, uploads) = (self.link.model().await?, Uploads::read(&wanted).await?);
        let staging = Staging { model: &model, name, wanted: &wanted, uploads: &uploads };
        let outcome = match snapshot.applications.get(name) {
            Some(live) if live.life != Life::Alive => {
                return Err(BackendError::retry(format!("an earlier application \"{name}\" is still being removed")));
            }
            Some(_) if handling.create_only => return Ok(updated_if(false)),
            Some(_) => {
                let current = self.current_application(name, &wanted, &uploads, &snapshot).await?;
                let ignored = wanted.common.ignore_changes.iter().chain(&handling.leave_fields);
                let mut goal = drift::leaving(&wanted, &current, ignored);
                // Units that are there go only by steps of their own, which the user has agreed to.
                if lock(&self.ledger).surplus.values().any(|unit| unit.application == *name) {
                    goal.units = current.units;
                }
                update(&Staging { wanted: &goal, ..staging }, &current).await?;
                updated_if(current != goal)
            }
            None => {
                lock(&self.ledger).notes.remove(&tags::application(name));
                self.deploy(&staging, &snapshot).await?;
                expose(&model, name, &None, &wanted).await?;
                written(Change::Created, None)
            }
        };
        let mut notes = notes_for(resource, &wanted.annotations);
        notes.insert(
            records::OPTIONS.into(),
            records::encode(&OptionNames { names: wanted.options.into_keys().collect() }),
        );
        notes.insert(records::UPLOADS.into(), records::encode(&Digests { digests: uploads.digests() }));
        self.annotate(&tags::application(name), notes).await?;
        Ok(outcome)
    }

    /// Moves the options that waited for a machine or the model in among the others. It returns one that still waits.
    pub fn resolve_options(&self, application: &mut Application, snapshot: &Snapshot) -> Option<Unresolved> {
        let ledger = lock(&self.ledger);
        let field = |key: &str, field| {
            let machine = snapshot.machines.get(ledger.matches.id(key)?)?;
            let value = match field {
                MachineField::Id => &machine.id,
                MachineField::InstanceId => &machine.instance_id,
                MachineField::Hostname => &machine.hostname,
            };
            Some(value.clone()).filter(|value| !value.is_empty())
        };
        let uuid = snapshot.model.as_ref().map_or("(the model's uuid)", |model| &model.uuid);
        let mut waiting = None;
        for (name, parts) in std::mem::take(&mut application.late_options) {
            let text = desired::resolve(&parts, uuid, &field).unwrap_or_else(|unresolved| {
                format!("(known once machine {} has started)", waiting.insert(unresolved).0)
            });
            application.options.insert(name, text.into());
        }
        waiting
    }

    /// The base that an application and its machines must share, where the input leaves it to be worked out.
    pub async fn base_for(&self, name: &str, snapshot: &Snapshot) -> RpcResult<Option<String>> {
        if let Some(live) = snapshot.applications.get(name).filter(|live| !live.charm.base.is_empty()) {
            return Ok(Some(live.charm.base.clone()));
        }
        let _turn = self.turn("base", name).await;
        let input = lock(&self.ledger).input.clone();
        let Some(wanted) = input.applications.get(name).map(|entry| &entry.body) else { return Ok(None) };
        let mut keys =
            input.units.iter().filter(|it| it.body.application == name).filter_map(|it| it.body.machine.as_ref());
        let of_machine = keys.find_map(|key| {
            let live = lock(&self.ledger).matches.id(key).and_then(|id| snapshot.machines.get(id));
            live.map(|live| live.base.clone()).or_else(|| input.machine(key)?.body.base.clone())
        });
        let known = wanted.charm.base.clone().or_else(|| lock(&self.ledger).bases.get(name).cloned()).or(of_machine);
        if known.is_some() || input.machines.is_empty() || wanted.charm.path.is_some() {
            return Ok(known);
        }
        let model = self.link.model().await?;
        let base = Staging { model: &model, name, wanted, uploads: &Uploads::default() }.default_base().await?;
        lock(&self.ledger).bases.extend(base.clone().map(|base| (name.to_owned(), base)));
        Ok(base)
    }

    /// On machines it starts with no units. Each is added by a step of its own, and Juju then makes none of the
    /// checks on placement that fail for a machine which has not started.
    async fn deploy(&self, staging: &Staging<'_>, snapshot: &Snapshot) -> RpcResult<()> {
        let Staging { model, name, wanted, uploads } = *staging;
        let base = self.base_for(name, snapshot).await?;
        let units = if snapshot.is_caas() { wanted.units } else { 0 };
        let version = model.connection.version("Application").await?.unwrap_or_default();
        if version >= FIRST_WITH_DEPLOY_FROM_REPOSITORY && uploads.is_empty() {
            return deploy_from_repository(staging, base, units).await;
        }
        let staged = staging.for_deploy(base).await?;
        let mut options = set_options(&wanted.options, &BTreeMap::new());
        options.extend(wanted.trust.then(|| ("trust".into(), "true".into())));
        let mut params = json!({
            "application": name, "charm-url": staged.url, "charm-origin": staged.origin, "num-units": units,
            "config": options, "resources": staged.resources, "endpoint-bindings": wanted.bindings,
            "constraints": wanted.constraints.clone().unwrap_or_default(),
            "storage": wire::storage_of(wanted), "devices": wire::devices_of(wanted),
            "placement": wire::placement_of(wanted, &model.entry.uuid),
        });
        if let Some(series) = staged.origin.get("series") {
            params["series"] = series.clone();
        }
        model.connection.item(DEPLOY, params).await.map(drop)
    }
}

async fn deploy_from_repository(staging: &Staging<'_>, base: Option<String>, units: usize) -> RpcResult<()> {
    let Staging { model, name, wanted, .. } = *staging;
    let revisions = wanted.resources.iter().filter_map(|(name, resource)| match resource {
        CharmResource::Revision(revision) => Some((name.clone(), revision.to_string())),
        _ => None,
    });
    let options = set_options(&wanted.options, &BTreeMap::new());
    let storage_key = if model.connection.major_version().await? < 4 { "Storage" } else { "storage" };
    let params = json!({
        "CharmName": wanted.charm.name, "ApplicationName": name, "num-units": units, "Trust": wanted.trust,
        "channel": wanted.charm.channel.as_deref().or(wanted.charm.revision.map(|_| "stable")),
        "revision": wanted.charm.revision, "base": base.as_deref().map(wire::base),
        // JSON is YAML, and quotes every value.
        "ConfigYAML": if options.is_empty() { String::new() } else { json!({name: options}).to_string() },
        "Cons": wanted.constraints.clone().unwrap_or_default(),
        storage_key: wire::storage_of(wanted), "Devices": wire::devices_of(wanted),
        "Placement": wire::placement_of(wanted, &model.entry.uuid),
        "endpoint-bindings": wanted.bindings, "resources": revisions.collect::<BTreeMap<_, _>>(),
    });
    // The controller asks the store about one charm after another, so separate calls finish sooner than one.
    let reply = model.connection.call("Application", "DeployFromRepository", json!({"Args": [params]})).await?;
    crate::client::RpcError::check(&reply["Results"][0]["Errors"][0])
}

/// The options of `wanted` that have a value, and another than in `current`.
fn set_options(wanted: &desired::Options, current: &desired::Options) -> BTreeMap<String, String> {
    let changed = wanted.iter().filter(|(name, value)| !value.is_null() && current.get(*name) != Some(value));
    changed.map(|(name, value)| (name.clone(), wire::option_text(value))).collect()
}

/// The charm goes first, since the other settings may be new with it.
async fn update(staging: &Staging<'_>, current: &Application) -> RpcResult<()> {
    let Staging { model, name, wanted, .. } = *staging;
    let (connection, tag) = (&model.connection, tags::application(name));
    let reset = |(option, value): &(&String, &Value)| {
        !value.is_null() && wanted.options.get(*option).is_none_or(Value::is_null)
    };
    let reset: Vec<&String> = current.options.iter().filter(reset).map(|(option, _)| option).collect();
    // Except that an option which the new charm lacks can be reset only under the old one.
    if !reset.is_empty() {
        connection.item(RESET_OPTIONS, json!({"application": name, "branch": "", "options": reset})).await?;
    }
    if current.charm != wanted.charm || current.resources != wanted.resources {
        let staged = staging.for_refresh(current).await?;
        let params = json!({
            "application": name, "generation": "", "charm-url": staged.url, "charm-origin": staged.origin,
            "channel": staged.origin["risk"], "resource-ids": staged.resources,
        });
        connection.call("Application", "SetCharm", params).await?;
    }
    let mut options = set_options(&wanted.options, &current.options);
    options.extend((wanted.trust != current.trust).then(|| ("trust".into(), wanted.trust.to_string())));
    if !options.is_empty() {
        connection.item(SET_OPTIONS, json!({"application": name, "generation": "", "config": options})).await?;
    }
    if let Some(mut constraints) = wanted.constraints.clone().filter(|_| wanted.constraints != current.constraints) {
        // Juju refuses to change the architecture, which leaving it out would do.
        if let Some(arch) = current.constraints.as_ref().and_then(|current| current.get("arch")) {
            constraints.entry("arch").or_insert(arch.clone());
        }
        connection
            .call("Application", "SetConstraints", json!({"application": name, "constraints": constraints}))
            .await?;
    }
    if wanted.bindings != current.bindings {
        connection.item(BIND, json!({"application-tag": tag, "bindings": wanted.bindings, "force": false})).await?;
    }
    if wanted.units != current.units {
        scale(model, name, wanted.units).await?;
    }
    expose(model, name, &current.expose, wanted).await
}

pub(super) async fn scale(model: &OpenModel, name: &str, units: usize) -> RpcResult<()> {
    let params = json!({"application-tag": tags::application(name), "scale": units, "force": false});
    model.connection.item(SCALE, params).await.map(drop)
}

async fn expose(
    model: &OpenModel,
    name: &str,
    current: &Option<BTreeMap<String, desired::Exposure>>,
    wanted: &Application,
) -> RpcResult<()> {
    if *current == wanted.expose {
        return Ok(());
    }
    let call = |method, endpoints: Value| {
        model.connection.repeatable("Application", method, json!({"application": name, "exposed-endpoints": endpoints}))
    };
    let Some(exposures) = wanted.expose.as_ref().map(drift::spelt_out) else {
        return call("Unexpose", json!([])).await.map(drop);
    };
    // Exposing merges, so the endpoints that are no longer listed are closed by a second call.
    call("Expose", wire::exposures(&exposures)).await?;
    let stale: Vec<&String> =
        current.iter().flat_map(BTreeMap::keys).filter(|it| !exposures.contains_key(*it)).collect();
    if !stale.is_empty() {
        call("Unexpose", json!(stale)).await?;
    }
    Ok(())
}
