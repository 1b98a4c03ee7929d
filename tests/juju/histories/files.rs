//! An input as a bundle or as a Terraform plan.

use std::fmt::Write;

use serde_json::{Value, json};

use super::input::{Application, Input, Placement, REMOTE, Relation};

const BASE: &str = "ubuntu@24.04";

impl Input {
    /// `neighbour` is the model that offers [`REMOTE`].
    pub fn file(&self, neighbour: &str) -> String {
        let url = format!("{neighbour}.{REMOTE}");
        if self.is_terraform { self.plan(&url) } else { self.bundle(&url) }
    }

    /// With no name for a renamed endpoint, the file would not say that its relation has to be made anew.
    fn names_endpoints(&self, relation: &Relation) -> bool {
        !self.is_terse || self.applications[&relation.requirer].charm == "renames"
    }

    fn bundle(&self, url: &str) -> String {
        let kind = if self.is_kubernetes { "bundle: kubernetes\n" } else { "" };
        let mut file = format!("{kind}default-base: {BASE}\n");
        let mut overlay = String::new();
        if !self.machines().is_empty() {
            let machines = Value::from_iter(self.machines().iter().map(|key| (key.to_string(), json!({}))));
            writeln!(file, "machines: {machines}").unwrap();
        }
        if self.consumes() {
            writeln!(file, "saas: {}", json!({&self.saas: {"url": url}})).unwrap();
        }
        file += "applications:\n";
        for (name, it) in &self.applications {
            let prefix = if it.placement == Placement::Containers { "lxd:" } else { "" };
            let hosts = it.hosts.iter().filter(|_| it.placement != Placement::Anywhere);
            let body = json!({
                "charm": it.charm, "channel": it.channel, "options": it.options, "resources": it.resources,
                if self.is_kubernetes { "scale" } else { "num_units" }: (!it.is_subordinate()).then_some(it.hosts.len()),
                "to": Vec::from_iter(hosts.map(|key| format!("{prefix}{key}"))),
                "bindings": Value::from_iter(it.bindings.iter().map(|(key, space)| (it.endpoint(key), *space))),
                "constraints": it.memory.map(|size| format!("mem={size}M")),
                "expose": it.exposure == Some(""), "trust": it.trust,
            });
            writeln!(file, "  {name}: {}", without_blanks(body)).unwrap();
            // Juju takes these only from an overlay.
            let offers = self.offers.iter().filter(|(_, offer)| offer.application == *name);
            let more = without_blanks(json!({
                "offers": Value::from_iter(offers.map(|(name, offer)| (name, json!({"endpoints": offer.endpoints})))),
                "exposed-endpoints": it.exposure.filter(|it| !it.is_empty()).map(|it| json!({"": {"expose-to-cidrs": [it]}})),
            }));
            if more != json!({}) {
                writeln!(overlay, "  {name}: {more}").unwrap();
            }
        }
        let relation = |relation| {
            let is_named = self.names_endpoints(relation);
            self.ends(relation)
                .map(|(name, endpoint)| if is_named { format!("{name}:{endpoint}") } else { name.into() })
        };
        writeln!(file, "relations: {}", json!(Vec::from_iter(self.relations.iter().map(relation)))).unwrap();
        if overlay.is_empty() { file } else { format!("{file}---\napplications:\n{overlay}") }
    }

    fn plan(&self, url: &str) -> String {
        let mut file = String::new();
        let mut resource = |kind: &str, name: &str, lines: Vec<String>| {
            let body = lines.join("\n  ");
            writeln!(file, "resource \"juju_{kind}\" \"{name}\" {{\n  model = \"$MODEL\"\n  {body}\n}}").unwrap();
        };
        let base = format!("base = \"{BASE}\"");
        for key in self.machines() {
            resource("machine", &format!("m{key}"), vec![base.clone()]);
        }
        for (name, it) in &self.applications {
            let mut machines = Vec::new();
            for key in it.hosts.iter().filter(|_| it.placement != Placement::Anywhere) {
                let mut machine = format!("m{key}");
                if it.placement == Placement::Containers {
                    let placement = format!("placement = \"lxd:${{juju_machine.{machine}.machine_id}}\"");
                    machine = format!("{name}-on-{machine}");
                    resource("machine", &machine, vec![base.clone(), placement]);
                }
                machines.push(format!("juju_machine.{machine}.machine_id"));
            }
            let charm =
                format!("charm {{\n    name = {:?}\n    channel = {:?}\n    {base}\n  }}", it.charm, it.channel);
            let size = match machines.is_empty() {
                true => (!it.is_subordinate()).then(|| format!("units = {}", it.hosts.len())),
                false => Some(format!("machines = [{}]", machines.join(", "))),
            };
            resource(
                "application",
                name,
                [format!("name = {name:?}"), charm].into_iter().chain(size).chain(arguments(it)).collect(),
            );
        }
        for relation in &self.relations {
            let end = |(name, endpoint): (&str, &str)| match name == self.saas {
                true => format!("application {{ offer_url = {url:?} }}"),
                false if !self.names_endpoints(relation) => {
                    format!("application {{ name = juju_application.{name}.name }}")
                }
                false => format!(
                    "application {{\n    name = juju_application.{name}.name\n    endpoint = {endpoint:?}\n  }}"
                ),
            };
            let name = format!("{}-{}", relation.requirer, relation.provider);
            resource("integration", &name, self.ends(relation).map(end).into());
        }
        for (name, offer) in &self.offers {
            let application = format!("application_name = juju_application.{}.name", offer.application);
            resource(
                "offer",
                name,
                vec![format!("name = {name:?}"), application, format!("endpoints = {}", json!(offer.endpoints))],
            );
        }
        file
    }
}

/// The optional ones of a `juju_application`. HCL reads JSON's values as they are.
fn arguments(it: &Application) -> Vec<String> {
    let binding = |(key, space): (&String, _)| without_blanks(json!({"endpoint": it.endpoint(key), "space": space}));
    let all = without_blanks(json!({
        "config": it.options, "resources": it.resources, "trust": it.trust,
        "endpoint_bindings": Vec::from_iter(it.bindings.iter().map(binding)),
    }));
    let exposure =
        |cidr: &str| if cidr.is_empty() { "expose {}".into() } else { format!("expose {{ cidrs = {cidr:?} }}") };
    let each = all.as_object().into_iter().flatten().map(|(name, value)| format!("{name} = {value}"));
    each.chain(it.exposure.map(exposure)).collect()
}

/// What an edit takes away is dropped from the file, as a user would do it.
fn without_blanks(mut object: Value) -> Value {
    let blanks = [Value::Null, json!(false), json!(""), json!([]), json!({})];
    object.as_object_mut().expect("an object").retain(|_, value| !blanks.contains(value));
    object
}
