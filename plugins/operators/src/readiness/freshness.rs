//! Whether a status is about the version that is now stored.

use orchestrate_sdk::prelude::*;
use orchestrate_sdk::{Clock, Value};

use super::conditions;
use super::silence::GRACE;
use super::words::Words;

/// The names that operators have for the generation that they saw.
const GENERATIONS: [&str; 4] =
    ["lastGeneration", "lastObservedGeneration", "lastEvaluatedGeneration", "lastReconciledGeneration"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Freshness {
    Current,
    Stale,
    /// The status does not say.
    Unknown,
}

pub(super) fn of(seen: &Observation) -> Freshness {
    let (status, generation) = (seen.subject().live().get("status"), kubernetes::generation(seen));
    let judge = |observed: i64| if Some(observed) < generation { Freshness::Stale } else { Freshness::Current };
    let by_conditions = conditions::observed(&conditions::of_status(status)).map(judge);
    if status.get("observedGeneration").exists() {
        return match status.get("observedGeneration").scalar().parse().map(judge) {
            // Some operators note the generation before they look at it, and some never renew a condition.
            Ok(Freshness::Current) if by_conditions == Some(Freshness::Stale) => Freshness::Unknown,
            known => known.unwrap_or(Freshness::Unknown),
        };
    }
    let named = GENERATIONS.iter().find_map(|name| status.get(name).integer()).filter(|observed| *observed > 0);
    // These are checked where they are read.
    let by_attachments =
        ["parents", "ancestors"].iter().any(|key| status.at(key).at("0.conditions.0.observedGeneration").exists());
    named.map(judge).or(by_conditions).unwrap_or(if by_attachments { Freshness::Current } else { Freshness::Unknown })
}

/// The verdict on a status that says ready. After an update, one that may be about the old version counts only once
/// the operator has written it again, or has had its time to do so.
pub(super) fn ready(seen: &Observation, rule: &str, reason: String) -> Verdict {
    if !kubernetes::is_updated(seen) || of(seen) != Freshness::Unknown || has_answered(seen) {
        return Verdict::ready(rule, reason);
    }
    let Clock { elapsed, left, .. } = seen.clock();
    let grace = seen.settings().get(GRACE).number().unwrap_or_default();
    match left.map_or(0.0, |left| grace.min((elapsed + left) / 3.0)) - elapsed {
        remaining if remaining > 0.0 => {
            Verdict::progressing(rule, "its status is from before this change").recheck(remaining)
        }
        _ => Verdict::ready(rule, format!("{reason}; its operator has not changed the status since the update")),
    }
}

/// Whether the status was written after the update, and for more than a heartbeat.
fn has_answered(seen: &Observation) -> bool {
    let (before, live) = (seen.before(), seen.subject().live());
    let (reported, updated) = (
        last_write(live, |it| it.at("fieldsV1.f:status").exists()),
        last_write(live, |it| it.get("manager").is("orchestrate")),
    );
    if reported < updated {
        return false;
    }
    if kubernetes::has_old_status(seen) {
        // It has been elsewhere and come back.
        return reported != last_write(before, |it| it.at("fieldsV1.f:status").exists());
    }
    let [before, now] = [before, live].map(|body| without_heartbeats(body.get("status").to_value()));
    before != now
}

/// The time of the latest write by such a field manager. Times in UTC sort as text.
fn last_write<'a>(body: Field<'a>, is_wanted: fn(Field) -> bool) -> Option<&'a str> {
    body.at("metadata.managedFields").items().filter(|it| is_wanted(*it)).filter_map(|it| it.get("time").text()).max()
}

fn without_heartbeats(value: Value) -> Value {
    let is_heartbeat = |key: &str| {
        let words = Words::of(key);
        !words.has("transition") && (words.has("heartbeat") || words.ends_in("at checked seen time timestamp updated"))
    };
    match value {
        Value::Object(fields) => {
            let kept = fields.into_iter().filter(|(key, _)| !is_heartbeat(key));
            kept.map(|(key, field)| (key, without_heartbeats(field))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_heartbeats).collect(),
        scalar => scalar,
    }
}
