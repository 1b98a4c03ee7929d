//! The real backend, with the cluster told on the side what the run holds.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::stream::BoxStream;
use orchestrate_core::backend::{
    Application, Backend, BackendResult, Deletion, Handling, Preview, Provided, Request, Survey, Written,
};
use orchestrate_core::dependents::{Dependents, Search};
use orchestrate_core::revision::Revisions;
use orchestrate_core::rules::{LogSource, Lookup, Query, WorkRequest};
use orchestrate_core::{Body, Name, Problem, Resource};
use serde_json::json;

use super::controllers::operators::assumed_status;
use super::lock;
use super::server::Server;

pub(super) struct Simulated {
    pub real: Arc<dyn Backend>,
    pub server: Arc<Server>,
    /// The lock that was asked for. Taking it reads which kinds are served, so that waits until the input is known.
    pub wanted_lock: Mutex<Option<Option<String>>>,
}

impl Simulated {
    async fn take_lock(&self) -> BackendResult<()> {
        let wanted = lock(&self.wanted_lock).clone();
        if let Some(application) = wanted {
            self.real.lock(application.as_deref()).await?;
            lock(&self.wanted_lock).take();
        }
        Ok(())
    }
}

fn content(resource: &Resource) -> Option<(&Name, &Body)> {
    Some((&resource.name, resource.desired.as_ref()?))
}

#[async_trait]
impl Backend for Simulated {
    fn describe(&self) -> String {
        self.real.describe()
    }

    async fn lock(&self, application: Option<&str>) -> BackendResult<()> {
        *lock(&self.wanted_lock) = Some(application.map(Into::into));
        Ok(())
    }

    async fn unlock(&self) -> BackendResult<()> {
        self.real.unlock().await
    }

    async fn survey(&self, resources: Vec<Resource>, request: &Request) -> BackendResult<Survey> {
        self.server.with(|cluster| cluster.expect(resources.iter().filter_map(content)));
        self.take_lock().await?;
        self.real.survey(resources, request).await
    }

    async fn resolve(&self, id: &str) -> BackendResult<Option<Resource>> {
        self.real.resolve(id).await
    }

    fn check_provided(&self, provided: &Provided) -> Vec<Problem> {
        self.real.check_provided(provided)
    }

    /// Only now is it known what the run leaves out, which is then taken to exist like all that it only names.
    async fn begin(&self, applied: &[&Resource], removed: &[&Resource]) -> BackendResult<()> {
        self.server.with(|cluster| {
            cluster.expect(applied.iter().chain(removed).filter_map(|resource| content(resource)));
            cluster.input.removed = removed.iter().map(|resource| resource.name.clone()).collect();
        });
        self.real.begin(applied, removed).await
    }

    async fn apply(&self, resource: &Resource, handling: &Handling) -> BackendResult<Written> {
        // The backend sends nothing for a kind that discovery lacks, so the cluster would never know.
        self.server.peek(|cluster| {
            if let Err(obstacle) = cluster.serves(&resource.name) {
                cluster.blame(&resource.name, &obstacle);
            }
        });
        self.real.apply(resource, handling).await
    }

    async fn request(&self, subject: &Resource, request: &WorkRequest) -> BackendResult<()> {
        self.real.request(subject, request).await
    }

    fn expire_reads(&self) {
        self.real.expire_reads();
    }

    fn keeps(&self, resource: &Resource, live: &Body) -> Option<String> {
        self.real.keeps(resource, live)
    }

    async fn delete(&self, resource: &Resource, deletion: Deletion<'_>) -> BackendResult<()> {
        self.real.delete(resource, deletion).await
    }

    fn watch(&self, resource: &Resource) -> BoxStream<'static, BackendResult<Option<Body>>> {
        let name = &resource.name;
        if self.server.peek(|cluster| cluster.step_of(name).is_none() && !cluster.input.removed.contains(name)) {
            self.server.with(|cluster| {
                cluster
                    .presume(name, json!({"apiVersion": cluster.input.api_version(name), "status": assumed_status(1)}))
            });
        }
        self.real.watch(resource)
    }

    async fn lookup(&self, query: &Query) -> BackendResult<Lookup<Resource>> {
        self.real.lookup(query).await
    }

    async fn dependents(&self, search: Search<'_>) -> BackendResult<Dependents> {
        self.real.dependents(search).await
    }

    fn watch_related(&self, query: &Query) -> BoxStream<'static, BackendResult<Lookup<Resource>>> {
        self.real.watch_related(query)
    }

    async fn logs(&self, source: &LogSource) -> BackendResult<String> {
        self.real.logs(source).await
    }

    async fn preview(&self, resource: &Resource, handling: &Handling) -> BackendResult<Preview> {
        self.real.preview(resource, handling).await
    }

    async fn needs_dry_run(&self, resource: &Resource, handling: &Handling) -> bool {
        self.real.needs_dry_run(resource, handling).await
    }

    async fn restore(&self, resource: &Resource, old: &Body) -> BackendResult<()> {
        self.real.restore(resource, old).await
    }

    async fn finish(&self, released: &[&Resource]) -> BackendResult<()> {
        self.real.finish(released).await
    }

    async fn confirm(&self) -> BackendResult<()> {
        self.real.confirm().await
    }

    async fn forget(&self, application: &str) -> BackendResult<Option<usize>> {
        self.take_lock().await?;
        self.real.forget(application).await
    }

    async fn applications(&self) -> BackendResult<Vec<Application>> {
        self.real.applications().await
    }

    fn revisions(&self) -> Option<&dyn Revisions> {
        self.real.revisions()
    }
}
