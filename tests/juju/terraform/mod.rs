//! Terraform plans against the simulated controller's socket.

mod guards;
mod once;

use orchestrate_harness::juju::{Behaviour, Controller, MODEL, Version};
use orchestrate_harness::repository;
use serde_json::json;

fn machine(name: &str, arguments: &str) -> String {
    format!("resource \"juju_machine\" \"{name}\" {{\n  model = \"{MODEL}\"\n  {arguments}\n}}\n")
}

fn application(name: &str, arguments: &str) -> String {
    let charm = format!("charm {{ name = \"{name}\" }}");
    format!("resource \"juju_application\" \"{name}\" {{\n  model = \"{MODEL}\"\n  {charm}\n  {arguments}\n}}\n")
}

fn on(machines: &[&str]) -> String {
    let ids: Vec<_> = machines.iter().map(|name| format!("juju_machine.{name}.machine_id")).collect();
    format!("machines = [{}]", ids.join(", "))
}

/// The id that Juju gave the machine with that key.
fn id_of(events: &[serde_json::Value], key: &str) -> String {
    let ready = events.iter().find(|event| event["id"] == format!("machine/{key}") && event["event"] == "ready");
    ready.unwrap()["message"].as_str().unwrap().split(' ').nth(1).unwrap().to_owned()
}

#[test]
fn taking_a_machine_out_of_the_set_removes_exactly_its_unit() {
    let all = ["a", "b", "c"];
    for (removed, version) in all.into_iter().zip([Version::V2, Version::V3, Version::V4]) {
        let controller = Controller::start(version);
        let user = controller.user();
        let machines = all.map(|name| machine(name, "")).concat();
        user.write("main.tf", machines.clone() + &application("db", &on(&all)));
        let events = controller.run(&user, &["apply", "-o", "json", "."]).succeeds().events();
        let mut expected = controller.units(MODEL, "db");
        expected.retain(|_, machine| *machine != id_of(&events, removed));
        assert_eq!(expected.len(), 2);

        let rest: Vec<_> = all.into_iter().filter(|name| *name != removed).collect();
        user.write("main.tf", machines + &application("db", &on(&rest)));
        controller
            .run(&user, &["apply", "--dry-run", "."])
            .says(&format!("Juju removes machine {removed} with this unit"));
        controller.run(&user, &["apply", "--yes", "."]).succeeds();
        assert_eq!(controller.units(MODEL, "db"), expected);
        assert_eq!(controller.machines(MODEL).len(), 3, "the machine that went with its unit is made anew");

        controller.calls();
        controller.run(&user, &["diff", "."]).succeeds();
        controller.run(&user, &["apply", "."]).succeeds();
        assert_eq!(controller.writes(), [""; 0]);
        assert_eq!(controller.simulator.refusals(), [""; 0]);
    }
}

#[test]
fn two_applications_swap_machines_without_losing_either() {
    let controller = Controller::start(Version::V3);
    let user = controller.user();
    let plan =
        |x, y| machine("a", "") + &machine("b", "") + &application("x", &on(&[x])) + &application("y", &on(&[y]));
    user.write("main.tf", plan("a", "b"));
    let events = controller.run(&user, &["apply", "-o", "json", "."]).succeeds().events();
    user.write("main.tf", plan("b", "a"));
    controller.run(&user, &["apply", "--yes", "."]).succeeds();
    let machines_of = |application| controller.units(MODEL, application).into_values().collect::<Vec<_>>();
    assert_eq!([machines_of("x"), machines_of("y")], [[id_of(&events, "b")], [id_of(&events, "a")]]);
}

#[test]
fn the_example_with_a_container_works_on_the_first_run_and_leaves_nothing() {
    let example = repository().join("examples/terraform");
    let example = example.to_str().unwrap();
    for version in [Version::V2, Version::V3, Version::V4] {
        let controller = Controller::start(version);
        let user = controller.user();
        controller
            .run(&user, &["apply", example])
            .succeeds()
            .never_says("not started")
            .says("database = \"postgresql\"");
        assert!(controller.units("shop", "certificates")["certificates/0"].contains("/lxd/"));
        assert_eq!(controller.machines("shop").len(), 5);

        controller.run(&user, &["apply", example, "--var", r#"nodes=["a","c"]"#, "--yes"]).succeeds();
        assert_eq!((controller.units("shop", "postgresql").len(), controller.machines("shop").len()), (2, 4));
        controller.run(&user, &["delete", example, "--yes"]).succeeds();
        assert_eq!(controller.simulator.status("shop"), None);
        assert_eq!(controller.simulator.refusals(), [""; 0]);
    }
}

#[test]
fn machine_ids_reach_options_once_they_are_known() {
    let controller = Controller::start(Version::V3);
    let user = controller.user();
    let config = r#"config = { peers = join("+", sort([juju_machine.b.machine_id, juju_machine.a.machine_id])) }"#;
    let hosts = machine("a", "depends_on = [juju_machine.first]") + &machine("b", "depends_on = [juju_machine.a]");
    user.write("main.tf", application("db", config) + &hosts + &machine("first", ""));
    let events = controller.run(&user, &["apply", "-o", "json", "."]).succeeds().events();
    assert!(!events.iter().any(|event| event["event"] == "retrying"), "{events:#?}");
    assert!(controller.calls().iter().any(|(_, parameters)| parameters.to_string().contains("1+2")));
    controller.run(&user, &["diff", "."]).succeeds();
}

#[test]
fn machines_on_a_kubernetes_model_are_refused_before_anything_changes() {
    let controller = Controller::start(Version::V3);
    controller.simulator.add_model("pods", true);
    let user = controller.user();
    user.write(
        "main.tf",
        (application("web", "") + &machine("a", "") + &application("db", &on(&["a"]))).replace(MODEL, "pods"),
    );
    controller.run(&user, &["apply", "."]).exits(2).says("Kubernetes model");
    assert_eq!(controller.writes(), [""; 0]);
}

#[test]
fn a_replacement_is_refused_and_a_change_in_place_is_made() {
    let controller = Controller::start(Version::V3);
    let user = controller.user();
    let original = machine("a", "base = \"ubuntu@22.04\"")
        + &machine("b", "")
        + &application("db", "constraints = \"mem=1G\"\nplacement = juju_machine.a.machine_id\nconfig = { size = 1 }");
    user.write("main.tf", &original);
    controller.run(&user, &["apply", "."]).succeeds();
    controller.calls();
    for (old, new) in [("mem=1G", "mem=2G"), ("22.04", "24.04"), ("juju_machine.a.", "juju_machine.b.")] {
        user.write("main.tf", original.replace(old, new));
        controller.run(&user, &["apply", "--yes", "."]).exits(2).says("juju/replacement");
    }
    assert_eq!(controller.writes(), [""; 0]);
    user.write("main.tf", original.replace("size = 1", "size = 2"));
    controller.run(&user, &["apply", "."]).succeeds();
    let changes = Vec::from_iter(controller.writes().into_iter().filter(|name| name != "Annotations.Set"));
    assert_eq!(changes, ["Application.SetConfigs"]);
}

#[test]
fn ignored_changes_are_not_made() {
    let controller = Controller::start(Version::V3);
    let user = controller.user();
    let plan = |size| {
        let ignored = "lifecycle { ignore_changes = [units, config] }";
        application("db", &format!("units = {size}\nconfig = {{ size = {size} }}\n{ignored}"))
    };
    user.write("main.tf", plan(2));
    controller.run(&user, &["apply", "."]).succeeds();
    controller.calls();
    user.write("main.tf", plan(1));
    controller.run(&user, &["apply", "."]).succeeds();
    assert_eq!(controller.writes(), [""; 0]);
}

#[test]
fn the_state_tells_whose_an_empty_machine_is_and_is_not_written() {
    let controller = Controller::start(Version::V3);
    let user = controller.user();
    user.write("other/main.tf", machine("made_elsewhere", ""));
    controller.run(&user, &["apply", "other"]).succeeds();
    let instances = json!([{"attributes": {"machine_id": "0"}}]);
    let resource = json!({"mode": "managed", "type": "juju_machine", "name": "a", "instances": instances});
    let state = json!({"version": 4, "resources": [resource]}).to_string();
    user.write("plan/main.tf", machine("a", "") + &application("db", &on(&["a"])))
        .write("plan/terraform.tfstate", &state);
    user.run(&["plan", "plan"]).succeeds().says("--state plan/terraform.tfstate");
    controller.run(&user, &["apply", "plan", "--state", "plan/terraform.tfstate"]).succeeds();
    assert_eq!(controller.machines(MODEL), ["0"]);
    assert_eq!(std::fs::read_to_string(user.folder().join("plan/terraform.tfstate")).unwrap(), state);
}

#[test]
fn what_a_data_source_or_an_id_names_must_exist_and_is_never_deleted() {
    let controller = Controller::start(Version::V3);
    let user = controller.user();
    let data = format!("data \"juju_application\" \"db\" {{\n  model = \"{MODEL}\"\n  name = \"db\"\n}}\n");
    user.write("web/main.tf", data + &application("web", "machines = [\"0\"]"));
    controller.run(&user, &["apply", "web"]).exits(2).says("application/db");
    assert_eq!(controller.writes(), [""; 0]);
    user.write("db/main.tf", application("db", ""));
    controller.run(&user, &["apply", "db"]).succeeds();
    controller.run(&user, &["apply", "web"]).succeeds();
    assert_eq!(controller.units(MODEL, "web")["web/0"], "0");
    controller.run(&user, &["delete", "web", "--yes"]).succeeds();
    assert_eq!((controller.units(MODEL, "db").len(), controller.units(MODEL, "web").len()), (1, 0));
}

#[test]
fn an_offer_links_two_models_and_is_withdrawn_last() {
    let controller = Controller::start(Version::V3);
    let user = controller.user();
    let case = repository().join("tests/cases/tf-offer-across-models/main.tf");
    controller.run(&user, &["apply", case.to_str().unwrap()]).succeeds();
    assert_eq!(controller.status("back")["offers"]["ledger"]["total-connected-count"], 1);
    controller.run(&user, &["diff", case.to_str().unwrap()]).succeeds();
    controller.run(&user, &["delete", case.to_str().unwrap(), "--yes"]).succeeds();
    assert_eq!([controller.simulator.status("front"), controller.simulator.status("back")], [None, None]);
    assert_eq!(controller.simulator.refusals(), [""; 0]);
}

#[test]
fn a_relation_held_until_its_application_is_blocked_hangs_neither_run() {
    let controller = Controller::start(Version::V3);
    controller.publish("name: vault\nrequires: {db: {interface: sql}}", Behaviour::Needs("db".into()));
    controller.publish("name: db\nprovides: {db: {interface: sql}}", Behaviour::Active);
    let user = controller.user();
    let ends = "application { name = \"vault\" }\napplication { name = \"db\" }";
    let integration = format!("resource \"juju_integration\" \"i\" {{\nmodel = \"{MODEL}\"\n{ends}\n}}\n");
    user.write("main.tf", application("vault", "") + &application("db", "") + &integration);
    let held = "[resource.'relation/db+vault']\nafter = 'application/vault is blocked'\n";
    user.write("orchestrate.toml", format!("[[input]]\npath = 'main.tf'\n{held}"));
    let events = controller.run(&user, &["apply", "-o", "json"]).succeeds().events();
    let at =
        |id: &str, kind: &str| events.iter().position(|event| event["id"] == id && event["event"] == kind).unwrap();
    assert!(at("unit/vault/0", "accepted") < at("relation/db+vault", "started"));
    assert!(at("relation/db+vault", "accepted") < at("application/vault", "ready"));
    controller.run(&user, &["apply"]).succeeds();
}
