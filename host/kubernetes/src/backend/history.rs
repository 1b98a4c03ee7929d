//! An application's revisions. The record lists them, so a run that changes nothing reads none.
//!
//! The list is written before a revision's Secrets and shortened after they are gone, so none is ever unlisted.

use std::collections::BTreeMap;

use async_trait::async_trait;
use orchestrate_core::backend::{BackendError, BackendResult};
use orchestrate_core::revision::{Entry, Revision, Revisions, retained};
use serde::{Deserialize, Serialize};

use super::api::{ApiResult, Status};
use super::cluster::Cluster;
use super::lock;
use super::record::Record;
use super::refusal::Refusal;
use super::server::Server;
use super::snapshot::{self, Packed, Snapshot};

/// A revision as the record lists it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Listed {
    #[serde(flatten)]
    pub(super) revision: Revision,
    /// How many Secrets it takes in each namespace.
    parts: BTreeMap<String, usize>,
}

pub(super) fn revisions_of(history: &[Listed]) -> Vec<Revision> {
    history.iter().map(|listed| listed.revision.clone()).collect()
}

impl Record {
    pub(super) async fn discard_revisions(&self, server: &Server, history: &[Listed]) -> ApiResult<()> {
        for Listed { revision, parts } in history {
            Snapshot { server, record: self, number: revision.number }.discard(parts).await?;
        }
        Ok(())
    }
}

impl Cluster {
    pub(super) fn record_of(&self, application: &str) -> BackendResult<Record> {
        Record::new(application, &self.namespace).map_err(|problem| BackendError::fatal(problem.message))
    }

    /// Returns the parts that the server would not take, each with its reason.
    async fn write_snapshot(
        &self,
        record: &Record,
        number: u64,
        packed: Packed,
        owner: &str,
    ) -> ApiResult<Vec<(String, Vec<u8>, Status)>> {
        let (snapshot, mut refused) = (Snapshot { server: &self.server, record, number }, Vec::new());
        for (namespace, bytes) in packed {
            match snapshot.write(&namespace, &bytes, owner).await {
                Err(status) if status.sorted() != Refusal::Passing => refused.push((namespace, bytes, status)),
                other => other?,
            }
        }
        Ok(refused)
    }
}

#[async_trait]
impl Revisions for Cluster {
    async fn list(&self, application: &str) -> BackendResult<Option<Vec<Revision>>> {
        let contents = self.record_of(application)?.read(&self.server, false).await?;
        Ok(contents.map(|contents| revisions_of(&contents.history)))
    }

    async fn recall(&self, application: &str, number: u64) -> BackendResult<Option<Vec<Entry>>> {
        let (record, mut history) = (self.record_of(application)?, self.run().history.clone());
        if history.is_empty() {
            history = record.read(&self.server, false).await?.unwrap_or_default().history;
        }
        let Some(listed) = history.iter().find(|listed| listed.revision.number == number) else { return Ok(None) };
        let snapshot = Snapshot { server: &self.server, record: &record, number };
        Ok(snapshot.read(&listed.revision.digest, &listed.parts).await?)
    }

    async fn store(&self, revision: &Revision, entries: &[Entry]) -> BackendResult<()> {
        self.check_lease().await?;
        let (run, server, _turn) = (self.run(), &*self.server, self.record_turn.lock().await);
        let Some(record) = &run.record else { return Ok(()) };
        let Some(mut contents) = record.read(server, false).await? else { return Ok(()) };
        let packed = snapshot::pack(server, &record.namespace, &revision.digest, entries);
        let parts = packed.iter().map(|(namespace, bytes)| (namespace.clone(), snapshot::count_parts(bytes))).collect();
        contents.history.retain(|listed| listed.revision.number != revision.number);
        contents.history.push(Listed { revision: revision.clone(), parts });

        let kept = retained(&revisions_of(&contents.history));
        let old: Vec<_> = contents.history.extract_if(.., |listed| !kept.contains(&listed.revision.number)).collect();
        record.discard_revisions(server, &old).await?;
        let owner = record.write(server, &contents).await?;
        // The run may yet make the namespace, or the room or the rights in it.
        let refused = self.write_snapshot(record, revision.number, packed, &owner).await?;
        *lock(&self.unstored) = refused.into_iter().map(|(namespace, bytes, _)| (namespace, bytes)).collect();
        Ok(())
    }

    async fn conclude(&self, revision: &Revision, ends_install: bool) -> BackendResult<()> {
        self.check_lease().await?;
        let (run, server, _turn) = (self.run(), &*self.server, self.record_turn.lock().await);
        let Some(record) = &run.record else { return Ok(()) };
        let Some(mut contents) = record.read(server, false).await? else { return Ok(()) };
        let listed = contents.history.iter_mut().find(|listed| listed.revision.number == revision.number);
        listed.into_iter().for_each(|listed| listed.revision = revision.clone());
        contents.is_installing &= !ends_install;
        let owner = record.write(server, &contents).await?;

        let unstored = lock(&self.unstored).clone();
        for (namespace, _, status) in self.write_snapshot(record, revision.number, unstored, &owner).await? {
            let number = revision.number;
            tracing::warn!("revision {number} cannot be stored in namespace {namespace}, nor rolled back to: {status}");
        }
        Ok(())
    }
}
