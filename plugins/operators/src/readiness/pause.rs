//! The switches with which a user stops an operator from working on a resource.

use orchestrate_sdk::prelude::*;

use super::freshness::Freshness;
use super::generic;
use super::state::State;

const SWITCHES: [&str; 13] = [
    "spec.disabled",
    "spec.pause",
    "spec.paused",
    "spec.shutdown",
    "spec.shutdownCluster",
    "spec.stopped",
    "spec.unmanaged",
    "spec.suspend",
    "spec.suspended",
    "spec.updateStrategy.paused",
    "spec.updateStrategy.rollingUpdate.paused",
    "spec.strategy.paused",
    "spec.runPolicy.suspend",
];

/// The end of an annotation's key, and the values that pause.
const ANNOTATIONS: [(&str, &[&str]); 5] = [
    ("/paused", &["true", ""]),
    ("/pause-reconciliation", &["true"]),
    ("/pauseReconciliation", &["true"]),
    ("/reconciliationLoop", &["disabled"]),
    ("cnpg.io/hibernation", &["on"]),
];

/// A switch that is on.
pub(super) struct Switch<'a> {
    field: Field<'a>,
    pub words: String,
}

/// A paused controller does not update the status, so this is asked before that is read.
pub(super) fn switch(body: Field<'_>) -> Option<Switch<'_>> {
    let management = Some(body.at("spec.managementState")).filter(|it| it.scalar().eq_ignore_ascii_case("unmanaged"));
    let field = SWITCHES.iter().map(|path| body.at(path)).find(|field| field.is_true()).or(management);
    field.map(|field| Switch { field, words: format!("{} is {}", field.path(), field.scalar()) }).or_else(|| {
        let pauses = |key: &str, value: &str| {
            ANNOTATIONS.iter().any(|(end, values)| key.ends_with(end) && values.contains(&value))
        };
        let (key, field) =
            body.at("metadata.annotations").entries().find(|(key, value)| pauses(key, value.scalar()))?;
        Some(Switch { field, words: format!("it has the annotation {key}") })
    })
}

/// A pause passes if the input asks for it and no step needs the resource, or if this version works anyway.
pub(super) fn judge(seen: &Observation, switch: Switch<'_>, freshness: Freshness, own: Option<State>) -> State {
    let (subject, words) = (seen.subject(), &switch.words);
    let is_ready = matches!(own, Some(State::Ready(_)));
    let is_by_hand = seen.input_decides(&switch.field.pointer())
        && self::switch(subject.desired()).is_none()
        && was_written(subject.live(), switch.field);
    let is_run = generic::is_run(subject.live());
    let is_needed = seen.awaited() >= Some(if is_run { Strength::Declared } else { Strength::Required });
    let trouble = match () {
        () if is_by_hand && !(is_ready && freshness == Freshness::Current) => ", which the input does not ask for",
        () if is_needed && !is_ready => ", and other steps wait until it is ready",
        () => return State::Paused(switch.words),
    };
    match kubernetes::is_queued(subject) {
        true => State::Waiting("it is suspended until its queue admits it".into()),
        false => State::Failed(format!("it is paused{trouble}: {words}")),
    }
}

/// Whether somebody set the field. One that a schema or a webhook filled in has no manager.
fn was_written(live: Field, field: Field) -> bool {
    let keys = std::iter::successors(Some(field), |field| Some(field.parent())).map(Field::key);
    let keys: Vec<_> = keys.take_while(|key| !key.is_empty()).collect();
    let owns = |entry: Field| {
        keys.iter().rev().fold(entry.get("fieldsV1"), |owned, key| owned.get(&format!("f:{key}"))).exists()
    };
    let managers = live.at("metadata.managedFields");
    !managers.exists() || managers.items().any(owns)
}
