//! What a user may not see or do, and the way to the controller.

use orchestrate_harness::conformance::{both_ways, case, text};
use serde_json::json;

use super::{briefly, bundle, consumer, provider};

const MODEL: &str = r#"resource "juju_model" "it" {
  name   = "$MODEL"
  config = { update-status-hook-interval = "1m" }
}"#;

#[test]
fn other_owners_model() {
    case(&[], |site| {
        let mut model = site.model();
        model.apply(&bundle("app: {charm: plain}"));
        model.operator = model.grant(site.superuser(), "admin");
        let own = format!("{}/{}", model.operator.user, model.name);

        let refused = model.run(&format!("delete --yes -m {} .", model.name));
        assert_eq!(model.names("applications"), ["app"]);
        refused.exits(2).says(&format!("write {}", model.path()));

        model.apply(MODEL).says(&own);
        assert!(site.models().contains_key(&own));
        assert_eq!(model.setting("update-status-hook-interval"), "5m");

        model.run("delete --yes .").succeeds().says(&own);
        assert_eq!(Vec::from_iter(site.models().into_keys()), [model.path()]);
        assert_eq!(model.names("applications"), ["app"]);
    });
}

#[test]
fn unreadable_annotations() {
    case(&[], |site| {
        let mut model = site.model();
        model.apply_and_prune(&bundle("precious: {charm: plain, annotations: {orchestrate/keep: 'true'}}"));
        model.operator = site.superuser();

        let refused = model.input(&bundle("precious: {charm: plain}")).run("delete --yes .");
        model.input(MODEL).run("delete --yes .");
        assert!(model.uuid().is_some(), "the model has gone");
        assert_eq!(model.names("applications"), ["precious"]);
        refused.exits(2).says("juju grant");
        model.run("delete --yes --name test").exits(2).says("juju grant");
        model.run("list").exits(2).says("juju grant");
    });
}

#[test]
fn unreadable_annotations_do_not_stop_a_look() {
    case(&[], |site| {
        let model = site.model();
        model.apply(&bundle("app: {charm: plain}"));
        let stranger = site.superuser();
        model.run_as(&stranger, "status").succeeds().says("application/app");
        model.run_as(&stranger, "wait").succeeds();
    });
}

#[test]
fn offers_hidden_from_writers() {
    case(&[], |site| {
        let ((model, url), far) = (provider(site, &site.admin.user, 1), site.model());
        far.apply(&consumer("sql", &url, 1));
        model.eventually("a connection", || model.status()["offers"]["sql"]["total-connected-count"] == 1);
        let (mut model, states) = (model.with_writer(), |model: &super::Model| [model.state(), far.state()]);
        let before = states(&model);

        for uses_plans in [false, true] {
            model.uses_plans = uses_plans;
            model.input(&bundle("db: {charm: db, num_units: 1, offers: {sql: {endpoints: [db]}}}"));
            let refused = model.run("delete --yes .");
            assert_eq!(states(&model), before);
            refused.exits(2).says("juju grant");
            model.run("apply --yes .").exits(2).says("juju grant");

            // Here nothing tells of the offer.
            let refused = model.input(&bundle("db: {charm: db, num_units: 1}")).run("delete --yes .");
            assert_eq!(states(&model), before);
            refused.exits(2).says("from another model");
        }
    });
}

#[test]
fn consume_needs_superuser() {
    both_ways(&[], |model| {
        let (offering, url) = provider(model.site, &model.operator.user, 0);
        model.apply(&consumer("sql", &url, 1));
        assert_eq!(model.relations(), ["web:db sql:db"]);
        offering.eventually("a connection", || offering.status()["offers"]["sql"]["total-connected-count"] == 1);
        model.assert_converged();
    });
}

#[test]
fn misleading_words_for_a_block() {
    case(&[], |site| {
        let model = site.model().with_writer();
        model.call("Block.SwitchBlockOn", json!({"type": "BlockChange", "message": "frozen"}));
        model.input(&bundle("app: {charm: plain}")).run("apply .").exits(1).says("frozen").says("juju enable-command");
        model.assert_untouched();
    });
}

#[test]
fn small_mismatches_address_with_a_path() {
    case(&["simulator"], |site| {
        let (mut model, controller) = (site.model(), site.simulated.as_ref().unwrap());
        let address = &mut model.operator.controller["api-endpoints"][0];
        *address = format!("{}/behind/a/proxy", text(address)).into();
        controller.set_path_prefix("/behind/a/proxy");
        let outcome = model.pack("plain").input(&bundle("app: {charm: ./plain.charm}")).run("apply .");
        controller.set_path_prefix("");
        outcome.succeeds();
        assert_eq!(model.names("applications"), ["app"]);
    });
}

#[test]
fn offers_hidden_from_writers_on_an_application_with_no_units() {
    case(&[], |site| {
        let ((model, url), far) = (provider(site, &site.admin.user, 0), site.model());
        far.apply(&consumer("sql", &url, 1));
        model.eventually("a connection", || model.status()["offers"]["sql"]["total-connected-count"] == 1);
        let (model, states) = (model.with_writer(), |model: &super::Model| [model.state(), far.state()]);
        let before = states(&model);
        let refused = model.input(&bundle("db: {charm: db}")).run(&briefly("delete --yes ."));
        assert_eq!(states(&model), before);
        // Earlier versions refuse it themselves.
        let is_four = site.version.number().starts_with('4');
        refused.exits(if is_four { 2 } else { 1 }).says(if is_four { "only an admin" } else { "1 consumer" });

        let waited = model.run_as(&site.admin, &briefly("delete --yes ."));
        waited.exits(1).says(&format!("from the model {}", far.path()));
        model.apply(&bundle("other: {charm: db}"));
        model.run("delete --yes .").succeeds();
        assert_eq!(states(&model), before);
    });
}
