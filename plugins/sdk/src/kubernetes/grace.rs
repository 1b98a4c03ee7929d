//! How long to doubt a status that does not say which generation it is about.

use std::time::{SystemTime, UNIX_EPOCH};

use super::{has_old_status, is_updated};
use crate::{Field, Observation, Value};

const MANAGER: &str = "orchestrate";

/// How the names of fields end that an operator renews without having done anything.
const HEARTBEATS: [&str; 6] = ["_at", "checked", "seen", "time", "timestamp", "updated"];

/// For a status that does not say which generation it is about: how many seconds longer it may be about the version
/// before the latest update, where the operator has `grace` seconds to answer one. None once it counts.
///
/// The update may be this run's, or that of a run which was interrupted or did not wait. The step's time limit has no
/// say, since a lack of time does not show that the new version works.
pub fn grace_left(seen: &Observation, grace: f64) -> Option<f64> {
    if !seen.subject().live().get("status").exists() {
        return None;
    }
    let elapsed = seen.clock().elapsed;
    let waited = if is_updated(seen) { elapsed } else { elapsed.max(unanswered_for(seen, grace)?) };
    Some(grace - waited).filter(|seconds| *seconds > 0.0 && !has_answered(seen))
}

/// The seconds since an update from before this run, unless the status that the run found was an answer to it.
fn unanswered_for(seen: &Observation, grace: f64) -> Option<f64> {
    let before = seen.before();
    if before.at("metadata.generation").integer() == Some(1) {
        return None;
    }
    let (updated, reported) = (last_write(before, is_update)?, last_write(before, is_report)?);
    let seconds = |time: SystemTime| Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs_f64());
    let age = seconds(seen.now()?)? - seconds(updated)?;
    let is_doubtful = match seen.clock().left {
        // The server notes whole seconds, and a later write may have been a mere heartbeat. A wait can sit that out.
        Some(_) => reported <= updated || has_heartbeat(before.get("status")),
        // A time far ahead tells of a wrong clock, and not of the update.
        None => reported < updated && age > -grace,
    };
    is_doubtful.then_some(age)
}

/// Whether the status was written during this run, after the update, and for more than a heartbeat.
fn has_answered(seen: &Observation) -> bool {
    let (before, live) = (seen.before(), seen.subject().live());
    let reported = last_write(live, is_report);
    if reported < last_write(live, is_ours) {
        return false;
    }
    if has_old_status(seen) {
        // It has been elsewhere and come back.
        return reported != last_write(before, is_report);
    }
    let [before, now] = [before, live].map(|body| without_heartbeats(body.get("status").to_value()));
    before != now
}

/// The time of the latest write by such a field manager.
fn last_write(body: Field, is_wanted: fn(Field) -> bool) -> Option<SystemTime> {
    let entries = body.at("metadata.managedFields").items().filter(|entry| is_wanted(*entry));
    entries.filter_map(|entry| humantime::parse_rfc3339(entry.get("time").text()?).ok()).max()
}

fn is_ours(entry: Field) -> bool {
    entry.get("manager").is(MANAGER)
}

fn is_report(entry: Field) -> bool {
    !is_ours(entry) && entry.at("fieldsV1.f:status").exists()
}

fn is_update(entry: Field) -> bool {
    is_ours(entry) || (entry.at("fieldsV1.f:spec").exists() && !is_report(entry))
}

fn is_heartbeat(key: &str) -> bool {
    let lower = key.to_ascii_lowercase();
    let has_ending = key.ends_with("At") || HEARTBEATS.iter().any(|ending| lower.ends_with(ending));
    !lower.contains("transition") && (has_ending || lower.contains("heartbeat"))
}

fn has_heartbeat(field: Field) -> bool {
    field.entries().any(|(key, inner)| is_heartbeat(key) || has_heartbeat(inner)) || field.items().any(has_heartbeat)
}

fn without_heartbeats(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let kept = fields.into_iter().filter(|(key, _)| !is_heartbeat(key));
            kept.map(|(key, field)| (key, without_heartbeats(field))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_heartbeats).collect(),
        scalar => scalar,
    }
}
