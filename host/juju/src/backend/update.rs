//! Changes an application in place.

use std::collections::BTreeMap;

use orchestrate_core::backend::{BackendError, BackendResult};
use serde_json::{Value, json};

use super::applications;
use super::applications::{bulk, expose, scale};
use super::charms;
use super::charms::{Added, Staging};
use super::deployer::Deployer;
use super::drift;
use super::drift::Comparison;
use super::endpoints::Endpoints;
use super::relations;
use super::signs;
use super::signs::content_of;
use super::snapshot::{Snapshot, pair_name};
use super::wire;
use crate::client::{Bulk, RpcResult, lock, tags};

const SET_OPTIONS: Bulk = bulk("SetConfigs", "Args");
const RESET_OPTIONS: Bulk = bulk("UnsetApplicationsConfig", "Args");
const BIND: Bulk = bulk("MergeBindings", "args");

/// `staging` has the input's own application. The charm goes first, since the other settings may be new with it.
pub(super) async fn update(
    deployer: &Deployer,
    staging: Staging<'_>,
    mut comparison: Comparison,
    ignored: &[String],
    snapshot: &Snapshot,
) -> BackendResult<()> {
    if comparison.needs_refresh() {
        refresh(deployer, Staging { wanted: &comparison.goal, ..staging }, &comparison, snapshot).await?;
        await_write_back(deployer, staging, snapshot).await?;
        // The new charm has defaults and endpoints of its own.
        comparison = drift::compare(deployer, staging, ignored, snapshot).await?;
        // Before 4.0, Juju writes an image's record back whenever it reads it, which can undo the refresh.
        if snapshot.is_caas() && comparison.has_stale_resource() {
            comparison.current.charm = comparison.goal.charm.clone();
            refresh(deployer, Staging { wanted: &comparison.goal, ..staging }, &comparison, snapshot).await?;
            await_write_back(deployer, staging, snapshot).await?;
            comparison = drift::compare(deployer, staging, ignored, snapshot).await?;
            if comparison.has_stale_resource() {
                return Err(BackendError::retry("Juju has undone the change of an image"));
            }
        }
    }
    Ok(configure(deployer, staging, &comparison).await?)
}

/// If Juju read an image's record just before a refresh, it writes that back just after.
async fn await_write_back(deployer: &Deployer, staging: Staging<'_>, snapshot: &Snapshot) -> RpcResult<()> {
    if snapshot.is_caas() && staging.model.connection.major_version().await? < 4 {
        tokio::time::sleep(2 * deployer.monitor.interval()).await;
    }
    Ok(())
}

async fn refresh(
    deployer: &Deployer,
    staging: Staging<'_>,
    comparison: &Comparison,
    snapshot: &Snapshot,
) -> BackendResult<()> {
    let Staging { model, name, wanted, .. } = staging;
    await_relations(deployer, name, snapshot)?;
    let _turn = deployer.turn("charm", &wanted.charm.name).await;
    let (old_url, charm) = staging.add_for_refresh(&comparison.current).await?;
    check_relations(deployer, name, &charm, comparison, snapshot)?;
    // On 4.0 a resource changes before the charm does, so the intent is recorded before either.
    let (earlier, units) = (signs::last_change(deployer, name), snapshot.units_of(name));
    let content = content_of(model, name, &old_url).await?;
    signs::note_change(deployer, name, earlier.clone().intending(deployer.link.now(), units, content)).await?;
    let started = deployer.link.now();
    let resources = staging.resources_for_refresh(&charm, &comparison.current).await?;
    let options = wire::options(&wanted.options, |name, _| !comparison.is_jujus_own(name));
    let is_four = model.connection.major_version().await? >= 4;
    if is_four {
        // Its SetCharm takes no options, and a hook must not see a new default in place of the input's value.
        let is_implicit = |name: &str, value: &Value| {
            comparison.current.options.get(name) == Some(value) && comparison.setting(name)["source"] == "default"
        };
        set_options(staging, wire::options(&wanted.options, is_implicit)).await?;
    }
    let mut params = json!({
        "application": name, "generation": "", "charm-url": charm.url, "charm-origin": charm.origin,
        "channel": charm.origin["risk"], "resource-ids": resources, "config-settings": options,
    });
    if is_four && comparison.current.charm.base != wanted.charm.base {
        params["force-base"] = true.into();
    }
    if let Err(error) = model.connection.call("Application", "SetCharm", params).await {
        if !error.is_passing() && !is_four {
            signs::note_change(deployer, name, earlier).await?;
        }
        return Err(relations::unless_relation_leaves(deployer, error, &[name], snapshot));
    }
    let upgrades = charm.url != old_url || !resources.is_empty();
    let units = if upgrades { units } else { &[] };
    signs::note_change(deployer, name, earlier.refreshed_at(started, units)).await?;
    applications::note_uploads(deployer, staging, Some(&charm.url)).await?;
    if charm.url != old_url {
        charms::await_charm_cleanup(deployer, model, name, snapshot).await;
    }
    Ok(())
}

/// Juju refuses a charm that lacks a related endpoint, but on 4.0 only after the resources have changed.
fn check_relations(
    deployer: &Deployer,
    name: &str,
    charm: &Added,
    comparison: &Comparison,
    snapshot: &Snapshot,
) -> BackendResult<()> {
    let Some(endpoints) = Endpoints::of_charm(&charm.info["meta"]) else { return Ok(()) };
    let mut in_the_way = Vec::new();
    for relation in &snapshot.relations {
        let mut ends = relation.ends.iter().filter(|end| end.application == name);
        let Some(end) = ends.find(|end| !endpoints.can_serve(relation, end)) else { continue };
        if !lock(&deployer.ledger).is_leaving(relation) {
            return Err(BackendError::fatal(format!(
                "the new charm has no endpoint {} of the interface {}, which the relation {} uses; take that \
                 relation out of the input and pass --prune, or remove it with `juju remove-relation`",
                end.endpoint,
                relation.interface,
                pair_name(relation)
            )));
        }
        in_the_way.extend(relation.id);
    }
    if !in_the_way.is_empty() {
        // Juju would refuse it only once those have gone.
        let is_known = |option: &&String| charm.info["config"].get(option).is_some() || comparison.is_jujus_own(option);
        if let Some(option) = comparison.goal.options.keys().find(|option| !is_known(option)) {
            return Err(BackendError::fatal(format!("the new charm has no option {option}")));
        }
        lock(&deployer.ledger).moves.note_obstructed(name, endpoints, in_the_way);
    }
    await_relations(deployer, name, snapshot)
}

fn await_relations(deployer: &Deployer, name: &str, snapshot: &Snapshot) -> BackendResult<()> {
    match snapshot.relations.iter().find(|relation| lock(&deployer.ledger).moves.obstructs(relation, name)) {
        Some(relation) => {
            Err(BackendError::retry(format!("the relation {} must go before the refresh", pair_name(relation))))
        }
        None => Ok(()),
    }
}

async fn configure(deployer: &Deployer, staging: Staging<'_>, comparison: &Comparison) -> RpcResult<()> {
    let (Staging { model, name, .. }, Comparison { current, goal, .. }) = (staging, comparison);
    let connection = &model.connection;
    let is_reset =
        |(option, value): &(&String, &Value)| !value.is_null() && goal.options.get(*option).is_none_or(Value::is_null);
    let reset: Vec<&String> = current.options.iter().filter(is_reset).map(|(option, _)| option).collect();
    let mut options = wire::options(&goal.options, |name, value| current.options.get(name) != Some(value));
    // Juju runs no hook for a write that leaves every value as it was.
    let is_news = |name: &str| !comparison.is_jujus_own(name);
    let leaves_default = |name: &str| comparison.setting(name)["default"] != comparison.setting(name)["value"];
    let runs_hook = goal.trust != current.trust
        || options.keys().any(|name| is_news(name))
        || reset.iter().any(|name| is_news(name) && leaves_default(name));
    options.extend((goal.trust != current.trust).then(|| ("trust".into(), goal.trust.to_string())));
    let earlier = signs::last_change(deployer, name);
    if runs_hook && comparison.has_units {
        signs::note_change(deployer, name, earlier.clone().configured_at(deployer.link.now())).await?;
    }
    // Setting comes first, so that a value which Juju refuses leaves the application as it was.
    if let Err(error) = set_options(staging, options).await {
        if !error.is_passing() {
            signs::note_change(deployer, name, earlier).await?;
        }
        return Err(error);
    }
    if !reset.is_empty() {
        connection.item(RESET_OPTIONS, json!({"application": name, "branch": "", "options": reset})).await?;
        announce_reset(staging, goal.trust).await?;
    }
    if let Some(mut constraints) = goal.constraints.clone().filter(|_| goal.constraints != current.constraints) {
        // Juju refuses to change the architecture, which leaving it out would do.
        if let Some(arch) = comparison.settings["constraints"].get("arch") {
            constraints.entry("arch").or_insert(arch.clone());
        }
        let params = json!({"application": name, "constraints": constraints});
        connection.call("Application", "SetConstraints", params).await?;
    }
    if goal.bindings != current.bindings {
        let params = json!({"application-tag": tags::application(name), "bindings": goal.bindings, "force": false});
        connection.item(BIND, params).await?;
    }
    // Units that are there go only by steps of their own, which the user has agreed to.
    if goal.units != current.units && !lock(&deployer.ledger).has_surplus(name) {
        scale(model, name, goal.units).await?;
    }
    expose(model, name, &current.expose, goal).await
}

/// Juju 4 tells the units of a reset only when options are next set, and `trust` is one that every application has.
pub(super) async fn announce_reset(staging: Staging<'_>, trust: bool) -> RpcResult<()> {
    if staging.model.connection.major_version().await? < 4 {
        return Ok(());
    }
    set_options(staging, [("trust".into(), trust.to_string())].into()).await
}

async fn set_options(staging: Staging<'_>, options: BTreeMap<String, String>) -> RpcResult<()> {
    if options.is_empty() {
        return Ok(());
    }
    let params = json!({"application": staging.name, "generation": "", "config": options});
    staging.model.connection.item(SET_OPTIONS, params).await.map(drop)
}
