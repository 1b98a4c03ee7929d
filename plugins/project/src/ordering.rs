//! `needs`.

use orchestrate_sdk::prelude::*;

use crate::expression::{Expression, Scope, Undecided};
use crate::rule::{Role, Rule};

pub(crate) fn order(batch: &Batch, order: &mut Order) -> Result<()> {
    let rules = Rule::with(batch, &[Role::Needs])?;
    for resource in batch.resources() {
        let rules: Vec<_> = rules.iter().filter(|rule| rule.is_about(resource)).collect();
        if rules.is_empty() {
            continue;
        }
        let scope = Scope::of_desired(batch, resource);
        let former = (resource.has_desired() && resource.has_live()).then(|| Scope::of_live(batch, resource));
        for rule in rules {
            let (keys, doubts) = needs(rule, &scope);
            let edge = |key: &String| Edge::new(resource, Node::key(key), &rule.id, rule.reason(Role::Needs));
            for key in &keys {
                let edge = edge(key).gate(gate(rule));
                order.add(if rule.uses { edge.uses() } else { edge });
            }
            // What only the live version needs stays until the new one works.
            let former_keys = former.iter().flat_map(|former| needs(rule, former).0);
            for key in former_keys.filter(|key| !keys.contains(key) && gate(rule) != Gate::Gone) {
                order.add(edge(&key).phase(Phase::Handover));
            }
            for doubt in doubts {
                match doubt {
                    Undecided::Wrong(_) => order.add(Finding::deny(resource, &rule.id, doubt.of(Role::Needs))),
                    Undecided::Missing(_) if resource.intent() != Intent::Present => {}
                    _ => {
                        let message = format!("the rule gives it no order, since {}", doubt.with_remedy());
                        order.add(Finding::warn(resource, &rule.id, message));
                    }
                }
            }
        }
    }
    Ok(())
}

fn needs(rule: &Rule, scope: &Scope) -> (Vec<String>, Vec<Undecided>) {
    match rule
        .applies(scope)
        .and_then(|applies| Ok((applies, Expression::cached(&rule.expressions[&Role::Needs], Role::Needs)?)))
    {
        Ok((true, expression)) => expression.keys(scope),
        Ok((false, _)) => Default::default(),
        Err(doubt) => (Vec::new(), vec![doubt]),
    }
}

fn gate(rule: &Rule) -> Gate {
    match rule.gate.as_deref() {
        None | Some("ready") => Gate::Ready,
        Some("exists") => Gate::Exists,
        Some("gone") => Gate::Gone,
        Some(state) => Gate::State(state.into()),
    }
}
