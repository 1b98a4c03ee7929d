//! The example application.

use orchestrate_harness::cluster::{Cluster, Request};
use orchestrate_harness::repository;

use super::trial::Trial;

const KINDS: [&str; 9] = [
    "DeploymentConfig",
    "ReplicationController",
    "Pod",
    "BuildConfig",
    "Build",
    "ImageStream",
    "Service",
    "Route",
    "Secret",
];

fn parks(cluster: &Cluster) -> Trial<'_> {
    Trial::of_path(cluster, &repository().join("examples/parks"))
}

#[track_caller]
fn assert_nothing_refused(cluster: &Cluster) {
    let refused: Vec<_> = cluster.requests().into_iter().filter(Request::is_refused).collect();
    assert!(refused.is_empty(), "{refused:#?}");
}

fn deploys_and_deletes(cluster: &Cluster, trial: &Trial) {
    trial.apply();
    assert_nothing_refused(cluster);
    trial.assert_order(&["imagestreams/web", "buildconfigs/web"]);
    trial.assert_order(&["services/database", "deploymentconfigs/web"]);
    trial.assert_order(&["services/web", "routes/web"]);
    let web = cluster.get("DeploymentConfig", "web").unwrap();
    assert_eq!(web["status"]["availableReplicas"], 2, "{web:#}");
    assert_eq!(cluster.get("Build", "web-1").unwrap()["status"]["phase"], "Complete");

    trial.assert_no_effect("apply", &trial.written());
    trial.run("diff").succeeds();
    trial.run("status").succeeds();

    trial.delete();
    assert_nothing_refused(cluster);
    let left: Vec<_> =
        KINDS.iter().flat_map(|kind| cluster.list(kind)).map(|it| it["metadata"]["name"].clone()).collect();
    assert!(left.is_empty(), "left behind: {left:?}");
    trial.run("status").exits(1).says("missing");
}

#[test]
fn becomes_ready_with_no_refused_request_and_leaves_nothing() {
    let cluster = Cluster::shared();
    deploys_and_deletes(&cluster, &parks(&cluster).with("--plugin openshift.wasm"));
}

#[test]
fn needs_no_more_than_a_namespace_admin() {
    let cluster = Cluster::shared();
    deploys_and_deletes(&cluster, &parks(&cluster).by(&cluster.namespace_admin()));
}

#[test]
fn without_plugins_the_files_go_in_their_own_order() {
    let cluster = Cluster::shared();
    let trial = parks(&cluster).with("--no-bundled-plugins");
    trial.first_try("apply --concurrency 1");
    trial.assert_order(&[
        "routes/web",
        "deploymentconfigs/web",
        "buildconfigs/web",
        "imagestreams/web",
        "services/web",
    ]);
}

#[test]
fn only_one_step_brings_what_it_needs() {
    let cluster = Cluster::shared();
    parks(&cluster).first_try(&format!("apply --only BuildConfig/{}/web", cluster.namespace()));
    assert!(cluster.get("ImageStream", "web").is_some());
    assert!(cluster.get("Build", "web-1").is_some());
    assert!(cluster.list("DeploymentConfig").is_empty());
}

#[test]
fn a_named_application_is_listed_and_deleted_without_its_files() {
    let cluster = Cluster::shared();
    let trial = parks(&cluster).by(&cluster.namespace_admin());
    trial.first_try("apply --name parks");
    let made = trial.written();
    trial.orchestrate.run(&["list"]).succeeds().says("parks");

    cluster.forget_requests();
    trial.orchestrate.run(&["delete", "--name", "parks", "--yes", "--timeout", "120s"]).succeeds();
    trial.assert_order(&["buildconfigs/web", "imagestreams/web"]);
    trial.assert_gone(&made);
}
