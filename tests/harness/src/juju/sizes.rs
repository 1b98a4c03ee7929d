//! Inputs of any size.

use serde_json::{Value, json};

/// `count` machines and as many applications, each with three units in containers, a relation and a subordinate.
pub fn large_bundle(count: usize) -> String {
    let application = |n: usize| {
        let places = [0, 1, 2].map(|offset| format!("lxd:{}", (n + offset) % count));
        (format!("app{n}"), json!({"charm": "app", "num_units": 3, "to": places}))
    };
    let relations = |n: usize| {
        [[format!("app{n}:a"), format!("app{}:b", (n + 1) % count)], [format!("app{n}:juju-info"), "agent".into()]]
    };
    let applications = (0..count).map(application).chain([("agent".into(), json!({"charm": "agent"}))]);
    let bundle = json!({
        "machines": Value::from_iter((0..count).map(|n| (n.to_string(), json!({})))),
        "applications": Value::from_iter(applications),
        "relations": Vec::from_iter((0..count).flat_map(relations)),
    });
    bundle.to_string()
}

/// One application on `count` machines.
pub fn large_plan(count: usize) -> String {
    format!(
        r#"resource "juju_model" "m" {{ name = "m" }}
resource "juju_machine" "n" {{
  count = {count}
  model_uuid = juju_model.m.uuid
}}
resource "juju_application" "a" {{
  name = "a"
  model_uuid = juju_model.m.uuid
  machines = juju_machine.n[*].machine_id
  charm {{ name = "a" }}
}}"#
    )
}
