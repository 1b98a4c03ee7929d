//! The way to one model, which may come into being or vanish during a run.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::annotations::Annotations;
use super::guarded::Guarded;
use super::listings::Listings;
use super::lock::{Identity, Lock};
use super::signs::Signs;
use super::snapshot::Snapshot;
use crate::client::{Controller, Lenient, ModelEntry, ModelName, RpcError, RpcResult, is_uuid, lock, tags};

pub(super) struct ModelConnection {
    pub controller: Arc<Controller>,
    pub name: ModelName,
    pub identity: Arc<Identity>,
    pub signs: Signs,
    pub listings: Listings,
    open: tokio::sync::Mutex<Option<Arc<OpenModel>>>,
    /// The model that the name turned out to mean.
    found: OnceLock<ModelEntry>,
    /// The controller's time in the last status, and when that arrived.
    clock: Mutex<Option<(Timestamp, Instant)>>,
    dying: AtomicBool,
    /// By application and charm.
    subordinates: Mutex<HashMap<(String, String), bool>>,
}

pub(super) struct OpenModel {
    pub entry: ModelEntry,
    pub connection: Guarded,
    /// Whoever writes any but the lock's own must hold that.
    pub annotations: Arc<Annotations>,
    pub lock: Arc<Lock>,
}

impl ModelConnection {
    pub fn new(controller: Arc<Controller>, name: ModelName, identity: Identity) -> Self {
        let (signs, listings, open, found, clock, dying, subordinates) = Default::default();
        Self {
            controller,
            name,
            identity: Arc::new(identity),
            signs,
            listings,
            open,
            found,
            clock,
            dying,
            subordinates,
        }
    }

    /// `OWNER/NAME`.
    pub fn full_name(&self) -> String {
        match self.found.get() {
            Some(model) => format!("{}/{}", model.owner, model.name),
            None if is_uuid(&self.name.name) => self.name.name.clone(),
            None => format!("{}/{}", self.owner(), self.name.name),
        }
    }

    /// Whose model the name means.
    pub fn owner(&self) -> &str {
        self.name.owner.as_deref().unwrap_or(self.controller.user())
    }

    /// The time on the controller, or a moment earlier.
    pub fn now(&self) -> Option<Timestamp> {
        let (time, arrived) = (*lock(&self.clock))?;
        time.checked_add(arrived.elapsed()).ok()
    }

    /// Whether this run has seen to it that the model is destroyed.
    pub fn is_dying(&self) -> bool {
        self.dying.load(Ordering::Relaxed)
    }

    pub fn note_dying(&self) {
        self.dying.store(true, Ordering::Relaxed);
    }

    /// None while there is no such model.
    pub async fn find(&self) -> RpcResult<Option<Arc<OpenModel>>> {
        let mut open = self.open.lock().await;
        if open.is_none() {
            // Another model that has got the name since is none of this run's business.
            let is_the_same = |entry: &ModelEntry| self.found.get().is_none_or(|found| found == entry);
            let entry = self.controller.find(&self.name).await?.filter(is_the_same);
            entry.iter().for_each(|entry| _ = self.found.set(entry.clone()));
            *open = entry.map(|entry| Arc::new(self.open_model(entry)));
        }
        Ok(open.clone())
    }

    fn open_model(&self, entry: ModelEntry) -> OpenModel {
        let connection = Arc::new(self.controller.connection_to(&entry));
        let annotations = Arc::new(Annotations::new(connection.clone(), tags::model(&entry.uuid)));
        let lock = Lock::new(annotations.clone(), self.identity.clone());
        OpenModel { entry, connection: Guarded::new(connection, lock.clone()), annotations, lock }
    }

    /// The model, if it is open, with no look for one that is not.
    pub async fn opened(&self) -> Option<Arc<OpenModel>> {
        self.open.lock().await.clone()
    }

    /// A missing model counts as passing here, since another step may be creating it.
    pub async fn model(&self) -> RpcResult<Arc<OpenModel>> {
        let missing = || RpcError::refused("try again", &format!("model \"{}\" not found", self.name.name));
        self.find().await?.ok_or_else(missing)
    }

    pub async fn snapshot(&self) -> RpcResult<Snapshot> {
        let Some(model) = self.find().await? else { return Ok(Snapshot::default()) };
        let error = match self.read(&model).await {
            Ok(snapshot) => return Ok(snapshot),
            Err(moved @ RpcError::Moved(_)) => return Err(moved),
            Err(error) => error,
        };
        // A model that is going answers with all sorts of errors, and only the controller can say that it has gone.
        let Ok(models) = self.controller.models().await else { return Err(error) };
        if models.contains(&model.entry) {
            // Status is put together from many reads, any of which may meet a removal or a fault of the database.
            let passes = error.is_not_found() || error.has_code("");
            return Err(if passes { RpcError::Lost(error.to_string()) } else { error });
        }
        *self.open.lock().await = None;
        Ok(Snapshot::default())
    }

    async fn read(&self, model: &OpenModel) -> RpcResult<Snapshot> {
        let tasks = self.listings.read_tasks(model).await?;
        let status = model.connection.repeatable("Client", "FullStatus", json!({"patterns": []})).await?;
        if !status["model"].is_object() {
            return Err(RpcError::Lost("the controller sent a status with no model in it".into()));
        }
        let arrived = Instant::now();
        let key = |name: &str| (name.to_owned(), status["applications"][name]["charm"].text().to_owned());
        let names = status["applications"].entries().map(|(name, _)| name.as_str());
        let unknown: Vec<&str> = names.filter(|name| !lock(&self.subordinates).contains_key(&key(name))).collect();
        for (name, info) in unknown.iter().zip(model.applications_info(&unknown).await?) {
            lock(&self.subordinates).extend(info["principal"].as_bool().map(|principal| (key(name), !principal)));
        }
        let mut snapshot =
            Snapshot::of(&status, &model.entry.uuid, |name| lock(&self.subordinates).get(&key(name)).copied());
        *lock(&self.clock) = snapshot.time.map(|time| (time, arrived));
        (snapshot.listed, snapshot.tasks) = (self.listings.read(model, self.controller.user()).await?, tasks);
        self.signs.mark(model, &mut snapshot).await;
        Ok(snapshot)
    }
}

impl OpenModel {
    /// Null for an application that has gone meanwhile, and for all when the user may see only status.
    pub async fn applications_info(&self, names: &[&str]) -> RpcResult<Vec<Value>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let entities: Vec<Value> = names.iter().map(|name| json!({"tag": tags::application(name)})).collect();
        match self.connection.repeatable("Application", "ApplicationsInfo", json!({"entities": entities})).await {
            Err(error) if error.is_denied() => Ok(vec![Value::Null; names.len()]),
            reply => Ok(reply?["results"].items().iter().map(|result| result["result"].clone()).collect()),
        }
    }

    /// Juju 2.9 wants a series beside each base.
    pub async fn wants_series(&self) -> RpcResult<bool> {
        Ok(self.connection.major_version().await? == 2)
    }
}
