//! Whether a custom resource works yet: by what the user stated, else by the table, else by convention.

mod conditions;
mod counts;
mod definition;
mod dissent;
mod freshness;
mod generic;
mod parts;
mod pause;
pub(crate) mod silence;
mod special;
mod state;
pub(crate) mod stated;
mod suggestion;
mod table;
#[cfg(test)]
mod tests;
mod words;

use orchestrate_sdk::kubernetes::{self, condition};
use orchestrate_sdk::prelude::*;

use self::definition::Definition;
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
    // A definition is large, and would only point to that condition.
    let needs_definition = matches!(reading, Reading::Unknown) && condition(resource.live(), "Ready").is_none();
    let definition = if needs_definition { Definition::of(seen)? } else { None };
    let suggesting = |verdict: Verdict| match expectation {
        Expectation::Certain => verdict,
        _ => suggestion::add_to(verdict, resource, definition),
    };
    let by_status = || match reading {
        Reading::Unknown => unknown(resource.live(), definition),
        _ => by_status(reading, resource.live()),
    };
    let verdict = match state(seen, matches!(reading, Reading::Passive), by_status) {
        None | Some(State::Unclear(_))
            if matches!(reading, Reading::Passive) && expectation == Expectation::Unknown =>
        {
            return Ok(None);
        }
        None | Some(State::Unclear(_)) if matches!(reading, Reading::Passive) => {
            Verdict::ready("kind", "it is configuration, and has no state to wait for").generic()
        }
        None => return Ok(silence::wait(seen, expectation)?.map(suggesting)),
        Some(State::Unclear(reason)) if expectation != Expectation::Certain => suggesting(
            Verdict::progressing("convention", format!("no convention says whether this is ready: {reason}")).generic(),
        ),
        Some(state) if expectation == Expectation::Certain => verdict(seen, state, "kind"),
        Some(state) => suggesting(verdict(seen, state, "convention").generic()),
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
        Reading::Usual | Reading::Passive | Reading::Unknown => None,
        Reading::Field(path, ready) => special::field(body, path, ready),
        Reading::Only(kind) => condition(body, kind).map(State::of),
        Reading::Needs(kind) => needing(body, kind),
        Reading::Special(read) => read(body),
    };
    own.or_else(|| generic::judge(body))
}

/// The conventions and the definition's columns, which must all agree that it is ready.
fn unknown(body: Field, definition: Option<Definition>) -> Option<State> {
    let is_silent = !body.get("status").exists();
    let printed = definition.filter(|_| !is_silent).map(|definition| definition.read(body)).unwrap_or_default();
    let is_printed = !printed.is_empty();
    let usual = generic::judge_unknown(body).filter(|state| !is_printed || !matches!(state, State::Unclear(_)));
    let unknown_word = || Some(State::Unclear(state::describe(definition?.printed_word(body)?)));
    Some(match worst(usual.into_iter().chain(printed)).or_else(unknown_word)? {
        State::Ready(reason) => dissent::objection(body, is_printed).map_or(State::Ready(reason), State::Waiting),
        State::Paused(reason) if !dissent::may_be_told_to_pause(body) => State::Waiting(reason),
        state => state,
    })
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
