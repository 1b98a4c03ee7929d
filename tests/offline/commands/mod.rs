//! The commands and their output.

mod formats;
mod manual;
mod overview;
mod package;
mod planning;
mod planted;
mod project;
mod running;
mod screens;
mod secrets;

use orchestrate_harness::Orchestrate;

/// A folder with `shop.yaml`: a Deployment, the Secret that it reads and their namespace, in that order.
fn shop() -> Orchestrate {
    let orchestrate = Orchestrate::new();
    orchestrate.write("shop.yaml", SHOP);
    orchestrate
}

const SHOP: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: till, namespace: shop}
spec:
  selector: {matchLabels: {app: till}}
  template:
    metadata: {labels: {app: till}}
    spec:
      containers:
      - name: till
        image: example.invalid/till:1
        envFrom: [{secretRef: {name: login}}]
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: shop}
stringData: {password: open-sesame-42}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
";

const BUNDLE: &str = "\
machines:
  '0': {}
applications:
  db: {charm: db, num_units: 1, to: ['0']}
  web: {charm: web, num_units: 1}
relations:
- [web, db]
";

fn config_map(name: &str, annotations: &str) -> String {
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n  annotations: {{{annotations}}}\n")
}

/// The ids of a JSON plan's steps, each with its action.
fn steps(plan: &serde_json::Value) -> Vec<String> {
    let step =
        |step: &serde_json::Value| format!("{} {}", step["action"].as_str().unwrap(), step["id"].as_str().unwrap());
    plan["steps"].as_array().unwrap().iter().map(step).collect()
}
