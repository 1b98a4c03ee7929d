//! Deletes the very object that was planned for and reviewed, and no successor of the same name.

use orchestrate_core::backend::{BackendError, BackendResult, Deletion, ErrorKind};
use orchestrate_core::rules::Cascade;
use orchestrate_core::{Body, Resource};

use super::api::{ApiResult, Collection, DeleteOptions, Status};
use super::cluster::Cluster;
use super::metadata::{Object, desired_version};
use super::projects;
use super::server::RACES;

pub(super) async fn remove(cluster: &Cluster, resource: &Resource, deletion: Deletion<'_>) -> BackendResult<()> {
    let server = &cluster.server;
    let name = server.journal.real_name(&resource.name);
    let home = server.catalog.home(&resource.name, desired_version(resource)).await?.filter(|at| at.kind.stored);
    let known = match (server.journal.latest(resource).or(deletion.reviewed.cloned()), &home) {
        (None, Some(at)) => server.read(at, &name).await?,
        (known, _) => known,
    };
    let (Some(at), Some(object)) = (home, known) else {
        server.journal.deleted(&resource.name, "", None);
        return Ok(());
    };

    let given = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    let mut options = DeleteOptions {
        cascade: deletion.cascade.unwrap_or(Cascade::Background),
        uid: given(object.uid()),
        version: deletion.reviewed.and_then(|reviewed| given(reviewed.version())),
    };
    // The reply to the run's own write is no recent look: a hook has run since.
    let mut must_look = deletion.reviewed.is_some() && server.journal.entry(&resource.name).is_some();
    let mut races = 0;
    let lingering = loop {
        if must_look {
            // It may have been replaced, or be a namespace that is on its way out.
            let mut now = server.read(&at, &name).await?;
            if now.take_if(|now| now.uid() != object.uid()).is_some() {
                tracing::warn!("{} is gone, and a new object of that name is left alone", resource.id);
            }
            let Some(now) = now.as_ref().filter(|now| !now.is_terminating()) else { break now };
            if deletion.reviewed.is_some_and(|reviewed| !is_as_reviewed(now, reviewed)) {
                return Err(BackendError { kind: ErrorKind::Changed, message: "it has just changed".into() });
            }
            options.version = options.version.and(given(now.version()));
        }
        match send_deletion(cluster, &at, &name, &options).await {
            Ok(lingering) => break lingering,
            Err(Status { code: 404, .. }) => break None,
            Err(Status { code: 409, .. }) if races < RACES => (must_look, races) = (true, races + 1),
            Err(status) => return Err(status.into()),
        }
    };
    if at.namespace.is_none() {
        server.journal.doubt_survey();
    }
    server.journal.deleted(&resource.name, object.uid(), lingering);
    Ok(())
}

async fn send_deletion(
    cluster: &Cluster,
    at: &Collection,
    name: &str,
    options: &DeleteOptions,
) -> ApiResult<Option<Body>> {
    let reply = cluster.server.api.delete(at, name, options).await;
    match (&reply, projects::collection(&cluster.server, "Project")) {
        (Err(Status { code: 403, .. }), Some(projects)) if projects::is_namespace(&at.kind.group, &at.kind.kind) => {
            cluster.server.api.delete(&projects, name, options).await
        }
        _ => reply,
    }
}

/// A status may change all the time, and protects nothing.
fn is_as_reviewed(now: &Body, reviewed: &Body) -> bool {
    ["labels", "annotations", "ownerReferences"].iter().all(|field| now.meta(field) == reviewed.meta(field))
        && now.value()["spec"] == reviewed.value()["spec"]
}
