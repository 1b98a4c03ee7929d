//! Remembers the companions of a deletion while it is under way.
//!
//! Only the parent leads to a companion, so a run that is killed between the two would leave it for ever.
//! A ConfigMap names them until they are gone.

use std::collections::BTreeMap;
use std::sync::Mutex;

use orchestrate_core::backend::{BackendResult, Request};
use orchestrate_core::{Body, Intent, Name, Resource};
use serde_json::json;

use super::api::{ApiResult, Collection, Status};
use super::lock;
use super::metadata::{Object, digest};
use super::record::{BOOKKEEPING, Record};
use super::server::Server;

pub(super) struct Memo {
    at: Collection,
    name: String,
    /// The uid of each companion.
    pending: Mutex<BTreeMap<Name, String>>,
}

/// A companion as it is stored: group, kind, namespace, name and uid.
type Line = (String, String, Option<String>, String, String);

fn name_of(key: &str) -> String {
    format!("orchestrate-removal-{}", digest(key))
}

impl Memo {
    /// The memo of the application, or else of these very removals. None for a run that removes nothing.
    pub(super) async fn read(
        server: &Server,
        record: Option<&Record>,
        input: &[Resource],
        request: &Request,
    ) -> ApiResult<Option<Self>> {
        let mut removed: Vec<_> =
            input.iter().filter(|each| each.intent != Intent::Present).map(|each| &each.name).collect();
        removed.sort();
        let (namespace, key) = match (record, removed.iter().find_map(|name| name.namespace.as_deref())) {
            (Some(record), _) if request.prune || input.is_empty() || !removed.is_empty() => {
                (record.namespace.as_str(), record.id.clone())
            }
            (None, Some(namespace)) => (namespace, removed.iter().map(|name| name.qualified() + "\n").collect()),
            _ => return Ok(None),
        };
        let at = Collection::built_in("", "ConfigMap", Some(namespace));
        let name = name_of(&key);
        let stored = match server.read(&at, &name).await {
            Err(Status { code: 400 | 403, .. }) => None,
            other => other?,
        };
        let lines = stored.and_then(|memo| serde_json::from_str(memo.value()["data"]["companions"].as_str()?).ok());
        let lines: Vec<Line> = lines.unwrap_or_default();
        let pending =
            lines.into_iter().map(|(group, kind, namespace, name, uid)| (Name { group, kind, namespace, name }, uid));
        Ok(Some(Self { at, name, pending: Mutex::new(pending.collect()) }))
    }

    /// Drops an application's memo, so that a later one of the same name deletes none of its companions.
    pub(super) async fn discard(server: &Server, record: &Record) -> ApiResult<()> {
        let at = Collection::built_in("", "ConfigMap", Some(&record.namespace));
        match server.discard(&at, &name_of(&record.id)).await {
            Err(Status { code: 403, .. }) => Ok(()),
            other => other,
        }
    }

    /// The companions that an earlier run left.
    pub(super) async fn survivors(&self, server: &Server) -> ApiResult<Vec<Body>> {
        let pending = lock(&self.pending).clone();
        let mut found = Vec::new();
        for (name, uid) in pending {
            if let Some(at) = server.catalog.home(&name, None).await? {
                found.extend(server.read(&at, &name.name).await?.filter(|live| live.uid() == uid));
            }
        }
        Ok(found)
    }

    pub(super) async fn add(&self, server: &Server, companions: &[&Resource]) -> BackendResult<()> {
        if companions.is_empty() {
            return Ok(());
        }
        let entries = companions.iter().filter_map(|each| Some((each.name.clone(), each.live.as_ref()?.uid().into())));
        lock(&self.pending).extend(entries);
        self.save(server).await
    }

    pub(super) async fn strike(&self, server: &Server, released: &[&Resource]) -> BackendResult<()> {
        if lock(&self.pending).is_empty() {
            return Ok(());
        }
        let survivors = self.survivors(server).await?;
        lock(&self.pending).retain(|name, uid| {
            survivors.iter().any(|live| live.uid() == uid) && !released.iter().any(|each| each.name == *name)
        });
        self.save(server).await
    }

    async fn save(&self, server: &Server) -> BackendResult<()> {
        let line = |(name, uid): (&Name, &String)| json!([name.group, name.kind, name.namespace, name.name, uid]);
        let lines: Vec<_> = lock(&self.pending).iter().map(line).collect();
        let saved = if lines.is_empty() {
            server.discard(&self.at, &self.name).await
        } else {
            let metadata = json!({"name": self.name, "labels": {BOOKKEEPING: "removal"}});
            let memo = json!({"metadata": metadata, "data": {"companions": json!(lines).to_string()}});
            server.put(&self.at, memo).await.map(drop)
        };
        match saved {
            // A namespace that is going, or a narrow role, must not stand in the way of the deletion itself.
            Err(status @ Status { code: 403 | 404, .. }) => {
                tracing::warn!("the companions of this deletion are not recorded: {status}");
                Ok(())
            }
            other => Ok(other?),
        }
    }
}
