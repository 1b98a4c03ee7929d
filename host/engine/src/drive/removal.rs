//! Deletes a resource and waits until it is gone.

use std::time::Duration;

use orchestrate_core::backend::{BackendError, BackendResult, Deletion, ErrorKind};
use orchestrate_core::rules::{Cascade, Decision, Ruling, View};
use orchestrate_core::{Action, Body, EventKind, Intent, Resource};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::task::{Halt, Progress, Task};
use super::watch::Watch;
use crate::guards::OnRefusal;
use crate::judge::Judge;
use crate::planning::losses;
use crate::retry::{next_update, patiently};
use crate::verdicts::Sample;

/// How often a deletion that was put off is reviewed when nothing that is watched changes.
const REVIEW_INTERVAL: Duration = Duration::from_secs(2);

impl<'a> Task<'a> {
    pub async fn delete(&mut self) -> Result<(), Halt> {
        let mut watch = Watch::new(self);
        if !self.start_deletion(&mut watch, None).await? {
            self.announce();
            let owner = self.step.after.iter().find(|link| link.cascades && self.resource.live.is_some());
            let message = match owner {
                Some(link) => format!("it went with {}", self.shared.plan.steps[link.step].id),
                None if self.resource.live.is_some() => "it has gone meanwhile".into(),
                None => "it was not there".into(),
            };
            self.say(EventKind::Gone, message);
            return Ok(());
        }
        self.say(EventKind::Accepted, "deleting".into());
        if !self.shared.options.no_wait || !self.awaited.is_empty() {
            self.await_gone(&mut watch).await?;
            self.say(EventKind::Gone, String::new());
        }
        Ok(())
    }

    /// Deletes the live resource, so that it can be created again. Replacing is deleting, so what is kept is not replaced.
    pub async fn make_way(&mut self) -> Result<(), Halt> {
        let mut watch = Watch::new(self);
        match self.start_deletion(&mut watch, Some(Cascade::Foreground)).await {
            Err(Halt::Kept(reason)) => {
                return Err(Halt::Failed(format!("it cannot be updated in place, and is not replaced: {reason}")));
            }
            started => started?,
        };
        self.say(EventKind::Waiting, "the old one is being deleted, to be created again".into());
        self.await_gone(&mut watch).await
    }

    /// Returns why it is kept, if it is. The run is over by now, so this takes no slot and reports nothing.
    pub async fn remove_hook(&self) -> BackendResult<Option<String>> {
        let backend = self.backend();
        let mut updates = backend.watch(self.resource);
        let removal = async {
            let mut is_deleted = false;
            while let Some(live) = next_update(&mut updates).await? {
                if is_deleted {
                    continue;
                }
                if let Some(reason) = backend.keeps(self.resource, &live) {
                    return Ok(Some(reason));
                }
                if let Some(reason) = self.objection_of_guards(&live).await? {
                    return Ok(Some(reason));
                }
                let deletion = Deletion { cascade: Some(Cascade::Background), reviewed: Some(&live) };
                match patiently(|| backend.delete(self.resource, deletion)).await {
                    Err(error) if error.kind == ErrorKind::Changed => {}
                    outcome => is_deleted = outcome.map(|()| true)?,
                }
            }
            Ok(None)
        };
        let stuck = || BackendError::fatal(self.timed_out("it is still there"));
        timeout_at(self.deadline, removal).await.map_err(|_| stuck())?
    }

    async fn objection_of_guards(&self, live: &Body) -> BackendResult<Option<String>> {
        let session = self.shared.session;
        let leaving = Resource { intent: Intent::Absent, live: Some(live.clone()), ..self.resource.clone() };
        let view = View::of(&leaving, &session.secrets);
        let ruling = Judge::new(session, &leaving.target).review_by_guards(live, Sample::of(&view)).await;
        let ruling = ruling.map_err(|error| BackendError::fatal(error.to_string()))?;
        Ok(ruling.filter(|it| !matches!(it.decision, Decision::Delete(_))).map(|it| it.reason))
    }

    /// Waits until the rules agree to what its update would destroy, as that is at the moment.
    pub async fn await_leave_to_update(&mut self) -> Result<(), Halt> {
        let (session, step) = (self.shared.session, self.step);
        while let Some(ruling) = losses::review_update(session, step).await? {
            let is_late = Instant::now() >= self.deadline;
            match ruling.decision {
                Decision::Delete(_) => break,
                Decision::NotYet if !is_late => {}
                // A rehearsal reports it, and goes on to see what else the upgrade meets.
                _ if session.scope.on_refusal != OnRefusal::Fail => {
                    session.note_objection(&step.id, &Ruling { decision: Decision::Refuse, ..ruling });
                    self.deadline = Instant::now() + self.limit();
                    break;
                }
                Decision::NotYet => return Err(Halt::Failed(self.timed_out(&ruling.reason))),
                Decision::Refuse | Decision::Keep => {
                    return Err(Halt::Failed(format!("it is not updated: {}", ruling.reason)));
                }
            }
            self.announce();
            self.say(EventKind::Waiting, ruling.reason);
            sleep_until(self.deadline.min(Instant::now() + REVIEW_INTERVAL)).await;
        }
        Ok(())
    }

    /// Deletes it once the rules agree to that, as it is at that moment. False if it is not there.
    async fn start_deletion(&mut self, watch: &mut Watch<'a>, usual: Option<Cascade>) -> Result<bool, Halt> {
        let (backend, resource) = (self.backend(), self.resource);
        watch.open(self).await?;
        while let Some(live) = watch.live.clone() {
            // What a deletion would take along must not be judged from memory, so each review looks it up afresh.
            let mut judge = Judge::new(self.shared.session, &resource.target);
            let ruling = judge.review(resource, Some(&live), watch.look(self.deadline).1).await?;
            let (session, is_late) = (self.shared.session, Instant::now() >= self.deadline);
            // What a user's rule waits for, such as a snapshot, may be nothing that a simulator ever makes.
            let waits_in_vain = ruling.decision == Decision::NotYet && is_late && session.is_users_rule(&ruling.rule);
            if session.scope.on_refusal != OnRefusal::Fail && (ruling.decision == Decision::Refuse || waits_in_vain) {
                session.note_objection(&self.step.id, &Ruling { decision: Decision::Refuse, ..ruling.clone() });
                self.report(Progress::StaysMember);
                return Err(Halt::Kept(ruling.reason));
            }
            let reason = match ruling.decision {
                Decision::Delete(cascade) => {
                    self.check_foreseen(&ruling)?;
                    let deletion = Deletion { cascade: cascade.or(usual), reviewed: Some(&live) };
                    match self.request(|| backend.delete(resource, deletion)).await {
                        Err(BackendError { kind: ErrorKind::Changed, message }) => message,
                        outcome => return Ok(outcome.map(|()| true)?),
                    }
                }
                Decision::Keep => {
                    if ruling.stays_member {
                        self.report(Progress::StaysMember);
                    }
                    return Err(Halt::Kept(ruling.reason));
                }
                Decision::Refuse => return Err(Halt::Failed(format!("it cannot be deleted: {}", ruling.reason))),
                Decision::NotYet => ruling.reason,
            };
            if Instant::now() >= self.deadline {
                return Err(Halt::Failed(self.timed_out(&reason)));
            }
            self.announce();
            self.say(EventKind::Waiting, reason);
            watch.next(self, self.deadline.min(Instant::now() + REVIEW_INTERVAL), false).await?;
        }
        Ok(false)
    }

    /// A replacement goes ahead only as the user was shown it.
    fn check_foreseen(&self, ruling: &Ruling) -> Result<(), Halt> {
        let step = self.step;
        let is_shown =
            step.replaces || step.handling.recreate || step.handling.replaceable || self.shared.options.is_agreed;
        if step.action != Action::Apply || (is_shown && ruling.losses.iter().all(|loss| step.losses.contains(loss))) {
            return Ok(());
        }
        Err(Halt::Kept("the plan did not foresee that; the same command, run again, shows what it costs".into()))
    }

    async fn await_gone(&mut self, watch: &mut Watch<'a>) -> Result<(), Halt> {
        const STILL_THERE: &str = "it is still being deleted";
        while watch.live.is_some() {
            if Instant::now() >= self.deadline {
                return Err(watch.failure(self, &self.timed_out(STILL_THERE)).await);
            }
            watch.diagnose_if_due(self, STILL_THERE).await?;
            // Most deletions are over in a moment, and need no word.
            if watch.is_slow() {
                self.say(EventKind::Waiting, watch.with_causes(STILL_THERE));
            }
            watch.next(self, self.deadline, true).await?;
        }
        Ok(())
    }
}
