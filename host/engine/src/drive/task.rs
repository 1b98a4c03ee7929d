//! One step, from its start to its end.

use std::time::Duration;

use orchestrate_core::backend::{Backend, BackendError, BackendResult, Change, ErrorKind, Written};
use orchestrate_core::rules::{Gate, Strength};
use orchestrate_core::schedule::End;
use orchestrate_core::{Action, EventKind, Plan, Resource, Step, StepIndex, change_name};
use tokio::sync::{mpsc, watch as signal};
use tokio::time::{Instant, sleep, timeout_at};

use super::RunOptions;
use super::slots::Slots;
use crate::judge::AskError;
use crate::retry::Backoff;
use crate::session::Session;

/// How long before its time limit a step that is being retried makes its last try.
const LAST_TRY: Duration = Duration::from_secs(1);

/// A backend takes a moment to act on a new policy, schema or right.
const REMEDY_LAG: Duration = Duration::from_secs(15);

/// What all steps of a run share.
pub(super) struct Shared<'a> {
    pub session: &'a Session,
    pub plan: &'a Plan,
    pub options: &'a RunOptions,
    pub slots: Slots,
    pub progress: mpsc::UnboundedSender<(StepIndex, Progress)>,
    /// By step: the strongest edge on which another waits for more than its existence.
    pub strongest_waits: Vec<Option<Strength>>,
}

pub(super) fn strongest_waits(plan: &Plan) -> Vec<Option<Strength>> {
    let mut strongest = vec![None; plan.steps.len()];
    let links = plan.steps.iter().flat_map(|step| step.after.iter().chain(&step.ready_after));
    for link in links.filter(|link| link.gate != Gate::Exists) {
        strongest[link.step] = strongest[link.step].max(Some(link.strength));
    }
    strongest
}

pub(super) enum Progress {
    Said(EventKind, String),
    Wrote(Change),
    Reached(Gate),
    StaysMember,
    PluginFailed,
    Ended(End),
}

/// The steps that a step's readiness depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Blockers {
    Pending,
    Cleared,
    Failed(StepIndex),
}

/// Why a step ends short of its aim.
pub(super) enum Halt {
    Failed(String),
    AskError(AskError),
    Skipped(String),
    Kept(String),
}

impl From<AskError> for Halt {
    fn from(fault: AskError) -> Self {
        Self::AskError(fault)
    }
}

impl From<BackendError> for Halt {
    fn from(error: BackendError) -> Self {
        Self::AskError(error.into())
    }
}

pub(super) struct Task<'a> {
    pub shared: &'a Shared<'a>,
    pub step: &'a Step,
    pub resource: &'a Resource,
    pub index: StepIndex,
    pub urgency: u64,
    /// The gates beyond existence that other steps wait for.
    pub awaited: Vec<Gate>,
    pub blockers: Option<signal::Receiver<Blockers>>,
    pub deadline: Instant,
    last_said: Option<(EventKind, String)>,
}

impl<'a> Task<'a> {
    pub fn new(
        shared: &'a Shared<'a>,
        index: StepIndex,
        urgency: u64,
        awaited: Vec<Gate>,
        blockers: Option<signal::Receiver<Blockers>>,
    ) -> Self {
        let step = &shared.plan.steps[index];
        let resource = step.resource.as_deref().expect("the schedule starts no group");
        let deadline = Instant::now() + step.timeout.unwrap_or(shared.options.timeout);
        Self { shared, step, resource, index, urgency, awaited, blockers, deadline, last_said: None }
    }

    pub async fn run(mut self) {
        let outcome = match self.step.action {
            Action::Apply => Box::pin(self.apply()).await,
            Action::Delete => Box::pin(self.delete()).await,
            Action::Wait => Box::pin(self.wait()).await,
            Action::Keep | Action::Group => {
                Err(Halt::Kept(self.step.note.as_ref().map(|note| note.reason.clone()).unwrap_or_default()))
            }
        };
        let (kind, end, message) = match outcome {
            Ok(()) => return self.report(Progress::Ended(End::Done)),
            Err(Halt::Kept(reason)) => (EventKind::Kept, End::Kept, reason),
            Err(Halt::Skipped(reason)) => (EventKind::Skipped, End::Skipped, reason),
            Err(Halt::Failed(reason)) => (EventKind::Failed, End::Failed, reason),
            Err(Halt::AskError(fault)) => {
                if let AskError::Plugin(_) = fault {
                    self.report(Progress::PluginFailed);
                }
                (EventKind::Failed, End::Failed, fault.to_string())
            }
        };
        self.say(kind, message);
        self.report(Progress::Ended(end));
    }

    async fn apply(&mut self) -> Result<(), Halt> {
        let written = self.write_or_replace().await?;
        let change = change_name(written.change);
        self.report(Progress::Wrote(written.change));
        let note = written.note.as_ref().map(|note| self.shared.session.secrets.mask(note));
        self.say(EventKind::Accepted, note.map_or(change.into(), |note| format!("{change}: {note}")));
        self.report(Progress::Reached(Gate::Exists));
        if self.step.handling.no_wait {
            self.start_unawaited(Some(written)).await?;
            self.say(EventKind::Ready, "it is not waited for".into());
            return Ok(());
        }
        self.await_readiness(Some(written)).await
    }

    async fn wait(&mut self) -> Result<(), Halt> {
        self.say(EventKind::Started, String::new());
        self.await_readiness(None).await
    }

    pub async fn write(&mut self) -> BackendResult<Written> {
        let (backend, resource, handling) = (self.backend(), self.resource, &self.step.handling);
        let patience = self.step.awaits_remedy.then(|| Instant::now() + REMEDY_LAG.min(self.limit() / 3));
        let soften = |error: BackendError| match patience {
            Some(until) if Instant::now() < until && matches!(error.kind, ErrorKind::Final | ErrorKind::Immutable) => {
                BackendError::retry(error.message)
            }
            _ => error,
        };
        self.request(|| async { backend.apply(resource, handling).await.map_err(soften) }).await
    }

    /// Sends a write under the limit on requests, again and again while it is only early.
    pub async fn request<T, F: Future<Output = BackendResult<T>>>(&mut self, send: impl Fn() -> F) -> BackendResult<T> {
        let mut backoff = Backoff::new();
        loop {
            let queued_at = Instant::now();
            let slot = self.shared.slots.take(self.urgency).await;
            // Time in our own queue is not the step's to answer for.
            self.deadline += queued_at.elapsed();
            self.announce();
            let reply = timeout_at(self.deadline, send()).await;
            drop(slot);
            let error = match reply {
                Ok(Ok(reply)) => return Ok(reply),
                Ok(Err(error)) => error,
                Err(_) => return Err(BackendError::fatal(self.timed_out("the backend did not answer"))),
            };
            let Some(pause) = backoff.after(&error) else { return Err(error) };
            let left = self.deadline.saturating_duration_since(Instant::now());
            if pause >= left && left <= LAST_TRY {
                sleep(left).await;
                return Err(BackendError::fatal(self.timed_out(&error.message)));
            }
            self.say(EventKind::Retrying, error.message);
            sleep(if pause < left { pause } else { left - LAST_TRY }).await;
        }
    }

    /// Says that the step has started, unless it has spoken already.
    pub fn announce(&mut self) {
        if self.last_said.is_none() {
            self.say(EventKind::Started, String::new());
        }
    }

    /// Emits an event, unless it repeats the last one.
    pub fn say(&mut self, kind: EventKind, message: String) {
        let said = Some((kind, message.clone()));
        if self.last_said != said {
            self.last_said = said;
            self.report(Progress::Said(kind, message));
        }
    }

    pub fn report(&self, progress: Progress) {
        // The receiver is gone only once the run is over, when nobody is left to tell.
        let _ = self.shared.progress.send((self.index, progress));
    }

    pub fn backend(&self) -> &'a dyn Backend {
        let site = &self.shared.session.sites[&self.resource.target];
        site.backend.as_deref().expect("only a session with backends is run")
    }

    pub fn limit(&self) -> Duration {
        self.step.timeout.unwrap_or(self.shared.options.timeout)
    }

    pub fn timed_out(&self, reason: &str) -> String {
        format!("timed out after {}: {reason}", humantime::format_duration(self.limit()))
    }
}
