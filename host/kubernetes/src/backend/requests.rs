//! Sends the request that a verdict carries.

use orchestrate_core::Resource;
use orchestrate_core::backend::{BackendError, BackendResult};
use orchestrate_core::rules::{Recipient, WorkRequest};

use super::api::{Collection, WriteOptions};
use super::catalog::group_kind;
use super::cluster::Cluster;
use super::metadata::{desired_version, mapping_at};

pub(super) async fn send(cluster: &Cluster, subject: &Resource, request: &WorkRequest) -> BackendResult<()> {
    let (server, group, name) = (&cluster.server, &subject.name.group, cluster.server.journal.real_name(&subject.name));
    let place = |kind: &str| {
        let found = server.catalog.served(group, kind, desired_version(subject));
        let unserved = || BackendError::fatal(format!("the cluster does not serve {}", group_kind(group, kind)));
        found.map(|kind| Collection::of(kind, subject.name.namespace.as_deref())).ok_or_else(unserved)
    };
    let (home, mut body) = (place(&subject.name.kind)?, request.body.clone());
    let fields = mapping_at(&mut body, &[]);
    fields.insert("apiVersion".into(), home.kind.api_version().into());
    let outcome = match &request.to {
        Recipient::Post { subresource } => server.api.post(&home, &name, subresource, &body).await,
        Recipient::Create { kind } => {
            fields.insert("kind".into(), kind.as_str().into());
            server.api.create(&place(kind)?, &body, WriteOptions::default()).await.map(drop)
        }
    };
    // Even a request that was refused, or whose reply was lost, must be judged by what the subject is now.
    if let Some(now) = server.read(&home, &name).await? {
        server.journal.wrote(&subject.name, now);
    }
    Ok(outcome?)
}
