//! What a run reports. Printers and reports only consume these.

use std::time::Duration;

use crate::StepIndex;
use crate::backend::Change;

#[derive(Clone, Debug)]
pub struct Event {
    /// Since the start of the run.
    pub at: Duration,
    pub step: StepIndex,
    pub kind: EventKind,
    /// Already masked. It may have several lines.
    pub message: String,
    /// What the step's write did, once it has been accepted.
    pub change: Option<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    Started,
    Accepted,
    Waiting,
    Retrying,
    Ready,
    Gone,
    Kept,
    Failed,
    Skipped,
}

impl EventKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Started => "started",
            Self::Accepted => "accepted",
            Self::Waiting => "waiting",
            Self::Retrying => "retrying",
            Self::Ready => "ready",
            Self::Gone => "gone",
            Self::Kept => "kept",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        }
    }
}
