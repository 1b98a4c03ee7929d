//! The way to one model, which may come into being or vanish during a run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::snapshot::Snapshot;
use crate::client::{Connection, Controller, Lenient, ModelEntry, ModelName, RpcError, RpcResult, lock, tags};

pub(super) struct Link {
    pub controller: Arc<Controller>,
    pub name: ModelName,
    open: tokio::sync::Mutex<Option<Arc<OpenModel>>>,
    /// By application and charm.
    subordinates: Mutex<HashMap<(String, String), bool>>,
}

pub(super) struct OpenModel {
    pub entry: ModelEntry,
    pub connection: Connection,
}

impl Link {
    pub fn new(controller: Arc<Controller>, name: ModelName) -> Self {
        Self { controller, name, open: Default::default(), subordinates: Mutex::default() }
    }

    /// None while there is no such model.
    pub async fn find(&self) -> RpcResult<Option<Arc<OpenModel>>> {
        let mut open = self.open.lock().await;
        if open.is_none() {
            let entry = self.controller.find(&self.name).await?;
            *open = entry.map(|entry| Arc::new(OpenModel { connection: self.controller.connection_to(&entry), entry }));
        }
        Ok(open.clone())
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
        let status = model.connection.repeatable("Client", "FullStatus", json!({"patterns": []})).await?;
        if !status["model"].is_object() {
            return Err(RpcError::Lost("the controller sent a status with no model in it".into()));
        }
        let key = |name: &str| (name.to_owned(), status["applications"][name]["charm"].text().to_owned());
        let names = status["applications"].entries().map(|(name, _)| name.as_str());
        let unknown: Vec<&str> = names.filter(|name| !lock(&self.subordinates).contains_key(&key(name))).collect();
        for (name, info) in unknown.iter().zip(model.applications_info(&unknown).await?) {
            lock(&self.subordinates).extend(info["principal"].as_bool().map(|principal| (key(name), !principal)));
        }
        let subordinates = lock(&self.subordinates);
        Ok(Snapshot::of(&status, &model.entry.uuid, |name| subordinates.get(&key(name)).copied()))
    }
}

impl OpenModel {
    /// Null for an application that has gone meanwhile.
    pub async fn applications_info(&self, names: &[&str]) -> RpcResult<Vec<Value>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let entities: Vec<Value> = names.iter().map(|name| json!({"tag": tags::application(name)})).collect();
        let reply =
            self.connection.repeatable("Application", "ApplicationsInfo", json!({"entities": entities})).await?;
        Ok(reply["results"].items().iter().map(|result| result["result"].clone()).collect())
    }

    /// Juju 2.9 wants a series beside each base.
    pub async fn wants_series(&self) -> RpcResult<bool> {
        Ok(self.connection.major_version().await? == 2)
    }
}
