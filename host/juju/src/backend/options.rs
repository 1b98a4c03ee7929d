//! What the user chooses for a run against Juju.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use super::input::Declared;
use crate::desired::Machine;

const NEW: &str = "new";

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Destroy the storage of what is removed. Without it, a removal that would destroy any is refused.
    pub destroy_storage: bool,
    /// Remove things even when their hooks or agents fail.
    pub force: bool,
    /// How long each stage of a forced removal waits for an orderly end. With none, Juju chooses.
    pub max_wait: Option<Duration>,
    pub machines: MachineMap,
}

/// Which of the model's machines the input's machines are: `existing`, `KEY=ID` and `KEY=new`, comma-separated.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MachineMap {
    /// Each key that is also an id stands for that machine.
    existing: bool,
    pub(super) ids: BTreeMap<String, String>,
}

impl MachineMap {
    pub(super) fn id_for<'a>(&'a self, machine: &'a Declared<Machine>) -> Option<&'a str> {
        match self.ids.get(&machine.name) {
            Some(id) => Some(id.as_str()).filter(|id| *id != NEW),
            None => (self.existing && !self.ids.values().any(|id| *id == machine.name)).then_some(&machine.name),
        }
    }

    pub(super) fn is_new(&self, key: &str) -> bool {
        self.ids.get(key).is_some_and(|id| id == NEW)
    }
}

impl FromStr for MachineMap {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut map = Self::default();
        for entry in text.split(',').map(str::trim) {
            match entry.rsplit_once('=') {
                None if entry == "existing" => map.existing = true,
                Some((key, id)) if !key.is_empty() && (id == NEW || is_machine_id(id)) => {
                    if id != NEW && map.ids.values().any(|other| other == id) {
                        return Err(format!("machine {id} is given twice"));
                    }
                    if map.ids.insert(key.into(), id.into()).is_some() {
                        return Err(format!("the key {key} is given twice"));
                    }
                }
                _ => return Err(format!("`{entry}` is not `existing`, KEY=ID or KEY=new")),
            }
        }
        Ok(map)
    }
}

fn is_machine_id(id: &str) -> bool {
    let parts: Vec<&str> = id.split('/').collect();
    parts.len() % 2 == 1 && parts.iter().step_by(2).all(|number| number.parse::<u32>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_faulty_map_is_refused_with_its_cause() {
        assert!("existing,0=3,db=4/lxd/0,1=new,2=new".parse::<MachineMap>().is_ok());
        for (text, cause) in [("0", "`0`"), ("0=x", "`0=x`"), ("0=1,2=1", "machine 1"), ("0=1,0=2", "key 0")] {
            assert!(text.parse::<MachineMap>().unwrap_err().contains(cause), "{text}");
        }
    }
}
