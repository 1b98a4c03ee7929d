//! Deletes a resource and waits until it is gone.

use std::time::Duration;

use orchestrate_core::EventKind;
use orchestrate_core::backend::{BackendError, BackendResult};
use orchestrate_core::directives::Directives;
use orchestrate_core::rules::{Cascade, Decision, Ruling};
use tokio::time::{Instant, timeout_at};

use super::task::{Halt, Task};
use super::watch::Watch;
use crate::consult::Counsel;
use crate::retry::{next_sound, patiently};
use crate::verdicts::decision_of;

/// How often a deletion that was put off is reviewed when nothing that is watched changes.
const REVIEW_INTERVAL: Duration = Duration::from_secs(2);

impl<'a> Task<'a> {
    pub async fn delete(&mut self) -> Result<(), Halt> {
        let mut watch = Watch::new(self);
        watch.open(self).await?;
        let Some(cascade) = self.await_consent(&mut watch).await? else {
            self.announce();
            let owner = self.step.after.iter().find(|link| link.cascades && self.resource.live.is_some());
            let message = match owner {
                Some(link) => format!("it went with {}", self.shared.plan.steps[link.step].id),
                None if self.resource.live.is_some() => "it has gone meanwhile".into(),
                None => "it was not there".into(),
            };
            self.say(EventKind::Gone, message);
            return Ok(());
        };
        let (backend, resource) = (self.backend(), self.resource);
        self.request(|| backend.delete(resource, cascade)).await?;
        self.say(EventKind::Accepted, "deleting".into());
        if !self.shared.options.no_wait || !self.awaited.is_empty() {
            self.await_gone(&mut watch).await?;
            self.say(EventKind::Gone, String::new());
        }
        Ok(())
    }

    /// Deletes the live resource, so that it can be created again.
    pub async fn make_way(&mut self) -> Result<(), Halt> {
        let mut watch = Watch::new(self);
        watch.open(self).await?;
        let (backend, resource) = (self.backend(), self.resource);
        self.request(|| backend.delete(resource, Some(Cascade::Foreground))).await?;
        self.say(EventKind::Waiting, "the old one is being deleted, to be created again".into());
        self.await_gone(&mut watch).await
    }

    /// Replacing is deleting, so what is kept is not replaced.
    pub async fn check_replaceable(&mut self) -> Result<(), Halt> {
        let refusal =
            |reason: &str| Halt::Failed(format!("it cannot be updated in place, and is not replaced: {reason}"));
        if Directives::of(self.resource, &mut Vec::new()).keep {
            return Err(refusal("it is marked to be kept"));
        }
        let mut watch = Watch::new(self);
        watch.open(self).await?;
        match self.await_consent(&mut watch).await {
            Err(Halt::Kept(reason)) => Err(refusal(&reason)),
            consent => consent.map(drop),
        }
    }

    /// The run is over by now, so this takes no slot and reports nothing.
    pub async fn remove_hook(&self) -> BackendResult<()> {
        let backend = self.backend();
        let mut updates = backend.watch(self.resource);
        patiently(|| backend.delete(self.resource, Some(Cascade::Background))).await?;
        let gone = async {
            while next_sound(&mut updates).await?.is_some() {}
            Ok(())
        };
        let stuck = || BackendError::fatal(self.timed_out("it is still there"));
        timeout_at(self.deadline, gone).await.map_err(|_| stuck())?
    }

    /// How the rules want it deleted, once they do. None if it is not there.
    async fn await_consent(&mut self, watch: &mut Watch<'a>) -> Result<Option<Option<Cascade>>, Halt> {
        while watch.live.is_some() {
            let ruling = self.review(watch).await?;
            let decision = decision_of(ruling.as_ref());
            let reason = ruling.map(|ruling| ruling.reason).unwrap_or_default();
            match decision {
                Decision::Delete(cascade) => return Ok(Some(cascade)),
                Decision::Keep => return Err(Halt::Kept(reason)),
                Decision::Refuse => return Err(Halt::Failed(format!("it cannot be deleted: {reason}"))),
                Decision::NotYet if Instant::now() >= self.deadline => {
                    return Err(Halt::Failed(self.timed_out(&reason)));
                }
                Decision::NotYet => {
                    self.announce();
                    self.say(EventKind::Waiting, reason);
                    watch.next(self, self.deadline.min(Instant::now() + REVIEW_INTERVAL), false).await?;
                }
            }
        }
        Ok(None)
    }

    /// Each review looks its queries up afresh: what a deletion would take along must not be judged from memory.
    async fn review(&self, watch: &mut Watch<'a>) -> Result<Option<Ruling>, Halt> {
        let mut counsel = Counsel::new(self.shared.session, &self.resource.target);
        Ok(counsel.review(watch.look(self.deadline).1).await?)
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
