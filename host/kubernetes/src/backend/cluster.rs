//! One run on one cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::stream::BoxStream;
use orchestrate_core::backend::{
    Application, Backend, BackendError, BackendResult, Deletion, Handling, Preview, Provided, Request, Survey, Written,
};
use orchestrate_core::dependents::{Dependents, Search};
use orchestrate_core::revision::Revisions;
use orchestrate_core::rules::{LogSource, Lookup, Operation, Query, WorkRequest};
use orchestrate_core::{Body, Name, Problem, Resource};

use super::absences::Absences;
use super::api::Collection;
use super::companions::Memo;
use super::helm_records::Takeovers;
use super::history;
use super::history::Listed;
use super::instances::Instances;
use super::lease::{Lease, Unavailable, locked_out};
use super::metadata::Object;
use super::ownership::Owner;
use super::preview;
use super::record::{self, Contents, Record};
use super::removal;
use super::replacement;
use super::requests;
use super::server::Server;
use super::snapshot::Packed;
use super::survey;
use super::teardown::Teardown;
use super::watches::Watches;
use super::{Options, lock, lookup, projects, releases};

const LOG_LINES: usize = 15;

pub(super) struct Cluster {
    pub(super) server: Arc<Server>,
    pub(super) watches: Arc<Watches>,
    pub(super) instances: Instances,
    /// The default one.
    pub(super) namespace: String,
    pub(super) options: Options,
    description: String,
    run: Mutex<Arc<RunState>>,
    lease: Mutex<Option<Arc<Lease>>>,
    /// Where the objects are that the run applies.
    joined: Mutex<Contents>,
    /// Held by a step that widens the record, which it reads first.
    pub(super) record_turn: tokio::sync::Mutex<()>,
    /// What the server did not take of the run's revision at its start.
    pub(super) unstored: Mutex<Packed>,
    teardown: Teardown,
    /// What was created ahead of its step, to hold the record.
    created_early: Mutex<Option<(Name, Written)>>,
}

/// What the survey found out about the run.
#[derive(Default)]
pub(super) struct RunState {
    pub(super) is_teardown: bool,
    pub(super) prunes: bool,
    pub(super) is_partial: bool,
    pub(super) is_recalled: bool,
    /// Objects and fields are taken from their other owners.
    pub(super) takes_over: bool,
    pub(super) adopts: bool,
    pub(super) record: Option<Record>,
    pub(super) is_first: bool,
    pub(super) history: Vec<Listed>,
    /// Where the survey found members, if it listed them all.
    pub(super) occupied: Option<Contents>,
    pub(super) memo: Option<Memo>,
    pub(super) absences: Absences,
    /// Every resource that the survey returned.
    pub(super) surveyed: BTreeSet<Name>,
    /// What another application owns and this one wants just as it is.
    pub(super) shared: BTreeSet<Name>,
    /// The other applications that own or declare something of this run, by id.
    pub(super) others: BTreeMap<String, Owner>,
    /// They are made for the input, and are no members.
    pub(super) created_namespaces: BTreeSet<Name>,
    pub(super) renderings: Vec<releases::Pending>,
    /// The releases that go with their hooks, and are not in the input.
    pub(super) uninstalled: BTreeSet<String>,
    /// The record's marks of the hooks that an unfinished deletion has had.
    pub(super) deleting: BTreeSet<String>,
    pub(super) takeovers: Takeovers,
}

impl RunState {
    pub(super) fn new(request: &Request, options: &Options) -> Self {
        let (is_teardown, takes_over) =
            (request.operation == Operation::Delete, request.adopt || options.force_conflicts);
        let Request { prune: prunes, adopt: adopts, is_partial, is_recalled, .. } = *request;
        Self { is_teardown, prunes, is_partial, is_recalled, takes_over, adopts, ..Self::default() }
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
            joined: Mutex::default(),
            record_turn: Default::default(),
            unstored: Mutex::default(),
            teardown: Teardown::default(),
            created_early: Mutex::default(),
        }
    }

    pub(super) fn run(&self) -> Arc<RunState> {
        lock(&self.run).clone()
    }

    pub(super) fn has_lease(&self) -> bool {
        lock(&self.lease).is_some()
    }

    pub(super) async fn check_lease(&self) -> BackendResult<()> {
        let lease = lock(&self.lease).clone();
        match lease {
            Some(lease) => lease.check().await,
            None => Ok(()),
        }
    }

    async fn take_lease(&self, record: &Record) -> BackendResult<Option<Unavailable>> {
        let lease = match Lease::take(&self.server, record).await? {
            Ok(lease) => lease,
            Err(unavailable) => return Ok(Some(unavailable)),
        };
        *lock(&self.lease) = Some(Arc::new(lease));
        Ok(None)
    }

    /// Takes the lease that could not be had before the survey, as when the run itself makes its namespace.
    async fn lock_late(&self, run: &RunState, record: &Record, removes: bool) -> BackendResult<()> {
        let application = &record.application;
        match self.take_lease(record).await? {
            None if record.read(&self.server, false).await?.is_some() => Err(locked_out(format!(
                "another run has begun on application {application} since this one read the cluster; try again"
            ))),
            None => Ok(()),
            Some(Unavailable::NoNamespace(_)) if run.is_teardown => Ok(()),
            Some(Unavailable::NoNamespace(status)) => Err(status.into()),
            Some(Unavailable::Denied(status)) if run.prunes && removes => Err(BackendError::fatal(format!(
                "a prune needs the lock of application {application}, or it could delete what another run has just applied: {status}"
            ))),
            Some(Unavailable::Denied(status)) => {
                tracing::warn!("nothing keeps other runs of {application} away: {status}");
                Ok(())
            }
        }
    }

    async fn open_record(
        &self,
        run: &RunState,
        record: &Record,
        applied: &[&Resource],
        removes: bool,
    ) -> BackendResult<()> {
        let is_home = |resource: &&&Resource| projects::namespace_of(&resource.name) == Some(&record.namespace);
        if let Some(home) = applied.iter().find(is_home)
            && self.server.journal.latest(home).is_none_or(|live| live.is_terminating())
        {
            let written = self.write(home, &Handling::default()).await?;
            *lock(&self.created_early) = Some((home.name.clone(), written));
        }
        if !self.has_lease() {
            self.lock_late(run, record, removes).await?;
        }
        self.check_lease().await?;
        if !run.is_teardown {
            let applied =
                &Vec::from_iter(applied.iter().copied().filter(|it| !run.created_namespaces.contains(&it.name)));
            record.widen(&self.server, applied, &run.shared, run.is_first).await?;
            let mut joined = lock(&self.joined);
            applied.iter().for_each(|each| joined.add(&each.name, &record.namespace, run.shared.contains(&each.name)));
        }
        Ok(())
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

    async fn lock(&self, application: Option<&str>) -> BackendResult<()> {
        let Some(application) = application else { return Ok(()) };
        self.server.catalog.refresh_unless_recent().await.map_err(|status| BackendError::fatal(status.message))?;
        // The survey says what is wrong with a name, and `begin` deals with a lease that cannot be had.
        let Ok(record) = Record::new(application, &self.namespace) else { return Ok(()) };
        self.take_lease(&record).await.map(drop)
    }

    async fn unlock(&self) -> BackendResult<()> {
        let lease = lock(&self.lease).take();
        lock(&self.server.record).take();
        match lease {
            Some(lease) => lease.release().await,
            None => Ok(()),
        }
    }

    async fn survey(&self, resources: Vec<Resource>, request: &Request) -> BackendResult<Survey> {
        // What fails here has been tried for as long as is reasonable.
        let surveyed = survey::take_stock(self, resources, request).await;
        let (survey, run) = surveyed.map_err(|status| BackendError::fatal(status.message))?;
        self.watches.expect(&survey.resources);
        self.server.note_survey();
        *lock(&self.run) = Arc::new(run);
        Ok(survey)
    }

    async fn resolve(&self, id: &str) -> BackendResult<Option<Resource>> {
        self.server.catalog.refresh().await?;
        let Some((name, at)) = self.parse_id(id) else { return Ok(None) };
        let live = self.server.read(&at, &name.name).await?.map(|live| self.server.resource(&live));
        Ok(Some(live.unwrap_or_else(|| Resource::new(self.server.target.clone(), name))))
    }

    fn check_provided(&self, provided: &Provided) -> Vec<Problem> {
        self.run().absences.check_provided(provided)
    }

    async fn begin(&self, applied: &[&Resource], removed: &[&Resource]) -> BackendResult<()> {
        self.server.expire_old_survey();
        let run = self.run();
        if let Some(record) = &run.record {
            self.open_record(&run, record, applied, !removed.is_empty()).await?;
        }
        self.teardown.begin(self, &run, applied).await?;
        run.takeovers.begin(self, applied).await?;
        releases::begin(self, &run.renderings).await?;
        let companions: Vec<_> = removed.iter().filter(|each| !run.surveyed.contains(&each.name)).copied().collect();
        match &run.memo {
            Some(memo) => memo.add(&self.server, &companions).await,
            None => Ok(()),
        }
    }

    async fn apply(&self, resource: &Resource, handling: &Handling) -> BackendResult<Written> {
        self.check_lease().await?;
        let early = lock(&self.created_early).take_if(|(name, _)| *name == resource.name);
        match early {
            Some((_, written)) => Ok(written),
            None => self.write(resource, handling).await,
        }
    }

    async fn request(&self, subject: &Resource, request: &WorkRequest) -> BackendResult<()> {
        self.check_lease().await?;
        requests::send(self, subject, request).await
    }

    fn expire_reads(&self) {
        self.server.expire_reads();
    }

    fn keeps(&self, resource: &Resource, live: &Body) -> Option<String> {
        self.run().keeps(resource, live)
    }

    async fn delete(&self, resource: &Resource, deletion: Deletion<'_>) -> BackendResult<()> {
        self.check_lease().await?;
        removal::remove(self, resource, deletion).await?;
        self.teardown.note_deletion(self, resource).await;
        Ok(())
    }

    fn watch(&self, resource: &Resource) -> BoxStream<'static, BackendResult<Option<Body>>> {
        self.watches.watch(resource)
    }

    async fn lookup(&self, query: &Query) -> BackendResult<Lookup<Resource>> {
        lookup::lookup(&self.server, query).await
    }

    async fn dependents(&self, search: Search<'_>) -> BackendResult<Dependents> {
        Ok(super::dependents::find(&self.server, search).await?)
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
        preview::dry_run(self, resource, handling).await
    }

    async fn needs_dry_run(&self, resource: &Resource, handling: &Handling) -> bool {
        preview::would_write(self, resource, handling).await
    }

    async fn restore(&self, resource: &Resource, old: &Body) -> BackendResult<()> {
        self.check_lease().await?;
        replacement::put_back(self, resource, old).await
    }

    async fn finish(&self, released: &[&Resource]) -> BackendResult<()> {
        self.check_lease().await?;
        let run = self.run();
        if let Some(memo) = &run.memo {
            memo.strike(&self.server, released).await?;
        }
        match &run.record {
            Some(record) if run.is_teardown || run.prunes || !released.is_empty() => {
                let joined = lock(&self.joined).clone();
                record.release(&self.server, released, &joined, &run, &self.teardown).await
            }
            _ => Ok(()),
        }
    }

    async fn confirm(&self) -> BackendResult<()> {
        let run = self.run();
        match run.is_teardown {
            true => self.teardown.confirm(self, &run).await,
            false => releases::confirm(self, &run.renderings).await,
        }
    }

    async fn forget(&self, application: &str) -> BackendResult<Option<usize>> {
        let record = history::record_of(self, application)?;
        let count = record.forget(&self.server).await?;
        Memo::discard(&self.server, &record).await?;
        Ok(count)
    }

    async fn applications(&self) -> BackendResult<Vec<Application>> {
        self.server.catalog.refresh().await.map_err(|status| BackendError::fatal(status.message))?;
        Ok(record::applications(&self.server, &self.namespace, None).await?)
    }

    fn revisions(&self) -> Option<&dyn Revisions> {
        Some(self)
    }
}
