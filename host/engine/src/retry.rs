//! Trying again after a backend's passing fault.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use orchestrate_core::backend::{BackendError, BackendResult, ErrorKind};
use tokio::time::{Instant, sleep};

/// Most refusals for being early heal within a second, and no pause should hide a recovery for long.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// For requests that have no step's deadline over them. It is a time and not a count, since a backend may try
/// for as long by itself before it reports a fault.
const PATIENCE: Duration = Duration::from_secs(30);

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
    let (mut backoff, mut first_failure) = (Backoff::new(), None);
    loop {
        match request().await {
            Err(error) if first_failure.get_or_insert_with(Instant::now).elapsed() < PATIENCE => {
                tracing::debug!("a request failed: {error}");
                sleep(backoff.after(&error).ok_or(error)?).await;
            }
            outcome => return outcome,
        }
    }
}

/// Sorts a watch's item into a value, the message of a passing fault, or a final error.
pub(crate) fn classify<T>(item: Option<BackendResult<T>>) -> BackendResult<Result<T, String>> {
    match item {
        Some(Ok(value)) => Ok(Ok(value)),
        Some(Err(BackendError { kind: ErrorKind::Retry(_), message })) => Ok(Err(message)),
        Some(Err(error)) => Err(error),
        None => Err(BackendError::fatal("the backend stopped reporting changes")),
    }
}

/// The next item of a watch that is no passing fault.
pub(crate) async fn next_update<T>(stream: &mut BoxStream<'static, BackendResult<T>>) -> BackendResult<T> {
    loop {
        match classify(stream.next().await)? {
            Ok(item) => return Ok(item),
            Err(passing) => tracing::debug!("a watch failed: {passing}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_backend_that_has_been_patient_itself_is_not_asked_again_and_again() {
        for (own_patience, expected_attempts) in [(Duration::ZERO, 12), (PATIENCE, 2)] {
            let mut attempts = 0;
            let outcome = patiently(|| {
                attempts += 1;
                async move {
                    sleep(own_patience).await;
                    BackendResult::<()>::Err(BackendError::retry("down"))
                }
            });
            assert_eq!((outcome.await.unwrap_err().message.as_str(), attempts), ("down", expected_attempts));
        }
    }
}
