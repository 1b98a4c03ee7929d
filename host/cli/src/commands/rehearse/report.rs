//! The result of a rehearsal, as text and as JSON.

use orchestrate_core::rules::{Gate, Operation};
use orchestrate_core::{DroppedEdge, Plan};
use serde_json::{Value, json};

use super::incident::{Defect, Incident, Tally};
use super::script::Script;
use crate::output::count;

/// One missing rule can be behind hundreds of faults. JSON has them all.
const MOST_SHOWN: usize = 20;

pub(super) fn text(tally: &Tally, script: &Script<'_>) -> String {
    let faults = tally.faults();
    let runs = count(tally.runs, "run");
    if faults.is_empty() {
        let passed = format!("{runs} of apply and delete passed, with no deadlock and no refusal");
        return match script.assumed {
            0 => passed,
            assumed => format!(
                "{passed}\nthe simulators have no model of {}, taken to become ready",
                count(assumed, "resource")
            ),
        };
    }
    let mut parts: Vec<String> = faults.iter().take(MOST_SHOWN).map(|fault| describe(fault, &runs, script)).collect();
    if faults.len() > MOST_SHOWN {
        parts.push(format!("and {} more, which `-o json` lists", faults.len() - MOST_SHOWN));
    }
    parts.push(match tally.failing_runs {
        0 => format!("the run under typical timing failed, though the {runs} under random timing passed"),
        failing => format!("{failing} of {runs} failed"),
    });
    parts.join("\n\n")
}

fn describe(fault: &Defect, runs: &str, script: &Script<'_>) -> String {
    let Incident { operation, harm, step, edge, message } = &fault.incident;
    let mut lines = vec![format!("{} in {}: {step} ({} of {runs})", harm.name(), name(*operation), fault.runs)];
    lines.extend(message.lines().map(|line| format!("  {line}")));
    if let Some((awaited, gate)) = edge {
        let state = if *gate == Gate::Exists { "exists".to_owned() } else { format!("is {gate}") };
        lines.push(format!("  missing edge: {step} waits until {awaited} {state}"));
        lines.push(match script.plan_of(*operation).and_then(|plan| dropped(plan, step, awaited)) {
            Some(edge) => format!("  {} gives that edge, but it was dropped to break a cycle", edge.why.rule),
            None => format!("  to add it: {}", remedy(step, awaited, gate)),
        });
    }
    lines.push(match fault.seed {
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

pub(super) fn json(tally: &Tally, script: &Script<'_>) -> Value {
    let fault = |fault: &&Defect| {
        let Incident { operation, harm, step, edge, message } = &fault.incident;
        json!({
            "kind": harm.name(),
            "operation": name(*operation),
            "id": step,
            "after": edge.as_ref().map(|(id, gate)| json!({"id": id, "gate": gate.to_string()})),
            "message": message,
            "runs": fault.runs,
            "seed": fault.seed,
        })
    };
    let faults: Vec<Value> = tally.faults().iter().map(fault).collect();
    json!({"version": 1, "runs": tally.runs, "failed": tally.failing_runs, "assumed": script.assumed, "faults": faults})
}

fn name(operation: Operation) -> &'static str {
    if operation == Operation::Delete { "delete" } else { "apply" }
}
