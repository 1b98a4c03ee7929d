//! One run's view of an API server, which its background tasks share.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use futures::future::BoxFuture;
use orchestrate_core::rules::Cascade;
use orchestrate_core::{Body, Resource, Secrets, Target};
use serde_json::{Value, json};

use super::api::{Api, ApiResult, Collection, DeleteOptions, Filter, Status, WriteOptions};
use super::catalog::Catalog;
use super::dependents::Censuses;
use super::freshness::Freshness;
use super::journal::Journal;
use super::lists::Lists;
use super::metadata::Object;
use super::ownership::note_keep_mark;
use super::projects;
use super::record::Contents;
use super::refusal::{optional, patiently};
use crate::object;

/// How many requests the backend sends at once where the driver's limit does not reach.
pub(super) const READS_AT_ONCE: usize = 24;

/// How often an object is read again because it changed between our read and our write.
pub(super) const RACES: usize = 4;

pub(super) struct Server {
    pub(super) api: Arc<dyn Api>,
    pub(super) catalog: Catalog,
    pub(super) journal: Journal,
    pub(super) lists: Lists,
    pub(super) censuses: Censuses,
    pub(super) freshness: Freshness,
    /// The id and the contents of the record that the run has locked, as it was last read or written.
    pub(super) record: Mutex<Option<(String, Option<Contents>)>>,
    pub(super) target: Target,
    pub(super) secrets: Secrets,
    /// The namespaces of which the user has been told that some kinds cannot be listed.
    pub(super) partly_listed: Mutex<BTreeSet<String>>,
}

impl Server {
    pub(super) fn new(api: Arc<dyn Api>, target: Target, secrets: Secrets) -> Self {
        Self {
            catalog: Catalog::new(api.clone()),
            api,
            journal: Journal::default(),
            lists: Lists::default(),
            censuses: Censuses::default(),
            freshness: Freshness::default(),
            record: Mutex::default(),
            target,
            secrets,
            partly_listed: Mutex::default(),
        }
    }

    pub(super) async fn read(&self, at: &Collection, name: &str) -> ApiResult<Option<Body>> {
        match optional(patiently(|| self.api.get(at, name)).await) {
            // OpenShift does not tell its users whether a project that they have no part in exists.
            Err(Status { code: 403, .. })
                if projects::is_namespace(&at.kind.group, &at.kind.kind) && self.catalog.is_openshift() =>
            {
                Ok(None)
            }
            other => other,
        }
    }

    pub(super) async fn read_all(&self, at: &Collection, filter: &Filter) -> ApiResult<Vec<Body>> {
        let listing = optional(patiently(|| self.api.list(at, filter, None)).await)?;
        Ok(listing.unwrap_or_default().items)
    }

    /// Writes one of the backend's own objects.
    pub(super) async fn put(&self, at: &Collection, mut object: Value) -> ApiResult<Body> {
        (object["apiVersion"], object["kind"]) = (at.kind.api_version().into(), at.kind.kind.as_str().into());
        let options = WriteOptions { force: true, dry_run: false };
        patiently(|| self.api.apply(at, object.name(), &object, options)).await.map(|stored| stored.object)
    }

    /// Changes an object's labels as `change` says of the object at that moment, and returns it.
    pub(super) async fn relabel(
        &self,
        at: &Collection,
        name: &str,
        change: impl Fn(&Body) -> Option<Value>,
    ) -> ApiResult<Option<Body>> {
        self.amend(at, name, |live| Some(json!({"labels": change(live)?}))).await
    }

    /// The same for any of its metadata.
    pub(super) async fn amend(
        &self,
        at: &Collection,
        name: &str,
        change: impl Fn(&Body) -> Option<Value>,
    ) -> ApiResult<Option<Body>> {
        let (writable, mut races) = (projects::writable(at), 0);
        loop {
            let Some(live) = self.read(at, name).await? else { return Ok(None) };
            let Some(mut metadata) = change(&live) else { return Ok(Some(live)) };
            metadata["resourceVersion"] = live.version().into();
            let patch = json!({"metadata": metadata});
            match optional(patiently(|| self.api.patch(&writable, name, &patch)).await) {
                Err(Status { code: 409, .. }) if races < RACES => races += 1,
                other => return other,
            }
        }
    }

    /// Deletes one of the backend's own objects.
    pub(super) async fn discard(&self, at: &Collection, name: &str) -> ApiResult<()> {
        let options = DeleteOptions { cascade: Cascade::Background, uid: None, version: None };
        optional(patiently(|| self.api.delete(at, name, &options)).await).map(drop)
    }

    /// Marks an object's secrets. Every body passes here on its way out of the backend.
    pub(super) fn marked(&self, body: &Body) -> Body {
        body.teach(&self.secrets);
        let sensitive = object::fields_of_kind(body.value(), &self.secrets);
        if sensitive.is_empty() { body.clone() } else { Body::compact(body.value(), sensitive) }
    }

    pub(super) fn resource(&self, body: &Body) -> Resource {
        let mut resource = object::live(self.target.clone(), body.value(), &self.secrets);
        note_keep_mark(&mut resource, body);
        resource
    }
}

/// Runs `work` on each item, a few at a time, and keeps the order.
pub(super) fn each<'a, T, F: Future<Output: Send> + Send + 'a>(
    items: impl IntoIterator<Item = T>,
    work: impl FnMut(T) -> F,
) -> BoxFuture<'a, Vec<F::Output>> {
    let tasks: Vec<F> = items.into_iter().map(work).collect();
    Box::pin(futures::stream::iter(tasks).buffered(READS_AT_ONCE).collect())
}
