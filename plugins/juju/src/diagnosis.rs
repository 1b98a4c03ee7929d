//! Why something is stalled or has failed, and what the user can do.

use orchestrate_sdk::prelude::*;

use crate::inventory::{is_going, listed, texts};
use crate::readiness::{described, machine_error, unit_error};
use crate::workload;

/// In seconds. A new instance updates its packages before its agent starts, which takes minutes.
const AGENT_START: f64 = 300.0;
/// In seconds. A pod that can be scheduled has usually begun by then.
const POD_START: f64 = 60.0;

pub(crate) fn diagnose(seen: &Observation) -> Result<Option<Cause>> {
    let (subject, live) = (seen.subject(), seen.subject().live());
    if is_going(subject) {
        return removal(seen);
    }
    let is_overdue = seen.clock().unchanged >= AGENT_START;
    Ok(match subject.kind() {
        "machine" => machine(live, is_overdue),
        "unit" => unit(live, is_overdue).or_else(|| lost(seen, live)),
        "application" => {
            let failed = live.get("units").items().find_map(|it| unit(it, is_overdue));
            let lost = || live.get("units").items().find_map(|it| lost(seen, it));
            failed.or_else(lost).or_else(|| missing_pod(seen)).or_else(|| blocked(subject))
        }
        _ => None,
    })
}

fn removal(seen: &Observation) -> Result<Option<Cause>> {
    let live = seen.subject().live();
    // A relation ends only once the units at both its ends have left it, and an application only after its relations.
    let others = match seen.subject().kind() {
        "machine" => return Ok(machine(live, false)),
        "offer" if live.get("connections").exists() => {
            return Ok(Some(Cause::new("in-use", "another model is still related to it; `juju offers` shows which")));
        }
        "model" => return Ok(contents(live)),
        "unit" => return Ok(held_up(seen, &[live])),
        "relation" => live.get("ends"),
        "application" | "saas" => live.get("relations"),
        _ => return Ok(None),
    };
    let mut units: Vec<Field> = live.get("units").items().collect();
    // All are asked for before any answer is needed, which takes one round.
    let ask = |other: Field| seen.lookup(Query::new("", "application").named(other.get("application").scalar()));
    for answer in others.items().map(ask).collect::<Vec<_>>() {
        units.extend(answer?.found().iter().flat_map(|application| application.live().get("units").items()));
    }
    // On Kubernetes, Juju can lose sight of an application that another client removed before its first pod started.
    let is_caas = seen.facts().get("model-type").is("caas");
    let stalled = (is_caas && seen.clock().unchanged >= POD_START && !seen.facts().get("force-removal").is_true())
        .then(|| Cause::new("stuck-removal", "Juju shows no progress; if that lasts, go past it with --force-removal"));
    Ok(held_up(seen, &units).or(stalled))
}

fn held_up(seen: &Observation, units: &[Field]) -> Option<Cause> {
    let units = || units.iter().copied().filter(|unit| !unit.get("life").is("dead"));
    let is_hook_error = |unit: &Field| unit.at("workload.status").is("error");
    let (trouble, lasted) = match units().find(is_hook_error) {
        // Juju runs the hook again and again, and each time counts as a change.
        Some(failed) => (unit_error(failed)?, seen.clock().elapsed),
        // A pod's agent is lost for a moment whenever it stops.
        None => {
            let lost = units().find(|unit| unit.at("agent.status").is("lost"))?;
            (format!("{}: its agent is lost", lost.get("name").scalar()), seen.clock().unchanged)
        }
    };
    if seen.facts().get("force-removal").is_true() {
        return Some(Cause::new(
            "stuck-removal",
            format!("{trouble}; Juju waits before it uses force, and --max-wait shortens that"),
        ));
    }
    let cause = Cause::new("stuck-removal", format!("{trouble}; mend that, or go past it with --force-removal"));
    Some(after_grace(cause, lasted, seen))
}

fn contents(model: Field) -> Option<Cause> {
    let named = |kind, list| texts(model.get(list)).map(move |name| format!("{kind} {name}"));
    let mut held: Vec<_> = named("application", "applications").chain(named("machine", "machines")).collect();
    if held.is_empty() {
        held.extend(model.get("storage").items().map(|it| format!("storage {}", it.get("id").scalar())));
    }
    (!held.is_empty()).then(|| Cause::new("in-use", format!("it still holds {}", listed(held))))
}

/// Juju knows nothing of a pod that is not scheduled.
fn missing_pod(seen: &Observation) -> Option<Cause> {
    let (name, live) = (seen.subject().name(), seen.subject().live());
    let patience = seen.settings().get("error-grace").number().map_or(POD_START, |grace| grace.min(POD_START));
    let scale = live.get("scale").integer().filter(|_| seen.clock().unchanged >= patience)?;
    let has_agent = |number: &i64| {
        let unit = live.get("units").items().find(|unit| unit.get("name").is(&format!("{name}/{number}")));
        unit.is_some_and(|unit| !["allocating", "lost"].contains(&unit.at("agent.status").scalar()))
    };
    let (pod, model) =
        (format!("{name}-{}", (0..scale).find(|it| !has_agent(it))?), seen.facts().get("model-name").scalar());
    Some(Cause::new("unit", format!("the pod {pod} has not started; `kubectl describe pod {pod} -n {model}` says why")))
}

fn machine(machine: Field, is_overdue: bool) -> Option<Cause> {
    let id = machine.get("id").scalar();
    if let Some(error) = machine_error(machine) {
        return Some(Cause::new("error", format!("{error}; once that is mended, run `juju retry-provisioning {id}`")));
    }
    let message = match (machine.at("agent.status").scalar(), machine.at("instance.status").scalar()) {
        ("pending", "running") if is_overdue => {
            "runs, but its agent has not reached the controller; check the network between them"
        }
        ("down", _) => "has lost its connection to the controller",
        _ => return None,
    };
    Some(Cause::new("machine", format!("machine {id} {message}")))
}

fn unit(unit: Field, is_overdue: bool) -> Option<Cause> {
    let name = unit.get("name").scalar();
    machine(unit.get("machine"), is_overdue).or_else(|| {
        let error = unit_error(unit)?;
        let advice =
            error.contains("hook failed").then(|| format!("; once that is mended, run `juju resolved {name}`"));
        let message = error + &advice.unwrap_or_default();
        Some(Cause::new("error", message).logs(LogSource::new("unit", None, name)))
    })
}

/// A unit's agent is part of its machine's. Juju 4 can lose track of one that runs, until it connects anew.
fn lost(seen: &Observation, unit: Field) -> Option<Cause> {
    let (name, id) = (unit.get("name").scalar(), unit.at("machine.id").scalar());
    (unit.at("agent.status").is("lost") && unit.at("machine.agent.status").is("started")).then(|| {
        let restart = format!("juju ssh {id} sudo systemctl restart jujud-machine-{}", id.replace('/', "-"));
        let cause = Cause::new("unit", format!("{name} is lost while its machine is up; try `{restart}`"));
        after_grace(cause, seen.clock().unchanged, seen)
    })
}

fn after_grace(cause: Cause, lasted: f64, seen: &Observation) -> Cause {
    if Some(lasted) >= seen.settings().get("error-grace").number() { cause.hopeless() } else { cause }
}

fn blocked(application: &Resource) -> Option<Cause> {
    if workload::expected(application).any(|status| status == "blocked") {
        return None;
    }
    let live = application.live();
    let workloads = live.get("units").items().map(|unit| unit.get("workload"));
    let status = workloads.chain([live.get("status")]).find(|status| status.get("status").is("blocked"))?;
    let advice = "it may lack a relation, an option or an action; if that is as intended, set expect-status to blocked";
    Some(Cause::new("workload", format!("the charm says it is {}\n{advice}", described(status))))
}
