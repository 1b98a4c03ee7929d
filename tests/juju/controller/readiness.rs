//! Waiting that neither hangs nor lies.

use std::time::Duration;

use orchestrate_harness::Orchestrate;
use orchestrate_harness::juju::{Behaviour, Controller, MODEL, Settings, Version};
use serde_json::json;

use super::{DB, SHOP, Site, WEB, eventually};

const ONE: &str = "applications: {db: {charm: db, num_units: 1}}";

#[test]
fn an_unrelated_subordinate_does_not_block() {
    let site = Site::new("applications: {web: {charm: web, num_units: 1}, agent: {charm: agent}}");
    site.apply();
    site.run("wait -m default").succeeds().says("application/agent");
    assert_eq!(site.controller.status(MODEL)["applications"]["agent"]["subordinate-to"], json!([]));
}

#[test]
fn a_related_subordinate_blocks_until_it_is_on_every_principal_unit() {
    let bundle = "{applications: {web: {charm: web, num_units: 2}, agent: {charm: agent}}, relations: [[web, agent]]}";
    let with_attach = |attach| {
        let mut settings = Controller::settings(Version::V3);
        settings.timing.attach = attach;
        Site::on(Controller::with(settings), bundle)
    };
    let never = with_attach(Duration::from_secs(3600));
    never.run("apply bundle.yaml --no-wait").succeeds();
    let state = |site: &Site, id: &str| {
        let status = site.run("status bundle.yaml -o json").json();
        status["resources"].as_array().unwrap().iter().find(|it| it["id"] == id).unwrap()["state"].clone()
    };
    eventually(|| state(&never, "application/web") == "ready");
    assert_eq!(state(&never, "application/agent"), "progressing");
    never.run("wait -m default --timeout 1s").exits(1).says("web/0");

    let late = with_attach(Duration::from_secs(1));
    late.apply();
    for unit in ["web/0", "web/1"] {
        let attached = &late.controller.status(MODEL)["applications"]["web"]["units"][unit]["subordinates"];
        let statuses: Vec<_> =
            attached.as_object().unwrap().values().map(|it| &it["workload-status"]["status"]).collect();
        assert_eq!(statuses, ["active"]);
    }
}

#[test]
fn a_machine_that_has_not_started_is_never_the_users_problem() {
    let bundle = r#"{machines: {"0": {}, "1": {}}, applications: {db: {charm: db, num_units: 3, to: ["0", "lxd:1", "lxd:new"]}}}"#;
    for version in Version::ALL {
        let site = Site::on(Controller::start(version), bundle);
        site.apply().never_says("not started").never_says("retrying");
        site.assert_nothing_refused();
        let mut depths: Vec<_> = site.controller.units(MODEL, "db").values().map(|id| id.split('/').count()).collect();
        depths.sort();
        assert_eq!(depths, [1, 3, 3]);
    }
}

#[test]
fn without_the_rules_the_controller_refuses_something() {
    let site = Site::new(SHOP);
    site.user.run(&["apply", "bundle.yaml", "--no-bundled-plugins"]).succeeds();
    // Which writes of an apply come too early is a race here, so the rehearsal below shows those.
    site.user.run(&["delete", "bundle.yaml", "--no-bundled-plugins", "--yes"]).succeeds().says("retrying");
    assert!(site.controller.simulator.refusals().iter().any(|refusal| refusal.contains("is hosting containers")));
    assert!(site.controller.is_empty(MODEL));
}

#[test]
fn a_rehearsal_passes_with_the_rules_and_fails_without() {
    let user = Orchestrate::new();
    user.write("bundle.yaml", SHOP);
    user.run(&["rehearse", "--runs", "5", "--seed", "1", "bundle.yaml"]).succeeds();
    user.run(&["rehearse", "--runs", "2", "--seed", "1", "--no-bundled-plugins", "bundle.yaml"])
        .exits(1)
        .says("not found");
}

#[test]
fn a_hook_that_passes_on_jujus_retry_is_no_failure() {
    let site = Site::new(ONE);
    site.controller.publish(DB, Behaviour::FailsInstall(5));
    site.apply();
}

#[test]
fn a_hook_that_keeps_failing_fails_the_run_with_its_message() {
    let site = Site::new(ONE);
    site.controller.publish(DB, Behaviour::FailsInstall(u32::MAX));
    site.run("apply bundle.yaml --set juju.error-grace=1s")
        .exits(1)
        .says("hook failed: \"install\"")
        .never_says("timed out");
}

#[test]
fn a_provisioning_error_fails_the_run_with_its_message() {
    let settings = Settings { exhausted_instance_types: vec!["huge".into()], ..Controller::settings(Version::V4) };
    let site = Site::on(
        Controller::with(settings),
        "applications: {db: {charm: db, num_units: 1, constraints: instance-type=huge}}",
    );
    site.run("apply bundle.yaml --set juju.error-grace=0s").exits(1).says("no instance of type huge is available");
}

#[test]
fn blocked_is_shown_and_fails_only_at_the_deadline_unless_it_is_expected() {
    let site = Site::new(ONE);
    site.controller.publish(DB, Behaviour::Blocked("the vault is sealed".into()));
    site.run("apply bundle.yaml --timeout 3s").exits(1).says("the vault is sealed");
    site.user.write("orchestrate.toml", "[resource.\"application/db\"]\nexpect-status = \"blocked\"");
    site.apply();
}

#[test]
fn a_charm_that_waits_for_a_relation_or_sets_no_status_does_not_hang() {
    let site = Site::new(SHOP);
    site.controller.publish(WEB, Behaviour::Needs("database".into()));
    site.controller.publish(DB, Behaviour::Silent);
    site.apply();
}

#[test]
fn wait_with_no_input_covers_the_whole_model() {
    for version in [Version::V3, Version::V4] {
        let mut settings = Controller::settings(version);
        settings.timing.install = Duration::from_secs(1);
        let site = Site::on(Controller::with(settings), ONE);
        site.run("apply bundle.yaml --no-wait").succeeds();
        site.run("wait -m default").succeeds().says("application/db").says("machine/0");
        assert_eq!(site.controller.status(MODEL)["applications"]["db"]["status"]["status"], "active");
    }
}
