//! The API server's verbs. A real cluster and the simulator both answer them.
//!
//! Each call is one request, with no retry. Every object that comes back has its `apiVersion` and `kind`.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::stream::BoxStream;
pub(crate) use kube::core::response::StatusCause as Cause;
use orchestrate_core::Body;
use orchestrate_core::rules::{Cascade, LogSource};
use serde_json::Value;

#[async_trait]
pub(crate) trait Api: Send + Sync {
    async fn discover(&self) -> ApiResult<Arc<Discovery>>;

    async fn get(&self, at: &Collection, name: &str) -> ApiResult<Body>;

    /// At most `limit` objects, or all of them.
    async fn list(&self, at: &Collection, filter: &Filter, limit: Option<usize>) -> ApiResult<Listing>;

    /// The changes after `version`, which is that of a listing or of an earlier event. It may end at any time.
    async fn watch(&self, at: &Collection, filter: &Filter, version: &str) -> ApiResult<Changes>;

    /// Server-side apply.
    async fn apply(&self, at: &Collection, name: &str, object: &Value, options: WriteOptions) -> ApiResult<Stored>;

    async fn create(&self, at: &Collection, object: &Value, options: WriteOptions) -> ApiResult<Stored>;

    /// A JSON merge patch. A `metadata.resourceVersion` in it is a precondition.
    async fn patch(&self, at: &Collection, name: &str, patch: &Value) -> ApiResult<Body>;

    /// A JSON patch. To set `metadata.resourceVersion` is to make it a precondition.
    async fn edit(&self, at: &Collection, name: &str, edits: &[Value], options: WriteOptions) -> ApiResult<Stored>;

    /// Posts to a subresource of an object.
    async fn post(&self, at: &Collection, name: &str, subresource: &str, body: &Value) -> ApiResult<()>;

    /// Starts a deletion, and returns the object if it lingers.
    async fn delete(&self, at: &Collection, name: &str, options: &DeleteOptions) -> ApiResult<Option<Body>>;

    /// A dry run of a deletion, which a server that has no users or policies always allows.
    async fn try_deletion(&self, _at: &Collection, _name: &str) -> ApiResult<()> {
        Ok(())
    }

    async fn logs(&self, source: &LogSource, lines: usize) -> ApiResult<String>;
}

pub(crate) type ApiResult<T> = Result<T, Status>;
pub(crate) type Changes = BoxStream<'static, ApiResult<WatchEvent>>;

/// What a server serves.
#[derive(Debug, Default)]
pub(crate) struct Discovery {
    /// One entry for each version of each kind, a group's preferred version first.
    pub(crate) kinds: Vec<Arc<ServedKind>>,
    /// Groups that are registered, and whose server does not answer.
    pub(crate) stale_groups: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ServedKind {
    pub(crate) group: String,
    pub(crate) version: String,
    pub(crate) kind: String,
    pub(crate) plural: String,
    pub(crate) namespaced: bool,
    /// It is stored, so it can be listed and deleted, unlike a review or a request.
    pub(crate) stored: bool,
    pub(crate) watched: bool,
}

impl ServedKind {
    pub(crate) fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }
}

/// The objects of one kind in one place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Collection {
    pub(crate) kind: Arc<ServedKind>,
    /// None for a cluster-scoped kind, or for all namespaces.
    pub(crate) namespace: Option<String>,
}

/// All that is given must match.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Filter {
    pub(crate) name: Option<String>,
    /// A label selector.
    pub(crate) labels: Option<String>,
    /// For events: the uid of the object that they are about.
    pub(crate) about: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Listing {
    pub(crate) items: Vec<Body>,
    /// Where a watch goes on from.
    pub(crate) version: String,
    /// The limit left some out.
    pub(crate) truncated: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct WatchEvent {
    /// Where another watch goes on from.
    pub(crate) version: String,
    pub(crate) change: Observed,
}

#[derive(Clone, Debug)]
pub(crate) enum Observed {
    /// It was added or modified.
    Present(Body),
    /// It is gone, and this was its last state.
    Deleted(Body),
    Bookmark,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct WriteOptions {
    /// Take fields from other managers.
    pub(crate) force: bool,
    pub(crate) dry_run: bool,
}

#[derive(Debug)]
pub(crate) struct Stored {
    pub(crate) object: Body,
    pub(crate) created: bool,
    pub(crate) warnings: Vec<String>,
}

impl Stored {
    /// An object that was there before.
    pub(super) fn found(object: Body) -> Self {
        Self { object, created: false, warnings: Vec::new() }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct DeleteOptions {
    pub(crate) cascade: Cascade,
    /// The answer is 409 when the object has another uid.
    pub(crate) uid: Option<String>,
    /// The answer is 409 when the object has another resource version.
    pub(crate) version: Option<String>,
}

/// Reasons for which no reply came. With neither, the connection broke.
pub(super) const TIMEOUT: &str = "Timeout";
pub(super) const UNREACHABLE: &str = "Unreachable";

/// A refusal, in the terms of the API's own `Status`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Status {
    /// The HTTP status, or 0 when no reply came.
    pub(crate) code: u16,
    /// Such as `AlreadyExists`. Empty when the reply was no `Status`, like the 404 for an unknown kind.
    pub(crate) reason: String,
    pub(crate) message: String,
    pub(crate) causes: Vec<Cause>,
    pub(crate) retry_after: Option<Duration>,
}

impl Status {
    pub(crate) fn new(code: u16, reason: &str, message: impl Into<String>) -> Self {
        Self { code, reason: reason.into(), message: message.into(), ..Self::default() }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
