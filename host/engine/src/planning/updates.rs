//! The updates that could cost somebody something: those of another tool's resources, and those that need a
//! replacement. The backend's dry run finds them before anything changes.

use futures::{StreamExt, TryStreamExt, stream};
use orchestrate_core::backend::{BackendError, ErrorKind, Ownership};
use orchestrate_core::rules::{Decision, View};
use orchestrate_core::{Action, Plan, Problem, Resource, Step};

use crate::consult::{Counsel, Fault};
use crate::retry::patiently;
use crate::session::Session;
use crate::verdicts::Sight;

const PREVIEWS_AT_ONCE: usize = 16;

impl Session {
    pub(super) async fn review_updates(&self, plan: &mut Plan) -> Result<Vec<Problem>, Fault> {
        let at_stake = |step: &&mut Step| {
            step.action == Action::Apply && (self.scope.recreate || step.handling.ownership != Ownership::Ours)
        };
        let reviews: Vec<_> = plan.steps.iter_mut().filter(at_stake).map(|step| self.review_update(step)).collect();
        let problems: Vec<_> = stream::iter(reviews).buffered(PREVIEWS_AT_ONCE).try_concat().await?;
        Ok(problems)
    }

    async fn review_update(&self, step: &mut Step) -> Result<Vec<Problem>, Fault> {
        let Some(resource) = step.resource.clone().filter(|resource| resource.live.is_some()) else {
            return Ok(vec![]);
        };
        let Some(backend) = &self.sites[&resource.target].backend else { return Ok(vec![]) };
        let preview = || backend.preview(&resource, &step.handling);
        let told = |outcome: &str| match &step.note {
            Some(why) => format!("{}: {}, and {outcome} [{}]", step.id, why.reason, why.rule),
            None => format!("{}: {outcome}", step.id),
        };
        let mut problems = match step.handling.ownership {
            Ownership::Ours => vec![],
            Ownership::Adopted(_) => vec![Problem::warning(told("is taken over"))],
            Ownership::Foreign => vec![match patiently(preview).await {
                Ok(preview) if preview.before.as_ref() == Some(&preview.after) => {
                    Problem::warning(told("is left to it"))
                }
                Ok(_) => Problem::warning(told("is changed by force")),
                Err(error) => {
                    Problem::error(told(&error.message)).hint("drop it from the input, or take it over with --adopt")
                }
            }],
        };
        // Any other refusal may heal once earlier steps have run, and is left to the step.
        if self.scope.recreate
            && step.handling.ownership != Ownership::Foreign
            && let Err(BackendError { kind: ErrorKind::Immutable, message }) = preview().await
        {
            problems.extend(self.review_replacement(step, &resource, &message).await?);
        }
        Ok(problems.into_iter().map(|problem| problem.at(resource.origin.clone()).without_snippet()).collect())
    }

    async fn review_replacement(
        &self,
        step: &mut Step,
        resource: &Resource,
        why: &str,
    ) -> Result<Option<Problem>, Fault> {
        let view = View::of(resource, &self.secrets);
        let mut counsel = Counsel::new(self, &resource.target);
        let ruling = counsel.review(resource, resource.live.as_ref(), Sight::of(&view)).await?;
        if matches!(ruling.decision, Decision::Keep | Decision::Refuse) {
            let (id, reason, rule) = (&step.id, ruling.reason, ruling.rule);
            let problem =
                Problem::error(format!("{id} cannot be updated in place, and is not replaced: {reason} [{rule}]"));
            return Ok(Some(problem.with_details(vec![Problem::error(why)])));
        }
        (step.replaces, step.losses) = (true, ruling.losses);
        Ok(None)
    }
}
