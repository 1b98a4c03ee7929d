//! A plan as JSON. These types are the public format, and the same plan always gives the same bytes.

use std::borrow::Cow;

use orchestrate_core::{Link, Plan, Secrets};
use rayon::prelude::*;
use serde::Serialize;

#[derive(Serialize)]
struct StepJson<'a> {
    id: &'a str,
    action: &'static str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    replace: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<&'static str>,
    after: Vec<Edge<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ready_after: Vec<Edge<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    losses: Vec<Cow<'a, str>>,
}

#[derive(Serialize)]
struct Edge<'a> {
    id: &'a str,
    gate: String,
    rule: &'a str,
    reason: Cow<'a, str>,
}

#[derive(Serialize)]
struct Finding<'a> {
    id: &'a str,
    level: &'static str,
    rule: &'a str,
    message: Cow<'a, str>,
}

/// One step or finding a line, which suits both `diff` and a large plan.
pub(crate) fn render<'a>(plan: &'a Plan, secrets: &Secrets) -> String {
    let edge = |link: &'a Link| {
        let (id, why) = (&plan.steps[link.step].id, &link.why);
        Edge { id, gate: link.gate.to_string(), rule: &why.rule, reason: secrets.mask(&why.reason) }
    };
    let steps = plan.steps.par_iter().map(|step| StepJson {
        id: &step.id,
        action: step.action.name(),
        replace: step.replaces,
        change: step.change_name(),
        after: step.after.iter().map(edge).collect(),
        ready_after: step.ready_after.iter().map(edge).collect(),
        rule: step.note.as_ref().map(|note| &*note.rule),
        reason: step.note.as_ref().map(|note| secrets.mask(&note.reason)),
        losses: step.losses.iter().map(|loss| secrets.mask(loss)).collect(),
    });
    let findings = plan.findings.par_iter().map(|finding| Finding {
        id: &finding.id,
        level: orchestrate_core::level_name(finding.level),
        rule: &finding.why.rule,
        message: secrets.mask(&finding.why.reason),
    });
    format!("{{\"version\":1,\n\"steps\":[{}],\n\"findings\":[{}]}}", lines(steps), lines(findings))
}

fn lines(items: impl ParallelIterator<Item = impl Serialize>) -> String {
    let line = |item| format!("\n{}", serde_json::to_string(&item).expect("strings and lists always serialise"));
    items.map(line).collect::<Vec<_>>().join(",")
}
