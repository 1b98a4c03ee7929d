//! The kinds that a server serves, and those that the input's CRDs will add.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use orchestrate_core::Name;
pub(super) use orchestrate_core::group_kind;
use tokio::time::Instant;

use super::api::{Api, ApiResult, Collection, Discovery, ServedKind, Status, TIMEOUT, UNREACHABLE};
use super::refusal::{Backoff, RefusalKind, patiently};
use super::{lock, projects};

/// Misses that come this close together share one discovery.
const FRESH: Duration = Duration::from_millis(500);
/// A discovery this young serves a run's start, which asks again if it misses a kind.
const RECENT: Duration = Duration::from_secs(5);

/// How often first contact is tried, by why no reply came. A server that has never been reached is more likely
/// misconfigured than restarting, but one that takes connections and drops them is there.
fn first_contact_attempts(reason: &str) -> usize {
    match reason {
        TIMEOUT => 3,
        UNREACHABLE => 5,
        _ => 10,
    }
}

pub(super) struct Catalog {
    api: Arc<dyn Api>,
    served: Mutex<Arc<Discovery>>,
    promised: Mutex<Vec<Arc<ServedKind>>>,
    refreshed: tokio::sync::Mutex<Option<Instant>>,
}

impl Catalog {
    pub(super) fn new(api: Arc<dyn Api>) -> Self {
        Self { api, served: Mutex::default(), promised: Mutex::default(), refreshed: tokio::sync::Mutex::default() }
    }

    /// Takes over what `other` has discovered of the same server.
    pub(super) async fn inherit(&self, other: &Self) {
        *self.refreshed.lock().await = *other.refreshed.lock().await;
        *lock(&self.served) = other.discovery();
    }

    pub(super) async fn refresh(&self) -> ApiResult<()> {
        self.refresh_after(FRESH).await
    }

    pub(super) async fn refresh_unless_recent(&self) -> ApiResult<()> {
        self.refresh_after(RECENT).await
    }

    async fn refresh_after(&self, age: Duration) -> ApiResult<()> {
        let mut refreshed = self.refreshed.lock().await;
        let discovery = match *refreshed {
            Some(at) if at.elapsed() < age => return Ok(()),
            Some(_) => patiently(|| self.api.discover()).await?,
            None => self.first_contact().await?,
        };
        *lock(&self.served) = discovery;
        *refreshed = Some(Instant::now());
        Ok(())
    }

    async fn first_contact(&self) -> ApiResult<Arc<Discovery>> {
        let mut backoff = Backoff::default();
        let mut failures = BTreeMap::<String, usize>::new();
        loop {
            match self.api.discover().await {
                Err(status) if status.code != 0 && status.sorted() == RefusalKind::Passing => {
                    backoff.pause(status.retry_after).await;
                    return patiently(|| self.api.discover()).await;
                }
                Err(status @ Status { code: 0, .. }) => {
                    let count = failures.entry(status.reason.clone()).or_default();
                    *count += 1;
                    if *count == first_contact_attempts(&status.reason) {
                        return Err(status);
                    }
                    backoff.pause(None).await;
                }
                result => return result,
            }
        }
    }

    pub(super) fn discovery(&self) -> Arc<Discovery> {
        lock(&self.served).clone()
    }

    /// Lets a custom resource be sent the moment that its CRD is established, ahead of discovery.
    pub(super) fn promise(&self, kinds: Vec<Arc<ServedKind>>) {
        *lock(&self.promised) = kinds;
    }

    /// The kind as last discovered, in the given or else the preferred version.
    pub(super) fn served(&self, group: &str, kind: &str, version: Option<&str>) -> Option<Arc<ServedKind>> {
        select(&lock(&self.served).kinds, group, kind, version)
    }

    pub(super) fn promised(&self, group: &str, kind: &str, version: Option<&str>) -> Option<Arc<ServedKind>> {
        select(&lock(&self.promised), group, kind, version)
    }

    pub(super) fn known(&self, group: &str, kind: &str, version: Option<&str>) -> Option<Arc<ServedKind>> {
        self.served(group, kind, version).or_else(|| self.promised(group, kind, version))
    }

    /// [`Self::known`], with a new discovery on a miss.
    pub(super) async fn find(
        &self,
        group: &str,
        kind: &str,
        version: Option<&str>,
    ) -> ApiResult<Option<Arc<ServedKind>>> {
        if let Some(found) = self.known(group, kind, version) {
            return Ok(Some(found));
        }
        self.refresh().await?;
        Ok(self.known(group, kind, version))
    }

    /// Where an object can be read and deleted: in `version` if that is served, or else in any.
    pub(super) async fn home(&self, name: &Name, version: Option<&str>) -> ApiResult<Option<Collection>> {
        let kind = projects::stored_kind(name);
        let found = match self.known(&name.group, kind, version) {
            Some(found) => Some(found),
            None => self.find(&name.group, kind, None).await?,
        };
        Ok(found.map(|kind| Collection::of(kind, name.namespace.as_deref())))
    }

    pub(super) fn is_openshift(&self) -> bool {
        self.served(projects::GROUP, "Project", None).is_some()
    }

    /// The preferred version of each kind that holds objects.
    pub(super) fn stored_kinds(&self) -> Vec<Arc<ServedKind>> {
        let mut kinds: Vec<_> = self.discovery().kinds.iter().filter(|kind| kind.stored).cloned().collect();
        kinds.sort_by(|a, b| (&a.group, &a.kind).cmp(&(&b.group, &b.kind)));
        kinds.dedup_by(|a, b| (&a.group, &a.kind) == (&b.group, &b.kind));
        kinds
    }
}

/// OpenShift serves Template twice, and `processedtemplates` is not where it is kept.
fn select(kinds: &[Arc<ServedKind>], group: &str, kind: &str, version: Option<&str>) -> Option<Arc<ServedKind>> {
    let mut matching = kinds
        .iter()
        .filter(|found| found.kind == kind && found.group == group && version.is_none_or(|v| v == found.version));
    matching.clone().find(|found| found.stored).or_else(|| matching.next()).cloned()
}

impl Collection {
    pub(super) fn of(kind: Arc<ServedKind>, namespace: Option<&str>) -> Self {
        Self { namespace: namespace.filter(|_| kind.namespaced).map(Into::into), kind }
    }

    /// For the kinds that every cluster serves as `v1`.
    pub(super) fn built_in(group: &str, kind: &str, namespace: Option<&str>) -> Self {
        let plural = format!("{}s", kind.to_lowercase());
        let namespaced = kind != "Namespace";
        let kind = ServedKind {
            group: group.into(),
            version: "v1".into(),
            kind: kind.into(),
            plural,
            namespaced,
            stored: true,
            watched: true,
        };
        Self::of(Arc::new(kind), namespace)
    }
}

/// Whether only a new release of the server could add kinds to this group.
pub(super) fn is_built_in(group: &str) -> bool {
    const GROUPS: [&str; 15] = [
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "authentication",
        "authorization",
        "certificates",
        "coordination",
        "discovery",
        "flowcontrol.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
    ];
    // A CRD's group must have a dot.
    !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|name| GROUPS.contains(&name))
}
