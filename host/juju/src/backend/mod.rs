//! Brings a Juju model to what the input describes.
//!
//! All state is in the model: its status, and the annotations of [`records`]. Every write is preceded by a look
//! at the status, which is what makes it safe to repeat.

mod actions;
mod annotations;
mod applications;
mod bequests;
mod charms;
mod checks;
mod claims;
mod consumers;
mod credentials;
mod deployer;
mod drift;
mod endpoints;
mod extras;
mod given;
mod grants;
mod guarded;
mod input;
mod keys;
mod late;
mod ledger;
mod listings;
mod live;
mod lock;
mod logs;
mod machines;
mod marks;
mod matching;
mod membership;
mod metadata;
mod misspellings;
mod model_connection;
mod models;
mod monitor;
mod moves;
mod observe;
mod offers;
mod options;
mod outputs;
mod ownership;
mod pools;
mod preview;
mod reach;
mod records;
mod relations;
mod removal;
mod revisions;
mod saved;
mod secrets;
mod shapes;
mod signs;
mod snapshot;
mod storage;
mod survey;
#[cfg(test)]
mod tests;
mod units;
mod update;
mod uploads;
mod wire;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::stream::BoxStream;
pub(crate) use offers::split_url;
pub use options::{MachineMap, Options};
use orchestrate_core::backend::{
    self, Backend, BackendError, BackendResult, Connector, Deletion, Handling, Preview, Request, Survey, Written,
};
use orchestrate_core::revision::Revisions;
use orchestrate_core::rules::{LogSource, Lookup, Query};
use orchestrate_core::{Body, Name, Problem, Resource, Secrets, Target};
pub use saved::{compare_with_status, is_status, read_status};
pub(crate) use shapes::{shape_of, unsaved_fields};

use self::deployer::{Deployer, is_existing, updated_if};
use self::lock::Identity;
use self::model_connection::ModelConnection;
use crate::client::{Configuration, Controller, ModelName, lock};
use crate::desired::{
    Action, Application, Desired, Grant, Machine, Model, Offer, Pool, Relation, Saas, Secret, SshKey, Unit,
};
use crate::latest::Latest;

const KINDS: [&str; 12] = [
    Model::KIND,
    Application::KIND,
    Machine::KIND,
    Unit::KIND,
    Relation::KIND,
    Offer::KIND,
    Saas::KIND,
    Secret::KIND,
    Grant::KIND,
    Action::KIND,
    Pool::KIND,
    SshKey::KIND,
];

/// Whether an id, such as `application/db`, has one of Juju's kinds.
pub fn has_kind_of(id: &str) -> bool {
    id.split_once('/').is_some_and(|(kind, _)| KINDS.contains(&kind))
}

/// Reaches the controllers that the Juju client's files or the Terraform provider's variables describe.
/// Nothing is read until a model is asked for.
pub fn connector(options: Options, secrets: &Secrets) -> Arc<dyn Connector> {
    let configuration = Configuration::of_process(secrets.clone());
    let controllers = Controllers::Configured(configuration, Mutex::default());
    Arc::new(Juju::new(controllers, options))
}

/// The controllers of a run. Models on the same one share its socket.
pub(crate) enum Controllers {
    Configured(Configuration, Mutex<HashMap<Option<String>, Arc<Controller>>>),
    /// One controller stands for all, and has this current model.
    Single(Arc<Controller>, &'static str),
}

impl Controllers {
    fn secrets(&self) -> Secrets {
        match self {
            Self::Configured(configuration, _) => configuration.secrets.clone(),
            Self::Single(..) => Secrets::default(),
        }
    }

    fn open(&self, model: ModelName) -> Result<(Arc<Controller>, ModelName), Problem> {
        match self {
            Self::Single(controller, current) if model.name.is_empty() => {
                Ok((controller.clone(), ModelName::parse(current)))
            }
            Self::Single(controller, _) => Ok((controller.clone(), model)),
            Self::Configured(configuration, open) => {
                let model = configuration.complete(model)?;
                let mut open = lock(open);
                if !open.contains_key(&model.controller) {
                    let controller = configuration.controller(model.controller.as_deref())?;
                    open.insert(model.controller.clone(), Arc::new(controller));
                }
                Ok((open[&model.controller].clone(), model))
            }
        }
    }
}

pub(crate) struct Juju {
    controllers: Arc<Controllers>,
    options: Options,
    /// Tells this run from others.
    token: String,
}

impl Juju {
    pub fn new(controllers: Controllers, options: Options) -> Self {
        Self { controllers: Arc::new(controllers), options, token: format!("{:016x}", rand::random::<u64>()) }
    }
}

#[async_trait]
impl Connector for Juju {
    async fn connect(&self, target: &str) -> Result<Arc<dyn Backend>, Problem> {
        let (controller, model) = self.controllers.open(ModelName::parse(target))?;
        controller.log_in(&self.controllers.secrets()).await.map_err(|error| Problem::error(error.to_string()))?;
        let interval = match &*self.controllers {
            Controllers::Configured(configuration, _) => configuration.status_interval()?,
            Controllers::Single(..) => None,
        };
        let interval = interval.unwrap_or(monitor::DEFAULT_INTERVAL);
        let identity = Identity::new(self.token.clone(), controller.user(), interval);
        let link = ModelConnection::new(controller, model, identity);
        link.find().await.map_err(|error| Problem::error(error.to_string()))?;
        let target = Target::new(crate::PROVIDER, target);
        let deployer = Deployer::new(target, link, self.controllers.clone(), self.options.clone(), interval);
        Ok(Arc::new(ModelBackend(Arc::new(deployer))))
    }
}

/// Counts a step among the deployer's undecided ones, until it ends or is cancelled.
struct Undecided<'a>(&'a Latest<usize>);

impl<'a> Undecided<'a> {
    fn count(steps: &'a Latest<usize>) -> Self {
        steps.change(|count| *count += 1);
        Self(steps)
    }
}

impl Drop for Undecided<'_> {
    fn drop(&mut self) {
        self.0.change(|count| *count -= 1);
    }
}

struct ModelBackend(Arc<Deployer>);

impl ModelBackend {
    async fn write(&self, resource: &Resource, handling: &Handling) -> BackendResult<Written> {
        let (deployer, name) = (&self.0, &resource.name.name);
        if is_existing(resource) || lock(&deployer.ledger).left_to_others.contains(&resource.name) {
            Ok(updated_if(false))
        } else if let Some(model) = Model::of(resource) {
            models::apply(deployer, resource, &model).await
        } else if let Some(machine) = Machine::of(resource) {
            machines::apply(deployer, resource, &machine).await
        } else if let Some(application) = Application::of(resource) {
            applications::apply(deployer, resource, application, handling).await
        } else if let Some(unit) = Unit::of(resource) {
            units::apply(deployer, resource, &unit).await
        } else if let Some(relation) = Relation::of(resource) {
            relations::apply(deployer, resource, &relation).await
        } else if let Some(offer) = Offer::of(resource) {
            offers::apply_offer(deployer, name, &offer).await
        } else if let Some(saas) = Saas::of(resource) {
            offers::apply_saas(deployer, name, &saas).await
        } else if let Some(secret) = Secret::of(resource) {
            secrets::apply(deployer, resource, &secret).await
        } else if let Some(grant) = Grant::of(resource) {
            grants::grant(deployer, resource, &grant).await
        } else if let Some(action) = Action::of(resource) {
            actions::apply(deployer, resource, &action).await
        } else if let Some(pool) = Pool::of(resource) {
            pools::apply(deployer, resource, &pool).await
        } else if let Some(key) = SshKey::of(resource) {
            keys::apply(deployer, resource, &key).await
        } else {
            Err(BackendError::fatal(format!("{} has no body that Juju could be given", resource.name)))
        }
    }
}

#[async_trait]
impl Backend for ModelBackend {
    fn describe(&self) -> String {
        self.0.describe()
    }

    async fn lock(&self, application: Option<&str>) -> BackendResult<()> {
        Ok(self.0.lock(application).await?)
    }

    async fn unlock(&self) -> BackendResult<()> {
        Ok(self.0.unlock().await?)
    }

    fn keeps(&self, resource: &Resource, _: &Body) -> Option<String> {
        lock(&self.0.ledger).spared.get(&resource.name).cloned()
    }

    async fn survey(&self, resources: Vec<Resource>, request: &Request) -> BackendResult<Survey> {
        Ok(survey::survey(&self.0, resources, request).await?)
    }

    async fn resolve(&self, id: &str) -> BackendResult<Option<Resource>> {
        let name = id.split_once('/').filter(|_| has_kind_of(id)).map(|(kind, name)| Name::new("", kind, None, name));
        Ok(name.map(|name| Resource::new(self.0.target.clone(), name)))
    }

    async fn begin(&self, applied: &[&Resource], removed: &[&Resource]) -> BackendResult<()> {
        offers::check_consumable(&self.0, applied).await?;
        removal::expect_removals(&self.0, removed);
        lock(&self.0.ledger).moves.expect(applied);
        self.0.lock_early(applied, removed).await.map_err(|error| self.0.with_grant(error.into()))?;
        machines::settle_machines(&self.0).await?;
        given::expect_deployments(&self.0, applied).await?;
        // In this order, a run that is killed between the two leaves nothing without a record.
        membership::record(&self.0, applied, &[]).await.map_err(|error| self.0.with_grant(error.into()))?;
        Ok(claims::take_over(&self.0, applied).await?)
    }

    async fn apply(&self, resource: &Resource, handling: &Handling) -> BackendResult<Written> {
        let _undecided = Undecided::count(&self.0.undecided);
        let outcome = self.write(resource, handling).await;
        if !outcome.as_ref().is_ok_and(|written| written.change == backend::Change::Unchanged) {
            self.0.changed(resource);
        }
        match outcome.map_err(|error| self.0.with_grant(error)) {
            Err(error) if error.kind == backend::ErrorKind::Final => Err(moves::undo(&self.0, resource, error).await),
            outcome => outcome.inspect(|_| lock(&self.0.ledger).moves.note_done(&resource.name)),
        }
    }

    async fn delete(&self, resource: &Resource, deletion: Deletion<'_>) -> BackendResult<()> {
        let outcome = removal::remove(&self.0, resource, deletion.reviewed).await;
        self.0.changed(resource);
        outcome.map_err(|error| self.0.with_grant(error))
    }

    fn watch(&self, resource: &Resource) -> BoxStream<'static, BackendResult<Option<Body>>> {
        observe::watch(&self.0, resource)
    }

    async fn lookup(&self, query: &Query) -> BackendResult<Lookup<Resource>> {
        observe::lookup(&self.0, query).await
    }

    fn watch_related(&self, query: &Query) -> BoxStream<'static, BackendResult<Lookup<Resource>>> {
        observe::watch_related(&self.0, query)
    }

    async fn late_value(&self, query: &str) -> BackendResult<Option<String>> {
        let query = serde_json::from_str(query).map_err(|error| BackendError::fatal(error.to_string()))?;
        Ok(outputs::answer(&self.0, query).await?)
    }

    async fn logs(&self, source: &LogSource) -> BackendResult<String> {
        Ok(logs::of_unit(&self.0, &source.name).await?)
    }

    async fn preview(&self, resource: &Resource, handling: &Handling) -> BackendResult<Preview> {
        preview::preview(&self.0, resource, handling).await
    }

    async fn finish(&self, released: &[&Resource]) -> BackendResult<()> {
        actions::close(&self.0).await?;
        machines::close_adding(&self.0).await?;
        given::close_deployments(&self.0).await?;
        signs::forget_changes(&self.0).await;
        relations::forget_dying(&self.0).await?;
        membership::record(&self.0, &[], released).await?;
        removal::destroy_left_storage(&self.0, released).await?;
        Ok(removal::destroy_detached_storage(&self.0, released).await?)
    }

    async fn forget(&self, application: &str) -> BackendResult<Option<usize>> {
        membership::forget(&self.0, application).await.map_err(|error| self.0.with_grant(error.into()))
    }

    async fn applications(&self) -> BackendResult<Vec<backend::Application>> {
        Ok(membership::list(&self.0).await?)
    }

    fn revisions(&self) -> Option<&dyn Revisions> {
        Some(&*self.0)
    }
}
