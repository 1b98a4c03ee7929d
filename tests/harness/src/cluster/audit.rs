//! Reads what the API server recorded of each request.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use jiff::Timestamp;
use serde_json::Value;

use super::api::text;

#[derive(Clone, Debug)]
pub struct Request {
    pub user: String,
    /// `get`, `list`, `watch`, `create`, `update`, `patch`, `delete` or `deletecollection`.
    pub verb: String,
    /// The plural, such as `deployments`. Empty for discovery.
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    pub uri: String,
    pub code: u16,
    /// Why the server refused it.
    pub message: String,
    /// The stand-in webhooks that were called and allowed it.
    pub admitted_by: Vec<String>,
    pub received: Timestamp,
    pub answered: Timestamp,
}

impl Request {
    /// Whether it asked to change something. Dry runs and questions about rights do not.
    pub fn is_write(&self) -> bool {
        matches!(self.verb.as_str(), "create" | "update" | "patch" | "delete" | "deletecollection")
            && !self.uri.contains("dryRun=")
            && !self.resource.ends_with("reviews")
    }

    /// Whether the server turned it down. Not finding what one reads or deletes is an answer, not a refusal.
    /// So is the news that a controller has just changed the version on which a write was conditional.
    pub fn is_refused(&self) -> bool {
        // A deletion that loses a race with another one is told so by the server's storage.
        let is_outdated = self.code == 409
            && ["been modified", "StorageError: invalid object"].iter().any(|it| self.message.contains(it));
        // The server records a read that its client gave up on as a failure of the aggregated server.
        let is_abandoned = self.code == 503
            && matches!(self.verb.as_str(), "get" | "list" | "watch")
            && self.uri.contains(".openshift.io/");
        let is_absent = self.code == 404 && matches!(self.verb.as_str(), "get" | "delete");
        self.code >= 400 && !is_outdated && !is_abandoned && !is_absent
    }

    fn from_event(event: &Value) -> Self {
        let field = |pointer| event.pointer(pointer).map(text).unwrap_or_default().to_owned();
        let annotations = event["annotations"].as_object().into_iter().flatten();
        Self {
            user: field("/user/username"),
            verb: field("/verb"),
            resource: field("/objectRef/resource"),
            subresource: field("/objectRef/subresource"),
            namespace: field("/objectRef/namespace"),
            name: field("/objectRef/name"),
            uri: field("/requestURI"),
            code: event["responseStatus"]["code"].as_u64().unwrap_or_default() as u16,
            message: field("/responseStatus/message"),
            admitted_by: annotations.filter_map(|(key, _)| Some(key.strip_suffix("/admitted")?.to_owned())).collect(),
            received: field("/requestReceivedTimestamp").parse().unwrap_or_default(),
            answered: field("/stageTimestamp").parse().unwrap_or_default(),
        }
    }
}

pub(super) fn length(control_plane: &Path) -> u64 {
    std::fs::metadata(control_plane.join("audit.log")).map_or(0, |file| file.len())
}

/// The requests logged after `offset` that mention `mark` anywhere, in the order of arrival.
pub(super) fn read(control_plane: &Path, offset: u64, mark: &str) -> Vec<Request> {
    let mut bytes = Vec::new();
    if let Ok(mut log) = File::open(control_plane.join("audit.log")) {
        log.seek(SeekFrom::Start(offset)).and_then(|_| log.read_to_end(&mut bytes)).expect("a readable audit log");
    }
    let mut requests: Vec<_> = String::from_utf8_lossy(&bytes)
        .lines()
        .filter(|line| line.contains(mark))
        .filter_map(|line| line.parse::<Value>().ok())
        // A watch is logged when it starts and again when it ends.
        .filter(|event| (event["verb"] == "watch") == (event["stage"] == "ResponseStarted"))
        .map(|event| Request::from_event(&event))
        .collect();
    requests.sort_by_key(|request| request.received);
    requests
}
