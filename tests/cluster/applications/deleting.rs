//! Keep markers, cascades, pruning, and objects that are marked absent.

use orchestrate_harness::cluster::Cluster;
use serde_json::json;

use super::manifests::*;
use super::trial::{Trial, assert_events};

const KEEP: &str = "orchestrate/keep: 'true'";

fn names(cluster: &Cluster, kind: &str) -> Vec<String> {
    let names = cluster.list(kind).into_iter().map(|object| object["metadata"]["name"].as_str().unwrap().to_owned());
    names.filter(|name| name != "kube-root-ca.crt").collect()
}

#[test]
fn nothing_is_deleted_without_consent() {
    let cluster = Cluster::shared();
    let trial = Trial::of(&cluster, &[config_map("settings", "")]);
    trial.apply();
    trial.run("delete").exits(2).says("--yes");
    trial.assert_wrote_nothing();
}

#[test]
fn every_keep_marker_holds_in_the_file_and_on_the_live_object() {
    let cluster = Cluster::shared();
    let trial = Trial::of(
        &cluster,
        &[
            config_map("argo", "argocd.argoproj.io/sync-options: 'Validate=false,Delete=false'"),
            config_map("flux", "kustomize.toolkit.fluxcd.io/prune: disabled"),
            config_map("helm", "helm.sh/resource-policy: keep"),
            config_map("kapp", "kapp.k14s.io/delete-strategy: orphan"),
            config_map("kpt", "cli-utils.sigs.k8s.io/on-remove: keep"),
            config_map("live", ""),
            config_map("own", KEEP),
            config_map("plain", ""),
        ],
    );
    trial.apply();
    cluster.patch("ConfigMap", "live", json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}));
    trial.delete();
    assert_eq!(names(&cluster, "ConfigMap"), ["argo", "flux", "helm", "kapp", "kpt", "live", "own"]);
}

#[test]
fn a_kept_claim_keeps_its_namespace_and_the_workload_still_goes() {
    let cluster = Cluster::shared();
    let trial = Trial::of(
        &cluster,
        &[deployment("shop-$NS/web", "", &mounting_claim("data")), claim("shop-$NS/data", KEEP), namespace("shop-$NS")],
    );
    trial.apply();
    trial.delete();
    let shop = cluster.unique("shop");
    assert_eq!(cluster.get("Namespace", &shop).unwrap()["status"]["phase"], "Active");
    assert_eq!(cluster.get("PersistentVolumeClaim", &format!("{shop}/data")).unwrap()["status"]["phase"], "Bound");
    assert!(cluster.list_in("Deployment", &shop).is_empty());
}

#[test]
fn a_claim_goes_once_its_pods_have() {
    let cluster = Cluster::shared();
    let web = deployment("web", "stand-in/stop-after: 1s", &mounting_claim("data"));
    let trial = Trial::of(&cluster, &[web, claim("data", "")]);
    trial.apply();
    let expected = ["Deployment/web gone", "PersistentVolumeClaim/data started", "PersistentVolumeClaim/data gone"];
    assert_events(&trial.first_try("delete --yes -o json"), cluster.namespace(), &expected);
    assert!(cluster.list("Pod").is_empty());
}

#[test]
fn a_claim_that_no_pod_uses_does_not_hang_the_run() {
    let cluster = Cluster::shared();
    Trial::of(&cluster, &[claim("spare", "")]).by(&cluster.namespace_admin()).round_trip("apply");
}

#[test]
fn a_namespace_is_not_deleted_over_something_kept_in_it() {
    let cluster = Cluster::shared();
    let shop = cluster.unique("shop");
    let trial = Trial::of(&cluster, &[namespace(&shop)]);
    trial.apply();
    cluster.apply(&config_map(&format!("{shop}/precious"), KEEP));
    trial.run("delete --yes").says("precious");
    assert_eq!(cluster.get("Namespace", &shop).unwrap()["status"]["phase"], "Active");
}

#[test]
fn a_namespace_is_not_deleted_over_another_application() {
    let cluster = Cluster::shared();
    let owner = Trial::of(&cluster, &[namespace("shop-$NS")]).with("--name owner");
    owner.apply();
    Trial::of(&cluster, &[config_map("shop-$NS/settings", "")]).with("--name lodger").apply();
    owner.run("delete --yes").says("settings");
    assert_eq!(cluster.get("Namespace", &cluster.unique("shop")).unwrap()["status"]["phase"], "Active");
}

#[test]
fn the_claims_that_a_namespace_takes_with_it_are_named_first() {
    let cluster = Cluster::shared();
    let trial = Trial::of(&cluster, &[namespace("shop-$NS")]);
    trial.apply();
    cluster.apply(&claim(&format!("{}/orders", cluster.unique("shop")), ""));
    trial.run("delete").exits(2).says("orders");
}

#[test]
fn a_definition_is_not_deleted_over_a_kept_object() {
    let cluster = Cluster::shared();
    let group = format!("{}.test", cluster.namespace());
    let trial = Trial::of(&cluster, &[widget_definition(&group, "")]);
    trial.apply();
    cluster.apply(&object(&format!("{group}/v1"), "Widget", "precious", KEEP, ""));
    trial.run("delete --yes").says("precious");
    assert!(cluster.get(&format!("Widget.{group}"), "precious").is_some());
    trial.assert_wrote_nothing();
}

#[test]
fn the_new_is_ready_before_the_old_is_pruned() {
    let cluster = Cluster::shared();
    let web = |map: &str| {
        deployment("web", "stand-in/start-after: 1s", &format!("volumes: [{{name: map, configMap: {{name: {map}}}}}]"))
    };
    let trial =
        Trial::of(&cluster, &[web("old"), config_map("old", "")]).with("--name shop").by(&cluster.namespace_admin());
    trial.apply();
    cluster.apply(&config_map("unrelated", ""));
    trial.edit(&[web("new"), config_map("new", "")]);
    let expected = ["ConfigMap/new ready", "Deployment/web started", "Deployment/web ready", "ConfigMap/old started"];
    assert_events(&trial.first_try("apply --prune --yes -o json"), cluster.namespace(), &expected);
    assert_eq!(names(&cluster, "ConfigMap"), ["new", "unrelated"]);
}

#[test]
fn an_empty_input_prunes_nothing() {
    let cluster = Cluster::shared();
    let trial = Trial::of(&cluster, &[config_map("settings", "")]).with("--name shop");
    trial.apply();
    trial.edit(&["# the generator failed"]);
    trial.run("apply --prune --yes").exits(2);
    trial.assert_wrote_nothing();
}

#[test]
fn what_another_application_owns_is_not_deleted() {
    let cluster = Cluster::shared();
    Trial::of(&cluster, &[config_map("settings", "")]).with("--name owner").apply();
    Trial::of(&cluster, &[config_map("settings", "")]).with("--name stranger").run("delete --yes").says("owner");
    assert_eq!(names(&cluster, "ConfigMap"), ["settings"]);
}

#[test]
fn an_absent_object_goes_unless_something_present_still_uses_it() {
    let cluster = Cluster::shared();
    let using = deployment("web", "", "volumes: [{name: map, configMap: {name: settings}}]");
    let absent = config_map("settings", "orchestrate/ensure: absent");
    let trial = Trial::of(&cluster, &[using.clone(), config_map("settings", "")]);
    trial.apply();

    trial.edit(&[&using, &absent]);
    trial.run("apply --yes").exits(2).says("settings");
    trial.assert_wrote_nothing();

    trial.edit(&[absent, deployment("web", "stand-in/start-after: 500ms", "")]);
    let expected = ["Deployment/web ready", "ConfigMap/settings started", "ConfigMap/settings gone"];
    assert_events(&trial.first_try("apply --yes -o json"), cluster.namespace(), &expected);
}
