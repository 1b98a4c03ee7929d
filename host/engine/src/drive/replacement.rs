//! Deletes a resource and creates it again, where it is to run anew or cannot be updated in place.

use orchestrate_core::Body;
use orchestrate_core::backend::{BackendError, ErrorKind, Ownership, Written};
use tokio::time::Instant;

use super::task::{Halt, Task};
use super::watch::Watch;
use crate::planning::updates;

/// The time for putting the old one back, which the step gets even if its own is up.
const RESTORE_LIMIT: std::time::Duration = std::time::Duration::from_secs(60);

impl Task<'_> {
    pub async fn write_or_replace(&mut self) -> Result<Written, Halt> {
        let (backend, resource, handling) = (self.backend(), self.resource, &self.step.handling);
        if handling.recreate && (resource.live.is_some() || self.step.has_twin) {
            // The old one is of more use than none at all.
            let is_acceptable =
                || async { backend.preview(resource, handling).await?.rejection.map_or(Ok(()), |it| Err(it.error)) };
            self.request(is_acceptable).await?;
            self.make_way().await?;
        }
        self.await_leave_to_update().await?;
        match self.write().await {
            Err(BackendError { kind: ErrorKind::Immutable, message }) => match handling.ownership {
                Ownership::Foreign => {
                    Err(Halt::Failed(format!("{message}; what another tool manages is not replaced")))
                }
                _ if updates::may_replace(self.shared.session, self.step) => self.replace().await,
                _ if message.contains("--recreate") => Err(Halt::Failed(message)),
                _ => Err(Halt::Failed(format!("{message}; --recreate deletes it and creates it again"))),
            },
            written => Ok(written?),
        }
    }

    /// A dry run does not show every refusal: it allocates no address, for one.
    async fn replace(&mut self) -> Result<Written, Halt> {
        let mut watch = Watch::new(self);
        if self.step.is_restorable {
            watch.open(self).await?;
        }
        self.make_way().await?;
        let error = match self.write().await {
            Ok(written) => return Ok(written),
            Err(error) => error,
        };
        let fate = match &watch.live {
            Some(old) => self.restore(old).await,
            None => "the old one was deleted, and is not put back".into(),
        };
        Err(Halt::Failed(format!("the new one is refused: {error}; {fate}")))
    }

    async fn restore(&mut self, old: &Body) -> String {
        let (backend, resource) = (self.backend(), self.resource);
        self.deadline = Instant::now() + RESTORE_LIMIT;
        match self.request(|| backend.restore(resource, old)).await {
            Ok(()) => "the old one was deleted, and has been put back".into(),
            Err(error) => format!("the old one was deleted, and could not be put back: {error}"),
        }
    }
}
