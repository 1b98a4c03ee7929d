//! When a model, machine, unit, relation or offer works. Applications are in `workload`.

use orchestrate_sdk::prelude::*;

use crate::inventory::texts;
use crate::relations::is_held_for;
use crate::{actions, workload};

/// In seconds: how long a unit is given to begin its hook for new options. It runs none if they were changed back.
const LONGEST_SILENCE: f64 = 60.0;

pub(crate) fn assess(seen: &Observation) -> Result<Option<Verdict>> {
    let (kind, live) = (seen.subject().kind(), seen.subject().live());
    if !seen.subject().has_live() {
        return Ok(None);
    }
    if let Some(life) = live.get("life").text() {
        return Ok(Some(Verdict::progressing("status", format!("it is {life}"))));
    }
    let verdict = match kind {
        "application" => application(seen),
        "action" => actions::assess(seen)?,
        "machine" => machine(live, seen.subject().desired().get("wait-for-hostname").is_true()),
        "unit" => unit(live),
        "model" => by_status(live, &["error", "suspended"], &["busy", "destroying"]),
        "relation" => relation(seen)?,
        // A saas shows the workload of the far application, which is that model's concern.
        "offer" | "saas" => by_status(live, &["terminated"], &[]),
        _ => return Ok(None),
    };
    let may_heal = verdict.health == Health::Failed && !live.get("lost-relations").exists() && verdict.rule != "action";
    Ok(Some(if may_heal { verdict.hold(seconds("error-grace", seen)) } else { verdict }))
}

fn seconds(setting: &str, seen: &Observation) -> f64 {
    seen.settings().get(setting).number().unwrap_or_default()
}

fn application(seen: &Observation) -> Verdict {
    let (verdict, live) = (workload::assess(seen), seen.subject().live());
    if !verdict.states.iter().any(|state| state == "idle") {
        return once_quiet(verdict, live, seen);
    }
    match (quiet_left(live, seen), texts(live.get("failed-actions")).next()) {
        (left, _) if left > 0.0 && verdict.health != Health::Ready => verdict.recheck(left),
        (left, _) if left > 0.0 => once_quiet(verdict, live, seen),
        (_, Some(action)) if verdict.health != Health::Ready => {
            Verdict::failed("action", format!("{}, and action/{action} has failed", verdict.reason))
        }
        _ => verdict.state(actions::QUIET),
    }
}

fn relation(seen: &Observation) -> Result<Verdict> {
    let live = seen.subject().live();
    // A relation stays `joining` while an end has no units, so that is no reason to wait.
    let mut verdict = by_status(live, &["error"], &["broken", "suspending", "suspended"]);
    let ends = live.get("ends").items().map(|end| end.get("application").scalar());
    for name in ends.filter(|name| is_held_for(seen.subject(), name)) {
        for application in seen.lookup(Query::new("", "application").named(name))?.found() {
            let units = || application.live().get("units").items();
            verdict = match (units().find_map(unit_error), units().find_map(unit_activity)) {
                (Some(error), _) => return Ok(Verdict::failed("error", error)),
                (_, Some(activity)) => return Ok(Verdict::progressing("relations-made", activity)),
                _ => once_quiet(verdict, application.live(), seen),
            };
        }
    }
    Ok(verdict)
}

/// In seconds. The period counts from the controller's own time of the last change, so it may be over before the run
/// begins.
fn quiet_left(application: Field, seen: &Observation) -> f64 {
    let period = seconds("quiet-period", seen);
    let is_silent = application.get("units").items().any(|unit| unit.get("reconfiguring").is_true());
    let period = if is_silent { period.max(LONGEST_SILENCE) } else { period };
    let left = period - application.get("quiet-for").number().unwrap_or_default() - seen.clock().unchanged;
    if application.get("units").exists() { left } else { 0.0 }
}

pub(crate) fn once_quiet(verdict: Verdict, application: Field, seen: &Observation) -> Verdict {
    match quiet_left(application, seen) {
        // A hold counts from when the verdict began, which can be as early as the wait. Asking again is what ends it.
        left if left > 0.0 && verdict.health == Health::Ready => {
            verdict.hold(seen.clock().elapsed + left).recheck(left)
        }
        _ => verdict,
    }
}

/// `blocked: need a database`.
pub(crate) fn described(status: Field) -> String {
    let word = status.get("status").text().unwrap_or("unknown");
    status.get("message").text().map_or(word.into(), |message| format!("{word}: {message}"))
}

fn by_status(live: Field, failing: &[&str], passing: &[&str]) -> Verdict {
    let status = live.get("status");
    match (live.get("error").text(), status.get("status").text()) {
        (Some(error), _) => Verdict::failed("error", error),
        (_, None) => Verdict::ready("status", "it exists"),
        (_, Some(word)) if failing.contains(&word) => Verdict::failed("error", described(status)),
        (_, Some(word)) if passing.contains(&word) => Verdict::progressing("status", described(status)).state(word),
        (_, Some(word)) => Verdict::ready("status", described(status)).state(word),
    }
}

pub(crate) fn machine_error(machine: Field) -> Option<String> {
    let is_error = |status: &Field| matches!(status.get("status").scalar(), "error" | "provisioning error");
    let failed = [machine.get("instance"), machine.get("agent")].into_iter().find(is_error);
    let error = failed.map(described).or_else(|| machine.get("error").text().map(Into::into))?;
    Some(format!("machine {}: {error}", machine.get("id").scalar()))
}

fn machine(machine: Field, needs_hostname: bool) -> Verdict {
    let (id, agent) = (machine.get("id").scalar(), machine.at("agent.status").text().unwrap_or("pending"));
    let verdict = match machine_error(machine) {
        Some(error) => Verdict::failed("error", error),
        None if agent == "pending" && machine.at("instance.status").is("running") => {
            Verdict::progressing("machine", format!("machine {id} runs, and its agent is being installed"))
        }
        None if agent == "pending" => {
            Verdict::progressing("machine", format!("machine {id} is {}", described(machine.get("instance"))))
        }
        None if agent != "started" => {
            Verdict::progressing("machine", format!("machine {id} is {}", described(machine.get("agent"))))
        }
        None if needs_hostname && !machine.get("hostname").exists() => {
            Verdict::progressing("machine", format!("machine {id} has no host name yet"))
        }
        None => Verdict::ready("machine", format!("machine {id} has started")),
    };
    verdict.state(agent)
}

/// A failed hook shows as an error of the workload while the agent is idle.
pub(crate) fn unit_error(unit: Field) -> Option<String> {
    let is_error = |status: &Field| matches!(status.get("status").scalar(), "error" | "failed");
    let failed = [unit.get("workload"), unit.get("agent")].into_iter().find(is_error);
    let failed = failed.filter(|status| status.get("status").is("error") || !awaits_download(unit));
    let own =
        failed.map(|status| status.get("message").text().unwrap_or("it is in error")).or(unit.get("error").text());
    let error = own.map(Into::into).or_else(|| machine_error(unit.get("machine")))?;
    Some(format!("{}: {error}", unit.get("name").scalar()))
}

/// While the controller fetches a refreshed charm the agent fails, and then recovers by itself.
fn awaits_download(unit: Field) -> bool {
    unit.get("upgrading").is_true() && unit.at("agent.status").is("failed")
}

/// Its workload still has a status of Juju's own. An agent that restarts after a failed `install` is idle for a moment.
fn is_unstarted(unit: Field) -> bool {
    ["installing charm software", "agent initialising", "installing agent"]
        .contains(&unit.at("workload.message").scalar())
        && ["maintenance", "waiting"].contains(&unit.at("workload.status").scalar())
}

/// What keeps a unit's agent from being at rest.
pub(crate) fn unit_activity(unit: Field) -> Option<String> {
    let (name, agent) = (unit.get("name").scalar(), unit.get("agent"));
    // update-status runs every few minutes for ever, so a large application is never free of it.
    let is_routine = agent.get("status").is("executing") && agent.get("message").scalar().contains("update-status");
    if let Some(life) = unit.get("life").text() {
        Some(format!("{name} is {life}"))
    } else if agent.get("status").is("allocating") || (agent.get("status").is("idle") && is_unstarted(unit)) {
        Some(format!("{name} is {}", described(unit.get("workload"))))
    } else if awaits_download(unit) {
        Some(format!("{name} waits for the controller to fetch the new charm"))
    } else if !agent.get("status").is("idle") && !is_routine {
        Some(format!("{name} is {}", described(agent)))
    } else {
        let old = if unit.get("machine").exists() { "charm or resources" } else { "charm or image" };
        unit.get("upgrading").is_true().then(|| format!("{name} still runs the old {old}"))
    }
}

/// The workload is judged with the application, which knows the status that the user expects.
fn unit(unit: Field) -> Verdict {
    if unit.get("skipped").is_true() {
        return Verdict::ready("unit", "its application gets its units from Juju");
    }
    match (unit_error(unit), unit_activity(unit)) {
        (Some(error), _) => Verdict::failed("error", error),
        (_, Some(activity)) => Verdict::progressing("unit", activity),
        _ => {
            let reason = format!("{} is up, and {}", unit.get("name").scalar(), described(unit.get("workload")));
            Verdict::ready("unit", reason).state("idle").state(unit.at("workload.status").text().unwrap_or("unknown"))
        }
    }
}
