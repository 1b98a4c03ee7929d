//! A linked schedule: what happens, and what each step waits for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::backend::{Change, Handling, Provided};
use crate::rules::{Gate, Strength};
use crate::{Level, Origin, Problem, Resource, Target};

/// A position in [`Plan::steps`].
pub type StepIndex = usize;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// In a valid order, as near to the declared one as the edges allow.
    pub steps: Vec<Step>,
    /// The edges that gave way to break a cycle.
    pub dropped: Vec<DroppedEdge>,
    pub findings: Vec<Finding>,
    /// The findings that the user waived, each with the reason given.
    pub waived: Vec<(Finding, String)>,
    /// The keys that the rules say the input brings about.
    pub provided: BTreeMap<Target, Provided>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Apply,
    Delete,
    Keep,
    /// Awaited and never written.
    Wait,
    /// A meeting point that does nothing.
    Group,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::Delete => "delete",
            Self::Keep => "keep",
            Self::Wait => "wait",
            Self::Group => "group",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Step {
    pub id: String,
    pub action: Action,
    /// None for a group.
    pub resource: Option<Arc<Resource>>,
    /// What its start waits for. These all come earlier in the plan.
    pub after: Vec<Link>,
    /// What its readiness depends on. These may come later.
    pub ready_after: Vec<Link>,
    pub handling: Handling,
    pub timeout: Option<Duration>,
    /// Why it is kept, or deleted without being in the input.
    pub note: Option<Arc<Why>>,
    /// What else its deletion or replacement takes along.
    pub losses: Vec<String>,
    /// It cannot be updated in place, so it is deleted and created again.
    pub replaces: bool,
    /// If its replacement is refused, the old one can be put back as it was.
    pub is_restorable: bool,
    /// Its dry run was refused for something that another step changes.
    pub awaits_remedy: bool,
    /// What its write would do, where a dry run has shown that.
    pub change: Option<Change>,
    /// It is kept only for now, so a later prune considers it again.
    pub stays_member: bool,
    /// It runs on occasions, or is left over from one, and is no part of the state that the input describes.
    pub is_hook: bool,
    /// It is applied only because others are deleted, so what it uses waits for it and then goes all the same.
    pub is_delete_hook: bool,
    /// Another step writes a resource of the same name at another moment.
    pub has_twin: bool,
}

impl Step {
    /// It deletes or replaces its resource, or its update takes something else away.
    pub fn destroys(&self) -> bool {
        self.action == Action::Delete || self.replaces || (self.action == Action::Apply && !self.losses.is_empty())
    }

    /// Whether it is a hook that is made anew or removed on each run, so that it is never found unchanged.
    pub fn runs_every_time(&self) -> bool {
        self.handling.recreate || self.handling.remove_on_success || (self.is_hook && self.has_twin)
    }

    /// `create`, `update`, `replace` or `unchanged`, where a dry run has shown which.
    pub fn change_name(&self) -> Option<&'static str> {
        self.change.map(|change| match change {
            Change::Created => "create",
            _ if self.replaces || self.handling.recreate => "replace",
            Change::Updated => "update",
            Change::Unchanged => "unchanged",
        })
    }
}

/// One edge of a plan, held by the step that waits.
#[derive(Clone, Debug)]
pub struct Link {
    pub step: StepIndex,
    pub gate: Gate,
    pub strength: Strength,
    /// Between two deletions: if the awaited one is kept after all, so is the waiting one.
    pub uses: bool,
    /// Between two deletions: the awaited one takes the waiting one along.
    pub cascades: bool,
    pub why: Arc<Why>,
}

#[derive(Clone, Debug)]
pub struct Why {
    /// `PLUGIN/RULE`; the host's own rules start with `orchestrate/`.
    pub rule: Arc<str>,
    pub reason: String,
    /// The object that gave rise to it.
    pub origin: Option<Origin>,
    /// A JSON pointer below `origin`.
    pub field: Option<String>,
}

impl Why {
    /// An error at the place that gave rise to this.
    pub fn problem(&self, message: String) -> Problem {
        Problem { field: self.field.clone(), ..Problem::error(message).at(self.origin.clone()) }
    }
}

#[derive(Clone, Debug)]
pub struct DroppedEdge {
    /// The id of the step that would have waited.
    pub waiting: String,
    pub awaited: String,
    pub gate: Gate,
    pub strength: Strength,
    pub why: Arc<Why>,
}

/// What a rule has to say about one resource. `why.reason` is the message.
#[derive(Clone, Debug)]
pub struct Finding {
    pub id: String,
    pub level: Level,
    pub why: Why,
}

impl From<&Finding> for Problem {
    fn from(Finding { id, level, why }: &Finding) -> Self {
        Self { level: *level, ..why.problem(format!("{id}: {} [{}]", why.reason, why.rule)) }
    }
}
