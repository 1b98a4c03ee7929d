//! The simulator refuses what Juju refuses, in Juju's words.

use std::time::Duration;

use orchestrate_harness::juju::{Controller, Version};
use serde_json::{Value, json};

use super::Site;

#[track_caller]
fn assert_refused(site: &Site, name: &str, params: Value, words: &str) {
    site.call(name, params);
    let refusals = site.controller.simulator.refusals();
    assert!(
        refusals.last().is_some_and(|last| last.starts_with(name) && last.contains(words)),
        "{words} in {refusals:#?}"
    );
}

#[test]
fn deploying_to_a_machine_that_has_not_started_is_refused() {
    for (version, words) in [
        (Version::V3, "machine \"0/lxd/0\" not started, please retry when started"),
        (Version::V4, "machine \"0/lxd/0\" has no saved architecture"),
    ] {
        let mut settings = Controller::settings(version);
        settings.timing.machine = Duration::from_secs(3600);
        let site = Site::on(Controller::with(settings), "");
        site.call("MachineManager.AddMachines", json!({"params": [{"container-type": "lxd"}]}));
        let deploy = json!({"Args": [{"CharmName": "db", "Placement": [{"scope": "#", "directive": "0/lxd/0"}]}]});
        assert_refused(&site, "Application.DeployFromRepository", deploy, words);
    }
}

#[test]
fn what_is_in_use_or_there_already_is_refused() {
    let mut settings = Controller::settings(Version::V3);
    settings.timing.removal = Duration::from_secs(3600);
    let bundle = r#"
machines: {"0": {}}
applications: {db: {charm: db, num_units: 1, to: ["0"]}, web: {charm: web, num_units: 1, to: ["lxd:0"]}, agent: {charm: agent}}
relations: [[web, db], [agent, web]]"#;
    let site = Site::on(Controller::with(settings), bundle);
    site.apply();
    site.call("MachineManager.AddMachines", json!({"params": [{}]}));
    let ends = |ends: &[&str]| json!({"endpoints": ends});
    let machine = |tag: &str| json!({"machine-tags": [tag]});
    let unit = |tag: &str| json!({"units": [{"unit-tag": tag}]});
    let on_one = json!({"application": "db", "num-units": 1, "placement": [{"scope": "#", "directive": "1"}]});
    for (name, params, words) in [
        (
            "MachineManager.DestroyMachineWithParams",
            machine("machine-0"),
            "machine 0 is hosting containers \"0/lxd/0\"",
        ),
        ("MachineManager.DestroyMachineWithParams", machine("machine-0-lxd-0"), "has unit \"web/0\" assigned"),
        ("Application.DestroyUnit", unit("unit-agent-0"), "is a subordinate, to remove use remove-relation"),
        ("Application.DestroyUnit", unit("unit-db-9"), "unit \"db/9\" does not exist"),
        ("Application.DestroyRelation", ends(&["db:cluster"]), "is a peer relation"),
        ("Application.AddRelation", ends(&["db", "web"]), "cannot add relation \"web:database db:database\""),
        ("Application.AddRelation", ends(&["db", "web:site"]), "no relations found"),
        ("Application.AddUnits", on_one, "base does not match"),
        ("Application.AddUnits", json!({"application": "agent", "num-units": 1}), "is a subordinate"),
        ("Application.ScaleApplications", json!({}), "scaling applications on a non-container model not supported"),
        ("Application.DeployFromRepository", json!({"Args": [{"CharmName": "db"}]}), "application already exists"),
    ] {
        assert_refused(&site, name, params, words);
    }
    site.call("Application.DestroyRelation", ends(&["db", "web"]));
    assert_refused(&site, "Application.AddRelation", ends(&["db", "web"]), "is dying, but not yet removed");
}
