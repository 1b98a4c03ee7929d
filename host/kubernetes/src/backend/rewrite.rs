//! Writes an object as a whole, and puts its managers in order afterwards.
//!
//! Only the first request changes the content, so pods roll once. After each request our entries hold all that we
//! have set, so the next run finishes one that was killed.

use orchestrate_core::Body;
use serde_json::{Value, json};

use super::api::{ApiResult, Status, Stored, WriteOptions};
use super::draft::METADATA;
use super::field_set::{Path, find, spell};
use super::managers::{Claims, our_apply};
use super::metadata::Object;
use super::server::RACES;
use super::write::Update;
use super::write_method;

/// How many removed fields a note names.
const NAMED: usize = 5;

const DRY_RUN: WriteOptions = WriteOptions { force: false, dry_run: true };

pub(super) async fn rewrite_dry(update: &Update<'_>, live: &Body, object: &Value) -> ApiResult<Stored> {
    update.cluster.server.api.edit(&update.at, &update.name, &edits(update, live, object), DRY_RUN).await
}

pub(super) async fn rewrite(update: &mut Update<'_>, judged: &Body, object: &Value) -> ApiResult<Stored> {
    let api_version = update.at.kind.api_version();
    let edits = |claims: &Claims| (edits(update, judged, object), claims.as_patched(&api_version));
    let stored = edit_unless_changed(update, judged, edits).await?;
    for (manager, paths) in update.claims(judged).ending_for_others() {
        let is_gone =
            |path: &[String]| find(judged.value(), path).is_some() && find(stored.object.value(), path).is_none();
        let topmost = |path: &Path| (1..=path.len()).map(|end| &path[..end]).find(|path| is_gone(path)).map(spell);
        let mut removed: Vec<_> = paths.iter().filter_map(topmost).collect();
        removed.dedup();
        if removed.len() > NAMED {
            let more = format!("{} more", removed.len() - NAMED);
            removed.splice(NAMED.., [more]);
        }
        if !removed.is_empty() {
            update.notes.push(format!("removed what {manager} had set: {}", removed.join(", ")));
        }
    }
    update.live = Some(stored.object.clone());
    Ok(stored)
}

/// Records the fields of a rewritten object as applied. What an apply cannot take stays recorded as patched.
pub(super) async fn record_as_applied(update: &Update<'_>, rewritten: Stored) -> ApiResult<Stored> {
    let options = WriteOptions { force: true, ..DRY_RUN };
    let Ok(applied) = update.cluster.server.api.apply(&update.at, &update.name, &update.manifest(), options).await
    else {
        return Ok(rewritten);
    };
    end_claims(update, rewritten, our_apply(&applied.object).cloned()).await
}

/// Leaves `applied` as our one entry, and ends the claims of people and earlier deployers. They would keep the
/// fields that the file drops later.
pub(super) async fn end_claims(update: &Update<'_>, stored: Stored, applied: Option<Value>) -> ApiResult<Stored> {
    let Some(applied) = applied else { return Ok(stored) };
    let edits = |claims: &Claims| (Vec::new(), claims.remaining.iter().chain([&applied]).cloned().collect());
    Ok(Stored { object: edit_unless_changed(update, &stored.object, edits).await?.object, ..stored })
}

/// Sends edits and a list of managers. A controller's report in the meantime is no reason to judge the object again.
async fn edit_unless_changed(
    update: &Update<'_>,
    judged: &Body,
    edits: impl Fn(&Claims) -> (Vec<Value>, Vec<Value>),
) -> ApiResult<Stored> {
    let (server, taken) = (&update.cluster.server, update.claims(judged).taken());
    let mut live = judged.clone();
    for _ in 0..RACES {
        let (mut edits, managers) = edits(&update.claims(&live));
        let changes_content = !edits.is_empty();
        edits.push(set("/metadata/resourceVersion", live.meta("resourceVersion")));
        edits.push(set("/metadata/managedFields", &managers.into()));
        match server.api.edit(&update.at, &update.name, &edits, WriteOptions::default()).await {
            Err(Status { code: 409, .. }) => {}
            outcome => return outcome,
        }
        let is_as_judged = |now: &Body| {
            now.uid() == judged.uid()
                && update.claims(now).taken() == taken
                && (!changes_content || write_method::is_same(now, judged))
        };
        let Some(now) = server.read(&update.at, &update.name).await?.filter(is_as_judged) else { break };
        live = now;
    }
    Err(Status::new(409, "Conflict", "it was changed while it was being updated"))
}

/// The JSON patch that makes `object` of `live`, apart from what only the server sets.
pub(super) fn edits(update: &Update<'_>, live: &Body, object: &Value) -> Vec<Value> {
    let keys = [live.value(), object].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
    let has_own_status = update.wanted().get("status").is_some()
        || our_apply(live).is_some_and(|entry| entry["fieldsV1"].get("f:status").is_some());
    let is_content = |key: &&String| match key.as_str() {
        "apiVersion" | "kind" | "metadata" => false,
        "status" => has_own_status,
        _ => true,
    };
    let mut pointers: Vec<_> = keys.filter(is_content).map(|key| orchestrate_core::pointer_to("", key)).collect();
    pointers.sort();
    pointers.dedup();
    pointers.extend(METADATA.map(|key| format!("/metadata/{key}")));
    let edit = |pointer: &String| match object.pointer(pointer) {
        Some(value) => vec![set(pointer, value)],
        // Removing a field that is not there would be an error.
        None => vec![set(pointer, &json!({})), json!({"op": "remove", "path": pointer})],
    };
    pointers.iter().flat_map(edit).collect()
}

fn set(pointer: &str, value: &Value) -> Value {
    json!({"op": "add", "path": pointer, "value": value})
}
