//! An application's revisions. The record lists them, so a run that changes nothing reads none.
//!
//! The list is written before a revision's Secrets and shortened after they are gone, so none is ever unlisted.

use std::collections::BTreeMap;

use async_trait::async_trait;
use orchestrate_core::backend::{BackendError, BackendResult};
use orchestrate_core::revision::{Entry, Outcome, Revision, Revisions, retained};
use orchestrate_core::{Body, Name};
use serde::{Deserialize, Serialize};

use super::api::{ApiResult, Collection, Filter, Status};
use super::cluster::Cluster;
use super::lock;
use super::record::Record;
use super::refusal::{OVER_QUOTA, RefusalKind};
use super::server::{Server, each};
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

pub(super) fn record_of(cluster: &Cluster, application: &str) -> BackendResult<Record> {
    Record::new(application, &cluster.namespace).map_err(|problem| BackendError::fatal(problem.message))
}

/// Whether a new Secret is refused for want of room that revisions hold, and will give up.
pub(super) fn gives_way_to(cluster: &Cluster, name: &Name, refusal: &Status) -> bool {
    let holds_room = |listed: &Listed| name.namespace.as_ref().is_some_and(|it| listed.parts.contains_key(it));
    name.kind == "Secret" && refusal.message.contains(OVER_QUOTA) && cluster.run().history.iter().any(holds_room)
}

/// Under a quota on Secrets, the application's own come first, and revisions leave about half of the rest free.
/// Earlier ones give way to the newest, the last ready one last. False if there is no room for it even then.
async fn make_room(
    cluster: &Cluster,
    record: &Record,
    namespace: &str,
    history: &mut [Listed],
    entries: &[Entry],
) -> ApiResult<bool> {
    let Some((newest, earlier)) = history.split_last_mut() else { return Ok(true) };
    let Some(free) = free_secrets(cluster, namespace).await else { return Ok(true) };
    let is_coming = |entry: &&Entry| {
        let name = &entry.resource.name;
        entry.since == newest.revision.number && name.kind == "Secret" && name.namespace.as_deref() == Some(namespace)
    };
    let size = |listed: &Listed| listed.parts.get(namespace).copied().unwrap_or(0);
    let (needed, mut held) = (size(newest), earlier.iter().map(size).sum::<usize>());
    let room = (free + held).saturating_sub(entries.iter().filter(is_coming).count());
    let allowed = (room / 2).max(room.min(2 * needed));
    let last_ready = earlier.iter().rposition(|listed| listed.revision.outcome == Outcome::Ready);
    let others = (0..earlier.len()).filter(|index| Some(*index) != last_ready);
    for index in others.chain(last_ready) {
        if held + needed > allowed
            && let Some(part) = earlier[index].parts.remove_entry(namespace)
        {
            held -= part.1;
            Snapshot { server: &cluster.server, record, number: earlier[index].revision.number }
                .discard(&[part].into())
                .await?;
        }
    }
    Ok(needed <= allowed)
}

/// None where no quota counts them, or none can be read.
async fn free_secrets(cluster: &Cluster, namespace: &str) -> Option<usize> {
    let kind = cluster.server.catalog.served("", "ResourceQuota", None)?;
    let quotas = cluster.server.read_all(&Collection::of(kind, Some(namespace)), &Filter::default()).await.ok()?;
    let free = |quota: &Body, name: &str| {
        let count = |side: &str| quota.value()["status"][side][name].as_str()?.parse::<usize>().ok();
        Some(count("hard")?.saturating_sub(count("used")?))
    };
    quotas.iter().flat_map(|quota| ["secrets", "count/secrets"].map(|name| free(quota, name))).flatten().min()
}

/// Returns the parts that the server would not take, each with its reason.
async fn write_snapshot(
    cluster: &Cluster,
    record: &Record,
    number: u64,
    packed: Packed,
    owner: &str,
) -> ApiResult<Vec<(String, Vec<u8>, Status)>> {
    let (snapshot, mut refused) = (Snapshot { server: &cluster.server, record, number }, Vec::new());
    let replies = each(&packed, |(namespace, bytes)| snapshot.write(namespace, bytes, owner)).await;
    for ((namespace, bytes), reply) in packed.into_iter().zip(replies) {
        match reply {
            Err(status) if status.sorted() != RefusalKind::Passing => refused.push((namespace, bytes, status)),
            other => other?,
        }
    }
    Ok(refused)
}

#[async_trait]
impl Revisions for Cluster {
    async fn list(&self, application: &str) -> BackendResult<Option<Vec<Revision>>> {
        let contents = record_of(self, application)?.read(&self.server, false).await?;
        Ok(contents.map(|contents| revisions_of(&contents.history)))
    }

    async fn recall(&self, application: &str, number: u64) -> BackendResult<Option<Vec<Entry>>> {
        let (record, mut history) = (record_of(self, application)?, self.run().history.clone());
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
        let mut packed = snapshot::pack(server, &record.namespace, &revision.digest, entries);
        let parts = packed.iter().map(|(namespace, bytes)| (namespace.clone(), snapshot::count_parts(bytes))).collect();
        contents.history.retain(|listed| listed.revision.number != revision.number);
        contents.history.push(Listed { revision: revision.clone(), parts });

        let kept = retained(&revisions_of(&contents.history));
        let old: Vec<_> = contents.history.extract_if(.., |listed| !kept.contains(&listed.revision.number)).collect();
        record.discard_revisions(server, &old).await?;
        // The server is slow to say that a namespace is missing.
        let is_missing = |namespace: &String| *namespace != record.namespace && run.absences.is_yet_to_come(namespace);
        let mut unstored: Packed = packed.extract_if(.., |namespace, _| is_missing(namespace)).collect();
        for namespace in &Vec::from_iter(packed.keys().cloned()) {
            if !make_room(self, record, namespace, &mut contents.history, entries).await? {
                packed.remove(namespace);
                tracing::warn!(
                    "revision {} cannot be stored in namespace {namespace}, nor rolled back to: its quota has no room for another Secret",
                    revision.number
                );
            }
        }
        let owner = record.write(server, &contents).await?;
        // The run may yet make the room, or the rights.
        let refused = write_snapshot(self, record, revision.number, packed, &owner).await?;
        unstored.extend(refused.into_iter().map(|(namespace, bytes, _)| (namespace, bytes)));
        *lock(&self.unstored) = unstored;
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
        for (namespace, _, status) in write_snapshot(self, record, revision.number, unstored, &owner).await? {
            let number = revision.number;
            tracing::warn!("revision {number} cannot be stored in namespace {namespace}, nor rolled back to: {status}");
        }
        Ok(())
    }
}
