//! What an application's record remembers of each apply.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::Resource;
use crate::backend::BackendResult;

/// How many of the newest revisions a record keeps.
pub const KEPT_REVISIONS: usize = 10;

/// A backend's store of revisions. Only a run that holds the application's lock writes to it.
#[async_trait]
pub trait Revisions: Send + Sync {
    /// Only those who may read the application's secrets can read it. Otherwise no digest in it depends on one.
    fn is_private(&self) -> bool {
        true
    }

    /// Oldest first. None where the application has no record.
    async fn list(&self, application: &str) -> BackendResult<Option<Vec<Revision>>>;

    /// What a revision consisted of. None where the backend does not have that.
    async fn recall(&self, application: &str, number: u64) -> BackendResult<Option<Vec<Entry>>>;

    /// Adds a revision of the run's application after [`crate::backend::Backend::begin`], and drops those that
    /// [`retained`] leaves out. It is safe to repeat.
    async fn store(&self, revision: &Revision, entries: &[Entry]) -> BackendResult<()>;

    /// Writes how a stored revision ended. With `ends_install`, no later run is the first.
    async fn conclude(&self, revision: &Revision, ends_install: bool) -> BackendResult<()>;
}

/// This is a stored format: a later release must go on reading it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub number: u64,
    pub outcome: Outcome,
    /// When it began, in RFC 3339.
    pub time: String,
    pub user: String,
    /// Of its input, on all targets.
    pub digest: String,
    /// Every one of its writes was accepted.
    pub is_written: bool,
    /// The revision that it rolls back to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restores: Option<u64>,
    /// The provider and description of each other target that it was applied to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_on: Vec<(String, String)>,
    /// The deletion rules that a later run must have, to remove anything.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guards: Vec<Guard>,
}

/// The deletion rules of one plugin. This is a stored format too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guard {
    pub plugin: String,
    /// Those that it is known to protect with. It may have others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<String>,
    /// By rule, where the user wrote it in a file: the kinds of the application that it is about, as `Kind.group`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub kinds: BTreeMap<String, BTreeSet<String>>,
    /// The file or reference that it was loaded from. Both this and the digest are empty for the project's own rules.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub source: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub digest: String,
}

/// The guards that an application had when it left a shared resource to others. This is a stored format too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bequest {
    pub application: String,
    pub revision: u64,
    pub guards: Vec<Guard>,
}

impl Bequest {
    /// None if the revision has no guards.
    pub fn of(application: &str, Revision { number, guards, .. }: &Revision) -> Option<Self> {
        (!guards.is_empty()).then(|| Self {
            application: application.into(),
            revision: *number,
            guards: guards.clone(),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Ready,
    Failed,
    /// It is under way, or its run was stopped or did not wait.
    Unfinished,
}

impl Revision {
    /// It was written whole, and no run has seen how that went.
    pub fn is_unawaited(&self) -> bool {
        self.outcome == Outcome::Unfinished && self.is_written
    }
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Failed => "failed",
            Self::Unfinished => "unfinished",
        }
    }
}

/// One resource of a revision. It has no live body and no origin.
#[derive(Clone, Debug)]
pub struct Entry {
    pub resource: Resource,
    pub role: Role,
    /// The revision that created it, or 0 if it was found.
    pub since: u64,
    /// The annotations that came from the project file, and are therefore not on the live resource.
    pub project_keys: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Declared,
    /// In the input, and applied only on its own occasions, of which this was one.
    Hook,
    /// In the input, and left out of this run, as a delete hook is.
    Skipped,
    /// A member that an earlier revision declared, and that this one did not prune.
    Carried,
    /// A member that only a failed revision declared. It has no body, and a rollback leaves it as it is.
    Stray,
    /// A member that this revision set out to delete. It has no body.
    Leaving,
}

/// The revision that a rollback goes to by default: the last ready one before the newest. Going from a ready revision
/// to one with the same input would change nothing, so those are passed over. A rollback that did not end well is
/// finished by the next one. Where no run has waited for readiness, the last that was written whole stands in.
pub fn previous(revisions: &[Revision]) -> Option<&Revision> {
    let (newest, earlier) = revisions.split_last()?;
    if let Some(target) = newest.restores.filter(|_| newest.outcome != Outcome::Ready) {
        return earlier.iter().find(|other| other.number == target);
    }
    let is_same = |other: &Revision| newest.outcome == Outcome::Ready && other.digest == newest.digest;
    let unawaited = || earlier.iter().rfind(|other| other.is_unawaited());
    earlier.iter().rfind(|other| other.outcome == Outcome::Ready && !is_same(other)).or_else(unawaited)
}

/// The numbers of the revisions to keep: the newest, and however old, those that a rollback may go to by default once
/// the newest has ended.
pub fn retained(revisions: &[Revision]) -> Vec<u64> {
    let mut ready = revisions.iter().rev().filter(|each| each.outcome == Outcome::Ready);
    let last = ready.next();
    let before_last = ready.find(|each| last.is_some_and(|last| last.digest != each.digest));
    let kept = revisions.iter().rev().take(KEPT_REVISIONS).chain(last).chain(before_last);
    kept.map(|each| each.number).chain(revisions.last().and_then(|newest| newest.restores)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter for each input, in capitals if it became ready.
    fn history(inputs: &str) -> Vec<Revision> {
        let revision = |(number, input): (u64, char)| Revision {
            number,
            outcome: if input.is_uppercase() { Outcome::Ready } else { Outcome::Failed },
            time: String::new(),
            user: String::new(),
            digest: input.to_lowercase().collect(),
            is_written: true,
            restores: None,
            also_on: Vec::new(),
            guards: Vec::new(),
        };
        (1..).zip(inputs.chars()).map(revision).collect()
    }

    #[test]
    fn a_rollback_goes_to_the_last_ready_revision_that_would_change_something() {
        let target = |inputs| previous(&history(inputs)).map(|revision| revision.number);
        assert_eq!(["", "A", "aB"].map(target), [None; 3]);
        assert_eq!(["AB", "Abc", "ABB", "ABb", "AbA"].map(target), [Some(1), Some(1), Some(1), Some(2), None]);
    }

    #[test]
    fn no_run_of_failures_or_repairs_drops_the_way_back() {
        let oldest = |inputs| retained(&history(inputs)).into_iter().min();
        assert_eq!(["ABCDEFGHIJKL", "ABCddddddddddddd", "ABCCCCCCCCCCCCC"].map(oldest), [Some(3), Some(2), Some(2)]);
    }
}
