//! The result of a rehearsal, as text and as JSON.

use std::collections::HashSet;

use orchestrate_core::rules::{Gate, Operation};
use orchestrate_core::{Action, DroppedEdge, Plan, Step, count};
use orchestrate_engine::Objection;
use orchestrate_engine::simulation::{Defect, Harm, Incident, Rehearsal, Tally};
use serde_json::{Value, json};

/// One missing rule can be behind hundreds of defects. JSON has them all.
const MOST_SHOWN: usize = 20;

/// `doubt` is why the guards of the deployed revision are not known.
pub(super) fn text(tally: &Tally, rehearsal: &Rehearsal<'_>, doubt: Option<&str>) -> String {
    let mut lines = Vec::new();
    for step in removals(tally, rehearsal) {
        let reason = step.note.as_ref().map(|why| format!(": {} [{}]", why.reason, why.rule)).unwrap_or_default();
        lines.push(format!("the upgrade {}s {}{reason}", verb(step), step.id));
        lines.extend(step.losses.iter().map(|loss| format!("  lost with it: {loss}")));
    }
    for (operation, Objection { id, rule, reason, .. }) in &rehearsal.guarded {
        lines.push(format!("guarded in {}: {id} is taken as kept, since {reason} [{rule}]", name(*operation)));
    }
    if let Some(doubt) = doubt {
        lines.push(format!("not known: which guards the deployed revision has, since {doubt}"));
        lines.push("  if this version lacks one, the real apply is refused; `apply --dry-run` shows that".into());
    }
    lines.extend((!lines.is_empty()).then(String::new));
    lines.push(faults(tally, rehearsal));
    lines.join("\n")
}

/// What an upgrade deletes, replaces or keeps, less what is refused.
fn removals<'r>(tally: &Tally, rehearsal: &'r Rehearsal<'_>) -> Vec<&'r Step> {
    let refused: HashSet<_> = tally
        .defects()
        .into_iter()
        .map(|it| &it.incident)
        .filter(|it| it.harm == Harm::Guard)
        .map(|it| &it.step)
        .collect();
    let exists = |step: &Step| step.resource.as_ref().is_some_and(|it| it.live.is_some());
    let is_removal = |step: &Step| step.destroys() || step.action == Action::Keep;
    let steps = rehearsal.upgrade().into_iter().flat_map(|plan| &plan.steps);
    steps.filter(|step| is_removal(step) && exists(step) && !step.is_hook && !refused.contains(&step.id)).collect()
}

fn verb(step: &Step) -> &'static str {
    match step.action {
        _ if step.replaces => "replace",
        Action::Apply => "update",
        action => action.name(),
    }
}

fn faults(tally: &Tally, rehearsal: &Rehearsal<'_>) -> String {
    let defects = tally.defects();
    let runs = count(tally.runs, "run");
    if defects.is_empty() {
        let apply = if rehearsal.upgrade().is_some() { "upgrade" } else { "apply" };
        let delete = if rehearsal.plan_of(Operation::Delete).is_some() { " and delete" } else { "" };
        let passed = format!("{runs} of {apply}{delete} passed, with no deadlock and no refusal");
        return match rehearsal.assumed {
            0 => passed,
            assumed => format!(
                "{passed}\nthe simulators have no model of {}, taken to become ready",
                count(assumed, "resource")
            ),
        };
    }
    let mut parts: Vec<String> =
        defects.iter().take(MOST_SHOWN).map(|defect| describe(defect, &runs, rehearsal)).collect();
    if defects.len() > MOST_SHOWN {
        parts.push(format!("and {} more, which `-o json` lists", defects.len() - MOST_SHOWN));
    }
    parts.push(match tally.failing_runs {
        0 => format!("the run under typical timing failed, though the {runs} under random timing passed"),
        failing => format!("{failing} of {runs} failed"),
    });
    parts.join("\n\n")
}

fn describe(defect: &Defect, runs: &str, rehearsal: &Rehearsal<'_>) -> String {
    let Incident { operation, harm, step, edge, message } = &defect.incident;
    let mut lines = vec![format!("{} in {}: {step} ({} of {runs})", harm.name(), name(*operation), defect.runs)];
    lines.extend(message.lines().map(|line| format!("  {line}")));
    if let Some((awaited, gate)) = edge {
        let state = if *gate == Gate::Exists { "exists".to_owned() } else { format!("is {gate}") };
        lines.push(format!("  missing edge: {step} waits until {awaited} {state}"));
        lines.push(match rehearsal.plan_of(*operation).and_then(|plan| dropped(plan, step, awaited)) {
            Some(edge) => format!("  {} gives that edge, but it was dropped to break a cycle", edge.why.rule),
            None => format!("  to add it: {}", remedy(step, awaited, gate)),
        });
    }
    lines.push(match defect.seed {
        _ if *harm == Harm::Loss => "  if that is meant: --allow-losses".into(),
        Some(seed) => format!("  to repeat it: --seed {seed} --runs 1"),
        None => "  it happens under typical timing, which every rehearsal starts with".into(),
    });
    lines.join("\n")
}

fn dropped<'p>(plan: &'p Plan, step: &str, awaited: &str) -> Option<&'p DroppedEdge> {
    plan.dropped.iter().find(|edge| edge.waiting == step && edge.awaited == awaited)
}

/// Deletion reverses a wait, so there the annotation goes on the step that has to leave first.
fn remedy(step: &str, awaited: &str, gate: &Gate) -> String {
    let (annotated, value) = match gate {
        Gate::Gone => (awaited, format!("{step} exists")),
        Gate::Exists => (step, format!("{awaited} exists")),
        Gate::State(state) => (step, format!("{awaited} is {state}")),
        Gate::Ready => (step, awaited.to_owned()),
    };
    format!("annotate {annotated} with `orchestrate/after: {value}`")
}

pub(super) fn json(tally: &Tally, rehearsal: &Rehearsal<'_>, doubt: Option<&str>) -> Value {
    let defect = |defect: &&Defect| {
        let Incident { operation, harm, step, edge, message } = &defect.incident;
        json!({
            "kind": harm.name(),
            "operation": name(*operation),
            "id": step,
            "after": edge.as_ref().map(|(id, gate)| json!({"id": id, "gate": gate.to_string()})),
            "message": message,
            "runs": defect.runs,
            "seed": defect.seed,
        })
    };
    let defects: Vec<Value> = tally.defects().iter().map(defect).collect();
    let mut report = json!({
        "version": 1, "runs": tally.runs, "failed": tally.failing_runs, "assumed": rehearsal.assumed, "faults": defects,
    });
    if rehearsal.upgrade().is_some() {
        let removal = |step: &Step| {
            let (rule, reason) = step.note.as_ref().map(|why| (&*why.rule, &why.reason)).unzip();
            json!({"id": step.id, "action": verb(step), "rule": rule, "reason": reason, "losses": step.losses})
        };
        report["removals"] = removals(tally, rehearsal).into_iter().map(removal).collect();
    }
    if let Some(doubt) = doubt {
        report["unknown_guards"] = doubt.into();
    }
    if !rehearsal.guarded.is_empty() {
        let entry = |(operation, Objection { id, rule, reason, .. }): &(Operation, Objection)| json!({"operation": name(*operation), "id": id, "rule": rule, "reason": reason});
        report["guarded"] = rehearsal.guarded.iter().map(entry).collect();
    }
    report
}

fn name(operation: Operation) -> &'static str {
    if operation == Operation::Delete { "delete" } else { "apply" }
}
