//! Requests that start work which a backend does not start by itself.

use serde_json::json;

use crate::{Extension, Treatment, Value, Verdict};

/// A write beside the apply of a resource, within its API group and its namespace. See [`Verdict::request`].
#[derive(Clone, Debug, PartialEq)]
pub struct Request(Value);

impl Request {
    /// Posts `body` to a subresource of the subject.
    pub fn post(subresource: &str, body: Value) -> Self {
        Self(json!({"to": {"post": {"subresource": subresource}}, "body": body}))
    }

    /// Creates an object of `kind`.
    pub fn create(kind: &str, body: Value) -> Self {
        Self(json!({"to": {"create": {"kind": kind}}, "body": body}))
    }
}

impl Verdict {
    /// Has the host send `request`, tell the user `note`, and ask again. A step sends the same request only once,
    /// so the verdict itself must say what holds if that changes nothing.
    ///
    /// It is sent only where [`Observation::may_request`](crate::Observation::may_request) holds.
    pub fn request(mut self, Request(mut request): Request, note: impl Into<String>) -> Self {
        request["note"] = note.into().into();
        self.extensions.push(Extension::new("request", request));
        self
    }
}

impl Treatment {
    /// A verdict on it may carry a [`Request`]. It is then assessed even in a run that does not wait.
    pub fn may_request() -> Self {
        Self::Other(Extension::new("may-request", true))
    }
}
