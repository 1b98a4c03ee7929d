//! One run over the real control plane and the simulated Juju controller.

use orchestrate_harness::cluster::Cluster;
use orchestrate_harness::juju::{Controller, MODEL, Version};
use orchestrate_harness::repository;
use serde_json::Value;

fn position(events: &[Value], id_ending: &str, kind: &str) -> usize {
    let is_it =
        |event: &Value| event["event"] == kind && event["id"].as_str().is_some_and(|id| id.ends_with(id_ending));
    events.iter().position(is_it).unwrap_or_else(|| panic!("no {kind} of {id_ending} in {events:#?}"))
}

#[test]
fn a_database_under_juju_and_its_web_tier_come_and_go_in_one_command() {
    let cluster = Cluster::shared();
    let controller = Controller::start(Version::V3);
    let user = controller.configure(cluster.orchestrate());
    for name in ["orchestrate.toml", "database.yaml", "web/storefront.yaml"] {
        user.write(name, std::fs::read(repository().join("examples/database-and-web").join(name)).unwrap());
    }
    let web = format!("Deployment/{}/storefront", cluster.namespace());

    let events = controller.run(&user, &["apply", "-o", "json"]).succeeds().events();
    assert!(position(&events, "application/postgresql", "ready") < position(&events, &web, "started"));
    assert_eq!(cluster.get("Deployment", "storefront").unwrap()["status"]["readyReplicas"], 2);
    assert_eq!(controller.units(MODEL, "postgresql").len(), 2);

    let events = controller.run(&user, &["delete", "--yes", "-o", "json"]).succeeds().events();
    for unit in ["unit/postgresql/0", "unit/postgresql/1"] {
        assert!(position(&events, &web, "gone") < position(&events, unit, "started"));
    }
    for kind in ["Deployment", "Service", "Route"] {
        assert_eq!(cluster.get(kind, "storefront"), None, "{kind}");
    }
    assert!(controller.is_empty(MODEL));
    assert_eq!(controller.simulator.refusals(), [""; 0]);
}
