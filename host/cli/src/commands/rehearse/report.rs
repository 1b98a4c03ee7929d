//! The result of a rehearsal, as text and as JSON.

use orchestrate_core::rules::{Gate, Operation};
use orchestrate_core::{DroppedEdge, Plan, count};
use orchestrate_engine::simulation::{Defect, Incident, Rehearsal, Tally};
use serde_json::{Value, json};

/// One missing rule can be behind hundreds of defects. JSON has them all.
const MOST_SHOWN: usize = 20;

pub(super) fn text(tally: &Tally, rehearsal: &Rehearsal<'_>) -> String {
    let defects = tally.defects();
    let runs = count(tally.runs, "run");
    if defects.is_empty() {
        let passed = format!("{runs} of apply and delete passed, with no deadlock and no refusal");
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

pub(super) fn json(tally: &Tally, rehearsal: &Rehearsal<'_>) -> Value {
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
    json!({"version": 1, "runs": tally.runs, "failed": tally.failing_runs, "assumed": rehearsal.assumed, "faults": defects})
}

fn name(operation: Operation) -> &'static str {
    if operation == Operation::Delete { "delete" } else { "apply" }
}
