//! Wording that all messages share.

use crate::Level;
use crate::backend::Change;
use crate::rules::Health;

/// The public name of a finding's level.
pub fn level_name(level: Level) -> &'static str {
    if level == Level::Error { "deny" } else { "warn" }
}

/// The public name of a resource's state. It has none when it is not there.
pub fn state_name(health: Option<Health>) -> &'static str {
    match health {
        Some(Health::Ready) => "ready",
        Some(Health::Progressing) => "progressing",
        Some(Health::Failed) => "failed",
        None => "missing",
    }
}

/// What a write did.
pub fn change_name(change: Change) -> &'static str {
    match change {
        Change::Created => "created",
        Change::Updated => "updated",
        Change::Unchanged => "unchanged",
    }
}

/// `1 step`, `2 steps`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `text` as one word of a POSIX shell.
pub fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+:@".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// `Kind.group`, or the kind alone where it has no group.
pub fn group_kind(group: &str, kind: &str) -> String {
    if group.is_empty() { kind.into() } else { format!("{kind}.{group}") }
}
