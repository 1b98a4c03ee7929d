//! Environments that meet in one place, and an input that waits for another.

use orchestrate_harness::cluster::Cluster;
use orchestrate_harness::juju::{Controller, MODEL, Version};
use orchestrate_harness::{Orchestrate, Outcome};
use serde_json::{Value, json};

use super::{config_map, config_maps};

fn run(user: &Orchestrate, line: &str) -> Outcome {
    user.run(&Vec::from_iter(line.split(' ')))
}

fn listed(outcome: Outcome, list: &str, key: &str) -> Vec<Value> {
    outcome.succeeds().json()[list].as_array().unwrap().iter().map(|entry| entry[key].clone()).collect()
}

#[test]
fn two_environments_in_one_namespace_keep_their_own_records() {
    let cluster = Cluster::shared();
    let (user, namespace) = (cluster.orchestrate(), cluster.unique("both"));
    cluster.create_namespace(&namespace);
    let table = |name: &str| format!("[env.{name}]\nnamespace = '{namespace}'\npath = '{name}.yaml'\n");
    user.write("orchestrate.toml", format!("name = 'shop'\n{}{}", table("test"), table("prod")));
    let has = |name: &str| cluster.get("ConfigMap", &format!("{namespace}/{name}")).is_some();
    user.write("test.yaml", config_map("t1")).write("prod.yaml", config_map("p1"));
    run(&user, "apply --env prod --prune --yes").succeeds();
    run(&user, "apply --env test --prune --yes --name shop").succeeds();
    run(user.write("test.yaml", config_map("t2")), "apply --env test --prune --yes").succeeds();
    assert_eq!(["p1", "t1", "t2"].map(has), [true, false, true]);
    let history = |flags: &str| listed(run(&user, &format!("history -o json {flags}")), "revisions", "revision").len();
    assert_eq!(["--env prod", "--env test", "--env test --name shop.test"].map(history), [1, 2, 2]);
    run(&user, "list --env prod").succeeds().says("shop.prod").says("shop.test");

    run(user.write("test.yaml", config_map("p1").replace("a: b", "a: c")), "apply --env test")
        .exits(2)
        .says("shop.prod");
    run(&user, "rollback --env test --yes").succeeds();
    assert_eq!(["p1", "t1", "t2"].map(has), [true, true, false]);
    run(&user, "status --env test --name shop").succeeds().says("t1").never_says("p1");

    run(user.write("test.yaml", config_map("t1")), "delete --env test --yes").succeeds();
    assert_eq!(["p1", "t1"].map(has), [true, false]);
    run(&user, "history --env test").exits(2).says("no application named shop.test");
    run(&user, "forget --env test --name shop").exits(2);
    run(&user, "forget --env prod").succeeds().says("shop.prod");
    assert!(has("p1"));
}

#[test]
fn environments_with_no_name_may_have_nothing_in_common() {
    let cluster = Cluster::shared();
    let user = cluster.orchestrate();
    user.write("orchestrate.toml", "[env.test]\npath = 'test.yaml'\n[env.prod]\npath = 'prod.yaml'\n");
    user.write("test.yaml", config_map("t")).write("prod.yaml", config_map("p"));
    run(&user, "apply --env prod").succeeds();
    user.write("test.yaml", config_map("p"));
    for line in ["apply --env test", "delete --env test --yes"] {
        run(&user, line).exits(2).says("the environment prod has ConfigMap").says("name = ");
    }
    run(user.write("prod.yaml", "{"), "delete --env test --yes").exits(2).says("prod cannot be read");
    assert_eq!(config_maps(&cluster), ["p"]);
}

#[test]
fn two_environments_in_one_model_keep_their_own_records() {
    let controller = Controller::start(Version::V3);
    let user = controller.configure(Orchestrate::new());
    let table = |name: &str| format!("[env.{name}]\nmodel = '{MODEL}'\npath = '{name}.yaml'\n");
    user.write("orchestrate.toml", format!("name = 'shop'\n{}{}", table("test"), table("prod")));
    for name in ["prod", "test"] {
        user.write(&format!("{name}.yaml"), format!("applications: {{{name}: {{charm: web, num_units: 1}}}}"));
        controller.run(&user, &["apply", "--env", name, "--prune", "--yes"]).succeeds();
    }
    controller.run(&user, &["list", "--env", "test"]).succeeds().says("shop.prod").says("shop.test");
    user.write("test.yaml", "applications: {other: {charm: web, num_units: 1}}");
    controller.run(&user, &["apply", "--env", "test"]).succeeds();
    controller.run(&user, &["delete", "--env", "test", "--name", "shop", "--yes"]).succeeds();
    controller.run(&user, &["list", "--env", "test"]).succeeds().never_says("shop.test");
    assert_eq!(controller.units(MODEL, "prod").len(), 1);
}

/// A Job stands for the workload, since it fails for good at once.
fn release(version: &str, fails: bool) -> String {
    let annotations = if fails { json!({"stand-in/fail": "crash"}) } else { json!({}) };
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "example.invalid/shop:1"}]});
    let spec = json!({"backoffLimit": 0, "template": {"metadata": {"annotations": annotations}, "spec": pod}});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": version}, "spec": spec});
    format!("{job}\n---\n{}---\n{}", config_map("settings"), config_map(version))
}

#[test]
fn a_bad_release_stops_at_staging_and_the_record_remembers_the_order() {
    let cluster = Cluster::shared();
    let (user, prod, staging) = (cluster.orchestrate(), cluster.namespace(), cluster.unique("staging"));
    cluster.create_namespace(&staging);
    let kubeconfig = &cluster.admin().kubeconfig;
    let mut contexts: Value = serde_json::from_slice(&std::fs::read(kubeconfig).unwrap()).unwrap();
    let other = json!({"name": "staging", "context": {"cluster": "test", "user": "test", "namespace": staging}});
    contexts["contexts"].as_array_mut().unwrap().push(other);
    std::fs::write(kubeconfig, contexts.to_string()).unwrap();
    user.write(
        "orchestrate.toml",
        "name = 'shop'\n[[input]]\nname = 'prod'\npath = 'shop.yaml'\nneeds = 'staging'\n\
         [[input]]\nname = 'staging'\npath = 'shop.yaml'\ncontext = 'staging'",
    );
    // Whether all of one side has come to `end` before anything of the other starts.
    let is_in_order = |events: &[Value], first: &str, end: &str, then: &str| {
        let is = |event: &Value, side: &str, kind: &str| {
            event["event"] == kind && event["id"].as_str().is_some_and(|id| id.contains(&format!("/{side}/")))
        };
        let last = events.iter().rposition(|event| is(event, first, end)).unwrap();
        last < events.iter().position(|event| is(event, then, "started")).unwrap()
    };
    let apply = |version, fails| run(user.write("shop.yaml", release(version, fails)), "apply --prune --yes -o json");
    assert!(is_in_order(&apply("v1", false).succeeds().events(), &staging, "ready", prod));

    apply("v2", true).exits(1);
    assert_eq!(config_maps(&cluster), ["settings", "v1"]);
    assert_eq!(cluster.list("Job").len(), 1);

    apply("v3", false).succeeds();
    assert!(is_in_order(&run(&user, "rollback --yes -o json").succeeds().events(), &staging, "ready", prod));
    assert_eq!(config_maps(&cluster), ["settings", "v1"]);
    assert!(is_in_order(&run(&user, "delete --yes -o json").succeeds().events(), prod, "gone", &staging));
}

#[test]
fn a_delete_by_name_beside_the_project_takes_the_members_and_nothing_else() {
    let cluster = Cluster::shared();
    let user = cluster.orchestrate();
    user.write("a.yaml", config_map("member")).write("orchestrate.toml", "name = 'shop'\n[[input]]\npath = 'a.yaml'");
    run(&user, "apply").succeeds();
    cluster.apply(&config_map("by-hand"));
    run(user.write("a.yaml", config_map("by-hand")), "delete --name shop --yes").succeeds();
    assert_eq!(config_maps(&cluster), ["by-hand"]);
}

#[test]
fn a_delete_by_name_alone_goes_in_reverse() {
    let cluster = Cluster::shared();
    let user = cluster.orchestrate();
    user.write("a.yaml", config_map("a")).write("b.yaml", config_map("b")).write(
        "orchestrate.toml",
        "name = 'shop'\n[[input]]\nname = 'a'\npath = 'a.yaml'\nneeds = 'b'\n[[input]]\nname = 'b'\npath = 'b.yaml'",
    );
    run(&user, "apply").succeeds();
    run(&user, "apply").succeeds().never_says("Revision");
    run(&cluster.orchestrate(), "delete --name shop --dry-run -v").succeeds().says("the input a needs b");
}
