//! The commands that have a backend, on the simulator.

use super::{SHOP, config_map, shop};

#[test]
fn a_run_prints_plain_lines_and_a_summary_with_the_critical_path() {
    let outcome = shop().run(&["apply", "--simulate", "shop.yaml"]).succeeds();
    insta::assert_snapshot!(format!("{}---\n{}", outcome.stderr, outcome.stdout), @r#"
    Applying 3 resources to a simulated cluster
       0.0s created   Namespace/shop: it exists
       0.0s created   Secret/shop/login: it exists
       0.0s accepted  Deployment/shop/till: created
       0.0s waiting   Deployment/shop/till: its controller has not seen this version yet
       0.1s waiting   Deployment/shop/till: 0 of 1 replicas available
       3.1s created   Deployment/shop/till: 1 of 1 replicas available
    ---
    Critical path:
         3.1s  Deployment/shop/till
    3 ready in 3.1s of simulated time (3 created).
    "#);
}

#[test]
fn json_is_one_event_a_line_and_nothing_else() {
    let events = shop().run(&["delete", "--simulate", "-o", "json", "shop.yaml"]).succeeds().events();
    let gone: Vec<_> = events.iter().filter(|event| event["event"] == "gone").map(|event| &event["id"]).collect();
    assert_eq!(gone, ["Deployment/shop/till", "Secret/shop/login", "Namespace/shop"]);
    assert!(events.is_sorted_by_key(|event| event["t"].as_f64().unwrap()));
    assert!(events.iter().all(|event| event["message"].is_string()));
}

#[test]
fn a_timeout_names_the_object_and_its_cause_and_skips_what_follows() {
    let shop = shop();
    shop.write("late.yaml", config_map("late", "orchestrate/after: Deployment/shop/till"));
    let outcome = shop.run(&["apply", "--simulate", "--timeout", "1s", "."]).exits(1);
    let both = format!("{}{}", outcome.stderr, outcome.stdout);
    assert_eq!([both.matches("timed out").count(), both.matches("ConfigMap/default/late").count()], [1, 1], "{both}");
    outcome
        .says("error: Deployment/shop/till: timed out after 1s: 0 of 1")
        .says("Skipped ConfigMap/default/late: Deployment/shop/till failed");
}

#[test]
fn a_failure_is_printed_as_it_happens_and_only_named_at_the_end() {
    let shop = shop();
    let hurried = SHOP.replacen("namespace: shop}", "namespace: shop, annotations: {orchestrate/timeout: 1s}}", 1);
    shop.write("shop.yaml", hurried).write("yard.yaml", SHOP.replace("shop", "yard"));
    let outcome = shop.run(&["apply", "--simulate", "."]).exits(1);
    let (_, afterwards) = outcome.stderr.split_once("error: Deployment/shop/till: timed out").unwrap();
    assert!(afterwards.contains("created   Deployment/yard/till") && !afterwards.contains("timed out"), "{afterwards}");
    assert!(outcome.stdout.starts_with("Failed, as said above: Deployment/shop/till\n"), "{}", outcome.stdout);
}

#[test]
fn one_run_creates_some_and_deletes_what_is_marked_absent() {
    let shop = shop();
    shop.write("old.yaml", config_map("old", "orchestrate/ensure: absent"));
    shop.run(&["apply", "--simulate", "."]).succeeds().says("ConfigMap/default/old: deleting").says("3 ready, 1 gone");
}

#[test]
fn deleting_warns_when_a_bundled_plugin_is_off() {
    let outcome = shop().run(&["delete", "--simulate", "--no-bundled-plugins", "--plugin", "openshift", "."]);
    outcome.succeeds().says("bundled plugins are off (gcp, juju, operators)");
}

#[test]
fn with_nothing_configured_it_fails_and_mentions_the_simulator() {
    let shop = shop();
    for command in ["apply", "delete", "diff", "status", "wait"] {
        shop.run(&[command, "shop.yaml"]).exits(2).says("--simulate");
    }
    shop.run(&["list"]).exits(2).says("--simulate");
}

#[test]
fn status_and_wait_change_nothing_and_report_readiness() {
    let shop = shop();
    let status = shop.run(&["status", "--simulate", "-o", "json", "."]).succeeds().json();
    assert_eq!((&status["version"], &status["resources"][0]["state"]), (&1.into(), &"ready".into()));
    shop.run(&["wait", "--simulate", "."]).succeeds().says("3 ready").never_says("accepted");
    shop.write("saved.yaml", SHOP).run(&["status", "--observed", "saved.yaml"]).exits(1).says("2 of 3 ready");
    shop.run_with_input(&["status", "--observed", "-"], "").exits(2).says("the input is empty");
    shop.run_with_input(&["status", "--observed", "-"], "{apiVersion: v1, kind: List, items: []}").succeeds();
}

#[test]
fn no_command_prints_a_secret_at_any_verbosity() {
    let shop = shop().env("RUST_LOG", "trace");
    let run = ["--simulate", "--report", "report.html", "--record", "calls.json"];
    for arguments in
        [&["plan"][..], &["diff", "--simulate"], &[&["apply"][..], &run].concat(), &["delete", "--simulate"]]
    {
        let outcome = shop.run(&[arguments, &["-vvv", "shop.yaml"]].concat()).says("Secret/shop/login");
        outcome.never_says("open-sesame").never_says("b3Blbi1zZXNhbWU");
    }
    for file in ["report.html", "calls.json"] {
        let text = std::fs::read_to_string(shop.folder().join(file)).unwrap();
        assert!(text.contains("login") && !text.contains("open-sesame") && !text.contains("b3Blbi1zZXNhbWU"), "{file}");
    }
}

#[test]
fn a_run_goes_on_when_its_reader_leaves() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let shop = shop();
    let mut command = shop.command(&["apply", "--simulate", "-o", "json", "--report", "run.html", "shop.yaml"]);
    assert_eq!(command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().code(), Some(0));
    assert!(std::fs::read_to_string(shop.folder().join("run.html")).unwrap().contains("3 created"));
}

#[test]
fn a_report_replaces_no_file_but_a_page() {
    let shop = shop();
    shop.run(&["apply", "--simulate", "--report", "shop.yaml", "."]).exits(2).says("is not a web page");
    assert_eq!(std::fs::read_to_string(shop.folder().join("shop.yaml")).unwrap(), SHOP);
    for _ in 0..2 {
        shop.run(&["apply", "--simulate", "--report", "report", "shop.yaml"]).succeeds();
    }
}

#[test]
fn rust_log_adds_to_the_log_and_silences_nothing() {
    let run = |filter: &str, flags: &[&str]| {
        let user = shop().env("RUST_LOG", filter);
        user.write("bundle.yaml", "applications: {db: {charm: db}}");
        user.run(&[&["apply", "--simulate", "bundle.yaml"], flags].concat()).succeeds()
    };
    run("orchestrate_juju=debug", &[]).says("debug: Client.FullStatus");
    run("orchestrate_kubernetes=debug", &[]).never_says("debug:");
    run("another_program=info", &["-vv"]).says("debug: Client.FullStatus");
}

#[test]
fn the_project_can_mark_a_resource_absent_and_wait_for_a_quoted_key() {
    let shop = shop();
    shop.write("old.yaml", config_map("old", ""));
    shop.write("orchestrate.toml", "resource.'ConfigMap/default/old'.ensure = 'absent'");
    shop.run(&["apply", "--simulate", "."]).succeeds().says("ConfigMap/default/old: deleting").says("3 ready, 1 gone");
    shop.write("bundle.yaml", "applications: {db: {charm: db}}");
    shop.write("orchestrate.toml", r#"resource.'application/db'.after = 'machine/a["b, c/d"]'"#);
    let outcome = shop.run(&["apply", "--simulate", "--timeout", "1m", "bundle.yaml"]);
    outcome.says("Applying").never_says("simulated cluster");
}

#[test]
fn a_simulated_image_trigger_fills_an_init_container_too() {
    let input = "
apiVersion: image.openshift.io/v1
kind: ImageStream
metadata: {name: web}
spec: {tags: [{name: latest, from: {kind: DockerImage, name: example.test/web:1}}]}
---
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: web}
spec:
  replicas: 1
  triggers:
  - type: ImageChange
    imageChangeParams: {automatic: true, containerNames: [setup, web], from: {kind: ImageStreamTag, name: web:latest}}
  template:
    metadata: {labels: {app: web}}
    spec:
      initContainers: [{name: setup, image: ' '}]
      containers: [{name: web, image: ' '}]
";
    orchestrate_harness::Orchestrate::new()
        .run_with_input(&["apply", "--simulate", "-"], input)
        .succeeds()
        .says("2 ready");
}

#[test]
fn a_simulation_takes_the_flags_of_the_real_run() {
    let user = shop();
    user.write("bundle.yaml", super::BUNDLE);
    user.run(&["apply", "--simulate", "--map-machines", "0=99", "bundle.yaml"]).exits(2).says("99");
    user.write("bundle.yaml", super::BUNDLE.replace("charm: db,", "charm: db, storage: {data: 'rootfs,1G'},"));
    user.run(&["delete", "--simulate", "bundle.yaml"]).exits(2).says("--destroy-storage");
    user.run(&["delete", "--simulate", "--destroy-storage", "bundle.yaml"]).succeeds();
}
