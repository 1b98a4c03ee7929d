//! What a model has and its status leaves out: secrets, storage pools, SSH keys and the tasks of actions.
//!
//! Each is read along with status, and only in a run that has something of that kind.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use super::model_connection::OpenModel;
use super::snapshot::Snapshot;
use super::{keys, pools};
use crate::client::{Lenient, RpcError, RpcResult, lock, tags};
use crate::desired::{Application, Desired, Grant, Pool, Secret, SshKey};

/// The list of secrets has every revision of every charm's, so it is not read with each status.
const LIFE: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(super) struct Listed {
    /// Those of users, by id.
    pub secrets: BTreeMap<String, ListedSecret>,
    labels: BTreeMap<String, String>,
    pub pools: BTreeMap<String, Pool>,
    /// Each line by its fingerprint.
    pub keys: BTreeMap<String, String>,
}

#[derive(Debug)]
pub(super) struct ListedSecret {
    pub id: String,
    pub label: String,
    pub description: String,
    pub revision: u64,
    /// An unsalted digest of the value, so it is in no body and no record. Empty before Juju 3.6.
    pub checksum: String,
    /// The applications that are granted it.
    pub readers: BTreeSet<String>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Task {
    pub unit: String,
    pub status: String,
    pub message: String,
}

impl Task {
    pub const COMPLETED: &str = "completed";
    /// Our own word, for one that Juju has pruned.
    pub const FORGOTTEN: &str = "forgotten";

    pub fn has_ended(&self) -> bool {
        !["", "pending", "running", "aborting"].contains(&self.status.as_str())
    }
}

impl Listed {
    pub fn secret(&self, label_or_id: &str) -> Option<&ListedSecret> {
        self.secrets.get(self.labels.get(label_or_id).map_or(label_or_id, String::as_str))
    }
}

#[derive(Default)]
pub(super) struct Listings(Mutex<State>);

#[derive(Default)]
struct State {
    kinds: BTreeSet<&'static str>,
    /// Counts the times that `last` became out of date.
    expiries: u64,
    last: Option<(Arc<Listed>, Instant)>,
    tasks: BTreeMap<String, Task>,
}

/// The kind whose list shows resources of this one.
fn list_of(kind: &str) -> Option<&'static str> {
    let kind = if kind == Grant::KIND { Secret::KIND } else { kind };
    [Secret::KIND, Pool::KIND, SshKey::KIND].into_iter().find(|it| *it == kind)
}

impl Listings {
    /// Has resources of this kind read from now on. Returns whether earlier looks lack them.
    pub fn include(&self, kind: &str) -> bool {
        let is_new = list_of(kind).is_some_and(|list| lock(&self.0).kinds.insert(list));
        if is_new {
            self.expire_for(kind);
        }
        is_new
    }

    /// A resource of this kind may have changed.
    pub fn expire_for(&self, kind: &str) {
        if list_of(kind).is_some() || kind == Application::KIND {
            let mut state = lock(&self.0);
            (state.expiries, state.last) = (state.expiries + 1, None);
        }
    }

    /// Has a task read until it has ended. Returns whether earlier looks lack it.
    pub fn follow(&self, task: &str) -> bool {
        let mut state = lock(&self.0);
        !state.tasks.contains_key(task) && state.tasks.insert(task.into(), Task::default()).is_none()
    }

    /// As it was last seen.
    pub fn task(&self, id: &str) -> Task {
        lock(&self.0).tasks.get(id).cloned().unwrap_or_default()
    }

    /// Before status is read, so that a task which has ended comes with all that it did to its unit.
    pub async fn read_tasks(&self, model: &OpenModel) -> RpcResult<BTreeMap<String, Task>> {
        let open = Vec::from_iter(lock(&self.0).tasks.iter().filter(|it| !it.1.has_ended()).map(|it| it.0.clone()));
        if !open.is_empty() {
            let entities = Vec::from_iter(open.iter().map(|id| json!({"tag": format!("action-{id}")})));
            let reply = model.connection.repeatable("Action", "Actions", json!({"entities": entities})).await?;
            for (id, result) in open.into_iter().zip(reply["results"].items()) {
                let status = match RpcError::check(&result["error"]) {
                    Err(error) if error.is_not_found() || error.says("not found") => Task::FORGOTTEN,
                    outcome => outcome.map(|()| result["status"].text())?,
                };
                let unit = tags::numbered("unit", result["action"]["receiver"].text()).unwrap_or_default();
                let task = Task { unit, status: status.into(), message: result["message"].text().into() };
                lock(&self.0).tasks.insert(id, task);
            }
        }
        Ok(lock(&self.0).tasks.clone())
    }

    pub async fn read(&self, model: &OpenModel, user: &str) -> RpcResult<Arc<Listed>> {
        let (kinds, expiries) = match &*lock(&self.0) {
            State { last: Some((listed, at)), .. } if at.elapsed() < LIFE => return Ok(listed.clone()),
            state => (state.kinds.clone(), state.expiries),
        };
        let mut listed = Listed::default();
        if kinds.contains(Secret::KIND) && model.connection.version("Secrets").await?.is_some() {
            listed.secrets = secrets(model).await?;
            listed.labels = listed.secrets.values().map(|it| (it.label.clone(), it.id.clone())).collect();
        }
        if kinds.contains(Pool::KIND) {
            listed.pools = pools::list(model).await?;
        }
        if kinds.contains(SshKey::KIND) {
            listed.keys = keys::list(model, user).await?;
        }
        let (listed, mut state) = (Arc::new(listed), lock(&self.0));
        if state.expiries == expiries {
            state.last = Some((listed.clone(), Instant::now()));
        }
        Ok(listed)
    }
}

impl Snapshot {
    /// The applications that are granted the secret, and exist.
    pub fn readers<'a>(&'a self, secret: &'a ListedSecret) -> impl Iterator<Item = &'a String> {
        secret.readers.iter().filter(|name| self.applications.contains_key(*name))
    }
}

async fn secrets(model: &OpenModel) -> RpcResult<BTreeMap<String, ListedSecret>> {
    let owner = tags::model(&model.entry.uuid);
    // Juju 4 refuses a model as the owner to filter by.
    let filter = if model.connection.major_version().await? < 4 { json!({"owner-tag": owner}) } else { json!({}) };
    let params = json!({"show-secrets": false, "filter": filter});
    let reply = model.connection.repeatable("Secrets", "ListSecrets", params).await?;
    let of_users = reply["results"].items().iter().filter(|it| it["owner-tag"] == owner);
    let secrets = of_users.map(|it| {
        let targets = it["access"].items().iter().map(|access| access["target-tag"].text());
        ListedSecret {
            id: Secret::id_in(it["uri"].text()).into(),
            label: it["label"].text().into(),
            description: it["description"].text().into(),
            revision: it["latest-revision"].count().unwrap_or_default(),
            checksum: it["latest-revision-checksum"].text().into(),
            readers: targets.filter_map(|tag| tag.strip_prefix("application-")).map(Into::into).collect(),
        }
    });
    Ok(secrets.map(|secret| (secret.id.clone(), secret)).collect())
}
