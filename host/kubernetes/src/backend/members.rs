//! Finds an application's members by its record, and lets go of them.

use std::collections::BTreeSet;

use orchestrate_core::backend::{BackendError, BackendResult};
use orchestrate_core::revision::Bequest;
use orchestrate_core::{Body, Name, Resource};
use serde_json::{Value, json};

use super::api::{ApiResult, Collection, Filter, Status};
use super::cluster::RunState;
use super::history::Listed;
use super::metadata::{Object, desired_version};
use super::ownership::sharers;
use super::record::{Contents, PART_OF, Record, shared_label};
use super::refusal::RefusalKind;
use super::server::{Server, each};
use super::teardown::Teardown;
use super::{bequests, projects, views};
use crate::object::name_of;

#[derive(Default)]
pub(super) struct Members {
    /// Those that it owns, and those that it declares beside their owner.
    pub(super) found: Vec<Body>,
    /// The lists that the server refused, in its words.
    pub(super) refusals: Vec<String>,
    /// The groups that may hold members, and whose API is down.
    pub(super) groups_down: BTreeSet<String>,
    /// Namespaces may not be listed. Few users may, so they are read by name.
    lacks_namespaces: bool,
}

impl Members {
    /// Why there may be more than were found.
    pub(super) fn gap(&self) -> Option<String> {
        let down = self.groups_down.first().map(|group| format!("the API of {group} is down"));
        self.refusals.first().cloned().or(down)
    }
}

impl Record {
    pub(super) async fn members(&self, server: &Server, contents: &Contents) -> ApiResult<Members> {
        let (mut members, mut searches, mut namespaces) = (Members::default(), BTreeSet::new(), BTreeSet::new());
        let served = |entry: &str| {
            let (kind, group) = entry.split_once('.').unwrap_or((entry, ""));
            server.catalog.served(group, kind, None).filter(|kind| kind.stored)
        };
        if contents.places.values().flatten().any(|entry| served(entry).is_none()) {
            server.catalog.refresh().await?;
        }
        let discovery = server.catalog.discovery();
        for (namespace, kinds) in &contents.places {
            for entry in kinds {
                let group = entry.split_once('.').unwrap_or_default().1;
                let Some(kind) = served(entry) else {
                    members.groups_down.extend(discovery.stale_groups.iter().find(|stale| *stale == group).cloned());
                    continue;
                };
                let at = Collection::of(kind, Some(namespace));
                if projects::is_namespace(group, &at.kind.kind) {
                    namespaces.insert(namespace.as_str());
                }
                searches.extend(contents.shared_kinds.contains(entry).then(|| (at.clone(), shared_label(&self.id))));
                searches.insert((at, PART_OF.to_owned()));
            }
        }
        self.search(server, &searches, &mut members).await?;
        if members.lacks_namespaces {
            self.read_namespaces(server, namespaces, &mut members).await?;
        }
        if let Some(at) = projects::collection(server, "Project") {
            for project in each(&contents.projects, |name| server.read(&at, name)).await {
                let is_unlisted = |project: &Body| !members.found.iter().any(|member| member.uid() == project.uid());
                let is_ours = |project: &Body| project.label(PART_OF).is_none_or(|id| id == self.id);
                let project = project?.filter(is_unlisted).filter(is_ours);
                members.found.extend(project);
            }
        }
        let named: Vec<_> = contents.named.iter().filter_map(|entry| views::locate(&server.catalog, entry)).collect();
        let mut found: BTreeSet<_> = members.found.iter().map(|member| name_of(member.value())).collect();
        for reply in each(&named, |(at, name)| server.read(at, name)).await {
            // One that takes labels is a member only by its label.
            let is_member = |view: &Body| view.managers().is_empty() && found.insert(name_of(view.value()));
            match reply {
                Ok(view) => members.found.extend(view.filter(is_member)),
                Err(Status { code: 403, message, .. }) => members.refusals.push(message),
                Err(status) => return Err(status),
            }
        }
        Ok(members)
    }

    async fn read_namespaces(&self, server: &Server, names: BTreeSet<&str>, members: &mut Members) -> ApiResult<()> {
        let at = Collection::built_in("", "Namespace", None);
        for reply in each(names, |name| server.read(&at, name)).await {
            match reply {
                Ok(namespace) => members.found.extend(namespace.filter(|it| self.disowning(it).is_some())),
                Err(Status { code: 403, message, .. }) => members.refusals.push(message),
                Err(status) => return Err(status),
            }
        }
        Ok(())
    }

    /// Finds the members by their labels alone, for when the record went with its namespace before they did.
    pub(super) async fn sweep(&self, server: &Server) -> ApiResult<Members> {
        let kinds = server.catalog.stored_kinds().into_iter().filter(|kind| kind.kind != "Event");
        let labels = [PART_OF.to_owned(), shared_label(&self.id)];
        let searches = kinds.flat_map(|kind| labels.clone().map(|label| (Collection::of(kind.clone(), None), label)));
        let mut members = Members::default();
        self.search(server, &searches.collect(), &mut members).await?;
        // Most users may not look everywhere, and with no record nothing says that a member is there.
        Ok(Members { found: members.found, ..Members::default() })
    }

    /// Adds the objects of each place on which its label has this application's id.
    async fn search(
        &self,
        server: &Server,
        searches: &BTreeSet<(Collection, String)>,
        members: &mut Members,
    ) -> ApiResult<()> {
        let lists = each(searches, |(at, label)| async move {
            server.read_all(at, &Filter { labels: Some(format!("{label}={}", self.id)), ..Filter::default() }).await
        });
        for ((at, label), reply) in searches.iter().zip(lists.await) {
            let is_namespace = projects::is_namespace(&at.kind.group, &at.kind.kind);
            match reply {
                // The label is checked again because some aggregated servers ignore selectors.
                Ok(found) => members
                    .found
                    .extend(found.into_iter().filter(|it| it.may_be_ours() && it.label(label) == Some(&self.id))),
                Err(Status { code: 403, .. }) if is_namespace => members.lacks_namespaces = true,
                Err(status @ Status { code: 400 | 403 | 405, .. }) => members.refusals.push(status.message),
                Err(status) => return Err(status),
            }
        }
        Ok(())
    }

    /// Lets go of what is gone or kept, and narrows the record to what remains. A teardown that leaves no
    /// member removes it, unless hooks hold it. What the run has applied, `joined`, stays in it even if a list does not show it yet.
    pub(super) async fn release(
        &self,
        server: &Server,
        released: &[&Resource],
        joined: &Contents,
        run: &RunState,
        teardown: &Teardown,
    ) -> BackendResult<()> {
        let is_teardown = run.is_teardown;
        let is_deleted = |name| server.journal.entry(name).is_some_and(|entry| entry.deleted.is_some());
        let kept = released.iter().filter(|each| !is_deleted(&each.name));
        let kept = kept.filter(|each| each.live.as_ref().is_some_and(|live| self.disowning(live).is_some()));
        let before = match self.read(server, false).await {
            Err(Status { code: 403, .. }) if is_teardown => None,
            other => other?,
        };
        let bequest = self.bequest(before.as_ref().map_or(&run.history, |it| &it.history));
        let replies = each(kept, |each| self.disown(server, &each.name, desired_version(each), bequest.as_ref())).await;
        replies.into_iter().collect::<ApiResult<()>>()?;

        let gone_namespaces: BTreeSet<_> =
            released.iter().filter_map(|each| projects::namespace_of(&each.name)).collect();
        // The record went with its namespace, and what it stored in others must not outlive it.
        let Some(before) = before else { return Ok(self.discard_revisions(server, &run.history).await?) };
        let projects = before.projects.iter().filter(|name| !gone_namespaces.contains(name)).cloned().collect();
        let mut remaining = Contents { projects, ..before.clone() };
        // The right to list in a namespace goes with it. Cluster-wide kinds count under the record's own.
        let emptied =
            released.iter().filter(|each| is_deleted(&each.name)).filter_map(|each| projects::namespace_of(&each.name));
        emptied.filter(|name| **name != self.namespace).for_each(|name| drop(remaining.places.remove(name)));

        let left: BTreeSet<_> = released.iter().filter_map(|each| views::entry(&server.catalog, &each.name)).collect();
        let is_in_place = |entry: &String| {
            entry.split('/').nth(1).is_none_or(|it| it.is_empty() || remaining.places.contains_key(it))
        };
        remaining.named.retain(|entry| !left.contains(entry) && is_in_place(entry));

        let mut declared = Contents::default();
        let gone: BTreeSet<_> = released.iter().map(|each| &each.name).collect();
        let staying = run.surveyed.iter().filter(|name| !is_teardown && !gone.contains(name));
        staying.for_each(|name| declared.add(name, &self.namespace, false));
        let narrowed_to = |occupied: &Contents| {
            let shared_kinds = &joined.shared_kinds | &occupied.shared_kinds;
            let mut contents = Contents { places: joined.places.clone(), shared_kinds, ..remaining.clone() };
            // A hook's kind stays between its runs, or the next run that changes nothing would write the record.
            let of_hooks = declared.places.iter().filter_map(|(at, kinds)| Some((at, before.places.get(at)? & kinds)));
            for (namespace, kinds) in occupied.places.iter().map(|(at, kinds)| (at, kinds.clone())).chain(of_hooks) {
                if !kinds.is_empty() {
                    contents.places.entry(namespace.clone()).or_default().extend(kinds);
                }
            }
            contents
        };
        if !is_teardown && released.is_empty() && run.occupied.as_ref().is_some_and(|it| narrowed_to(it) == before) {
            return Ok(());
        }

        server.catalog.refresh().await?;
        let mut members = self.members(server, &remaining).await?;
        if members.gap().is_some() {
            return Ok(());
        }
        let released: BTreeSet<_> = released.iter().filter_map(|each| Some(each.live.as_ref()?.identity())).collect();
        members.found.retain(|member| !released.contains(&member.identity()));
        if is_teardown && members.found.is_empty() && !teardown.holds(&before) {
            return Ok(self.discard(server, &before).await?);
        }
        let contents = narrowed_to(&self.occupied_by(&members.found));
        if contents == before {
            return Ok(());
        }
        match self.write(server, &contents).await {
            // The record went with its namespace.
            Err(status) if is_teardown && matches!(status.sorted(), RefusalKind::Missing { .. }) => Ok(()),
            other => Ok(other.map(drop)?),
        }
    }

    pub(super) fn occupied_by(&self, members: &[Body]) -> Contents {
        let (mut contents, shared) = (Contents::default(), shared_label(&self.id));
        members.iter().for_each(|it| contents.add(&name_of(it.value()), &self.namespace, it.label(&shared).is_some()));
        contents
    }

    pub(super) async fn discard(&self, server: &Server, contents: &Contents) -> ApiResult<()> {
        self.discard_revisions(server, &contents.history).await?;
        server.discard(&self.at(), &self.name()).await
    }

    /// Lets go of every member and then drops the record, so that a run which is killed can be repeated.
    pub(super) async fn forget(&self, server: &Server) -> BackendResult<Option<usize>> {
        let Some(contents) = self.read(server, false).await? else { return Ok(None) };
        let members = self.members(server, &contents).await?;
        if let Some(gap) = members.gap() {
            return Err(BackendError::fatal(format!("some members cannot be listed: {gap}")));
        }
        let names: Vec<_> = members.found.iter().map(|member| name_of(member.value())).collect();
        let bequest = self.bequest(&contents.history);
        each(&names, |name| self.disown(server, name, None, bequest.as_ref()))
            .await
            .into_iter()
            .collect::<ApiResult<()>>()?;
        self.discard(server, &contents).await?;
        Ok(Some(names.len()))
    }

    fn bequest(&self, history: &[Listed]) -> Option<Bequest> {
        Bequest::of(&self.application, &history.last()?.revision)
    }

    async fn disown(
        &self,
        server: &Server,
        name: &Name,
        version: Option<&str>,
        bequest: Option<&Bequest>,
    ) -> ApiResult<()> {
        let Some(at) = server.catalog.home(name, version).await? else { return Ok(()) };
        let change = |live: &Body| {
            let mut metadata = json!({"labels": self.disowning(live)?});
            let is_shared = sharers(live).chain(live.label(PART_OF)).any(|id| id != self.id);
            if let Some(bequest) = bequest.filter(|_| is_shared) {
                metadata["annotations"] = bequests::adding(live, bequest);
            }
            Some(metadata)
        };
        server.amend(&at, &server.journal.real_name(name), change).await.map(drop)
    }

    /// The change of labels that takes an object out of the application, and hands it to one that declares it too.
    fn disowning(&self, live: &Body) -> Option<Value> {
        let (own_share, mut labels) = (shared_label(&self.id), Value::Null);
        if live.label(&own_share).is_some() {
            labels[&own_share] = Value::Null;
        }
        if live.label(PART_OF) == Some(&self.id) {
            let heir = sharers(live).find(|id| *id != self.id);
            labels[PART_OF] = json!(heir);
            heir.into_iter().for_each(|id| labels[shared_label(id)] = Value::Null);
        }
        (!labels.is_null()).then_some(labels)
    }
}
