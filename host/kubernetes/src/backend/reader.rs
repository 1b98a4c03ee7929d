//! Reads a cluster for the charts of an input, before there is a run to lock or survey it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use orchestrate_core::{Problem, Secrets, Target};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Handle, Runtime};

use super::api::{ApiResult, Collection, Filter, ServedKind, Status};
use super::metadata::Object;
use super::server::{Server, each};
use super::{Options, client, helm_records, lock};
use crate::PROVIDER;
use crate::release::{DEPLOYED, HelmRelease, Lookup, Rendering};

type StoredRendering = (Rendering, Option<String>);

pub(crate) struct ClusterReader {
    /// It is taken when this is dropped, which may happen in one of its own tasks.
    runtime: Option<Runtime>,
    handle: Handle,
    pub(super) server: Server,
    description: String,
    /// What the server says at `/version`.
    pub version: Value,
    /// Each rendering of a run sees the same cluster.
    answers: Mutex<BTreeMap<Lookup, Option<Value>>>,
}

impl ClusterReader {
    /// The run that has the same `options` goes on with its login and its connections.
    pub fn connect(context: &str, options: &Options, secrets: &Secrets) -> Result<Arc<Self>, Problem> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(|error| Problem::error(format!("cannot start the runtime: {error}")))?;
        let (server, description, version) = runtime.block_on(async {
            // The client keeps its options, and through those it would keep itself alive.
            let access =
                client::load(context, &Options { readers: Arc::default(), ..options.clone() }, secrets).await?;
            let description = access.describe();
            let client = Arc::new(client::Client::open(access, options).await?);
            let server = Server::new(client.clone(), Target::new(PROVIDER, context), secrets.clone());
            let version = tokio::try_join!(biased; server.catalog.refresh(), client.version());
            let ((), version) = version.map_err(|status| unreadable(&description, &status))?;
            Ok::<_, Problem>((server, description, version))
        })?;
        let handle = runtime.handle().clone();
        let reader =
            Arc::new(Self { runtime: Some(runtime), handle, server, description, version, answers: Mutex::default() });
        lock(&options.readers).insert(context.into(), reader.clone());
        Ok(reader)
    }

    pub fn runtime(&self) -> &Handle {
        &self.handle
    }

    pub fn kinds(&self) -> Vec<Arc<ServedKind>> {
        self.server.catalog.discovery().kinds.clone()
    }

    pub fn has_read(&self, lookup: &Lookup) -> bool {
        lock(&self.answers).contains_key(lookup)
    }

    /// The object, or for no name a list. None also for a kind that is not served yet.
    pub async fn look_up(&self, lookup: &Lookup) -> ApiResult<Option<Value>> {
        if let Some(known) = lock(&self.answers).get(lookup) {
            return Ok(known.clone());
        }
        let (subject, version) = (lookup.subject(), lookup.api_version.rsplit('/').next());
        let Some(kind) = self.server.catalog.served(&subject.group, &subject.kind, version) else { return Ok(None) };
        let at = Collection::of(kind, lookup.namespace.as_deref());
        let found = if lookup.name.is_empty() {
            let objects = self.server.read_all(&at, &Filter::default()).await?;
            let items = Value::from_iter(objects.iter().map(|it| it.value().clone()));
            Some(json!({"apiVersion": lookup.api_version, "kind": format!("{}List", lookup.kind), "items": items}))
        } else {
            self.server.read(&at, &lookup.name).await?.map(|it| it.value().clone())
        };
        // A template may copy a password into any field, or into an error.
        found.iter().for_each(|it| _ = self.server.secrets.learn(it));
        lock(&self.answers).insert(lookup.clone(), found.clone());
        Ok(found)
    }

    pub fn read(&self, lookup: &Lookup) -> Result<Option<Value>, Problem> {
        self.block_on(self.look_up(lookup))
    }

    pub fn read_all<'a>(&'a self, lookups: impl Iterator<Item = &'a Lookup>) -> Result<Vec<Option<Value>>, Problem> {
        self.block_on(async { each(lookups, |it| self.look_up(it)).await.into_iter().collect() })
    }

    /// The stored one, and the id of the last that was applied whole.
    async fn read_rendering(&self, release: &str, namespace: &str) -> Result<Option<StoredRendering>, Problem> {
        let (at, name) = (Collection::built_in("", "Secret", Some(namespace)), Rendering::secret_name(release));
        let secret = self.server.read(&at, &name).await.map_err(|status| unreadable(&self.description, &status))?;
        let Some(secret) = secret else { return Ok(None) };
        let rendering = Rendering::in_secret(secret.value()).ok_or_else(|| {
            Problem::error(format!(
                "Secret/{namespace}/{name} is no rendering that this release of orchestrate can read"
            ))
        })?;
        Ok(Some((rendering, secret.label(DEPLOYED).map(Into::into))))
    }

    /// The same, and Helm's record where that is newer, which it is unless a rendering has taken its place.
    pub fn release(
        &self,
        name: &str,
        namespace: &str,
    ) -> Result<(Option<StoredRendering>, Option<HelmRelease>), Problem> {
        let find = |or_adopted| helm_records::find(&self.server, name, namespace, or_adopted);
        let (stored, theirs) =
            self.handle.block_on(async { tokio::join!(self.read_rendering(name, namespace), find(false)) });
        let stored = stored?;
        // The adoption was cut short, or was rolled back to a rendering that does not know its chart and values.
        let or_adopted = stored.as_ref().is_none_or(|it| it.0.inputs.is_empty());
        let theirs = self.block_on(async { if or_adopted { find(true).await } else { theirs } })?;
        Ok((stored, theirs.map(|it| it.last)))
    }

    fn block_on<T>(&self, work: impl Future<Output = ApiResult<T>>) -> Result<T, Problem> {
        self.handle.block_on(work).map_err(|status| unreadable(&self.description, &status))
    }
}

impl Drop for ClusterReader {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

fn unreadable(description: &str, status: &Status) -> Problem {
    Problem::error(format!("cannot read {description}: {status}"))
}
