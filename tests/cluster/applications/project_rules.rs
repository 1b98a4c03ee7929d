//! Rules in `orchestrate.toml`, against a real server.

use orchestrate_harness::cluster::Cluster;
use serde_json::json;

use super::manifests::*;
use super::trial::Trial;

/// Defines the kind Queue, and gives the input a rule about it with these keys.
fn queues<'a>(cluster: &'a Cluster, keys: &str, tiers: &[&str]) -> (Trial<'a>, String) {
    let group = format!("{}.test", cluster.namespace());
    let (api_version, kind) = (format!("{group}/v1"), format!("Queue.{group}"));
    cluster.define(&api_version, "Queue");
    let queue = |tier: &&str| object(&api_version, "Queue", tier, "", &format!("spec: {{tier: {tier}}}"));
    let trial = Trial::of(cluster, &tiers.iter().map(queue).collect::<Vec<_>>());
    trial.orchestrate.write("orchestrate.toml", format!("[[rule]]\nid = 'queues'\nkind = '{kind}'\n{keys}"));
    (trial, kind)
}

#[test]
fn a_step_is_ready_or_failed_as_the_project_says() {
    let cluster = Cluster::shared();
    let (trial, kind) =
        queues(&cluster, "ready = 'status.stage == \"Purple\"'\nfailed = 'status.stage == \"Up\"'", &["a"]);
    trial.run("apply --timeout 1s").exits(1).says("self.status is not there yet");
    cluster.patch_status(&kind, "a", json!({"stage": "Purple", "observedGeneration": 0}));
    trial.run("status").exits(1).says("older generation");
    cluster.patch_status(&kind, "a", json!({"stage": "Purple", "observedGeneration": 1}));
    trial.apply().never_says("convention");
    cluster.patch_status(&kind, "a", json!({"stage": "Up"}));
    trial.run("status").exits(1).says("failed");

    trial.orchestrate.write("orchestrate.toml", "");
    cluster.patch_status(&kind, "a", json!({"stage": "Purple"}));
    trial.run("wait --timeout 1s").exits(1).says("Only a convention judged").says("ready = \"self.status.stage ==");
}

#[test]
fn a_guard_holds_and_travels_with_the_application() {
    let cluster = Cluster::shared();
    let (trial, kind) =
        queues(&cluster, "keep = 'spec.tier == \"ledger\"'\nwait = 'status.busy'", &["ledger", "cache"]);
    let trial = trial.with("--name shop");
    trial.run("apply --no-wait").succeeds();
    cluster.orchestrate().run(&["delete", "--name", "shop", "--yes"]).exits(2).says("project/queues");
    trial.run("delete --yes --timeout 1s").exits(1).says("cannot tell yet");
    assert!(cluster.get(&kind, "cache").is_some());

    cluster.patch_status(&kind, "cache", json!({"busy": false}));
    trial.delete();
    assert!(cluster.get(&kind, "cache").is_none() && cluster.get(&kind, "ledger").is_some());
}

#[test]
fn a_field_that_the_live_definition_lacks_stops_every_command() {
    let cluster = Cluster::shared();
    let group = format!("{}.test", cluster.namespace());
    let spec = "{type: object, properties: {protected: {type: boolean}}}";
    let version = format!(
        "name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object, properties: {{spec: {spec}}}}}}}"
    );
    // Nothing guesses this plural.
    let definition = format!(
        "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: indices.{group}}},
          spec: {{group: {group}, scope: Namespaced, names: {{kind: Index, plural: indices}}, versions: [{{{version}}}]}}}}"
    );
    Trial::of(&cluster, &[definition]).apply();
    let trial =
        Trial::of(&cluster, &[object(&format!("{group}/v1"), "Index", "a", "", "spec: {}")]).with("--name shop");
    trial.apply();
    let rule = |keys: &str| format!("[[rule]]\nid = 'indices'\nkind = 'Index.{group}'\n{keys}");

    trial.orchestrate.write("orchestrate.toml", rule("keep = 'has(self.spec.protcted)'"));
    for command in ["delete --yes", "apply", "wait"] {
        trial.run(command).exits(2).says("did you mean `protected`? (orchestrate.toml:4)");
    }
    trial.orchestrate.run(&["delete", "--yes", "--name", "shop"]).exits(2).says("did you mean `protected`?");
    assert!(cluster.get(&format!("Index.{group}"), "a").is_some());
    trial.orchestrate.write("orchestrate.toml", rule("ready = '!has(self.spec.protcted)'"));
    trial.run("status").exits(1).says("did you mean `protected`?");
    trial.orchestrate.write("orchestrate.toml", rule("keep = 'has(self.spec.protected)'"));
    trial.delete();
}
