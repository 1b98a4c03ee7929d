//! Writes a test's bundle as a Terraform plan, so that one test serves both formats.

use serde_json::{Value, json};

use super::{entries, items, text};

/// `name = value` for each value that is there. JSON is HCL.
fn arguments<const N: usize>(pairs: [(&str, &Value); N]) -> String {
    let given = pairs.into_iter().filter(|(_, value)| !value.is_null());
    given.map(|(name, value)| format!("{name} = {value}\n")).collect()
}

fn block(head: &str, body: String) -> String {
    format!("{head} {{\n{body}}}\n")
}

/// Machines have numbers for keys, and a relation names both its endpoints.
pub(super) fn of_bundle(bundle: &str, model: &str) -> String {
    let bundle: Value = serde_saphyr::from_str(bundle).expect("a bundle is YAML");
    let mut plan = String::new();
    let mut add = |kind: &str, name: &str, body: String| {
        plan += &block(&format!("resource \"juju_{kind}\" \"{name}\""), format!("model = \"{model}\"\n{body}"));
    };
    let id = |machine: &str| format!("${{juju_machine.{machine}.machine_id}}");
    for (key, it) in entries(&bundle["machines"]) {
        add("machine", &format!("m{key}"), arguments([("base", &it["base"]), ("constraints", &it["constraints"])]));
    }
    for (name, it) in entries(&bundle["applications"]) {
        let machine = |(at, to): (usize, &Value)| match text(to).split_once(':') {
            None => id(&format!("m{}", text(to))),
            Some((kind, host)) => {
                let placement = json!(format!("{kind}:{}", id(&format!("m{host}"))));
                add("machine", &format!("{name}{at}"), arguments([("placement", &placement)]));
                id(&format!("{name}{at}"))
            }
        };
        let machines = Vec::from_iter(items(&it["to"]).enumerate().map(machine));
        add("application", name, application(name, it, machines));
        for (offer, it) in entries(&it["offers"]) {
            let application = json!(format!("${{juju_application.{name}.name}}"));
            let pairs = [("name", &json!(offer)), ("application_name", &application), ("endpoints", &it["endpoints"])];
            add("offer", offer, arguments(pairs));
        }
    }
    for ends in items(&bundle["relations"]) {
        let end = |end: &Value| {
            let (name, endpoint) = text(end).split_once(':').expect("an end with its endpoint");
            let own = json!(format!("${{juju_application.{name}.name}}"));
            let target = bundle["saas"][name].get("url").map_or(("name", &own), |url| ("offer_url", url));
            block("application", arguments([target, ("endpoint", &json!(endpoint))]))
        };
        let name = format!("{}-{}", text(&ends[0]), text(&ends[1])).replace(':', "-");
        add("integration", &name, items(ends).map(end).collect());
    }
    plan
}

fn application(name: &str, it: &Value, machines: Vec<String>) -> String {
    let units = json!(it.get("scale").unwrap_or(&it["num_units"]).as_u64().unwrap_or_default());
    let size = if machines.is_empty() { ("units", units) } else { ("machines", json!(machines)) };
    let binding = |(endpoint, space)| json!({"endpoint": endpoint, "space": space});
    let bindings = it.get("bindings").map(|bindings| entries(bindings).map(binding).collect::<Value>());
    let charm = match text(&it["charm"]).strip_prefix("./").map(|file| json!(file.trim_end_matches(".charm"))) {
        Some(name) => block("local_charm", arguments([("name", &name), ("path", &it["charm"]), ("base", &it["base"])])),
        None => {
            let version = arguments(["channel", "revision", "base"].map(|key| (key, &it[key])));
            block("charm", arguments([("name", &it["charm"])]) + &version)
        }
    };
    let renamed = [
        ("name", &json!(name)),
        (size.0, &size.1),
        ("config", &it["options"]),
        ("storage_directives", &it["storage"]),
        ("endpoint_bindings", &bindings.unwrap_or_default()),
    ];
    let expose = if it["expose"] == true { "expose {}\n" } else { "" };
    arguments(renamed) + &arguments(["constraints", "resources", "trust"].map(|key| (key, &it[key]))) + &charm + expose
}
