//! What stays is still of use to something: keeping spreads along *uses*, and deleting from under a user is refused.

use std::collections::VecDeque;
use std::sync::Arc;

use super::resolve::{Need, Resolved};
use crate::rules::{Gate, Operation, Phase};
use crate::{Action, Finding, Intent, Level, Problem, Step, Why};

pub(super) fn settle(
    steps: &mut [Step],
    resolved: &Resolved,
    operation: Operation,
) -> Result<Vec<Finding>, Vec<Problem>> {
    if !steps.iter().any(|step| step.action == Action::Delete) {
        return Ok(Vec::new());
    }
    let mut uses: Vec<Vec<&Need>> = vec![Vec::new(); steps.len() + resolved.groups.len()];
    for need in resolved.needs.iter().filter(|need| need.uses && need.gate != Gate::Gone) {
        uses[need.dependent].push(need);
    }
    let (mut findings, mut problems) = (Vec::new(), Vec::new());

    // In a delete run only hooks are applied, and what they use merely waits for them.
    if operation == Operation::Apply {
        let in_use = |need: &Need| need.phase != Phase::Handover;
        for (used, user, why) in deletions_used_by(Action::Apply, steps, &uses, false, in_use) {
            let (id, user) = (steps[used].id.clone(), steps[user].id.clone());
            if steps[used].subject().intent == Intent::Pruned {
                let reason = format!("not pruned, since {user} still uses it: {}", why.reason);
                let why = Why { reason, ..Why::clone(why) };
                findings.push(Finding { id, level: Level::Warning, why: why.clone() });
                keep(&mut steps[used], why);
            } else {
                let message =
                    format!("{id} is marked absent, but {user} stays and uses it: {} [{}]", why.reason, why.rule);
                problems.push(why.problem(message).hint(format!("mark {user} absent too, or take the reference out")));
            }
        }
    }
    for (used, user, why) in deletions_used_by(Action::Keep, steps, &uses, true, |_| true) {
        let reason = format!("{} is kept and uses it: {}", steps[user].id, why.reason);
        keep(&mut steps[used], Why { reason, ..Why::clone(why) });
    }
    if problems.is_empty() { Ok(findings) } else { Err(problems) }
}

fn keep(step: &mut Step, why: Why) {
    step.action = Action::Keep;
    step.note = Some(Arc::new(why));
    step.losses.clear();
}

/// Each deletion that a step with `action` uses, directly or through groups, with that user and the reason.
/// When `transitive`, what such a deletion uses counts too.
fn deletions_used_by<'a>(
    action: Action,
    steps: &[Step],
    uses: &[Vec<&'a Need>],
    transitive: bool,
    counts: impl Fn(&Need) -> bool,
) -> Vec<(usize, usize, &'a Why)> {
    let mut queue: VecDeque<_> =
        (0..steps.len()).filter(|&step| steps[step].action == action).map(|s| (s, s)).collect();
    let mut seen = vec![false; uses.len()];
    let mut found = Vec::new();
    while let Some((vertex, user)) = queue.pop_front() {
        for need in uses[vertex].iter().filter(|need| counts(need)) {
            if std::mem::replace(&mut seen[need.needs], true) {
                continue;
            }
            match steps.get(need.needs) {
                None => queue.push_back((need.needs, user)),
                Some(step) if step.action == Action::Delete => {
                    found.push((need.needs, user, &*need.why));
                    queue.extend(transitive.then_some((need.needs, need.needs)));
                }
                Some(_) => {}
            }
        }
    }
    found
}
