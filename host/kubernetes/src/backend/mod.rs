//! Drives a Kubernetes API server.
//!
//! `api` is the seam: `client` speaks it over HTTP, the simulator answers it in memory, and the rest is the
//! same for both.

mod absences;
pub(crate) mod api;
mod apply;
mod bequests;
mod catalog;
mod client;
mod cluster;
mod companions;
pub(crate) mod dependents;
mod draft;
mod evidence;
mod field_set;
mod fields;
mod freshness;
mod helm_records;
mod history;
mod instances;
mod inventory;
mod journal;
mod lease;
mod lists;
mod lookup;
mod managers;
mod manifest;
mod members;
mod metadata;
mod mirror;
mod mismatch;
mod ownership;
mod passwords;
mod position;
mod preview;
mod projects;
mod quantity;
mod reader;
mod record;
mod refusal;
mod releases;
mod remedies;
mod removal;
mod replacement;
mod requests;
mod rewrite;
mod server;
mod snapshot;
mod survey;
mod teardown;
mod undeclared;
mod uninstall;
mod views;
mod watches;
mod write;
mod write_method;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use orchestrate_core::backend::{Backend, Connector};
use orchestrate_core::{Problem, Secrets, Target};

pub(crate) use self::absences::{kinds_defined_by, promised_kinds};
use self::api::Api;
pub use self::client::default_namespace;
use self::cluster::Cluster;
pub(crate) use self::metadata::mapping_at;
pub(crate) use self::reader::ClusterReader;
use self::server::Server;
use crate::PROVIDER;

/// The field manager of every write.
pub(crate) const MANAGER: &str = "orchestrate";

/// How to reach a cluster and write to it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// The one file to read, in place of `KUBECONFIG` and `~/.kube/config`.
    pub kubeconfig: Option<PathBuf>,
    /// Where an application's record is kept, in place of the context's namespace.
    pub namespace: Option<String>,
    /// The application, and the namespaces that its project names. Its record is looked for in those too.
    pub project: Option<(String, BTreeSet<String>)>,
    /// Take fields and objects from their other owners.
    pub force_conflicts: bool,
    /// Let a prune or a replacement take claims and volumes.
    pub destroy_storage: bool,
    /// Leave out the fields that a kind does not have, in place of failing.
    pub drop_unknown_fields: bool,
    /// Let a rollback overwrite the passwords that people have changed in a chart's Secrets.
    pub overwrite_secrets: bool,
    pub request_timeout: Duration,
    /// The user and the groups to act as.
    pub impersonated: (Option<String>, Vec<String>),
    /// The namespaces to create where they are missing, each after its context.
    pub created_namespaces: Vec<(String, String)>,
    /// Those that have read for charts, by context. Their clients need their runtimes, so they live as long as a backend.
    pub(crate) readers: Arc<Mutex<BTreeMap<String, Arc<ClusterReader>>>>,
    /// Makes the names that the backend draws repeatable.
    pub(crate) seed: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        // An admission webhook may take 30 seconds.
        let request_timeout = Duration::from_secs(40);
        Self {
            kubeconfig: None,
            namespace: None,
            project: None,
            force_conflicts: false,
            destroy_storage: false,
            drop_unknown_fields: false,
            overwrite_secrets: false,
            request_timeout,
            impersonated: Default::default(),
            created_namespaces: Vec::new(),
            readers: Arc::default(),
            seed: None,
        }
    }
}

/// Reaches what `kubectl` would. A target's name is a context of the kubeconfig.
pub fn connector(options: Options, secrets: &Secrets) -> Arc<dyn Connector> {
    Arc::new(Kubeconfig { options, secrets: secrets.clone() })
}

struct Kubeconfig {
    options: Options,
    secrets: Secrets,
}

#[async_trait]
impl Connector for Kubeconfig {
    async fn connect(&self, target: &str) -> Result<Arc<dyn Backend>, Problem> {
        let access = client::load(target, &self.options, &self.secrets).await?;
        let (description, namespace) = (access.describe(), access.namespace().to_owned());
        let reader = lock(&self.options.readers).get(target).cloned();
        let api = match &reader {
            Some(reader) => reader.server.api.clone(),
            None => Arc::new(client::Client::open(access, &self.options).await?),
        };
        let (server, mut options) =
            (Server::new(api, Target::new(PROVIDER, target), self.secrets.clone()), self.options.clone());
        if let Some(reader) = reader {
            server.catalog.inherit(&reader.server.catalog).await;
        }
        let found = record::find_home(&server, &options, &namespace).await;
        let found = found.map_err(|status| Problem::error(format!("cannot read {description}: {status}")))?;
        options.namespace = found.or(options.namespace);
        Ok(Arc::new(Cluster::new(server, description, &namespace, options)))
    }
}

/// A backend for one run on `api`.
pub(crate) fn over(
    api: Arc<dyn Api>,
    target: Target,
    description: String,
    namespace: &str,
    secrets: &Secrets,
    options: Options,
) -> Arc<dyn Backend> {
    Arc::new(Cluster::new(Server::new(api, target, secrets.clone()), description, namespace, options))
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
