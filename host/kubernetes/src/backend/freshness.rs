//! Reads an object again where what the survey saw may have changed while its step waited.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use orchestrate_core::Body;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::api::{ApiResult, Collection, Filter};
use super::lock;
use super::metadata::Object;
use super::server::Server;
use super::snapshot::beside_revisions;

/// A longer pause between the survey and the first step is a wait, such as for the user's answer.
const PAUSE: Duration = Duration::from_secs(10);

/// How many objects of one kind in one place it takes to be worth a list.
const MANY: usize = 8;

/// The objects by name, after the moment at which they were asked for.
type Snapshot = Option<(u64, BTreeMap<String, Body>)>;

#[derive(Default)]
pub(super) struct Freshness {
    /// On the journal's clock. What was read before this moment is no evidence.
    expired_at: AtomicU64,
    surveyed_at: Mutex<Option<Instant>>,
    /// Each kind is listed once more at most, or a run of many writes would list it for each.
    snapshots: Mutex<BTreeMap<Collection, Arc<OnceCell<Snapshot>>>>,
}

impl Server {
    pub(super) fn expire_reads(&self) {
        self.freshness.expired_at.store(self.journal.tick(), Ordering::SeqCst);
    }

    pub(super) fn note_survey(&self) {
        *lock(&self.freshness.surveyed_at) = Some(Instant::now());
    }

    pub(super) fn expire_old_survey(&self) {
        if lock(&self.freshness.surveyed_at).is_some_and(|at| at.elapsed() > PAUSE) {
            self.expire_reads();
        }
    }

    pub(super) fn has_expired_reads(&self) -> bool {
        self.freshness.expired_at.load(Ordering::SeqCst) > 0
    }

    /// The object as it was at some time since reads last expired. The run has `count` of its kind in that place.
    pub(super) async fn read_fresh(&self, at: &Collection, name: &str, count: usize) -> ApiResult<Option<Body>> {
        let expired_at = self.freshness.expired_at.load(Ordering::SeqCst);
        if count >= MANY {
            let cell = lock(&self.freshness.snapshots).entry(at.clone()).or_default().clone();
            let list = || async {
                let asked_at = self.journal.tick();
                let listing =
                    self.api.list(at, &beside_revisions(at, &Filter::default()), Some(2 * count + 10)).await.ok()?;
                Some((asked_at, listing.items.into_iter().map(|item| (item.name().to_owned(), item)).collect()))
            };
            let snapshot = cell.get_or_init(list).await.as_ref().filter(|(asked_at, _)| *asked_at > expired_at);
            if let Some(object) = snapshot.and_then(|(_, objects)| objects.get(name)) {
                return Ok(Some(object.clone()));
            }
        }
        self.read(at, name).await
    }
}
