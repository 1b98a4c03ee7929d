//! Keeps two runs of one application apart.
//!
//! No two machines' clocks are compared. A lease has expired once a run has watched it go unrenewed for its
//! duration, and a holder that has been silent for that long takes it to be lost.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use orchestrate_core::Body;
use orchestrate_core::backend::{BackendError, BackendResult, ErrorKind};
use orchestrate_core::rules::Cascade;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout};

use super::api::{ApiResult, Collection, DeleteOptions, Status, WriteOptions};
use super::metadata::Object;
use super::record::{BOOKKEEPING, Record};
use super::refusal::{RefusalKind, optional, patiently};
use super::server::Server;

/// How long a lease outlives a killed run.
const DURATION: Duration = Duration::from_secs(15);
/// The most that another holder's own duration is honoured for.
const LONGEST: Duration = Duration::from_secs(120);
const RENEWAL: Duration = Duration::from_secs(3);
const GLANCE: Duration = Duration::from_millis(500);

const LOCKED: u16 = 423;

pub(super) struct Lease {
    claim: Arc<Holding>,
    renewals: AbortHandle,
}

struct Holding {
    server: Arc<Server>,
    at: Collection,
    name: String,
    application: String,
    identity: String,
    /// When the last renewal that succeeded was sent. The second clock also runs while the machine sleeps.
    renewed: Mutex<(Instant, SystemTime)>,
    /// The resource version that this run's last write gave it.
    version: Mutex<Option<String>>,
    /// How the lease was lost.
    loss: OnceLock<String>,
}

/// Why there can be no lease.
pub(super) enum Unavailable {
    NoNamespace(Status),
    Denied(Status),
}

pub(super) fn locked_out(message: String) -> BackendError {
    BackendError { kind: ErrorKind::Locked, message }
}

impl Lease {
    pub(super) async fn take(server: &Arc<Server>, record: &Record) -> BackendResult<Result<Self, Unavailable>> {
        let user = ["USER", "USERNAME"].iter().find_map(|key| std::env::var(key).ok()).unwrap_or("orchestrate".into());
        let claim = Arc::new(Holding {
            server: server.clone(),
            at: Collection::built_in("coordination.k8s.io", "Lease", Some(&record.namespace)),
            name: record.name(),
            application: record.application.clone(),
            identity: format!("{user}-{}-{:08x}", std::process::id(), rand::random::<u32>()),
            renewed: Mutex::new(now()),
            version: Mutex::default(),
            loss: OnceLock::new(),
        });
        match claim.acquire().await {
            Ok(()) => Ok(Ok(Self { renewals: tokio::spawn(claim.clone().keep_alive()).abort_handle(), claim })),
            Err(Status { code: LOCKED, message, .. }) => Err(locked_out(message)),
            Err(status) => match status.sorted() {
                RefusalKind::Missing { .. } => Ok(Err(Unavailable::NoNamespace(status))),
                RefusalKind::Denied => Ok(Err(Unavailable::Denied(status))),
                _ => Err(status.into()),
            },
        }
    }

    /// Called before each write. A run that was suspended or cut off must learn first whether the lease is still its own.
    pub(super) async fn check(&self) -> BackendResult<()> {
        let claim = &self.claim;
        if claim.loss.get().is_none() && silence(*claim.renewed.lock().await) > DURATION - RENEWAL {
            claim.renew().await?;
        }
        claim.loss.get().map_or(Ok(()), |loss| Err(locked_out(loss.clone())))
    }

    pub(super) async fn release(&self) -> BackendResult<()> {
        self.renewals.abort();
        match self.claim.give_up().await {
            // The rights went with the namespace, and so did the lease.
            Err(Status { code: 403, .. }) => Ok(()),
            other => Ok(other?),
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.renewals.abort();
    }
}

fn holder(lease: &Body) -> &str {
    lease.value()["spec"]["holderIdentity"].as_str().unwrap_or_default()
}

fn now() -> (Instant, SystemTime) {
    (Instant::now(), SystemTime::now())
}

fn silence((steady, wall): (Instant, SystemTime)) -> Duration {
    steady.elapsed().max(wall.elapsed().unwrap_or_default())
}

impl Holding {
    fn spec(&self) -> Value {
        let now = format!("{:.6}", Timestamp::now());
        json!({"holderIdentity": self.identity, "leaseDurationSeconds": DURATION.as_secs(), "renewTime": now})
    }

    async fn read(&self) -> ApiResult<Option<Body>> {
        self.server.read(&self.at, &self.name).await
    }

    async fn create(&self) -> ApiResult<()> {
        let metadata = json!({"name": self.name, "labels": {BOOKKEEPING: "lock"}});
        let lease =
            json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": self.spec()});
        let created = self.server.api.create(&self.at, &lease, WriteOptions::default()).await?;
        *self.version.lock().await = Some(created.object.version().into());
        Ok(())
    }

    /// Spares the server a write that it must refuse. Not every user may read the namespace.
    async fn check_namespace(&self) -> ApiResult<()> {
        let (at, name) =
            (Collection::built_in("", "Namespace", None), self.at.namespace.as_deref().unwrap_or_default());
        match self.server.api.get(&at, name).await {
            Err(missing @ Status { code: 404, .. }) => Err(missing),
            _ => Ok(()),
        }
    }

    async fn acquire(&self) -> ApiResult<()> {
        loop {
            let (lease, namespace) = tokio::join!(self.read(), self.check_namespace());
            let lease = lease?;
            match &lease {
                // The reply to our own request was lost.
                Some(lease) if holder(lease) == self.identity => return Ok(()),
                Some(lease) => self.outlast(lease).await?,
                None => namespace?,
            }
            *self.renewed.lock().await = now();
            let outcome = match &lease {
                Some(lease) => patiently(|| self.stamp(lease)).await,
                None => patiently(|| self.create()).await,
            };
            match outcome {
                Err(Status { code: 409, .. }) => sleep(GLANCE).await,
                Err(Status { code: 404, .. }) if lease.is_some() => {}
                other => return other,
            }
        }
    }

    /// Waits for a lease to expire or to be given up. A sign of life is an error, since that run may take hours.
    async fn outlast(&self, lease: &Body) -> ApiResult<()> {
        if holder(lease).is_empty() {
            return Ok(());
        }
        let seconds = lease.value()["spec"]["leaseDurationSeconds"].as_u64();
        let (duration, application) = (seconds.map_or(DURATION, Duration::from_secs).min(LONGEST), &self.application);
        tracing::warn!(
            "application {application} is locked; waiting up to {} s to see if that run is alive",
            duration.as_secs()
        );
        let expiry = Instant::now() + duration;
        while Instant::now() < expiry {
            sleep(GLANCE).await;
            let Some(now) = self.read().await? else { break };
            if now.version() != lease.version() {
                let message = format!(
                    "another run ({}) is working on application {application}; try again after it",
                    holder(&now)
                );
                return Err(Status::new(LOCKED, "Locked", message));
            }
        }
        Ok(())
    }

    async fn stamp(&self, lease: &Body) -> ApiResult<()> {
        let patch = json!({"metadata": {"resourceVersion": lease.version()}, "spec": self.spec()});
        let stamped = self.server.api.patch(&self.at, &self.name, &patch).await?;
        *self.version.lock().await = Some(stamped.version().into());
        Ok(())
    }

    async fn keep_alive(self: Arc<Self>) {
        while self.loss.get().is_none() {
            sleep(RENEWAL).await;
            // The next renewal makes up for one that fails.
            let _ = timeout(DURATION - RENEWAL, self.renew()).await;
        }
    }

    async fn renew(&self) -> ApiResult<()> {
        let (sent, application) = (now(), &self.application);
        let outcome = match self.read().await {
            Ok(Some(lease)) if holder(&lease) == self.identity => self.stamp(&lease).await,
            Ok(Some(lease)) => {
                self.loss.get_or_init(|| {
                    format!("another run ({}) has taken over application {application}", holder(&lease))
                });
                return Ok(());
            }
            Ok(None) if silence(*self.renewed.lock().await) > DURATION => {
                self.loss.get_or_init(|| {
                    format!("the lock of application {application} has expired, and another run may have changed it")
                });
                return Ok(());
            }
            Ok(None) => self.create().await,
            Err(status) => Err(status),
        };
        match outcome {
            // The lease and the rights go with their namespace, and then no other run can have it either.
            Err(status) if !matches!(status.sorted(), RefusalKind::Missing { .. } | RefusalKind::Denied) => {
                return Err(status);
            }
            _ => *self.renewed.lock().await = sent,
        }
        Ok(())
    }

    /// False if it has changed since `version`.
    async fn delete(&self, version: String) -> ApiResult<bool> {
        let options = DeleteOptions { cascade: Cascade::Background, uid: None, version: Some(version) };
        match optional(patiently(|| self.server.api.delete(&self.at, &self.name, &options)).await) {
            Err(Status { code: 409, .. }) => Ok(false),
            other => other.map(|_| true),
        }
    }

    async fn give_up(&self) -> ApiResult<()> {
        if let Some(version) = self.version.lock().await.take()
            && self.delete(version).await?
        {
            return Ok(());
        }
        while let Some(lease) = self.read().await?.filter(|lease| holder(lease) == self.identity) {
            if self.delete(lease.version().into()).await? {
                break;
            }
            sleep(GLANCE).await;
        }
        Ok(())
    }
}
