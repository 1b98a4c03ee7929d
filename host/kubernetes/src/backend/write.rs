//! Brings one object up to date, by server-side apply.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use orchestrate_core::backend::{BackendError, BackendResult, Change, Handling, Ownership, Written};
use orchestrate_core::{Body, Resource, pointer_keys};
use serde_json::Value;

use super::api::{ApiResult, Collection, Status, Stored, WriteOptions};
use super::catalog::group_kind;
use super::cluster::Cluster;
use super::metadata::{Object, content, desired_version, digest, mapping_at, set_label, set_meta};
use super::record::{PART_OF, shared_label};
use super::refusal::{OVER_QUOTA, Refusal, optional};
use super::server::RACES;
use super::unchanged::{is_unchanged, satisfies};
use super::{fields, instances, projects, undeclared};

/// A reader's mark on what came from a format whose own tools ignore unknown fields.
const LENIENT: &str = "orchestrate-input/lenient";

/// A resource version that no object has. An apply that carries it creates an object, and cannot update one.
const NO_VERSION: &str = "1";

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
    /// It is not known to exist, and must not be taken from an application that has just made it.
    expects_none: bool,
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
            update.share().await?;
            let before = update.live.clone();
            if let Some(live) = before.as_ref().filter(|live| update.is_settled(live)) {
                return Ok(update.written(Change::Unchanged, live));
            }
            update.check_permitted()?;
            match update.store().await {
                Ok(stored) => break (before, stored),
                Err(status) if update.has_appeared(&status) => update.read_again().await?,
                Err(status) => return Err(update.explain(status).await),
            }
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
            expects_none: live.is_none() && self.run().joined_record().is_some(),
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
        // A run without a name must not take an object out of its application, even by replacing it.
        let run = self.run();
        let joined = run.joined_record().filter(|_| handling.ownership != Ownership::Foreign || live.is_none());
        let present = live.or(resource.live.as_ref()).and_then(|live| live.label(PART_OF));
        if let Some(id) = joined.map(|record| record.id.as_str()).or(present) {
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
            Refusal::Final
                if status.message.contains(OVER_QUOTA) && self.server.journal.has_just_made_room(&resource.name) =>
            {
                BackendError::retry(status.message.clone())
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
        self.manifest_over(self.live.as_ref())
    }

    pub(super) fn manifest_over(&self, live: Option<&Body>) -> Value {
        let mut object = self.cluster.manifest(self.resource, self.handling, live);
        set_meta(&mut object, "name", &self.name);
        self.undeclared.iter().for_each(|path| drop(undeclared::remove(&mut object, path)));
        if self.at.namespace.is_none() {
            mapping_at(&mut object, &["metadata"]).remove("namespace");
        }
        object
    }

    async fn read_again(&mut self) -> ApiResult<()> {
        (self.live, self.expects_none) = (self.cluster.server.read(&self.at, &self.name).await?, false);
        Ok(())
    }

    /// An apply to an object that is being deleted would succeed, and the object would still go.
    async fn refresh(&mut self) -> BackendResult<()> {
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
            _ => Ok(()),
        }
    }

    /// Whether a creation was refused since the object is there after all, or since the server minds the version.
    fn has_appeared(&self, status: &Status) -> bool {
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

    /// Whether nothing is to be sent.
    pub(super) fn is_settled(&self, live: &Body) -> bool {
        if self.is_shared(live) {
            return true;
        }
        if projects::is_project(&self.resource.name) {
            return self.unset_metadata(live).is_none() && self.former_marks(live.value()).is_none();
        }
        self.handling.create_only
            || (self.handling.ownership == Ownership::Foreign
                && self.cluster.is_as_wanted(self.resource, self.handling, live))
            || (self.takeover(live).is_none()
                && self.former_marks(live.value()).is_none()
                && is_unchanged(&self.manifest(), live.value(), !self.handling.leave_fields.is_empty()))
    }

    pub(super) fn takeover(&self, live: &Body) -> Option<Value> {
        let marks = match &self.handling.ownership {
            Ownership::Foreign => return None,
            Ownership::Adopted(marks) => &marks[..],
            Ownership::Ours => &[],
        };
        fields::takeover(live.value(), self.cluster.run().adopts, marks)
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
            return self.store_project().await;
        }
        if !self.at.kind.stored {
            return server.api.create(&self.at, &self.manifest(), WriteOptions::default()).await;
        }
        if self.wanted()["spec"]["ttlSecondsAfterFinished"].is_number() {
            self.cluster.watches.watch_ahead(self.resource).await;
        }
        // An apply that is going to fail must not leave the managers rewritten.
        let takes_over = self.live.as_ref().is_some_and(|live| self.takeover(live).is_some());
        let rehearsal = if takes_over { self.apply(true).await.err() } else { None };
        let outcome = match rehearsal {
            Some(refusal) => Err(refusal),
            None => self.apply(false).await,
        };
        match outcome {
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
                Err(status) if !dry_run && self.has_appeared(&status) => return Err(status),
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
        if let Some(patch) = self.live.as_ref().and_then(|live| self.takeover(live)).filter(|_| !dry_run) {
            self.live = optional(api.patch(&self.at, &self.name, &patch).await)?;
        }
        let mut sent = self.manifest();
        if self.expects_none && !dry_run {
            set_meta(&mut sent, "resourceVersion", NO_VERSION);
        }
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
        if !self.cluster.run().takes_over && !claims.iter().all(fields::is_hand_edit) {
            claims.retain(|cause| !fields::is_hand_edit(cause));
            return Err(Status { causes: claims, ..conflict });
        }
        let stored = api.apply(&self.at, &self.name, &object, WriteOptions { force: true, dry_run }).await?;
        let taken = claims.iter().filter(|_| !dry_run);
        self.notes.extend(taken.map(|cause| format!("took {} from {}", cause.field, fields::rival(cause))));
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
