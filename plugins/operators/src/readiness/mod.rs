//! Whether a custom resource works yet: by what the user stated, else by the table, else by convention.

mod conditions;
mod counts;
mod freshness;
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

use self::freshness::Freshness;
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
        let own = || stated::judge(entry, resource.live());
        if entry.get("exists").is_true() {
            return Ok(Some(Verdict::ready("stated", "it exists")));
        }
        let verdict = verdict(seen, state(seen, false, || Some(own())).unwrap_or_else(own), "stated");
        // The user's word for failure is final, unless it stood there before the run.
        let is_old = verdict.health == Health::Failed && kubernetes::has_old_status(seen);
        return Ok(Some(if is_old { verdict.hold(SECONDS_BEFORE_FAILING) } else { verdict }));
    }
    if table::is_built_in(resource.group()) {
        return Ok(None);
    }
    let (reading, expectation) = table::find(resource.group(), resource.kind());
    let verdict = match state(seen, matches!(reading, Reading::Passive), || by_status(reading, resource.live())) {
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
        Some(state) if expectation == Expectation::Certain => verdict(seen, state, "kind"),
        Some(state) => verdict(seen, state, "convention").generic(),
    };
    Ok(Some(if verdict.health == Health::Failed { verdict.hold(SECONDS_BEFORE_FAILING) } else { verdict }))
}

/// What `by_status` says, unless something makes the status beside the point.
fn state(seen: &Observation, is_passive: bool, by_status: impl FnOnce() -> Option<State>) -> Option<State> {
    if kubernetes::is_terminating(seen.subject()) {
        return Some(State::Waiting("it is being deleted".into()));
    }
    match (pause::switch(seen.subject().live()), freshness::of(seen)) {
        (Some(switch), _) if is_passive => Some(State::Paused(switch.words)),
        (Some(switch), freshness) => Some(pause::judge(seen, switch, freshness, by_status())),
        (None, Freshness::Stale) => Some(State::Waiting(STALE.into())),
        (None, _) => by_status(),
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

fn verdict(seen: &Observation, state: State, rule: &str) -> Verdict {
    match state {
        State::Ready(reason) => freshness::ready(seen, rule, reason),
        State::Paused(reason) => Verdict::ready(rule, format!("it is paused, so it is not waited for: {reason}")),
        State::Waiting(reason) | State::Unclear(reason) => Verdict::progressing(rule, reason),
        State::Failed(reason) => Verdict::failed(rule, reason),
    }
}
