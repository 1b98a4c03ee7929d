//! Looks that change nothing: readiness now, and what an apply would do.

use futures::{StreamExt, TryStreamExt, stream};
use orchestrate_core::backend::{BackendResult, ErrorKind, Handling, Preview};
use orchestrate_core::link::HOST;
use orchestrate_core::rules::{Health, View};
use orchestrate_core::{Action, Body, Intent, Plan, Problem, Resource, StepIndex};

use crate::consult::{Counsel, Fault};
use crate::retry::patiently;
use crate::session::Session;
use crate::verdicts::Sight;

const LOOKS_AT_ONCE: usize = 16;

/// What is said of a resource on which no rule has an opinion.
pub(crate) const UNJUDGED: &str = "it exists, and no rule judges it";

#[derive(Clone, Debug)]
pub struct Status {
    pub id: String,
    /// None when it is missing.
    pub health: Option<Health>,
    pub rule: String,
    pub reason: String,
}

/// A step that would change something. The bodies are not masked.
#[derive(Debug)]
pub struct Difference {
    pub step: StepIndex,
    pub before: Option<Body>,
    pub after: Option<Body>,
}

impl Session {
    /// The readiness of each resource at this moment, with no quiet period.
    pub async fn statuses(&mut self) -> Result<Vec<Status>, Vec<Problem>> {
        let is_saved = self.backends().next().is_none();
        let resources = match is_saved {
            true => self.resources.clone(),
            false => self.draft().await?.into_iter().map(|draft| draft.resource).collect(),
        };
        let looks: Vec<_> = resources.iter().map(|resource| self.status(resource)).collect();
        Ok(stream::iter(looks).buffered(LOOKS_AT_ONCE).try_collect().await?)
    }

    async fn status(&self, resource: &Resource) -> Result<Status, Fault> {
        let status = |health, rule, reason| Status { id: resource.id.clone(), health, rule, reason };
        let host_rule = || format!("{HOST}/exists");
        if resource.live.is_none() {
            return Ok(status(None, host_rule(), "it does not exist".into()));
        }
        let view = View::of(resource, &self.secrets);
        Ok(match Counsel::new(self, &resource.target).assess(Sight::of(&view)).await? {
            Some(verdict) => status(Some(verdict.health), verdict.rule, verdict.reason),
            None => status(Some(Health::Ready), host_rule(), UNJUDGED.into()),
        })
    }

    /// What running `plan` would change, and the errors that it would meet.
    pub async fn differences(&self, plan: &Plan) -> (Vec<Difference>, Vec<Problem>) {
        let looks: Vec<_> = (0..plan.steps.len()).map(|step| self.difference(plan, step)).collect();
        let looks: Vec<_> = stream::iter(looks).buffered(LOOKS_AT_ONCE).collect().await;
        let (mut differences, mut problems) = (Vec::new(), Vec::new());
        for (step, look) in plan.steps.iter().zip(looks) {
            match look {
                Ok(difference) => differences.extend(difference.filter(|each| each.before != each.after)),
                Err(error) => {
                    let origin = step.resource.as_ref().and_then(|resource| resource.origin.clone());
                    let hint = (error.kind == ErrorKind::Immutable).then(|| "--recreate shows its replacement".into());
                    problems.push(Problem { hint, ..Problem::error(format!("{}: {error}", step.id)).at(origin) });
                }
            }
        }
        (differences, problems)
    }

    async fn difference(&self, plan: &Plan, index: StepIndex) -> BackendResult<Option<Difference>> {
        let step = &plan.steps[index];
        let Some(resource) = &step.resource else { return Ok(None) };
        // A hook runs every time, so it would make every comparison differ.
        let is_hook = step.handling.recreate || step.handling.remove_on_success || (step.is_hook && step.has_twin);
        Ok(match (step.action, &self.sites[&resource.target].backend) {
            (Action::Delete, _) if step.is_hook && resource.intent == Intent::Pruned => None,
            (Action::Delete, _) => Some(Difference { step: index, before: resource.live.clone(), after: None }),
            (Action::Apply, Some(backend)) if !is_hook => {
                let handling = Handling { recreate: step.replaces, ..step.handling.clone() };
                let Preview { before, after } = patiently(|| backend.preview(resource, &handling)).await?;
                Some(Difference { step: index, before, after: Some(after) })
            }
            _ => None,
        })
    }
}
