//! The API's URLs, and the formats of its requests and replies.

use std::time::Duration;

use futures::{StreamExt, stream};
use http::HeaderMap;
use http::header::{RETRY_AFTER, WARNING};
use http_body_util::BodyExt;
use orchestrate_core::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::timeout;

use crate::backend::api::{ApiResult, Changes, Collection, Filter, Observed, ServedKind, Status, WatchEvent};
use crate::object::text_at;

/// The server ends each watch after this long, so a longer silence means a dead connection.
pub(super) const WATCH_LENGTH: Duration = Duration::from_secs(50);
const SILENCE: Duration = Duration::from_secs(60);

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b':');

/// A path with its query. kube's own builder puts names into a path unescaped.
#[derive(Clone)]
pub(super) struct Url(String);

impl Url {
    pub(super) fn root(path: &str) -> Self {
        Self(path.into())
    }

    pub(super) fn group_version(group: &str, version: &str) -> ApiResult<Self> {
        if group.is_empty() { Self::root("/api") } else { Self::root("/apis").below(group)? }.below(version)
    }

    pub(super) fn collection(at: &Collection) -> ApiResult<Self> {
        let url = Self::group_version(&at.kind.group, &at.kind.version)?;
        match &at.namespace {
            Some(namespace) => url.below("namespaces")?.below(namespace)?.below(&at.kind.plural),
            None => url.below(&at.kind.plural),
        }
    }

    pub(super) fn object(at: &Collection, name: &str) -> ApiResult<Self> {
        Self::collection(at)?.below(name)
    }

    pub(super) fn subresource(at: &Collection, name: &str, subresource: &str) -> ApiResult<Self> {
        Self::object(at, name)?.below(subresource)
    }

    pub(super) fn logs(namespace: &str, pod: &str) -> ApiResult<Self> {
        Self::root("/api/v1/namespaces").below(namespace)?.below("pods")?.below(pod)?.below("log")
    }

    /// The server decodes a path before it routes it, so escaping would not keep such a name in its place.
    fn below(mut self, segment: &str) -> ApiResult<Self> {
        if matches!(segment, "" | "." | "..") || segment.contains(['/', '%']) {
            return Err(Status::new(400, "BadRequest", format!("{segment:?} is not a valid name")));
        }
        self.0.push('/');
        Ok(self.escaped(segment))
    }

    pub(super) fn with(mut self, key: &str, value: &str) -> Self {
        self.0.push(if self.0.contains('?') { '&' } else { '?' });
        self.0.push_str(key);
        self.0.push('=');
        self.escaped(value)
    }

    pub(super) fn with_some(self, key: &str, value: Option<&str>) -> Self {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    pub(super) fn filtered(self, filter: &Filter) -> Self {
        let term = |field: &str, value: &Option<String>| {
            let value = value.as_ref()?.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
            Some(format!("{field}={value}"))
        };
        let terms = [term("metadata.name", &filter.name), term("involvedObject.uid", &filter.about)];
        let fields = terms.into_iter().flatten().reduce(|all, term| format!("{all},{term}"));
        self.with_some("fieldSelector", fields.as_deref()).with_some("labelSelector", filter.labels.as_deref())
    }

    fn escaped(mut self, text: &str) -> Self {
        self.0.extend(utf8_percent_encode(text, RESERVED));
        self
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

/// JSON that is also YAML, which is how the server reads an apply: YAML forbids some characters that JSON
/// leaves bare, and folds others as line breaks.
pub(super) fn encode(value: &Value) -> String {
    let is_unsafe =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    let text = value.to_string();
    if !text.contains(is_unsafe) {
        return text;
    }
    text.chars().map(|c| if is_unsafe(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() }).collect()
}

pub(super) fn decode(bytes: &[u8]) -> ApiResult<Value> {
    match serde_json::from_slice(bytes) {
        Ok(object @ Value::Object(_)) => Ok(object),
        _ => Err(Status::new(0, "", "the server's reply is not a Kubernetes object")),
    }
}

/// The items of a list leave out their type.
pub(super) fn typed(mut item: Value, kind: &ServedKind) -> Body {
    if let Value::Object(fields) = &mut item {
        fields.entry("apiVersion").or_insert_with(|| kind.api_version().into());
        fields.entry("kind").or_insert_with(|| kind.kind.as_str().into());
    }
    Body::new(item)
}

pub(super) fn warnings(headers: &HeaderMap) -> Vec<String> {
    let texts = headers.get_all(WARNING).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
    texts.filter_map(|text| serde_json::from_str(text.strip_prefix("299 - ")?).ok()).collect()
}

pub(super) fn refusal(head: &http::response::Parts, body: &[u8]) -> Status {
    let status = decode(body).ok().filter(|body| body["kind"] == "Status").map(|body| status_of(&body));
    let status = status.unwrap_or_else(|| {
        let text: String = String::from_utf8_lossy(body).lines().next().unwrap_or_default().chars().take(200).collect();
        Status::new(0, "", format!("the server answered {}: {text}", head.status))
    });
    let seconds = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u32>().ok());
    let retry_after = seconds.map(|seconds| Duration::from_secs(seconds.into())).or(status.retry_after);
    Status { code: head.status.as_u16(), retry_after, ..status }
}

fn status_of(status: &Value) -> Status {
    let kube::core::Status { code, reason, message, details, .. } =
        Deserialize::deserialize(status).unwrap_or_default();
    let (causes, seconds) = details.map(|details| (details.causes, details.retry_after_seconds)).unwrap_or_default();
    let retry_after = (seconds > 0).then(|| Duration::from_secs(seconds.min(3600).into()));
    Status { code: if code == 0 { 500 } else { code }, reason, message, causes, retry_after }
}

/// The events of a watch, one to a line. A broken connection simply ends them.
pub(super) fn changes(body: kube::client::Body) -> Changes {
    let events = stream::unfold((body, Vec::new()), |(mut body, mut pending)| async move {
        let data = timeout(SILENCE, body.frame()).await.ok()??.ok()?.into_data().unwrap_or_default();
        let mut events = Vec::new();
        for piece in data.split_inclusive(|&byte| byte == b'\n') {
            pending.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                events.push(event(&std::mem::take(&mut pending)));
            }
        }
        Some((stream::iter(events), (body, pending)))
    });
    events.flatten().boxed()
}

fn event(line: &[u8]) -> ApiResult<WatchEvent> {
    let mut event = decode(line)?;
    let object = event["object"].take();
    let version = text_at(&object, "/metadata/resourceVersion").to_owned();
    let change = match text_at(&event, "/type") {
        "ADDED" | "MODIFIED" => Observed::Present(Body::new(object)),
        "DELETED" => Observed::Deleted(Body::new(object)),
        "BOOKMARK" => Observed::Bookmark,
        _ => return Err(status_of(&object)),
    };
    Ok(WatchEvent { version, change })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_name_cannot_leave_its_place_in_the_url() {
        assert_eq!(Url::logs("a", "b?c#d e").unwrap().as_str(), "/api/v1/namespaces/a/pods/b%3Fc%23d%20e/log");
        for name in ["", "..", "a/exec", "a%2Fexec"] {
            assert!(Url::logs("a", name).is_err(), "{name}");
        }
    }

    #[test]
    fn characters_that_yaml_would_fold_are_escaped() {
        assert_eq!(encode(&json!("é\u{85}\u{2028}")), "\"é\\u0085\\u2028\"");
    }
}
