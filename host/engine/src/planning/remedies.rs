//! Finds the refused dry runs that an earlier step of the same run may put right.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use orchestrate_core::backend::{Pending, Preview, Rejection};
use orchestrate_core::{Action, Body, Plan, Step, StepIndex};
use serde_json::Value;

/// The steps whose rejection may not stand. A refused step lifts nothing, unless it is among these or is replaced.
pub(super) fn lifted(
    plan: &Plan,
    previews: &BTreeMap<StepIndex, Preview>,
    is_replaced: impl Fn(&Step, &Rejection) -> bool,
) -> BTreeSet<StepIndex> {
    let rejection = |step: &StepIndex| previews.get(step)?.rejection.as_ref().filter(|it| it.is_final());
    let (mut refused, mut accepted): (Vec<_>, Vec<_>) = (0..plan.steps.len()).partition(|it| rejection(it).is_some());
    accepted
        .extend(refused.iter().filter(|&step| rejection(step).is_some_and(|it| is_replaced(&plan.steps[*step], it))));
    refused.retain(|step| rejection(step).is_some_and(|it| !it.remedies.is_empty()));
    let mut lifted = BTreeSet::new();
    while !refused.is_empty() && !accepted.is_empty() {
        let changes: Vec<_> =
            accepted.iter().filter_map(|&step| Some((step, pending(plan, previews, step)?))).collect();
        let is_lifted = |step: &mut StepIndex| rejection(step).is_some_and(|it| is_lifted(plan, *step, it, &changes));
        accepted = refused.extract_if(.., is_lifted).collect();
        lifted.extend(&accepted);
    }
    lifted
}

fn pending<'a>(plan: &'a Plan, previews: &'a BTreeMap<StepIndex, Preview>, index: StepIndex) -> Option<Pending<'a>> {
    let (step, value) = (&plan.steps[index], |body: Option<&'a Body>| body.map_or(&Value::Null, Body::value));
    let resource = step.resource.as_deref()?;
    let (before, after) = match step.action {
        Action::Delete => (resource.live.as_ref(), None),
        _ => {
            previews.get(&index).map(|it| (it.before.as_ref().filter(|_| !step.handling.recreate), Some(&it.after)))?
        }
    };
    Some(Pending { name: &resource.name, before: value(before), after: value(after) })
        .filter(|it| it.before != it.after)
}

fn is_lifted(plan: &Plan, step: StepIndex, rejection: &Rejection, changes: &[(StepIndex, Pending<'_>)]) -> bool {
    let target = |step: StepIndex| plan.steps[step].resource.as_ref().map(|resource| &resource.target);
    let (awaited, later) = (LazyCell::new(|| awaited_by(plan, step)), LazyCell::new(|| waiting_for(plan, step)));
    changes.iter().any(|(other, change)| {
        let mut remedies = rejection.remedies.iter().filter(|remedy| (remedy.is_made_by)(change));
        remedies.any(|remedy| if remedy.must_be_awaited { awaited[*other] } else { !later[*other] })
            && *other != step
            && target(*other) == target(step)
    })
}

/// By step: whether `step` waits for it, by any path. A step waits only for steps that are listed before it.
fn awaited_by(plan: &Plan, step: StepIndex) -> Vec<bool> {
    let mut is_awaited = vec![false; plan.steps.len()];
    for index in (0..=step).rev() {
        if index == step || is_awaited[index] {
            plan.steps[index].after.iter().for_each(|link| is_awaited[link.step] = true);
        }
    }
    is_awaited
}

/// By step: whether it waits for `step`, by any path.
fn waiting_for(plan: &Plan, step: StepIndex) -> Vec<bool> {
    let mut waits = vec![false; plan.steps.len()];
    for index in step + 1..plan.steps.len() {
        waits[index] = plan.steps[index].after.iter().any(|link| link.step == step || waits[link.step]);
    }
    waits
}
