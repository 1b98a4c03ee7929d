//! The one status poll that all of a model's steps share.
//!
//! Juju 4 has no watcher, and the watcher of earlier versions omits leaders and lost agents. So status is
//! the only source of truth, and a watcher merely says when to look.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use super::link::Link;
use super::snapshot::Snapshot;
use crate::client::{RpcError, RpcResult};

/// The least rest between two polls. A slow controller gets as long as its last answer took.
const SHORTEST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(2);
const LONGEST_REST_WITH_WATCHER: Duration = Duration::from_secs(15);
/// Nothing is written on the strength of an older look.
const STALE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct Look {
    /// How many writes had been made when it was asked for.
    pub epoch: u64,
    pub outcome: RpcResult<Arc<Snapshot>>,
    at: Instant,
}

pub(super) struct Monitor {
    shared: Arc<Shared>,
    tasks: [JoinHandle<()>; 2],
}

struct Shared {
    link: Arc<Link>,
    epoch: AtomicU64,
    looks: watch::Sender<Option<Look>>,
    /// Ends the sleep of a poll that nobody was listening to.
    subscribed: Notify,
    /// Asks for a poll.
    wanted: Notify,
    /// Asks for the watcher, which a run that never waits does not need.
    followed: Notify,
    woken_by_watcher: AtomicBool,
}

impl Monitor {
    pub fn start(link: Arc<Link>) -> Self {
        let shared = Arc::new(Shared {
            link,
            epoch: 0.into(),
            looks: watch::Sender::new(None),
            subscribed: Notify::new(),
            wanted: Notify::new(),
            followed: Notify::new(),
            woken_by_watcher: false.into(),
        });
        Self { tasks: [tokio::spawn(poll(shared.clone())), tokio::spawn(listen(shared.clone()))], shared }
    }

    /// Marks all looks so far as out of date, and returns the epoch that newer ones have.
    pub fn outdate(&self) -> u64 {
        let epoch = self.shared.epoch.fetch_add(1, Ordering::SeqCst) + 1;
        self.shared.wanted.notify_one();
        epoch
    }

    /// The model as it is after all writes so far.
    pub async fn current(&self) -> RpcResult<Arc<Snapshot>> {
        let (epoch, mut looks) = self.subscribe();
        let look = looks.wait_for(|look| look.as_ref().is_some_and(|look| look.epoch >= epoch)).await;
        let outcome = look.ok().and_then(|look| Some(look.as_ref()?.outcome.clone()));
        outcome.unwrap_or_else(|| Err(RpcError::Lost("the status poll has stopped".into())))
    }

    /// Every look from now on, and the epoch from which they are current.
    pub fn follow(&self) -> (u64, watch::Receiver<Option<Look>>) {
        self.shared.followed.notify_one();
        self.subscribe()
    }

    fn subscribe(&self) -> (u64, watch::Receiver<Option<Look>>) {
        let looks = self.shared.looks.subscribe();
        self.shared.subscribed.notify_one();
        let epoch = self.shared.epoch.load(Ordering::SeqCst);
        let last = looks.borrow().clone().filter(|look| look.epoch == epoch);
        let unfit = last.as_ref().is_some_and(|look| look.outcome.is_err() || look.at.elapsed() > STALE);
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
    let mut rest = SHORTEST_REST;
    loop {
        if shared.looks.receiver_count() == 0 {
            shared.subscribed.notified().await;
            continue;
        }
        let (epoch, started) = (shared.epoch.load(Ordering::SeqCst), Instant::now());
        let outcome = shared.link.snapshot().await.map(Arc::new);
        let unchanged = shared.looks.borrow().as_ref().is_some_and(|last| last.outcome == outcome);
        let watched = outcome.is_ok() && shared.woken_by_watcher.load(Ordering::Relaxed);
        shared.looks.send_replace(Some(Look { epoch, outcome, at: Instant::now() }));
        rest = match (watched, unchanged) {
            (true, _) => LONGEST_REST_WITH_WATCHER,
            (false, true) => (rest * 2).min(LONGEST_REST),
            (false, false) => SHORTEST_REST,
        };
        sleep(started.elapsed().clamp(SHORTEST_REST, LONGEST_REST_WITH_WATCHER)).await;
        // Running out of time is as good a reason to look as being asked.
        let _ = timeout(rest, shared.wanted.notified()).await;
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
                Err(error) if !error.has_code("not implemented") && !error.has_code("unauthorized access") => {
                    tracing::debug!("the watcher stopped: {error}");
                }
                _ => return shared.woken_by_watcher.store(false, Ordering::Relaxed),
            }
        }
        if shared.woken_by_watcher.swap(false, Ordering::Relaxed) {
            shared.wanted.notify_one();
        }
        sleep(LONGEST_REST).await;
    }
}
