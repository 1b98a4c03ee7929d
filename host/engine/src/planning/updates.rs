//! Tries a plan's writes in dry runs before anything changes. That finds those that the backend would refuse, those
//! that need a replacement, and those that would change another tool's resources.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use orchestrate_core::backend::{BackendResult, Change, ErrorKind, Handling, Ownership, Preview, Rejection};
use orchestrate_core::rules::{Decision, Operation, View};
use orchestrate_core::{Action, Level, Plan, Problem, Resource, Step, StepIndex};

use super::remedies;
use crate::DEFAULT_CONCURRENCY;
use crate::judge::{AskError, Judge};
use crate::retry::patiently;
use crate::session::Session;
use crate::verdicts::Sample;

#[derive(Default)]
pub(crate) struct DryRuns {
    /// Only for a plan that is to be shown.
    pub previews: BTreeMap<StepIndex, Preview>,
    pub refusals: Vec<Problem>,
}

type Outcomes = BTreeMap<StepIndex, BackendResult<Preview>>;

/// Returns what the guards object to, and what the dry runs found.
pub(super) async fn review_updates(session: &Session, plan: &mut Plan) -> Result<(Vec<Problem>, DryRuns), AskError> {
    let (mut problems, mut found) = (Vec::new(), DryRuns::default());
    let mut outcomes = dry_runs(session, plan).await;
    for (index, step) in plan.steps.iter().enumerate() {
        let owner = review_owner(step, outcomes.get(&index));
        match outcomes.remove(&index).filter(|_| !owner.as_ref().is_some_and(Problem::is_error)) {
            Some(Ok(preview)) => drop(found.previews.insert(index, preview)),
            Some(Err(error)) => found.refusals.push(about(step, Level::Error, &error.message)),
            None => {}
        }
        problems.extend(owner);
    }
    let is_replaced = |step: &Step, it: &Rejection| it.error.kind == ErrorKind::Immutable && may_replace(session, step);
    let lifted = remedies::lifted(plan, &found.previews, is_replaced);
    for (index, preview) in &mut found.previews {
        let (step, is_lifted) = (&mut plan.steps[*index], lifted.contains(index));
        step.awaits_remedy = is_lifted;
        match preview.rejection.take() {
            Some(rejection) if is_replaced(step, &rejection) => {
                let objection = review_replacement(session, step, &rejection, preview).await?;
                problems.extend(objection.filter(|_| !is_lifted));
            }
            Some(rejection) if rejection.is_final() && !is_lifted => {
                found.refusals.push(refusal(step, rejection));
                continue;
            }
            Some(Rejection { error, .. }) if session.scope.previews => {
                let words = format!("it cannot be checked before the run, which may put this right: {error}");
                problems.push(about(step, Level::Warning, &words));
            }
            _ => {}
        }
        step.change = Some(change_of(step, preview));
    }
    found.previews.retain(|_, _| session.scope.previews);
    Ok((problems, found))
}

/// Previews what would be written. A first installation has no versions to mix, and is spared the cost.
async fn dry_runs(session: &Session, plan: &Plan) -> Outcomes {
    let is_denied = plan.findings.iter().any(|finding| finding.level == Level::Error);
    let checks = session.scope.operation == Operation::Apply && !is_denied;
    let (mut existing, mut new, mut is_update) = (Vec::new(), Vec::new(), session.scope.previews);
    for (index, step) in plan.steps.iter().enumerate() {
        let Some(resource) = step.resource.as_deref() else { continue };
        let site = &session.sites[&resource.target];
        is_update |= step.action == Action::Delete && resource.live.is_some();
        let Some(backend) = site.backend.as_ref().filter(|_| step.action == Action::Apply) else { continue };
        is_update |= site.contexts.iter().any(|context| !context.first_run);
        let is_foreign = step.handling.ownership == Ownership::Foreign && resource.live.is_some();
        if is_foreign || (checks && (session.scope.previews || backend.needs_dry_run(resource, &step.handling).await)) {
            if resource.live.is_some() { &mut existing } else { &mut new }.push(index);
        }
    }
    let mut outcomes = preview_all(session, plan, existing).await;
    let changes = |(index, outcome): (&StepIndex, &BackendResult<Preview>)| {
        !outcome.as_ref().is_ok_and(|preview| change_of(&plan.steps[*index], preview) == Change::Unchanged)
    };
    if is_update || outcomes.iter().any(changes) {
        outcomes.append(&mut preview_all(session, plan, new).await);
    }
    outcomes
}

async fn preview_all(session: &Session, plan: &Plan, steps: Vec<StepIndex>) -> Outcomes {
    let preview = |index: StepIndex| async move {
        let step = &plan.steps[index];
        (index, dry_run(session, resource_of(step), &step.handling).await)
    };
    stream::iter(steps).map(preview).buffer_unordered(DEFAULT_CONCURRENCY).collect().await
}

async fn dry_run(session: &Session, resource: &Resource, handling: &Handling) -> BackendResult<Preview> {
    let backend = session.sites[&resource.target].backend.as_ref().expect("only what has a backend is previewed");
    patiently(|| backend.preview(resource, handling)).await
}

pub(crate) fn may_replace(session: &Session, step: &Step) -> bool {
    (session.scope.recreate || step.handling.replaceable) && step.handling.ownership != Ownership::Foreign
}

async fn review_replacement(
    session: &Session,
    step: &mut Step,
    rejection: &Rejection,
    preview: &mut Preview,
) -> Result<Option<Problem>, AskError> {
    let resource = resource_of(step);
    let view = View::of(resource, &session.secrets);
    let mut judge = Judge::new(session, &resource.target);
    let ruling = judge.review(resource, resource.live.as_ref(), Sample::of(&view)).await?;
    if matches!(ruling.decision, Decision::Keep | Decision::Refuse) {
        let (id, reason, rule) = (&step.id, ruling.reason, ruling.rule);
        let problem =
            Problem::error(format!("{id} cannot be updated in place, and is not replaced: {reason} [{rule}]"));
        let problem = Problem { field: rejection.field.clone(), ..problem.at(resource.origin.clone()) };
        return Ok(Some(problem.with_details(vec![Problem::error(&rejection.error.message)]).without_snippet()));
    }
    let anew = dry_run(session, resource, &Handling { recreate: true, ..step.handling.clone() }).await?;
    if let Some(Rejection { error, .. }) = anew.rejection.filter(Rejection::is_final) {
        return Ok(Some(about(step, Level::Error, &format!("it can be neither updated nor replaced: {error}"))));
    }
    preview.after = anew.after;
    step.is_restorable = ruling.is_restorable && ruling.losses.is_empty();
    (step.replaces, step.losses) = (true, ruling.losses);
    Ok(None)
}

fn resource_of(step: &Step) -> &Resource {
    step.resource.as_deref().expect("a group is not written")
}

fn change_of(step: &Step, preview: &Preview) -> Change {
    match &preview.before {
        None => Change::Created,
        Some(_) if step.replaces || step.handling.recreate => Change::Updated,
        Some(before) if before.value() == preview.after.value() => Change::Unchanged,
        Some(_) => Change::Updated,
    }
}

fn about(step: &Step, level: Level, words: &str) -> Problem {
    Problem { level, ..Problem::error(format!("{}: {words}", step.id)).at(resource_of(step).origin.clone()) }
}

fn refusal(step: &Step, Rejection { error, field, .. }: Rejection) -> Problem {
    let hint = (error.kind == ErrorKind::Immutable).then(|| {
        "--recreate deletes it and creates it again; `diff --recreate` shows what differs, and what would be lost"
            .into()
    });
    Problem { field, hint, ..about(step, Level::Error, &error.message) }
}

/// What is to be said of writing to another tool's resource.
fn review_owner(step: &Step, outcome: Option<&BackendResult<Preview>>) -> Option<Problem> {
    step.resource.as_ref().filter(|resource| step.action == Action::Apply && resource.live.is_some())?;
    let told = |level, outcome: &str| {
        let note = step.note.as_ref().map(|why| format!("{}, and {outcome} [{}]", why.reason, why.rule));
        about(step, level, note.as_deref().unwrap_or(outcome)).without_snippet()
    };
    Some(match (&step.handling.ownership, outcome) {
        (Ownership::Adopted(_), _) => told(Level::Warning, "is taken over"),
        (Ownership::Ours, _) | (_, None) => return None,
        (_, Some(Err(error) | Ok(Preview { rejection: Some(Rejection { error, .. }), .. }))) => {
            told(Level::Error, &error.message).hint("drop it from the input, or take it over with --adopt")
        }
        (_, Some(Ok(preview))) if change_of(step, preview) == Change::Unchanged => {
            told(Level::Warning, "is left to it")
        }
        (_, Some(Ok(_))) => told(Level::Warning, "is changed by force"),
    })
}
