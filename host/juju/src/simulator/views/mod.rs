//! A model as its readers see it: in `FullStatus`, in a status history and through the watcher.

mod blur;
mod deltas;
mod history;
mod status;

use std::borrow::Cow;

pub(super) use blur::blur;
pub(super) use deltas::delta;
pub(super) use history::history;
use serde_json::{Value, json};
pub(super) use status::full_status;

use super::clock::Status;
use super::model::{Life, Model, Unit};
use super::settings::Version;
use super::workers::Phase;

/// From the worst down. An application that sets no status has the worst of its units'.
const SEVERITIES: [&str; 7] = ["error", "blocked", "maintenance", "waiting", "active", "terminated", "unknown"];
const SILENT: &str = "agent is not communicating with the server";

pub(super) fn base(base: &str) -> Value {
    let (name, channel) = base.split_once('@').unwrap_or_default();
    let risk = if channel.is_empty() || channel.contains('/') { "" } else { "/stable" };
    json!({"name": name, "channel": format!("{channel}{risk}")})
}

/// Those of its agent and of its workload, as they are recorded. A failed hook shows in the workload's only.
fn recorded_statuses(unit: &Unit) -> [Cow<'_, Status>; 2] {
    if unit.agent.name == "error" {
        return [Cow::Owned(Status::new("idle", "", unit.agent.since)), Cow::Borrowed(&unit.agent)];
    }
    [&unit.agent, unit.pod.fault.as_ref().unwrap_or(&unit.workload)].map(Cow::Borrowed)
}

/// An agent is found to be lost only when status is read, so its `since` is that of its last word.
fn unit_statuses<'a>(model: &Model, name: &str, unit: &'a Unit) -> [Cow<'a, Status>; 2] {
    let [agent, workload] = recorded_statuses(unit);
    let is_away = model.is_lost(&unit.machine) || unit.pod.phase == Phase::Gone || unit.life == Life::Dead;
    if !is_away || agent.name == "allocating" {
        return [agent, workload];
    }
    let advice = match model.version() {
        Version::V4 => "`juju debug-logs` or `juju show-status-log` for more information".into(),
        _ => format!("'juju show-status-log {name}'"),
    };
    let unknown = Cow::Owned(Status::new("unknown", &format!("agent lost, see {advice}"), workload.since));
    let stays = matches!(workload.name, "error" | "terminated");
    [Cow::Owned(Status::new("lost", SILENT, agent.since)), if stays { workload } else { unknown }]
}

fn application_status(model: &Model, name: &str) -> Status {
    let (application, is_v4) = (&model.applications[name], model.version() == Version::V4);
    let heard = model.units_of(name).filter(|(_, unit)| !(is_v4 && model.is_lost(&unit.machine)));
    let statuses = heard.map(|(_, unit)| recorded_statuses(unit)).map(|[_, workload]| workload);
    let worst = statuses.min_by_key(|status| SEVERITIES.iter().position(|it| *it == status.name));
    match (worst, application.pods.unsettled) {
        (Some(worst), Some(since)) if worst.name == "active" => Status::new("waiting", "installing agent", since),
        (Some(worst), _) => Status { since: worst.since.or(Some(application.created)), ..worst.into_owned() },
        (None, _) => Status::new("unknown", "", (!is_v4).then_some(application.created)),
    }
}
