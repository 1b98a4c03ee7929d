//! A controller: its own socket, and the way to its models.

use std::sync::{Arc, Mutex};

use orchestrate_core::Secrets;
use serde_json::{Value, json};

use super::account::Credential;
use super::{Account, Connection, Lenient, ModelName, RpcError, RpcResult, Transport, is_uuid, prompt, tags};

pub(crate) struct Controller {
    /// As the user knows it: its name in the client's files, or its address.
    pub name: String,
    pub connection: Connection,
    /// The models that the client's files remember it to have.
    pub remembered: Vec<ModelEntry>,
    /// The URLs of the offers that the run declares on it.
    pub coming_offers: Mutex<Vec<String>>,
    transport: Arc<dyn Transport>,
    account: Arc<Account>,
    /// Whether the user was asked for a password.
    has_asked: tokio::sync::Mutex<bool>,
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

    /// As for `juju`, a name with no owner is that of the user's own model.
    fn is(&self, wanted: &ModelName, user: &str) -> bool {
        self.uuid == wanted.name || (self.name == wanted.name && self.owner == wanted.owner.as_deref().unwrap_or(user))
    }

    pub fn offer_url(&self, offer: &str) -> String {
        format!("{}/{}.{offer}", self.owner, self.name)
    }
}

impl Controller {
    pub fn new(name: String, transport: Arc<dyn Transport>, account: Account) -> Self {
        let account = Arc::new(account);
        let connection = Connection::new(transport.clone(), account.clone(), None);
        Self {
            name,
            connection,
            remembered: Vec::new(),
            coming_offers: Mutex::default(),
            transport,
            account,
            has_asked: false.into(),
        }
    }

    pub fn user(&self) -> &str {
        self.account.user()
    }

    /// The first login. Where a password would help, it asks for one on the terminal, once in a run.
    pub async fn log_in(&self, secrets: &Secrets) -> RpcResult<()> {
        let mut has_asked = self.has_asked.lock().await;
        let (error, user) = match (self.connection.release().await, self.account.local_user.clone()) {
            (Err(error @ RpcError::LoggedOut(_)), Some(user)) if !*has_asked => (error, user),
            (outcome, _) => return outcome.map(drop),
        };
        *has_asked = true;
        let (name, controller) = (user.clone(), self.name.clone());
        let typed = tokio::task::spawn_blocking(move || prompt::password(&name, &controller)).await;
        let password = typed.ok().flatten().ok_or(error)?;
        secrets.add(&password);
        self.account.replace_credentials(Credential::Password { user, password: password.into() });
        self.connection.release().await.map(drop)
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

    pub async fn find(&self, wanted: &ModelName) -> RpcResult<Option<ModelEntry>> {
        Ok(self.models().await?.into_iter().find(|model| model.is(wanted, self.user())))
    }

    /// The other users who have a model of this name, where it names no owner.
    pub async fn other_owners(&self, wanted: &ModelName) -> RpcResult<Vec<String>> {
        let models = self.models().await?.into_iter();
        Ok(models.filter(|model| wanted.owner.is_none() && model.name == wanted.name).map(|it| it.owner).collect())
    }

    /// A model that has migrated is no longer listed, and only a login by its uuid tells it from one that has gone.
    pub async fn check_not_moved(&self, wanted: &ModelName) -> RpcResult<()> {
        let remembered = self.remembered.iter().find(|model| model.is(wanted, self.user())).map(|model| &model.uuid);
        let Some(uuid) = remembered.or(Some(&wanted.name)).filter(|uuid| is_uuid(uuid)) else { return Ok(()) };
        match Connection::new(self.transport.clone(), self.account.clone(), Some(uuid.clone())).major_version().await {
            Err(moved @ RpcError::Moved(_)) => Err(moved),
            _ => Ok(()),
        }
    }
}
