//! `keep`, `refuse` and `wait`. What a rule cannot decide is never deleted.

use orchestrate_sdk::prelude::*;

use crate::definitions;
use crate::expression::{Scope, Undecided};
use crate::rule::{Role, Rule};

const GUARDS: [Role; 3] = [Role::Keep, Role::Refuse, Role::Wait];

pub(crate) fn review(seen: &Observation) -> Result<Option<Ruling>> {
    let subject = seen.subject();
    let rules = Rule::with(seen, &GUARDS)?;
    // What only goes along with another resource has no step.
    if !subject.has_desired()
        && let Some((rule, message)) = definitions::check_subject(seen, &rules)?
    {
        return Ok(Some(Ruling::refuse(&rule.id, message)));
    }
    // It is the live object that would be lost.
    let scope = Scope::of_live(seen, subject);
    let guards = rules.iter().filter(|rule| rule.is_about(subject)).flat_map(|rule| GUARDS.map(|role| (rule, role)));
    let rulings =
        guards.filter(|(rule, role)| rule.has(*role)).filter_map(|(rule, role)| ruling(seen, rule, role, &scope));
    let rulings = rulings.map(|ruling| enforceable(subject, ruling));
    // As among plugins, the most cautious counts. What is kept for good goes before what is kept for now.
    Ok(rulings.min_by_key(|ruling| match ruling.decision {
        Decision::Keep => usize::from(!ruling.extensions.is_empty()),
        Decision::Refuse => 2,
        _ => 3,
    }))
}

/// Juju removes a machine with its last unit, so holding back the machine's own step would not save it.
fn enforceable(subject: &Resource, ruling: Ruling) -> Ruling {
    let live = subject.live();
    let goes_with_units = subject.provider() == "juju" && live.get("emptied").is_true() && live.get("units").exists();
    if !goes_with_units || ruling.decision == Decision::Refuse {
        return ruling;
    }
    let reason = format!("{}, but Juju removes it with its last unit; keep the application as well", ruling.reason);
    Ruling::refuse(&ruling.rule, reason)
}

fn ruling(seen: &Observation, rule: &Rule, role: Role, scope: &Scope) -> Option<Ruling> {
    let (id, is_there) = (&*rule.id, seen.subject().has_live());
    // The backend has said that there is nothing to lose, but what is kept still keeps what it uses.
    let is_gone = !is_there && !seen.is_offline();
    Some(match (rule.applies_and_holds(role, scope), role) {
        (Ok(false), _) => return None,
        (Ok(true), Role::Keep) => Ruling::keep(id, rule.reason(role)),
        _ if is_gone => return None,
        (Ok(true), Role::Refuse) => Ruling::refuse(id, rule.reason(role)),
        (Ok(true), _) => Ruling::not_yet(id, rule.reason(role)),
        (Err(wrong @ Undecided::Wrong(_)), _) => Ruling::refuse(id, wrong.of(role)),
        (Err(doubt), _) => {
            let reason = format!("{doubt}, so the rule cannot tell yet whether it may go");
            match role {
                _ if matches!(doubt, Undecided::Unsaved(_)) => Ruling::keep_for_now(id, reason),
                Role::Wait => Ruling::not_yet(id, reason),
                Role::Refuse if is_there => Ruling::refuse(id, reason),
                _ => Ruling::keep_for_now(id, reason),
            }
        }
    })
}
