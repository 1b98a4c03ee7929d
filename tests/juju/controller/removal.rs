//! Membership, pruning, storage, force and offers.

use orchestrate_harness::juju::{Behaviour, Controller, MODEL, Version};
use serde_json::{Value, json};

use super::{DB, SHOP, Site};

fn names(site: &Site, section: &str) -> Vec<String> {
    site.controller.status(MODEL)[section].as_object().unwrap().keys().cloned().collect()
}

fn storage(site: &Site) -> Value {
    site.call("Storage.ListStorageDetails", json!({}))["response"]["results"][0]["result"].take()
}

#[test]
fn prune_removes_what_left_the_bundle_and_nothing_else() {
    let site = Site::new("applications: {stranger: {charm: web, num_units: 1}}");
    site.apply();
    site.bundle(SHOP).run("apply bundle.yaml --name shop.v1").succeeds();
    site.run("list").succeeds().says("shop.v1").says("3 applications");
    site.bundle(r#"{default-base: ubuntu@22.04, machines: {"1": {}}, applications: {db: {charm: db, num_units: 1, to: ["1"]}}}"#);
    site.run("apply bundle.yaml --name shop.v1 --prune --dry-run").succeeds().says("application/web").says("machine/0");
    site.run("apply bundle.yaml --name shop.v1 --prune --yes").succeeds();
    assert_eq!(names(&site, "applications"), ["db", "stranger"]);
    assert_eq!(site.controller.machines(MODEL).len(), 2);
    site.run("list").succeeds().says("1 application, 1 machine");

    site.run("delete --name shop.v1 --yes").succeeds();
    assert_eq!(names(&site, "applications"), ["stranger"]);
    assert_eq!(site.controller.machines(MODEL), ["0"]);
    site.run("list").succeeds().never_says("shop.v1");
    site.assert_nothing_refused();
}

#[test]
fn a_relation_is_pruned_only_when_it_is_really_gone_from_the_bundle() {
    let related =
        |relations| format!("{{applications: {{db: {{charm: db}}, web: {{charm: web}}}}, relations: [{relations}]}}");
    let site = Site::new(&related("[web, db]"));
    let relations_after = |bundle: String| {
        site.bundle(&bundle).run("apply bundle.yaml --name shop --prune --yes").succeeds();
        let status = site.controller.status(MODEL);
        let between_two = status["relations"].as_array().unwrap().iter().filter(|it| it["endpoints"][1].is_object());
        between_two.map(|relation| relation["id"].clone()).collect::<Vec<_>>()
    };
    let first = relations_after(related("[web, db]"));
    assert_eq!(first.len(), 1);
    assert_eq!(relations_after(related("['web:database', 'db:database']")), first);
    assert_eq!(relations_after(related("")), [Value::Null; 0]);
}

#[test]
fn keep_outlasts_the_bundle_that_said_it() {
    let site = Site::new(&SHOP.replace("options: {size: 5}", "annotations: {orchestrate/keep: 'True'}"));
    site.run("apply bundle.yaml --name shop").succeeds();
    site.run("delete --name shop --yes").succeeds();
    assert_eq!(names(&site, "applications"), ["db"]);
    assert_eq!(site.controller.units(MODEL, "db").len(), 2);
    assert_eq!(site.controller.machines(MODEL).len(), 2);
}

#[test]
fn storage_that_juju_would_destroy_anyway_needs_the_flag() {
    let site = Site::new("applications: {db: {charm: db, num_units: 1, storage: {data: 'rootfs,1G'}}}");
    site.apply();
    site.run("delete bundle.yaml --yes").exits(2).says("--destroy-storage").says("data/0");
    site.run("delete bundle.yaml --yes --disable-rule juju/storage").exits(1).says("--destroy-storage");
    assert_eq!(site.controller.units(MODEL, "db").len(), 1);
    site.run("delete bundle.yaml --yes --destroy-storage").succeeds();
    assert_eq!(storage(&site), Value::Null);
}

#[test]
fn storage_that_can_be_detached_is_left_behind() {
    let site = Site::new("applications: {db: {charm: db, num_units: 1, storage: {data: 'ebs,1G'}}}");
    site.apply();
    site.run("delete bundle.yaml --yes").succeeds();
    assert_eq!(storage(&site)[0]["status"]["status"], "detached");
}

#[test]
fn force_is_used_only_when_asked() {
    let site = Site::new("applications: {db: {charm: db, num_units: 1}}");
    site.controller.publish(DB, Behaviour::FailsStop);
    site.apply();
    site.run("delete bundle.yaml --yes --timeout 2s").exits(1).says("hook failed");
    assert!(site.controller.calls().iter().all(|(_, params)| !params.to_string().contains("\"force\":true")));
    site.run("delete bundle.yaml --yes --force-removal").succeeds();
    assert!(site.controller.is_empty(MODEL));
}

#[test]
fn an_offer_is_made_consumed_and_removed_across_models() {
    let offer = "applications: {db: {offers: {data: {endpoints: [database], acl: {bob: consume}}}}}";
    let project = "[[input]]\npath = 'front.yaml'\nmodel = 'front'\n[[input]]\npath = 'bundle.yaml'\nmodel = 'default'";
    for version in Version::ALL {
        let site = Site::on(Controller::start(version), &format!("applications: {{db: {{charm: db}}}}\n---\n{offer}"));
        site.controller.simulator.add_model("front", false);
        let front =
            "{saas: {far: {url: admin/default.data}}, applications: {web: {charm: web}}, relations: [[web, far]]}";
        site.user.write("front.yaml", front).write("orchestrate.toml", project);
        site.run("apply").succeeds();
        assert_eq!(site.controller.status(MODEL)["offers"]["data"]["total-connected-count"], 1);
        assert!(site.controller.writes().contains(&"ApplicationOffers.ModifyOfferAccess".into()));
        site.run("apply").succeeds();
        assert_eq!(site.controller.writes(), [""; 0]);
        site.run("delete --yes").succeeds();
        assert!(site.controller.is_empty(MODEL) && site.controller.is_empty("front"));
        site.assert_nothing_refused();
    }
}

#[test]
fn only_an_application_takes_its_surplus_units_away() {
    let site = Site::new("applications: {db: {charm: db, num_units: 2}}");
    site.apply();
    site.bundle("applications: {db: {charm: db, num_units: 1}}");
    site.run("apply bundle.yaml --yes --only application/db").succeeds();
    assert_eq!(site.controller.units(MODEL, "db").len(), 1);
}
