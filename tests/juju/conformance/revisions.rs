//! What the record of a name remembers, and the commands that go by the name alone.

use orchestrate_harness::conformance::{Model, both_ways, case, items};
use serde_json::{Value, json};

use super::{Background, IMPATIENT, annotations, apply_as, bundle, model_tag};

fn history(model: &Model) -> Vec<String> {
    let listed: Value = serde_json::from_str(&model.run("history --name test -o json").succeeds().stdout).unwrap();
    items(&listed["revisions"]).map(|it| format!("{} {}", it["revision"], it["outcome"].as_str().unwrap())).collect()
}

fn record(model: &Model) -> Value {
    annotations(model, &model_tag(model))["orchestrate/revisions/test"].take()
}

#[test]
fn each_apply_that_changes_something_is_a_revision() {
    both_ways(&[], |model| {
        let input = |options| bundle(&format!("db: {{charm: db, options: {{{options}}}}}"));
        model.apply_and_prune(&input("count: 2"));
        let before = annotations(model, &model_tag(model));
        model.apply_and_prune(&input("count: 2"));
        assert_eq!(annotations(model, &model_tag(model)), before);

        model.apply_and_prune(&input("count: 3"));
        apply_as(model, "test", &input("count: many")).exits(1);
        assert_eq!(history(model), ["1 ready", "2 ready", "3 failed"]);
        model.run("list").succeeds().says("failed");
        model.run("status --name test").exits(1).says("revision 3");
        let refused = model.run("rollback --yes --name test");
        assert_eq!(model.options("db")["count"], 3);
        refused.exits(2).says("is not rolled back");

        model.run("delete --yes --name test").succeeds();
        assert_eq!(record(model), Value::Null);
    });
}

#[test]
fn a_killed_apply_stays_unfinished_and_forget_drops_the_revisions() {
    case(&[], |site| {
        let model = site.model();
        model.input(&bundle("web: {charm: web, num_units: 1, options: {needs: db}}"));
        drop(Background::until(model.command(&site.admin, "apply --name test ."), &["is blocked"]));
        assert_eq!(history(&model), ["1 unfinished"]);
        model.apply_and_prune(&bundle("web: {charm: web, num_units: 1}"));
        assert_eq!(history(&model), ["1 unfinished", "2 ready"]);
        model.run("forget --name test").succeeds();
        assert_eq!(record(&model), Value::Null);
    });
}

#[test]
fn a_plan_that_makes_its_model_has_a_revision_there() {
    case(&[], |site| {
        let model = site.future_model();
        let plan = "resource \"juju_model\" \"it\" {\nname = \"$MODEL\"\n}";
        model.apply_and_prune(plan);
        model.apply_and_prune(plan);
        assert_eq!(history(&model), ["1 ready"]);
    });
}

#[test]
fn nothing_in_a_revision_depends_on_a_password() {
    case(&[], |site| {
        let digest = |address: &str| {
            let model = site.model();
            model
                .apply_and_prune(&bundle(&format!("db: {{charm: db, options: {{motd: 'postgres://{address}/app'}}}}")));
            assert!(!annotations(&model, &model_tag(&model)).to_string().contains("planted"));
            let record: Value = serde_json::from_str(record(&model).as_str().unwrap()).unwrap();
            record["revisions"][0]["digest"].clone()
        };
        let first = digest("app:planted-one@db");
        assert_eq!(first, digest("app:planted-two@db"));
        assert_ne!(first, digest("app:planted-one@replica"));
    });
}

#[test]
fn a_look_by_name_judges_the_members_as_their_input_would() {
    case(&[], |site| {
        let model = site.model();
        let sealed = "options: {needs: cache}, annotations: {orchestrate/expect-status: blocked}";
        let applications = bundle(&format!("web: {{charm: web, num_units: 1, {sealed}}}, db: {{charm: db}}"));
        model.apply_and_prune(&format!("{applications}\nrelations: [['web:db', 'db:db']]"));
        model.input(&bundle("other: {charm: web, num_units: 1, options: {needs: db}}")).run("apply --no-wait .");
        model.run(&format!("wait --name test {IMPATIENT}")).succeeds().never_says("other");
        // A real unit runs another hook whenever its machine reports an address.
        model.eventually("a status that is ready", || model.run("status --name test").code == Some(0));

        model.call("Application.DestroyUnit", json!({"units": [{"unit-tag": "unit-web-0"}]}));
        model.eventually("no unit", || model.application("web")["units"]["web/0"].is_null());
        model.run("status --name test").exits(1).says("0 of 1 units");
        model.call("Application.DestroyApplication", json!({"applications": [{"application-tag": "application-web"}]}));
        model.eventually("no web", || model.names("applications") == ["db", "other"]);
        model.run("status --name test").exits(1).says("missing      application/web").says("missing      relation/");
        model.run("wait --name test --timeout 1s").exits(1);
    });
}
