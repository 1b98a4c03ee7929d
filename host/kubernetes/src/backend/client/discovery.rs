//! Asks a server what it serves: in two requests, or one for each group where it is too old for that.

use std::sync::Arc;

use futures::future::{join_all, try_join};
use serde_json::Value;

use super::transport::{HttpRequest, Transport};
use super::wire::Url;
use crate::backend::api::{ApiResult, Discovery, ServedKind, Status};
use crate::backend::refusal::patiently;
use crate::object::text_at;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

pub(super) async fn discover(transport: &Transport) -> ApiResult<Discovery> {
    let index = |path| async move {
        transport.send(&HttpRequest { accept: AGGREGATED, ..HttpRequest::get(Url::root(path)) }).await?.json()
    };
    let (core, named) = try_join(index("/api"), index("/apis")).await?;
    let mut found = Discovery::default();
    for index in [core, named] {
        match text_at(&index, "/kind") {
            "APIGroupDiscoveryList" => read_aggregated(&index, &mut found),
            "APIVersions" => ask_each(transport, vec![("", "v1")], &mut found).await?,
            "APIGroupList" => ask_each(transport, group_versions(&index), &mut found).await?,
            _ => return Err(Status::new(400, "", "the server is not a Kubernetes API server")),
        }
    }
    Ok(found)
}

fn read_aggregated(index: &Value, found: &mut Discovery) {
    for entry in items(&index["items"]) {
        let group = text_at(entry, "/metadata/name");
        for version in items(&entry["versions"]) {
            if version["freshness"] == "Stale" {
                found.stale_groups.push(group.into());
                continue;
            }
            found.kinds.extend(items(&version["resources"]).map(|resource| {
                let names = (text_at(resource, "/responseKind/kind"), text_at(resource, "/resource"));
                served((group, text_at(version, "/version")), names, resource["scope"] == "Namespaced", resource)
            }));
        }
    }
}

fn group_versions(index: &Value) -> Vec<(&str, &str)> {
    let groups = items(&index["groups"]);
    groups
        .flat_map(|group| items(&group["versions"]).map(|entry| (text_at(group, "/name"), text_at(entry, "/version"))))
        .collect()
}

async fn ask_each(transport: &Transport, versions: Vec<(&str, &str)>, found: &mut Discovery) -> ApiResult<()> {
    let mut requests = Vec::new();
    for &(group, version) in &versions {
        let call = HttpRequest::get(Url::group_version(group, version)?);
        // One fault among dozens of requests must not cost them all. A 503 means that the group is down.
        let ask = async move {
            let once = || async {
                match transport.send(&call).await {
                    Err(Status { code: 403 | 404 | 503, .. }) if !group.is_empty() => Ok(None),
                    reply => reply?.json().map(Some),
                }
            };
            patiently(once).await
        };
        requests.push(ask);
    }
    for (reply, (group, version)) in join_all(requests).await.into_iter().zip(versions) {
        match reply? {
            Some(list) => {
                let resources = items(&list["resources"]).filter(|entry| !text_at(entry, "/name").contains('/'));
                found.kinds.extend(resources.map(|resource| {
                    let names = (text_at(resource, "/kind"), text_at(resource, "/name"));
                    served((group, version), names, resource["namespaced"] == true, resource)
                }));
            }
            None => found.stale_groups.push(group.into()),
        }
    }
    Ok(())
}

fn served(api: (&str, &str), (kind, plural): (&str, &str), namespaced: bool, resource: &Value) -> Arc<ServedKind> {
    let allows = |verb: &str| items(&resource["verbs"]).any(|allowed| allowed == verb);
    Arc::new(ServedKind {
        group: api.0.into(),
        version: api.1.into(),
        kind: kind.into(),
        plural: plural.into(),
        namespaced,
        stored: allows("list") && allows("delete"),
        watched: allows("watch"),
    })
}

fn items(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().map_or(&[][..], Vec::as_slice).iter()
}
