//! A step's view of its resource while it waits: what is live, what changed, and why it may be stuck.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use orchestrate_core::Body;
use orchestrate_core::backend::BackendResult;
use orchestrate_core::rules::{Cause, Clock, StepFacts, View};
use tokio::time::{Instant, sleep_until, timeout};

use super::task::{Halt, Task};
use crate::judge::{AskError, Judge};
use crate::retry::classify;
use crate::verdicts::{Sample, left_fields};

/// A stall is looked into soon, since a hopeless one should fail early, and then ever more seldom.
const FIRST_DIAGNOSIS: Duration = Duration::from_secs(5);
const LONGEST_BETWEEN_DIAGNOSES: Duration = Duration::from_secs(30);

/// A diagnosis only adds to a message, so it must not hold one up for long.
const DIAGNOSIS_LIMIT: Duration = Duration::from_secs(10);

/// A look that begins just before the deadline still gets to finish.
pub(super) const LAST_LOOK: Duration = Duration::from_secs(5);

/// More would bury the cause.
const MOST_LOGS: usize = 3;

pub(super) struct Watch<'a> {
    pub judge: Judge<'a>,
    view: View,
    pub live: Option<Body>,
    last_seen: Option<Arc<str>>,
    pub written_generation: Option<i64>,
    /// The live body that the run found, unless the run has since created the resource.
    pub found: Option<&'a Body>,
    /// That body for the plugins, once the resource differs from it.
    before: Option<Arc<str>>,
    pub step: StepFacts<'a>,
    /// Opened only when there is something to wait for.
    updates: Option<BoxStream<'static, BackendResult<Option<Body>>>>,
    since: Instant,
    changed_at: Instant,
    next_diagnosis: Instant,
    causes: Vec<Cause>,
    /// The reason for waiting that the causes explain.
    explained: String,
}

impl<'a> Watch<'a> {
    pub fn new(task: &Task<'a>) -> Self {
        let (session, now) = (task.shared.session, Instant::now());
        Self {
            judge: Judge::watching(session, &task.resource.target),
            view: View::without_live(task.resource, &session.secrets),
            live: None,
            last_seen: None,
            written_generation: None,
            found: task.resource.live.as_ref(),
            before: None,
            step: StepFacts {
                before: None,
                awaited: task.shared.strongest_waits[task.index],
                left_fields: left_fields(&task.step.handling),
                may_request: task.step.handling.may_request,
                is_blocked: false,
                is_update: false,
            },
            updates: None,
            since: now,
            changed_at: now,
            next_diagnosis: now + FIRST_DIAGNOSIS,
            causes: Vec::new(),
            explained: String::new(),
        }
    }

    /// Whether it is a change.
    pub fn see(&mut self, live: Option<Body>) -> bool {
        if live == self.live {
            return false;
        }
        let secrets = &self.judge.session.secrets;
        if self.before.is_none() && live.as_ref() != self.found {
            self.before = Some(self.found.map_or("null".into(), |found| found.masked_json(secrets)));
        }
        let masked = live.as_ref().map(|body| body.masked_json(secrets));
        let earlier = std::mem::replace(&mut self.view.live, masked);
        self.last_seen = earlier.filter(|_| live.is_none());
        (self.live, self.changed_at) = (live, Instant::now());
        true
    }

    /// A rule's grace is for the resource's controller, which may be just what its readiness was blocked by.
    pub fn restart_clock(&mut self) {
        self.since = Instant::now();
        self.next_diagnosis = self.since + FIRST_DIAGNOSIS;
    }

    pub fn is_slow(&self) -> bool {
        self.since.elapsed() >= FIRST_DIAGNOSIS
    }

    pub fn has_been_seen(&self) -> bool {
        self.live.is_some() || self.last_seen.is_some()
    }

    /// The judge with what to show it. They come together since both borrow from this.
    pub fn look(&mut self, deadline: Instant) -> (&mut Judge<'a>, Sample<'_>) {
        let left = Some(deadline.saturating_duration_since(Instant::now()));
        let clock = Clock { elapsed: self.since.elapsed(), left, unchanged: self.changed_at.elapsed() };
        let (subject, written_generation) = (&self.view, self.written_generation);
        let step = StepFacts { before: self.before.as_deref(), ..self.step };
        (&mut self.judge, Sample { subject, written_generation, last_seen: self.last_seen.as_deref(), clock, step })
    }

    /// Reads the resource as it is now.
    pub async fn open(&mut self, task: &mut Task<'a>) -> Result<(), Halt> {
        let (backend, resource) = (task.backend(), task.resource);
        let updates = self.updates.insert(backend.watch(resource));
        let limit = task.deadline.max(Instant::now()) + LAST_LOOK;
        let mut trouble = "the backend did not answer".to_owned();
        loop {
            match tokio::time::timeout_at(limit, updates.next()).await.map(classify) {
                Ok(Ok(Ok(live))) => {
                    self.see(live);
                    return Ok(());
                }
                Ok(Ok(Err(passing))) => trouble = passing,
                Ok(Err(error)) => return Err(error.into()),
                Err(_) => return Err(Halt::Failed(task.timed_out(&trouble))),
            }
        }
    }

    /// Reads what its rules have looked up as it is now.
    pub async fn catch_up(&mut self, task: &Task<'a>) -> Result<(), Halt> {
        match tokio::time::timeout_at(task.deadline.max(Instant::now()) + LAST_LOOK, self.judge.catch_up()).await {
            Ok(outcome) => Ok(outcome?),
            Err(_) => Err(Halt::Failed(task.timed_out("the backend did not answer a rule's query"))),
        }
    }

    /// Waits until the resource or something related changes, until `wake`, or for news of the blockers.
    /// If it `may_be_stuck`, also until the next diagnosis is due.
    pub async fn next(&mut self, task: &mut Task<'a>, wake: Instant, may_be_stuck: bool) -> Result<(), Halt> {
        let (backend, resource) = (task.backend(), task.resource);
        let wake = if may_be_stuck && task.shared.options.diagnose { wake.min(self.next_diagnosis) } else { wake };
        loop {
            let updates = self.updates.get_or_insert_with(|| backend.watch(resource));
            let blockers = task.blockers.as_mut().map_or(pending().boxed(), |blockers| blockers.changed().boxed());
            let update = tokio::select! {
                biased;
                update = updates.next() => classify(update)?.map(|live| self.see(live)),
                related = self.judge.changed() => classify(Some(related))?.map(|()| {
                    self.changed_at = Instant::now();
                    true
                }),
                _ = blockers => Ok(true),
                () = sleep_until(wake) => Ok(true),
            };
            match update {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(passing) => task.say(orchestrate_core::EventKind::Retrying, passing),
            }
        }
    }

    /// Looks into a stall when that is due, and fails the step if it is hopeless.
    pub async fn diagnose_if_due(&mut self, task: &Task<'a>, reason: &str) -> Result<(), Halt> {
        if self.explained != reason {
            self.explained = reason.to_owned();
            self.causes.clear();
        }
        if !task.shared.options.diagnose || Instant::now() < self.next_diagnosis {
            return Ok(());
        }
        self.diagnose(task).await?;
        self.next_diagnosis = Instant::now() + self.since.elapsed().min(LONGEST_BETWEEN_DIAGNOSES);
        if self.causes.iter().any(|cause| cause.hopeless) {
            return Err(Halt::Failed(self.with_logs(task, reason).await));
        }
        Ok(())
    }

    /// Fails the step for `reason`, with the likely causes and their logs.
    pub async fn failure(&mut self, task: &Task<'a>, reason: &str) -> Halt {
        match self.diagnose(task).await {
            Ok(()) => Halt::Failed(self.with_logs(task, reason).await),
            Err(fault) => Halt::Failed(format!("{reason}\n{fault}")),
        }
    }

    pub fn with_causes(&self, reason: &str) -> String {
        let mut parts = vec![reason];
        for cause in &self.causes {
            // A cause must make sense by itself, so it may well begin with what has just been said.
            let (known, advice) = cause.message.split_once("; ").unwrap_or((&cause.message, ""));
            parts.push(if reason.contains(known) { advice } else { &cause.message });
        }
        parts.retain(|part| !part.is_empty());
        parts.join("; ")
    }

    async fn diagnose(&mut self, task: &Task<'a>) -> Result<(), AskError> {
        if self.live.is_none() {
            return Ok(());
        }
        let mut judge = Judge::new(task.shared.session, &task.resource.target);
        match timeout(DIAGNOSIS_LIMIT, judge.diagnose(self.look(task.deadline).1)).await {
            Ok(Ok(causes)) => self.causes = causes,
            Ok(Err(fault @ AskError::Plugin(_))) => return Err(fault),
            Ok(Err(AskError::Backend(_))) | Err(_) => tracing::debug!("no diagnosis for {}", task.step.id),
        }
        Ok(())
    }

    async fn with_logs(&self, task: &Task<'a>, reason: &str) -> String {
        let mut message = self.with_causes(reason);
        for source in self.causes.iter().flat_map(|cause| &cause.logs).take(MOST_LOGS) {
            if let Ok(Ok(lines)) = timeout(DIAGNOSIS_LIMIT, task.backend().logs(source)).await
                && !lines.trim().is_empty()
            {
                message.push_str(&format!("\nlast log lines of {} {}:", source.kind, source.name));
                // Masked before it is indented, or a secret of several lines would no longer match.
                let lines = task.shared.session.secrets.mask(&lines);
                lines.lines().for_each(|line| message.push_str(&format!("\n  {line}")));
            }
        }
        message
    }
}
