//! Images, bases and pods.

use std::time::Duration;

use orchestrate_harness::Outcome;
use orchestrate_harness::conformance::{Model, Site, both_ways, case};
use serde_json::json;

use super::{IMPATIENT, NONE, pods};

fn with_image(scale: u32, image: &str) -> String {
    pods(&format!("app: {{charm: kplain, scale: {scale}, resources: {{app-image: 'registry.invalid/{image}'}}}}"))
}

/// Repeats another client's upload until it holds, since Juju 3.6 undoes one that comes while it reads the image.
#[track_caller]
fn replace_image(model: &Model, upload: impl Fn()) {
    let image = || model.resources("app")["app-image"].take();
    let before = image();
    model.eventually("an upload that holds", || {
        upload();
        if Site::is_real() {
            std::thread::sleep(Duration::from_secs(2));
        }
        let after = image();
        after["origin"] == "upload" && after["fingerprint"] != before["fingerprint"]
    });
}

#[test]
fn ready_before_rollout() {
    both_ways(&["kubernetes", "races"], |model| {
        model.apply(&with_image(2, "app:1"));
        model.apply(&with_image(2, "app:2"));
        assert_eq!(model.ran("upgrade-charm"), ["app/0", "app/1"]);
    });
}

#[test]
fn ready_before_rollout_of_a_missing_image() {
    case(&["kubernetes", "races"], |site| {
        let model = site.kubernetes_model().with_writer();
        model.apply(&with_image(1, "app:1"));
        model.input(&with_image(1, "missing:2")).run(&format!("apply {IMPATIENT} .")).exits(1).says("missing:2");
        model.eventually("a failed unit", || model.units("app")["app/0"]["workload-status"]["status"] == "error");
    });
}

#[test]
fn image_drift_unseen() {
    both_ways(&["kubernetes"], |model| {
        let image = || model.resources("app")["app-image"].take();
        model.apply(&with_image(0, "mine:1"));
        let ours = image();
        let hotfix = "registrypath: registry.invalid/hotfix:9\n";
        replace_image(model, || model.attach_resource("app", "app-image", "app-image", hotfix));
        model.run("diff .").exits(1);
        model.run("apply .").succeeds();
        assert_eq!(image()["fingerprint"], ours["fingerprint"]);

        let outcome = model.apply(&pods("app: {charm: kplain, scale: 0}"));
        assert_eq!(image()["origin"], "store", "{outcome:?}");
        model.assert_converged();
    });
}

#[test]
fn an_image_that_juju_undoes_just_after_the_refresh_is_sent_again() {
    case(&["2.9", "3.6", "simulator"], |site| {
        let model = site.kubernetes_model();
        model.apply(&with_image(0, "app:1"));
        site.simulator().unwrap().undo_next_refresh(&model.name, Duration::from_millis(900));
        let mut command = model.input(&with_image(0, "app:2")).command(&site.admin, "apply .");
        Outcome::from(command.env_remove("ORCHESTRATE_JUJU_STATUS_INTERVAL").output().unwrap()).succeeds();
        std::thread::sleep(Duration::from_millis(900));
        model.assert_converged();
    });
}

#[test]
fn image_drift_unseen_where_juju_uploaded_the_same() {
    case(&["kubernetes"], |site| {
        let model = site.kubernetes_model();
        model.apply(&pods("app: {charm: kplain, scale: 0}"));
        replace_image(&model, || match model.juju("attach-resource", &["app", "app-image=registry.invalid/mine:1"]) {
            Some(outcome) => _ = outcome.succeeds(),
            None => {
                let as_juju_sends = "registrypath: registry.invalid/mine:1\nusername: \"\"\npassword: \"\"\n";
                model.attach_resource("app", "app-image", "app-image", as_juju_sends);
            }
        });
        model.input(&with_image(0, "mine:1")).run("diff .").succeeds();
    });
}

#[test]
fn local_charm_resources_without_an_image() {
    both_ways(&["kubernetes"], |model| {
        let refused = model.pack("kplain").input(&pods("app: {charm: ./kplain.charm, scale: 0}")).run("apply .");
        assert_eq!(model.names("applications"), NONE);
        refused.exits(1).says("needs an image");
    });
}

#[test]
fn k8s_base_refresh() {
    both_ways(&["3.6", "4.0", "kubernetes"], |model| {
        let old = "charm: graphs, scale: 0, channel: 1/stable, base: ubuntu@22.04";
        let new = "charm: graphs, scale: 0, channel: 2/stable, base: ubuntu@24.04";
        model.apply(&pods(&format!("free: {{{old}}}, pinned: {{{old}}}")));
        model.apply(&pods(&format!("free: {{{new}}}, pinned: {{{new}, revision: 9}}")));
        for application in ["free", "pinned"].map(|name| model.application(name)) {
            assert_eq!(application["charm"], "ch:amd64/graphs-9");
            assert_eq!(application["base"]["channel"], "24.04/stable");
        }
        model.assert_converged();
    });
}

#[test]
fn base_depends_on_upload() {
    both_ways(&["3.6", "4.0", "kubernetes"], |model| {
        let custom = "custom: {charm: kplain, scale: 0, resources: {app-image: 'registry.invalid/mine:1'}}";
        model.apply(&pods(&format!("stock: {{charm: kplain, scale: 0}}, {custom}")));
        assert_eq!(model.application("custom")["base"], model.application("stock")["base"]);
    });
}

#[test]
fn k8s_constraints_dormant() {
    case(&["kubernetes"], |site| {
        let (model, warning) = (site.kubernetes_model().with_writer(), "pods keep their old constraints");
        model.apply(&pods("app: {charm: kplain, scale: 1, constraints: mem=1G}")).never_says(warning);
        model.input(&pods("app: {charm: kplain, scale: 1, constraints: mem=2G}")).run("diff .").exits(1).says(warning);
        model.run("apply .").succeeds().says(warning);
        assert_eq!(model.constraints("app")["mem"], 2048);
        assert_eq!(model.ran("stop"), NONE);
    });
}

#[test]
fn k8s_misleading_words_for_a_pod_that_is_not_scheduled() {
    case(&["kubernetes"], |site| {
        let (model, limit) = (site.kubernetes_model(), if Site::is_real() { "20s" } else { "3s" });
        model.input(&pods("big: {charm: kplain, scale: 1, constraints: mem=500T}"));
        let outcome = model.run(&format!("apply --timeout {limit} {IMPATIENT} ."));
        outcome.exits(1).says(&format!("kubectl describe pod big-0 -n {}", model.name));
        assert_eq!(model.ran("install"), NONE);
    });
}

#[test]
fn k8s_misleading_words_for_a_missing_image() {
    case(&["kubernetes"], |site| {
        let model = site.kubernetes_model();
        let outcome = model.input(&with_image(1, "missing:1")).run(&format!("apply {IMPATIENT} ."));
        outcome.exits(1).says("missing:1").never_says("juju resolved");
    });
}

#[test]
fn k8s_a_model_on_an_added_cloud_finds_its_credential() {
    case(&["kubernetes"], |site| {
        let (model, cloud) = (site.future_model(), site.has("kubernetes").unwrap());
        model.input(&format!(
            "resource \"juju_model\" \"it\" {{\nname = \"$MODEL\"\ncloud {{ name = \"{cloud}\" }}\n}}"
        ));
        model.run("apply .").succeeds();
        let entities = json!({"entities": [{"tag": super::model_tag(&model)}]});
        let details = &site.call("ModelManager.ModelInfo", entities)["results"][0]["result"];
        assert_eq!(details["cloud-credential-tag"], format!("cloudcred-{cloud}_{}_{cloud}", site.admin.user));
    });
}

#[test]
fn k8s_misleading_words_for_exposing_with_no_hostname() {
    both_ways(&["2.9", "3.6", "kubernetes"], |model| {
        let refused = model.input(&pods("app: {charm: kplain, scale: 0, expose: true}")).run("apply .");
        model.assert_untouched();
        refused.exits(2).says("juju-external-hostname");
    });
}

#[test]
fn k8s_misleading_words_for_a_lower_scale() {
    case(&["kubernetes"], |site| {
        let model = site.kubernetes_model();
        model.apply(&pods("app: {charm: kplain, scale: 1}"));
        model.apply(&pods("app: {charm: kplain, scale: 0}")).says("1 updated").never_says("unchanged");
        assert!(model.units("app").is_empty());
    });
}

#[test]
fn small_mismatches_node_selector() {
    case(&["2.9", "3.6", "kubernetes"], |site| {
        let model = site.kubernetes_model();
        for placement in ["to: [disk=ssd]", "placement: disk=ssd"] {
            model.input(&pods(&format!("app: {{charm: kplain, scale: 1, {placement}}}")));
            model.run("apply .").exits(2).says("node selector");
            model.assert_untouched();
        }
    });
}
