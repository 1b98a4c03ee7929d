//! Waits until a resource is ready.

use std::time::Duration;

use orchestrate_core::backend::{Change, Written};
use orchestrate_core::link::HOST;
use orchestrate_core::rules::{Gate, Health, Operation, Verdict};
use orchestrate_core::simulation::is_assumed;
use orchestrate_core::{Action, EventKind};
use tokio::time::{Instant, timeout_at};

use super::requests::Sent;
use super::task::{Blockers, Halt, Progress, Task};
use super::watch::{LAST_LOOK, Watch};
use crate::inspect::UNJUDGED;

/// A plugin that asks to be called again at once must not keep a core busy.
const SHORTEST_RECHECK: Duration = Duration::from_millis(100);

impl<'a> Task<'a> {
    pub async fn await_readiness(&mut self, written: Option<Written>) -> Result<(), Halt> {
        if self.step.action == Action::Apply && self.is_enough() {
            return self.start_unawaited(written).await;
        }
        let mut watch = self.watch_from(written).await?;
        let (mut streak, mut sent) = (None, Sent::default());
        let mut was_blocked = self.blockers.is_some();
        loop {
            let is_blocked = self.is_blocked()?;
            // What was seen before the blockers were written would make it look ready without them.
            if std::mem::replace(&mut was_blocked, is_blocked) && !is_blocked {
                watch.restart_clock();
                watch.open(self).await?;
                watch.catch_up(self).await?;
            }
            watch.step.is_blocked = is_blocked;
            let mut verdict = self.verdict(&mut watch).await?;
            // What it is blocked by may well start the work.
            if !is_blocked && self.start_work(&verdict, &mut sent, &mut watch).await? {
                continue;
            }
            self.open_gates(&watch, &verdict);
            if is_blocked && (verdict.health == Health::Ready || verdict.request.is_some()) {
                (verdict.health, verdict.reason) = (Health::Progressing, self.blockers_in_words());
            }
            streak.take_if(|(health, _)| *health != verdict.health);
            let (_, since) = *streak.get_or_insert((verdict.health, Instant::now()));
            let settles_at = since + verdict.hold.unwrap_or_default().min(self.limit());
            match verdict.health {
                Health::Ready if Instant::now() >= settles_at => {
                    self.say(EventKind::Ready, verdict.reason);
                    return Ok(());
                }
                Health::Failed if Instant::now() >= settles_at => {
                    return Err(watch.failure(self, &verdict.reason).await);
                }
                _ if watch.live.is_some() && self.is_enough() => return Ok(()),
                _ => self.await_news(&mut watch, &verdict, settles_at).await?,
            }
            // The steps that it is blocked by have time limits of their own, unless they wait for a state of this one.
            let owes_state = self.awaited.iter().any(|gate| matches!(gate, Gate::State(_)));
            if is_blocked && !owes_state && self.step.timeout.is_none() {
                self.deadline = Instant::now() + self.limit();
            }
        }
    }

    /// A change takes effect even where nobody waits for that.
    pub async fn start_unawaited(&mut self, written: Option<Written>) -> Result<(), Halt> {
        if !self.step.handling.may_request {
            return Ok(());
        }
        let (mut watch, mut sent) = (self.watch_from(written).await?, Sent::default());
        loop {
            let verdict = self.verdict(&mut watch).await?;
            if !self.start_work(&verdict, &mut sent, &mut watch).await? {
                return Ok(());
            }
        }
    }

    async fn watch_from(&mut self, written: Option<Written>) -> Result<Watch<'a>, Halt> {
        let mut watch = Watch::new(self);
        watch.written_generation = written.as_ref().and_then(|written| written.generation);
        watch.found.take_if(|_| written.as_ref().is_some_and(|written| written.change == Change::Created));
        match written.and_then(|written| written.live) {
            Some(live) => drop(watch.see(Some(live))),
            None => watch.open(self).await?,
        }
        Ok(watch)
    }

    /// Says why it waits, and waits until the verdict could be another one or has been held long enough.
    async fn await_news(&mut self, watch: &mut Watch<'a>, verdict: &Verdict, settles_at: Instant) -> Result<(), Halt> {
        let Verdict { health, reason, recheck, .. } = verdict;
        let until = |wake: Instant, limit: Duration| {
            recheck.map_or(wake, |after| wake.min(Instant::now() + after.min(limit).max(SHORTEST_RECHECK)))
        };
        if *health == Health::Ready {
            // What is ready in time may see its quiet period out, even past the deadline.
            self.say(EventKind::Waiting, format!("{reason}; making sure that it stays so"));
            return watch.next(self, until(settles_at, self.limit()), false).await;
        }
        if Instant::now() >= self.deadline {
            return Err(watch.failure(self, &self.timed_out(reason)).await);
        }
        watch.diagnose_if_due(self, reason).await?;
        self.say(EventKind::Waiting, watch.with_causes(reason));
        let wake = if *health == Health::Failed { self.deadline.min(settles_at) } else { self.deadline };
        watch.next(self, until(wake, self.limit()), true).await
    }

    /// Whether the user wants no more waiting than other steps ask for, and none asks for more.
    fn is_enough(&self) -> bool {
        let handling = &self.step.handling;
        let is_removed_after = handling.remove_on_success || handling.remove_on_failure;
        // What lies outside the input of an apply is awaited only for the sake of others.
        let is_outsider = self.resource.desired.is_none() && self.shared.session.scope.operation == Operation::Apply;
        (self.shared.options.no_wait || is_outsider) && self.awaited.is_empty() && !is_removed_after
    }

    fn is_blocked(&mut self) -> Result<bool, Halt> {
        match self.blockers.as_mut().map(|blockers| *blockers.borrow_and_update()) {
            Some(Blockers::Failed(cause)) => {
                Err(Halt::Skipped(format!("it cannot become ready, since {} failed", self.shared.plan.steps[cause].id)))
            }
            state => Ok(state == Some(Blockers::Pending)),
        }
    }

    fn blockers_in_words(&self) -> String {
        let mut ids: Vec<_> = self.step.ready_after.iter().map(|link| &*self.shared.plan.steps[link.step].id).collect();
        ids.dedup();
        let more = if ids.len() > 3 { format!(" and {} more", ids.len() - 3) } else { String::new() };
        format!("it is ready only after {}{more}", ids[..ids.len().min(3)].join(", "))
    }

    async fn verdict(&self, watch: &mut Watch<'a>) -> Result<Verdict, Halt> {
        let own = |health, reason: &str| Verdict {
            health,
            generic: true,
            rule: format!("{HOST}/exists"),
            reason: reason.into(),
            states: Vec::new(),
            hold: None,
            recheck: None,
            request: None,
            suggestion: None,
            gives_way: false,
        };
        if !watch.has_been_seen() {
            return Ok(own(Health::Progressing, "it does not exist yet"));
        }
        if self.shared.options.is_simulated && watch.live.as_ref().is_some_and(is_assumed) {
            return Ok(own(Health::Ready, "taken to be ready, since the simulator has no model of it"));
        }
        let exists = watch.live.is_some();
        let (judge, sample) = watch.look(self.deadline);
        let Ok(verdict) = timeout_at(self.deadline.max(Instant::now()) + LAST_LOOK, judge.assess(sample)).await else {
            return Err(Halt::Failed(self.timed_out("the backend did not answer a rule's query")));
        };
        Ok(verdict?.unwrap_or_else(|| match (exists, self.step.action) {
            (true, _) => own(Health::Ready, UNJUDGED),
            (false, Action::Apply) => own(Health::Failed, "something else deleted it"),
            (false, _) => own(Health::Progressing, "it no longer exists"),
        }))
    }

    fn open_gates(&mut self, watch: &Watch<'a>, verdict: &Verdict) {
        if self.step.action == Action::Wait && watch.live.is_some() {
            self.report(Progress::Reached(Gate::Exists));
        }
        let is_reached = |gate: &mut Gate| matches!(gate, Gate::State(state) if verdict.states.contains(state));
        let reached: Vec<_> = self.awaited.extract_if(.., is_reached).collect();
        reached.into_iter().for_each(|gate| self.report(Progress::Reached(gate)));
    }
}
