//! What Terraform's state says and its `moved` blocks say about machines. The state is only ever read.

use std::collections::BTreeMap;
use std::path::Path;

use orchestrate_core::Problem;
use serde_json::Value;

use crate::desired::naming::with_count_toggled;

#[derive(Clone, Default)]
pub(super) struct State {
    /// The attributes of each `juju_machine`, by its address.
    machines: BTreeMap<String, Value>,
    /// From where to where. The ends are one instance, a whole resource or a module.
    moves: Vec<(String, String)>,
}

impl State {
    pub fn load(path: &Path) -> Result<Self, Problem> {
        let source = orchestrate_input::load(path)?;
        let state: Value = serde_json::from_str(&source.text).unwrap_or_default();
        if state["version"] != 4 {
            let problem = Problem::error(format!("{} is not a Terraform state of version 4", source.name));
            return Err(problem.hint("`terraform state pull` prints one"));
        }
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let mut machines = BTreeMap::new();
        for resource in list(&state["resources"]) {
            if resource["mode"] != "managed" || resource["type"] != "juju_machine" {
                continue;
            }
            let module = resource["module"].as_str().map(|module| format!("{module}.")).unwrap_or_default();
            let name = resource["name"].as_str().unwrap_or_default();
            for instance in list(&resource["instances"]).into_iter().filter(|instance| instance["deposed"].is_null()) {
                let key = instance.get("index_key").map(|key| format!("[{key}]")).unwrap_or_default();
                machines.insert(format!("{module}juju_machine.{name}{key}"), instance["attributes"].clone());
            }
        }
        Ok(Self { machines, moves: Vec::new() })
    }

    pub fn is_empty(&self) -> bool {
        self.machines.is_empty()
    }

    pub fn attribute(&self, address: &str, name: &str) -> Option<&str> {
        let implied = with_count_toggled(address).filter(|old| self.moves.iter().all(|(from, _)| from != old));
        let mut addresses = [address.to_owned()].into_iter().chain(self.former_addresses(address)).chain(implied);
        addresses.find_map(|address| self.machines.get(&address))?[name].as_str().filter(|text| !text.is_empty())
    }

    pub fn add_move(&mut self, from: String, to: String) {
        self.moves.push((from, to));
    }

    /// Follows the `moved` blocks backwards, in whatever order they are written.
    pub fn former_addresses(&self, address: &str) -> Vec<String> {
        let undo = |(from, to): &(String, String), address: &str| {
            let rest = address.strip_prefix(to)?;
            let keeps_key = rest.starts_with('[') && !from.ends_with(']') && !to.ends_with(']');
            (rest.is_empty() || rest.starts_with('.') || keeps_key).then(|| format!("{from}{rest}"))
        };
        let (mut found, mut unused, mut next) = (vec![address.to_owned()], Vec::from_iter(&self.moves), 0);
        while let Some(later) = found.get(next).cloned() {
            unused.retain(|step| undo(step, &later).map(|earlier| found.push(earlier)).is_none());
            next += 1;
        }
        found.split_off(1)
    }
}
