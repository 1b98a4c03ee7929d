//! Deletes the very object that was planned for, and no successor of the same name.

use orchestrate_core::Resource;
use orchestrate_core::rules::Cascade;

use super::api::{ApiResult, DeleteOptions, Status};
use super::cluster::Cluster;
use super::metadata::{Object, desired_version};
use super::projects;

impl Cluster {
    pub(super) async fn remove(&self, resource: &Resource, cascade: Cascade) -> ApiResult<()> {
        let server = &self.server;
        let name = server.journal.real_name(&resource.name);
        let home = server.catalog.home(&resource.name, desired_version(resource)).await?.filter(|at| at.kind.stored);
        let known = match (server.journal.latest(resource), &home) {
            (None, Some(at)) => server.read(at, &name).await?,
            (known, _) => known,
        };
        let (Some(at), Some(object)) = (home, known) else {
            server.journal.deleted(&resource.name, "", None);
            return Ok(());
        };

        let uid = Some(object.uid().to_owned()).filter(|uid| !uid.is_empty());
        let options = DeleteOptions { cascade, uid, version: None };
        let mut reply = server.api.delete(&at, &name, &options).await;
        if let (Err(Status { code: 403, .. }), Some(at)) = (&reply, projects::collection(server, "Project"))
            && projects::namespace_of(&resource.name).is_some()
        {
            reply = server.api.delete(&at, &name, &options).await;
        }
        let lingering = match reply {
            Ok(lingering) => lingering,
            Err(Status { code: 404, .. }) => None,
            // It was replaced, or it is a namespace that is on its way out, or it changed at that moment.
            Err(status @ Status { code: 409, .. }) => {
                match server.read(&at, &name).await?.filter(|now| now.uid() == object.uid()) {
                    Some(now) if !now.is_terminating() => return Err(status),
                    now => now,
                }
            }
            Err(status) => return Err(status),
        };
        if at.namespace.is_none() {
            server.journal.doubt_survey();
        }
        server.journal.deleted(&resource.name, object.uid(), lingering);
        Ok(())
    }
}
