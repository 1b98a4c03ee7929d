//! Reads and writes a model's annotations.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::records::{Notes, check_versions};
use crate::client::{Connection, Lenient, RpcError, RpcResult};

/// The first releases of Juju 4.0 replace all of an entity's annotations. This one is known to merge, as 3.6 does.
const MERGES_AGAIN: (u64, u64, u64) = (4, 0, 10);

pub(super) struct Annotations {
    connection: Arc<Connection>,
    /// The model's own tag.
    pub model: String,
    /// Held from reading what is to be written back until it has been.
    rewriting: tokio::sync::Mutex<()>,
}

impl Annotations {
    pub fn new(connection: Arc<Connection>, model: String) -> Self {
        Self { connection, model, rewriting: Default::default() }
    }

    /// By tag. An entity that has gone meanwhile is left out. It fails if the user may not read the model's own.
    pub async fn read(&self, tags: &[String]) -> RpcResult<HashMap<String, Notes>> {
        let entities: Vec<Value> = tags.iter().map(|tag| json!({"tag": tag})).collect();
        let reply = self.connection.repeatable("Annotations", "Get", json!({"entities": entities})).await?;
        if reply["results"].items().len() != tags.len() {
            return Err(RpcError::Lost("Annotations.Get did not answer for each entity".into()));
        }
        let mut all = HashMap::new();
        for (tag, result) in tags.iter().zip(reply["results"].items()) {
            match RpcError::check(&result["error"]["error"]) {
                // Juju also says "permission denied" of an entity that is not there, but the model is.
                Err(error) if error.is_denied() && *tag != self.model => continue,
                Err(error) if error.is_not_found() || error.says("not found") => continue,
                outcome => outcome?,
            }
            let notes = result["annotations"].entries().map(|(key, value)| (key.clone(), value.text().to_owned()));
            let notes = notes.filter(|(_, value)| !value.is_empty()).collect();
            check_versions(tag, &notes)?;
            all.insert(tag.clone(), notes);
        }
        Ok(all)
    }

    pub async fn of_model(&self) -> RpcResult<Notes> {
        Ok(self.read(std::slice::from_ref(&self.model)).await?.remove(&self.model).unwrap_or_default())
    }

    /// Sets annotations by tag, and leaves the others as they are. An empty value removes its key.
    pub async fn write(&self, changes: &[(String, Notes)]) -> Vec<RpcResult<()>> {
        match self.write_together(changes).await {
            // Unlike other bulk calls, this one lists only its failures, so its items can be told apart only alone.
            Err(error) if !error.is_passing() && changes.len() > 1 => {
                stream::iter(0..changes.len()).then(|at| self.write_together(&changes[at..=at])).collect().await
            }
            outcome => vec![outcome; changes.len()],
        }
    }

    pub async fn write_together(&self, changes: &[(String, Notes)]) -> RpcResult<()> {
        // Writing back what was read could undo another client's write, so it is done only where it must be.
        let replaces = ((4, 0, 0)..MERGES_AGAIN).contains(&self.connection.release().await?);
        let _turn = if replaces { Some(self.rewriting.lock().await) } else { None };
        let mut entities = BTreeMap::<String, Notes>::new();
        if replaces {
            entities.extend(self.read(&Vec::from_iter(changes.iter().map(|(tag, _)| tag.clone()))).await?);
        }
        for (tag, notes) in changes {
            entities.entry(tag.clone()).or_default().extend(notes.clone());
        }
        let items = Vec::from_iter(entities.iter().map(|(tag, notes)| json!({"entity": tag, "annotations": notes})));
        let reply = self.connection.repeatable("Annotations", "Set", json!({"annotations": items})).await?;
        reply["results"].items().iter().try_for_each(|result| RpcError::check(&result["error"]))
    }
}
