//! Drives a plan: each step is a future that starts the moment the schedule lets it.

mod readiness;
mod reminder;
mod removal;
mod replacement;
mod requests;
mod slots;
mod task;
mod watch;

use std::collections::HashMap;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use orchestrate_core::backend::{Change, ErrorKind};
use orchestrate_core::revision::Revision;
use orchestrate_core::rules::{Gate, Operation};
use orchestrate_core::schedule::{End, Next, Schedule, State, remaining_paths};
use orchestrate_core::{Action, Event, EventKind, Plan, Problem, Resource, StepIndex, Target};
use tokio::sync::{mpsc, watch as signal};
use tokio::time::Instant;

use self::reminder::Reminder;
use self::slots::Slots;
use self::task::{Blockers, Progress, Shared, Task, strongest_waits};
use crate::retry::patiently;
use crate::revisions;
use crate::session::Session;

/// Long enough for an image build, or for a machine and the charm on it.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15 * 60);
pub const DEFAULT_CONCURRENCY: usize = 32;

#[derive(Clone, Debug)]
pub struct RunOptions {
    /// For each step that has no limit of its own.
    pub timeout: Duration,
    /// Wait only where another step asks for it.
    pub no_wait: bool,
    /// The most writes in flight.
    pub concurrency: usize,
    pub fail_fast: bool,
    /// The user agrees to deletions unseen, so a replacement that the plan did not foresee may go ahead if
    /// nothing is lost with it.
    pub is_agreed: bool,
    /// Ask for the cause of a stall while waiting, and not only at the deadline.
    pub diagnose: bool,
    /// What a simulator has no model of counts as ready.
    pub is_simulated: bool,
    /// Whom the revision is by.
    pub user: String,
}

impl Default for RunOptions {
    fn default() -> Self {
        let (timeout, concurrency) = (DEFAULT_TIMEOUT, DEFAULT_CONCURRENCY);
        Self {
            timeout,
            no_wait: false,
            concurrency,
            fail_fast: false,
            is_agreed: false,
            diagnose: true,
            is_simulated: false,
            user: String::new(),
        }
    }
}

#[derive(Debug, Default)]
pub struct Summary {
    /// By step. Only a run that was stopped leaves steps that have not ended.
    pub states: Vec<State>,
    /// By step: what its write did.
    pub changes: Vec<Option<Change>>,
    /// The chain of steps that set the run's length, each with its share of it.
    pub critical_path: Vec<(StepIndex, Duration)>,
    pub elapsed: Duration,
    pub was_interrupted: bool,
    pub plugin_failed: bool,
    /// The revision that the run stored.
    pub revision: Option<Revision>,
    /// What went wrong outside the steps.
    pub problems: Vec<Problem>,
}

impl Summary {
    pub fn succeeded(&self) -> bool {
        let is_fine = |state: &State| matches!(state, State::Ended(End::Done | End::Kept));
        self.states.iter().all(is_fine) && !self.problems.iter().any(Problem::is_error)
    }
}

impl Session {
    /// Runs `plan` until every step has ended, or until `interrupt` and the requests in flight have.
    /// An error means that no step was started.
    pub async fn run(
        &self,
        plan: &Plan,
        options: &RunOptions,
        on_event: impl FnMut(Event),
        interrupt: impl Future<Output = ()>,
    ) -> Result<Summary, Problem> {
        // A rehearsal runs a plan that another session made.
        self.announce_provisions(plan);
        self.leaving.set_to(plan);
        let begun = match self.begin(plan).await {
            Ok(begun) => begun,
            Err(problem) => {
                self.unlock().await;
                return Err(problem);
            }
        };
        let revision = match revisions::open_revision(self, plan, options).await {
            Ok(revision) => revision,
            Err(problem) => {
                self.finish(plan, &begun, |_| false).await;
                self.unlock().await;
                return Err(problem);
            }
        };
        let (progress, reports) = mpsc::unbounded_channel();
        let (slots, strongest_waits) = (Slots::new(options.concurrency), strongest_waits(plan));
        let shared = Shared { session: self, plan, options, slots, progress, strongest_waits };
        let mut run = Driver::new(&shared, on_event);
        run.drive(reports, interrupt).await;
        if !run.summary.was_interrupted {
            run.clean_up().await;
        }
        let stays_member = std::mem::take(&mut run.stays_member);
        let mut summary = run.into_summary();
        let is_released = |index: usize| match summary.states[index] {
            State::Ended(End::Kept) => !stays_member[index],
            state => state == State::Ended(End::Done) && plan.steps[index].action == Action::Delete,
        };
        let problems = self.finish(plan, &begun, is_released).await;
        let has_lost_lock = problems.iter().any(|problem| problem.is_locked_out);
        summary.problems.extend(problems.into_iter().chain(self.unlisted()));
        let is_whole = match self.scope.operation {
            Operation::Apply => self.scope.only.is_empty(),
            // An interruption leaves the hooks that have run.
            Operation::Delete => !summary.was_interrupted,
            Operation::Observe => false,
        };
        if is_whole && summary.succeeded() {
            for (_, backend) in self.backends().filter(|(target, _)| begun.contains(target)) {
                let unrecorded = |error| format!("cannot update the records on {}: {error}", backend.describe());
                summary
                    .problems
                    .extend(patiently(|| backend.confirm()).await.err().map(unrecorded).map(Problem::error));
            }
        }
        if let Some(revision) = revision.filter(|_| !has_lost_lock) {
            match revisions::close_revision(self, revision, plan, options, &summary).await {
                Ok(revision) => summary.revision = revision,
                Err(problem) => summary.problems.push(problem),
            }
        }
        if self.scope.operation == Operation::Observe && self.scope.only.is_empty() && summary.succeeded() {
            revisions::confirm_revision(self).await;
        }
        summary.problems.extend(self.unlock().await);
        Ok(summary)
    }

    /// Returns the targets that the plan may write to.
    async fn begin(&self, plan: &Plan) -> Result<Vec<&Target>, Problem> {
        let mut begun = Vec::new();
        for (target, backend) in self.backends().filter(|_| self.scope.operation != Operation::Observe) {
            let with = |action| resources_on(plan, target, |index| plan.steps[index].action == action);
            let (applied, removed) = (with(Action::Apply), with(Action::Delete));
            // An application whose last member went before a run was killed still has its record to drop.
            let ends_application = self.scope.operation == Operation::Delete && self.scope.application.is_some();
            let is_idle = applied.is_empty() && removed.is_empty() && with(Action::Keep).is_empty();
            if is_idle && !ends_application {
                continue;
            }
            if let Err(error) = patiently(|| backend.begin(&applied, &removed)).await {
                self.finish(plan, &begun, |_| false).await;
                return Err(Problem::error(format!("cannot begin on {}: {error}", backend.describe())));
            }
            begun.push(target);
        }
        Ok(begun)
    }

    async fn finish(&self, plan: &Plan, begun: &[&Target], is_released: impl Fn(usize) -> bool) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (target, backend) in self.backends().filter(|(target, _)| begun.contains(target)) {
            let released = resources_on(plan, target, &is_released);
            if let Err(error) = patiently(|| backend.finish(&released)).await {
                let problem = Problem::error(format!("cannot update the records on {}: {error}", backend.describe()));
                let is_locked_out = error.kind == ErrorKind::Locked;
                let hint = match is_locked_out {
                    true => {
                        "another run may have applied a newer input; look at `orchestrate diff` before you repeat this one"
                    }
                    false => "the same command, run again, finishes this",
                };
                problems.push(Problem { is_locked_out, ..problem.hint(hint) });
            }
        }
        problems
    }
}

fn resources_on<'p>(plan: &'p Plan, target: &Target, wanted: impl Fn(usize) -> bool) -> Vec<&'p Resource> {
    let steps = plan.steps.iter().enumerate().filter(|(index, _)| wanted(*index));
    steps.filter_map(|(_, step)| step.resource.as_deref()).filter(|resource| resource.target == *target).collect()
}

/// The one place where the schedule changes and events are emitted.
struct Driver<'a, F> {
    shared: &'a Shared<'a>,
    schedule: Schedule<'a>,
    on_event: F,
    started_at: Instant,
    urgencies: Vec<u64>,
    /// When each step reached each gate. Its end counts as `Ready`.
    reached_at: HashMap<(StepIndex, Gate), Duration>,
    blockers: HashMap<StepIndex, signal::Sender<Blockers>>,
    /// By step: it is kept only for now.
    stays_member: Vec<bool>,
    /// By step: it has changed something, or waited.
    took_time: Vec<bool>,
    /// Why no further step starts.
    stop_reason: Option<String>,
    reminder: Reminder,
    summary: Summary,
}

impl<'a, F: FnMut(Event)> Driver<'a, F> {
    fn new(shared: &'a Shared<'a>, on_event: F) -> Self {
        let plan = shared.plan;
        let blocked = plan.steps.iter().enumerate().filter(|(_, step)| !step.ready_after.is_empty());
        Self {
            shared,
            schedule: Schedule::new(plan),
            on_event,
            started_at: Instant::now(),
            urgencies: remaining_paths(plan),
            reached_at: HashMap::new(),
            blockers: blocked.map(|(index, _)| (index, signal::Sender::new(Blockers::Pending))).collect(),
            stays_member: plan.steps.iter().map(|step| step.stays_member).collect(),
            took_time: plan.steps.iter().map(|step| step.action == Action::Delete).collect(),
            stop_reason: None,
            reminder: Reminder::new(),
            summary: Summary { changes: vec![None; plan.steps.len()], ..Summary::default() },
        }
    }

    async fn drive(
        &mut self,
        mut reports: mpsc::UnboundedReceiver<(StepIndex, Progress)>,
        interrupt: impl Future<Output = ()>,
    ) {
        let mut interrupt = pin!(interrupt);
        let mut tasks = FuturesUnordered::new();
        loop {
            while let Ok((step, progress)) = reports.try_recv() {
                self.record(step, progress);
            }
            tasks.extend(self.advance().into_iter().map(Task::run));
            if tasks.is_empty() {
                break;
            }
            let is_stopping = self.stop_reason.is_some();
            tokio::select! {
                biased;
                () = &mut interrupt, if !self.summary.was_interrupted => {
                    self.summary.was_interrupted = true;
                    self.stop("the run was interrupted".into());
                }
                Some((step, progress)) = reports.recv() => self.record(step, progress),
                _ = tasks.next() => {}
                () = self.shared.slots.drained(), if is_stopping => break,
                () = self.reminder.due() => self.remind(),
            }
        }
        drop(tasks);
        while let Ok((step, progress)) = reports.try_recv() {
            self.record(step, progress);
        }
        self.skip_the_rest();
    }

    /// Acts on what the schedule says, and returns the steps to start, the most urgent first.
    fn advance(&mut self) -> Vec<Task<'a>> {
        let plan = self.shared.plan;
        let mut starting = Vec::new();
        while let Some(next) = self.schedule.take_next() {
            match next {
                Next::Start(step) => starting.push(step),
                Next::Skip { step, cause } => {
                    self.emit(step, EventKind::Skipped, format!("{} failed", plan.steps[cause].id))
                }
                Next::Keep { step, cause } => {
                    self.stays_member[step] = self.stays_member[cause];
                    self.emit(step, EventKind::Kept, format!("{} is kept and uses it", plan.steps[cause].id));
                }
                Next::Unblock(step) => drop(self.blockers[&step].send_replace(Blockers::Cleared)),
                Next::Doom { step, cause } => drop(self.blockers[&step].send_replace(Blockers::Failed(cause))),
            }
        }
        starting.sort_by_key(|&step| (std::cmp::Reverse(self.urgencies[step]), step));
        starting.into_iter().map(|step| self.task(step)).collect()
    }

    fn task(&self, step: StepIndex) -> Task<'a> {
        let awaited = self.schedule.awaited_gates(step).filter(|gate| **gate != Gate::Exists).cloned().collect();
        let blockers = self.blockers.get(&step).map(signal::Sender::subscribe);
        Task::new(self.shared, step, self.urgencies[step], awaited, blockers)
    }

    fn record(&mut self, step: StepIndex, progress: Progress) {
        self.expire_reads(step, &progress);
        match progress {
            Progress::Said(kind, message) => self.emit(step, kind, message),
            Progress::Wrote(change) => self.summary.changes[step] = Some(change),
            Progress::Reached(gate) => {
                self.schedule.reach(step, &gate);
                self.reached_at.entry((step, gate)).or_insert(self.started_at.elapsed());
            }
            Progress::StaysMember => self.stays_member[step] = true,
            Progress::PluginFailed => self.summary.plugin_failed = true,
            Progress::Ended(end) => {
                self.schedule.end(step, end);
                self.reached_at.insert((step, Gate::Ready), self.started_at.elapsed());
                if end == End::Failed && self.shared.options.fail_fast {
                    self.stop(format!("{} failed, and --fail-fast stops the run", self.shared.plan.steps[step].id));
                }
            }
        }
    }

    /// The steps that this one lets start must not go by what was read before it.
    fn expire_reads(&mut self, step: StepIndex, progress: &Progress) {
        match progress {
            Progress::Said(EventKind::Waiting | EventKind::Retrying, _) => self.took_time[step] = true,
            Progress::Wrote(change) => self.took_time[step] |= *change != Change::Unchanged,
            Progress::Reached(_) | Progress::Ended(_) if self.took_time[step] => {
                self.shared.session.backends().for_each(|(_, backend)| backend.expire_reads());
            }
            _ => {}
        }
    }

    fn stop(&mut self, reason: String) {
        self.stop_reason.get_or_insert(reason);
        self.shared.slots.close();
    }

    fn skip_the_rest(&mut self) {
        let Some(reason) = self.stop_reason.clone() else { return };
        self.advance();
        for (index, step) in self.shared.plan.steps.iter().enumerate() {
            if step.action != Action::Group && !matches!(self.schedule.state(index), State::Ended(_)) {
                self.emit(index, EventKind::Skipped, reason.clone());
            }
        }
    }

    /// Removes the hooks that asked for it. That waits for the end, since one hook may serve another.
    async fn clean_up(&mut self) {
        let has_failed = (0..self.urgencies.len()).any(|step| self.schedule.state(step) == State::Ended(End::Failed));
        let hooks =
            self.shared.plan.steps.iter().enumerate().filter(|(index, step)| match self.schedule.state(*index) {
                State::Ended(End::Done) => {
                    step.handling.remove_on_success || (has_failed && step.handling.remove_on_failure)
                }
                State::Ended(End::Failed) => step.handling.remove_on_failure,
                _ => false,
            });
        let removals = hooks.map(|(index, _)| {
            let task = self.task(index);
            (index, async move { task.remove_hook().await })
        });
        let (steps, removals): (Vec<_>, Vec<_>) = removals.unzip();
        steps.iter().for_each(|&step| self.reminder.set(step, "it is being removed, as its hook policy asks"));
        let mut removals = pin!(join_all(removals));
        let removals = loop {
            tokio::select! {
                biased;
                removals = &mut removals => break removals,
                () = self.reminder.due() => self.remind(),
            }
        };
        for (step, removal) in steps.into_iter().zip(removals) {
            match removal {
                Ok(None) => self.emit(step, EventKind::Gone, "removed, as its hook policy asks".into()),
                Ok(Some(reason)) => self.emit(step, EventKind::Kept, reason),
                Err(error) => {
                    let message = format!("cannot remove the hook {}: {error}", self.shared.plan.steps[step].id);
                    self.summary.problems.push(Problem::warning(message));
                }
            }
        }
    }

    fn emit(&mut self, step: StepIndex, kind: EventKind, message: String) {
        if matches!(kind, EventKind::Kept | EventKind::Failed | EventKind::Skipped) {
            self.shared.plan.steps[step].resource.iter().for_each(|it| self.shared.session.leaving.spare(it));
        }
        let secrets = &self.shared.session.secrets;
        let quotes_backend = matches!(kind, EventKind::Failed | EventKind::Retrying);
        let message = if quotes_backend { secrets.mask(&message) } else { secrets.sparing_words().mask(&message) };
        let message = message.into_owned();
        let event = Event { at: self.started_at.elapsed(), step, kind, message, change: self.summary.changes[step] };
        self.reminder.note(&event);
        (self.on_event)(event);
    }

    fn remind(&mut self) {
        self.reminder.events(self.started_at.elapsed(), &self.summary.changes).into_iter().for_each(&mut self.on_event);
    }

    fn critical_path(&self) -> Vec<(StepIndex, Duration)> {
        let mut so_far = Duration::ZERO;
        let share = |(step, gate): (StepIndex, &Gate)| {
            let reached_at =
                [gate.clone(), Gate::Ready].into_iter().find_map(|gate| self.reached_at.get(&(step, gate)));
            let share = reached_at.map_or(Duration::ZERO, |at| at.saturating_sub(so_far));
            so_far += share;
            (step, share)
        };
        self.schedule.critical_path().into_iter().map(share).collect()
    }

    fn into_summary(self) -> Summary {
        Summary {
            states: (0..self.urgencies.len()).map(|step| self.schedule.state(step)).collect(),
            critical_path: self.critical_path(),
            elapsed: self.started_at.elapsed(),
            ..self.summary
        }
    }
}
