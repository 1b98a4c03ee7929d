//! Why something is stalled or has failed, and what the user can do.

use orchestrate_sdk::prelude::*;

use crate::inventory::is_going;
use crate::readiness::{described, machine_error, unit_error};
use crate::workload;

/// In seconds. A new instance updates its packages before its agent starts, which takes minutes.
const AGENT_START: f64 = 300.0;

pub(crate) fn diagnose(seen: &Observation) -> Option<Cause> {
    let (subject, live) = (seen.subject(), seen.subject().live());
    let is_overdue = seen.clock().unchanged >= AGENT_START;
    match subject.kind() {
        "machine" => machine(live, is_overdue),
        "unit" => unit(live, is_overdue),
        "application" => live.get("units").items().find_map(|it| unit(it, is_overdue)).or_else(|| blocked(subject)),
        "offer" if is_going(subject) && live.get("connections").exists() => {
            Some(Cause::new("in-use", "another model is still related to it; `juju offers` shows which"))
        }
        _ => None,
    }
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
        let message = format!("{}; once that is mended, run `juju resolved {name}`", unit_error(unit)?);
        Some(Cause::new("error", message).logs(LogSource::new("unit", None, name)))
    })
}

fn blocked(application: &Resource) -> Option<Cause> {
    if is_going(application) || workload::expected(application).any(|status| status == "blocked") {
        return None;
    }
    let live = application.live();
    let workloads = live.get("units").items().map(|unit| unit.get("workload"));
    let status = workloads.chain([live.get("status")]).find(|status| status.get("status").is("blocked"))?;
    let advice = "it may lack a relation, an option or an action; if that is as intended, set expect-status to blocked";
    Some(Cause::new("workload", format!("the charm says it is {}\n{advice}", described(status))))
}
