//! Takes a run's resources from an application's revisions, in place of files.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use orchestrate_core::backend::{Backend, BackendError, BackendResult, Connectors};
use orchestrate_core::revision::{self, Entry, Outcome, Revision, Role};
use orchestrate_core::rules::Operation;
use orchestrate_core::{Action, Intent, Name, Problem, Resource, Secrets, Target};

use crate::retry::patiently;
use crate::ruleset::Ruleset;
use crate::session::{Scope, Session};

/// What a run by name knows beside its resources.
#[derive(Clone, Debug, Default)]
pub struct Recalled {
    /// The revision that a rollback goes to.
    pub restores: Option<u64>,
    /// The targets that have a record, and the resources of no revision.
    pub unknown: Vec<Target>,
    /// The newest revision of each target when it was read, which was before the lock was taken.
    pub(crate) newest: BTreeMap<Target, u64>,
    /// For a look: the newest revision has members that it did not apply, which only a list finds.
    pub(crate) has_other_members: bool,
    /// The members that a rollback may prune.
    pub(crate) prunable: HashSet<(Target, Name)>,
    /// The annotations that the project file gave to members.
    pub(crate) annotations: HashMap<(Target, Name), Vec<(String, String)>>,
}

/// The revisions of one application, on the targets that have a record of it.
pub struct History {
    application: String,
    records: Vec<TargetHistory>,
}

struct TargetHistory {
    target: Target,
    backend: Arc<dyn Backend>,
    revisions: Vec<Revision>,
}

impl TargetHistory {
    fn unreadable(&self, error: BackendError) -> Problem {
        Problem::error(format!("cannot read {}: {error}", self.backend.describe()))
    }
}

/// Those of the newest revision that the backend has whole.
pub(crate) async fn newest_entries(
    backend: &dyn Backend,
    application: &str,
    revisions: &[Revision],
) -> BackendResult<Option<Vec<Entry>>> {
    for revision in revisions.iter().rev() {
        if let Some(entries) = entries_of(backend, application, revision.number).await? {
            return Ok(Some(entries));
        }
    }
    Ok(None)
}

async fn entries_of(backend: &dyn Backend, application: &str, number: u64) -> BackendResult<Option<Vec<Entry>>> {
    let Some(revisions) = backend.revisions() else { return Ok(None) };
    patiently(|| revisions.recall(application, number)).await
}

impl History {
    pub async fn read(connectors: &Connectors, targets: &[Target], application: &str) -> Result<Self, Problem> {
        let mut backends = Vec::new();
        for target in targets {
            backends.push((target.clone(), connectors[target.provider].connect(&target.name).await?));
        }
        Self::on(backends, application).await
    }

    pub async fn on(backends: Vec<(Target, Arc<dyn Backend>)>, application: &str) -> Result<Self, Problem> {
        let mut records = Vec::new();
        for (target, backend) in backends {
            let mut record = TargetHistory { target, backend: backend.clone(), revisions: Vec::new() };
            if let Some(store) = backend.revisions() {
                let listed = patiently(|| store.list(application)).await.map_err(|error| record.unreadable(error))?;
                let Some(revisions) = listed else { continue };
                record.revisions = revisions;
            }
            records.push(record);
        }
        Ok(Self { application: application.into(), records })
    }

    /// Those that have a record of the application.
    pub fn targets(&self) -> Vec<Target> {
        self.records.iter().map(|record| record.target.clone()).collect()
    }

    /// The same as the backends name them.
    pub fn destinations(&self) -> Vec<String> {
        self.records.iter().map(|record| record.backend.describe()).collect()
    }

    /// Drops some targets, and returns them as the backends name them.
    pub fn leave_out(&mut self, unwanted: impl Fn(&Target) -> bool) -> Vec<(&'static str, String)> {
        let left_out = self.records.extract_if(.., |record| unwanted(&record.target));
        left_out.map(|record| (record.target.provider, record.backend.describe())).collect()
    }

    /// Oldest first. All targets of a run give its revision the same number.
    pub fn revisions(&self) -> Vec<Revision> {
        let all = self.records.iter().flat_map(|record| &record.revisions);
        all.map(|each| (each.number, each)).collect::<BTreeMap<_, _>>().into_values().cloned().collect()
    }

    /// The problem with calling the application ready while its members may be of two revisions.
    pub fn half_written(&self) -> Option<Problem> {
        let newest = self.revisions().pop().filter(|newest| !newest.is_written)?;
        let state = if newest.outcome == Outcome::Failed { "failed" } else { "is under way, or was stopped" };
        let message = format!("revision {} of {} {state}, with not all of it applied", newest.number, self.application);
        Some(Problem::error(message).hint("a successful `apply` or `rollback` ends that"))
    }

    fn recalled(&self) -> Recalled {
        let newest =
            |record: &TargetHistory| (record.target.clone(), record.revisions.last().map_or(0, |it| it.number));
        Recalled { newest: self.records.iter().map(newest).collect(), ..Recalled::default() }
    }

    /// Also returns the targets that have none.
    async fn newest(&self) -> Result<(Vec<Entry>, Vec<Target>), Problem> {
        let (mut all, mut unknown) = (Vec::new(), Vec::new());
        for record in &self.records {
            let entries = newest_entries(&*record.backend, &self.application, &record.revisions).await;
            match entries.map_err(|error| record.unreadable(error))? {
                Some(entries) => all.extend(entries),
                None => unknown.push(record.target.clone()),
            }
        }
        Ok((all, unknown))
    }

    /// What `status` and `wait` look at: what the newest revision applied. The backends add the other members.
    pub async fn to_observe(&self) -> Result<(Vec<Resource>, Recalled), Problem> {
        let (entries, unknown) = self.newest().await?;
        let has_other_members = entries.iter().any(|entry| matches!(entry.role, Role::Carried | Role::Stray));
        let input = entries.into_iter().filter(|entry| matches!(entry.role, Role::Declared | Role::Hook));
        Ok((input.map(|entry| entry.resource).collect(), Recalled { unknown, has_other_members, ..self.recalled() }))
    }

    /// The delete hooks of the newest revision. What else it names may be somebody else's by now, so the backends say
    /// what the members are.
    pub async fn to_delete(
        &self,
        rules: &Arc<Ruleset>,
        secrets: &Secrets,
    ) -> Result<(Vec<Resource>, Recalled), Vec<Problem>> {
        let (entries, unknown) = self.newest().await.map_err(|problem| vec![problem])?;
        let (mut recalled, mut hooks) = (Recalled { unknown, ..self.recalled() }, Vec::new());
        for Entry { resource, role, project_keys, .. } in entries {
            let given = resource.annotations.clone().into_iter().filter(|(key, _)| project_keys.contains(key));
            recalled.annotations.entry((resource.target.clone(), resource.name.clone())).or_default().extend(given);
            hooks.extend(matches!(role, Role::Hook | Role::Skipped).then_some(resource));
        }
        let scope = Scope { application: Some(self.application.clone()), ..Scope::new(Operation::Delete) };
        let mut session = Session::open(rules.clone(), secrets.clone(), scope, hooks, None).await?;
        let hooks = session.draft().await?.into_iter().filter(|draft| draft.action == Action::Apply);
        let hooks: Vec<_> = hooks.map(|draft| draft.resource).collect();
        self.check_whole(&hooks, "its delete hooks cannot run").map_err(|problem| vec![problem])?;
        Ok((hooks, recalled))
    }

    /// The revision that `rollback` goes to.
    pub fn choose(&self, number: Option<u64>) -> Result<Revision, Problem> {
        let (revisions, application) = (self.revisions(), &self.application);
        let chosen = match number {
            Some(number) => revisions.iter().find(|revision| revision.number == number),
            None => revision::previous(&revisions),
        };
        chosen.cloned().ok_or_else(|| {
            let problem = Problem::error(match number {
                Some(number) => format!("application {application} has no revision {number}"),
                None => format!("application {application} has no earlier revision that was ready"),
            });
            problem.hint(format!("`orchestrate history --name {application}` shows the revisions, and --to chooses"))
        })
    }

    /// The application as it was at revision `number`. Only what later revisions created may be pruned: any other
    /// member was there before them.
    pub async fn to_restore(&self, number: u64) -> Result<(Vec<Resource>, Recalled), Problem> {
        let (mut resources, mut recalled) = (Vec::new(), Recalled { restores: Some(number), ..self.recalled() });
        let key = |entry: &Entry| (entry.resource.target.clone(), entry.resource.name.clone());
        for record in &self.records {
            let entries = entries_of(&*record.backend, &self.application, number).await;
            let entries = entries.map_err(|error| record.unreadable(error))?.ok_or_else(|| {
                let (application, place) = (&self.application, record.backend.describe());
                Problem::error(format!("{place} does not have the resources of revision {number} of {application}"))
                    .hint("apply its files")
            })?;
            let (leaving, staying): (Vec<_>, Vec<_>) = entries.into_iter().partition(|it| it.role == Role::Leaving);
            recalled.prunable.extend(leaving.iter().map(key));
            let restored = staying.into_iter().filter(|entry| entry.role != Role::Stray);
            resources.extend(restored.map(|entry| Resource { intent: Intent::Present, ..entry.resource }));
        }
        recalled.prunable.extend(self.newest().await?.0.iter().filter(|entry| entry.since > number).map(key));
        self.check_whole(&resources, &format!("revision {number} cannot be restored"))?;
        Ok((resources, recalled))
    }

    fn check_whole(&self, resources: &[Resource], consequence: &str) -> Result<(), Problem> {
        let Some(Resource { name, .. }) = resources.iter().find(|resource| resource.desired.is_none()) else {
            return Ok(());
        };
        let message = format!("the stored copy of {name} is gone or may not be read, so {consequence}");
        Err(Problem::error(message).hint(format!("give the files of application {}", self.application)))
    }
}
