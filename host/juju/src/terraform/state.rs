//! What Terraform's state and its `moved` blocks say about resources. The state is only ever read.

use std::collections::BTreeMap;
use std::path::Path;

use orchestrate_core::Problem;
use orchestrate_hcl::Data;
use serde_json::Value;

use super::schema::Arguments;
use crate::desired::naming::with_count_toggled;

#[derive(Clone, Default)]
pub(super) struct State {
    /// The attributes of each instance, by its address.
    instances: BTreeMap<String, Value>,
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
        let mut instances = BTreeMap::new();
        for resource in list(&state["resources"]) {
            if resource["mode"] != "managed" {
                continue;
            }
            let module = resource["module"].as_str().map(|module| format!("{module}.")).unwrap_or_default();
            let [kind, name] = ["type", "name"].map(|key| resource[key].as_str().unwrap_or_default());
            for instance in list(&resource["instances"]).into_iter().filter(|instance| instance["deposed"].is_null()) {
                let key = instance.get("index_key").map(|key| format!("[{key}]")).unwrap_or_default();
                // An action that failed is tainted, and Terraform would run it again.
                if kind != "juju_action" || instance["status"] != "tainted" {
                    instances.insert(format!("{module}{kind}.{name}{key}"), instance["attributes"].clone());
                }
            }
        }
        Ok(Self { instances, moves: Vec::new() })
    }

    pub fn has_machines(&self) -> bool {
        self.instances.keys().any(|address| address.contains("juju_machine."))
    }

    pub fn attribute(&self, address: &str, name: &str) -> Option<&str> {
        self.instance(address)?[name].as_str().filter(|text| !text.is_empty())
    }

    /// The attributes of an instance that Terraform would not replace, since it has these arguments already.
    pub fn unchanged(&self, address: &str, arguments: &Arguments) -> Option<&Value> {
        let mut compared = arguments.iter().filter(|(name, _)| !name.starts_with("model"));
        self.instance(address)
            .filter(|held| compared.all(|(name, value)| held.get(name).is_none_or(|it| agrees(value, it))))
    }

    fn instance(&self, address: &str) -> Option<&Value> {
        [address.to_owned()].into_iter().chain(self.earlier_addresses(address)).find_map(|it| self.instances.get(&it))
    }

    /// Its former addresses, and the one that it had if it has gained or lost its `count`.
    pub fn earlier_addresses(&self, address: &str) -> Vec<String> {
        let implied = with_count_toggled(address).filter(|old| self.moves.iter().all(|(from, _)| from != old));
        self.former_addresses(address).into_iter().chain(implied).collect()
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

/// What is not known while planning is taken to be as it was.
fn agrees(value: &orchestrate_hcl::Value, held: &Value) -> bool {
    match &value.data {
        Data::Map(entries) => {
            let given = || entries.iter().filter(|(_, item)| !item.is_null());
            let count = held.as_object().map_or(0, |held| held.values().filter(|item| !item.is_null()).count());
            given().count() == count && given().all(|(key, item)| agrees(item, &held[key]))
        }
        _ => value.text().ok().is_none_or(|text| orchestrate_hcl::Value::from(held).text().is_ok_and(|it| it == text)),
    }
}
