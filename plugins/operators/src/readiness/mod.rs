//! Whether a custom resource works yet: by what the user stated, else by the table, else by convention.

mod conditions;
mod counts;
mod generic;
mod parts;
mod pause;
pub(crate) mod silence;
mod special;
mod state;
pub(crate) mod stated;
mod table;
#[cfg(test)]
mod tests;
mod words;

use orchestrate_sdk::kubernetes::{self, condition};
use orchestrate_sdk::prelude::*;

use self::silence::Expectation;
use self::state::{State, worst};
use self::table::Reading;

const STALE: &str = "its operator has not seen the latest change yet";

/// Many operators pass through "failed" while what they need is still starting.
const SECONDS_BEFORE_FAILING: f64 = 30.0;

pub(crate) fn assess(seen: &Observation) -> Result<Option<Verdict>> {
    let resource = seen.subject();
    if !resource.has_live() {
        return Ok(None);
    }
    if let Some(entry) = stated::entry(seen) {
        stated::validate(seen)?;
        let state = before_status(seen).filter(|_| !entry.get("exists").is_true());
        return Ok(Some(verdict(state.unwrap_or_else(|| stated::judge(entry, resource.live())), "stated")));
    }
    if table::is_built_in(resource.group()) {
        return Ok(None);
    }
    let (reading, expectation) = table::find(resource.group(), resource.kind());
    let verdict = match before_status(seen).or_else(|| by_status(reading, resource.live())) {
        None | Some(State::Unclear(_))
            if matches!(reading, Reading::Passive) && expectation == Expectation::Unknown =>
        {
            return Ok(None);
        }
        None | Some(State::Unclear(_)) if matches!(reading, Reading::Passive) => {
            Verdict::ready("kind", "it is configuration, and has no state to wait for").generic()
        }
        None => return silence::wait(seen, expectation, None),
        Some(State::Unclear(reason)) => return silence::wait(seen, expectation, Some(reason)),
        Some(state) if expectation == Expectation::Certain => verdict(state, "kind"),
        Some(state) => verdict(state, "convention").generic(),
    };
    Ok(Some(if verdict.health == Health::Failed { verdict.hold(SECONDS_BEFORE_FAILING) } else { verdict }))
}

/// What makes the status beside the point.
fn before_status(seen: &Observation) -> Option<State> {
    let live = seen.subject().live();
    if kubernetes::is_terminating(seen.subject()) {
        return Some(State::Waiting("it is being deleted".into()));
    }
    let is_stale = match live.at("status.observedGeneration").exists() {
        true => kubernetes::is_stale(seen),
        false => is_stale_otherwise(live.get("status"), kubernetes::generation(seen)),
    };
    pause::switch(live).map(State::Paused).or_else(|| is_stale.then(|| State::Waiting(STALE.into())))
}

/// Some operators name the generation that they saw otherwise, and some put it in each condition.
fn is_stale_otherwise(status: Field, generation: Option<i64>) -> bool {
    let names = ["lastGeneration", "lastObservedGeneration", "lastEvaluatedGeneration", "lastReconciledGeneration"];
    match names.iter().find_map(|name| status.get(name).integer()).filter(|seen| *seen > 0) {
        Some(seen) => Some(seen) < generation,
        None => conditions::are_stale(&conditions::of_status(status), generation),
    }
}

fn by_status(reading: Reading, body: Field) -> Option<State> {
    let own = match reading {
        Reading::Usual | Reading::Passive => None,
        Reading::Unknown => return generic::judge_unknown(body),
        Reading::Field(path, ready) => special::field(body, path, ready),
        Reading::Only(kind) => condition(body, kind).map(State::of),
        Reading::Needs(kind) => needing(body, kind),
        Reading::Special(read) => read(body),
    };
    own.or_else(|| generic::judge(body))
}

/// The usual reading, which is not enough without one condition.
fn needing(body: Field, kind: &str) -> Option<State> {
    let usual = generic::judge(body).filter(|state| !matches!(state, State::Unclear(_)));
    let needed = match condition(body, kind).or_else(|| condition(body, "Ready")) {
        Some(condition) => State::of(condition),
        None => State::Unclear(format!("it has no {kind} condition yet")),
    };
    worst([needed].into_iter().chain(usual)).filter(|_| body.get("status").exists())
}

fn verdict(state: State, rule: &str) -> Verdict {
    match state {
        State::Ready(reason) => Verdict::ready(rule, reason),
        State::Paused(reason) => Verdict::ready(rule, format!("it is paused, so it is not waited for: {reason}")),
        State::Waiting(reason) | State::Unclear(reason) => Verdict::progressing(rule, reason),
        State::Failed(reason) => Verdict::failed(rule, reason),
    }
}
