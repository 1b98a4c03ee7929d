//! Files of the first release open in this one, and those of a later release are refused as such.

use orchestrate_harness::Orchestrate;

use super::steps;

const PROJECT: &str = include_str!("released/orchestrate.toml");
const LOCK: &str = include_str!("released/orchestrate.lock");
const RECORDING: &str = include_str!("released/recording.jsonl");
const NEWER: &str = "has version 2, and this release reads up to version 1\n  hint: upgrade orchestrate";

const TEMPLATE: &str = "
apiVersion: template.openshift.io/v1
kind: Template
metadata: {name: bank}
parameters: [{name: NAME}]
objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: '${NAME}'}}]
";
const TERRAFORM: &str = r#"
variable "name" {}
resource "juju_application" "it" {
  name  = var.name
  model = "prod"
  charm { name = "redis" }
}
"#;

fn newer(toml: &str) -> String {
    toml.replace("version = 1", "version = 2\nnovelty = true")
}

#[test]
fn the_project_file() {
    let project = Orchestrate::new();
    project.write("template.yaml", TEMPLATE).write("main.tf", TERRAFORM).write("empty", "");
    project.write("bundle.yaml", "applications: {db: {charm: db}}");
    project.write("overlay.yaml", "applications: {old: {charm: old}}");
    for text in [PROJECT, &PROJECT.replace("version = 1", "")] {
        let plan = steps(&project.write("orchestrate.toml", text).run(&["plan", "-o", "json"]).succeeds().json());
        let position = |step: &str| plan.iter().position(|it| it == step).unwrap_or_else(|| panic!("{plan:?}"));
        assert!(position("apply application/db") < position("apply ConfigMap/bank/ledger"));
        assert!(position("apply application/cache") < position("apply ConfigMap/bank/ledger"));
        position("delete application/old");
    }
    project.run(&["plan", "--delete"]).succeeds().says("keep   ConfigMap/bank/ledger");
    project.write("orchestrate.toml", newer(PROJECT)).run(&["plan"]).exits(2).says(NEWER);
}

#[test]
fn the_lock() {
    let project = Orchestrate::new();
    let pull = |lock: &str| project.write("orchestrate.lock", lock).run(&["plugin", "pull", "--offline"]).exits(2);
    pull(LOCK).says("oci://registry.example/team/rules:1.0.0 is not in the cache");
    pull(&newer(LOCK)).says(NEWER);
}

#[test]
fn a_recording() {
    let project = Orchestrate::new();
    project.write("fixture.wasm", include_bytes!("../../plugins/fixture/fixture-1.0.0.wasm"));
    let replay =
        |text: &str| project.write("run.jsonl", text).run(&["plugin", "test", "--plugin=fixture.wasm", "run.jsonl"]);
    replay(RECORDING).succeeds().says("1 passed");
    replay(&RECORDING.replace(r#""version":1,"#, r#""version":2,"novelty":true,"#)).exits(2).says(NEWER);
}
