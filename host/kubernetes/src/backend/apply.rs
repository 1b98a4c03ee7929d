//! Sends a manifest by server-side apply, or by the route that gives what an apply cannot.

use orchestrate_core::Body;
use orchestrate_core::backend::Ownership;

use super::api::{ApiResult, Status, Stored, WriteOptions};
use super::field_set::spell;
use super::managers::{our_apply, rival};
use super::metadata::{Object, set_meta};
use super::refusal::RefusalKind;
use super::server::RACES;
use super::write::Update;
use super::write_method::{WriteMethod, may_be_rewritten};
use super::{fields, rewrite, undeclared, views, write_method};

/// A resource version that no object has. An apply that carries it creates an object, and cannot update one.
const NO_VERSION: &str = "1";

/// Whether a list has items with the same key, or with none. Such an object is valid, and only an apply refuses it.
pub(super) fn cannot_be_merged(status: &Status) -> bool {
    let phrases = ["duplicate entries for key", "associative list"];
    undeclared::paths(status).is_empty() && phrases.iter().any(|phrase| status.message.contains(phrase))
}

impl Update<'_> {
    /// Creates or updates the object. A dry run has the outcome that the real one would have.
    pub(super) async fn apply(&mut self, dry_run: bool) -> ApiResult<Stored> {
        let mut races = 0;
        loop {
            let outcome = match self.live.clone() {
                _ if self.at.kind.is_view() => views::store(self, dry_run).await,
                Some(live) => self.update(&live, dry_run).await,
                None => self.create(dry_run).await,
            };
            match outcome {
                Err(status) if !dry_run && self.has_appeared(&status) => return Err(status),
                Err(status) if status.code == 409 && status.sorted() == RefusalKind::Passing && races < RACES => {
                    races += 1
                }
                other => return other,
            }
            self.read_again().await?;
        }
    }

    async fn create(&mut self, dry_run: bool) -> ApiResult<Stored> {
        match self.apply_on_server(dry_run).await {
            Err(status) if cannot_be_merged(&status) => {
                let options = WriteOptions { force: false, dry_run };
                self.cluster.server.api.create(&self.at, &self.manifest(), options).await
            }
            outcome => outcome,
        }
    }

    async fn update(&mut self, live: &Body, dry_run: bool) -> ApiResult<Stored> {
        if let Some(pointer) = fields::immutable_field(self, live) {
            let field = pointer[1..].replace('/', ".");
            let message = format!("{field}: field is immutable, and the file no longer has its value");
            return Err(Status::new(422, "Invalid", message));
        }
        // With no record of managers there is nothing to tell leftovers by.
        if self.handling.ownership == Ownership::Foreign || (live.managers().is_empty() && !dry_run) {
            match self.apply_on_server(dry_run).await {
                Err(status) if may_be_rewritten(&status) && self.handling.ownership != Ownership::Foreign => {}
                outcome => return outcome,
            }
        }
        let journal = &self.cluster.server.journal;
        let method = match journal.take_route(&self.resource.name, live).filter(|_| !dry_run) {
            Some(method) => method,
            None => match write_method::choose(self, live).await {
                Ok((method, foreseen)) if dry_run => {
                    // A rewrite's dry runs also tell what the write is to say, so those are made again.
                    if !matches!(method, WriteMethod::Rewrite(_)) {
                        journal.note_route(&self.resource.name, live, method);
                    }
                    return Ok(foreseen);
                }
                Ok((method, _)) => method,
                Err(status) if !dry_run && status.message.contains("does not support dry run") => WriteMethod::Apply,
                Err(status) => return Err(status),
            },
        };
        match method {
            WriteMethod::Nothing => Ok(Stored::found(live.clone())),
            WriteMethod::Apply => {
                let (judged, stored) = (self.claims(live).taken(), self.apply_on_server(false).await?);
                let ending = self.claims(&stored.object).ending;
                if ending.is_empty() {
                    return Ok(stored);
                }
                if !ending.iter().all(|(_, paths)| paths.is_subset(&judged)) {
                    return Err(Status::new(409, "Conflict", "it was edited while it was being updated"));
                }
                let applied = our_apply(&stored.object).cloned();
                rewrite::end_claims(self, stored, applied).await
            }
            WriteMethod::Rewrite(object) => {
                let stored = rewrite::rewrite(self, live, &object).await?;
                rewrite::record_as_applied(self, stored).await
            }
        }
    }

    pub(super) async fn apply_on_server(&mut self, dry_run: bool) -> ApiResult<Stored> {
        loop {
            match self.apply_past_conflicts(dry_run).await {
                Err(status) if self.leave_out_refused(&status) => {}
                outcome => return outcome,
            }
        }
    }

    async fn apply_past_conflicts(&mut self, dry_run: bool) -> ApiResult<Stored> {
        let api = &self.cluster.server.api;
        let mut sent = self.manifest();
        if self.expects_none && !dry_run {
            set_meta(&mut sent, "resourceVersion", NO_VERSION);
        }
        let conflict = match api.apply(&self.at, &self.name, &sent, WriteOptions { force: false, dry_run }).await {
            Err(status) if status.sorted() == RefusalKind::Conflict && (dry_run || !self.expects_none) => status,
            other => return other,
        };
        // Whose the fields are, and what is left to them, is judged by the object as it is now.
        let is_known = self.live.is_some();
        self.read_again().await?;
        let mut object = self.manifest();
        if object != sent || !is_known {
            return Err(Status::new(409, "Conflict", "a field that is left to its owner keeps changing"));
        }
        self.settle(conflict)?;
        // Force must not undo what the owner of a left field does in the meantime.
        if let Some(live) = self.live.as_ref().filter(|_| !self.handling.leave_fields.is_empty() && !dry_run) {
            set_meta(&mut object, "resourceVersion", live.version());
        }
        api.apply(&self.at, &self.name, &object, WriteOptions { force: true, dry_run }).await
    }

    /// Fails unless all the fields of a conflict may be taken.
    pub(super) fn settle(&mut self, mut conflict: Status) -> ApiResult<()> {
        conflict.causes.retain(|cause| !fields::encloses_left_field(&cause.field, &self.handling.leave_fields));
        if !self.cluster.run().takes_over && !conflict.causes.iter().all(|cause| self.prevails_in(cause)) {
            conflict.causes.retain(|cause| !self.prevails_in(cause));
            return Err(conflict);
        }
        let taken = conflict.causes.iter().filter(|cause| rival(cause) != super::MANAGER);
        self.taken = taken.map(|cause| format!("took {} from {}", cause.field, rival(cause))).collect();
        Ok(())
    }

    pub(super) fn note_start_values(&mut self, live: &Body) {
        if self.other_writers(live).next().is_some() {
            let manifest = self.cluster.manifest(self.resource, self.handling, Some(live));
            let replaced = fields::replaced_start_values(self, &manifest, live);
            self.notes.extend(replaced.iter().map(|(path, manager)| format!("left {} to {manager}", spell(path))));
        }
    }
}
