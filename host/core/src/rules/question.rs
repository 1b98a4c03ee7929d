//! What a call is given.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::{Intent, Name, Resource, Secrets};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Apply,
    Delete,
    Observe,
}

#[derive(Clone, Debug)]
pub struct Context {
    pub operation: Operation,
    pub target: String,
    pub application: Option<String>,
    pub offline: bool,
    pub first_run: bool,
    /// JSON text.
    pub settings: Arc<str>,
    /// JSON text.
    pub facts: Arc<str>,
    pub disabled_rules: Vec<String>,
    /// Plugins see it in whole seconds.
    pub now: SystemTime,
}

/// A resource as plugins may see it: every sensitive value is masked.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub id: String,
    pub provider: &'static str,
    pub name: Name,
    pub labels: Vec<(String, String)>,
    pub annotations: Vec<(String, String)>,
    pub intent: Intent,
    /// JSON text.
    pub desired: Option<Arc<str>>,
    /// JSON text.
    pub live: Option<Arc<str>>,
}

impl View {
    pub fn of(resource: &Resource, secrets: &Secrets) -> Self {
        Self {
            live: resource.live.as_ref().map(|body| body.masked_json(secrets)),
            ..Self::without_live(resource, secrets)
        }
    }

    pub fn without_live(resource: &Resource, secrets: &Secrets) -> Self {
        let masked = |(key, value): (&String, &String)| (key.clone(), secrets.mask_annotation(key, value));
        Self {
            id: resource.id.clone(),
            provider: resource.target.provider,
            name: resource.name.clone(),
            labels: resource.labels.clone().into_iter().collect(),
            annotations: resource.annotations.iter().map(masked).collect(),
            intent: resource.intent,
            desired: resource.desired.as_ref().map(|body| body.masked_json(secrets)),
            live: None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Query {
    pub group: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub labels: Option<String>,
    pub owner: Option<String>,
    /// For every kind: those that may go unlisted, as `Kind.group`, `*.group` or `*`.
    pub optional_kinds: Vec<String>,
}

/// The answer to a query: resources from a backend, or their views on the way to a plugin.
#[derive(Clone, Debug, PartialEq)]
pub enum Lookup<T> {
    Found(Vec<T>),
    NotFound,
    Forbidden,
    Offline,
}

impl<T> Lookup<T> {
    /// `Found`, or `NotFound` for an empty list.
    pub fn of(items: Vec<T>) -> Self {
        if items.is_empty() { Self::NotFound } else { Self::Found(items) }
    }

    /// Empty unless it is `Found`.
    pub fn found(&self) -> &[T] {
        if let Self::Found(items) = self { items } else { &[] }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Related {
    pub query: Query,
    pub lookup: Lookup<View>,
}

#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    pub resources: &'a [&'a View],
    pub related: &'a [Related],
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Clock {
    pub elapsed: Duration,
    pub left: Option<Duration>,
    pub unchanged: Duration,
}

#[derive(Clone, Copy, Debug)]
pub struct Observation<'a> {
    pub subject: &'a View,
    pub written_generation: Option<i64>,
    /// JSON text.
    pub last_seen: Option<&'a str>,
    pub clock: Clock,
    pub related: &'a [Related],
    pub step: StepFacts<'a>,
}

/// What the run knows of the subject's step.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct StepFacts<'a> {
    /// The live body that the run found, as JSON text, and `null` if there was none. None where it is the present one.
    pub before: Option<&'a str>,
    /// The strongest edge on which another step waits for more than the subject's existence.
    pub awaited: Option<super::Strength>,
    /// JSON pointers to the fields that are left to another owner.
    pub left_fields: &'a [String],
    /// A verdict's request would be sent.
    pub may_request: bool,
    /// Steps that its readiness depends on are still at work.
    pub is_blocked: bool,
    /// A review is about its update, and not its deletion.
    pub is_update: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reply<T> {
    /// Call again with the answers to these.
    Ask(Vec<Query>),
    Answer(T),
}

impl<T> Reply<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Reply<U> {
        match self {
            Self::Ask(queries) => Reply::Ask(queries),
            Self::Answer(answer) => Reply::Answer(convert(answer)),
        }
    }
}
