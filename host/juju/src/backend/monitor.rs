//! The one status poll that all of a model's steps share.
//!
//! Juju 4 has no watcher, and the watcher of earlier versions omits leaders and lost agents. So status is
//! the only source of truth, and a watcher merely says when to look.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use super::model_connection::ModelConnection;
use super::snapshot::Snapshot;
use crate::client::RpcResult;
use crate::latest::Latest;

/// From the start of one poll to that of the next. A slow controller also rests as long as its last answer took.
pub(super) const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(15);
const BETWEEN_WATCHERS: Duration = Duration::from_secs(2);
/// Nothing is written on the strength of an older look.
const STALE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct Look {
    /// How many writes had been made when it was asked for.
    pub epoch: u64,
    pub outcome: RpcResult<Arc<Snapshot>>,
    at: Instant,
}

/// The poll goes on only while somebody else holds this.
type Looks = Arc<Latest<Option<Look>>>;

pub(super) struct Monitor {
    shared: Arc<Shared>,
    tasks: [JoinHandle<()>; 2],
}

struct Shared {
    link: Arc<ModelConnection>,
    interval: Duration,
    epoch: AtomicU64,
    looks: Looks,
    /// Ends the sleep of a poll that nobody was listening to.
    subscribed: Notify,
    /// Asks for a poll.
    wanted: Notify,
    /// Asks for the watcher, which a run that never waits does not need.
    followed: Notify,
    woken_by_watcher: AtomicBool,
}

impl Monitor {
    pub fn start(link: Arc<ModelConnection>, interval: Duration) -> Self {
        let shared = Arc::new(Shared {
            link,
            interval,
            epoch: 0.into(),
            looks: Looks::default(),
            subscribed: Notify::new(),
            wanted: Notify::new(),
            followed: Notify::new(),
            woken_by_watcher: false.into(),
        });
        Self { tasks: [tokio::spawn(poll(shared.clone())), tokio::spawn(listen(shared.clone()))], shared }
    }

    pub fn interval(&self) -> Duration {
        self.shared.interval
    }

    /// Marks all looks so far as out of date, and returns the epoch that newer ones have.
    pub fn outdate(&self) -> u64 {
        let epoch = self.shared.epoch.fetch_add(1, Ordering::SeqCst) + 1;
        self.shared.wanted.notify_one();
        epoch
    }

    /// The model as it is after all writes so far.
    pub async fn current(&self) -> RpcResult<Arc<Snapshot>> {
        self.since(self.shared.epoch.load(Ordering::SeqCst)).await
    }

    /// The model as it is after the writes up to `epoch`. The last look serves if it is that new, and recent.
    pub async fn since(&self, epoch: u64) -> RpcResult<Arc<Snapshot>> {
        let (epoch, looks) = self.subscribe(epoch);
        looks.wait_for(|_, look| Some(look.filter(|look| look.epoch >= epoch)?.outcome)).await
    }

    /// Every look from now on, and the epoch from which they are current.
    pub fn follow(&self) -> (u64, Looks) {
        self.shared.followed.notify_one();
        self.subscribe(self.shared.epoch.load(Ordering::SeqCst))
    }

    fn subscribe(&self, epoch: u64) -> (u64, Looks) {
        let looks = self.shared.looks.clone();
        self.shared.subscribed.notify_one();
        let last = looks.get().1.filter(|look| look.epoch >= epoch);
        let stale = STALE.min(2 * self.shared.interval);
        let unfit = last.as_ref().is_some_and(|look| look.outcome.is_err() || look.at.elapsed() > stale);
        if last.is_none() {
            self.shared.wanted.notify_one();
        }
        (if unfit { self.outdate() } else { epoch }, looks)
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.tasks.iter().for_each(JoinHandle::abort);
    }
}

async fn poll(shared: Arc<Shared>) {
    loop {
        if Arc::strong_count(&shared.looks) == 1 {
            shared.subscribed.notified().await;
            continue;
        }
        let (epoch, started) = (shared.epoch.load(Ordering::SeqCst), Instant::now());
        let outcome = shared.link.snapshot().await.map(Arc::new);
        let watched = outcome.is_ok() && shared.woken_by_watcher.load(Ordering::Relaxed);
        // A model that is being destroyed fails in many ways until it has gone, and none of them is news.
        if outcome.is_ok() || !shared.link.is_dying() {
            shared.looks.change(|look| *look = Some(Look { epoch, outcome, at: Instant::now() }));
        }
        let took = started.elapsed();
        sleep(shared.interval.saturating_sub(took).max(took.min(LONGEST_REST))).await;
        if watched && !shared.link.is_dying() {
            // Running out of time is as good a reason to look as being asked.
            let _ = timeout(LONGEST_REST, shared.wanted.notified()).await;
        }
    }
}

async fn listen(shared: Arc<Shared>) {
    shared.followed.notified().await;
    let wake = || {
        shared.woken_by_watcher.store(true, Ordering::Relaxed);
        shared.wanted.notify_one();
    };
    loop {
        if let Ok(Some(model)) = shared.link.find().await {
            match model.connection.watch(wake).await {
                Err(error) if !error.has_code("not implemented") && !error.is_denied() => {
                    tracing::debug!("the watcher stopped: {error}");
                }
                _ => return shared.woken_by_watcher.store(false, Ordering::Relaxed),
            }
        }
        if shared.woken_by_watcher.swap(false, Ordering::Relaxed) {
            shared.wanted.notify_one();
        }
        sleep(BETWEEN_WATCHERS).await;
    }
}
