//! Stores what an apply is about to do as a revision, and afterwards how it ended.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use futures::{StreamExt, TryStreamExt, stream};
use orchestrate_core::backend::{Backend, BackendResult, Change};
use orchestrate_core::directives::PREFIX;
use orchestrate_core::revision::{Entry, Outcome, Revision, Role};
use orchestrate_core::rules::{Lookup, Operation, Query, View};
use orchestrate_core::{Action, Directory, Intent, Name, Plan, Problem, Resource, Step, Target};
use sha2::{Digest, Sha256};

use crate::drive::{RunOptions, Summary};
use crate::recall::newest_entries;
use crate::retry::patiently;
use crate::session::{Session, Site};

const LOOKUPS_AT_ONCE: usize = 16;

/// The revision of a run.
pub(crate) struct Pending {
    revision: Revision,
    /// An input that is applied again gets a revision only if that turns out to change something, or fails.
    is_stored: bool,
}

impl Session {
    /// The targets that keep this run's revision.
    fn keepers(&self) -> impl Iterator<Item = (&Target, &Site, &dyn Backend)> {
        let sites = self.sites.iter().filter(|(_, site)| !site.input.is_empty());
        sites.filter_map(|(target, site)| Some((target, site, site.backend.as_deref()?)))
    }

    /// None for a run that is no apply of a named application.
    pub(crate) async fn open_revision(&self, plan: &Plan, options: &RunOptions) -> Result<Option<Pending>, Problem> {
        if self.scope.operation != Operation::Apply || self.keepers().next().is_none() {
            return Ok(None);
        }
        let newest = || self.keepers().map(|(_, site, _)| site.revisions.last());
        let revision = Revision {
            number: newest().flatten().map(|newest| newest.number).max().unwrap_or(0) + 1,
            outcome: Outcome::Unfinished,
            time: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            user: options.user.clone(),
            digest: self.digest(self.keepers().flat_map(|(_, site, _)| &site.input), |resource| {
                resource.desired.as_ref().map(|body| body.json().clone())
            }),
            is_written: false,
            restores: self.scope.recalled.as_ref().and_then(|recalled| recalled.restores),
            also_on: Vec::new(),
        };
        let is_repeated = |(target, site, _): (&Target, &Site, &dyn Backend)| {
            let Some(newest) = site.revisions.last() else { return false };
            let has_ended = newest.outcome == Outcome::Ready
                || (options.no_wait && newest.outcome == Outcome::Unfinished && newest.is_written);
            has_ended && newest.digest == self.as_seen_from(target, &revision).digest
        };
        let exists = |step: &Step| step.resource.as_ref().is_some_and(|resource| resource.live.is_some());
        let is_stored = !self.keepers().all(is_repeated)
            || self.keepers().any(|(_, site, _)| site.is_first_run)
            || plan.steps.iter().any(|step| step.action == Action::Delete && !step.is_hook && exists(step));
        if is_stored {
            self.store_revision(plan, &revision).await?;
        }
        Ok(Some(Pending { revision, is_stored }))
    }

    /// Returns the revision, if the run has one after all.
    pub(crate) async fn close_revision(
        &self,
        Pending { mut revision, is_stored }: Pending,
        plan: &Plan,
        options: &RunOptions,
        summary: &Summary,
    ) -> Result<Option<Revision>, Problem> {
        let mut writes = plan.steps.iter().zip(&summary.changes).filter(|(step, _)| step.action == Action::Apply);
        let has_changed =
            writes.clone().any(|(step, change)| !step.is_hook && change.is_some_and(|it| it != Change::Unchanged));
        revision.is_written = writes.all(|(_, change)| change.is_some());
        revision.outcome = match summary.succeeded() {
            true if !options.no_wait => Outcome::Ready,
            false if !summary.was_interrupted => Outcome::Failed,
            _ => Outcome::Unfinished,
        };
        if !is_stored {
            if !has_changed && revision.outcome != Outcome::Failed {
                return Ok(None);
            }
            self.store_revision(plan, &revision).await?;
        }
        let ends_install = summary.succeeded() && self.scope.only.is_empty();
        for (target, _, backend) in self.keepers() {
            let (Some(revisions), revision) = (backend.revisions(), self.as_seen_from(target, &revision)) else {
                continue;
            };
            let concluded = patiently(|| revisions.conclude(&revision, ends_install)).await;
            concluded.map_err(|error| unrecorded(backend, &revision, &error))?;
        }
        Ok(Some(revision))
    }

    async fn store_revision(&self, plan: &Plan, revision: &Revision) -> Result<(), Problem> {
        for (target, site, backend) in self.keepers() {
            let Some(revisions) = backend.revisions() else { continue };
            let revision = self.as_seen_from(target, revision);
            let stored = async {
                let entries = self.entries(plan, target, site, backend, revision.number).await?;
                patiently(|| revisions.store(&revision, &entries)).await
            };
            stored.await.map_err(|error| unrecorded(backend, &revision, &error))?;
        }
        Ok(())
    }

    fn as_seen_from(&self, own: &Target, revision: &Revision) -> Revision {
        let others = self.keepers().filter(|(target, ..)| *target != own);
        let also_on = others.map(|(target, _, backend)| (target.provider.into(), backend.describe())).collect();
        let site = &self.sites[own];
        let digest = match site.backend.as_ref().and_then(|backend| backend.revisions()) {
            // A digest lets whoever knows the rest of the input try passwords against it.
            Some(store) if !store.is_private() => {
                self.digest(site.input.iter(), |resource| View::of(resource, &self.secrets).desired)
            }
            _ => revision.digest.clone(),
        };
        Revision { also_on, digest, ..revision.clone() }
    }

    /// It does not depend on the order or the names of files.
    fn digest<'a>(
        &self,
        input: impl Iterator<Item = &'a Resource>,
        body: impl Fn(&Resource) -> Option<Arc<str>>,
    ) -> String {
        let of = |resource: &Resource| {
            let described = format!("{:?}{:?}{:?}", resource.name, resource.annotations, resource.intent);
            Sha256::new().chain_update(described).chain_update(&*body(resource).unwrap_or_default()).finalize()
        };
        let mut parts: Vec<_> = input.map(of).collect();
        parts.sort_unstable();
        let whole = parts.iter().fold(Sha256::new_with_prefix(self.scope.only.join("\n")), Digest::chain_update);
        format!("{:x}", whole.finalize())[..32].into()
    }

    /// The whole application as the run means to leave it: the input, and the members that stay beside it.
    async fn entries(
        &self,
        plan: &Plan,
        target: &Target,
        site: &Site,
        backend: &dyn Backend,
        number: u64,
    ) -> BackendResult<Vec<Entry>> {
        let application = self.scope.application.as_deref().unwrap_or_default();
        let earlier = newest_entries(backend, application, &site.revisions).await?.unwrap_or_default();
        let since: HashMap<_, _> = earlier.iter().map(|entry| (entry.resource.name.clone(), entry.since)).collect();
        let mut steps = HashMap::<_, Vec<_>>::new();
        for step in &plan.steps {
            let resource = step.resource.as_deref().filter(|resource| resource.target == *target);
            resource.into_iter().for_each(|resource| steps.entry(&resource.name).or_default().push(step));
        }

        let mut project_keys = self.project_keys(&site.input);
        let mut entries = Vec::new();
        for (index, resource) in site.input.iter().enumerate() {
            let mut named = steps.get(&resource.name).into_iter().flatten();
            let step = named.find(|step| step.resource.as_ref().is_some_and(|it| it.desired == resource.desired));
            let role = match step {
                None if !self.scope.only.is_empty() => continue,
                _ if resource.intent != Intent::Present => Role::Leaving,
                None => Role::Skipped,
                Some(step) if step.is_hook => Role::Hook,
                Some(_) => Role::Declared,
            };
            let since = resource.live.as_ref().map_or(number, |_| since.get(&resource.name).copied().unwrap_or(0));
            entries.push(entry(resource.clone(), role, since, project_keys.remove(&index).unwrap_or_default()));
        }

        let taken: HashSet<_> = entries.iter().map(|entry| entry.resource.name.clone()).collect();
        let declared: HashSet<_> = site.input.iter().map(|resource| &resource.name).collect();
        let (left_out, dropped): (Vec<_>, Vec<_>) = (earlier.into_iter())
            .filter(|entry| !taken.contains(&entry.resource.name))
            .partition(|entry| declared.contains(&entry.resource.name));
        entries.extend(left_out);
        let fates: Vec<_> = dropped.iter().map(|it| fate(backend, it, steps.get(&it.resource.name))).collect();
        let fates: Vec<_> = stream::iter(fates).buffered(LOOKUPS_AT_ONCE).try_collect().await?;
        let staying = dropped.into_iter().zip(fates);
        entries.extend(staying.filter_map(|(it, role)| Some(entry(it.resource, role?, it.since, it.project_keys))));
        Ok(entries)
    }

    /// By position in `input`.
    fn project_keys(&self, input: &[Resource]) -> BTreeMap<usize, Vec<String>> {
        let mut found = BTreeMap::<_, Vec<_>>::new();
        if !self.scope.overrides.is_empty() {
            let directory = Directory::new(input);
            for (id, keys) in &self.scope.overrides {
                for index in directory.named(id, None) {
                    found.entry(index).or_default().extend(keys.keys().map(|key| format!("{PREFIX}{key}")));
                }
            }
        }
        found
    }
}

fn entry(resource: Resource, role: Role, since: u64, project_keys: Vec<String>) -> Entry {
    let desired = resource.desired.filter(|_| role != Role::Leaving);
    Entry { resource: Resource { desired, live: None, origin: None, ..resource }, role, since, project_keys }
}

/// What a resource is to the new revision, whose input no longer has it. None once it is no member.
async fn fate(backend: &dyn Backend, entry: &Entry, steps: Option<&Vec<&Step>>) -> BackendResult<Option<Role>> {
    // A hook that was dropped must not run again in a rollback.
    let staying = if entry.role == Role::Declared { Role::Carried } else { entry.role };
    let staying = Some(staying).filter(|role| !matches!(role, Role::Hook | Role::Skipped));
    match steps.and_then(|steps| steps.first()) {
        Some(step) if step.action == Action::Delete => Ok(Some(Role::Leaving)),
        Some(step) if step.action == Action::Keep => Ok(staying.filter(|_| step.stays_member)),
        _ if staying.is_none() => Ok(None),
        _ => {
            let Name { group, kind, namespace, name } = entry.resource.name.clone();
            let query = Query { group, kind, namespace, name: Some(name), ..Query::default() };
            let found = patiently(|| backend.lookup(&query)).await?;
            Ok(staying.filter(|_| !matches!(found, Lookup::NotFound)))
        }
    }
}

fn unrecorded(backend: &dyn Backend, revision: &Revision, error: &impl std::fmt::Display) -> Problem {
    Problem::error(format!("cannot record revision {} on {}: {error}", revision.number, backend.describe()))
}
