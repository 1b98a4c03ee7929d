//! A run that cannot succeed says why.

use orchestrate_harness::cluster::Cluster;
use orchestrate_harness::{Outcome, repository};
use serde_json::json;

use super::manifests::*;
use super::trial::Trial;

/// The run ends by itself, since the step's time limit is out of reach of the test.
fn fails_early(cluster: &Cluster, manifests: &[String]) -> Outcome {
    Trial::of(cluster, manifests).run("apply --set openshift.grace=1s").exits(1).never_says("timed out")
}

fn times_out(cluster: &Cluster, manifests: &[String]) -> Outcome {
    Trial::of(cluster, manifests).run("apply --timeout 6s").exits(1)
}

#[test]
fn an_image_that_cannot_be_pulled_is_named() {
    let cluster = Cluster::shared();
    fails_early(&cluster, &[deployment("web", "stand-in/fail: image-pull", "")]).says("example.test/app:1");
}

#[test]
fn a_crash_loop_shows_the_last_lines_of_the_log_with_secrets_masked() {
    let cluster = Cluster::shared();
    let web = deployment("web", "stand-in/fail: crash, stand-in/log: cannot log in with swordfish-1234", "");
    let secret = object("v1", "Secret", "login", "", "stringData: {password: swordfish-1234}");
    fails_early(&cluster, &[web, secret]).says("cannot log in with").never_says("swordfish-1234");
}

#[test]
fn a_failure_skips_only_what_depends_on_it() {
    let cluster = Cluster::shared();
    let manifests = [
        job("migrate", "", "stand-in/fail: crash"),
        config_map("dependent", "orchestrate/after: Job/$NS/migrate"),
        deployment("independent", "stand-in/start-after: 2s", ""),
    ];
    fails_early(&cluster, &manifests).says("skipped");
    assert!(cluster.get("ConfigMap", "dependent").is_none());
    assert_eq!(cluster.get("Deployment", "independent").unwrap()["status"]["availableReplicas"], 1);
}

#[test]
fn a_failed_build_shows_its_log() {
    let cluster = Cluster::shared();
    let read = |file| std::fs::read_to_string(repository().join("examples/parks").join(file)).unwrap();
    let steering = "metadata:\n  annotations: {stand-in/fail: crash, stand-in/log: no such base image}";
    let manifests =
        [read("2-deployments.yaml"), read("3-build.yaml").replace("metadata:", steering), read("4-image-stream.yaml")];
    fails_early(&cluster, &manifests).says("no such base image");
}

#[test]
fn an_exceeded_quota_is_named() {
    let cluster = Cluster::shared();
    let quota = object("v1", "ResourceQuota", "tight", "", "spec: {hard: {pods: '0'}}");
    times_out(&cluster, &[deployment("web", "", ""), quota]).says("exceeded quota: tight");
}

#[test]
fn a_pod_that_admission_refuses_is_explained() {
    let cluster = Cluster::shared();
    let restricted = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}});
    cluster.patch("Namespace", cluster.namespace(), restricted);
    times_out(&cluster, &[deployment("web", "", "hostNetwork: true")]).says("violates PodSecurity");
}

#[test]
fn a_missing_secret_is_named() {
    let cluster = Cluster::shared();
    let web = deployment("web", "", "volumes: [{name: tls, secret: {secretName: forgotten}}]");
    times_out(&cluster, &[web]).says("Deployment/").says("forgotten");
}

#[test]
fn a_pod_that_fits_no_node_is_explained() {
    let cluster = Cluster::shared();
    times_out(&cluster, &[deployment("web", "", "nodeSelector: {disk: punched-card}")]).says("node affinity/selector");
}

#[test]
fn a_route_whose_host_is_taken_fails() {
    let cluster = Cluster::shared();
    let spec = format!("spec: {{host: {}.example.test, to: {{kind: Service, name: web}}}}", cluster.namespace());
    let route = |name| object("route.openshift.io/v1", "Route", name, "", &spec);
    Trial::of(&cluster, &[route("first")]).apply();
    fails_early(&cluster, &[route("second")]).says("already exposes");
}

#[test]
fn a_stuck_deletion_names_the_finalizer_and_leaves_it() {
    let cluster = Cluster::shared();
    let trial = Trial::of(&cluster, &[config_map("held", "")]);
    trial.apply();
    cluster.patch("ConfigMap", "held", json!({"metadata": {"finalizers": ["example.test/archive"]}}));
    trial.run("delete --yes --timeout 3s").exits(1).says("example.test/archive");
    assert_eq!(cluster.get("ConfigMap", "held").unwrap()["metadata"]["finalizers"], json!(["example.test/archive"]));
}
