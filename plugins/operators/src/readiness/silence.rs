//! What to do while a resource's status says nothing of how it is doing.
//!
//! A new resource looks like that for a moment, and one that is only configuration does so for ever. The first
//! must not pass as ready, and the second must not hang the run.

use orchestrate_sdk::Clock;
use orchestrate_sdk::prelude::*;

use super::definition::Definition;

pub(crate) const GRACE: &str = "grace";

/// An operator that is known to report gets this many times the grace of an unknown one.
const KNOWN_OPERATOR: f64 = 12.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Expectation {
    /// This very kind reports its state.
    Certain,
    /// Most kinds of its operator do.
    Likely,
    Unknown,
}

/// None hands the resource to the host, which takes it as ready and says that no rule judged it.
pub(super) fn wait(seen: &Observation, expectation: Expectation) -> Result<Option<Verdict>> {
    let (live, definition) = (seen.subject().live(), Definition::of(seen)?);
    let has_spoken = live.get("status").entries().next().is_some();
    let reason = if has_spoken {
        "its status does not say yet how it is doing"
    } else {
        "its operator has not reported on it yet"
    };
    let waiting = Verdict::progressing("first-status", reason).generic();
    if !live.get("status").exists() && definition.is_some_and(|definition| !definition.has_status()) {
        return Ok(None);
    }
    if expectation == Expectation::Certain || definition.is_some_and(Definition::prints_state) {
        return Ok(Some(waiting));
    }
    let is_likely = expectation == Expectation::Likely || definition.is_some_and(Definition::declares_state);
    if seen.is_offline() {
        let is_expected = is_likely || is_tended(live) || (definition.is_none() && (has_spoken || is_request(live)));
        return Ok(is_expected.then_some(waiting));
    }

    let Clock { elapsed, left, .. } = seen.clock();
    let grace = seen.settings().get(GRACE).number().unwrap_or_default() * if is_likely { KNOWN_OPERATOR } else { 1.0 };
    let remaining = match left {
        // Less time is no more evidence, so such a step times out.
        Some(left) if elapsed + left <= grace => {
            let reason = format!("{reason}, and it passes without that only after {grace} s");
            return Ok(Some(Verdict::progressing("first-status", reason).generic()));
        }
        Some(_) => grace - elapsed,
        // A single look has no clock of its own, and goes by the object's age.
        None => age(seen).map_or(0.0, |age| grace - age),
    };
    let passed =
        || Verdict::ready("first-status", "it exists, and no rule judges it: its operator says nothing of its state");
    Ok(Some(if remaining > 0.0 { waiting.recheck(remaining) } else { passed().generic() }))
}

/// Whether some controller looks after it, or has to, and has yet to say anything.
fn is_tended(live: Field) -> bool {
    let status = live.get("status");
    let is_blank = status.entries().all(|(key, _)| matches!(key, "conditions" | "observedGeneration"));
    let has_pods = ["spec.replicas", "spec.template.spec.containers"].iter().any(|path| live.at(path).exists());
    status.get("conditions").is_list()
        || (is_blank && (status.is_object() || has_pods || live.at("metadata.finalizers.0").exists()))
}

/// Whether an object asks for something, by its looks.
fn is_request(live: Field) -> bool {
    let settings = ["Class", "Config", "Configuration", "Monitor", "Options", "Policy", "Profile", "Rule", "Settings"];
    let is_setting = settings.iter().any(|ending| live.get("kind").scalar().ends_with(ending));
    !is_setting && live.get("spec").exists()
}

/// In seconds.
fn age(seen: &Observation) -> Option<f64> {
    let created = humantime::parse_rfc3339(seen.subject().live().at("metadata.creationTimestamp").text()?).ok()?;
    Some(seen.now()?.duration_since(created).unwrap_or_default().as_secs_f64())
}
