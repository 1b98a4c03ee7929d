//! Keeps two runs of one application apart.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use orchestrate_core::Body;
use orchestrate_core::backend::{BackendError, BackendResult};
use orchestrate_core::rules::Cascade;
use serde_json::{Value, json};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout};

use super::api::{ApiResult, Collection, DeleteOptions, Status, WriteOptions};
use super::metadata::Object;
use super::record::{BOOKKEEPING, Record};
use super::refusal::{Refusal, optional, patiently};
use super::server::Server;

/// How long a lease outlives a killed run.
const DURATION: Duration = Duration::from_secs(15);
const RENEWAL: Duration = Duration::from_secs(3);
const GLANCE: Duration = Duration::from_millis(500);

pub(super) struct Lease {
    claim: Arc<Claim>,
    renewals: AbortHandle,
}

struct Claim {
    server: Arc<Server>,
    at: Collection,
    name: String,
    application: String,
    identity: String,
    /// Who took the lease from us.
    usurper: OnceLock<String>,
}

impl Lease {
    /// None where there can be no lease: the user may not have one, or a teardown finds the namespace going.
    pub(super) async fn take(server: &Arc<Server>, record: &Record, is_teardown: bool) -> BackendResult<Option<Self>> {
        let user = ["USER", "USERNAME"].iter().find_map(|key| std::env::var(key).ok()).unwrap_or("orchestrate".into());
        let claim = Arc::new(Claim {
            server: server.clone(),
            at: Collection::built_in("coordination.k8s.io", "Lease", Some(&record.namespace)),
            name: record.name(),
            application: record.application.clone(),
            identity: format!("{user}-{}-{:08x}", std::process::id(), rand::random::<u32>()),
            usurper: OnceLock::new(),
        });
        match claim.acquire().await {
            Ok(()) => Ok(Some(Self { renewals: tokio::spawn(claim.clone().renew()).abort_handle(), claim })),
            Err(status) => match status.sorted() {
                Refusal::Missing { .. } if is_teardown => Ok(None),
                Refusal::Denied => {
                    tracing::warn!("nothing keeps other runs of {} away: {status}", record.application);
                    Ok(None)
                }
                _ => Err(status.into()),
            },
        }
    }

    pub(super) fn check(&self) -> BackendResult<()> {
        self.claim.usurper.get().map_or(Ok(()), |usurper| {
            let application = &self.claim.application;
            Err(BackendError::fatal(format!("another run ({usurper}) has taken over application {application}")))
        })
    }

    pub(super) async fn release(self) -> BackendResult<()> {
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

fn time_left(lease: &Body) -> Duration {
    let renewed = lease.value()["spec"]["renewTime"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
    let age = renewed.and_then(|renewed| Timestamp::now().duration_since(renewed).try_into().ok());
    DURATION.saturating_sub(age.unwrap_or_default())
}

impl Claim {
    fn spec(&self) -> Value {
        let now = format!("{:.6}", Timestamp::now());
        json!({"holderIdentity": self.identity, "leaseDurationSeconds": DURATION.as_secs(), "renewTime": now})
    }

    async fn read(&self) -> ApiResult<Option<Body>> {
        self.server.read(&self.at, &self.name).await
    }

    async fn acquire(&self) -> ApiResult<()> {
        let metadata = json!({"name": self.name, "labels": {BOOKKEEPING: "lock"}});
        let create = || async {
            let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": self.spec()});
            self.server.api.create(&self.at, &lease, WriteOptions::default()).await
        };
        loop {
            let outcome = match self.read().await? {
                None => patiently(create).await.map(drop),
                // The reply to our own request was lost.
                Some(lease) if holder(&lease) == self.identity => return Ok(()),
                Some(lease) => {
                    self.outlast(&lease).await?;
                    patiently(|| self.stamp(&lease)).await
                }
            };
            match outcome {
                Err(Status { code: 409, .. }) => sleep(GLANCE).await,
                other => return other,
            }
        }
    }

    /// Waits for a lease to expire. A sign of life is an error: that run changes what this one has planned on.
    async fn outlast(&self, lease: &Body) -> ApiResult<()> {
        let (left, application) = (time_left(lease), &self.application);
        if left.is_zero() || holder(lease).is_empty() {
            return Ok(());
        }
        tracing::warn!(
            "application {application} is locked; waiting up to {} s to see if that run is alive",
            left.as_secs() + 1
        );
        let expiry = Instant::now() + left;
        while Instant::now() < expiry {
            sleep(GLANCE).await;
            if self.read().await?.is_none_or(|now| now.version() != lease.version()) {
                let message = format!(
                    "another run ({}) is working on application {application}; try again after it",
                    holder(lease)
                );
                return Err(Status::new(423, "Locked", message));
            }
        }
        Ok(())
    }

    async fn stamp(&self, lease: &Body) -> ApiResult<()> {
        let patch = json!({"metadata": {"resourceVersion": lease.version()}, "spec": self.spec()});
        self.server.api.patch(&self.at, &self.name, &patch).await.map(drop)
    }

    async fn renew(self: Arc<Self>) {
        while self.usurper.get().is_none() {
            sleep(RENEWAL).await;
            // The next renewal makes up for one that fails. A lease that is gone went with its namespace.
            let _ = timeout(RENEWAL, async {
                match self.read().await? {
                    Some(lease) if holder(&lease) == self.identity => self.stamp(&lease).await?,
                    Some(lease) => drop(self.usurper.set(holder(&lease).into())),
                    None => {}
                }
                ApiResult::Ok(())
            })
            .await;
        }
    }

    async fn give_up(&self) -> ApiResult<()> {
        while let Some(lease) = self.read().await?.filter(|lease| holder(lease) == self.identity) {
            let options =
                DeleteOptions { cascade: Cascade::Background, uid: None, version: Some(lease.version().into()) };
            match optional(patiently(|| self.server.api.delete(&self.at, &self.name, &options)).await) {
                Err(Status { code: 409, .. }) => sleep(GLANCE).await,
                other => return other.map(drop),
            }
        }
        Ok(())
    }
}
