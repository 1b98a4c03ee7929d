//! Sends the requests by which rules start what a backend does not start by itself.

use std::time::Duration;

use orchestrate_core::EventKind;
use orchestrate_core::backend::{BackendError, ErrorKind};
use orchestrate_core::rules::{Verdict, WorkRequest};
use tokio::time::{Instant, sleep, timeout_at};

use super::task::{Halt, Task};
use super::watch::Watch;

/// A rule that asks for one thing after another must not keep a backend busy.
const MOST_REQUESTS: usize = 64;

/// Long enough for a request whose reply was lost to show in its subject.
const PAUSE: Duration = Duration::from_secs(1);

/// What one step has sent, with the refusal of each that had one.
#[derive(Default)]
pub(super) struct Sent(Vec<(WorkRequest, Option<BackendError>)>);

impl<'a> Task<'a> {
    /// Sends the verdict's request unless that has been done, and says whether the resource is to be judged again.
    ///
    /// A request may not be safe to repeat, and a refusal may mean that somebody else was quicker. So either counts
    /// only if the rule asks for the same again, once it has seen the resource as it is afterwards.
    pub async fn start_work(
        &mut self,
        verdict: &Verdict,
        sent: &mut Sent,
        watch: &mut Watch<'a>,
    ) -> Result<bool, Halt> {
        let Some(request) = verdict.request.as_ref().filter(|_| self.step.handling.may_request) else {
            return Ok(false);
        };
        let failure = |error: &str| Halt::Failed(format!("{}; {} has failed: {error}", verdict.reason, request.note));
        match sent.0.iter().position(|(earlier, _)| (&earlier.to, &earlier.body) == (&request.to, &request.body)) {
            Some(at) => match &sent.0[at].1 {
                None => return Ok(false),
                Some(error) if !matches!(error.kind, ErrorKind::Retry(_)) => return Err(failure(&error.message)),
                Some(error) if Instant::now() >= self.deadline => return Err(failure(&self.timed_out(&error.message))),
                Some(_) => drop(sent.0.remove(at)),
            },
            None if sent.0.len() == MOST_REQUESTS => return Err(failure("its rule has made too many requests")),
            None => {}
        }
        self.say(EventKind::Waiting, request.note.clone());
        let slot = self.shared.slots.take(self.urgency).await;
        let reply = timeout_at(self.deadline, self.backend().request(self.resource, request)).await;
        drop(slot);
        let error = reply.map_err(|_| failure(&self.timed_out("the backend did not answer")))?.err();
        watch.open(self).await?;
        if let Some(BackendError { kind: ErrorKind::Retry(after), message }) = &error {
            self.say(EventKind::Retrying, message.clone());
            sleep(after.unwrap_or_default()).await;
            watch.next(self, Instant::now() + PAUSE, false).await?;
        }
        sent.0.push((request.clone(), error));
        Ok(true)
    }
}
