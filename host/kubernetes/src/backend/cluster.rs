//! One run on one cluster.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::stream::BoxStream;
use orchestrate_core::backend::{
    Application, Backend, BackendError, BackendResult, Handling, Preview, Request, Survey, Written,
};
use orchestrate_core::rules::{Cascade, LogSource, Lookup, Operation, Query};
use orchestrate_core::{Body, Name, Resource};

use super::api::Collection;
use super::companions::Memo;
use super::instances::Instances;
use super::lease::Lease;
use super::metadata::Object;
use super::prospects::Prospects;
use super::record::{self, Record};
use super::server::Server;
use super::watches::Watches;
use super::{Options, lock, lookup, projects};

const LOG_LINES: usize = 15;

pub(super) struct Cluster {
    pub(super) server: Arc<Server>,
    pub(super) watches: Arc<Watches>,
    pub(super) instances: Instances,
    /// The default one.
    pub(super) namespace: String,
    pub(super) options: Options,
    description: String,
    run: Mutex<Arc<Run>>,
    lease: Mutex<Option<Lease>>,
    /// What was created ahead of its step, to hold the record.
    created_early: Mutex<Option<(Name, Written)>>,
}

/// What the survey found out about the run.
#[derive(Default)]
pub(super) struct Run {
    pub(super) is_teardown: bool,
    pub(super) prunes: bool,
    pub(super) record: Option<Record>,
    pub(super) memo: Option<Memo>,
    pub(super) prospects: Prospects,
    /// Every resource that the survey returned.
    pub(super) surveyed: BTreeSet<Name>,
    /// What another application owns and this one wants just as it is.
    pub(super) shared: BTreeSet<Name>,
}

impl Run {
    pub(super) fn new(request: &Request) -> Self {
        Self { is_teardown: request.operation == Operation::Delete, prunes: request.prune, ..Self::default() }
    }

    /// The record that applied objects join. A teardown applies only hooks, which outlive the application.
    pub(super) fn joined_record(&self) -> Option<&Record> {
        self.record.as_ref().filter(|_| !self.is_teardown)
    }
}

impl Cluster {
    pub(super) fn new(server: Server, description: String, namespace: &str, options: Options) -> Self {
        let server = Arc::new(server);
        Self {
            watches: Arc::new(Watches::new(server.clone())),
            instances: Instances::new(options.seed),
            namespace: options.namespace.clone().unwrap_or_else(|| namespace.into()),
            server,
            options,
            description,
            run: Mutex::default(),
            lease: Mutex::default(),
            created_early: Mutex::default(),
        }
    }

    pub(super) fn run(&self) -> Arc<Run> {
        lock(&self.run).clone()
    }

    fn check_lease(&self) -> BackendResult<()> {
        lock(&self.lease).as_ref().map_or(Ok(()), Lease::check)
    }

    async fn open_record(&self, run: &Run, record: &Record, applied: &[&Resource]) -> BackendResult<()> {
        let is_home = |resource: &&&Resource| projects::namespace_of(&resource.name) == Some(&record.namespace);
        if let Some(home) = applied.iter().find(is_home)
            && self.server.journal.latest(home).is_none_or(|live| live.is_terminating())
        {
            let written = self.write(home, &Handling::default()).await?;
            *lock(&self.created_early) = Some((home.name.clone(), written));
        }
        if lock(&self.lease).is_none() {
            let lease = Lease::take(&self.server, record, run.is_teardown).await?;
            *lock(&self.lease) = lease;
        }
        if !run.is_teardown {
            let joining = applied.iter().filter(|resource| !run.shared.contains(&resource.name));
            record.widen(&self.server, &joining.copied().collect::<Vec<_>>()).await?;
        }
        Ok(())
    }

    async fn record_intent(&self, applied: &[&Resource], removed: &[&Resource]) -> BackendResult<()> {
        let run = self.run();
        if let Some(record) = &run.record {
            self.open_record(&run, record, applied).await?;
        }
        let companions: Vec<_> = removed.iter().filter(|each| !run.surveyed.contains(&each.name)).copied().collect();
        match &run.memo {
            Some(memo) => memo.add(&self.server, &companions).await,
            None => Ok(()),
        }
    }

    async fn close_records(&self, released: &[&Resource]) -> BackendResult<()> {
        self.check_lease()?;
        let run = self.run();
        if let Some(memo) = &run.memo {
            memo.strike(&self.server, released).await?;
        }
        match &run.record {
            Some(record) if run.is_teardown || run.prunes || !released.is_empty() => {
                record.release(&self.server, released, run.is_teardown).await
            }
            _ => Ok(()),
        }
    }

    async fn unlock(&self) -> BackendResult<()> {
        let lease = lock(&self.lease).take();
        match lease {
            Some(lease) => lease.release().await,
            None => Ok(()),
        }
    }

    fn parse_id(&self, id: &str) -> Option<(Name, Collection)> {
        let (kind, namespace, name) = match id.split('/').collect::<Vec<_>>()[..] {
            [kind, name] => (kind, self.namespace.as_str(), name),
            [kind, namespace, name] => (kind, namespace, name),
            _ => return None,
        };
        let found = match kind.split_once('.') {
            Some((kind, group)) => self.server.catalog.known(group, kind, None)?,
            None => self.server.catalog.discovery().kinds.iter().find(|found| found.kind == kind)?.clone(),
        };
        let at = Collection::of(found, Some(namespace));
        Some((Name::new(&at.kind.group, &at.kind.kind, at.namespace.as_deref(), name), at))
    }
}

#[async_trait]
impl Backend for Cluster {
    fn describe(&self) -> String {
        self.description.clone()
    }

    async fn survey(&self, resources: Vec<Resource>, request: &Request) -> BackendResult<Survey> {
        // What fails here has been tried for as long as is reasonable.
        let surveyed = self.take_stock(resources, request).await;
        let (survey, run) = surveyed.map_err(|status| BackendError::fatal(status.message))?;
        self.watches.expect(&survey.resources);
        *lock(&self.run) = Arc::new(run);
        Ok(survey)
    }

    async fn resolve(&self, id: &str) -> BackendResult<Option<Resource>> {
        self.server.catalog.refresh().await?;
        let Some((name, at)) = self.parse_id(id) else { return Ok(None) };
        let live = self.server.read(&at, &name.name).await?.map(|live| self.server.resource(&live));
        Ok(Some(live.unwrap_or_else(|| Resource::new(self.server.target.clone(), name))))
    }

    async fn begin(&self, applied: &[&Resource], removed: &[&Resource]) -> BackendResult<()> {
        let recorded = self.record_intent(applied, removed).await;
        if recorded.is_err() {
            // The first error says more, and a lease that stays expires.
            let _ = self.unlock().await;
        }
        recorded
    }

    async fn apply(&self, resource: &Resource, handling: &Handling) -> BackendResult<Written> {
        self.check_lease()?;
        let early = lock(&self.created_early).take_if(|(name, _)| *name == resource.name);
        match early {
            Some((_, written)) => Ok(written),
            None => self.write(resource, handling).await,
        }
    }

    async fn delete(&self, resource: &Resource, cascade: Option<Cascade>) -> BackendResult<()> {
        self.check_lease()?;
        Ok(self.remove(resource, cascade.unwrap_or(Cascade::Background)).await?)
    }

    fn watch(&self, resource: &Resource) -> BoxStream<'static, BackendResult<Option<Body>>> {
        self.watches.watch(resource)
    }

    async fn lookup(&self, query: &Query) -> BackendResult<Lookup<Resource>> {
        lookup::lookup(&self.server, query).await
    }

    fn watch_related(&self, query: &Query) -> BoxStream<'static, BackendResult<Lookup<Resource>>> {
        lookup::watch(&self.watches, query)
    }

    async fn logs(&self, source: &LogSource) -> BackendResult<String> {
        if source.kind != "Pod" {
            return Err(BackendError::fatal(format!("a {} has no log", source.kind)));
        }
        Ok(self.server.api.logs(source, LOG_LINES).await?)
    }

    async fn preview(&self, resource: &Resource, handling: &Handling) -> BackendResult<Preview> {
        self.dry_run(resource, handling).await
    }

    async fn finish(&self, released: &[&Resource]) -> BackendResult<()> {
        let closed = self.close_records(released).await;
        closed.and(self.unlock().await)
    }

    async fn applications(&self) -> BackendResult<Vec<Application>> {
        self.server.catalog.refresh().await.map_err(|status| BackendError::fatal(status.message))?;
        Ok(record::applications(&self.server, &self.namespace, None).await?)
    }
}
