//! Machines, from their creation to their agents' start.

use super::Event;
use crate::client::Lenient;
use crate::simulator::model::{Entity, Machine, Model, Progress};
use crate::simulator::settings::Version;

const RETRIES: u32 = 10;

impl Model {
    pub fn next_machine(&mut self, container: Option<(&str, &str)>) -> String {
        match container {
            Some((host, kind)) => format!("{host}/{kind}/{}", self.next(&format!("{host}/{kind}"))),
            None => self.next("machine").to_string(),
        }
    }

    /// `container` is its host and its kind. Returns its id.
    pub fn create_machine(&mut self, container: Option<(&str, &str)>, machine: Machine) -> String {
        let id = self.next_machine(container);
        self.machines.insert(id.clone(), machine);
        self.set_progress(&id, Progress::Pending);
        match container {
            None => self.clock.schedule(self.timing().machine, Event::InstanceRuns(id.clone())),
            Some((host, _)) if self.has_started(host) && !self.is_lost(host) => {
                self.clock.schedule(self.timing().container, Event::InstanceRuns(id.clone()));
            }
            Some(_) => {}
        }
        id
    }

    pub(super) fn has_started(&self, machine: &str) -> bool {
        self.machines.get(machine).is_some_and(|machine| machine.progress == Progress::Started)
    }

    pub fn set_progress(&mut self, id: &str, progress: Progress) {
        let (now, version) = (self.clock.now, self.version());
        let Some(machine) = self.machines.get_mut(id) else { return };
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
        self.journal.push(Entity::Machine(id.into()));
    }

    pub(super) fn run_instance(&mut self, id: &str) {
        let Some(machine) = self.machines.get(id).filter(|it| it.agent.name != "stopped") else { return };
        let exhausted = &self.clock.settings.exhausted_instance_types;
        if exhausted.iter().any(|name| machine.constraints["instance-type"] == **name) {
            self.set_progress(id, Progress::Retrying);
            self.clock.schedule(self.timing().hook * RETRIES, Event::ProvisionerGivesUp(id.into()));
        } else {
            self.set_progress(id, Progress::Running);
            self.clock.schedule(self.timing().agent, Event::AgentStarts(id.into()));
        }
    }

    pub(super) fn give_up(&mut self, id: &str) {
        self.set_progress(id, Progress::Failed);
        self.stop_machine(id);
    }

    pub(super) fn start_agent(&mut self, id: &str) {
        let Some(machine) = self.machines.get(id).filter(|it| it.agent.name != "stopped") else { return };
        let units = machine.units.clone();
        self.set_progress(id, Progress::Started);
        for container in self.containers_of(id).cloned().collect::<Vec<_>>() {
            self.clock.schedule(self.timing().container, Event::InstanceRuns(container));
        }
        units.iter().for_each(|name| self.start_uniter(name));
    }
}
