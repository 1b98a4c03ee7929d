//! What a status amounts to, before it becomes a verdict.

use orchestrate_sdk::kubernetes::Condition;
use orchestrate_sdk::prelude::*;

use super::words::{Sense, sense};

/// Each case holds the reason that the user sees.
#[derive(Debug, PartialEq)]
pub(crate) enum State {
    Ready(String),
    /// Someone stopped it on purpose, so there is nothing to wait for.
    Paused(String),
    /// It says something, but nothing that is known to mean ready or not.
    Unclear(String),
    /// Under way, or in trouble that its controller retries.
    Waiting(String),
    /// Its controller has given up.
    Failed(String),
}

impl State {
    pub fn ready_if(is_ready: bool, reason: String) -> Self {
        if is_ready { Self::Ready(reason) } else { Self::Waiting(reason) }
    }

    /// `count` of `wanted` things are as they should be.
    pub fn counted(count: i64, wanted: i64, what: &str) -> Self {
        Self::ready_if(count >= wanted, format!("{count} of {wanted} {what}"))
    }

    /// What a field says if it holds one of the words for ready. Any other word is not ready.
    pub fn of_field(field: Field, ready: &str) -> Self {
        let is_ready = ready.split('|').any(|word| word.eq_ignore_ascii_case(field.scalar()));
        match sense(field.scalar()) {
            _ if is_ready => Self::Ready(describe(field)),
            Some(Sense::Paused) => Self::Paused(describe(field)),
            Some(Sense::Final) => Self::Failed(describe(field)),
            _ => Self::Waiting(describe(field)),
        }
    }

    /// Ready or waiting, as a condition says.
    pub fn of(condition: Condition) -> Self {
        Self::ready_if(condition.is_true(), explain(condition))
    }
}

/// One witness that says "not yet" outweighs all that say "ready": calling something ready too early is the
/// worse mistake.
pub(crate) fn worst(states: impl IntoIterator<Item = State>) -> Option<State> {
    states.into_iter().min_by_key(|state| match state {
        State::Failed(_) => 0,
        State::Paused(_) => 1,
        State::Waiting(_) => 2,
        State::Unclear(_) => 3,
        State::Ready(_) => 4,
    })
}

/// `Ready is False: reason: message`.
pub(crate) fn explain(condition: Condition) -> String {
    match (condition.reason, condition.message.trim()) {
        ("", "") => condition.explain(),
        _ => format!("{} is {}: {}", condition.kind, condition.status, condition.explain()),
    }
}

/// `status.phase is Pending`, with the message that stands beside the field.
pub(crate) fn describe(field: Field) -> String {
    let beside = ["message", "statusMessage", "errorMessage", "errorDescription", "error", "reason", "description"];
    match beside.iter().filter(|&&key| key != field.key()).find_map(|key| field.parent().get(key).text()) {
        Some(message) => format!("{} is {}: {}", field.path(), field.scalar(), message.trim()),
        None => format!("{} is {}", field.path(), field.scalar()),
    }
}
