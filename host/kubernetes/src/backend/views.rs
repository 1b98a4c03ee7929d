//! Kinds that cannot be watched. An aggregated server makes such an object out of another one at each request.
//!
//! What is stored has other fields and other managers, so a server-side apply merges wrongly, or is refused. A list
//! by name may be empty, and the uid and the labels may be those of the other object.

use orchestrate_core::{Body, Name};
use serde_json::{Value, json};

use super::api::{ApiResult, Collection, ServedKind, Stored, WriteOptions};
use super::catalog::{Catalog, group_kind};
use super::draft::METADATA;
use super::field_set::{held_by, path_of};
use super::metadata::{Object, mapping_at};
use super::ownership::satisfies;
use super::record::{PART_OF, SHARED_WITH};
use super::write::Update;
use super::{MANAGER, rewrite, write_method};

impl ServedKind {
    pub(super) fn is_view(&self) -> bool {
        self.stored && !self.watched
    }
}

/// Takes an application's labels off a view that has no manager, and so only shows those of another object.
pub(super) fn without_borrowed_labels(kind: &ServedKind, object: Body) -> Body {
    if !kind.is_view() || !object.managers().is_empty() || !object.meta("labels").is_object() {
        return object;
    }
    let mut object = object.value().clone();
    let labels = mapping_at(&mut object, &["metadata", "labels"]);
    labels.retain(|key, _| key != PART_OF && !key.starts_with(SHARED_WITH));
    if labels.is_empty() {
        mapping_at(&mut object, &["metadata"]).remove("labels");
    }
    Body::new(object)
}

/// How a record names a member that is a view, since that may take no label.
pub(super) fn entry(catalog: &Catalog, name: &Name) -> Option<String> {
    catalog.served(&name.group, &name.kind, None).filter(|kind| kind.is_view())?;
    let (kind, namespace) = (group_kind(&name.group, &name.kind), name.namespace.as_deref().unwrap_or_default());
    Some(format!("{kind}/{namespace}/{}", name.name))
}

pub(super) fn locate<'a>(catalog: &Catalog, entry: &'a str) -> Option<(Collection, &'a str)> {
    let [kind, namespace, name] = entry.splitn(3, '/').collect::<Vec<_>>()[..] else { return None };
    let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
    Some((Collection::of(catalog.served(group, kind, None)?, Some(namespace)), name))
}

/// Creates the view, or replaces its content. With no record of managers, only a dry run can tell that it is unchanged.
pub(super) async fn store(update: &mut Update<'_>, dry_run: bool) -> ApiResult<Stored> {
    let Some(live) = update.live.clone() else { return create(update, dry_run).await };
    let foreseen = replace(update, &live, true).await?;
    match () {
        () if write_method::is_same(&foreseen.object, &live) => Ok(Stored::found(live)),
        () if dry_run => Ok(foreseen),
        () => replace(update, &live, false).await,
    }
}

async fn create(update: &Update<'_>, dry_run: bool) -> ApiResult<Stored> {
    let (api, object) = (&update.cluster.server.api, view_over(update, &Value::Null));
    match api.create(&update.at, &object, WriteOptions { force: false, dry_run }).await {
        // A view may be there and not be shown.
        Err(status) if status.reason == "AlreadyExists" => {
            let live = update.cluster.server.read(&update.at, &update.name).await?;
            if live.is_some() { Err(status) } else { replace(update, &Body::new(json!({})), dry_run).await }
        }
        // Or it may take annotations only in an update.
        Ok(Stored { object: new, .. })
            if !dry_run && !satisfies(new.meta("annotations"), object.meta("annotations")) =>
        {
            Ok(Stored { created: true, ..replace(update, &Body::new(json!({})), false).await? })
        }
        outcome => outcome,
    }
}

/// Fields that the manifest lacks are removed, since the server derives some that would prevail over its own.
async fn replace(update: &Update<'_>, live: &Body, dry_run: bool) -> ApiResult<Stored> {
    let mut edits = rewrite::edits(update, live, &view_over(update, live.value()));
    let version = Some(live.version()).filter(|version| !version.is_empty() && !live.managers().is_empty());
    edits.extend(version.map(|version| json!({"op": "add", "path": "/metadata/resourceVersion", "value": version})));
    update.cluster.server.api.edit(&update.at, &update.name, &edits, WriteOptions { force: false, dry_run }).await
}

/// The manifest, with the metadata that others have given to `live`.
fn view_over(update: &Update<'_>, live: &Value) -> Value {
    let mut object = update.manifest();
    let ours: Vec<_> = live.managers().iter().filter(|entry| entry["manager"] == MANAGER).flat_map(held_by).collect();
    for field in METADATA {
        match live.meta(field) {
            Value::Null => {}
            Value::Object(entries) => {
                for (key, value) in
                    entries.iter().filter(|(key, _)| !ours.contains(&path_of(&["metadata", field, key])))
                {
                    mapping_at(&mut object, &["metadata", field]).entry(key).or_insert_with(|| value.clone());
                }
            }
            other => drop(mapping_at(&mut object, &["metadata"]).entry(field).or_insert_with(|| other.clone())),
        }
    }
    if update.handling.leave_fields.iter().any(|pointer| pointer == "/metadata/labels") && live.managers().is_empty() {
        mapping_at(&mut object, &["metadata"]).remove("labels");
    }
    object
}
