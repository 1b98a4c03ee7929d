//! Brings one object up to date.

use std::sync::OnceLock;

use orchestrate_core::backend::{BackendError, BackendResult, Change, Handling, Ownership, Written};
use orchestrate_core::{Body, Resource, pointer_keys};
use serde_json::Value;

use super::api::{ApiResult, Collection, Status, Stored, WriteOptions};
use super::catalog::group_kind;
use super::cluster::Cluster;
use super::managers::{LAST_APPLIED, rival};
use super::metadata::{Object, desired_version, mapping_at};
use super::ownership::satisfies;
use super::record::shared_label;
use super::refusal::{OVER_QUOTA, RefusalKind};
use super::{evidence, fields, instances, ownership, projects, replacement, undeclared, write_method};

/// One object on its way to the server.
pub(super) struct Update<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) resource: &'a Resource,
    pub(super) handling: &'a Handling,
    pub(super) at: Collection,
    pub(super) name: String,
    pub(super) live: Option<Body>,
    pub(super) notes: Vec<String>,
    /// The notes on the fields that the write takes from others.
    pub(super) taken: Vec<String>,
    /// The paths of the fields that the kind turned out not to have, and of the nulls that it refused.
    pub(super) left_out: Vec<String>,
    pub(super) digested: OnceLock<Value>,
    /// It is not known to exist, and must not be taken from an application that has just made it.
    pub(super) expects_none: bool,
}

impl Cluster {
    pub(super) async fn write(&self, resource: &Resource, handling: &Handling) -> BackendResult<Written> {
        let Some(mut update) = self.update(resource, handling).await? else {
            let kind = group_kind(&resource.name.group, &resource.name.kind);
            return Err(BackendError::retry(format!("the cluster does not serve {kind} yet")));
        };
        if instances::is_generated(resource) {
            self.server.journal.set_alias(&resource.name, update.name.clone());
            update.notes.push(format!("named {}", update.name));
        }
        let (before, stored) = loop {
            update.refresh().await?;
            ownership::share(&mut update).await?;
            let before = update.live.clone();
            if let Some(live) = before.as_ref().filter(|live| update.is_settled(live)) {
                return Ok(update.written(Change::Unchanged, live));
            }
            update.check_permitted()?;
            match update.store().await {
                Ok(stored) => break (before, stored),
                Err(status) if update.has_appeared(&status) => update.read_again().await?,
                Err(status) => return Err(replacement::explain(&update, status).await),
            }
        };
        self.server.journal.wrote(&resource.name, stored.object.clone());
        if stored.object.is_terminating() {
            return Err(still_terminating());
        }
        update.notes.append(&mut update.taken);
        update.notes.extend(stored.warnings);
        let change = match before.filter(|_| !stored.created) {
            None => Change::Created,
            Some(before) if write_method::is_same(&without_copy(&before), &without_copy(&stored.object)) => {
                Change::Unchanged
            }
            Some(_) => Change::Updated,
        };
        Ok(update.written(change, &stored.object))
    }

    /// None while its kind is not served.
    pub(super) async fn update<'a>(
        &'a self,
        resource: &'a Resource,
        handling: &'a Handling,
    ) -> ApiResult<Option<Update<'a>>> {
        let (name, server) = (&resource.name, &self.server);
        let kind = server.catalog.find(&name.group, projects::stored_kind(name), desired_version(resource)).await?;
        let Some(kind) = kind else { return Ok(None) };
        let at = Collection::of(kind, Some(name.namespace.as_deref().unwrap_or(&self.namespace)));
        let name = if instances::is_generated(resource) { self.instances.name_for(name) } else { name.name.clone() };
        let live = server.journal.latest(resource).filter(|live| live.name() == name);
        Ok(Some(Update {
            cluster: self,
            resource,
            handling,
            at,
            name,
            expects_none: live.is_none() && self.run().joined_record().is_some(),
            live,
            notes: Vec::new(),
            taken: Vec::new(),
            left_out: Vec::new(),
            digested: OnceLock::new(),
        }))
    }

    pub(super) fn explain(&self, resource: &Resource, status: Status) -> BackendError {
        match status.sorted_for(resource) {
            RefusalKind::Missing { kind, name } if self.run().absences.may_appear(kind, name) => {
                BackendError::retry(status.message.clone())
            }
            RefusalKind::Missing { kind: kind @ ("Role" | "ClusterRole"), name } => {
                BackendError::fatal(format!("{kind} {name} does not exist"))
            }
            RefusalKind::Final
                if status.message.contains(OVER_QUOTA) && self.server.journal.has_just_made_room(&resource.name) =>
            {
                BackendError::retry(status.message.clone())
            }
            RefusalKind::Conflict => {
                let claims = status.causes.iter().map(|cause| format!("{} by {}", cause.field, rival(cause)));
                let claims = claims.collect::<Vec<_>>().join(", ");
                BackendError::fatal(format!(
                    "it conflicts with fields that others manage: {claims}; take them with --force-conflicts, or name them in orchestrate/leave-fields"
                ))
            }
            RefusalKind::Final if !undeclared::paths(&status).is_empty() => {
                let (kind, paths) = (&resource.name.kind, undeclared::paths(&status).join(", "));
                BackendError::fatal(format!(
                    "this cluster's {kind} has no field {paths}; --validate=warn leaves such fields out"
                ))
            }
            _ => status.into(),
        }
    }
}

/// `diff` does not show the copy that a client-side apply has left, so its removal is no change.
fn without_copy(object: &Body) -> Body {
    let mut object = object.value().clone();
    mapping_at(&mut object, &["metadata", "annotations"]).remove(LAST_APPLIED);
    Body::new(object)
}

fn still_terminating() -> BackendError {
    BackendError::retry("an earlier object of this name is still being deleted")
}

impl Update<'_> {
    pub(super) async fn read_again(&mut self) -> ApiResult<()> {
        (self.live, self.expects_none) = (self.cluster.server.read(&self.at, &self.name).await?, false);
        Ok(())
    }

    /// An apply to an object that is being deleted would succeed, and the object would still go.
    async fn refresh(&mut self) -> BackendResult<()> {
        let server = &self.cluster.server;
        let is_unsure = match &self.live {
            Some(live) => live.is_terminating() || server.journal.is_survey_in_doubt(),
            // Something may have made it since the survey, and a create must not become an update.
            None => self.handling.create_only,
        };
        if is_unsure {
            self.read_again().await?;
        } else if self.live.is_some() && server.has_expired_reads() {
            // A list may be older than this run's own write.
            let is_written = server.journal.entry(&self.resource.name).is_some();
            let count = if is_written { 1 } else { self.cluster.watches.count_like(&self.resource.name) };
            self.live = server.read_fresh(&self.at, &self.name, count).await?;
            self.expects_none = self.live.is_none() && self.cluster.run().joined_record().is_some();
        }
        match &self.live {
            Some(live) if live.is_terminating() => Err(still_terminating()),
            _ => Ok(()),
        }
    }

    /// Whether a creation was refused since the object is there after all, or since the server minds the version.
    pub(super) fn has_appeared(&self, status: &Status) -> bool {
        self.expects_none && (status.code == 409 || status.message.contains("resourceVersion"))
    }

    /// Fails for a change to another tool's object, unless that is forced.
    pub(super) fn check_permitted(&self) -> BackendResult<()> {
        match self.handling.ownership {
            Ownership::Foreign if self.live.is_some() && !self.cluster.options.force_conflicts => {
                Err(BackendError::fatal("this input would change it"))
            }
            _ => Ok(()),
        }
    }

    /// The patch that removes the labels and annotations of former owners. Those that the input has are its own.
    pub(super) fn former_marks(&self, object: &Value) -> Option<Value> {
        let run = self.cluster.run();
        let mut marks: Vec<_> = match &self.handling.ownership {
            Ownership::Adopted(marks) => marks.iter().map(|mark| pointer_keys(mark)).collect(),
            _ if run.takes_over => Vec::new(),
            _ => return None,
        };
        marks.extend(
            run.joined_record().map(|record| vec!["metadata".into(), "labels".into(), shared_label(&record.id)]),
        );
        let mut patch = Value::Null;
        for mark in &marks {
            if let [metadata, map, key] = &mark[..]
                && metadata == "metadata"
                && object.meta(map)[key].is_string()
                && self.wanted().meta(map)[key].is_null()
            {
                patch[metadata][map][key] = Value::Null;
            }
        }
        (!patch.is_null()).then_some(patch)
    }

    pub(super) fn remove_former_marks(&self, object: &mut Value) {
        let former = self.former_marks(object).unwrap_or_default();
        for (map, marks) in former["metadata"].as_object().into_iter().flatten() {
            mapping_at(object, &["metadata", map]).retain(|key, _| marks.get(key).is_none());
        }
    }

    /// Whether nothing is to be sent.
    pub(super) fn is_settled(&self, live: &Body) -> bool {
        if ownership::is_shared(self, live) {
            return true;
        }
        if projects::is_project(&self.resource.name) {
            return projects::unset_metadata(self, live).is_none() && self.former_marks(live.value()).is_none();
        }
        self.handling.create_only
            || (self.handling.ownership == Ownership::Foreign
                && ownership::is_as_wanted(self.cluster, self.resource, self.handling, live))
            || (!self.at.kind.is_view()
                && self.former_marks(live.value()).is_none()
                && fields::immutable_field(self, live).is_none()
                && fields::restored_fields(self, live).is_empty()
                && evidence::is_unchanged(self, live))
    }

    async fn store(&mut self) -> ApiResult<Stored> {
        let stored = self.store_wanted().await?;
        let Some(patch) = self.former_marks(stored.object.value()) else { return Ok(stored) };
        let at = projects::writable(&self.at);
        Ok(Stored { object: self.cluster.server.api.patch(&at, &self.name, &patch).await?, ..stored })
    }

    async fn store_wanted(&mut self) -> ApiResult<Stored> {
        let server = &self.cluster.server;
        if projects::is_project(&self.resource.name) {
            return projects::store(self).await;
        }
        if !self.at.kind.stored {
            return server.api.create(&self.at, &self.manifest(), WriteOptions::default()).await;
        }
        if self.wanted()["spec"]["ttlSecondsAfterFinished"].is_number() {
            self.cluster.watches.watch_ahead(self.resource).await;
        }
        let (is_new, mut outcome) = (self.live.is_none(), self.apply(false).await);
        // It was made since the survey, or has only now been given a record of its managers.
        if let Ok(Stored { object, created: false, .. }) = &outcome
            && !self.at.kind.is_view()
            && self.has_leftovers(object)
            && (is_new || self.live.as_ref().is_some_and(|live| live.managers().is_empty()))
        {
            self.live = Some(object.clone());
            outcome = self.apply(false).await;
        }
        match outcome {
            Err(status) if status.sorted() == RefusalKind::Denied => self.apply_without_rights(status).await,
            Err(status) if self.needs_plain_write(&status) => self.store_plainly().await,
            other => other,
        }
    }

    /// What is left to do for a user who may not apply the object.
    async fn apply_without_rights(&mut self, denial: Status) -> ApiResult<Stored> {
        if projects::namespace_of(&self.resource.name).is_some() && self.cluster.server.catalog.is_openshift() {
            let stored = projects::obtain(self).await?;
            projects::note_unset_metadata(self, &stored.object);
            return Ok(stored);
        }

        self.live.clone().filter(|live| satisfies(live.value(), self.wanted())).map(Stored::found).ok_or(denial)
    }

    /// Some aggregated servers cannot create by apply, and some cannot apply at all.
    async fn store_plainly(&mut self) -> ApiResult<Stored> {
        self.read_again().await?;
        let (api, object) = (&self.cluster.server.api, self.manifest());
        match &self.live {
            Some(_) => api.patch(&self.at, &self.name, &object).await.map(Stored::found),
            None => api.create(&self.at, &object, WriteOptions::default()).await,
        }
    }

    /// Whether a refusal is only about the way that the object was sent.
    pub(super) fn needs_plain_write(&self, status: &Status) -> bool {
        let is_itself_missing = status.message.ends_with(&format!("\"{}\" not found", self.name));
        status.code == 415 || (status.sorted() == RefusalKind::Unserved && is_itself_missing)
    }

    fn written(mut self, change: Change, object: &Body) -> Written {
        self.note_start_values(object);
        let is_same =
            |it: &&Body| !it.version().is_empty() && (it.uid(), it.version()) == (object.uid(), object.version());
        let surveyed = self.resource.live.as_ref().filter(|_| change == Change::Unchanged).filter(is_same);
        Written {
            change,
            live: Some(surveyed.cloned().unwrap_or_else(|| self.cluster.server.marked(object))),
            generation: object.meta("generation").as_i64(),
            note: (!self.notes.is_empty()).then(|| self.notes.join("; ")),
        }
    }
}
