//! What is done to an application as a whole: locking it, and dropping its record.

use orchestrate_core::Problem;
use orchestrate_core::backend::{Backend, ErrorKind};

use crate::retry::patiently;

pub(crate) async fn lock(backend: &dyn Backend, application: Option<&str>) -> Result<(), Problem> {
    patiently(|| backend.lock(application)).await.map_err(|error| Problem {
        is_locked_out: error.kind == ErrorKind::Locked,
        ..Problem::error(format!("cannot begin on {}: {error}", backend.describe()))
    })
}

/// A lock that cannot be released is only a warning, since it expires.
pub async fn unlock(backend: &dyn Backend) -> Option<Problem> {
    let error = patiently(|| backend.unlock()).await.err()?;
    Some(Problem::warning(format!("the lock on {} is left to expire: {error}", backend.describe())))
}

/// Drops the application's record and leaves its members, whose number it returns if there was one.
pub async fn forget(backend: &dyn Backend, application: &str) -> Result<Option<usize>, Problem> {
    lock(backend, Some(application)).await?;
    let forgotten = patiently(|| backend.forget(application)).await;
    unlock(backend).await;
    forgotten.map_err(|error| Problem::error(format!("cannot update the records on {}: {error}", backend.describe())))
}
