//! A controller: its own socket, and the way to its models.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Account, Connection, Lenient, ModelName, RpcError, RpcResult, Transport, tags};

pub(crate) struct Controller {
    /// As the user knows it: its name in the client's files, or its address.
    pub name: String,
    pub connection: Connection,
    transport: Arc<dyn Transport>,
    account: Arc<Account>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ModelEntry {
    pub name: String,
    pub owner: String,
    pub uuid: String,
}

impl ModelEntry {
    pub fn of(model: &Value) -> Self {
        // Juju 4.0 calls the owner a qualifier.
        let owner = model["qualifier"].as_str().or(model["owner-tag"].text().strip_prefix("user-"));
        Self {
            name: model["name"].text().into(),
            owner: owner.unwrap_or_default().into(),
            uuid: model["uuid"].text().into(),
        }
    }

    pub fn offer_url(&self, offer: &str) -> String {
        format!("{}/{}.{offer}", self.owner, self.name)
    }
}

impl Controller {
    pub fn new(name: String, transport: Arc<dyn Transport>, account: Account) -> Self {
        let account = Arc::new(account);
        Self { name, connection: Connection::new(transport.clone(), account.clone(), None), transport, account }
    }

    pub fn user(&self) -> &str {
        &self.account.user
    }

    pub fn connection_to(&self, model: &ModelEntry) -> Connection {
        Connection::new(self.transport.clone(), self.account.clone(), Some(model.uuid.clone()))
    }

    pub async fn models(&self) -> RpcResult<Vec<ModelEntry>> {
        let user = json!({"tag": tags::user(self.user())});
        let reply = self.connection.repeatable("ModelManager", "ListModels", user).await?;
        Ok(reply["user-models"].items().iter().map(|entry| ModelEntry::of(&entry["model"])).collect())
    }

    /// Whether a new model would be one of Kubernetes, as another on its cloud is. The default cloud is that of the
    /// controller's own model.
    pub async fn is_kubernetes(&self, cloud: Option<&str>) -> Option<bool> {
        let entities: Value =
            self.models().await.ok()?.iter().map(|it| json!({"tag": tags::model(&it.uuid)})).collect();
        let reply =
            self.connection.repeatable("ModelManager", "ModelInfo", json!({"entities": entities})).await.ok()?;
        let is_sibling = |model: &&Value| match cloud {
            Some(cloud) => model["cloud-tag"].text().strip_prefix("cloud-") == Some(cloud),
            None => model["is-controller"].is_true(),
        };
        Some(reply["results"].items().iter().map(|it| &it["result"]).find(is_sibling)?["type"] == "caas")
    }

    /// With no owner named: the user's own model of that name, or else the only one.
    pub async fn find(&self, wanted: &ModelName) -> RpcResult<Option<ModelEntry>> {
        let mut models = self.models().await?;
        models.retain(|model| {
            let owned = wanted.owner.as_ref().is_none_or(|owner| *owner == model.owner);
            model.uuid == wanted.name || (model.name == wanted.name && owned)
        });
        if models.len() > 1 {
            models.retain(|model| model.owner == self.user());
            if models.is_empty() {
                let name = &wanted.name;
                return Err(RpcError::Unusable(format!("several users have a model {name}; write OWNER/{name}")));
            }
        }
        Ok(models.pop())
    }
}
