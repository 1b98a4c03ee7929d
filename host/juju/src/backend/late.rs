//! Fills in the values that exist only once something else does.

use orchestrate_core::backend::BackendError;

use super::ledger::Ledger;
use super::snapshot::Snapshot;
use crate::desired::{self, MachineField, Part, Unresolved};

impl Ledger {
    pub fn resolve(&self, parts: &[Part], snapshot: &Snapshot) -> Result<String, Unresolved> {
        desired::resolve(parts, &|part| match part {
            Part::Machine { key, field } => {
                let machine = snapshot.machines.get(self.matches.id(key)?)?;
                let value = match field {
                    MachineField::Id => &machine.id,
                    MachineField::InstanceId => &machine.instance_id,
                    MachineField::Hostname => &machine.hostname,
                };
                Some(value.clone()).filter(|value| !value.is_empty())
            }
            Part::ModelUuid => Some(snapshot.model.as_ref().map_or("(the model's uuid)", |it| &it.uuid).into()),
            Part::SecretId { name } => Some(self.find_secret(name, snapshot)?.id.clone()),
            Part::Random { name, attribute } => self.drawn.get(name)?.get(attribute).cloned(),
            Part::Text(_) | Part::Sorted { .. } => None,
        })
    }
}

impl Unresolved {
    /// `what` is the place of the value, such as "an option".
    pub(super) fn holds_up(&self, what: &str) -> BackendError {
        BackendError::retry(match self {
            Self::Machine(key) => format!("{what} needs machine \"{key}\", which has not started"),
            Self::Secret(name) => format!("{what} needs secret \"{name}\", which has not been written"),
        })
    }

    /// What a preview shows for the value.
    pub(super) fn placeholder(&self) -> String {
        match self {
            Self::Machine(key) => format!("(known once machine {key} has started)"),
            Self::Secret(name) => format!("(known once secret/{name} has been written)"),
        }
    }
}
