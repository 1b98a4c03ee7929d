//! What a rule is given.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::bindings::types;
use crate::json::Json;
use crate::{Clock, Error, Extension, Field, Lookup, Operation, Query, Resource, Result, Strength};

/// The circumstances of a call, which covers one cluster or one model. [`Batch`] and [`Observation`] have
/// all of its methods.
#[derive(Debug)]
pub struct Context {
    head: types::Context,
    settings: Json,
    facts: Json,
    answered: BTreeMap<String, Lookup>,
    unanswered: RefCell<BTreeMap<String, Query>>,
}

/// How a call ended, short of a fault.
pub(crate) enum Reply<T> {
    Ask(Vec<Query>),
    Answer(T),
}

impl Context {
    pub(crate) fn new(mut head: types::Context, related: Vec<(Query, Lookup)>) -> Self {
        let mut answered = BTreeMap::new();
        for (query, lookup) in related {
            answered.insert(query.identity(), lookup);
        }
        let settings = Json::new(Some(std::mem::take(&mut head.settings)));
        let facts = Json::new(Some(std::mem::take(&mut head.facts)));
        Self { head, settings, facts, answered, unanswered: RefCell::default() }
    }

    /// What the user asked for.
    pub fn operation(&self) -> Operation {
        self.head.operation
    }

    /// The context or model as the user named it; empty for the default one.
    pub fn target(&self) -> &str {
        &self.head.target
    }

    /// The name under which the backend records this application's members.
    pub fn application(&self) -> Option<&str> {
        self.head.application.as_deref()
    }

    /// No backend was asked, so a missing live body says nothing.
    pub fn is_offline(&self) -> bool {
        self.head.offline
    }

    /// No installation of this input has finished on the backend. True when offline.
    pub fn is_first_run(&self) -> bool {
        self.head.first_run
    }

    /// The time of the call, in whole seconds. None from a host that does not say. `SystemTime::now` panics in a plugin.
    pub fn now(&self) -> Option<SystemTime> {
        let seconds = self.head.extensions.iter().find(|it| it.name == "now")?.value.parse().ok()?;
        UNIX_EPOCH.checked_add(Duration::from_secs(seconds))
    }

    /// The plugin's settings, validated, with the defaults filled in. [`Field::parse`] gives them a type.
    pub fn settings(&self) -> Field<'_> {
        self.settings.root()
    }

    /// What the backend knows of the target, such as Juju's `model-type`. Empty when offline.
    pub fn facts(&self) -> Field<'_> {
        self.facts.root()
    }

    /// Whether the host will listen to this rule. It drops what a disabled rule says, so ask only where
    /// another rule should speak instead.
    pub fn is_enabled(&self, rule: &str) -> bool {
        !self.head.disabled_rules.iter().any(|disabled| disabled == rule)
    }

    /// Finds objects on the backend. Write `seen.lookup(query)?`.
    ///
    /// The first time this is an error, which ends the call; the host then calls again with the answer. It does
    /// so eight times at most, so make lookups that do not depend on each other before the first `?`. In a loop,
    /// `let Ok(found) = batch.lookup(query) else { continue }` does that: an answer counts only once every
    /// lookup of the call has succeeded.
    pub fn lookup(&self, query: Query) -> Result<&Lookup> {
        let identity = query.identity();
        self.answered.get(&identity).ok_or_else(|| {
            self.unanswered.borrow_mut().insert(identity, query);
            Error { fault: None }
        })
    }

    pub(crate) fn reply<T>(&self, outcome: Result<T>) -> Result<Reply<T>, String> {
        let unanswered = self.unanswered.take();
        match outcome {
            Err(Error { fault: Some(message) }) => Err(message),
            Ok(answer) if unanswered.is_empty() => Ok(Reply::Answer(answer)),
            _ => Ok(Reply::Ask(unanswered.into_values().collect())),
        }
    }
}

/// Every resource of one target whose kind the plugin asked for.
#[derive(Debug)]
pub struct Batch {
    pub(crate) context: Context,
    pub(crate) resources: Vec<Resource>,
}

impl Batch {
    /// All of them, in declared order.
    pub fn resources(&self) -> &[Resource] {
        &self.resources
    }

    /// Those of one kind.
    pub fn of_kind<'a>(&'a self, group: &'a str, kind: &'a str) -> impl Iterator<Item = &'a Resource> + Clone {
        self.resources.iter().filter(move |resource| resource.is(group, kind))
    }
}

impl Deref for Batch {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

/// One resource as the backend shows it now.
#[derive(Debug)]
pub struct Observation {
    pub(crate) context: Context,
    pub(crate) subject: Resource,
    pub(crate) written_generation: Option<i64>,
    pub(crate) last_seen: Json,
    pub(crate) clock: Clock,
    pub(crate) extensions: BTreeMap<String, Json>,
}

pub(crate) fn by_name(extensions: Vec<Extension>) -> BTreeMap<String, Json> {
    extensions.into_iter().map(|each| (each.name, Json::new(Some(each.value)))).collect()
}

impl Observation {
    /// The resource in question.
    pub fn subject(&self) -> &Resource {
        &self.subject
    }

    /// The generation that this run's write returned. An older status describes the old version: see
    /// [`kubernetes::is_stale`](crate::kubernetes::is_stale).
    pub fn written_generation(&self) -> Option<i64> {
        self.written_generation
    }

    /// The last live body of a subject that has since vanished.
    pub fn last_seen(&self) -> Field<'_> {
        self.last_seen.root()
    }

    /// The live body as the run found it, before any write. There is none if the run has created the subject.
    pub fn before(&self) -> Field<'_> {
        self.extensions.get("before").map_or_else(|| self.subject.live(), Json::root)
    }

    /// The strongest edge on which another step waits for more than the subject's existence.
    pub fn awaited(&self) -> Option<Strength> {
        match self.extensions.get("awaited")?.root().scalar() {
            "required" => Some(Strength::Required),
            "declared" => Some(Strength::Declared),
            _ => Some(Strength::Preferred),
        }
    }

    /// Whether the field at this JSON pointer is the input's to decide: there is an input, and no rule leaves the
    /// field to another owner.
    pub fn input_decides(&self, pointer: &str) -> bool {
        let covers = |left: Field| {
            pointer.strip_prefix(left.scalar()).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.subject.has_desired()
            && !self.extensions.get("left-fields").is_some_and(|all| all.root().items().any(covers))
    }

    /// Whether the host would send a [`Request`](crate::Request): this is an apply of the subject, and a rule has given
    /// it [`Treatment::may_request`](crate::Treatment::may_request).
    pub fn may_request(&self) -> bool {
        self.extensions.contains_key("may-request")
    }

    /// Whether steps that its readiness depends on are still at work. No request is sent until they have ended.
    pub fn is_blocked(&self) -> bool {
        self.extensions.contains_key("blocked")
    }

    /// Whether a review is about the subject's update, for which [`Treatment::review_update`](crate::Treatment::review_update)
    /// asked. Its desired body is then what the backend would store, where a dry run has told.
    pub fn is_update(&self) -> bool {
        self.extensions.contains_key("update")
    }

    /// How long the step has waited, and may still wait.
    pub fn clock(&self) -> Clock {
        self.clock
    }
}

impl Deref for Observation {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}
