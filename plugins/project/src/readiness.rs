//! `ready`, `failed` and `in-progress`, asked in Flux's order.

use orchestrate_sdk::prelude::*;

use crate::definitions;
use crate::expression::{Scope, Undecided};
use crate::rule::{Role, Rule};

/// How long an operator may take to react to an update, where its status does not say which version it is about.
const GRACE_SECONDS: f64 = 10.0;

/// How long a failure must last if it may pass, as one may that stood there before the run.
const DOUBTFUL_FAILURE_SECONDS: f64 = 30.0;

pub(crate) fn assess(seen: &Observation) -> Result<Option<Verdict>> {
    let subject = seen.subject();
    if !subject.has_live() {
        return Ok(None);
    }
    let scope = Scope::of_live(seen, subject);
    let mut rules = Rule::with(seen, &[Role::Ready, Role::Failed, Role::InProgress])?;
    // A single look has no plan.
    if seen.clock().left.is_none()
        && let Some((rule, message)) = definitions::check_subject(seen, &rules)?
    {
        return Ok(Some(Verdict::failed(&rule.id, message)));
    }
    rules.retain(|rule| rule.is_about(subject) && !matches!(rule.applies(&scope), Ok(false)));
    // As in Flux, a rule for the very kind takes the place of one for its whole group.
    let names_it = |rule: &Rule| rule.kinds.iter().any(|kind| kind.kind != "*" && kind.matches(subject));
    if rules.iter().any(|rule| names_it(rule) && rule.has(Role::Ready)) {
        rules.retain(|rule| names_it(rule) || !rule.has(Role::Ready));
    }
    Ok(rules.iter().filter_map(|rule| verdict(seen, rule, &scope)).min_by_key(|verdict| match verdict.health {
        Health::Failed => 0,
        Health::Progressing => 1,
        Health::Ready => 2,
    }))
}

/// A rule with no `ready` only adds its objections to what other rules say.
fn verdict(seen: &Observation, rule: &Rule, scope: &Scope) -> Option<Verdict> {
    let (id, decides) = (&*rule.id, rule.has(Role::Ready));
    let waiting = |reason: String| Some(Verdict::progressing(id, reason));
    let failed = |reason: String| {
        let verdict = Verdict::failed(id, reason);
        Some(if kubernetes::has_old_status(seen) { verdict.hold(DOUBTFUL_FAILURE_SECONDS) } else { verdict })
    };
    let undecided = |role: Role, doubt: Undecided| match doubt {
        Undecided::Missing(field) => waiting(format!("{field} is not there yet")),
        Undecided::Sensitive(_) | Undecided::Unsaved(_) => waiting(format!("{doubt}, so the rule cannot tell")),
        // An operator may write an empty value before the real one.
        wrong => Some(Verdict::failed(id, wrong.of(role)).hold(DOUBTFUL_FAILURE_SECONDS)),
    };
    let said = |role: Role, outcome: &str| match &rule.reason {
        Some(reason) => format!("{reason}: {} {outcome}", rule.quoted(role)),
        None => format!("{} {outcome}", rule.quoted(role)),
    };

    if kubernetes::is_terminating(seen.subject()) {
        return waiting("it is being deleted".into()).filter(|_| decides);
    }
    let is_current = is_current(seen, rule);
    if is_current == Some(false) {
        return waiting("its status is about an older generation".into()).filter(|_| decides);
    }
    if let Err(doubt) = rule.applies(scope) {
        return undecided(Role::When, doubt).filter(|_| decides);
    }
    match rule.holds(Role::InProgress, scope) {
        Ok(false) => {}
        Ok(true) => return waiting(said(Role::InProgress, "holds")),
        Err(doubt) => return undecided(Role::InProgress, doubt),
    }
    match rule.holds(Role::Failed, scope) {
        // A field that tells of failure is often there only when it does.
        Ok(false) | Err(Undecided::Missing(_) | Undecided::Sensitive(_)) => {}
        Ok(true) => return failed(said(Role::Failed, "holds")),
        Err(wrong) => return undecided(Role::Failed, wrong),
    }
    match decides.then(|| rule.holds(Role::Ready, scope))? {
        Ok(false) => waiting(said(Role::Ready, "does not hold yet")),
        Ok(true) => match kubernetes::grace_left(seen, GRACE_SECONDS).filter(|_| is_current.is_none()) {
            Some(seconds) => {
                let reason =
                    format!("its status is from before this change, and counts only {GRACE_SECONDS} s after it");
                Some(Verdict::progressing(id, reason).recheck(seconds))
            }
            None => Some(Verdict::ready(id, said(Role::Ready, "holds"))),
        },
        Err(doubt) => undecided(Role::Ready, doubt),
    }
}

/// Whether the status is about the stored generation. None where it does not say.
fn is_current(seen: &Observation, rule: &Rule) -> Option<bool> {
    let live = seen.subject().live();
    let observed = |holder: Field| holder.get("observedGeneration").scalar().parse::<i64>().ok();
    let is_named = |kind: &str| {
        let quoted = [format!("'{kind}'"), format!("\"{kind}\"")];
        rule.expressions.get(&Role::Ready).is_some_and(|text| quoted.iter().any(|it| text.contains(it)))
    };
    // A condition that nobody renews says nothing of the others, so those that the rule reads come first.
    let latest = |only_named: bool| {
        let conditions = kubernetes::conditions(live).filter(|it| !only_named || is_named(it.kind));
        conditions.filter_map(|it| observed(it.field)).filter(|generation| *generation > 0).max()
    };
    let whole = observed(live.get("status"));
    let oldest = whole.into_iter().chain(latest(true)).min().or_else(|| latest(false))?;
    Some(Some(oldest) >= kubernetes::generation(seen))
}
