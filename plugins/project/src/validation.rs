//! Finds the mistakes in the rules themselves, whether or not any resource matches them.
//!
//! The host asks once, before it plans, with a batch that holds each rule as a resource. A finding's field is the
//! rule's key, followed by the line within its value.

use orchestrate_sdk::prelude::*;

use crate::expression::Expression;
use crate::fields::{self, Shape};
use crate::kinds::Kind;
use crate::rule::Rule;
use crate::schema;
use crate::spelling::{Mistake, advice};

pub(crate) const RULE: &str = "valid";

const GATES: [&str; 3] = ["exists", "ready", "gone"];

/// What the verdicts on applications, units and machines list.
const JUJU_STATES: [&str; 8] = ["idle", "quiet", "active", "blocked", "maintenance", "waiting", "unknown", "started"];

pub(crate) fn is_rule(resource: &Resource) -> bool {
    resource.provider() == "project"
}

pub(crate) fn check(batch: &Batch, findings: &mut Findings) -> Result<()> {
    for resource in batch.resources() {
        for (key, Mistake { message, line }) in mistakes(&resource.body().parse()?) {
            findings.add(Finding::deny(resource, RULE, message).at_pointer(format!("/{key}/{line}")));
        }
    }
    Ok(())
}

fn mistakes(rule: &Rule) -> Vec<(&'static str, Mistake)> {
    let mut found: Vec<_> = rule.kinds.iter().filter_map(Kind::mistake).map(|it| ("kind", it.into())).collect();
    let is_juju = rule.kinds.iter().all(Kind::is_juju);
    let gates: Vec<_> = GATES.into_iter().chain(JUJU_STATES.into_iter().filter(|_| is_juju)).collect();
    if let Some(gate) = rule.gate.as_deref().filter(|gate| !gates.contains(gate)) {
        found.push(("gate", format!("there is no gate `{gate}`: {}", advice(gate, &gates)).into()));
    }
    for (role, text) in &rule.expressions {
        match Expression::compile(text, *role) {
            Err(mistake) => found.push((role.name(), mistake)),
            Ok(expression) if is_juju && ["metadata", "spec"].iter().any(|field| expression.reads(field)) => {
                let message =
                    "a Juju resource has no `metadata` or `spec`: its fields are at the top, as `self.name` is";
                found.push((role.name(), message.to_owned().into()));
            }
            Ok(_) => {}
        }
    }
    let open = || Shape { live: vec![schema::of_any_object()], ..Shape::default() };
    let shapes: Vec<_> = rule.kinds.iter().map(|kind| kind.shape.clone().unwrap_or_else(open)).collect();
    for (role, mistake) in fields::unknown(rule, &shapes) {
        if found.iter().all(|(key, _)| *key != role.name()) {
            found.push((role.name(), mistake));
        }
    }
    found
}
