//! Real bundles and real charm metadata, over the socket.

use std::path::{Path, PathBuf};

use orchestrate_harness::corpus;
use orchestrate_harness::juju::{Charm, Controller, MODEL, Schemas, Version};
use serde_json::json;

/// They name charms in folders that the corpus lacks, so Juju would refuse them too.
const LOCAL: [&str; 4] =
    ["ceph-radosgw-multisite", "openstack-hacluster", "openstack-keystone", "openstack-octavia-ha-ovn"];

fn folders(path: &Path) -> Vec<PathBuf> {
    let mut folders: Vec<_> = std::fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()).collect();
    folders.sort();
    folders
}

fn with_real_charms(version: Version, top: &Path) -> Controller {
    let controller = Controller::start(version);
    for folder in folders(&top.join("charms")) {
        let text = std::fs::read_to_string(folders(&folder).remove(0)).unwrap();
        let mut charm = Charm::from_yaml(&text).unwrap_or_else(|| panic!("{folder:?}")).with_any_options();
        charm.name = folder.file_name().unwrap().to_str().unwrap().into();
        controller.simulator.publish(charm);
    }
    controller
}

fn deploy_and_delete(version: Version, top: &Path, folder: &Path) {
    let (name, path) = (folder.file_name().unwrap().to_str().unwrap(), folder.join("bundle.yaml"));
    let controller = with_real_charms(version, top);
    let (user, text) = (controller.user(), std::fs::read_to_string(&path).unwrap());
    controller.simulator.add_model("bundle", text.lines().any(|line| line.starts_with("bundle: kubernetes")));
    let run =
        |arguments: &[&str]| controller.run(&user, &[arguments, &["-m", "bundle", path.to_str().unwrap()]].concat());
    eprintln!("{name} on {}", version.number());
    if LOCAL.contains(&name) {
        run(&["apply"]).exits(2).says("charm");
        return assert_eq!(controller.writes(), [""; 0]);
    }
    if name == "cross-model-saas" {
        offer_what_it_consumes(&controller, &text);
    }
    run(&["apply"]).succeeds();
    controller.calls();
    run(&["apply"]).succeeds();
    assert_eq!(controller.writes(), [""; 0], "{name} was changed by a second apply");
    run(&["delete", "--yes", "--destroy-storage"]).succeeds();
    assert!(controller.is_empty("bundle"), "{name} left {}", controller.status("bundle"));
    assert_eq!(controller.simulator.refusals(), [""; 0], "{name}");
}

fn offer_what_it_consumes(controller: &Controller, bundle: &str) {
    for url in bundle.lines().filter_map(|line| line.trim().strip_prefix("url: ")) {
        let (model, offer) = url.rsplit('/').next().unwrap().split_once('.').unwrap();
        controller.simulator.add_model(model, false);
        let application = json!({"applications": {offer: {"charm": "offered"}}});
        let offers = json!({"applications": {offer: {"offers": {offer: {"endpoints": ["db"]}}}}});
        let user = controller.user();
        user.write("offer.yaml", format!("{application}\n---\n{offers}"));
        controller.run(&user, &["apply", "-m", model, "offer.yaml"]).succeeds();
    }
}

/// Each bundle meets one version, or all three with `ORCHESTRATE_ALL_VERSIONS` set.
fn every_bundle(version: Version) {
    let Some(top) = corpus("juju") else { return };
    let all = std::env::var_os("ORCHESTRATE_ALL_VERSIONS").is_some();
    let bundles = folders(&top.join("bundles"));
    assert!(bundles.len() >= 24);
    for (index, folder) in bundles.iter().enumerate() {
        if all || Version::ALL[index % 3] == version {
            deploy_and_delete(version, &top, folder);
        }
    }
}

#[test]
fn real_bundles_deploy_and_delete_on_juju_2() {
    every_bundle(Version::V2);
}

#[test]
fn real_bundles_deploy_and_delete_on_juju_3() {
    every_bundle(Version::V3);
}

#[test]
fn real_bundles_deploy_and_delete_on_juju_4() {
    every_bundle(Version::V4);
}

#[test]
fn real_metadata_decides_which_relations_there_can_be() {
    let Some(top) = corpus("juju") else { return };
    let controller = with_real_charms(Version::V3, &top);
    let user = controller.user();
    user.write(
        "bundle.yaml",
        "{applications: {etcd: {charm: etcd}, glance: {charm: glance}}, relations: [[etcd, glance]]}",
    );
    controller.run(&user, &["apply", "bundle.yaml"]).exits(1).says("no relations found");
    assert!(controller.status(MODEL)["applications"]["etcd"].is_object());
}

#[test]
fn the_schema_check_finds_what_go_would_let_pass() {
    let (Some(old), Some(new)) = (Schemas::of(Version::V2), Schemas::of(Version::V3)) else { return };
    let request = |version: u64, unit| json!({"type": "Application", "version": version, "request": "DestroyUnit", "params": {"units": [unit]}});
    let dry_run = json!({"unit-tag": "unit-a-0", "dry-run": true});
    assert_eq!(new.check_request(&request(22, dry_run.clone())), [""; 0]);
    assert!(old.check_request(&request(15, dry_run))[0].contains("dry-run: unknown key"));
    assert!(new.check_request(&request(22, json!({"Unit-Tag": "unit-a-0"})))[0].contains("unknown key"));
    assert!(new.check_request(&request(22, json!({"force": "yes"})))[0].contains("does not fit"));
    assert!(new.check_request(&request(99, json!({})))[0].contains("no schema"));
    let reply = json!({"response": {"results": [{"error": "text"}]}});
    assert!(new.check_reply(&request(22, json!({})), &reply)[0].contains("does not fit"));
}
