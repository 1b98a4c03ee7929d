//! Reviews the writes that destroy something with no deletion step: an update that takes other things away, and a
//! resource that is made anew in each run.

use futures::{StreamExt, TryStreamExt, stream};
use orchestrate_core::backend::Preview;
use orchestrate_core::rules::{Decision, Ruling, StepFacts, View};
use orchestrate_core::{Action, Finding, Level, Plan, Problem, Resource, Step, Why, shell_word};

use super::removals::REVIEWS_AT_ONCE;
use crate::guards::OnRefusal;
use crate::judge::{AskError, Judge};
use crate::retry::patiently;
use crate::session::Session;
use crate::verdicts::{Sample, left_fields};

/// Returns the refusals, and notes the losses on their steps.
pub(super) async fn review_writes(session: &Session, plan: &mut Plan) -> Result<Vec<Problem>, AskError> {
    let rulings = stream::iter(&plan.steps).map(|step| review(session, step)).buffered(REVIEWS_AT_ONCE);
    let rulings: Vec<_> = rulings.try_collect().await?;
    let mut problems = Vec::new();
    for (step, ruling) in plan.steps.iter_mut().zip(rulings) {
        let (Some(ruling), Some(resource)) = (ruling, step.resource.clone()) else { continue };
        let Ruling { decision, rule, reason, losses, .. } = &ruling;
        if *decision < Decision::Refuse {
            for loss in losses {
                if step.handling.recreate || step.losses.contains(loss) {
                    continue;
                }
                let (reason, origin) = (format!("{reason}, so it destroys {loss}"), resource.origin.clone());
                let why = Why { rule: rule.as_str().into(), reason, origin, field: None };
                plan.findings.push(Finding { id: step.id.clone(), level: Level::Warning, why });
                step.losses.push(loss.clone());
            }
        } else if session.scope.on_refusal == OnRefusal::Fail {
            let verb = if step.handling.recreate { "replaced" } else { "updated" };
            let hint = session.is_users_rule(rule).then(|| {
                format!(
                    "leave that change out, or make it in spite of the guard with --disable-rule {}",
                    shell_word(rule)
                )
            });
            let problem = Problem::error(format!("{} is not {verb}: {reason} [{rule}]", step.id));
            problems.push(Problem { hint, ..problem.at(resource.origin.clone()).without_snippet() });
        } else if !step.handling.recreate {
            session.note_objection(&step.id, &Ruling { decision: Decision::Refuse, ..ruling.clone() });
        }
    }
    Ok(problems)
}

async fn review(session: &Session, step: &Step) -> Result<Option<Ruling>, AskError> {
    let is_written = |it: &&Resource| step.action == Action::Apply && it.live.is_some();
    let Some(resource) = step.resource.as_deref().filter(is_written) else { return Ok(None) };
    match &resource.live {
        Some(live) if step.handling.recreate && session.rules.has_guards() => {
            let view = View::of(resource, &session.secrets);
            Judge::new(session, &resource.target).review_by_guards(live, Sample::of(&view)).await
        }
        _ => review_update(session, step).await,
    }
}

/// What the rules say of what the step's update would destroy, as things are now. None where that is nothing.
pub(crate) async fn review_update(session: &Session, step: &Step) -> Result<Option<Ruling>, AskError> {
    let handling = &step.handling;
    let Some(resource) = step.resource.as_deref().filter(|_| !handling.update_reviewers.is_empty()) else {
        return Ok(None);
    };
    let (mut foreseen, mut step) = (resource.clone(), StepFacts { is_update: true, ..StepFacts::default() });
    if let Some(backend) = &session.sites[&resource.target].backend {
        // Only a dry run shows what becomes of a field that the input lacks, or that is left to another owner.
        let Preview { after, .. } = patiently(|| backend.preview(resource, handling)).await?;
        foreseen.desired = Some(after);
    } else {
        step.left_fields = left_fields(handling);
    }
    let view = View::of(&foreseen, &session.secrets);
    let sample = Sample { step, ..Sample::of(&view) };
    Judge::new(session, &resource.target).review_update(&handling.update_reviewers, sample).await
}
