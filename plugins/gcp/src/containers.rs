//! What a resource needs without a reference that says so: its project, its API, and the like.

use orchestrate_sdk::prelude::*;

use crate::index::Index;
use crate::ordering::Need;
use crate::references::Reference;
use crate::{annotation, product};

const ACCOUNT_DOMAIN: &str = ".iam.gserviceaccount.com";

pub(crate) fn needs<'a>(
    resource: &'a Resource,
    body: Field<'a>,
    references: &[Reference<'a>],
    index: &Index<'a>,
) -> Vec<Need<'a>> {
    let mut needs = Vec::new();
    let mut add = |targets: &mut dyn Iterator<Item = &&'a Resource>, rule, reason: &str, at| {
        let others = targets.filter(|target| target.id() != resource.id());
        needs.extend(others.map(|target| Need { uses: rule != "api", ..Need::on(target, rule, reason.into(), at) }));
    };
    let is_near = |other: &&&Resource| other.namespace() == resource.namespace();

    for (kind, id, at) in containers(resource, body, references, index) {
        add(
            &mut index.with_id(kind, id).iter(),
            "container",
            &format!("it is in the {} {id}", kind.to_lowercase()),
            at,
        );
    }
    let texts = if resource.mentions(ACCOUNT_DOMAIN) { leaves(body.get("spec")) } else { Vec::new() };
    for member in texts {
        let Some((account, project)) = service_account(member) else { continue };
        let is_in_project =
            |other: &&&Resource| project_id(other, other.body(), index).text().is_none_or(|id| id == project);
        let reason = format!("{} names this service account", member.path());
        add(&mut index.with_id("IAMServiceAccount", account).iter().filter(is_in_project), "member", &reason, member);
    }
    for role in ["spec.role", "spec.bindings[].role"].iter().flat_map(|path| body.all(path)) {
        // A role of Google's own is `roles/NAME`, with nothing before it.
        let Some((_, id)) = role.scalar().split_once("/roles/") else { continue };
        let reason = format!("{} names this role", role.path());
        add(&mut index.with_id("IAMCustomRole", id).iter().filter(is_near), "member", &reason, role);
    }
    if let Some(api) = product(resource).and_then(api_of) {
        add(
            &mut index.with_id("Service", api).iter().filter(is_near),
            "api",
            &format!("it is managed through {api}"),
            Field::default(),
        );
    }
    for reference in
        references.iter().filter(|reference| matches!(reference.key, "privateNetworkRef" | "authorizedNetworkRef"))
    {
        let connections = index.with_id("ServiceNetworkingConnection", reference.name().unwrap_or_default());
        let reason = "its private address comes from the ranges of this connection";
        add(&mut connections.iter().filter(is_near), "private-service", reason, reference.field);
    }
    needs
}

/// The kind and cloud id of each project or folder that it is said to be in, with the field that says so.
fn containers<'a>(
    resource: &'a Resource,
    body: Field<'a>,
    references: &[Reference<'a>],
    index: &Index<'a>,
) -> Vec<(&'a str, &'a str, Field<'a>)> {
    let external = |kind, key: &str, prefix| {
        let to_kind = |reference: &&Reference| reference.key == key || reference.field.get("kind").is(kind);
        let ids = references.iter().filter(to_kind).map(|reference| reference.field.get("external"));
        ids.filter_map(|id| Some((kind, id.text()?.trim_start_matches(prefix), id))).collect::<Vec<_>>()
    };
    let mut found = external("Project", "projectRef", "projects/");
    found.extend(external("Folder", "folderRef", "folders/"));
    let folder = annotation(body, "folder-id");
    found.extend(folder.text().map(|id| ("Folder", id, folder)));

    let is_placed = references.iter().any(|reference| {
        reference.parent == "spec" && matches!(reference.key, "projectRef" | "folderRef" | "organizationRef")
    });
    let own = annotation(body, "project-id");
    if !matches!(resource.kind(), "Project" | "Folder") && (own.exists() || !is_placed) {
        // With no annotation anywhere, the namespace's name is the project's id.
        found.extend(project_id(resource, body, index).text().or(resource.namespace()).map(|id| ("Project", id, own)));
    }
    found
}

/// The controller copies a namespace's annotation to each object, so a live body has it too.
fn project_id<'a>(resource: &'a Resource, body: Field<'a>, index: &Index<'a>) -> Field<'a> {
    let namespace = index.namespace_of(resource).map(Resource::body).unwrap_or_default();
    let mut places = [body, namespace, resource.live()].into_iter().map(|body| annotation(body, "project-id"));
    places.find(|id| id.exists()).unwrap_or_default()
}

fn leaves(field: Field<'_>) -> Vec<Field<'_>> {
    let children = field.items().chain(field.entries().map(|(_, child)| child));
    children.flat_map(leaves).chain(field.text().map(|_| field)).collect()
}

/// The account and project of `[serviceAccount:]ACCOUNT@PROJECT.iam.gserviceaccount.com`.
fn service_account(member: Field<'_>) -> Option<(&str, &str)> {
    member.text()?.trim_start_matches("serviceAccount:").strip_suffix(ACCOUNT_DOMAIN)?.split_once('@')
}

/// Projects and policies are left out: enabling an API needs those first.
fn api_of(product: &str) -> Option<&'static str> {
    Some(match product {
        "bigquery" => "bigquery.googleapis.com",
        "compute" => "compute.googleapis.com",
        "container" => "container.googleapis.com",
        "dns" => "dns.googleapis.com",
        "kms" => "cloudkms.googleapis.com",
        "logging" => "logging.googleapis.com",
        "pubsub" => "pubsub.googleapis.com",
        "servicenetworking" => "servicenetworking.googleapis.com",
        "spanner" => "spanner.googleapis.com",
        "sql" => "sqladmin.googleapis.com",
        "storage" => "storage.googleapis.com",
        _ => return None,
    })
}
