//! One run's rules, targets and backends.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use futures::future::join_all;
use orchestrate_core::backend::{Backend, Connectors, Owner, Request, Survey};
use orchestrate_core::directives::{self, Directives};
use orchestrate_core::observed::{Observed, Saved};
use orchestrate_core::revision::{Bequest, Revision};
use orchestrate_core::rules::{Context, Operation};
use orchestrate_core::{Directory, Intent, Name, Problem, Resource, Secrets, Target, assign_ids, merge_duplicates};
use tokio::time::Instant;

use crate::guards::{Objection, OnRefusal};
use crate::leaving::Leaving;
use crate::recall::Recalled;
use crate::records::{lock, unlock};
use crate::retry::patiently;
use crate::ruleset::{Ruleset, suggestion};
use crate::slips::Unprovided;
use crate::waivers::Waivers;

/// What a run is about.
#[derive(Clone, Debug)]
pub struct Scope {
    pub operation: Operation,
    pub application: Option<String>,
    pub prune: bool,
    /// Take resources over from other applications and tools.
    pub adopt: bool,
    /// Delete and create again what cannot be updated in place.
    pub recreate: bool,
    /// The plan is going to be run, so the application is locked before anything is read.
    pub locks: bool,
    /// The plan is only shown, so every write is tried in a dry run, and a refused one does not fail the planning.
    pub previews: bool,
    /// Ids. Where there are any, the plan holds only these and what they need.
    pub only: Vec<String>,
    pub keep_order: bool,
    /// The user's own keys for single resources, by id and without the `orchestrate/` prefix.
    pub overrides: BTreeMap<String, BTreeMap<String, String>>,
    /// Targets to open even if no resource is on them.
    pub targets: Vec<Target>,
    /// The resources come from the application's revisions.
    pub recalled: Option<Recalled>,
    /// What exists at the start. With no backend it answers in place of one, and a simulator has been given it.
    pub observed: Option<Arc<Observed>>,
    /// The time at which the run starts, where that is not the present.
    pub start: Option<SystemTime>,
    pub on_refusal: OnRefusal,
    /// Plugins and rules that guard the application, and that the user does without.
    pub dropped_guards: Vec<String>,
    /// The rules whose guards the run's revision names, where a rehearsal stands for a run that had other rules.
    pub recorded_rules: Option<Arc<Ruleset>>,
    /// Planning notes the edges whose keys nothing provides.
    pub explains: bool,
}

impl Scope {
    pub fn new(operation: Operation) -> Self {
        let (application, prune, adopt, recreate, locks, only, keep_order, overrides, targets) = Default::default();
        let (recalled, previews, observed, start, on_refusal, dropped_guards, explains) = Default::default();
        Self {
            operation,
            application,
            prune,
            adopt,
            recreate,
            locks,
            only,
            keep_order,
            overrides,
            targets,
            recalled,
            previews,
            observed,
            start,
            on_refusal,
            dropped_guards,
            recorded_rules: None,
            explains,
        }
    }
}

pub struct Session {
    pub(crate) rules: Arc<Ruleset>,
    /// Those of the rules, under the ids of this run.
    pub(crate) waivers: Waivers,
    pub(crate) secrets: Secrets,
    pub(crate) scope: Scope,
    pub(crate) sites: BTreeMap<Target, Site>,
    /// What was surveyed, until planning takes it.
    pub(crate) resources: Vec<Resource>,
    pub(crate) warnings: Vec<Problem>,
    pub(crate) dry_runs: crate::planning::DryRuns,
    pub(crate) leaving: Leaving,
    pub(crate) objections: Mutex<Vec<Objection>>,
    pub(crate) unprovided: Vec<Unprovided>,
    /// When it was opened, by the calendar and on the run's own clock.
    opened: (SystemTime, Instant),
}

/// One target.
pub(crate) struct Site {
    /// None when offline.
    pub backend: Option<Arc<dyn Backend>>,
    /// What stands in for the backend when offline.
    pub saved: Option<Arc<Saved>>,
    /// One for each plugin.
    pub contexts: Vec<Context>,
    /// Why some of the application's members could not be listed.
    pub unlisted: Option<String>,
    pub is_first_run: bool,
    pub revisions: Vec<Revision>,
    pub owners: Vec<Owner>,
    pub bequests: Vec<(Name, Bequest)>,
    /// What the run's revision is made from, hooks of other occasions included. Empty where it has none.
    pub input: Vec<Resource>,
}

impl Session {
    fn new(rules: Arc<Ruleset>, secrets: Secrets, scope: Scope, resources: Vec<Resource>) -> Self {
        let (waivers, sites, warnings, dry_runs, leaving, objections, unprovided) = Default::default();
        let opened = (scope.start.unwrap_or_else(SystemTime::now), Instant::now());
        Self {
            rules,
            waivers,
            secrets,
            scope,
            sites,
            resources,
            warnings,
            dry_runs,
            leaving,
            objections,
            unprovided,
            opened,
        }
    }

    /// It is virtual in a simulation.
    pub(crate) fn now(&self) -> SystemTime {
        self.opened.0 + self.opened.1.elapsed()
    }

    /// Checks the resources and, given connectors, reads their live state. It changes nothing.
    /// With [`Scope::locks`], call [`Self::unlock`] unless the session is run.
    pub async fn open(
        rules: Arc<Ruleset>,
        secrets: Secrets,
        scope: Scope,
        resources: Vec<Resource>,
        connectors: Option<&Connectors>,
    ) -> Result<Self, Vec<Problem>> {
        let mut session = Self::new(rules, secrets, scope, resources);
        let mut problems = Self::check_input(&mut session.resources, &session.scope);
        // A key may also be for a member that only the survey finds.
        problems.extend(
            unmatched_overrides(&session.resources, &session.scope).into_iter().filter(|_| connectors.is_none()),
        );
        session.note_ids();
        session.sort_out(problems)?;
        match connectors {
            Some(connectors) => session.survey(connectors).await?,
            None => session.add_offline_sites(),
        }
        Ok(session)
    }

    /// Merges duplicates, gives ids and intents, and returns what is wrong with the `orchestrate/` annotations.
    pub fn check_input(resources: &mut Vec<Resource>, scope: &Scope) -> Vec<Problem> {
        let mut problems = merge_duplicates(resources);
        assign_ids(resources);
        override_annotations(resources, scope);
        for resource in resources {
            if Directives::of(resource, &mut problems).absent || scope.operation == Operation::Delete {
                resource.intent = Intent::Absent;
            }
        }
        problems
    }

    /// [`Self::check_input`] for those who need ids and intents before a session is opened, which finds the warnings again.
    pub fn checked(mut resources: Vec<Resource>, scope: &Scope) -> Result<Vec<Resource>, Vec<Problem>> {
        let problems = Self::check_input(&mut resources, scope);
        if problems.iter().any(Problem::is_error) { Err(problems) } else { Ok(resources) }
    }

    /// A session for judging saved objects, which may well share names.
    pub fn of_saved(rules: Arc<Ruleset>, secrets: Secrets, scope: Scope, resources: Vec<Resource>) -> Self {
        let mut session = Self::new(rules, secrets, scope, resources);
        override_annotations(&mut session.resources, &session.scope);
        session.add_offline_sites();
        session.note_ids();
        session
    }

    /// Lets other runs in again. A lock that stays behind expires, so a failure is only a warning.
    pub async fn unlock(&self) -> Vec<Problem> {
        join_all(self.backends().map(|(_, backend)| unlock(&**backend))).await.into_iter().flatten().collect()
    }

    /// The warnings so far.
    pub fn take_warnings(&mut self) -> Vec<Problem> {
        std::mem::take(&mut self.warnings)
    }

    /// The clusters and models, as the backends name them.
    pub fn destinations(&self) -> Vec<String> {
        self.backends().map(|(_, backend)| backend.describe()).collect()
    }

    /// A problem for each target on which the run cannot remove, or look at, all that it should.
    pub fn unlisted(&self) -> Vec<Problem> {
        let recalled = self.scope.recalled.as_ref();
        let problem = |(target, site): (&Target, &Site)| {
            let reason = site.unlisted.as_ref()?;
            let so = |consequence| format!("some members cannot be listed, so {consequence}: {reason}");
            Some(match self.scope.operation {
                Operation::Observe
                    if recalled.is_some_and(|it| !it.has_other_members && !it.unknown.contains(target)) =>
                {
                    Problem::warning(so("only what the newest revision applied is looked at"))
                }
                Operation::Observe => Problem::error(so("not all are looked at")),
                _ if recalled.is_some_and(|it| it.restores.is_some() && it.prunable.is_empty()) => return None,
                _ => Problem::error(so("none is removed")),
            })
        };
        self.sites.iter().filter_map(problem).collect()
    }

    pub(crate) fn backends(&self) -> impl Iterator<Item = (&Target, &Arc<dyn Backend>)> {
        self.sites.iter().filter_map(|(target, site)| Some((target, site.backend.as_ref()?)))
    }

    /// Keeps the warnings among `problems`, and fails with all problems so far if any is an error.
    pub(crate) fn sort_out(&mut self, problems: Vec<Problem>) -> Result<(), Vec<Problem>> {
        let has_errors = problems.iter().any(Problem::is_error);
        self.warnings.extend(problems);
        if has_errors { Err(self.take_warnings()) } else { Ok(()) }
    }

    fn targets(&self) -> Vec<Target> {
        let mut targets = self.scope.targets.clone();
        for resource in &self.resources {
            if !targets.contains(&resource.target) {
                targets.push(resource.target.clone());
            }
        }
        targets
    }

    fn add_offline_sites(&mut self) {
        for target in self.targets() {
            let saved = self.scope.observed.as_ref().and_then(|observed| observed.on(&target));
            let survey = match &saved {
                Some(saved) => self.survey_saved(&target, saved),
                None => Survey { first_run: true, ..Survey::default() },
            };
            self.add_site(target, None, saved, &survey);
        }
    }

    /// Gives the target's resources their saved bodies and keep marks.
    fn survey_saved(&mut self, target: &Target, saved: &Saved) -> Survey {
        let mut own: Vec<_> = self.resources.iter_mut().filter(|it| it.target == *target).collect();
        for resource in own.iter_mut().filter(|it| it.live.is_none()) {
            let Some(found) = saved.counterpart(resource) else { continue };
            resource.live = found.live.clone();
            if let Some(mark) = found.annotations.get(directives::KEEP).filter(|mark| directives::says_keep(mark)) {
                resource.annotations.entry(directives::KEEP.into()).or_insert_with(|| mark.clone());
            }
        }
        // A namespace may well be there before what goes into it.
        let has_namespaces = own.iter().any(|it| it.name.namespace.is_some());
        let is_installed = own.iter().any(|it| it.live.is_some() && it.name.namespace.is_some() == has_namespaces);
        Survey { first_run: !is_installed, facts: saved.facts(), ..Survey::default() }
    }

    fn add_site(
        &mut self,
        target: Target,
        backend: Option<Arc<dyn Backend>>,
        saved: Option<Arc<Saved>>,
        survey: &Survey,
    ) {
        let facts = Arc::<str>::from(serde_json::Value::from(survey.facts.clone()).to_string());
        let contexts = self.rules.plugins.iter().map(|configured| Context {
            operation: self.scope.operation,
            target: target.name.to_string(),
            application: self.scope.application.clone(),
            offline: backend.is_none() && saved.is_none(),
            first_run: survey.first_run,
            settings: configured.settings.clone(),
            facts: facts.clone(),
            disabled_rules: configured.disabled.clone(),
            now: self.opened.0,
        });
        let contexts = contexts.collect();
        let (unlisted, is_first_run, revisions) = (survey.unlisted.clone(), survey.first_run, survey.revisions.clone());
        let (owners, bequests, input) = (survey.owners.clone(), survey.bequests.clone(), Vec::new());
        self.sites.insert(
            target,
            Site { backend, saved, contexts, unlisted, is_first_run, revisions, owners, bequests, input },
        );
    }

    async fn survey(&mut self, connectors: &Connectors) -> Result<(), Vec<Problem>> {
        let targets = self.targets();
        let mut by_target = HashMap::<_, Vec<_>>::new();
        for resource in std::mem::take(&mut self.resources) {
            by_target.entry(resource.target.clone()).or_default().push(resource);
        }
        let Scope { operation, application, prune, adopt, locks, .. } = self.scope.clone();
        let has_revision = operation == Operation::Apply && application.is_some() && locks;
        let has_files = !by_target.is_empty() && self.scope.recalled.is_none();
        let (is_recalled, is_partial) = (self.scope.recalled.is_some(), !self.scope.only.is_empty());
        let request = &Request { operation, application, prune, adopt, is_recalled, is_partial };
        // A target that an apply has nothing for is there to be waited on, and must never look emptied.
        let bystander = &Request::new(operation);
        let surveys = join_all(targets.iter().map(|target| {
            let resources = by_target.remove(target).unwrap_or_default();
            let is_bystander = operation == Operation::Apply && resources.is_empty();
            let request = if is_bystander { bystander } else { request };
            async move {
                let missing = || Problem::error(format!("there is no backend for {}", target.provider));
                let backend = connectors.get(target.provider).ok_or_else(missing)?.connect(&target.name).await?;
                if locks && !is_bystander {
                    lock(&*backend, request.application.as_deref()).await?;
                }
                match patiently(|| backend.survey(resources.clone(), request)).await {
                    Ok(survey) => Ok((backend, survey, resources)),
                    Err(error) => {
                        unlock(&*backend).await;
                        Err(Problem::error(format!("cannot read {}: {error}", backend.describe())))
                    }
                }
            }
        }));
        let mut problems = Vec::new();
        for (target, surveyed) in targets.iter().zip(surveys.await) {
            match surveyed {
                Ok((backend, survey, given)) => {
                    problems.extend(self.check_unmoved(target, &survey).filter(|_| locks));
                    self.add_site(target.clone(), Some(backend), None, &survey);
                    if has_revision && let Some(site) = self.sites.get_mut(target) {
                        site.input = given.iter().zip(&survey.resources).map(as_declared).collect();
                    }
                    self.resources.extend(survey.resources);
                    problems.extend(survey.problems);
                }
                Err(problem) => problems.push(problem),
            }
        }
        // The backends may have corrected names, and added what is to be pruned.
        problems.extend(merge_duplicates(&mut self.resources));
        assign_ids(&mut self.resources);
        self.note_ids();
        self.add_recalled_annotations();
        override_annotations(&mut self.resources, &self.scope);
        problems.extend(unmatched_overrides(&self.resources, &self.scope).into_iter().filter(|_| has_files));
        if problems.iter().any(Problem::is_error) {
            problems.extend(self.unlock().await);
        }
        self.sort_out(problems)
    }

    /// What was recalled before the lock was taken must still be the newest.
    fn check_unmoved(&self, target: &Target, survey: &Survey) -> Option<Problem> {
        let seen = *self.scope.recalled.as_ref()?.newest.get(target)?;
        let newest = survey.revisions.last().filter(|newest| newest.number != seen)?;
        let problem = Problem::error(format!("another run has just stored revision {}", newest.number));
        Some(Problem { is_locked_out: true, ..problem.hint("look at `orchestrate history`, and try again") })
    }

    fn add_recalled_annotations(&mut self) {
        let Some(recalled) = self.scope.recalled.as_ref().filter(|it| !it.annotations.is_empty()) else { return };
        for resource in &mut self.resources {
            let given = recalled.annotations.get(&(resource.target.clone(), resource.name.clone()));
            for (key, value) in given.into_iter().flatten() {
                resource.annotations.entry(key.clone()).or_insert_with(|| value.clone());
            }
        }
    }

    /// Called whenever the resources have been given ids.
    fn note_ids(&mut self) {
        self.waivers = self.rules.waivers.resolved(&self.resources);
        let origins = self.resources.iter().filter_map(|resource| resource.origin.as_ref());
        let files: BTreeSet<_> = origins.map(|origin| origin.source.name.as_str()).collect();
        self.secrets.disclose(self.resources.iter().map(|resource| resource.id.as_str()).chain(files));
    }
}

/// The resource as the backend corrected it, without a keep mark that only the live one has.
fn as_declared((given, surveyed): (&Resource, &Resource)) -> Resource {
    let mut resource = surveyed.clone();
    resource.annotations.remove(directives::KEEP);
    resource.annotations.extend(given.annotations.get_key_value(directives::KEEP).map(|(k, v)| (k.clone(), v.clone())));
    resource
}

/// Adds the user's keys for single resources.
fn override_annotations(resources: &mut [Resource], scope: &Scope) {
    if scope.overrides.is_empty() {
        return;
    }
    let directory = Directory::new(&*resources);
    let find = |id| directory.named(id, None).into_iter().flat_map(|index| directory.with_twins(index)).collect();
    let found: Vec<Vec<_>> = scope.overrides.keys().map(|id| find(id)).collect();
    for (keys, found) in scope.overrides.values().zip(found) {
        found.into_iter().for_each(|index| add_annotations(&mut resources[index], keys));
    }
}

fn unmatched_overrides(resources: &[Resource], scope: &Scope) -> Vec<Problem> {
    if scope.overrides.is_empty() || resources.is_empty() {
        return Vec::new();
    }
    let directory = Directory::new(resources);
    let warning = |id: &String| {
        let hint = suggestion(id, resources.iter().map(|resource| resource.id.as_str()));
        Problem { hint, ..Problem::warning(format!("[resource.{id:?}] matches nothing in the input")) }
    };
    scope.overrides.keys().filter(|id| directory.named(id, None).is_empty()).map(warning).collect()
}

/// A key replaces the annotation of its name, but waits add up. Doing it twice changes nothing more.
fn add_annotations(resource: &mut Resource, keys: &BTreeMap<String, String>) {
    for (key, value) in keys {
        let key = format!("{}{key}", directives::PREFIX);
        match resource.annotations.get_mut(&key) {
            Some(own) if key == directives::AFTER && own.ends_with(value) => {}
            Some(own) if key == directives::AFTER => *own = format!("{own}, {value}"),
            _ => drop(resource.annotations.insert(key, value.clone())),
        }
    }
}
