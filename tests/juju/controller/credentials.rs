//! The cloud credential that a new model gets.

use orchestrate_harness::juju::{Controller, PASSWORD, Settings, Version};
use serde_json::{Value, json};

use super::Site;

/// Bob may add models on both clouds, and each needs a credential.
fn site(version: Version, clouds: &[&str], arguments: &str) -> Site {
    let added_clouds = vec!["cloud".into(), "kubernetes".into()];
    let site = Site::on(Controller::with(Settings { added_clouds, ..Controller::settings(version) }), "");
    site.controller.add_user("bob");
    site.controller.log_in("bob");
    for cloud in clouds {
        let tag = format!("cloud-{cloud}");
        let grant = json!({"user-tag": "user-bob", "cloud-tag": tag, "action": "grant", "access": "add-model"});
        site.controller.call("admin", PASSWORD, None, "Cloud.ModifyCloudAccess", json!({"changes": [grant]}));
    }
    site.user.write("plan/main.tf", format!("resource \"juju_model\" \"it\" {{\nname = \"new\"\n{arguments}\n}}"));
    site
}

fn credential(site: &Site) -> Value {
    let call = |name, params| site.controller.call("bob", PASSWORD, None, name, params)["response"].take();
    let models = call("ModelManager.ListModels", json!({"tag": "user-bob"}));
    let model = models["user-models"].as_array().unwrap().iter().find(|it| it["model"]["name"] == "new").unwrap();
    let tag = format!("model-{}", model["model"]["uuid"].as_str().unwrap());
    call("ModelManager.ModelInfo", json!({"entities": [{"tag": tag}]}))["results"][0]["result"]["cloud-credential-tag"]
        .take()
}

const ADDED: &str = "cloud { name = \"kubernetes\" }";

#[test]
fn the_users_only_credential_is_taken_on_an_added_cloud_and_on_the_controllers() {
    for version in Version::ALL {
        for (cloud, arguments) in [("kubernetes", ADDED), ("cloud", ""), ("cloud", "credential = \"my_key\"")] {
            let site = site(version, &["cloud", "kubernetes"], arguments);
            site.controller.simulator.set_credentials("bob", cloud, &["my_key"]);
            site.run("apply plan").succeeds();
            assert_eq!(credential(&site), format!("cloudcred-{cloud}_bob_my%5fkey"));
        }
    }
}

#[test]
fn of_several_the_clients_default_is_taken_and_with_none_nothing_changes() {
    site(Version::V3, &[], ADDED).run("apply plan").exits(2).says("juju clouds");
    let site = site(Version::V3, &["kubernetes"], ADDED);
    site.run("apply plan").exits(2).says("no credential of bob for the cloud kubernetes").says("juju add-credential");
    site.controller.simulator.set_credentials("bob", "kubernetes", &["one", "two"]);
    site.run("apply plan").exits(2).says("set `credential` to one or two");
    assert!(!site.controller.writes().contains(&"ModelManager.CreateModel".into()));

    let file = "credentials: {kubernetes: {default-credential: two, one: {auth-type: a}, two: {auth-type: a}}}";
    std::fs::write(site.controller.client_files().join("credentials.yaml"), file).unwrap();
    site.run("apply plan").succeeds();
    assert_eq!(credential(&site), "cloudcred-kubernetes_bob_two");
}
