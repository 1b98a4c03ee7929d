//! What is kept, what belongs to another name, and what a prune may take for its own.

use orchestrate_harness::conformance::{both_ways, case};
use serde_json::json;

use super::{NONE, annotate, annotations, apply_as, bundle, model_tag};

const DB: &str = "machines: {'0': {}}\napplications: {db: {charm: db, num_units: 1, to: ['0'], options: {count: 2}}";

fn with_db(more: &str) -> String {
    format!("{DB}, {more}}}")
}

#[test]
fn a_prune_of_an_unrelated_input_is_refused() {
    both_ways(&[], |model| {
        model.apply_and_prune(&bundle("a: {charm: plain}, b: {charm: plain}"));
        let refused = apply_as(model, "test", &bundle("c: {charm: plain}"));
        assert_eq!(model.names("applications"), ["a", "b"]);
        refused.exits(2).says("nothing in common").says("without --prune");
        model.run("apply --name test .").succeeds();
        model.run("apply --yes --name test --prune .").succeeds();
        assert_eq!(model.names("applications"), ["c"]);
    });
}

#[test]
fn what_two_names_declare_stays_until_the_last_lets_go() {
    both_ways(&[], |model| {
        apply_as(model, "shop", &with_db("web: {charm: web}")).succeeds();
        apply_as(model, "data", &with_db("")).succeeds();
        let units = model.units("db").into_keys();
        model.run("delete --yes --name data .").succeeds().says("shop declares it too");
        model.run("delete --yes .").exits(2).says("--name shop");
        apply_as(model, "data", &with_db("")).succeeds();
        apply_as(model, "shop", &bundle("web: {charm: web}")).succeeds().says("data declares it too");
        model.run("delete --yes --name shop").succeeds();
        assert!(model.units("db").into_keys().eq(units));

        apply_as(model, "data", &with_db("").replace("count: 2", "count: 3")).succeeds();
        assert_eq!(model.options("db")["count"], 3);
        model.run("delete --yes --name data").succeeds();
        model.assert_empty();
    });
}

#[test]
fn what_another_name_owns_changes_only_by_adoption() {
    case(&[], |site| {
        let model = site.model();
        apply_as(&model, "shop", &with_db("web: {charm: web}")).succeeds();
        apply_as(&model, "data", &with_db("")).succeeds();
        let before = model.state();
        for (old, new) in [("count: 2", "count: 3"), ("count: 2", ""), ("num_units: 1", "num_units: 2")] {
            let refused = apply_as(&model, "data", &with_db("").replace(old, new));
            assert_eq!(model.state(), before);
            refused.exits(2).says("belongs to shop").says("--adopt");
        }
        apply_as(&model, "shop", &with_db("web: {charm: web}").replace("count: 2", "count: 4")).succeeds();

        model.input(&with_db("")).run("apply --name data --adopt .").succeeds();
        model.run("delete --yes --name shop").succeeds().never_says("application/db");
        assert_eq!((model.names("applications"), model.options("db")["count"].clone()), (vec!["db".into()], json!(2)));
        model.run("delete --yes --name data").succeeds();
        model.assert_empty();
    });
}

#[test]
fn another_names_relation_keeps_an_application_from_being_removed() {
    case(&[], |site| {
        let model = site.model();
        apply_as(&model, "data", &bundle("db: {charm: db}")).succeeds();
        let plan = r#"resource "juju_application" "web" {
  model = "$MODEL"
  units = 0
  charm { name = "web" }
}
resource "juju_integration" "it" {
  model = "$MODEL"
  application { name = juju_application.web.name }
  application { name = "db" }
}"#;
        apply_as(&model, "shop", plan).succeeds();
        let refused = model.run("delete --yes --name data");
        assert_eq!(model.relations(), ["web:db db:db"]);
        refused.exits(2).says("belongs to shop");
    });
}

#[test]
fn forget_drops_the_record_and_leaves_the_model() {
    case(&[], |site| {
        let model = site.model().with_writer();
        model.apply_and_prune(&bundle("a: {charm: plain}, b: {charm: plain}"));
        let before = model.state();
        model.run("forget --name test").succeeds();
        model.run("delete --yes --name test");
        assert_eq!(model.state(), before);
        assert!(annotations(&model, &model_tag(&model))["orchestrate/members/test"].is_null());
    });
}

#[test]
fn a_record_that_cannot_be_read_stops_a_removal() {
    case(&[], |site| {
        let model = site.model();
        model.apply_and_prune(&bundle("db: {charm: db}"));
        annotate(&model, &model_tag(&model), json!({"orchestrate/members/other": "{\"members\": [\"application/db"}));
        let refused = model.run("delete --yes --name test");
        assert_eq!(model.names("applications"), ["db"]);
        refused.exits(2).says("forget --name other");
        model.run("forget --name other").succeeds();
        model.run("delete --yes --name test").succeeds();
        assert_eq!(model.names("applications"), NONE);
    });
}

#[test]
fn a_keep_mark_shows_as_a_change_and_keeps_the_last_unit() {
    case(&[], |site| {
        let model = site.model();
        let input = |units, keep| bundle(&format!("db: {{charm: db, num_units: {units}, annotations: {{{keep}}}}}"));
        model.apply(&input(1, ""));
        model.input(&input(1, "orchestrate/keep: 'true'")).run("diff .").exits(1).says("orchestrate/keep");
        model.run("apply .").succeeds().says("1 updated");
        model.assert_converged();

        let refused = model.input(&input(0, "")).run("apply --yes .");
        assert_eq!(model.units("db").len(), 1);
        refused.exits(2).says("it is kept");
        model.input(&input(0, "orchestrate/keep: 'false'")).run("diff .").exits(1).says("orchestrate/keep");
        model.run("apply --yes .").succeeds();
        assert!(model.units("db").is_empty() && annotations(&model, "application-db")["orchestrate/keep"].is_null());
    });
}

#[test]
fn an_application_that_has_only_the_name_of_a_member_is_not_removed() {
    for line in ["apply --yes --name test --prune .", "delete --yes --name test"] {
        case(&[], |site| {
            let model = site.model();
            model.apply_and_prune(&bundle("base: {charm: plain}, db: {charm: db}"));
            let mut charm = model.call("Application.GetCharmURLOrigin", json!({"application": "base", "branch": ""}));
            let ours = json!({"applications": [{"application-tag": "application-db"}]});
            model.call("Application.DestroyApplication", ours);
            let mut theirs = json!({"application": "db", "charm-url": charm["url"], "num-units": 0});
            theirs["charm-origin"] = charm["charm-origin"].take();
            model.eventually("no db", || model.names("applications") == ["base"]);
            // Juju 4 holds on to the name for a while after status has dropped it.
            model.eventually("another db", || {
                model.try_call("Application.Deploy", json!({"applications": [theirs]})).ok();
                model.names("applications") == ["base", "db"]
            });
            let outcome = model.input(&bundle("base: {charm: plain}")).run(line);
            assert!(model.names("applications").contains(&"db".into()));
            outcome.succeeds().says("no longer belongs to test");
        });
    }
}

#[test]
fn an_application_that_serves_one_from_outside_is_not_pruned() {
    both_ways(&[], |model| {
        model.apply(&bundle("theirs: {charm: web}"));
        model.apply_and_prune(&bundle("base: {charm: plain}, db: {charm: db}"));
        model.call("Application.AddRelation", json!({"endpoints": ["theirs:db", "db:db"]}));
        let refused = apply_as(model, "test", &bundle("base: {charm: plain}"));
        assert_eq!(model.relations(), ["theirs:db db:db"]);
        refused.exits(2).says("juju remove-relation theirs db");
        model.run("delete --yes --name test").succeeds().says("its relation to theirs");
        assert_eq!(model.names("applications"), ["theirs"]);
    });
}

#[test]
fn a_bundle_that_has_lost_its_count_removes_no_unit() {
    case(&[], |site| {
        let model = site.model();
        model.apply(&bundle("db: {charm: db, num_units: 1}"));
        let refused = model.input(&bundle("db: {charm: db}")).run("apply --yes .");
        assert_eq!(model.units("db").len(), 1);
        refused.exits(2).says("num_units: 0");
    });
}
