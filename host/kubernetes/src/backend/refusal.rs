//! Sorts a server's refusals by whether waiting can help.
//!
//! The status code alone does not say: a bad manifest can be a 500, and a missing account a 403.

use std::time::Duration;

use orchestrate_core::Resource;
use orchestrate_core::backend::{BackendError, ErrorKind};
use tokio::time::{Instant, sleep};

use super::api::{ApiResult, Cause, Status};

/// How long a request that no step would retry is tried again.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum RefusalKind<'a> {
    /// A fault of the network or the server, or a controller that has yet to catch up.
    Passing,
    /// It needs an object that is not there.
    Missing {
        kind: &'static str,
        name: &'a str,
    },
    Unserved,
    /// Other managers own some of the fields.
    Conflict,
    /// The user lacks the right.
    Denied,
    Final,
}

/// What admission says of a missing object, up to the name, with that object's kind.
const MISSING: [(&str, &str); 8] = [
    ("namespaces \"", "Namespace"),
    ("unable to create new content in namespace ", "Namespace"),
    ("serviceaccount \"", "ServiceAccount"),
    ("no PriorityClass with name ", "PriorityClass"),
    ("RuntimeClass \"", "RuntimeClass"),
    ("clusterroles.rbac.authorization.k8s.io \"", "ClusterRole"),
    ("roles.rbac.authorization.k8s.io \"", "Role"),
    ("rolebindings.rbac.authorization.k8s.io \"", "RoleBinding"),
];

pub(super) const OVER_QUOTA: &str = "exceeded quota: ";
const CONVERSION: &str = "conversion webhook for";

const EARLY: [&str; 8] = [
    "failed calling webhook",
    CONVERSION,
    "status unknown for quota",
    "not yet ready to handle request",
    "custom resource definition is terminating",
    "no params found for policy binding",
    "unable to find annotation openshift.io/sa.scc",
    "caches not synchronized",
];

const MALFORMED: [&str; 7] = [
    "failed to create typed",
    "failed to convert",
    "unable to convert",
    "error decoding",
    "cannot unmarshal",
    "request is too large",
    "larger than max",
];

/// How a webhook and an admission policy say no.
const DENIED: [&str; 2] = ["denied the request", "denied request"];

impl Status {
    pub(super) fn sorted(&self) -> RefusalKind<'_> {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| self.message.contains(phrase));
        if says(&["denied the request"]) {
            return RefusalKind::Final;
        }
        match self.code {
            _ if says(&EARLY) => RefusalKind::Passing,
            403 if says(&[" cannot "]) && says(&["User \""]) => RefusalKind::Denied,
            403 => self.missing().unwrap_or(RefusalKind::Final),
            404 => self.missing().unwrap_or(RefusalKind::Unserved),
            409 if self.causes.iter().any(|cause| cause.reason == "FieldManagerConflict") => RefusalKind::Conflict,
            500 if says(&MALFORMED) => RefusalKind::Final,
            0 | 408..=410 | 429 | 500 | 502.. => RefusalKind::Passing,
            _ => RefusalKind::Final,
        }
    }

    /// An apply of a binding whose role is missing is told that a binding was not found.
    pub(super) fn sorted_for<'a>(&'a self, resource: &'a Resource) -> RefusalKind<'a> {
        match (self.sorted(), &resource.desired) {
            (RefusalKind::Missing { kind: "RoleBinding", .. }, Some(binding)) => {
                let role = &binding.value()["roleRef"];
                let kind = if role["kind"] == "Role" { "Role" } else { "ClusterRole" };
                RefusalKind::Missing { kind, name: role["name"].as_str().unwrap_or_default() }
            }
            (sorted, _) => sorted,
        }
    }

    /// Whether something that has a say in the request is not up yet.
    pub(super) fn is_early(&self) -> bool {
        EARLY.iter().any(|phrase| self.message.contains(phrase))
    }

    pub(super) fn is_conversion_down(&self) -> bool {
        self.message.contains(CONVERSION)
    }

    /// The ports or addresses that other objects hold, where nothing else is wrong.
    pub(super) fn allocated_values(&self) -> Vec<String> {
        let value = |cause: &Cause| {
            let (value, verdict) = cause.message.strip_prefix("Invalid value: ")?.split_once(": ")?;
            verdict.contains("already allocated").then(|| value.to_owned())
        };
        self.causes.iter().map(value).collect::<Option<_>>().unwrap_or_default()
    }

    fn missing(&self) -> Option<RefusalKind<'_>> {
        if !["not found", "was found", "being terminated"].iter().any(|phrase| self.message.contains(phrase)) {
            return None;
        }
        MISSING.iter().find_map(|&(lead, kind)| {
            let name = self.message.split_once(lead)?.1.split(['"', ' ']).next()?;
            Some(RefusalKind::Missing { kind, name })
        })
    }

    /// Whether it is worth asking if a new object would be accepted. A policy that merely forbids the update, as
    /// in a change freeze, is not to be got round by a replacement.
    pub(super) fn may_concern_only_updates(&self) -> bool {
        let says = |phrase: &str| self.message.contains(phrase);
        self.sorted() == RefusalKind::Final
            && if DENIED.into_iter().any(says) { says("immutable") } else { self.code == 422 }
    }

    /// The server's words, without the dump of a whole field that some refusals hold.
    pub(super) fn brief(&self) -> String {
        const LONGEST: usize = 300;
        let is_short = |text: &str| text.len() <= LONGEST && !text.contains('\n');
        let is_policy = DENIED.iter().any(|phrase| self.message.contains(phrase));
        if self.code != 422 || is_policy || self.causes.iter().all(|cause| is_short(&cause.message)) {
            return self.message.clone();
        }
        let causes = self.causes.iter().map(|cause| {
            let line = cause.message.lines().next().unwrap_or_default();
            format!("{}: {}", cause.field, line.rsplit_once("}: ").map_or(line, |parts| parts.1))
        });
        causes.collect::<Vec<_>>().join("; ")
    }
}

impl From<Status> for BackendError {
    fn from(status: Status) -> Self {
        let kind = match status.sorted() {
            RefusalKind::Passing | RefusalKind::Unserved => ErrorKind::Retry(status.retry_after),
            RefusalKind::Missing { .. } | RefusalKind::Conflict | RefusalKind::Denied | RefusalKind::Final => {
                ErrorKind::Final
            }
        };
        Self { kind, message: status.brief() }
    }
}

/// Pauses that double, from a blink to a few seconds.
#[derive(Default)]
pub(super) struct Backoff(u32);

impl Backoff {
    pub(super) async fn pause(&mut self, at_least: Option<Duration>) {
        sleep(Duration::from_millis(50 << self.0.min(6)).max(at_least.unwrap_or_default())).await;
        self.0 += 1;
    }
}

/// Repeats a request through passing faults. A failed precondition is the caller's to deal with, and so
/// is a conversion webhook, which may be down until this very run repairs it.
pub(super) async fn patiently<T, F: Future<Output = ApiResult<T>>>(request: impl Fn() -> F) -> ApiResult<T> {
    let mut backoff = Backoff::default();
    let mut first_failure = None;
    loop {
        match request().await {
            Err(status)
                if status.code != 409 && !status.is_conversion_down() && status.sorted() == RefusalKind::Passing =>
            {
                if first_failure.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                    return Err(status);
                }
                tracing::info!("trying again: {status}");
                backoff.pause(status.retry_after).await;
            }
            result => return result,
        }
    }
}

/// Turns "not found" into None.
pub(super) fn optional<T>(result: ApiResult<T>) -> ApiResult<Option<T>> {
    match result {
        Err(Status { code: 404, .. }) => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refusals_are_sorted_by_their_words() {
        let missing = |kind, name| RefusalKind::Missing { kind, name };
        let cases = [
            (404, r#"namespaces "shop" not found"#, missing("Namespace", "shop")),
            (404, "the server answered 404 Not Found: 404 page not found", RefusalKind::Unserved),
            (404, r#"clusterroles.rbac.authorization.k8s.io "view" not found"#, missing("ClusterRole", "view")),
            (
                403,
                r#"error looking up service account a/web: serviceaccount "web" not found"#,
                missing("ServiceAccount", "web"),
            ),
            (403, "no PriorityClass with name high was found", missing("PriorityClass", "high")),
            (403, r#"namespaces "a" is forbidden: User "u" cannot patch resource "namespaces""#, RefusalKind::Denied),
            (403, "status unknown for quota: q", RefusalKind::Passing),
            (403, "exceeded quota: q", RefusalKind::Final),
            (500, r#"Internal error occurred: failed calling webhook "w": connection refused"#, RefusalKind::Passing),
            (500, r#"admission webhook "w" denied the request: no"#, RefusalKind::Final),
            (500, "failed to create typed patch object: .spec.replica: field not declared", RefusalKind::Final),
            (500, "etcdserver: leader changed", RefusalKind::Passing),
            (401, "Unauthorized", RefusalKind::Final),
        ];
        for (code, message, expected) in cases {
            assert_eq!(Status::new(code, "", message).sorted(), expected, "{message}");
        }
    }
}
