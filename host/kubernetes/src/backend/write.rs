//! Brings one object up to date, by server-side apply.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use orchestrate_core::backend::{BackendError, BackendResult, Change, Handling, Written};
use orchestrate_core::{Body, Resource};
use serde_json::Value;

use super::api::{ApiResult, Collection, Status, Stored, WriteOptions};
use super::catalog::group_kind;
use super::cluster::Cluster;
use super::metadata::{Object, content, desired_version, digest, mapping_at, set_label, set_meta};
use super::record::PART_OF;
use super::refusal::{Refusal, optional};
use super::unchanged::{is_unchanged, satisfies};
use super::{fields, instances, projects, undeclared};

/// A reader's mark on what came from a format whose own tools ignore unknown fields.
const LENIENT: &str = "orchestrate-input/lenient";

/// How often an object is read again because it changed between our read and our write.
const RACES: usize = 4;

/// One object on its way to the server.
pub(super) struct Update<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) resource: &'a Resource,
    pub(super) handling: &'a Handling,
    pub(super) at: Collection,
    pub(super) name: String,
    pub(super) live: Option<Body>,
    pub(super) notes: Vec<String>,
    /// The paths of the fields that the kind turned out not to have.
    undeclared: Vec<String>,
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
        let before = update.current().await?;
        let stored = match before.clone().filter(|live| update.is_settled(live)) {
            Some(live) => return Ok(update.written(Change::Unchanged, &live)),
            None => update.store().await.map_err(|status| self.explain(resource, status))?,
        };
        self.server.journal.wrote(&resource.name, stored.object.clone());
        if stored.object.is_terminating() {
            return Err(still_terminating());
        }
        update.notes.extend(stored.warnings);
        let change = match before.filter(|_| !stored.created) {
            None => Change::Created,
            Some(before) if content(before.value()) == content(stored.object.value()) => Change::Unchanged,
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
            live,
            notes: Vec::new(),
            undeclared: Vec::new(),
        }))
    }

    /// What is to be sent for a resource, given what is live.
    pub(super) fn manifest(&self, resource: &Resource, handling: &Handling, live: Option<&Body>) -> Value {
        let mut object = resource.desired.as_ref().map(|body| body.value().clone()).unwrap_or_default();
        if (resource.name.group.as_str(), resource.name.kind.as_str()) == ("", "Secret") {
            encode_string_data(&mut object);
        }
        if instances::is_generated(resource) {
            set_label(&mut object, instances::INSTANCE_OF, &digest(&resource.name.name));
        }
        // A run without a name must not take an object out of its application.
        let run = self.run();
        if let Some(id) =
            run.joined_record().map(|record| record.id.as_str()).or(live.and_then(|live| live.label(PART_OF)))
        {
            set_label(&mut object, PART_OF, id);
        }
        if let Some(live) = live {
            fields::leave(&mut object, live.value(), &handling.leave_fields);
        }
        object
    }

    pub(super) fn explain(&self, resource: &Resource, status: Status) -> BackendError {
        match status.sorted_for(resource) {
            Refusal::Missing { kind, name } if self.run().prospects.may_appear(kind, name) => {
                BackendError::retry(status.message.clone())
            }
            Refusal::Missing { kind: kind @ ("Role" | "ClusterRole"), name } => {
                BackendError::fatal(format!("{kind} {name} does not exist"))
            }
            Refusal::Conflict => {
                let claims = status.causes.iter().map(|cause| format!("{} by {}", cause.field, fields::rival(cause)));
                let claims = claims.collect::<Vec<_>>().join(", ");
                BackendError::fatal(format!(
                    "it conflicts with fields that others manage: {claims}; take them with --force-conflicts, or drop them from the file"
                ))
            }
            Refusal::Final if !undeclared::paths(&status).is_empty() => {
                let (kind, paths) = (&resource.name.kind, undeclared::paths(&status).join(", "));
                BackendError::fatal(format!(
                    "this cluster's {kind} has no field {paths}; --validate=warn leaves such fields out"
                ))
            }
            _ => status.into(),
        }
    }
}

fn still_terminating() -> BackendError {
    BackendError::retry("an earlier object of this name is still being deleted")
}

/// The server keeps only `data`, so a key dropped from `stringData` would stay, and none could be compared.
fn encode_string_data(secret: &mut Value) {
    let Some(entries) = secret["stringData"].as_object() else { return };
    let encoded = entries.iter().map(|(key, text)| Some((key.clone(), Value::from(STANDARD.encode(text.as_str()?)))));
    if let Some(encoded) = encoded.collect::<Option<Vec<_>>>()
        && (secret["data"].is_object() || secret["data"].is_null())
    {
        mapping_at(secret, &[]).remove("stringData");
        mapping_at(secret, &["data"]).extend(encoded);
    }
}

impl Update<'_> {
    /// The object as the input has it.
    pub(super) fn wanted(&self) -> &Value {
        self.resource.desired.as_ref().map_or(&Value::Null, Body::value)
    }

    pub(super) fn manifest(&self) -> Value {
        let mut object = self.cluster.manifest(self.resource, self.handling, self.live.as_ref());
        set_meta(&mut object, "name", &self.name);
        self.undeclared.iter().for_each(|path| drop(undeclared::remove(&mut object, path)));
        if self.at.namespace.is_none() {
            mapping_at(&mut object, &["metadata"]).remove("namespace");
        }
        object
    }

    async fn read_again(&mut self) -> ApiResult<()> {
        self.live = self.cluster.server.read(&self.at, &self.name).await?;
        Ok(())
    }

    /// An apply to an object that is being deleted would succeed, and the object would still go.
    async fn current(&mut self) -> BackendResult<Option<Body>> {
        let is_unsure = match &self.live {
            Some(live) => live.is_terminating() || self.cluster.server.journal.is_survey_in_doubt(),
            // Something may have made it since the survey, and a create must not become an update.
            None => self.handling.create_only,
        };
        if is_unsure {
            self.read_again().await?;
        }
        match &self.live {
            Some(live) if live.is_terminating() => Err(still_terminating()),
            live => Ok(live.clone()),
        }
    }

    /// Whether nothing is to be sent.
    pub(super) fn is_settled(&self, live: &Body) -> bool {
        if projects::is_project(&self.resource.name) {
            return self.unset_metadata(live).is_none();
        }
        self.handling.create_only
            || self.cluster.run().shared.contains(&self.resource.name)
            || (fields::takeover(live.value()).is_none()
                && is_unchanged(&self.manifest(), live.value(), !self.handling.leave_fields.is_empty()))
    }

    async fn store(&mut self) -> ApiResult<Stored> {
        let server = &self.cluster.server;
        if projects::is_project(&self.resource.name) {
            return self.store_project().await;
        }
        if !self.at.kind.stored {
            return server.api.create(&self.at, &self.manifest(), WriteOptions::default()).await;
        }
        if self.wanted()["spec"]["ttlSecondsAfterFinished"].is_number() {
            self.cluster.watches.watch_ahead(self.resource).await;
        }
        match self.apply(false).await {
            Err(status) if status.sorted() == Refusal::Denied => self.make_do(status).await,
            Err(status) if self.needs_plain_write(&status) => self.store_plainly().await,
            other => other,
        }
    }

    /// What is left to do for a user who may not apply the object.
    async fn make_do(&mut self, denial: Status) -> ApiResult<Stored> {
        if projects::namespace_of(&self.resource.name).is_some() && self.cluster.server.catalog.is_openshift() {
            let stored = self.obtain_project().await?;
            self.note_unset_metadata(&stored.object);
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
        status.code == 415 || (status.sorted() == Refusal::Unserved && is_itself_missing)
    }

    pub(super) async fn apply(&mut self, dry_run: bool) -> ApiResult<Stored> {
        let mut races = 0;
        loop {
            match self.apply_once(dry_run).await {
                Err(status) if status.code == 409 && status.sorted() == Refusal::Passing && races < RACES => races += 1,
                Err(status) if self.drop_undeclared(&status) => match &self.live {
                    Some(live) if self.is_settled(live) => return Ok(Stored::found(live.clone())),
                    _ => continue,
                },
                other => return other,
            }
            self.read_again().await?;
        }
    }

    /// Whether the fields that a refusal names may be left out. One that is null never said anything.
    fn drop_undeclared(&mut self, status: &Status) -> bool {
        let (paths, mut object) = (undeclared::paths(status), self.manifest());
        let is_lenient = self.cluster.options.drop_unknown_fields || self.resource.annotations.contains_key(LENIENT);
        let may_go = |path: &String| undeclared::remove(&mut object, path).is_some_and(|it| is_lenient || it.is_null());
        if paths.is_empty() || !paths.iter().all(may_go) {
            return false;
        }
        self.notes.extend(paths.iter().map(|path| format!("left out {path}, which the kind does not have")));
        self.undeclared.extend(paths);
        true
    }

    async fn apply_once(&mut self, dry_run: bool) -> ApiResult<Stored> {
        let api = &self.cluster.server.api;
        if let Some(patch) = self.live.as_ref().and_then(|live| fields::takeover(live.value())).filter(|_| !dry_run) {
            self.live = optional(api.patch(&self.at, &self.name, &patch).await)?;
        }
        let sent = self.manifest();
        let conflict = match api.apply(&self.at, &self.name, &sent, WriteOptions { force: false, dry_run }).await {
            Err(status) if status.sorted() == Refusal::Conflict => status,
            other => return other,
        };

        let mut object = sent.clone();
        if !self.handling.leave_fields.is_empty() {
            self.read_again().await?;
            object = self.manifest();
            if object != sent {
                return Err(Status::new(409, "Conflict", "a field that is left to its owner keeps changing"));
            }
            // Force must not undo what the owner of a left field does in the meantime.
            self.live.iter().for_each(|live| set_meta(&mut object, "resourceVersion", live.version()));
        }
        let mut claims = conflict.causes.clone();
        claims.retain(|cause| !fields::encloses_left_field(cause, &self.handling.leave_fields));
        if !self.cluster.options.force_conflicts && !claims.iter().all(fields::is_hand_edit) {
            claims.retain(|cause| !fields::is_hand_edit(cause));
            return Err(Status { causes: claims, ..conflict });
        }
        let stored = api.apply(&self.at, &self.name, &object, WriteOptions { force: true, dry_run }).await?;
        self.notes.extend(claims.iter().map(|cause| format!("took {} from {}", cause.field, fields::rival(cause))));
        Ok(stored)
    }

    fn written(self, change: Change, object: &Body) -> Written {
        Written {
            change,
            live: Some(self.cluster.server.marked(object)),
            generation: object.meta("generation").as_i64(),
            note: (!self.notes.is_empty()).then(|| self.notes.join("; ")),
        }
    }
}
