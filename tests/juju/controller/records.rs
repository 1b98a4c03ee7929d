//! What a run leaves in the model's annotations. Later releases must read all of it.

use orchestrate_harness::juju::{Controller, Version};
use serde_json::{Value, json};

use super::Site;

const BUNDLE: &str = r#"
machines: {"7": {annotations: {rack: a}}}
applications: {db: {charm: db, num_units: 1, to: ["7"], options: {size: 5}}}
"#;

impl Site {
    fn model_tag(&self) -> String {
        format!("model-{}", self.controller.model_uuid)
    }

    /// With the records parsed.
    fn annotations(&self, tag: &str) -> Value {
        let reply = self.call("Annotations.Get", json!({"entities": [{"tag": tag}]}));
        let parsed = |text: &Value| text.as_str().unwrap().parse().unwrap_or(text.clone());
        let annotations = reply["response"]["results"][0]["annotations"].as_object().unwrap();
        annotations.iter().map(|(key, text)| (key, parsed(text))).collect()
    }

    fn annotate(&self, tag: &str, key: &str, text: &str) {
        self.call("Annotations.Set", json!({"annotations": [{"entity": tag, "annotations": {key: text}}]}));
    }
}

#[test]
fn records_have_a_version_and_leave_other_annotations_alone() {
    for version in Version::ALL {
        let site = Site::on(Controller::start(version), BUNDLE);
        site.annotate(&site.model_tag(), "team", "red");
        site.run("apply bundle.yaml --name shop").succeeds();
        let members = json!({"version": 1, "name": "shop", "members": ["application/db", "machine/7"], "marked": ["application/db"]});
        let mut of_model = site.annotations(&site.model_tag());
        let last_run = of_model.as_object_mut().unwrap().remove("orchestrate/last-run/shop").unwrap();
        assert_eq!([&last_run["version"], &last_run["writes"]], [&json!(1), &json!(["application/db"])]);
        let history = of_model.as_object_mut().unwrap().remove("orchestrate/revisions/shop").unwrap();
        assert_eq!([&history["version"], &history["expected"]], [&json!(1), &json!({"application/db": {"units": 1}})]);
        assert_eq!(of_model, json!({"team": "red", "orchestrate/members/shop": members}));
        let tag = json!({
            "version": 1, "key": "7", "format": "bundle", "owner": "shop", "applications": ["db"],
            "adopted": false, "spare": false,
        });
        assert_eq!(site.annotations("machine-0"), json!({"rack": "a", "orchestrate/machine": tag}));
        assert_eq!(
            site.annotations("application-db"),
            json!({"orchestrate/options": {"version": 1, "names": ["size"]}, "orchestrate/seen": true})
        );
    }
}

#[test]
fn a_newer_record_is_refused_before_anything_changes() {
    let site = Site::new(BUNDLE);
    site.run("apply bundle.yaml --name shop").succeeds();
    site.annotate(&site.model_tag(), "orchestrate/members/shop", r#"{"version": 2, "members": {}}"#);
    site.controller.calls();
    for command in ["apply bundle.yaml", "delete --name shop --yes", "list"] {
        site.run(command).exits(2).says("a newer orchestrate wrote the record orchestrate/members/shop");
    }
    assert_eq!(site.controller.writes(), [""; 0]);
}

#[test]
fn a_record_with_more_fields_is_read_and_a_damaged_one_is_named() {
    let site = Site::new(BUNDLE);
    site.apply();
    site.annotate("application-db", "orchestrate/options", r#"{"version": 1, "names": ["size"], "more": 1}"#);
    site.annotate("machine-0", "orchestrate/machine", "{");
    site.apply().says("orchestrate/machine on machine-0 cannot be read").never_says("orchestrate/options");
}

#[test]
fn the_projects_guards_travel_with_the_application() {
    const RULE: &str = "[[rule]]\nid = 'db-stays'\nkind = 'application'\nkeep = \"self.name == 'db'\"\n";
    let site = Site::new(BUNDLE);
    site.user.write("orchestrate.toml", RULE);
    site.run("apply --name shop bundle.yaml").succeeds();
    site.user.write("orchestrate.toml", "");
    site.bundle(&BUNDLE.replace("size: 5", "size: 6")).run("apply --name shop bundle.yaml").succeeds();

    site.controller.calls();
    for command in ["delete --yes --name shop -m default", "delete --yes --name shop bundle.yaml"] {
        site.run(command).exits(2).says("revision 2 of shop is guarded by project/db-stays").says("--config");
    }
    assert!(site.controller.writes().iter().all(|call| call.starts_with("Annotations")));
    site.run("delete --yes --name shop -m default --drop-guard project/db-stays").succeeds();
}

#[test]
fn the_last_name_to_let_go_of_a_shared_application_needs_the_guards_of_the_other() {
    for leaving in ["delete --yes", "forget"] {
        let site = Site::new("applications: {db: {charm: db, num_units: 1}}");
        site.run("apply --name one bundle.yaml").succeeds();
        site.run("apply --name two bundle.yaml").succeeds();
        site.user.write("orchestrate.toml", "[[rule]]\nid = 'db-stays'\nkind = 'application'\nkeep = 'true'\n");
        site.run("apply --name one bundle.yaml").succeeds();
        site.run(&format!("{leaving} --name one -m default")).succeeds();

        site.user.write("orchestrate.toml", "");
        let delete = "delete --yes --name two -m default";
        site.run(delete).exits(2).says("of one, which shared it, is guarded by project/db-stays");
        site.run(&format!("{delete} --drop-guard project/db-stays")).succeeds();
        assert!(!site.annotations(&site.model_tag()).to_string().contains("db-stays"));
    }
}

#[test]
fn guards_go_along_with_what_another_name_adopts() {
    let site = Site::new(BUNDLE);
    site.user.write("orchestrate.toml", "[[rule]]\nid = 'db-stays'\nkind = 'application'\nkeep = 'true'\n");
    site.run("apply --name shop bundle.yaml").succeeds();
    site.user.write("orchestrate.toml", "");
    site.run("apply --name store --adopt bundle.yaml").succeeds().says("of shop is guarded by project/db-stays");
    site.run("delete --yes --name store -m default").exits(2).says("of store is guarded by project/db-stays");
}

#[test]
fn a_unit_that_has_to_wait_does_not_go_with_its_application() {
    let site = Site::new(BUNDLE);
    site.user.write("orchestrate.toml", "[[rule]]\nid = 'drained'\nkind = 'unit'\nwait = 'true'\n");
    site.run("apply --name shop bundle.yaml").succeeds();
    site.run("delete --yes --name shop bundle.yaml").exits(2).says("would go at once with application/db");
}
