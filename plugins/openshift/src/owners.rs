//! Whose a live object is: another application's, or another tool's.

use orchestrate_sdk::prelude::*;

use crate::kinds::metadata_pointer;

const PART_OF: &str = "applyset.kubernetes.io/part-of";
const SET_ID: &str = "applyset.kubernetes.io/id";
const SHARED_WITH: &str = "orchestrate/shared-";

/// Where a tool writes on what it manages: the map in `metadata`, and the key.
type Mark = (&'static str, &'static str);

const RELEASE: Mark = ("annotations", "meta.helm.sh/release-name");
const RELEASE_NAMESPACE: Mark = ("annotations", "meta.helm.sh/release-namespace");
const TRACKING_ID: Mark = ("annotations", "argocd.argoproj.io/tracking-id");
/// Argo CD before version 3 tracks by this label, which nearly every chart has too.
const INSTANCE: Mark = ("labels", "app.kubernetes.io/instance");

/// What an owner is called, the mark that names it, and the marks that come with that one.
const TOOLS: &[(&str, Mark, &[Mark])] = &[
    ("Argo CD application", TRACKING_ID, &[("annotations", "argocd.argoproj.io/installation-id")]),
    ("Argo CD application", ("labels", "argocd.argoproj.io/instance"), &[]),
    (
        "Flux Kustomization",
        ("labels", "kustomize.toolkit.fluxcd.io/name"),
        &[("labels", "kustomize.toolkit.fluxcd.io/namespace")],
    ),
    ("Flux HelmRelease", ("labels", "helm.toolkit.fluxcd.io/name"), &[("labels", "helm.toolkit.fluxcd.io/namespace")]),
    (
        "kapp application",
        ("labels", "kapp.k14s.io/app"),
        &[("labels", "kapp.k14s.io/association"), ("annotations", "kapp.k14s.io/identity")],
    ),
];

/// Each mark, or the name of Argo CD's field manager, holds one of these.
const HINTS: [&str; 4] = ["meta.helm.sh/", "argocd", ".toolkit.fluxcd.io/", "kapp.k14s.io/app"];

/// The revisions that show a Helm release to be installed, or on its way.
const LIVE_REVISIONS: &str = "owner=helm,status notin (superseded,uninstalled)";

pub(crate) struct Tool {
    /// Such as `Helm release shop/web`.
    pub name: String,
    /// The pointers of all that says so.
    pub marks: Vec<String>,
}

/// The applications that own or declare a live object, or whose record it is.
pub(crate) fn applications(resource: &Resource) -> impl Iterator<Item = &str> {
    let labels = resource.live().at("metadata.labels").entries();
    labels
        .filter(|(key, _)| matches!(*key, PART_OF | SET_ID) || key.starts_with(SHARED_WITH))
        .map(|(_, id)| id.scalar())
}

/// The other tool that manages a live object.
pub(crate) fn tool(context: &Context, resource: &Resource) -> Result<Option<Tool>> {
    if !resource.has_live() || !HINTS.iter().any(|hint| resource.mentions(hint)) {
        return Ok(None);
    }
    let metadata = resource.live().get("metadata");
    let managers = || metadata.get("managedFields").items().filter(|entry| !entry.get("subresource").exists());
    let is_written_by = |prefix: &str| managers().any(|entry| entry.get("manager").scalar().starts_with(prefix));
    // Manifests that were exported from a cluster bring marks along, which then say nothing.
    let is_own = |(map, key): Mark| {
        let mut own = managers().filter(|entry| entry.get("manager").is("orchestrate"));
        own.any(|entry| {
            entry.get("fieldsV1").get("f:metadata").get(&format!("f:{map}")).get(&format!("f:{key}")).exists()
        })
    };
    let text = |(map, key): Mark| metadata.get(map).get(key).text();
    let foreign = |mark: Mark| text(mark).filter(|_| !is_own(mark));

    let mut claims: Vec<(String, Vec<Mark>)> = Vec::new();
    if let Some(release) = text(RELEASE).filter(|_| !is_own(RELEASE) || is_written_by("helm")) {
        let namespace = text(RELEASE_NAMESPACE).or(resource.namespace()).unwrap_or_default();
        if may_be_installed(context, namespace, release)? {
            claims.push((format!("Helm release {namespace}/{release}"), vec![RELEASE, RELEASE_NAMESPACE]));
        }
    }
    for &(what, mark, others) in TOOLS {
        let name = foreign(mark).and_then(|value| value.split(':').next());
        claims.extend(name.map(|name| (format!("{what} {name}"), [&[mark], others].concat())));
    }
    let tracked = foreign(INSTANCE).filter(|_| is_written_by("argocd"));
    claims.extend(tracked.map(|name| (format!("Argo CD application {name}"), vec![INSTANCE])));

    let marks = claims.iter().flat_map(|(_, marks)| marks).map(|(map, key)| metadata_pointer(map, key)).collect();
    Ok(claims.into_iter().next().map(|(name, _)| Tool { name, marks }))
}

/// An uninstalled release leaves its marks on what it keeps. One whose revisions may not be listed counts as installed.
fn may_be_installed(context: &Context, namespace: &str, release: &str) -> Result<bool> {
    let is_name =
        |text: &str| !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || "-.".contains(it));
    if !is_name(namespace) || !is_name(release) {
        return Ok(true);
    }
    for driver in ["Secret", "ConfigMap"] {
        let revisions = Query::new("", driver).within(namespace).labelled(format!("name={release},{LIVE_REVISIONS}"));
        if !matches!(context.lookup(revisions)?, Lookup::NotFound) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The tool's release or application of which this object is the record.
pub(crate) fn recorded_in(resource: &Resource) -> Option<String> {
    if !resource.is("", "Secret") && !resource.is("", "ConfigMap") {
        return None;
    }
    if kubernetes::Selector::parse(LIVE_REVISIONS).matches(|key| resource.label(key)) {
        return Some(format!("Helm release {}", resource.label("name")?));
    }
    resource.label("kapp.k14s.io/is-app").map(|_| format!("kapp application {}", resource.name()))
}
