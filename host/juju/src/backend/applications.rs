//! Deploys an application, and records what the input gave it.

use std::collections::BTreeMap;

use orchestrate_core::Resource;
use orchestrate_core::backend::{BackendError, BackendResult, Change, Handling, Written};
use serde_json::{Value, json};

use super::charms::Staging;
use super::deployer::{Deployer, notes_for, updated_if, written};
use super::given::given_by;
use super::live::Life;
use super::marks::seen_mark;
use super::model_connection::OpenModel;
use super::records::{Digests, Notes};
use super::snapshot::Snapshot;
use super::update::announce_reset;
use super::uploads::{CHARM, Uploads};
use super::{drift, given, membership, records, update, wire};
use crate::client::{Bulk, Lenient, RpcError, RpcResult, lock, tags};
use crate::desired::{self, Application, CharmResource, Unresolved};

pub(super) const fn bulk(method: &'static str, list: &'static str) -> Bulk {
    Bulk { facade: "Application", method, list }
}

const DEPLOY: Bulk = bulk("Deploy", "applications");
const SCALE: Bulk = bulk("ScaleApplications", "applications");
const FIRST_WITH_DEPLOY_FROM_REPOSITORY: u64 = 19;

pub(super) async fn apply(
    deployer: &Deployer,
    resource: &Resource,
    mut wanted: Application,
    handling: &Handling,
) -> BackendResult<Written> {
    let (name, tag) = (&resource.name.name, tags::application(&resource.name.name));
    let snapshot = if wanted.late_options.is_empty() {
        deployer.look_after(std::slice::from_ref(&resource.name)).await?
    } else {
        deployer.monitor.current().await?
    };
    if let Some(unresolved) = resolve_options(deployer, &mut wanted, &snapshot) {
        return Err(unresolved.holds_up("an option"));
    }
    let (model, uploads) = (deployer.link.model().await?, Uploads::read(&wanted).await?);
    let staging = Staging { model: &model, name, wanted: &wanted, uploads: &uploads };
    let mut given = given_by(&wanted);
    let _turn = deployer.turn("application", name).await;
    let outcome = match snapshot.applications.get(name) {
        Some(live) if live.life != Life::Alive => {
            return Err(BackendError::retry(format!("an earlier application \"{name}\" is still being removed")));
        }
        Some(_) if handling.create_only => return Ok(updated_if(false)),
        Some(_) => {
            let ignored = [&wanted.common.ignore_changes[..], &handling.leave_fields[..]].concat();
            let comparison = drift::compare(deployer, staging, &ignored, &snapshot).await?;
            let differs = comparison.current != comparison.goal;
            given.inherited = given::recorded(deployer, &tag).inherited;
            if differs {
                given::note(deployer, &tag, &given).await?;
                update::update(deployer, staging, comparison, &ignored, &snapshot).await?;
            } else if !given::recorded(deployer, &tag).names.is_subset(&given.names) {
                // A run may have been killed just after it reset them.
                announce_reset(staging, comparison.goal.trust).await?;
            }
            let is_scaled_down = lock(&deployer.ledger).is_scaled_down(name);
            updated_if(differs || is_scaled_down || deployer.changes_keep(resource, &tag))
        }
        None => {
            let of_predecessor = lock(&deployer.ledger).notes.remove(&tag);
            if of_predecessor.is_some() {
                membership::record(deployer, &[], &[]).await?;
            }
            given.inherited = model.inherited_constraints().await?;
            let url = deploy(deployer, staging, &snapshot).await?;
            futures::try_join!(given::note(deployer, &tag, &given), note_uploads(deployer, staging, url.as_deref()))?;
            expose(&model, name, &None, &wanted).await?;
            written(Change::Created, None)
        }
    };
    let mut notes = notes_for(resource, &wanted.annotations);
    notes.insert(records::OPTIONS.into(), records::encode(&given));
    notes.insert(records::SERVED.into(), String::new());
    if outcome.change != Change::Unchanged || lock(&deployer.ledger).input.owner.is_some() {
        notes.extend(seen_mark());
    }
    deployer.annotate(&tag, notes).await?;
    Ok(outcome)
}

/// Records what was uploaded beside what the controller has made of it, so that somebody else's upload shows.
pub(super) async fn note_uploads(deployer: &Deployer, staging: Staging<'_>, url: Option<&str>) -> RpcResult<()> {
    let mut record = Digests { digests: staging.uploads.digests(), stored: BTreeMap::new() };
    if staging.model.connection.major_version().await? < 4 {
        record.stored = staging.uploads.fingerprints();
    } else if record.digests.keys().any(|name| name != CHARM) {
        let live = drift::live_resources(staging.model, staging.name).await?;
        record.stored.extend(live.iter().map(|it| (it["name"].text().into(), it["fingerprint"].text().into())));
    }
    record.stored.extend(url.map(|url| (CHARM.into(), url.into())));
    record.stored.retain(|name, _| record.digests.contains_key(name));
    // Should Juju bring a dropped upload back, it must still count as ours.
    let tag = tags::application(staging.name);
    let earlier: Digests = records::decode(&deployer.notes(&tag), records::UPLOADS).unwrap_or_default();
    for (name, stored) in earlier.stored.into_iter().filter(|(name, _)| name != CHARM) {
        record.digests.entry(name.clone()).or_default();
        record.stored.entry(name).or_insert(stored);
    }
    deployer.annotate(&tag, Notes::from([(records::UPLOADS.into(), records::encode(&record))])).await.map(drop)
}

/// Moves the options that waited for something in among the others. It returns what one of them still waits for.
pub(super) fn resolve_options(
    deployer: &Deployer,
    application: &mut Application,
    snapshot: &Snapshot,
) -> Option<Unresolved> {
    let (ledger, mut waiting) = (lock(&deployer.ledger), None);
    for (name, parts) in std::mem::take(&mut application.late_options) {
        let text = ledger.resolve(&parts, snapshot).unwrap_or_else(|it| waiting.insert(it).placeholder());
        application.options.insert(name, text.into());
    }
    waiting
}

/// The base that an application and its machines must share, where the input leaves it to be worked out.
pub(super) async fn base_for(deployer: &Deployer, name: &str, snapshot: &Snapshot) -> RpcResult<Option<String>> {
    if let Some(live) = snapshot.applications.get(name).filter(|live| !live.charm.base.is_empty()) {
        return Ok(Some(live.charm.base.clone()));
    }
    let _turn = deployer.turn("base", name).await;
    let input = lock(&deployer.ledger).input.clone();
    let Some(wanted) = input.applications.get(name).map(|entry| &entry.body) else { return Ok(None) };
    let mut keys =
        input.units.iter().filter(|it| it.body.application == name).filter_map(|it| it.body.machine.as_ref());
    let of_machine = keys.find_map(|key| {
        let live = lock(&deployer.ledger).matches.id(key).and_then(|id| snapshot.machines.get(id));
        live.map(|live| live.base.clone()).or_else(|| input.machine(key)?.body.base.clone())
    });
    let known = wanted.charm.base.clone().or_else(|| lock(&deployer.ledger).bases.get(name).cloned()).or(of_machine);
    if known.is_some() || input.machines.is_empty() || wanted.charm.path.is_some() {
        return Ok(known);
    }
    let model = deployer.link.model().await?;
    let base = Staging { model: &model, name, wanted, uploads: &Uploads::default() }.default_base().await?;
    lock(&deployer.ledger).bases.extend(base.clone().map(|base| (name.to_owned(), base)));
    Ok(base)
}

/// On machines it starts with no units. Each is added by a step of its own, and Juju then makes none of the
/// checks on placement that fail for a machine which has not started. It returns the URL of an added charm.
async fn deploy(deployer: &Deployer, staging: Staging<'_>, snapshot: &Snapshot) -> RpcResult<Option<String>> {
    let Staging { model, name, uploads, .. } = staging;
    let base = base_for(deployer, name, snapshot).await?;
    let wanted = with_architecture(deployer, name, staging.wanted, snapshot);
    let (staging, wanted) = (Staging { wanted: &wanted, ..staging }, &wanted);
    let units = if snapshot.is_caas() { wanted.units } else { 0 };
    let _turn = deployer.turn("charm", &wanted.charm.name).await;
    let version = model.connection.version("Application").await?.unwrap_or_default();
    if version >= FIRST_WITH_DEPLOY_FROM_REPOSITORY && uploads.is_empty() {
        let _shared = deployer.entities.read().await;
        match deploy_from_repository(&staging, base.clone(), units).await {
            // 4.0 takes no text for a float, and only the charm can tell which options are floats.
            Err(error) if error.says("expected float") => {}
            outcome => return outcome.map(|()| None),
        }
    }
    let (charm, resources) = staging.for_deploy(base).await?;
    let mut options = wire::options(&wanted.options, |_, _| true);
    let float = |name: &str, text: &str| {
        text.parse::<f64>().ok().filter(|it| it.is_finite() && charm.info["config"][name]["type"] == "float")
    };
    let floats: BTreeMap<_, _> =
        options.iter().filter_map(|(name, it)| Some((name.clone(), float(name, it)?))).collect();
    options.retain(|name, _| !floats.contains_key(name));
    options.extend(wanted.trust.then(|| ("trust".into(), "true".into())));
    let mut params = json!({
        "application": name, "charm-url": charm.url, "charm-origin": charm.origin, "num-units": units,
        "config": options, "config-yaml": config_yaml(name, &floats),
        "resources": resources, "endpoint-bindings": wanted.bindings,
        "constraints": wanted.constraints.clone().unwrap_or_default(),
        "storage": wire::storage_of(wanted), "devices": wire::devices_of(wanted),
        "placement": wire::placement_of(wanted, &model.entry.uuid),
    });
    if let Some(series) = charm.origin.get("series") {
        params["series"] = series.clone();
    }
    let _shared = deployer.entities.read().await;
    model.connection.item(DEPLOY, params).await.map(|_| Some(charm.url))
}

/// Deployed apart from its units, an application gives Juju no machine to take the architecture from.
pub(super) fn with_architecture(
    deployer: &Deployer,
    name: &str,
    wanted: &Application,
    snapshot: &Snapshot,
) -> Application {
    let mut wanted = wanted.clone();
    if let Some(arch) = arch_of_machines(deployer, name, snapshot) {
        wanted.constraints.get_or_insert_default().entry("arch").or_insert(arch.into());
    }
    wanted
}

fn arch_of_machines(deployer: &Deployer, name: &str, snapshot: &Snapshot) -> Option<String> {
    let ledger = lock(&deployer.ledger);
    let of_machine = |key: &str| {
        let live = ledger.matches.id(key).and_then(|id| snapshot.machines.get(id));
        let constraints = live.map(|it| &it.constraints).or(ledger.input.machine(key)?.body.constraints.as_ref());
        let running = live.map(|live| live.arch.as_str()).filter(|arch| !arch.is_empty());
        running.or_else(|| constraints?.get("arch")?.as_str()).map(String::from)
    };
    let units = ledger.input.units.iter().filter(|unit| unit.body.application == name);
    let mut keys = units.filter_map(|unit| unit.body.machine.as_deref());
    keys.find_map(|key| of_machine(key).or_else(|| of_machine(ledger.input.machine(key)?.body.host.as_deref()?)))
}

/// JSON is YAML, and quotes all text.
fn config_yaml<T: serde::Serialize>(application: &str, options: &BTreeMap<String, T>) -> String {
    if options.is_empty() { String::new() } else { json!({application: options}).to_string() }
}

async fn deploy_from_repository(staging: &Staging<'_>, base: Option<String>, units: usize) -> RpcResult<()> {
    let Staging { model, name, wanted, .. } = *staging;
    let revisions = wanted.resources.iter().filter_map(|(name, resource)| match resource {
        CharmResource::Revision(revision) => Some((name.clone(), revision.to_string())),
        _ => None,
    });
    let options = wire::options(&wanted.options, |_, _| true);
    let storage_key = if model.connection.major_version().await? < 4 { "Storage" } else { "storage" };
    let params = json!({
        "CharmName": wanted.charm.name, "ApplicationName": name, "num-units": units, "Trust": wanted.trust,
        "channel": wanted.charm.channel.as_deref().or(wanted.charm.revision.map(|_| "stable")),
        "revision": wanted.charm.revision, "base": base.as_deref().map(wire::base),
        "ConfigYAML": config_yaml(name, &options),
        "Cons": wanted.constraints.clone().unwrap_or_default(),
        storage_key: wire::storage_of(wanted), "Devices": wire::devices_of(wanted),
        "Placement": wire::placement_of(wanted, &model.entry.uuid),
        "endpoint-bindings": wanted.bindings, "resources": revisions.collect::<BTreeMap<_, _>>(),
    });
    // The controller asks the store about one charm after another, so separate calls finish sooner than one.
    let reply = model.connection.call("Application", "DeployFromRepository", json!({"Args": [params]})).await?;
    RpcError::check(&reply["Results"][0]["Errors"][0])
}

pub(super) async fn scale(model: &OpenModel, name: &str, units: usize) -> RpcResult<()> {
    let params = json!({"application-tag": tags::application(name), "scale": units, "force": false});
    model.connection.item(SCALE, params).await.map(drop)
}

pub(super) async fn expose(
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
