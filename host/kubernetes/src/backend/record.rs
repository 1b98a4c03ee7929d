//! An application's record, as an ApplySet (KEP-3659): its members carry a label, and a Secret says which
//! kinds and namespaces to look in.
//!
//! The Secret is widened before a member is written and narrowed after one is gone, so it never says too little.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use orchestrate_core::backend::{Application, BackendResult};
use orchestrate_core::{Body, Name, Problem, Resource};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::api::{ApiResult, Collection, Filter, Status};
use super::catalog::group_kind;
use super::history::Listed;
use super::lock;
use super::metadata::{Object, digest};
use super::server::Server;
use super::{Options, projects, views};
use crate::object::is_subdomain;

pub(super) const PART_OF: &str = "applyset.kubernetes.io/part-of";
/// How the label starts by which an application declares an object that another one owns. Its value is an id too.
pub(super) const SHARED_WITH: &str = "orchestrate/shared-";
const ID: &str = "applyset.kubernetes.io/id";
const TOOLING: &str = "applyset.kubernetes.io/tooling";
/// The tool, and the version of the record's format.
const FORMAT: &str = "orchestrate/v1";
const KINDS: &str = "applyset.kubernetes.io/contains-group-kinds";
const NAMESPACES: &str = "applyset.kubernetes.io/additional-namespaces";
/// Which kinds are in which namespace, as `a=Secret Service,b=Secret`. A user may have no right to list the other
/// pairs. Without it, any kind may be in any of them.
const PLACES: &str = "orchestrate/places";
/// Well below what an object's annotations may hold.
const LONGEST_PLACES: usize = 64 << 10;
/// The kinds of the objects that the application declares and another one owns.
const SHARED_KINDS: &str = "orchestrate/shared-kinds";
/// A project that was made by request cannot be labelled, so it is named.
const PROJECTS: &str = "orchestrate/projects";
/// The members that are [views](views), as `Kind.group/namespace/name`.
const NAMED: &str = "orchestrate/named-members";
/// The revisions, as JSON.
const HISTORY: &str = "orchestrate/history";
/// It is there from the first write until an apply has succeeded.
const INSTALLING: &str = "orchestrate/installing";
/// The delete hooks of a run that went on to delete something of their release.
const DELETING: &str = "orchestrate/deleting";

/// The label of the objects that the backend writes for itself.
pub(super) const BOOKKEEPING: &str = "orchestrate/bookkeeping";
const PREFIX: &str = "orchestrate-";

pub(super) struct Record {
    pub(super) application: String,
    pub(super) namespace: String,
    pub(super) id: String,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Contents {
    /// The kinds in each namespace. A Namespace counts as inside itself, and other cluster-wide objects as in the
    /// record's own.
    pub(super) places: BTreeMap<String, BTreeSet<String>>,
    pub(super) shared_kinds: BTreeSet<String>,
    pub(super) projects: BTreeSet<String>,
    pub(super) named: BTreeSet<String>,
    /// Oldest first.
    pub(super) history: Vec<Listed>,
    pub(super) is_installing: bool,
    pub(super) deleting: BTreeSet<String>,
}

impl Contents {
    fn of(parent: &Body) -> Self {
        let set = |key| split(parent.annotation(key).unwrap_or_default(), ',');
        let (kinds, mut namespaces) = (set(KINDS), set(NAMESPACES));
        namespaces.insert(parent.meta_text("namespace").into());
        let exact = set(PLACES);
        let exact = exact.iter().filter_map(|place| place.split_once('='));
        let mut places: BTreeMap<_, _> =
            exact.map(|(namespace, kinds)| (namespace.into(), split(kinds, ' '))).collect();
        if places.is_empty() && !kinds.is_empty() {
            places.extend(namespaces.into_iter().map(|namespace| (namespace, kinds.clone())));
        }
        let history = parent.annotation(HISTORY).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let is_installing = parent.annotation(INSTALLING).is_some();
        Self {
            places,
            shared_kinds: set(SHARED_KINDS),
            projects: set(PROJECTS),
            named: set(NAMED),
            history,
            is_installing,
            deleting: set(DELETING),
        }
    }

    pub(super) fn add(&mut self, member: &Name, home: &str, is_shared: bool) {
        if projects::is_project(member) && !is_shared {
            return;
        }
        let kind = group_kind(&member.group, projects::stored_kind(member));
        self.shared_kinds.extend(is_shared.then(|| kind.clone()));
        let namespace = member.namespace.as_ref().or(projects::namespace_of(member));
        self.places.entry(namespace.map_or(home, String::as_str).into()).or_default().insert(kind);
    }

    fn kinds(&self) -> BTreeSet<&String> {
        self.places.values().flatten().collect()
    }

    fn namespaces_beside(&self, home: &str) -> Vec<&String> {
        self.places.keys().filter(|namespace| *namespace != home).collect()
    }

    /// None where it would add nothing to the kinds and namespaces.
    fn exact_places(&self, home: &str) -> Option<String> {
        let count = self.kinds().len();
        let is_full = self.places.contains_key(home) && self.places.values().all(|kinds| kinds.len() == count);
        let places = self.places.iter().map(|(namespace, kinds)| format!("{namespace}={}", joined(kinds, " ")));
        Some(joined(places, ",")).filter(|places| !is_full && (1..LONGEST_PLACES).contains(&places.len()))
    }
}

fn split(list: &str, separator: char) -> BTreeSet<String> {
    list.split(separator).filter(|entry| !entry.is_empty()).map(Into::into).collect()
}

fn joined(items: impl IntoIterator<Item = impl Into<String>>, separator: &str) -> String {
    items.into_iter().map(Into::into).collect::<Vec<_>>().join(separator)
}

/// The label by which the application `id` declares another one's object.
pub(super) fn shared_label(id: &str) -> String {
    format!("{SHARED_WITH}{}", digest(id))
}

impl Record {
    pub(super) fn new(application: &str, namespace: &str) -> Result<Self, Problem> {
        if application.len() > 200 || !is_subdomain(application) {
            let problem = Problem::error(format!("{application:?} cannot name an application on Kubernetes"));
            return Err(problem.hint("use lower-case letters, digits, `-` and `.`, as in shop-2"));
        }
        let digest = Sha256::digest(format!("{PREFIX}{application}.{namespace}.Secret."));
        let id = format!("applyset-{}-v1", URL_SAFE_NO_PAD.encode(digest));
        Ok(Self { application: application.into(), namespace: namespace.into(), id })
    }

    /// The name of the Secret and of the Lease.
    pub(super) fn name(&self) -> String {
        format!("{PREFIX}{}", self.application)
    }

    pub(super) fn at(&self) -> Collection {
        Collection::built_in("", "Secret", Some(&self.namespace))
    }

    async fn parent(&self, server: &Server) -> ApiResult<Option<Body>> {
        let Some(parent) = server.read(&self.at(), &self.name()).await? else { return Ok(None) };
        let fault = match parent.annotation(TOOLING) {
            Some(FORMAT) if parent.label(ID) == Some(&self.id) => return Ok(Some(parent)),
            Some(newer) if newer != FORMAT && newer.starts_with("orchestrate/") => {
                format!("is a record in the format {newer}, which needs a later release")
            }
            _ => "is not a record of orchestrate; choose another --name".into(),
        };
        Err(Status::new(400, "", format!("Secret/{}/{} {fault}", self.namespace, self.name())))
    }

    pub(super) async fn read(&self, server: &Server, is_namespace_missing: bool) -> ApiResult<Option<Contents>> {
        if is_namespace_missing {
            return Ok(None);
        }
        let known = lock(&server.record).clone().filter(|(id, _)| *id == self.id && !server.has_expired_reads());
        match known {
            Some((_, contents)) => Ok(contents),
            None => Ok(self.parent(server).await?.as_ref().map(Contents::of)),
        }
    }

    /// For an apply that holds the lock. Nobody else writes the record, so it is not read again until the run has waited.
    pub(super) async fn read_locked(&self, server: &Server) -> ApiResult<Option<Contents>> {
        let contents = self.parent(server).await?.as_ref().map(Contents::of);
        *lock(&server.record) = Some((self.id.clone(), contents.clone()));
        Ok(contents)
    }

    /// Returns the Secret's uid.
    pub(super) async fn write(&self, server: &Server, contents: &Contents) -> ApiResult<String> {
        let mut annotations = json!({
            TOOLING: FORMAT,
            KINDS: joined(contents.kinds(), ","),
            NAMESPACES: joined(contents.namespaces_beside(&self.namespace), ","),
            PROJECTS: joined(&contents.projects, ","),
        });
        if let Some(places) = contents.exact_places(&self.namespace) {
            annotations[PLACES] = places.into();
        }
        if !contents.shared_kinds.is_empty() {
            annotations[SHARED_KINDS] = joined(&contents.shared_kinds, ",").into();
        }
        if !contents.named.is_empty() {
            annotations[NAMED] = joined(&contents.named, ",").into();
        }
        if !contents.history.is_empty() {
            annotations[HISTORY] = json!(contents.history).to_string().into();
        }
        if contents.is_installing {
            annotations[INSTALLING] = "true".into();
        }
        if !contents.deleting.is_empty() {
            annotations[DELETING] = joined(&contents.deleting, ",").into();
        }
        let labels = json!({ID: self.id, BOOKKEEPING: "record"});
        let metadata = json!({"name": self.name(), "labels": labels, "annotations": annotations});
        // A write that fails may have taken effect.
        let known = lock(&server.record).take_if(|(id, _)| *id == self.id);
        let written = server.put(&self.at(), json!({"metadata": metadata})).await?;
        if let Some((id, _)) = known {
            *lock(&server.record) = Some((id, Some(Contents::of(&written))));
        }
        Ok(written.uid().into())
    }

    /// Makes room for `joining`, of which those named in `shared` have another owner.
    pub(super) async fn widen(
        &self,
        server: &Server,
        joining: &[&Resource],
        shared: &BTreeSet<Name>,
        is_first_run: bool,
    ) -> BackendResult<()> {
        let before = self.read(server, false).await?;
        let mut contents = before.clone().unwrap_or(Contents { is_installing: is_first_run, ..Contents::default() });
        for member in joining {
            contents.add(&member.name, &self.namespace, shared.contains(&member.name));
            contents
                .named
                .extend(views::entry(&server.catalog, &member.name).filter(|_| !shared.contains(&member.name)));
            if server.catalog.is_openshift() && member.live.is_none() {
                contents.projects.extend(projects::namespace_of(&member.name).cloned());
            }
        }
        if before.as_ref() != Some(&contents) {
            self.write(server, &contents).await?;
        }
        Ok(())
    }
}

/// Where a project's record is, if not in the usual namespace. That changes as its inputs gain or lose namespaces.
pub(super) async fn find_home(server: &Server, options: &Options, of_context: &str) -> ApiResult<Option<String>> {
    let Some((application, declared)) = &options.project else { return Ok(None) };
    let usual = options.namespace.as_deref().unwrap_or(of_context);
    let others = declared.iter().map(String::as_str).chain([of_context]).filter(|namespace| *namespace != usual);
    let places: Vec<_> = [usual].into_iter().chain(others).collect();
    if places.len() == 1 {
        return Ok(None);
    }
    server.catalog.refresh_unless_recent().await?;
    for namespace in places {
        let Ok(record) = Record::new(application, namespace) else { break };
        match record.read(server, false).await {
            Ok(Some(_)) if namespace == usual => break,
            // Otherwise it is another application of that name.
            Ok(Some(contents)) if contents.places.keys().any(|it| declared.contains(it)) => {
                return Ok(Some(namespace.into()));
            }
            Ok(_) | Err(Status { code: 400 | 403, .. }) => {}
            Err(status) => return Err(status),
        }
    }
    Ok(None)
}

/// The recorded applications, or the one with `id`: all that the user may see, else those in `namespace`.
pub(super) async fn applications(server: &Server, namespace: &str, id: Option<&str>) -> ApiResult<Vec<Application>> {
    let labels = format!("{BOOKKEEPING}=record,{}", id.map_or(ID.into(), |id| format!("{ID}={id}")));
    let filter = Filter { labels: Some(labels), ..Filter::default() };
    let parents = match server.read_all(&Collection::built_in("", "Secret", None), &filter).await {
        Err(Status { code: 403, .. }) => {
            server.read_all(&Collection::built_in("", "Secret", Some(namespace)), &filter).await
        }
        other => other,
    };
    let application = |parent: &Body| {
        let contents = Contents::of(parent);
        let (kinds, namespaces) = (contents.kinds(), contents.namespaces_beside(parent.meta_text("namespace")));
        let mut words = if kinds.is_empty() { "no members".into() } else { joined(kinds, ", ") };
        if !namespaces.is_empty() {
            words = format!("{words}; also in {}", joined(namespaces, ", "));
        }
        let name = parent.name().strip_prefix(PREFIX)?.into();
        let newest = contents.history.last().map(|listed| listed.revision.clone());
        Some(Application { name, location: parent.meta_text("namespace").into(), contents: words, newest })
    };
    Ok(parents?.iter().filter_map(application).collect())
}

/// What to say when an application that was asked for by name has no members.
pub(super) async fn elsewhere(server: &Server, record: &Record) -> Option<Problem> {
    let Record { application, namespace, .. } = record;
    let mut found = applications(server, namespace, None).await.unwrap_or_default();
    found.retain(|each| each.name == *application);
    // No error, since a delete may be repeated, and one name often serves in several namespaces.
    let problem = Problem::warning(format!("namespace {namespace} holds no record of application {application}"));
    let places: Vec<_> = found.iter().map(|each| each.location.as_str()).collect();
    match places[..] {
        _ if places.contains(&namespace.as_str()) => None,
        [] => Some(problem.hint("`orchestrate list` shows the applications")),
        _ => Some(problem.hint(format!("there is one of that name in {}; -n chooses", places.join(", ")))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_must_fit_in_an_objects_name() {
        assert!(Record::new("shop-2.eu", "a").is_ok());
        for name in ["", "Shop", "a/b", "a..b", "a-", "ä"] {
            assert!(Record::new(name, "a").is_err(), "{name}");
        }
    }
}
