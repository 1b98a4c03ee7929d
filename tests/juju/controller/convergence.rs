//! Changes in place, and runs that change nothing.

use orchestrate_harness::juju::{Controller, MODEL, Version};
use serde_json::{Value, json};

use super::{SHOP, Site, eventually};

fn settings(site: &Site, application: &str) -> Value {
    site.call("Application.Get", json!({"application": application}))["response"].take()
}

#[test]
fn a_bundle_deploys_once_and_is_deleted_whole() {
    for version in Version::ALL {
        let site = Site::on(Controller::start(version), SHOP);
        site.run("diff bundle.yaml").exits(1);
        assert_eq!(site.controller.writes(), [""; 0]);
        site.apply().says("admin/default");
        assert_eq!(site.controller.machines(MODEL).len(), 6);
        assert_eq!(site.controller.units(MODEL, "web").len(), 3);
        site.assert_converged();
        site.run("delete bundle.yaml --yes").succeeds();
        assert!(site.controller.is_empty(MODEL));
        site.run("delete bundle.yaml --yes").succeeds();
        site.assert_nothing_refused();
    }
}

#[test]
fn settings_change_in_place() {
    let before = "applications: {db: {charm: db, num_units: 1, channel: '1', options: {size: 5, motd: hello}}}";
    let after = "
applications:
  db:
    {charm: db, num_units: 1, channel: 2/edge, options: {size: 6, debug: true}, constraints: mem=2G, expose: true,
     trust: true, bindings: {database: inner}, annotations: {team: red}}";
    for version in Version::ALL {
        let site = Site::on(Controller::start(version), before);
        site.apply();
        site.bundle(after).run("diff bundle.yaml").exits(1).says("2/edge").says("inner").never_says("hello");
        site.apply().says("1 updated");
        let live = settings(&site, "db");
        assert_eq!([&live["config"]["size"]["value"], &live["config"]["debug"]["value"]], [&json!(6), &json!(true)]);
        assert_eq!(live["config"]["motd"]["source"], "unset");
        assert_eq!(live["constraints"], json!({"mem": 2048, "arch": "amd64"}));
        assert_eq!([&live["channel"], &live["endpoint-bindings"]["database"]], ["2/edge", "inner"]);
        assert_eq!(live["application-config"]["trust"]["value"], true);
        assert_eq!(site.controller.status(MODEL)["applications"]["db"]["exposed"], true);
        site.assert_converged();
        site.bundle(before).apply();
        assert_eq!(site.controller.status(MODEL)["applications"]["db"]["exposed"], false);
        assert_eq!(Vec::from_iter(site.controller.units(MODEL, "db").into_keys()), ["db/0"]);
        site.assert_nothing_refused();
    }
}

#[test]
fn an_option_that_somebody_else_set_stays() {
    let site = Site::new("applications: {db: {charm: db, options: {size: 5}}}");
    site.apply();
    site.call(
        "Application.SetConfigs",
        json!({"Args": [{"application": "db", "config": {"motd": "mine", "size": "9"}}]}),
    );
    site.apply();
    let config = &settings(&site, "db")["config"];
    assert_eq!([&config["motd"]["value"], &config["size"]["value"]], [&json!("mine"), &json!(5)]);
}

#[test]
fn exposure_narrows_to_the_endpoints_that_are_listed() {
    let site = Site::new("applications: {web: {charm: web, expose: true}}");
    site.apply();
    let overlay = "applications: {web: {exposed-endpoints: {site: {expose-to-cidrs: [10.0.0.0/8]}}}}";
    site.bundle(&format!("applications: {{web: {{charm: web}}}}\n---\n{overlay}")).apply();
    let exposed = &site.controller.status(MODEL)["applications"]["web"]["exposed-endpoints"];
    assert_eq!(Vec::from_iter(exposed.as_object().unwrap().keys()), ["site"]);
    site.assert_converged();
}

#[test]
fn scaling_down_removes_the_highest_unit_that_is_not_the_leader() {
    let sized = |units| format!("applications: {{db: {{charm: db, num_units: {units}}}}}");
    let site = Site::new(&sized(0));
    site.apply();
    // The last unit goes to a machine that has started, and so is installed first and leads.
    site.call("MachineManager.AddMachines", json!({"params": [{"base": {"name": "ubuntu", "channel": "22.04"}}]}));
    eventually(|| site.controller.status(MODEL)["machines"]["0"]["agent-status"]["status"] == "started");
    let placement = json!([{"scope": "lxd"}, {"scope": "lxd"}, {"scope": "#", "directive": "0"}]);
    site.call("Application.AddUnits", json!({"application": "db", "num-units": 3, "placement": placement}));
    site.bundle(&sized(3)).apply();
    assert_eq!(site.controller.status(MODEL)["applications"]["db"]["units"]["db/2"]["leader"], true);

    site.bundle(&sized(2)).run("apply bundle.yaml").exits(2).says("--yes");
    site.run("apply bundle.yaml --yes").succeeds();
    assert_eq!(Vec::from_iter(site.controller.units(MODEL, "db").into_keys()), ["db/0", "db/2"]);
    site.bundle(&sized(3)).apply();
    assert_eq!(Vec::from_iter(site.controller.units(MODEL, "db").into_keys()), ["db/0", "db/2", "db/3"]);
}

#[test]
fn a_kubernetes_application_is_scaled() {
    let sized = |scale| format!("{{bundle: kubernetes, applications: {{db: {{charm: db, scale: {scale}}}}}}}");
    for version in Version::ALL {
        let site = Site::on(Controller::start(version), "");
        site.controller.simulator.add_model("pods", true);
        for scale in [2, 3] {
            site.bundle(&sized(scale)).run("apply bundle.yaml -m pods").succeeds();
            assert_eq!(site.controller.units("pods", "db").len(), scale);
        }
        site.controller.calls();
        site.bundle(&sized(1))
            .run("apply bundle.yaml -m pods")
            .exits(2)
            .says("unit/db/1")
            .says("unit/db/2")
            .says("--yes");
        site.run("apply bundle.yaml -m pods --only application/db --no-wait").exits(2).says("unit/db/2");
        assert_eq!(site.controller.writes(), [""; 0]);
        site.run("apply bundle.yaml -m pods --yes").succeeds().says("2 gone");
        assert_eq!(Vec::from_iter(site.controller.units("pods", "db").into_keys()), ["db/0"]);
        site.run("apply bundle.yaml").exits(2).says("Kubernetes");
        site.bundle(SHOP).run("apply bundle.yaml -m pods").exits(2).says("Kubernetes");
        site.assert_nothing_refused();
    }
}

#[test]
fn scaling_down_on_kubernetes_stops_at_a_unit_that_is_kept() {
    let sized = |scale| format!("{{bundle: kubernetes, applications: {{db: {{charm: db, scale: {scale}}}}}}}");
    let site = Site::new(&sized(4));
    site.controller.simulator.add_model("pods", true);
    site.run("apply bundle.yaml -m pods").succeeds();
    site.bundle(&sized(1)).user.write("orchestrate.toml", "[resource.\"unit/db/2\"]\nkeep = true");
    site.run("apply bundle.yaml -m pods --yes --timeout 3s").exits(1).says("a higher one is to stay");
    assert_eq!(Vec::from_iter(site.controller.units("pods", "db").into_keys()), ["db/0", "db/1", "db/2"]);
}

#[test]
fn a_unit_that_juju_could_not_place_is_not_left_behind() {
    let bundle = "{machines: {0: }, applications: {db: {charm: db, num_units: 1, to: [0], storage: {data: static}}}}";
    for version in [Version::V2, Version::V3] {
        let site = Site::on(Controller::start(version), bundle);
        site.run("apply bundle.yaml").exits(1).says("does not support dynamic storage");
        eventually(|| site.controller.units(MODEL, "db").is_empty());
    }
}

#[test]
fn a_unit_that_is_not_placed_never_takes_a_machine_of_the_bundle() {
    let site = Site::new(
        r#"{machines: {"0": {}}, applications: {web: {charm: web, num_units: 2}, db: {charm: db, num_units: 1, to: ["0"]}}}"#,
    );
    site.apply();
    let shared = &site.controller.units(MODEL, "db")["db/0"];
    assert!(site.controller.units(MODEL, "web").values().all(|machine| machine != shared));
    assert_eq!(site.controller.machines(MODEL).len(), 3);
}

#[test]
fn a_unit_follows_its_placement() {
    let placed = |host| {
        format!(
            r#"{{machines: {{"0": {{}}, "1": {{}}}}, applications: {{db: {{charm: db, num_units: 2, to: ["0", "1"]}}, web: {{charm: web, num_units: 1, to: ["lxd:{host}"]}}}}}}"#
        )
    };
    let site = Site::new(&placed(0));
    site.apply();
    let first = site.controller.units(MODEL, "web")["web/0"].clone();
    site.bundle(&placed(1)).run("apply bundle.yaml --yes").succeeds();
    let units = site.controller.units(MODEL, "web");
    assert_eq!(Vec::from_iter(units.keys()), ["web/1"]);
    assert_ne!(units["web/1"].split('/').next(), first.split('/').next());
    site.assert_converged();
}

#[test]
fn machines_that_start_together_are_added_in_one_call() {
    let site = Site::new(
        r#"{machines: {"0": {}, "1": {}, "2": {}}, applications: {db: {charm: db, base: ubuntu@22.04, num_units: 3, to: ["0", "1", "2"]}}}"#,
    );
    site.apply();
    let calls = site.controller.calls();
    let batches = calls.iter().filter(|(name, _)| name == "MachineManager.AddMachines");
    assert_eq!(Vec::from_iter(batches.map(|(_, params)| params["params"].as_array().unwrap().len())), [3]);
}

#[test]
fn another_charm_under_the_same_name_is_refused_before_anything_changes() {
    let site = Site::new("applications: {db: {charm: db}}");
    site.apply();
    site.controller.calls();
    site.bundle("applications: {db: {charm: web}, new: {charm: web}}")
        .run("apply bundle.yaml")
        .exits(2)
        .says("runs the charm db");
    assert_eq!(site.controller.writes(), [""; 0]);
}
