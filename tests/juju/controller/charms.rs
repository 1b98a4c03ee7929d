//! Local charms, and resources from the store, from files and from registries.

use orchestrate_harness::juju::{Behaviour, Controller, MODEL, Version};
use serde_json::json;

use super::Site;

const METADATA: &str = "{name: tool, resources: {data: {type: file}, image: {type: oci-image}}}";

fn uploads(site: &Site) -> Vec<String> {
    let calls = site.controller.calls().into_iter().filter(|(name, _)| name.starts_with("HTTP."));
    calls.map(|(_, upload)| upload["content"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_local_charm_is_uploaded_and_refreshed_only_when_it_changes() {
    for version in Version::ALL {
        let site = Site::on(Controller::start(version), "applications: {tool: {charm: ./tool, num_units: 1}}");
        site.user.write("tool/metadata.yaml", "name: tool").write("tool/hooks/install", "one");
        site.user.write("tool/.git/config", "private").write("tool/.jujuignore", "*.key\r\n!public.key\r\n/notes/\r\n");
        for file in ["hooks/private.key", "hooks/public.key", "notes/private.txt"] {
            site.user.write(&format!("tool/{file}"), "text");
        }
        site.apply();
        let sent = uploads(&site);
        assert!(sent.len() == 1 && sent[0].contains("hooks/install") && !sent[0].contains(".git"));
        assert!(sent[0].contains("hooks/public.key") && !sent[0].contains("/private."));
        site.assert_converged();
        site.user.write("tool/hooks/install", "two");
        site.run("diff bundle.yaml").exits(1);
        site.apply();
        let charm = site.controller.status(MODEL)["applications"]["tool"]["charm"].to_string();
        assert!(charm.contains("local:") && charm.contains("tool-1"), "{charm}");
        site.assert_converged();
        site.assert_nothing_refused();
    }
}

#[test]
fn a_store_charm_and_its_resources_get_the_revisions_asked_for() {
    let bundle = |charm, revision| {
        format!(
            "applications: {{tool: {{charm: tool, channel: edge, revision: {charm}, resources: {{data: {revision}}}}}}}"
        )
    };
    for version in Version::ALL {
        let site = Site::on(Controller::start(version), "");
        site.controller.publish(METADATA, Behaviour::Active);
        for (charm, revision) in [(7, 3), (7, 4), (8, 4)] {
            site.bundle(&bundle(charm, revision)).apply();
            let listed = site.call("Resources.ListResources", json!({"entities": [{"tag": "application-tool"}]}));
            let data = &listed["response"]["results"][0]["resources"][0];
            assert_eq!(json!([data["name"], data["origin"], data["revision"]]), json!(["data", "store", revision]));
            let url = site.controller.status(MODEL)["applications"]["tool"]["charm"].take();
            assert!(url.as_str().unwrap().ends_with(&format!("/tool-{charm}")), "{url}");
            site.assert_converged();
        }
    }
}

#[test]
fn files_and_images_are_uploaded_when_they_change() {
    let bundle = "applications: {tool: {charm: tool, resources: {data: ./data.txt, image: 'registry.example/tool:1'}}}";
    for version in Version::ALL {
        let site = Site::on(Controller::start(version), bundle);
        site.controller.publish(METADATA, Behaviour::Active);
        site.user.write("data.txt", "first");
        site.apply();
        assert_eq!(uploads(&site), ["first", "registrypath: \"registry.example/tool:1\"\n"]);
        site.assert_converged();
        site.user.write("data.txt", "second");
        site.apply();
        assert_eq!(uploads(&site), ["second"]);
        site.assert_nothing_refused();
    }
}

#[test]
fn an_option_that_the_charm_lacks_fails_in_jujus_words() {
    let site = Site::new("applications: {db: {charm: db, options: {colour: red}}, web: {charm: web}}");
    site.run("apply bundle.yaml").exits(1).says("unknown option \"colour\"");
    assert!(site.controller.status(MODEL)["applications"]["web"].is_object());
}
