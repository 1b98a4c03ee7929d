//! Trying again after a backend's passing fault.

use std::time::Duration;

use orchestrate_core::backend::{BackendError, BackendResult, ErrorKind};

/// Most refusals for being early heal within a second, and no pause should hide a recovery for long.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// About half a minute in all, for reads that have no step's deadline over them.
const MOST_PAUSES: usize = 10;

pub(crate) struct Backoff(Duration);

impl Backoff {
    pub fn new() -> Self {
        Self(FIRST_PAUSE)
    }

    /// How long to pause after `error`, or None if trying again will not help.
    pub fn after(&mut self, error: &BackendError) -> Option<Duration> {
        let ErrorKind::Retry(asked) = error.kind else { return None };
        let pause = self.0.max(asked.unwrap_or_default());
        self.0 = (2 * self.0).min(LONGEST_PAUSE);
        Some(pause)
    }
}

pub(crate) async fn patiently<T, F: Future<Output = BackendResult<T>>>(
    mut request: impl FnMut() -> F,
) -> BackendResult<T> {
    let mut backoff = Backoff::new();
    for _ in 0..MOST_PAUSES {
        match request().await {
            Err(error) => {
                tracing::debug!("a request failed: {error}");
                tokio::time::sleep(backoff.after(&error).ok_or(error)?).await;
            }
            done => return done,
        }
    }
    request().await
}
