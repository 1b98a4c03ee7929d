//! Reads how many parts of a resource are ready, of how many.

use orchestrate_sdk::prelude::*;

use super::parts;
use super::state::{State, worst};

/// How a count's name starts, as in `readyReplicas`, and what that says of the things counted.
const STARTS: [(&str, &str); 6] = [
    ("updatedReady", "updated and ready"),
    ("updatedAvailable", "updated and available"),
    ("ready", "ready"),
    ("available", "available"),
    ("updated", "updated"),
    ("upToDate", "updated"),
];

/// Other things, such as addresses, are available until they are used.
const RUNNING_THINGS: [&str; 7] = ["Replicas", "Pods", "Nodes", "Instances", "Members", "Shards", "Clusters"];

/// Counts that are named otherwise: what there is, what there should be, and what is counted.
const IRREGULAR: [(&str, &str, &str); 6] = [
    ("numberReady", "desiredNumberScheduled", "pods ready"),
    ("updatedNumberScheduled", "desiredNumberScheduled", "pods updated"),
    ("currentHealthy", "expectedMachines", "machines healthy"),
    ("ready", "size", "members ready"),
    ("ready", "desired", "ready"),
    ("ready", "desiredReady", "ready"),
];

/// The counts of the whole, and of the parts that have their own, as the instance sets of a database do.
pub(super) fn judge(body: Field) -> Option<State> {
    let status = body.get("status");
    let of_parts = || worst(parts::of(status).into_iter().filter_map(|part| in_status(Field::default(), part)));
    in_status(body.get("spec"), status).or_else(of_parts)
}

fn in_status(spec: Field, status: Field) -> Option<State> {
    let wanted = |key: &str| spec.get(key).integer().or(status.get(key).integer());
    let regular = status.entries().filter_map(|(key, count)| {
        let (noun, adjective) = STARTS.iter().find_map(|(start, said)| Some((key.strip_prefix(start)?, said)))?;
        let count = count.integer().filter(|_| RUNNING_THINGS.iter().any(|thing| noun.ends_with(thing)))?;
        let plain = format!("{}{}", noun.get(..1)?.to_ascii_lowercase(), &noun[1..]);
        let desired = || ["desired", "desiredReady", "expected"].iter().find_map(|it| wanted(&format!("{it}{noun}")));
        let wanted = spec.get(&plain).integer().or_else(desired).or(wanted(&plain))?;
        Some((count, wanted, format!("{plain} {adjective}")))
    });
    let irregular = IRREGULAR.iter().filter_map(|(have, want, what)| {
        // An operator that has yet to look writes zero for both.
        let wanted = wanted(want).filter(|wanted| *wanted > 0 || *have != "ready")?;
        Some((status.get(have).integer()?, wanted, what.to_string()))
    });
    let counts: Vec<_> = regular.chain(irregular).collect();
    // Go leaves out a count of zero, so "all updated" with no word on how many are ready means that none is.
    let is_only_updated = !counts.is_empty() && counts.iter().all(|(.., what)| what.ends_with("updated"));
    let none_ready =
        (is_only_updated && status.get("replicas").integer() > Some(0)).then(|| "no replica is ready".into());
    let unavailable = status.get("unavailableReplicas").integer().filter(|count| *count > 0);
    let lacking = none_ready.or(unavailable.map(|count| format!("{count} replicas unavailable")));
    let states = counts.iter().map(|(count, wanted, what)| State::counted(*count, *wanted, what));
    worst(states.chain(lacking.map(State::Waiting)))
}
