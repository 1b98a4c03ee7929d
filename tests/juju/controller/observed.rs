//! `status --observed` on saved status.

use std::collections::BTreeMap;

use orchestrate_harness::juju::{Behaviour, MODEL};
use orchestrate_harness::{Orchestrate, Outcome, corpus};

use super::{DB, SHOP, Site};

fn states(outcome: &Outcome) -> BTreeMap<String, String> {
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    outcome.json()["resources"].as_array().unwrap().iter().map(|it| (text(&it["id"]), text(&it["state"]))).collect()
}

fn observe(file: &str) -> Outcome {
    let path = corpus(&format!("juju/status/{file}"));
    Orchestrate::new().run(&["status", "--observed", "-o", "json", path.to_str().unwrap()])
}

#[test]
fn a_saved_status_is_judged_as_the_live_model_is() {
    let site = Site::new(SHOP);
    site.controller.publish(DB, Behaviour::Blocked("sealed".into()));
    site.user.write("orchestrate.toml", "[resource.\"application/db\"]\nexpect-status = \"blocked\"");
    site.apply();
    site.user.write("orchestrate.toml", "").write("saved.json", site.controller.status(MODEL).to_string());
    let saved = states(&site.run("status --observed saved.json -o json").exits(1));
    assert_eq!([&saved["application/db"], &saved["application/agent"]], ["progressing", "ready"]);
    assert_eq!(saved, states(&site.run("status -m default -o json").exits(1)));
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn every_real_status_is_read() {
    let folder = corpus("juju/status");
    for entry in std::fs::read_dir(folder).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let outcome = observe(&name);
        assert!(matches!(outcome.code, Some(0 | 1)), "{name}: {}", outcome.stderr);
        assert!(states(&outcome).keys().any(|id| id.starts_with("model/")), "{name}");
    }
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn real_failures_and_subordinates_are_seen() {
    let large = observe("cli-2.9-openstack-large-containers.json");
    large.exits(1).says(r#"hook failed: \"leader-elected\""#);
    let subordinate = states(&observe("fullstatus-3.6-subordinate.json").succeeds());
    assert_eq!([&subordinate["application/ntp"], &subordinate["relation/ntp+ubuntu"]], ["ready", "ready"]);
    let consumer = states(&observe("cli-3.1-cross-model-consumer.json").succeeds());
    assert!(consumer.contains_key("saas/alertmanager") && consumer.contains_key("relation/alertmanager+trfk"));
    let broken = states(&observe("cli-status-error-fields.json").exits(1));
    assert!(broken.values().all(|state| state == "failed"), "{broken:?}");
}
