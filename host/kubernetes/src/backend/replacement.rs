//! Finds out whether an object that cannot be updated could be created anew, and puts it back if not after all.
//!
//! A refusal's words differ between servers and prove nothing. The evidence is a dry run of the creation: validation
//! and admission both come before the server notices that the name is taken.

use std::collections::BTreeMap;

use orchestrate_core::backend::{BackendError, BackendResult, ErrorKind};
use orchestrate_core::{Body, Resource};
use serde_json::{Value, json};

use super::api::{ApiResult, Status, WriteOptions};
use super::cluster::Cluster;
use super::metadata::{Object, content, mapping_at, set_meta};
use super::quantity::thousandths;
use super::refusal::{OVER_QUOTA, optional, patiently};
use super::remedies::holds;
use super::write::Update;
use crate::object::text_at;

/// The error for a refused update. Only one that a replacement would get past is [`ErrorKind::Immutable`].
pub(super) async fn explain(update: &Update<'_>, refusal: Status) -> BackendError {
    if update.live.is_none() || !refusal.may_concern_only_updates() {
        return update.cluster.explain(update.resource, refusal);
    }
    let message = refusal.brief();
    match try_creation(update).await {
        Ok(()) => BackendError { kind: ErrorKind::Immutable, message },
        Err(status) => match update.cluster.explain(update.resource, status) {
            error if message.contains(&error.message) => error,
            error => BackendError { message: format!("{message}; a new one is refused too: {error}"), ..error },
        },
    }
}

/// The new object with the server's defaults, which only a dry run under a free name can show.
pub(super) async fn as_created(update: &Update<'_>) -> Option<Value> {
    let (mut twin, options) = (update.manifest_over(None), WriteOptions { force: false, dry_run: true });
    let free_name = format!("{}-new", update.name);
    set_meta(&mut twin, "name", &free_name);
    let mut object = update.cluster.server.api.create(&update.at, &twin, options).await.ok()?.object.value().clone();
    // The server copies both into labels and selectors, where they would look like changes.
    let uid = object.uid().to_owned();
    substitute(&mut object, &free_name, &update.name);
    update.live.iter().filter(|_| !uid.is_empty()).for_each(|old| substitute(&mut object, &uid, old.uid()));
    Some(object)
}

/// Whether the server would let the old one go, and take the new one.
pub(super) async fn try_replacement(update: &Update<'_>) -> ApiResult<()> {
    let deletion = update.cluster.server.api.try_deletion(&update.at, &update.name);
    let (creation, deletion) = tokio::join!(try_creation(update), deletion);
    creation.and(optional(deletion).map(drop))
}

async fn try_creation(update: &Update<'_>) -> ApiResult<()> {
    match create_dry(update, &update.manifest_over(None)).await {
        Err(status) if status.reason == "AlreadyExists" || needs_only_the_old_place(update, &status).await => Ok(()),
        other => other,
    }
}

async fn create_dry(update: &Update<'_>, object: &Value) -> ApiResult<()> {
    update.cluster.server.api.create(&update.at, object, WriteOptions { force: false, dry_run: true }).await.map(drop)
}

/// Whether a new object is refused only for what the old one holds: a port, or its share of a quota.
async fn needs_only_the_old_place(update: &Update<'_>, status: &Status) -> bool {
    let Some(old) = update.live.as_ref().map(Body::value) else { return false };
    let taken = status.allocated_values();
    if !taken.is_empty() {
        return taken.iter().all(|value| holds(&old["spec"], value));
    }
    let Some([requested, used, limited]) = quota_amounts(status) else { return false };
    // The quota itself says what it charges for the old one, if it has no room for a second.
    let twin = create_dry(update, &as_new(old)).await.err().unwrap_or_default();
    let charged = quota_amounts(&twin).map(|[requested, ..]| requested).unwrap_or_default();
    let storage = thousandths(&old["spec"]["resources"]["requests"]["storage"]);
    requested.iter().all(|(name, amount)| {
        let known = charged.get(name).copied().or(storage.filter(|_| *name == "requests.storage"));
        let freed = known.unwrap_or(if name.starts_with("count/") { *amount } else { 0 });
        let room = used.get(name).zip(limited.get(name));
        room.is_some_and(|(used, limit)| used.saturating_sub(freed) + amount <= *limit)
    })
}

pub(super) async fn put_back(cluster: &Cluster, resource: &Resource, old: &Body) -> BackendResult<()> {
    let (server, version) = (&cluster.server, text_at(old.value(), "/apiVersion").rsplit('/').next());
    let gone = || BackendError::fatal("its kind is no longer served");
    let at = server.catalog.home(&resource.name, version).await?.ok_or_else(gone)?;
    let created = server.api.create(&at, &as_new(old.value()), WriteOptions::default()).await;
    let mut object = created.map_err(|status| cluster.explain(resource, status))?.object;
    if !old.managers().is_empty() {
        // A creation takes every field, and the next apply would conflict with it.
        let patch = json!({"metadata": {"managedFields": old.managers()}});
        object = patiently(|| server.api.patch(&at, old.name(), &patch)).await?;
    }
    server.journal.wrote(&resource.name, object);
    Ok(())
}

fn substitute(value: &mut Value, old: &str, new: &str) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|field| substitute(field, old, new)),
        text if *text == old => *text = new.into(),
        _ => {}
    }
}

/// A live object as it can be sent for creation.
fn as_new(object: &Value) -> Value {
    let mut object = content(object);
    mapping_at(&mut object, &["metadata"]).retain(|key, _| !key.starts_with("deletion"));
    object
}

/// What is requested, used and allowed, in thousandths, of each resource that a quota lacks.
fn quota_amounts(status: &Status) -> Option<[BTreeMap<&str, u128>; 3]> {
    let (_, rest) = status.message.split_once(OVER_QUOTA)?.1.split_once("requested: ")?;
    let (requested, rest) = rest.split_once(", used: ")?;
    let (used, limited) = rest.split_once(", limited: ")?;
    let [requested, used, limited] = [requested, used, limited].map(|list| {
        let amounts = list.split(',').map(|item| item.split_once('='));
        amounts
            .map(|item| item.and_then(|(name, amount)| Some((name, thousandths(&amount.into())?))))
            .collect::<Option<_>>()
    });
    Some([requested?, used?, limited?])
}
