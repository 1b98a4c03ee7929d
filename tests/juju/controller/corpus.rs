//! Real bundles and real charm metadata, over the socket.

use std::path::{Path, PathBuf};

use orchestrate_harness::corpus;
use orchestrate_harness::juju::{Charm, Controller, MODEL, Schemas, Version};
use orchestrate_input::Scalars;
use serde_json::{Value, json};

/// They name charms in folders that the corpus lacks, so Juju would refuse them too.
const LOCAL: [&str; 4] =
    ["ceph-radosgw-multisite", "openstack-hacluster", "openstack-keystone", "openstack-octavia-ha-ovn"];

fn folders(path: &Path) -> Vec<PathBuf> {
    let mut folders: Vec<_> = std::fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()).collect();
    folders.sort();
    folders
}

/// Endpoints that the bundles use and the corpus's metadata lacks. Most of these charms are built from layers, and the
/// metadata is that of the top layer alone. The others are of a later revision than the bundles name.
const SUPPLEMENTS: [(&str, &str, &str, &str); 16] = [
    ("etcd", "requires", "certificates", "tls-certificates"),
    ("etcd", "provides", "nrpe-external-master", "nrpe-external-master"),
    ("neutron-api-plugin-ovn", "requires", "certificates", "tls-certificates"),
    ("octavia", "requires", "amqp", "rabbitmq"),
    ("octavia", "requires", "certificates", "tls-certificates"),
    ("octavia", "requires", "ha", "hacluster"),
    ("octavia", "requires", "identity-service", "keystone"),
    ("octavia", "requires", "shared-db", "mysql-shared"),
    ("ovn-central", "requires", "certificates", "tls-certificates"),
    ("placement", "requires", "amqp", "rabbitmq"),
    ("placement", "requires", "certificates", "tls-certificates"),
    ("placement", "requires", "ha", "hacluster"),
    ("grafana-k8s", "requires", "ingress", "traefik_route"),
    ("kubeapi-load-balancer", "provides", "loadbalancer", "public-address"),
    ("kubeapi-load-balancer", "provides", "website", "http"),
    ("kubernetes-worker", "requires", "kube-api-endpoint", "http"),
];

fn read(path: &Path) -> Value {
    let (mut documents, _) = orchestrate_input::documents(&orchestrate_input::load(path).unwrap(), Scalars::Typed);
    documents.remove(0).value
}

fn with_real_charms(version: Version, top: &Path) -> Controller {
    let controller = Controller::start(version);
    for folder in folders(&top.join("charms")) {
        let (name, mut metadata) = (folder.file_name().unwrap().to_str().unwrap(), read(&folders(&folder)[0]));
        metadata["name"] = name.into();
        for (_, section, endpoint, interface) in SUPPLEMENTS.into_iter().filter(|(charm, ..)| *charm == name) {
            metadata[section][endpoint] = json!({"interface": interface});
        }
        controller.simulator.publish(Charm::from_yaml(&metadata.to_string()).unwrap().with_any_options());
    }
    controller
}

/// The corpus has no metadata for many charms, so they get the resources that the bundle names.
fn publish_resources(controller: &Controller, bundle: &Value) {
    for application in bundle.get("applications").unwrap_or(&bundle["services"]).as_object().unwrap().values() {
        let file = application["charm"].as_str().unwrap_or_default().rsplit([':', '/']).next().unwrap();
        let numbered = file.rsplit_once('-').filter(|(_, revision)| revision.parse::<u32>().is_ok());
        for resource in application["resources"].as_object().into_iter().flat_map(|all| all.keys()) {
            controller.simulator.publish_resource(numbered.map_or(file, |(name, _)| name), resource);
        }
    }
}

fn deploy_and_delete(version: Version, top: &Path, folder: &Path) {
    let (name, path) = (folder.file_name().unwrap().to_str().unwrap(), folder.join("bundle.yaml"));
    let controller = with_real_charms(version, top);
    let (user, bundle) = (controller.user(), read(&path));
    controller.simulator.add_model("bundle", bundle["bundle"] == "kubernetes");
    publish_resources(&controller, &bundle);
    let run =
        |arguments: &[&str]| controller.run(&user, &[arguments, &["-m", "bundle", path.to_str().unwrap()]].concat());
    eprintln!("{name} on {}", version.number());
    if LOCAL.contains(&name) {
        run(&["apply"]).exits(2).says("local charm");
        return assert_eq!(controller.writes(), [""; 0]);
    }
    let _offerer = offer_what_it_consumes(&controller, &bundle);
    run(&["apply"]).succeeds();
    controller.calls();
    run(&["apply"]).succeeds();
    assert_eq!(controller.writes(), [""; 0], "{name} was changed by a second apply");
    run(&["delete", "--yes", "--destroy-storage"]).succeeds();
    assert!(controller.is_empty("bundle"), "{name} left {}", controller.status("bundle"));
    assert_eq!(controller.simulator.refusals(), [""; 0], "{name}");
}

/// Another controller, with the offers that the bundle consumes.
fn offer_what_it_consumes(consumer: &Controller, bundle: &Value) -> Option<Controller> {
    let urls = bundle["saas"].as_object()?.values().map(|saas| saas["url"].as_str().unwrap());
    let offerer = Controller::start(Version::V3);
    for url in urls {
        let (controller, path) = url.split_once(':').unwrap();
        let (model, offer) = path.strip_prefix("admin/").unwrap().split_once('.').unwrap();
        consumer.introduce(&[(controller, &offerer)]);
        if offerer.simulator.status(model).is_none() {
            offerer.simulator.add_model(model, false);
        }
        let application = json!({"applications": {offer: {"charm": "offered"}}});
        let offers = json!({"applications": {offer: {"offers": {offer: {"endpoints": ["any"]}}}}});
        let user = offerer.user();
        user.write("offer.yaml", format!("---\n{application}\n---\n{offers}"));
        offerer.run(&user, &["apply", "-m", model, "offer.yaml"]).succeeds();
    }
    Some(offerer)
}

/// Each bundle meets one version, or all three with `ORCHESTRATE_ALL_VERSIONS` set.
fn every_bundle(version: Version) {
    let top = corpus("juju");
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
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn real_bundles_deploy_and_delete_on_juju_2() {
    every_bundle(Version::V2);
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn real_bundles_deploy_and_delete_on_juju_3() {
    every_bundle(Version::V3);
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn real_bundles_deploy_and_delete_on_juju_4() {
    every_bundle(Version::V4);
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn real_metadata_decides_which_relations_there_can_be() {
    let top = corpus("juju");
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
#[cfg_attr(not(corpus), ignore = "needs ORCHESTRATE_CORPUS")]
fn the_schema_check_finds_what_go_would_let_pass() {
    let [old, new] = [Version::V2, Version::V3].map(|version| Schemas::of(version).expect("the corpus"));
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
