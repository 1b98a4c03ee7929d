//! An application's record, as an ApplySet (KEP-3659): its members carry a label, and a Secret says which
//! kinds and namespaces to look in.
//!
//! The Secret is widened before a member is written and narrowed after one is gone, so it never says too little.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use orchestrate_core::backend::{Application, BackendResult};
use orchestrate_core::{Body, Name, Problem, Resource};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::api::{ApiResult, Collection, Filter, Status};
use super::catalog::group_kind;
use super::metadata::{Object, desired_version};
use super::projects;
use super::refusal::{Refusal, optional, patiently};
use super::server::{Server, each};
use crate::object::name_of;

pub(super) const PART_OF: &str = "applyset.kubernetes.io/part-of";
const ID: &str = "applyset.kubernetes.io/id";
const TOOLING: &str = "applyset.kubernetes.io/tooling";
/// The tool, and the version of the record's format.
const FORMAT: &str = "orchestrate/v1";
const KINDS: &str = "applyset.kubernetes.io/contains-group-kinds";
const NAMESPACES: &str = "applyset.kubernetes.io/additional-namespaces";
/// A project that was made by request cannot be labelled, so it is named.
const PROJECTS: &str = "orchestrate/projects";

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
    kinds: BTreeSet<String>,
    /// Beside the record's own.
    namespaces: BTreeSet<String>,
    projects: BTreeSet<String>,
}

impl Contents {
    fn of(parent: &Body) -> Self {
        let set = |key| {
            let entries = parent.annotation(key).unwrap_or_default().split(',');
            entries.filter(|entry| !entry.is_empty()).map(Into::into).collect()
        };
        Self { kinds: set(KINDS), namespaces: set(NAMESPACES), projects: set(PROJECTS) }
    }

    fn add(&mut self, member: &Name, home: &str) {
        if !projects::is_project(member) {
            self.kinds.insert(group_kind(&member.group, &member.kind));
        }
        self.namespaces.extend(member.namespace.clone().filter(|namespace| namespace != home));
    }
}

fn joined(set: &BTreeSet<String>, separator: &str) -> String {
    set.iter().map(String::as_str).collect::<Vec<_>>().join(separator)
}

impl Record {
    pub(super) fn new(application: &str, namespace: &str) -> Result<Self, Problem> {
        let is_word = |word: &str| {
            word.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'-'))
                && !(word.is_empty() || word.starts_with('-') || word.ends_with('-'))
        };
        if application.len() > 200 || !application.split('.').all(is_word) {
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

    fn at(&self) -> Collection {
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
        Ok(self.parent(server).await?.as_ref().map(Contents::of))
    }

    async fn write(&self, server: &Server, contents: &Contents) -> ApiResult<()> {
        let annotations = json!({
            TOOLING: FORMAT,
            KINDS: joined(&contents.kinds, ","),
            NAMESPACES: joined(&contents.namespaces, ","),
            PROJECTS: joined(&contents.projects, ","),
        });
        let labels = json!({ID: self.id, BOOKKEEPING: "record"});
        let metadata = json!({"name": self.name(), "labels": labels, "annotations": annotations});
        server.put(&self.at(), json!({"metadata": metadata})).await
    }

    pub(super) async fn widen(&self, server: &Server, joining: &[&Resource]) -> BackendResult<()> {
        let before = self.read(server, false).await?;
        let mut contents = before.clone().unwrap_or_default();
        for member in joining {
            contents.add(&member.name, &self.namespace);
            if server.catalog.is_openshift() && member.live.is_none() {
                contents.projects.extend(projects::namespace_of(&member.name).cloned());
            }
        }
        if before.as_ref() != Some(&contents) {
            self.write(server, &contents).await?;
        }
        Ok(())
    }

    pub(super) async fn members(
        &self,
        server: &Server,
        contents: &Contents,
        problems: &mut Vec<Problem>,
    ) -> ApiResult<Vec<Body>> {
        let mut places = Vec::new();
        for entry in &contents.kinds {
            let (kind, group) = entry.split_once('.').unwrap_or((entry, ""));
            if server.catalog.discovery().stale_groups.iter().any(|stale| stale == group) {
                problems.push(Problem::warning(format!("members of kind {entry} cannot be listed: its API is down")));
            }
            let Some(kind) = server.catalog.served(group, kind, None).filter(|kind| kind.stored) else { continue };
            let namespaces = contents.namespaces.iter().chain([&self.namespace]);
            places.extend(namespaces.map(|namespace| Collection::of(kind.clone(), Some(namespace))));
        }
        places.dedup();
        let (mut members, refusals) = self.search(server, &places).await?;
        // A user who has projects by request may never list Namespaces.
        let refusals = refusals.into_iter().filter(|(at, _)| !projects::is_namespace(&at.kind.group, &at.kind.kind));
        problems.extend(refusals.map(|(_, status)| Problem::warning(format!("some members may be missed: {status}"))));
        if let Some(at) = projects::collection(server, "Project") {
            for project in each(&contents.projects, |name| server.read(&at, name)).await {
                let is_unlisted = |project: &Body| !members.iter().any(|member| member.uid() == project.uid());
                let is_ours = |project: &Body| project.label(PART_OF).is_none_or(|id| id == self.id);
                let project = project?.filter(is_unlisted).filter(is_ours);
                members.extend(project);
            }
        }
        Ok(members)
    }

    /// Finds the members by their label alone, for when the record went with its namespace before they did.
    pub(super) async fn sweep(&self, server: &Server) -> ApiResult<Vec<Body>> {
        let kinds = server.catalog.stored_kinds().into_iter().filter(|kind| kind.kind != "Event");
        let places: Vec<_> = kinds.map(|kind| Collection::of(kind, None)).collect();
        Ok(self.search(server, &places).await?.0)
    }

    async fn search<'a>(
        &self,
        server: &Server,
        places: &'a [Collection],
    ) -> ApiResult<(Vec<Body>, Vec<(&'a Collection, Status)>)> {
        let filter = Filter { labels: Some(format!("{PART_OF}={}", self.id)), ..Filter::default() };
        let (mut members, mut refusals) = (Vec::new(), Vec::new());
        for (at, reply) in places.iter().zip(each(places, |at| server.read_all(at, &filter)).await) {
            match reply {
                // The label is checked again because some aggregated servers ignore selectors.
                Ok(found) => members
                    .extend(found.into_iter().filter(|it| it.may_be_ours() && it.label(PART_OF) == Some(&self.id))),
                Err(status @ Status { code: 400 | 403 | 405, .. }) => refusals.push((at, status)),
                Err(status) => return Err(status),
            }
        }
        Ok((members, refusals))
    }

    /// Lets go of what is gone or kept, and narrows the record to what remains. A teardown that leaves no
    /// member removes it.
    pub(super) async fn release(
        &self,
        server: &Server,
        released: &[&Resource],
        is_teardown: bool,
    ) -> BackendResult<()> {
        each(released, |resource| self.disown(server, resource)).await.into_iter().collect::<ApiResult<()>>()?;
        let gone_namespaces: BTreeSet<_> =
            released.iter().filter_map(|each| projects::namespace_of(&each.name)).collect();
        let before = match self.read(server, false).await {
            Err(Status { code: 403, .. }) if is_teardown => None,
            other => other?,
        };
        let Some(before) = before else { return Ok(()) };
        let projects = before.projects.iter().filter(|name| !gone_namespaces.contains(name)).cloned().collect();
        let remaining = Contents { projects, ..before.clone() };

        server.catalog.refresh().await?;
        let mut members = self.members(server, &remaining, &mut Vec::new()).await?;
        let released: BTreeSet<_> = released.iter().filter_map(|each| Some(each.live.as_ref()?.uid())).collect();
        members.retain(|member| !released.contains(member.uid()));
        let stale_groups = &server.catalog.discovery().stale_groups;
        let is_unseen =
            |kind: &String| kind.split_once('.').is_some_and(|(_, group)| stale_groups.iter().any(|it| it == group));
        if before.kinds.iter().any(is_unseen) {
            return Ok(());
        }
        if is_teardown && members.is_empty() {
            return Ok(server.discard(&self.at(), &self.name()).await?);
        }
        let mut contents = Contents { projects: remaining.projects, ..Contents::default() };
        members.iter().for_each(|member| contents.add(&name_of(member.value()), &self.namespace));
        if contents == before {
            return Ok(());
        }
        match self.write(server, &contents).await {
            // The record went with its namespace.
            Err(status) if is_teardown && matches!(status.sorted(), Refusal::Missing { .. }) => Ok(()),
            other => Ok(other?),
        }
    }

    /// Takes the label off a member that is kept.
    async fn disown(&self, server: &Server, resource: &Resource) -> ApiResult<()> {
        let is_member = resource.live.as_ref().is_some_and(|live| live.label(PART_OF) == Some(&self.id));
        if !is_member || server.journal.entry(&resource.name).is_some_and(|entry| entry.deleted.is_some()) {
            return Ok(());
        }
        let Some(at) = server.catalog.home(&resource.name, desired_version(resource)).await? else { return Ok(()) };
        let (name, patch) =
            (server.journal.real_name(&resource.name), json!({"metadata": {"labels": {PART_OF: Value::Null}}}));
        optional(patiently(|| server.api.patch(&at, &name, &patch)).await).map(drop)
    }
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
        let mut words = if contents.kinds.is_empty() { "no members".into() } else { joined(&contents.kinds, ", ") };
        if !contents.namespaces.is_empty() {
            words = format!("{words}; also in {}", joined(&contents.namespaces, ", "));
        }
        let name = parent.name().strip_prefix(PREFIX)?.into();
        Some(Application { name, location: parent.meta_text("namespace").into(), contents: words })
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
