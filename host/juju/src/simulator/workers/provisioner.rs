//! Machines, from their creation to their agents' start.

use super::Event;
use super::removal;
use super::uniter;
use crate::client::Lenient;
use crate::simulator::model::{Entity, Machine, Model, Progress};
use crate::simulator::settings::Version;

const RETRIES: u32 = 10;

pub fn next_machine(model: &mut Model, container: Option<(&str, &str)>) -> String {
    match container {
        Some((host, kind)) => format!("{host}/{kind}/{}", model.next(&format!("{host}/{kind}"))),
        None => model.next("machine").to_string(),
    }
}

/// `container` is its host and its kind. Returns its id.
pub fn create_machine(model: &mut Model, container: Option<(&str, &str)>, machine: Machine) -> String {
    let id = next_machine(model, container);
    model.machines.insert(id.clone(), machine);
    set_progress(model, &id, Progress::Pending);
    match container {
        None => model.clock.schedule(model.timing().machine, Event::InstanceRuns(id.clone())),
        Some((host, _)) if has_started(model, host) && !model.is_lost(host) => {
            model.clock.schedule(model.timing().container, Event::InstanceRuns(id.clone()));
        }
        Some(_) => {}
    }
    id
}

pub(super) fn has_started(model: &Model, machine: &str) -> bool {
    model.machines.get(machine).is_some_and(|machine| machine.progress == Progress::Started)
}

pub fn set_progress(model: &mut Model, id: &str, progress: Progress) {
    let (now, version) = (model.clock.now, model.version());
    let Some(machine) = model.machines.get_mut(id) else { return };
    let cause = || format!("no instance of type {} is available", machine.constraints["instance-type"].text());
    let (instance, message) = match progress {
        Progress::Pending => ("allocating", "starting".into()),
        Progress::Retrying => {
            let retry = format!("retrying in 10s ({RETRIES} more attempts)");
            ("allocating", format!("failed to start machine {id} ({}), {retry}", cause()))
        }
        Progress::Failed => ("provisioning error", cause()),
        Progress::Running | Progress::Started => ("running", "Running".into()),
    };
    machine.progress = progress;
    machine.instance.set(instance, &message, now);
    if version == Version::V4 && progress >= Progress::Running {
        machine.instance.since = None;
    }
    match progress {
        Progress::Started => machine.agent.set("started", "", now),
        Progress::Failed => machine.agent.set("down", "agent is not communicating with the server", now),
        _ => machine.agent.set("pending", "", now),
    };
    model.journal.push(Entity::Machine(id.into()));
}

pub(super) fn run_instance(model: &mut Model, id: &str) {
    let Some(machine) = model.machines.get(id).filter(|it| it.agent.name != "stopped") else { return };
    let exhausted = &model.clock.settings.exhausted_instance_types;
    if exhausted.iter().any(|name| machine.constraints["instance-type"] == **name) {
        set_progress(model, id, Progress::Retrying);
        model.clock.schedule(model.timing().hook * RETRIES, Event::ProvisionerGivesUp(id.into()));
    } else {
        set_progress(model, id, Progress::Running);
        model.clock.schedule(model.timing().agent, Event::AgentStarts(id.into()));
    }
}

pub(super) fn give_up(model: &mut Model, id: &str) {
    set_progress(model, id, Progress::Failed);
    removal::stop_machine(model, id);
}

pub(super) fn start_agent(model: &mut Model, id: &str) {
    let Some(machine) = model.machines.get(id).filter(|it| it.agent.name != "stopped") else { return };
    let units = machine.units.clone();
    set_progress(model, id, Progress::Started);
    for container in model.containers_of(id).cloned().collect::<Vec<_>>() {
        model.clock.schedule(model.timing().container, Event::InstanceRuns(container));
    }
    units.iter().for_each(|name| uniter::start_uniter(model, name));
}
