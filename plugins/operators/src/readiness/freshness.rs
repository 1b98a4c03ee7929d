//! Whether a status is about the version that is now stored.

use orchestrate_sdk::prelude::*;

use super::conditions;
use super::silence::GRACE;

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
    let grace = seen.settings().get(GRACE).number().unwrap_or_default();
    if of(seen) != Freshness::Unknown {
        return Verdict::ready(rule, reason);
    }
    match kubernetes::grace_left(seen, grace) {
        Some(seconds) => {
            let reason = format!("its status is from before this change, and counts only {grace} s after it");
            Verdict::progressing(rule, reason).recheck(seconds)
        }
        None if kubernetes::is_updated(seen) && kubernetes::grace_left(seen, f64::INFINITY).is_some() => {
            Verdict::ready(rule, format!("{reason}; its operator has not changed the status since the update"))
        }
        None => Verdict::ready(rule, reason),
    }
}
