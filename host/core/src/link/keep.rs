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
    let is_deleted = |step: &Step| step.action == Action::Delete;
    let may_go_later = |step: &Step| is_deleted(step) || step.stays_member;
    if !steps.iter().any(may_go_later) {
        return Ok(Vec::new());
    }
    let mut uses: Vec<Vec<&Need>> = vec![Vec::new(); steps.len() + resolved.groups.len()];
    for need in resolved.needs.iter().filter(|need| need.uses && need.gate != Gate::Gone) {
        uses[need.dependent].push(need);
    }
    let (mut findings, mut problems) = (Vec::new(), Vec::new());

    // What a delete hook uses merely waits for it, and a delete run applies nothing else.
    if operation == Operation::Apply {
        let is_applied = |step: &Step| step.action == Action::Apply && !step.is_delete_hook;
        let in_use = |need: &Need| need.phase != Phase::Handover;
        for (used, user, why) in used_by(is_applied, is_deleted, steps, &uses, false, in_use) {
            let (id, user) = (steps[used].id.clone(), steps[user].id.clone());
            if steps[used].subject().intent == Intent::Pruned {
                let reason = format!("not pruned, since {user} still uses it: {}", why.reason);
                let why = Why { reason, ..Why::clone(why) };
                findings.push(Finding { id, level: Level::Warning, why: why.clone() });
                keep(&mut steps[used], why, true);
            } else {
                let message =
                    format!("{id} is marked absent, but {user} stays and uses it: {} [{}]", why.reason, why.rule);
                problems.push(why.problem(message).hint(format!("mark {user} absent too, or take the reference out")));
            }
        }
    }
    // What leaves the application takes along what it uses, since a later prune would not know of that use.
    for stays_member in [false, true] {
        let is_user = |step: &Step| step.action == Action::Keep && step.stays_member == stays_member;
        let is_at_stake = |step: &Step| if stays_member { is_deleted(step) } else { may_go_later(step) };
        for (used, user, why) in used_by(is_user, is_at_stake, steps, &uses, true, |_| true) {
            let reason = format!("{} is kept and uses it: {}", steps[user].id, why.reason);
            keep(&mut steps[used], Why { reason, ..Why::clone(why) }, stays_member);
        }
    }
    if problems.is_empty() { Ok(findings) } else { Err(problems) }
}

fn keep(step: &mut Step, why: Why, stays_member: bool) {
    (step.action, step.stays_member) = (Action::Keep, stays_member);
    step.note = Some(Arc::new(why));
    step.losses.clear();
}

/// Each step at stake that a user uses, directly or through groups, with that user and the reason.
/// When `transitive`, what such a step uses counts too.
fn used_by<'a>(
    is_user: impl Fn(&Step) -> bool,
    is_at_stake: impl Fn(&Step) -> bool,
    steps: &[Step],
    uses: &[Vec<&'a Need>],
    transitive: bool,
    counts: impl Fn(&Need) -> bool,
) -> Vec<(usize, usize, &'a Why)> {
    let mut queue: VecDeque<_> = (0..steps.len()).filter(|&step| is_user(&steps[step])).map(|s| (s, s)).collect();
    let mut seen = vec![false; uses.len()];
    let mut found = Vec::new();
    while let Some((vertex, user)) = queue.pop_front() {
        for need in uses[vertex].iter().filter(|need| counts(need)) {
            if std::mem::replace(&mut seen[need.needs], true) {
                continue;
            }
            match steps.get(need.needs) {
                None => queue.push_back((need.needs, user)),
                Some(step) if is_at_stake(step) => {
                    found.push((need.needs, user, &*need.why));
                    queue.extend(transitive.then_some((need.needs, need.needs)));
                }
                Some(_) => {}
            }
        }
    }
    found
}
