//! What Terraform's state says about machines. It is only ever read.

use std::collections::BTreeMap;
use std::path::Path;

use orchestrate_core::Problem;
use serde_json::Value;

/// The attributes of each `juju_machine`, by its address.
#[derive(Clone, Default)]
pub(super) struct State(BTreeMap<String, Value>);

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
        Ok(Self(machines))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn attribute(&self, address: &str, name: &str) -> Option<&str> {
        self.0.get(address)?[name].as_str().filter(|text| !text.is_empty())
    }

    /// Follows a `moved` block, whose ends are one instance, a whole resource or a module.
    pub fn rename(&mut self, from: &str, to: &str) {
        let renamed = |address: &str| {
            let rest = address.strip_prefix(from).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))?;
            (!(to.ends_with(']') && rest.starts_with('['))).then(|| format!("{to}{rest}"))
        };
        let machines = std::mem::take(&mut self.0).into_iter();
        self.0 = machines.map(|(address, machine)| (renamed(&address).unwrap_or(address), machine)).collect();
    }
}
