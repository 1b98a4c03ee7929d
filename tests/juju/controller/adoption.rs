//! Models that hold something already.

use orchestrate_harness::juju::MODEL;
use serde_json::json;

use super::Site;

const PLACED: &str = r#"
machines: {"0": {}, "1": {}}
applications:
  db: {charm: db, num_units: 2, to: ["0", "1"]}
  web: {charm: web, num_units: 1, to: ["lxd:1"]}
"#;

fn add_machines(site: &Site, count: usize) {
    let machine = json!({"base": {"name": "ubuntu", "channel": "22.04"}});
    site.call("MachineManager.AddMachines", json!({"params": vec![machine; count]}));
}

fn deploy_by_hand(site: &Site, name: &str, places: &[(&str, &str)]) {
    let placement: Vec<_> =
        places.iter().map(|(scope, directive)| json!({"scope": scope, "directive": directive})).collect();
    site.call("Application.DeployFromRepository", json!({"Args": [{"CharmName": name, "num-units": 0}]}));
    site.call("Application.AddUnits", json!({"application": name, "num-units": places.len(), "placement": placement}));
}

#[test]
fn machines_are_inferred_from_where_the_units_are_and_never_deleted() {
    let site = Site::new(PLACED);
    add_machines(&site, 4);
    deploy_by_hand(&site, "db", &[("#", "2"), ("#", "3")]);
    deploy_by_hand(&site, "web", &[("lxd", "2")]);
    deploy_by_hand(&site, "other", &[("#", "3")]);
    site.run("apply bundle.yaml --name shop").succeeds().says("adopted machine 2/lxd/0");
    assert!(site.controller.writes().iter().all(|name| name == "Annotations.Set"));
    site.assert_converged();

    site.run("delete --name shop --yes").succeeds();
    assert!(!site.controller.writes().iter().any(|name| name.contains("DestroyMachine")));
    assert_eq!(site.controller.machines(MODEL), ["0", "1", "2", "3"]);
    site.assert_nothing_refused();
}

#[test]
fn after_one_run_with_terraforms_state_later_runs_need_none() {
    let site = Site::new("");
    add_machines(&site, 3);
    let made = |name, id| {
        let instances = json!([{"attributes": {"machine_id": id}}]);
        json!({"mode": "managed", "type": "juju_machine", "name": name, "instances": instances})
    };
    let state = json!({"version": 4, "resources": [made("a", "2"), made("b", "0")]});
    let machines = json!({"resource": {"juju_machine": {"a": {"model": MODEL}, "b": {"model": MODEL}}}});
    site.user.write("plan/machines.tf.json", machines.to_string()).write("last.tfstate", state.to_string());
    site.run("apply plan --state last.tfstate --name shop").succeeds();

    site.controller.calls();
    site.run("apply plan --name shop").succeeds();
    // Without the state it is another input, and so another revision.
    assert!(site.controller.writes().iter().all(|write| write == "Annotations.Set"));
    let db = json!({"model": MODEL, "charm": {"name": "db"}, "machines": ["${juju_machine.a.machine_id}"]});
    site.user.write("plan/db.tf.json", json!({"resource": {"juju_application": {"db": db}}}).to_string());
    site.run("apply plan --name shop").succeeds();
    assert_eq!(site.controller.machines(MODEL), ["0", "1", "2"]);
    assert_eq!(site.controller.units(MODEL, "db")["db/0"], "2");
}

#[test]
fn machines_are_mapped_by_hand_and_remembered() {
    let site = Site::new(PLACED);
    add_machines(&site, 3);
    site.run("apply bundle.yaml --map-machines 1=7").exits(2).says("machine 7");
    site.run("apply bundle.yaml --map-machines existing,1=2").succeeds();
    let mut machines = Vec::from_iter(site.controller.units(MODEL, "db").into_values());
    machines.sort();
    assert_eq!(machines, ["0", "2"]);
    assert_eq!(site.controller.units(MODEL, "web")["web/0"], "2/lxd/0");
    site.assert_converged();
}

#[test]
fn two_bundles_with_the_same_keys_have_machines_of_their_own() {
    let bundle = |name| {
        format!(r#"{{machines: {{"0": {{}}}}, applications: {{{name}: {{charm: {name}, num_units: 1, to: ["0"]}}}}}}"#)
    };
    let site = Site::new(&bundle("db"));
    site.apply();
    site.bundle(&bundle("web")).apply();
    assert_eq!(site.controller.machines(MODEL), ["0", "1"]);
    site.run("delete bundle.yaml --yes").succeeds();
    assert_eq!(site.controller.machines(MODEL), ["0"]);
    site.bundle(&bundle("db")).assert_converged();
}

#[test]
fn a_unit_that_somebody_removed_comes_back_with_its_machine() {
    let site = Site::new(PLACED);
    site.apply();
    site.call("Application.DestroyUnit", json!({"units": [{"unit-tag": "unit-web-0"}]}));
    super::eventually(|| site.controller.units(MODEL, "web").is_empty());
    site.apply();
    assert_eq!(Vec::from_iter(site.controller.units(MODEL, "web").into_keys()), ["web/1"]);
    assert_eq!(site.controller.machines(MODEL).len(), 3);
}
