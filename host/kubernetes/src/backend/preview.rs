//! What an apply would make of an object, by the server's dry run wherever it can give one.

use orchestrate_core::backend::{BackendResult, Handling, Preview};
use orchestrate_core::{Body, Resource};
use serde_json::Value;

use super::cluster::Cluster;
use super::fields::{self, LAST_APPLIED};
use super::metadata::{Object, content, mapping_at};
use super::refusal::Refusal;
use super::write::Update;
use super::{instances, projects};
use crate::object;

impl Cluster {
    pub(super) async fn dry_run(&self, resource: &Resource, handling: &Handling) -> BackendResult<Preview> {
        let foreseen = match self.update(resource, handling).await? {
            Some(update) => update.foresee().await?,
            None => None,
        };
        let mut after = foreseen.unwrap_or_else(|| self.manifest(resource, handling, resource.live.as_ref()));
        if instances::is_generated(resource) {
            mapping_at(&mut after, &["metadata"]).remove("name");
        }
        let before = resource.live.as_ref().map(|live| self.shown(resource, live.value()));
        Ok(Preview { before, after: self.shown(resource, &after) })
    }

    fn shown(&self, resource: &Resource, object: &Value) -> Body {
        let mut object = content(object);
        let annotations = mapping_at(&mut object, &["metadata", "annotations"]);
        annotations.remove(LAST_APPLIED);
        if annotations.is_empty() {
            mapping_at(&mut object, &["metadata"]).remove("annotations");
        }
        // Only the reader knows where a hidden parameter went, and the value before it was as secret.
        let mut sensitive = object::sensitive_fields(&object, &self.server.secrets);
        sensitive.extend(resource.desired.iter().flat_map(Body::sensitive).cloned());
        Body::with_sensitive(object, sensitive)
    }
}

impl Update<'_> {
    /// None where the server cannot say, because the run itself has yet to prepare the ground.
    async fn foresee(mut self) -> BackendResult<Option<Value>> {
        let is_replaced = self.handling.recreate && self.live.is_some();
        if let Some(live) = self.live.clone().filter(|live| !is_replaced && self.is_settled(live)) {
            return Ok(Some(live.value().clone()));
        }
        self.check_permitted()?;
        let (cluster, name) = (self.cluster, &self.resource.name);
        if projects::is_project(name) {
            return Ok(self.live.as_ref().map(|live| self.with_wanted_metadata(live)));
        }
        if !self.at.kind.stored {
            return Ok(None);
        }
        let status = match self.apply(true).await {
            Err(status)
                if !(is_replaced && (status.may_concern_only_updates() || status.sorted() == Refusal::Conflict)) =>
            {
                status
            }
            Ok(stored) if !is_replaced => return Ok(Some(self.after_takeover(stored.object.value().clone()))),
            update => match self.try_creation().await {
                Ok(()) if update.is_err() => return Ok(self.as_created().await),
                Ok(()) => return Ok(None),
                Err(status) => return Err(cluster.explain(self.resource, status)),
            },
        };
        let prospects = &cluster.run().prospects;
        let is_in_new_namespace = name.namespace.as_ref().is_some_and(|name| prospects.is_yet_to_come(name));
        match status.sorted_for(self.resource) {
            Refusal::Denied if projects::namespace_of(name).is_some() && cluster.server.catalog.is_openshift() => {
                Ok(self.live.map(|live| live.value().clone()))
            }
            Refusal::Denied if is_in_new_namespace => Ok(None),
            Refusal::Missing { kind, name } if prospects.may_appear(kind, name) => Ok(None),
            Refusal::Unserved => Ok(None),
            _ if self.needs_plain_write(&status) => Ok(None),
            // The input's own CRD may bring a new field, and its own webhook may be down until the apply.
            _ if prospects.redefines(name) && status.code != 409 && self.live.is_some() => Ok(None),
            _ if status.message.contains("does not support dry run") => Ok(None),
            _ => Err(self.explain(status).await),
        }
    }

    /// A dry run cannot include the change of managers that comes first, nor the removal of marks that follows.
    fn after_takeover(&self, mut object: Value) -> Value {
        let taken_over = self.live.as_ref().filter(|live| self.takeover(live).is_some());
        if let Some(Ok(last_applied)) =
            taken_over.and_then(|live| live.annotation(LAST_APPLIED)).map(serde_json::from_str)
        {
            fields::drop_unwanted(&mut object, &last_applied, &self.manifest());
        }
        let former = self.former_marks(&object).unwrap_or_default();
        for (map, marks) in former["metadata"].as_object().into_iter().flatten() {
            mapping_at(&mut object, &["metadata", map]).retain(|key, _| marks.get(key).is_none());
        }
        object
    }
}
