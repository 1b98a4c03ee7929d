//! The answers of the capabilities that judge a resource.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::backend::FieldRule;
use crate::{Level, Name};

/// A finding as a plugin reports it.
#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    pub id: String,
    pub level: Level,
    pub rule: String,
    pub message: String,
    pub field: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Treatment {
    Skip,
    AwaitOnly,
    OnDelete,
    CreateOnly,
    Recreate,
    /// It may be deleted and created again, where it cannot be updated in place.
    Replaceable,
    RemoveOnSuccess,
    RemoveOnFailure,
    NoWait,
    LeaveFields(Vec<String>),
    FieldRules(Vec<(String, FieldRule)>),
    /// Another tool manages it, as the fields at these JSON pointers say.
    Foreign(Vec<String>),
    /// It has a moment of its own, and may share its name with a resource of another moment.
    Hook,
    /// The instruction's reason is shown as a warning, even if the resource is skipped.
    Warn,
    /// A verdict on it may carry a request.
    MayRequest,
    /// Its update may destroy other things, so the plugin reviews that.
    ReviewUpdate,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    pub id: String,
    pub treatment: Treatment,
    pub rule: String,
    pub reason: String,
}

/// Ordered from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Ready,
    Progressing,
    Failed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub health: Health,
    pub generic: bool,
    pub rule: String,
    pub reason: String,
    pub states: Vec<String>,
    pub hold: Option<Duration>,
    pub recheck: Option<Duration>,
    pub request: Option<WorkRequest>,
    /// A rule for the project file that would judge the resource exactly.
    pub suggestion: Option<Suggestion>,
    /// It does not count where a rule that the user wrote in a file has a verdict.
    pub gives_way: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Suggestion {
    /// In TOML, on several lines.
    pub rule: String,
    /// The user has something left to fill in.
    pub is_draft: bool,
}

/// A write that starts what the backend does not start by itself, such as a build.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkRequest {
    pub to: Recipient,
    pub body: serde_json::Value,
    /// What the user is told, such as "starting a build".
    pub note: String,
}

/// Each is in the group and the namespace of the verdict's subject.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Recipient {
    Post { subresource: String },
    Create { kind: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cascade {
    Foreground,
    Background,
    Orphan,
}

/// Ordered so that the most cautious is the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decision {
    Delete(Option<Cascade>),
    NotYet,
    Refuse,
    Keep,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Companion {
    pub name: Name,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ruling {
    pub decision: Decision,
    pub rule: String,
    pub reason: String,
    pub companions: Vec<Companion>,
    pub losses: Vec<String>,
    /// With [`Decision::Keep`]: it remains in the application, for a later prune.
    pub stays_member: bool,
    /// In a replacement: creating the old one again would bring it back, and have no other effect.
    pub is_restorable: bool,
    /// The ids of what the plugin looked up, and would be destroyed with it.
    pub takes_along: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LogSource {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    pub container: Option<String>,
    pub previous: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    pub rule: String,
    pub message: String,
    pub hopeless: bool,
    pub logs: Vec<LogSource>,
}
