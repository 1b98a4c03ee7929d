//! Finds, by dry runs, the write that leaves an object as a first deployment would.
//!
//! A server-side apply removes only what its own manager set. Defaults that followed from the old manifest stay, and so
//! does what people and earlier deployers added. Where that makes a difference, the object is rewritten as a whole.

use orchestrate_core::Body;
use orchestrate_core::backend::FieldRule;
use serde_json::Value;

use super::api::{ApiResult, Cause, Status, Stored};
use super::apply::cannot_be_merged;
use super::draft::Rewritten;
use super::field_set::{self, Path, Paths, find, first_missing, has_below, held_by, path_of, spell};
use super::fields::encloses_left_field;
use super::managers::{Claims, our_apply};
use super::metadata::{Object, content, mapping_at};
use super::refusal::RefusalKind;
use super::write::Update;
use super::{evidence, fields, replacement, rewrite, undeclared};
use crate::object::APPLIED;

#[derive(Clone)]
pub(super) enum WriteMethod {
    Nothing,
    Apply,
    /// The object is to be this, with the server's defaults.
    Rewrite(Value),
}

/// A whole object, and what the server would make of it.
type Trial = ApiResult<(Value, Stored)>;

/// The way to bring `live` up to date, and its outcome.
pub(super) async fn choose(update: &mut Update<'_>, live: &Body) -> ApiResult<(WriteMethod, Stored)> {
    let applied = match update.apply_on_server(true).await {
        Err(status) if !may_be_rewritten(&status) => return Err(status),
        Ok(stored) if live.managers().is_empty() => return Ok((WriteMethod::Apply, stored)),
        applied => applied,
    };
    let (manifest, mut claims) = (update.manifest(), update.claims(live));
    let restored = fields::restored_fields(update, live);
    // A webhook may give a new object the same value.
    if !restored.is_empty()
        && let Some(new) = replacement::as_created(update).await
    {
        claims.applied.extend(restored.into_iter().filter(|path| find(&new, path) != find(live.value(), path)));
    }
    // A hand edit may have no manager: `kubectl scale --replicas=0` is recorded as the removal of the count.
    let is_spared = |path: &Path| {
        live.managers().is_empty()
            || [FieldRule::ByHand, FieldRule::Inherited].iter().any(|rule| update.has_rule(path, live, rule))
    };
    let draft = Rewritten::new(&manifest, live.value(), &claims, |path| update.is_left(path, live), is_spared);
    let has_marks = update.former_marks(live.value()).is_some();
    let takes_nothing_away = claims.ending.is_empty() && !has_marks && draft.dropped().next().is_none();
    let applied = match applied {
        Ok(stored) if takes_nothing_away && is_same(&stored.object, live) => {
            let method = if gains_fields(update, &stored.object, &claims, live) {
                WriteMethod::Apply
            } else {
                WriteMethod::Nothing
            };
            return Ok((method, stored));
        }
        Ok(stored) if takes_nothing_away && draft.unmanaged.is_empty() => return Ok((WriteMethod::Apply, stored)),
        applied => applied,
    };
    let (mut object, outcome) = match exact(update, live, &draft, applied.as_ref().ok()).await {
        Ok(exact) => exact,
        Err(status) if status.sorted() == RefusalKind::Passing => return Err(status),
        Err(refusal) => match cautious(update, live, &draft, applied.as_ref().ok(), &claims).await {
            Some(cautious) => cautious,
            None => return Err(clearer(refusal, applied.err())),
        },
    };
    match applied {
        Ok(stored) if is_same(&stored.object, &outcome.object) => return Ok((WriteMethod::Apply, stored)),
        Err(status) if cannot_be_merged(&status) => {
            check_claims(update, live, &outcome.object)?;
            if is_same(&outcome.object, live) && claims.ending_for_others().next().is_none() {
                return Ok((WriteMethod::Nothing, outcome));
            }
        }
        _ => {}
    }
    if update.leave_out_pruned(outcome.object.value()) {
        object["metadata"]["annotations"][APPLIED] = evidence::digest_for(update, &update.manifest()).into();
    }
    Ok((WriteMethod::Rewrite(object), outcome))
}

/// The manifest with what others have rightly set. The server fills in the rest as it does for a new object.
async fn exact(update: &Update<'_>, live: &Body, draft: &Rewritten<'_>, applied: Option<&Stored>) -> Trial {
    let bare = try_out(update, live, draft, draft.with([])).await;
    let changes = |other: &Body, path: &Path| find(other.value(), path) != find(live.value(), path);
    match &bare {
        Ok((_, outcome)) if applied.is_some_and(|it| is_same(&it.object, &outcome.object)) => return bare,
        Ok((_, outcome)) if !draft.unmanaged.iter().any(|path| changes(&outcome.object, path)) => return bare,
        Err(status) if status.sorted() == RefusalKind::Passing || draft.unmanaged.is_empty() => return bare,
        _ => {}
    }
    // What the server puts back by itself is a default or an allocation. The rest was set at the creation, by
    // admission, or followed from a manifest before the last one. Only a new object can tell those apart.
    let refilled = match rewrite::rewrite_dry(update, live, &draft.without_unmanaged()).await {
        Ok(refilled) => refilled.object,
        Err(status) => return Err(bare.err().unwrap_or(status)),
    };
    let mut kept: Vec<_> = surviving(draft, applied).filter(|path| changes(&refilled, path)).collect();
    // The fields of another version have other names, and so seem to have no manager.
    let is_understood = update.other_writers(live).all(|entry| entry["apiVersion"] == update.wanted()["apiVersion"]);
    if !kept.is_empty()
        && is_understood
        && let Some(new) = replacement::as_created(update).await
    {
        kept.retain(|path| find(&new, path).is_some_and(|value| Some(value) != find(refilled.value(), path)));
    }
    if kept.is_empty() { bare } else { try_out(update, live, draft, draft.with(kept)).await }
}

/// Some kinds refuse to lose what was set at their creation. This keeps all of that, and each dropped value that a
/// new object would get anyway.
async fn cautious(
    update: &Update<'_>,
    live: &Body,
    draft: &Rewritten<'_>,
    applied: Option<&Stored>,
    claims: &Claims,
) -> Option<(Value, Stored)> {
    let new = replacement::as_created(update).await;
    let is_live = |other: &Value, path: &Path| find(live.value(), path).is_some_and(|it| Some(it) == find(other, path));
    let anyway = draft.dropped().filter(|path| new.as_ref().is_some_and(|new| is_live(new, path)));
    let (object, outcome) =
        match try_out(update, live, draft, draft.with(surviving(draft, applied).chain(anyway))).await {
            Ok(trial) => trial,
            Err(_) => {
                let object = &applied.filter(|_| claims.ending.is_empty())?.object;
                (object.value().clone(), Stored::found(object.clone()))
            }
        };
    let lingers =
        |path| is_live(outcome.object.value(), path) && new.as_ref().is_some_and(|it| find(it, path).is_none());
    (!draft.dropped().any(lingers)).then_some((object, outcome))
}

async fn try_out(update: &Update<'_>, live: &Body, draft: &Rewritten<'_>, mut object: Value) -> Trial {
    for (pointer, rule) in &update.handling.field_rules {
        let keys = orchestrate_core::pointer_keys(pointer);
        if let (FieldRule::Reset(value), Some((key, parents))) = (rule, keys.split_last())
            && draft.dropped().any(|path| *path == path_of(&keys))
        {
            mapping_at(&mut object, &Vec::from_iter(parents.iter().map(String::as_str)))
                .insert(key.clone(), value.clone());
        }
    }
    update.remove_former_marks(&mut object);
    let refusal = match rewrite::rewrite_dry(update, live, &object).await {
        Err(status) if status.code == 422 => status,
        outcome => return Ok((object, outcome?)),
    };
    // Somebody else may hold the settings of a choice that the manifest has replaced by another.
    let (manifest, before) = (update.manifest(), object.clone());
    for cause in refusal.causes.iter().filter(|cause| cause.reason == "FieldValueForbidden") {
        let path = format!(".{}", cause.field);
        if undeclared::remove(&mut manifest.clone(), &path).is_none() {
            undeclared::remove(&mut object, &path);
        }
    }
    // Or something inside a mapping that the manifest has dropped.
    for top in draft.dropped().filter_map(|path| first_missing(&manifest, path)) {
        field_set::remove(&mut object, top);
    }
    if object == before {
        return Err(refusal);
    }
    let outcome = rewrite::rewrite_dry(update, live, &object).await.map_err(|_| refusal)?;
    Ok((object, outcome))
}

pub(super) fn is_same(a: &Body, b: &Body) -> bool {
    // A custom kind may keep its status as it does any other field.
    let has_own_status = |object: &Body| our_apply(object).is_some_and(|it| it["fieldsV1"].get("f:status").is_some());
    content(a.value()) == content(b.value())
        && (a.value()["status"] == b.value()["status"] || !(has_own_status(a) || has_own_status(b)))
}

/// Whether an apply that changes no value would still make us the manager of more.
fn gains_fields(update: &Update<'_>, applied: &Body, claims: &Claims, live: &Body) -> bool {
    let digest = path_of(&["metadata", "annotations", APPLIED]);
    // Whoever sets a left field inside an atomic list holds the whole list.
    let is_theirs =
        |path: &Path| update.is_left(path, live) || encloses_left_field(&spell(path), &update.handling.leave_fields);
    let is_new = |path: &Path| !claims.applied.contains(path) && *path != digest && !is_theirs(path);
    our_apply(applied).is_some_and(|entry| held_by(entry).iter().any(is_new))
}

/// Only an apply reports conflicts. A rewrite shows them by what other managers lose.
fn check_claims(update: &mut Update<'_>, live: &Body, outcome: &Body) -> ApiResult<()> {
    let identity = |entry: &Value| ["manager", "operation", "apiVersion", "subresource"].map(|key| entry[key].clone());
    let mut causes = Vec::new();
    for entry in live.managers().iter().filter(|entry| entry["manager"] != super::MANAGER) {
        let after = outcome.managers().iter().filter(|other| identity(other) == identity(entry));
        let (before, after) = (held_by(entry), Paths::from_iter(after.flat_map(held_by)));
        let is_taken = |path: &&Path| !has_below(&before, path) && find(update.wanted(), path).is_some();
        let using = if entry["operation"] == "Update" { " using its own version" } else { "" };
        causes.extend(before.difference(&after).filter(is_taken).map(|path| Cause {
            reason: "FieldManagerConflict".into(),
            field: spell(path),
            message: format!("conflict with {}{using}", entry["manager"]),
        }));
    }
    update.settle(Status { causes, ..Status::new(409, "Conflict", "") })
}

/// The values with no manager that an apply would leave.
fn surviving<'a>(draft: &'a Rewritten, applied: Option<&'a Stored>) -> impl Iterator<Item = &'a Path> {
    draft.unmanaged.iter().filter(move |path| applied.is_none_or(|it| find(it.object.value(), path).is_some()))
}

/// Whether the refusal of an apply may be about the merge, and not about the manifest.
pub(super) fn may_be_rewritten(status: &Status) -> bool {
    let is_about_content = matches!(status.code, 400 | 403 | 422) && status.sorted() == RefusalKind::Final;
    undeclared::paths(status).is_empty() && (is_about_content || cannot_be_merged(status))
}

/// A rewrite's refusal has no faults of the merge in it. But one that cannot be decoded quotes the whole object, and
/// one that says all that the apply's says only adds the generated fields that the rewrite left out.
fn clearer(of_rewrite: Status, of_apply: Option<Status>) -> Status {
    let names_fields = of_rewrite.causes.iter().any(|cause| !matches!(cause.field.as_str(), "" | "patch"));
    let is_shared = |cause: &Cause| of_rewrite.causes.iter().any(|other| other.field == cause.field);
    let is_within = |status: &Status| !status.causes.is_empty() && status.causes.iter().all(is_shared);
    of_apply.filter(|status| !names_fields || is_within(status)).unwrap_or(of_rewrite)
}
