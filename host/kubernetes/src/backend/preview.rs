//! What an apply would make of an object, by the server's dry run wherever it can give one.

use futures::future::OptionFuture;
use orchestrate_core::backend::{BackendError, BackendResult, Handling, Preview, Rejection};
use orchestrate_core::{Body, Resource};
use serde_json::Value;

use super::api::{ApiResult, Status, Stored};
use super::catalog::is_built_in;
use super::cluster::Cluster;
use super::managers::LAST_APPLIED;
use super::metadata::{Object, content, desired_version, mapping_at};
use super::ownership::satisfies;
use super::refusal::RefusalKind;
use super::write::Update;
use super::{history, instances, position, projects, remedies, replacement};
use crate::object;

enum Foreseen {
    Stored(Value),
    Refused(Rejection),
    /// The server cannot say, as when the run itself has yet to prepare the ground.
    Unknown,
}

pub(super) async fn would_write(cluster: &Cluster, resource: &Resource, handling: &Handling) -> bool {
    let Some(live) = resource.live.as_ref().filter(|_| !handling.recreate && is_known_kind(cluster, resource)) else {
        return true;
    };
    let is_settled = matches!(cluster.update(resource, handling).await, Ok(Some(update)) if update.is_settled(live));
    live.is_terminating() || !is_settled
}

pub(super) async fn dry_run(cluster: &Cluster, resource: &Resource, handling: &Handling) -> BackendResult<Preview> {
    // Nothing has changed since the survey, so a new discovery would not find the kind either.
    let update = if is_known_kind(cluster, resource) { cluster.update(resource, handling).await? } else { None };
    let foreseen = match update {
        Some(update) => update.foresee().await?,
        None => Foreseen::Unknown,
    };
    let live = resource.live.as_ref().filter(|live| !live.is_terminating());
    let (mut after, rejection) = match foreseen {
        Foreseen::Stored(object) => (object, None),
        Foreseen::Refused(rejection) => (cluster.manifest(resource, handling, live), Some(rejection)),
        Foreseen::Unknown => (cluster.manifest(resource, handling, live), None),
    };
    if instances::is_generated(resource) {
        mapping_at(&mut after, &["metadata"]).remove("name");
    }
    let before = live.map(|live| shown(cluster, resource, live.value()));
    Ok(Preview { before, after: shown(cluster, resource, &after), rejection })
}

fn is_known_kind(cluster: &Cluster, resource: &Resource) -> bool {
    let name = &resource.name;
    cluster.server.catalog.known(&name.group, projects::stored_kind(name), desired_version(resource)).is_some()
}

fn shown(cluster: &Cluster, resource: &Resource, object: &Value) -> Body {
    let mut object = content(object);
    let annotations = mapping_at(&mut object, &["metadata", "annotations"]);
    annotations.remove(LAST_APPLIED);
    if annotations.is_empty() {
        mapping_at(&mut object, &["metadata"]).remove("annotations");
    }
    // Only the reader knows where a hidden parameter went, and the value before it was as secret.
    let mut sensitive = object::sensitive_fields(&object, &cluster.server.secrets);
    sensitive.extend(resource.desired.iter().flat_map(Body::sensitive).cloned());
    Body::with_sensitive(object, sensitive)
}

impl Update<'_> {
    async fn foresee(mut self) -> BackendResult<Foreseen> {
        let is_replaced = self.live.as_ref().is_some_and(|live| self.handling.recreate || live.is_terminating());
        if let Some(live) = self.live.clone().filter(|live| !is_replaced && self.is_settled(live)) {
            return Ok(Foreseen::Stored(live.value().clone()));
        }
        self.check_permitted()?;
        if projects::is_project(&self.resource.name) {
            let object = self.live.as_ref().map(|live| projects::with_wanted_metadata(&self, live));
            return Ok(object.map_or(Foreseen::Unknown, Foreseen::Stored));
        }
        if !self.at.kind.stored {
            return Ok(Foreseen::Unknown);
        }
        match self.try_update(is_replaced).await {
            Err(status)
                if !(is_replaced
                    && (status.may_concern_only_updates() || status.sorted() == RefusalKind::Conflict)) =>
            {
                judge(&self, status, false).await
            }
            Ok(stored) if !is_replaced => Ok(Foreseen::Stored(after_takeover(&self, stored.object.value().clone()))),
            update => {
                let created = OptionFuture::from(update.is_err().then(|| replacement::as_created(&self)));
                match tokio::join!(replacement::try_replacement(&self), created) {
                    (Ok(()), created) => Ok(created.flatten().map_or(Foreseen::Unknown, Foreseen::Stored)),
                    (Err(status), _) => judge(&self, status, true).await,
                }
            }
        }
    }

    /// For what is replaced anyway, no way past an immutable field need be sought.
    async fn try_update(&mut self, is_replaced: bool) -> ApiResult<Stored> {
        if is_replaced && !self.at.kind.is_view() {
            match self.apply_on_server(true).await {
                Err(status) if !status.may_concern_only_updates() => {}
                outcome => return outcome,
            }
        }
        self.apply(true).await
    }
}

/// What the refusal of a dry run says about the real write.
async fn judge(update: &Update<'_>, status: Status, is_of_replacement: bool) -> BackendResult<Foreseen> {
    let (cluster, name, run) = (update.cluster, &update.resource.name, update.cluster.run());
    let as_it_is = update.live.as_ref().map(|live| Foreseen::Stored(live.value().clone()));
    let is_in_new_namespace = name.namespace.as_ref().is_some_and(|name| run.absences.is_yet_to_come(name));
    let error = match status.sorted_for(update.resource) {
        RefusalKind::Denied if projects::namespace_of(name).is_some() && cluster.server.catalog.is_openshift() => {
            return Ok(as_it_is.unwrap_or(Foreseen::Unknown));
        }
        RefusalKind::Denied if update.live.as_ref().is_some_and(|live| satisfies(live.value(), update.wanted())) => {
            return Ok(as_it_is.unwrap_or(Foreseen::Unknown));
        }
        RefusalKind::Denied if is_in_new_namespace => return Ok(Foreseen::Unknown),
        RefusalKind::Missing { kind, name } if run.absences.may_appear(kind, name) && !is_of_replacement => {
            return Ok(Foreseen::Unknown);
        }
        RefusalKind::Unserved => return Ok(Foreseen::Unknown),
        _ if history::gives_way_to(cluster, name, &status) => return Ok(Foreseen::Unknown),
        _ if update.needs_plain_write(&status) || status.message.contains("does not support dry run") => {
            return Ok(Foreseen::Unknown);
        }
        // A webhook or an aggregated API may be down until this very run mends it.
        RefusalKind::Passing if status.is_early() || (status.code == 503 && !is_built_in(&name.group)) => {
            BackendError::retry(status.brief())
        }
        RefusalKind::Passing => return Err(status.into()),
        // The old object may be about to go with its namespace or its definition.
        _ if update.live.is_some() && !update.handling.recreate && cluster.server.journal.is_survey_in_doubt() => {
            BackendError::retry(status.brief())
        }
        _ if is_of_replacement => cluster.explain(update.resource, status.clone()),
        _ => replacement::explain(update, status.clone()).await,
    };
    let (field, remedies) = (position::of(&status, update.wanted()), remedies::remedies(update, &status).await);
    Ok(Foreseen::Refused(Rejection { error, field, remedies }))
}

/// A dry run cannot include the removal of marks that follows it.
fn after_takeover(update: &Update<'_>, mut object: Value) -> Value {
    update.remove_former_marks(&mut object);
    object
}
