//! `deny` and `warn`, and a trial of the expressions that a run would meet only after its first write.

use orchestrate_sdk::prelude::*;

use crate::expression::{Scope, Undecided};
use crate::rule::{Role, Rule};

const POLICIES: [Role; 2] = [Role::Deny, Role::Warn];
const LATER: [Role; 6] = [Role::Ready, Role::Failed, Role::InProgress, Role::Keep, Role::Refuse, Role::Wait];

pub(crate) fn check(batch: &Batch, findings: &mut Findings) -> Result<()> {
    let rules = Rule::with(batch, &[&POLICIES[..], &LATER].concat())?;
    // A policy must not stand in the way of removing what breaks it.
    let written = batch.resources().iter().filter(|it| it.intent() == Intent::Present && it.has_desired());
    for resource in written {
        let scope = Scope::of_desired(batch, resource).with_old_self(resource);
        for rule in rules.iter().filter(|rule| rule.is_about(resource)) {
            POLICIES
                .into_iter()
                .filter_map(|role| finding(rule, role, resource, &scope))
                .for_each(|it| findings.add(it));
            // Elsewhere the live body, which these will get, has another shape than the input.
            for role in LATER.into_iter().filter(|role| rule.has(*role) && resource.provider() == "kubernetes") {
                if let Err(wrong @ Undecided::Wrong(_)) = rule.applies_and_holds(role, &scope) {
                    findings.add(Finding::deny(resource, &rule.id, wrong.of(role)));
                }
            }
        }
    }
    Ok(())
}

fn finding(rule: &Rule, role: Role, resource: &Resource, scope: &Scope) -> Option<Finding> {
    let message = match rule.has(role).then(|| rule.applies_and_holds(role, scope))? {
        Ok(false) => return None,
        Ok(true) => rule.reason(role),
        Err(doubt) if doubt.is_lack_of_old_self() => return None,
        Err(wrong @ Undecided::Wrong(_)) => return Some(Finding::deny(resource, &rule.id, wrong.of(role))),
        // What could not be checked has not passed.
        Err(doubt) => format!("it cannot be checked, since {}", doubt.with_remedy()),
    };
    Some(if role == Role::Deny {
        Finding::deny(resource, &rule.id, message)
    } else {
        Finding::warn(resource, &rule.id, message)
    })
}
