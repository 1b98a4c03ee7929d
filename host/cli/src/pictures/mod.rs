//! A plan or a run as DOT, Mermaid or a web page. What these return is written as it is.

use orchestrate_core::{Event, Plan, Secrets, StepIndex};

/// What happened when a plan was driven.
pub(crate) struct Run<'a> {
    /// The command and its clusters and models.
    pub title: &'a str,
    pub events: &'a [Event],
    /// The chain of steps, first to last, in which each was the last to let the next one start or be ready.
    pub critical_path: &'a [StepIndex],
}

pub(crate) fn dot(_plan: &Plan, _secrets: &Secrets) -> String {
    "NOT BUILT YET".into()
}

pub(crate) fn mermaid(_plan: &Plan, _secrets: &Secrets) -> String {
    "NOT BUILT YET".into()
}

pub(crate) fn html(_plan: &Plan, _run: Option<&Run<'_>>, _secrets: &Secrets) -> String {
    "NOT BUILT YET".into()
}
