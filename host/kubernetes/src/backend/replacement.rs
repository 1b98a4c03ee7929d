//! Finds out whether an object that cannot be updated could be created anew.
//!
//! A refusal's words differ between servers and prove nothing. The evidence is a dry run of the creation: validation
//! and admission both come before the server notices that the name is taken.

use orchestrate_core::backend::{BackendError, ErrorKind};
use serde_json::Value;

use super::api::{ApiResult, Status, WriteOptions};
use super::metadata::set_meta;
use super::refusal::OVER_QUOTA;
use super::write::Update;

impl Update<'_> {
    /// The error for a refused update. Only one that a replacement would get past is [`ErrorKind::Immutable`].
    pub(super) async fn explain(&self, refusal: Status) -> BackendError {
        if self.live.is_none() || !refusal.may_concern_only_updates() {
            return self.cluster.explain(self.resource, refusal);
        }
        let message = refusal.brief();
        match self.try_creation().await {
            Ok(()) => BackendError { kind: ErrorKind::Immutable, message },
            Err(status) => match self.cluster.explain(self.resource, status) {
                error if message.contains(&error.message) => error,
                error => BackendError { message: format!("{message}; a new one is refused too: {error}"), ..error },
            },
        }
    }

    /// The new object with the server's defaults, which only a dry run under a free name can show.
    pub(super) async fn as_created(&self) -> Option<Value> {
        let (mut twin, options) = (self.manifest_over(None), WriteOptions { force: false, dry_run: true });
        set_meta(&mut twin, "name", &format!("{}-new", self.name));
        let mut object = self.cluster.server.api.create(&self.at, &twin, options).await.ok()?.object.value().clone();
        set_meta(&mut object, "name", &self.name);
        Some(object)
    }

    pub(super) async fn try_creation(&self) -> ApiResult<()> {
        let (object, options) = (self.manifest_over(None), WriteOptions { force: false, dry_run: true });
        match self.cluster.server.api.create(&self.at, &object, options).await {
            Err(status) if status.reason == "AlreadyExists" || lacks_only_the_old_place(&status) => Ok(()),
            other => other.map(drop),
        }
    }
}

/// A quota is asked last, and counts the old object too. Whether other amounts will fit is not known.
fn lacks_only_the_old_place(status: &Status) -> bool {
    let excess = status.message.split_once(OVER_QUOTA).and_then(|(_, rest)| rest.split_once("requested: "));
    let Some((requested, _)) = excess.and_then(|(_, rest)| rest.split_once(", used: ")) else { return false };
    let is_count = |name: &str| name.starts_with("count/") || (name.ends_with('s') && !name.contains('.'));
    requested.split(',').all(|amount| amount.strip_suffix("=1").is_some_and(is_count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_quota_is_excused_only_where_it_counts_objects() {
        let excused = |requested: &str| {
            let message = format!(
                "jobs.batch \"a\" is forbidden: exceeded quota: q, requested: {requested}, used: x=2, limited: x=2"
            );
            lacks_only_the_old_place(&Status::new(403, "Forbidden", message))
        };
        assert!(excused("count/jobs.batch=1") && excused("count/pods=1,pods=1"));
        assert!(!excused("cpu=1") && !excused("pods=1,requests.cpu=1") && !excused("services.nodeports=1"));
    }
}
